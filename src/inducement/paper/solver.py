"""What the general solver finds in the paper's game. None of the paper's formulas is used here."""

from functools import cached_property

import numpy as np

from inducement.api.audit import audit
from inducement.cases.rows import Row
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.protocol import Rule, Strategy
from inducement.numerics.arrays import Array, above, with_one
from inducement.numerics.least_norm import minimise_last
from inducement.numerics.small import clean_matmul, without_rounding
from inducement.report.audit.result import Audit
from inducement.solving.plays import Offer, extra_cost, offer
from inducement.strategies.simple import Myopic


class Rounds:
    """One round of a scalar game, under the contract for any estimate z."""

    def __init__(self, game: Game) -> None:
        self.game, self.family = game.quadratic, game.quadratic.family

    def publishing(self, constant: float, per_type: float = 0.0) -> Offer:
        """Play when z = constant + per_type·θ."""
        estimate = np.array([[1.0, 0.0], [constant, per_type]])
        return offer(self.game, self.family.stage, clean_matmul(self.family.offset, estimate))

    @cached_property
    def informed(self) -> Offer:
        return self.publishing(0.0, 1.0)

    @cached_property
    def blind(self) -> Offer:
        return self.publishing(self.game.prior.mean[0])

    @property
    def rent(self) -> float:
        return extra_cost(self.blind, self.informed)

    @cached_property
    def steered(self) -> Offer:
        """Play when z is whatever the agent likes best.

        This is the limit of his best response to `etc`: exploration, and so the cost of steering,
        becomes a vanishing share of the game.
        """
        offset = self.family.offset
        facing = above(np.eye(2, 3), np.array([[offset[0, 0], 0.0, offset[0, 1]]]))
        choices = clean_matmul(self.family.stage.myopic, facing)
        best = minimise_last(clean_matmul(choices.T, self.family.stage.costs[AGENT], choices), 2)
        return self.publishing(*best.value[2])

    def excess(self, play: Offer, player: int) -> Array:
        """A player's cost less the known-type cost, as a form in (1, θ)."""
        first, second = play.forms[player], self.informed.forms[player]
        return without_rounding(first - second, abs(first) + abs(second))


def at_type(form: Array, theta: float) -> float:
    """A form in (1, θ), for one type."""
    point = with_one(np.array([theta]))
    return float(clean_matmul(point, form, point))


def played(game: Game, rule: Rule, strategy: Strategy | None = None, curves: bool = False) -> Row:
    """One exact pairing. The agent is myopic by default."""
    return audit(game, rules=[rule], strategies=[strategy or Myopic()], curves=curves).rows[0]


def explored(result: Audit) -> int:
    """How long the rule named `etc` explores."""
    return int(dict(result.rules["etc"])["explore"])
