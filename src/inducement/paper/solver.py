"""What the general solver finds in the paper's game. None of the paper's formulas is used here."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inducement.cases.case import case_of
from inducement.cases.evaluator import Evaluator
from inducement.cases.rows import Row
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.protocol import Rule, Strategy
from inducement.model.quadratic.game import QuadraticGame
from inducement.numerics.arrays import Array, above, with_one
from inducement.numerics.least_norm import minimise_last
from inducement.numerics.small import clean_matmul, without_rounding
from inducement.rules.explore import best_exploration
from inducement.solvers.interface import Accuracy
from inducement.solvers.one_round.plays import OneRoundPlay, information_rent, under_contract
from inducement.strategies.simple import Myopic


@dataclass(frozen=True, eq=False)
class OneRound:
    """One round of a scalar game, under the contract for any estimate z."""

    game: QuadraticGame

    def publishing(self, constant: float, per_type: float = 0.0) -> OneRoundPlay:
        """Play when z = constant + per_type·θ."""
        family, estimate = self.game.family, np.array([[1.0, 0.0], [constant, per_type]])
        return under_contract(self.game, family.stage, clean_matmul(family.offset, estimate))

    @cached_property
    def known_type(self) -> OneRoundPlay:
        """Play when z = θ."""
        return self.publishing(0.0, 1.0)

    @cached_property
    def mean_feedback(self) -> OneRoundPlay:
        """Play when z is the prior mean."""
        return self.publishing(self.game.prior.mean[0])

    @property
    def rent(self) -> float:
        return information_rent(self.mean_feedback, self.known_type)

    @cached_property
    def agents_choice(self) -> OneRoundPlay:
        """Play when z minimises the agent's cost.

        This is the limit of the best response to `etc`: exploration, and so the cost of steering,
        becomes a vanishing share of the game.
        """
        stage, offset = self.game.family.stage, self.game.family.offset
        facing = above(np.eye(2, 3), np.array([[offset[0, 0], 0.0, offset[0, 1]]]))
        choices = clean_matmul(stage.myopic, facing)  # From (1, θ, z) to (1, θ, a, v).
        best = minimise_last(clean_matmul(choices.T, stage.costs[AGENT], choices), 2)
        return self.publishing(*best.value[2])

    def excess(self, play: OneRoundPlay, player: int) -> Array:
        """`[2, 2]`: a player's cost less the known-type cost, as a form in (1, θ)."""
        first, second = play.forms[player], self.known_type.forms[player]
        return without_rounding(first - second, abs(first) + abs(second))


def at_type(form: Array, theta: float) -> float:
    """`(1, θ)·form·(1, θ)ᵀ`."""
    point = with_one(np.array([theta]))
    return float(clean_matmul(point, form, point))


def evaluated(
    game: Game,
    rules: Mapping[str, Rule],
    strategies: Mapping[str, Strategy] | None = None,
    accuracy: Accuracy | None = None,
) -> list[Row]:
    """A row for each rule and strategy. The agent is myopic by default."""
    case = case_of(game, rules, strategies or {"myopic": Myopic()})
    return Evaluator(case, accuracy or Accuracy()).rows()


def best_length(game: Game) -> int:
    """How long `etc` explores by default."""
    return int(best_exploration(game.quadratic))
