"""The computations that several claims and figures share, each done once."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

from inducement.api.audit import audit
from inducement.numerics import small
from inducement.paper.claims import FAILS, Claim, Comparison
from inducement.paper.growth import Growth, measurable, regret_growth
from inducement.paper.printed import Paper
from inducement.paper.setting import game_for
from inducement.paper.solver import Rounds, explored
from inducement.report.audit.result import Audit
from inducement.solving.result import Solution
from inducement.solving.run import solve

ROUNDING = 1e-12
"""A share of a quantity's natural size that is put down to rounding."""
_UNDEFINED = "Equation 7 divides by σ0² and σw², so the rows that rest on it need both above 0."

Finding: TypeAlias = tuple[list[Comparison], str]
"""A claim's comparisons and its comment."""


class Evidence:
    """The paper's formulas at one setting, beside the general solver's results for it."""

    def __init__(self, paper: Paper) -> None:
        self.paper, self.game = paper, game_for(paper)
        self.rounds = Rounds(self.game)
        self.size = max(abs(paper.mean), paper.sd, paper.noise_sd) or 1.0
        """The natural size of a type or an action."""
        self.probe = paper.mean + (paper.sd or self.size)
        """A type other than the mean."""

    @property
    def learns(self) -> bool:
        """Whether equation 7 is defined. It divides by both variances."""
        return bool(self.paper.sd and self.paper.noise_sd)

    @property
    def cost_slack(self) -> float:
        """Rounding error in one round's cost, from the size of the terms that make it up."""
        play = self.rounds.informed
        sizes = abs(play.choices) @ [1.0, abs(self.paper.mean) + self.paper.sd or self.size]
        return small.ROUNDING * float((sizes @ abs(play.stage.costs) @ sizes).max())

    @cached_property
    def solution(self) -> Solution:
        return solve(self.game, given_type={"theta": self.probe})

    @cached_property
    def myopic(self) -> Audit:
        """`etc` and `bayes` against a myopic agent."""
        return audit(self.game, rules=["etc", "bayes"], strategies=["myopic"])

    @property
    def explore(self) -> int:
        return explored(self.myopic)

    @cached_property
    def growth_setting(self) -> Paper:
        return measurable(self.paper)

    @cached_property
    def growth(self) -> Growth:
        return regret_growth(self.growth_setting)

    @cached_property
    def section_five(self) -> Evidence:
        """The same at z0 = σ0 = σw = 1, for which equations 11 and 12 are stated."""
        return Evidence(Paper(self.paper.beta, horizon=self.paper.horizon))


def about_learning(
    name: str, statement: str, remedy: str = FAILS
) -> Callable[[Callable[[Evidence], Finding]], Callable[[Evidence], Claim]]:
    """Make a claim from a finding that needs equation 7 to be defined."""

    def decorate(find: Callable[[Evidence], Finding]) -> Callable[[Evidence], Claim]:
        def check(evidence: Evidence) -> Claim:
            comparisons, comment = find(evidence) if evidence.learns else ([], _UNDEFINED)
            return Claim(name, statement, comparisons, comment, remedy)

        return check

    return decorate
