"""A round's reading: the estimate of the type from that round's signals alone.

Under myopic play `y = measurement·(1, θ, a) + noise`, where a is the contract's offset. The reading
is the generalised least-squares estimate of θ in that equation.
"""

import jax.numpy as jnp
import numpy as np

from inducement.model.players import Observation
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.learning import Measurement, least_squares_reading, measurement_of
from inducement.model.type_process import MeanPath
from inducement.numerics.arrays import Array, above, is_traced, pytree
from inducement.numerics.small import apply, matmul


def surprise(
    measurement: Array, one: Array, believed: Array, offset: Array, signal: Array
) -> Array:
    """The signal, less what a myopic agent of the believed type would send on average.

    The last four are all vectors, or all matrices that give them from some common vector.
    """
    facing = above(one, believed, offset)
    return signal - (apply if facing.ndim == 1 else matmul)(measurement, facing)


@pytree
class ModelReading:
    """The reading `mean + matrix·(y − measurement·(1, mean, a))`, about the prior mean."""

    mean_path: MeanPath
    measurement: Array
    filter_model: Measurement
    matrix: Array
    """`[types, signals]`: from a surprise in the signals to the surprise in the reading."""

    def gap(self, observation: Observation, published: Array | None = None) -> Array:
        """The reading, less the type's prior mean in that round.

        With `published`, itself such a gap, some signals may be missing. Whatever the others leave
        open then stays as published.
        """
        seen, mean = observation.observed, self.mean_path.at(observation.t)
        offset, one = observation.contract.offset, np.ones(1)
        if published is None or (not is_traced(seen) and seen.all()):
            news = surprise(self.measurement, one, mean, offset, observation.signal)
            return apply(self.matrix, news)
        news = surprise(self.measurement, one, mean + published, offset, observation.signal)
        kept = apply(matmul(self.matrix, self.filter_model.loading), published)
        matrix = least_squares_reading(self.filter_model.only(seen))
        return kept + apply(matrix, jnp.where(seen, news, 0.0))


def model_reading(game: QuadraticForm, measurement: Array) -> ModelReading:
    """The reading of signals whose mean is `measurement·(1, θ, a)`."""
    model = measurement_of(game, measurement[:, game.positions.types])
    return ModelReading(game.types.mean_path, measurement, model, least_squares_reading(model))
