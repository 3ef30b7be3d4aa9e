"""Play, round by round."""

from typing import NamedTuple

import jax

from inducement.numerics.arrays import Array


class Curves(NamedTuple):
    """Arrays with a row for each round. The variables are `Names.variables`, then the estimate.

    Costs count agents who have left. Variables and ranges are among those who work the round, and
    a variable is NaN where nobody does.
    """

    costs: Array
    """The expectation of each of the game's costs."""
    regret: Array
    """The principal's expected cost less the known-type cost."""
    mean: Array
    variance: Array
    implausible: Array
    """The chance of being outside each of the game's plausible ranges."""
    present: Array | None = None
    """The share who work the round. Given if the agent may leave in any round."""

    def at(self, rounds: Array | slice) -> "Curves":
        """The curves of some rounds."""
        return jax.tree.map(lambda array: array[rounds], self)
