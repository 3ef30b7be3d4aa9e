"""The share of agents who would rather not take part."""

from inducement.numerics.arrays import Array
from inducement.numerics.quadratic_tail import chance_positive


def quit_share(outside_cost: Array, cost_by_draw: Array) -> float:
    """The share of types who expect a cost above the outside one.

    `cost_by_draw` is that cost as a form in (1, z), with z the type's standard normal draw.
    """
    return chance_positive(excess_over(outside_cost, cost_by_draw))


def excess_over(outside_cost: Array, cost: Array) -> Array:
    """A form whose first variable is 1, less the outside cost. Agents quit where it is positive."""
    worse, outside = cost.copy(), float(outside_cost)
    # An agent who does exactly as well as outside stays, whichever way the last digit rounds.
    worse[0, 0] -= outside + 1e-11 * (abs(outside) + abs(worse).max())
    return worse
