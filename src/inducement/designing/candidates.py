"""The rules that a design sets side by side, and the one that it recommends."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from inducement.cases.case import Case
from inducement.designing.scoring import Score, score
from inducement.model.protocol import Rule
from inducement.solvers.interface import Accuracy

Kind: TypeAlias = Literal["today", "plan", "linear", "menu"]

ENOUGH = 0.9
"""The share of the best gain that a simpler candidate must get."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A rule, with any of the scenario's numbers that change along with it."""

    kind: Kind
    name: str
    rule: str | Rule
    """The name of one of the case's rules, or a new rule."""
    score: Score
    """Over any uncertain ranges."""
    accuracy: Accuracy
    settings: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def case(self) -> Case:
        """The case with this candidate's numbers."""
        return self.score.brief.case_with(self.settings)

    @property
    def player(self) -> Rule:
        return self.case.rules[self.rule] if isinstance(self.rule, str) else self.rule

    @cached_property
    def stated(self) -> Score:
        """At the scenario's own numbers, and so what an audit of it finds."""
        brief = self.score.brief
        if not brief.uncertain:
            return self.score
        return score(brief.as_stated(), self.rule, self.settings, self.accuracy)

    @cached_property
    def in_full(self) -> Score:
        """The same against every strategy of the case, with curves."""
        brief = self.score.brief.as_stated()
        brief = dataclasses.replace(brief, names=tuple(brief.case.strategies), shares=None)
        return score(brief, self.rule, self.settings, self.accuracy.keeping(curves=True))

    @property
    def doubt(self) -> float:
        """How far its cost may be from the truth."""
        return 2 * self.score.stderr + self.score.error + 1e-7 * abs(self.score.principal_cost)


def recommended(today: Candidate, others: Sequence[Candidate]) -> Candidate:
    """The first of these, simplest first, that gets `ENOUGH` of the best gain over today's rule.

    All the others meet the brief. Today's rule is kept if it does too, and none is clearly cheaper.
    If it does not, meeting the brief may cost something, and the same share of that may be added.
    """
    best = min(others, key=lambda each: each.score.principal_cost, default=today)
    least = best.score.principal_cost
    gain = today.score.principal_cost - least
    if today.score.acceptable and gain <= today.doubt + best.doubt:
        return today
    if not today.score.is_bounded:
        return best
    limit = least + (1 - ENOUGH) * abs(gain)
    return next(each for each in others if each.score.principal_cost <= limit)
