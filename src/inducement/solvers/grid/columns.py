"""The discounted sums that a grid tabulates side by side."""

import numpy as np

from inducement.model.game import Game
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.tally import discounts_for
from inducement.numerics.arrays import Array

ABSENT, WORKED, REMAINS = -3, -2, -1
"""The last columns, if the agent may leave in any round: the principal's outside cost in every
round, the rounds that are worked, and the chance of working the last."""

_TIE = 1e-9


class Columns:
    """Each cost, then the agent's burden at each of some discounts, then any for leaving.

    With risk aversion, a burden is a certainty equivalent. Every other column is an expectation.
    """

    def __init__(self, game: Game, patiences: tuple[float, ...]) -> None:
        self.game, self.patiences, self.costs = game, patiences, len(game.names.costs)
        self.burdens = slice(self.costs, self.costs + len(patiences))
        discounts = discounts_for(game, patiences)
        further = [discounts[PRINCIPAL], discounts[AGENT], 1.0] * game.leaves_any_round
        self.discounts, self.count = np.append(discounts, further), len(discounts) + len(further)
        self.aversions = np.zeros(self.count)
        self.aversions[self.burdens] = game.risk_aversion or 0.0
        history, rounds = game.clock.history, np.arange(game.clock.rounds)[:, None]
        self.weights = self.discounts ** np.maximum(rounds - history, 0)
        """`[rounds, columns]`: what a sum that starts in each round counts for."""
        self.mass = self.weights[history:].sum(axis=0)

    def for_burden(self, patience: float) -> int:
        """The column of the agent's burden at a discount. That of the cost may serve for 1."""
        return self.costs + self.patiences.index(patience) if patience in self.patiences else AGENT

    def spread(self, costs: Array) -> Array:
        """`[..., columns]` from `costs[..., costs]`, with zeros in the columns for leaving."""
        each = np.zeros((*costs.shape[:-1], self.count))
        each[..., : self.costs], each[..., self.burdens] = costs, costs[..., AGENT, None]
        return each

    def counted(self, t: int, costs: Array, absent: Array | None, is_present: bool) -> Array:
        """`[states, columns]`: what round t adds to each, from both vectors of costs."""
        each = self.spread(costs if is_present else absent)
        if absent is not None:
            each[:, ABSENT], each[:, WORKED] = absent[:, PRINCIPAL], is_present
            each[:, REMAINS] = is_present * (t == len(self.weights) - 1) * self.mass[REMAINS]
        return each

    def after_leaving(self, t: int, staying: Array) -> Array:
        """`[states, columns]`: each sum from round t on with the agent gone, from those if not."""
        gone, outside = np.zeros(staying.shape), self._outside(t)
        gone[:, PRINCIPAL] = gone[:, ABSENT] = staying[:, ABSENT]
        gone[:, AGENT], gone[:, self.burdens] = outside[AGENT], outside[self.burdens]
        return gone

    def most_to_stay(self, t: int, column: int | None) -> float:
        """The largest burden from round t on, or with no column in that round alone, that is borne.

        An agent who does exactly as well as outside stays, whichever way the last digit rounds.
        """
        outside = self.game.outside_cost if column is None else self._outside(t)[column]
        assert outside is not None
        return float(outside + _TIE * abs(outside))

    def _outside(self, t: int) -> Array:
        """The agent's outside cost in every round from t on, at each column's discount."""
        left = np.arange(len(self.weights) - t)[:, None]
        return self.game.outside_cost * (self.discounts**left).sum(axis=0)
