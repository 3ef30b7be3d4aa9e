"""Which types take part in one round, when the agent's burden is quadratic in the type."""

import numpy as np

from inducement.model.type_process import normal_types
from inducement.numerics.arrays import Array, above
from inducement.numerics.steps import Moments
from inducement.solvers.joining.partition import partition


def staying_moment(excess: Array, types: Moments, lines: int | None = None) -> Array:
    """`E[(1, θ)(1, θ)ᵀ·[the type stays]]`, whose first entry is the share who stay.

    A type stays where the form `excess` in (1, θ) is at most zero. With several types, fewer
    `lines` make the integral quicker and rougher.
    """
    size = len(types.mean)
    if not types.covariance.any():
        point = np.r_[1.0, types.mean]
        return np.outer(point, point) * (point @ excess @ point <= 0)
    process = normal_types(types, np.ones(size), np.zeros((size, size)), np.zeros(size))

    def points(draws: Array) -> Array:
        return above(np.ones((1, draws.shape[1])), process.first_values(draws))

    def burdens(draws: Array) -> Array:
        x = points(draws)
        return (x * (excess @ x)).sum(axis=0)[None]

    split = partition(process, burdens, np.float64(0), is_quadratic=True, line_count=lines)
    x = points(split.draws)
    return (x * split.joins[0]) @ x.T
