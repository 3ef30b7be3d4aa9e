"""Play, round by round."""

from typing import NamedTuple

from inducement.numerics.arrays import Array


class Curves(NamedTuple):
    """Arrays with a row for each round. The variables are `Names.variables`, then the estimate."""

    costs: Array
    """The expectation of each of the game's costs."""
    regret: Array
    """The principal's expected cost less the known-type cost."""
    mean: Array
    variance: Array
    implausible: Array
    """The chance of being outside each of the game's plausible ranges."""
