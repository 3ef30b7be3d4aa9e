"""The computations that several claims and figures share, each done once."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inducement.cases.rows import Row
from inducement.model.game import Game
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.one_round import with_constant
from inducement.numerics import small
from inducement.paper.growth import Growth, measurable, regret_growth
from inducement.paper.printed import Paper
from inducement.paper.setting import game_for
from inducement.paper.solver import OneRound, best_length, evaluated
from inducement.rules.explore import ExploreThenCommit
from inducement.rules.filtered import Bayes
from inducement.solvers.one_round.fixed import best_fixed_contract
from inducement.solvers.one_round.plays import OneRoundPlay

ROUNDING = 1e-12
"""A share of a quantity's natural size that is put down to rounding."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """The paper's formulas at one setting, beside the general solver's results for it."""

    paper: Paper

    @cached_property
    def game(self) -> Game:
        return game_for(self.paper)

    @cached_property
    def one_round(self) -> OneRound:
        return OneRound(self.game.quadratic)

    @property
    def size(self) -> float:
        """The natural size of a type or an action."""
        return max(abs(self.paper.mean), self.paper.sd, self.paper.noise_sd) or 1.0

    @property
    def example_type(self) -> float:
        """A type other than the mean."""
        return self.paper.mean + (self.paper.sd or self.size)

    @property
    def learns(self) -> bool:
        """Whether equation 7 is defined. It divides by both variances."""
        return bool(self.paper.sd and self.paper.noise_sd)

    @property
    def cost_slack(self) -> float:
        """Rounding error in one round's cost, from the size of the terms that make it up."""
        play = self.one_round.known_type
        sizes = abs(play.choices) @ np.array([1, abs(self.paper.mean) + self.paper.sd or self.size])
        return small.ROUNDING * float((sizes @ abs(play.stage.costs) @ sizes).max())

    @cached_property
    def best_fixed(self) -> OneRoundPlay | None:
        """Play under the best contract found that does not depend on the type."""
        game = self.game.quadratic
        play, _ = best_fixed_contract(game, game.family.slope)
        return play if isinstance(play, OneRoundPlay) else None

    @cached_property
    def tuned_cost(self) -> float:
        """The known-type cost, with the slope tuned to the noise."""
        tuned = dataclasses.replace(self.game.quadratic, slope_kind="tuned")
        return OneRound(tuned).known_type.principal_cost

    def mean_excess(self, play: OneRoundPlay) -> tuple[float, float]:
        """The principal's cost and the agent's, less the known-type costs, over the prior."""
        moment = with_constant(self.game.prior).second
        principal, agent = (self.one_round.excess(play, each) for each in (PRINCIPAL, AGENT))
        return float((principal * moment).sum()), float((agent * moment).sum())

    @cached_property
    def explore(self) -> int:
        """The best exploration length."""
        return best_length(self.game)

    @cached_property
    def myopic(self) -> dict[str, Row]:
        """`etc` and `bayes` against a myopic agent."""
        rules = {"etc": ExploreThenCommit(explore=self.explore), "bayes": Bayes()}
        return {row.rule: row for row in evaluated(self.game, rules)}

    @cached_property
    def growth_setting(self) -> Paper:
        return measurable(self.paper)

    @cached_property
    def growth(self) -> Growth:
        return regret_growth(self.growth_setting)

    @cached_property
    def section_five(self) -> "Evidence":
        """The same at z0 = σ0 = σw = 1, for which equations 11 and 12 are stated."""
        return Evidence(Paper(self.paper.beta, horizon=self.paper.horizon))
