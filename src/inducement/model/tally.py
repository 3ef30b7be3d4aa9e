"""Discounted sums of each round's costs, kept alike by every solver and the simulator."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.names import AGENT
from inducement.numerics.arrays import Array, namespace


class Tally(NamedTuple):
    """One sum for each of the game's costs, then more of the agent's cost at other discounts."""

    sums: Array
    weights: Array
    """What the next scored round will count for."""
    mass: Array
    """The total of the weights so far."""

    def added(self, costs: Array, discounts: Array, scored: Array) -> "Tally":
        """The tally after one more round. Sums held as a list of scalars stay so."""
        weights = jnp.where(scored, self.weights, 0.0)
        following = jnp.where(scored, self.weights * discounts, self.weights)
        values = jnp.unstack(costs)
        values += (values[AGENT],) * (len(discounts) - len(costs))
        if isinstance(self.sums, list):
            sums = [total + weights[i] * values[i] for i, total in enumerate(self.sums)]
        else:
            sums = self.sums + weights * jnp.stack(values)
        return Tally(sums, following, self.mass + weights)


def empty_tally(size: int) -> Tally:
    return Tally(np.zeros(size), np.ones(size), np.zeros(size))


def discounts_for(game: GameBasics, patiences: Sequence[Array]) -> Array:
    """The discount of each sum: the principal's, 1 for other costs, then each of the agent's.

    With no last round, every cost takes the principal's.
    """
    others = game.principal_discount if game.is_endless else 1.0
    discounts = [game.principal_discount, *[others] * (len(game.names.costs) - 1), *patiences]
    return namespace(discounts).asarray(discounts, dtype=float)
