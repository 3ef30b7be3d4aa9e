"""A game's variables: their names, their order, and their values in one round."""

from itertools import accumulate, pairwise
from typing import NamedTuple

from inducement.numerics.arrays import Array

PRINCIPAL, AGENT = 0, 1
"""Places in a vector of costs. The outcomes follow."""


class Variables(NamedTuple):
    """One round's variables, a vector for each kind. A kind that is not known yet is None."""

    types: Array = None
    principal_actions: Array = None
    agent_actions: Array = None
    signals: Array = None
    conditions: Array = None
    stocks: Array = None
    estimates: Array = None
    memory: Array = None
    """A formula rule's own numbers."""
    peers: "Variables | None" = None
    """In a group, each variable's mean over the other agents."""


class Positions(NamedTuple):
    """Where each kind of variable lies in x = (1, θ, u, v, y, conditions, stocks)."""

    types: slice
    principal_actions: slice
    agent_actions: slice
    signals: slice
    conditions: slice
    stocks: slice


class Names(NamedTuple):
    """The user's names, in the order of the game's arrays."""

    types: tuple[str, ...]
    principal_actions: tuple[str, ...]
    agent_actions: tuple[str, ...]
    signals: tuple[str, ...]
    conditions: tuple[str, ...] = ()
    stocks: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        """The entries of x after its leading 1."""
        return sum(self[: len(Positions._fields)], ())

    @property
    def positions(self) -> Positions:
        edges = accumulate(map(len, self[: len(Positions._fields)]), initial=1)
        return Positions(*(slice(*pair) for pair in pairwise(edges)))

    @property
    def costs(self) -> tuple[str, ...]:
        """The entries of a vector of costs."""
        return ("principal_cost", "agent_cost", *self.outcomes)
