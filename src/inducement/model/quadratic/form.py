"""A linear-quadratic-Gaussian game, as matrices."""

from inducement.model.basics import LEAST_CAPACITY, GameBasics
from inducement.numerics.arrays import Array, pytree, static
from inducement.numerics.small import TINY
from inducement.numerics.steps import Moments


@pytree
class LinearRanges:
    """Where the model makes sense: `lower ≤ rows·x ≤ upper`, with a name for each row."""

    rows: Array
    lower: Array
    upper: Array
    names: tuple[str, ...] = static()


@pytree
class QuadraticForm(GameBasics):
    """With type θ, the principal's action u, the agent's v and the signal y, x = (1, θ, u, v, y).

    The signal is `y = signal·(1, θ, v) + noise`, and each cost is `xᵀ·costs[i]·x`.
    """

    signal: Array
    costs: Array
    """Symmetric forms `[costs, x, x]`: the principal's cost, the agent's, then each outcome."""
    stated_slope: Array | None
    stated_offset: Array | None
    """For a stated contract, `u = stated_offset·(1, estimate) + stated_slope·y`."""
    plausible: LinearRanges | None

    @property
    def population(self) -> Moments:
        """What the first round's type is really drawn from."""
        return self.types.population

    @property
    def persistence(self) -> Array:
        return self.types.persistence

    @property
    def drift_covariance(self) -> Array:
        return self.types.drift_covariance

    @property
    def signal_by_action(self) -> Array:
        """∂y/∂v."""
        return self.signal[:, self.positions.types.stop :]

    @property
    def is_tiny(self) -> bool:
        return max(self.costs.shape) <= TINY

    @property
    def is_quick(self) -> bool:
        """Whether a pass takes far less time than compiling it, so that sharing programs pays."""
        return self.is_tiny and self.clock.capacity <= LEAST_CAPACITY
