"""What a design finds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inducement.cases.case import Case
from inducement.cases.designed_for import Mismatch, mismatches
from inducement.cases.rows import Row
from inducement.designing.linear.explanation import offset_sds
from inducement.designing.linear.floors import Floors
from inducement.designing.linear.goal import Goal
from inducement.designing.linear.tuning import Tuned
from inducement.designing.rivals import Rival
from inducement.rules.tabulated import Tabulated

_WIDE = 3
"""An offset varies widely if its sd is this many times that with the type known."""


class BestOther(NamedTuple):
    """How a design compares with the cheapest of some other rules."""

    best: Rival | Tuned
    tied: list[Rival | Tuned]
    """The others whose cost cannot be told from the best one's."""
    gap: float
    """Its cost less the design's."""
    is_level: bool
    """Whether that gap is within the errors."""
    has_search: bool
    """Whether any of the rules faced only the play that a search found."""
    cheaper_one_is_quit: bool
    agent_loss: float | None
    """What the design takes from the agent, where both that and its saving are exact and clear."""


class WideOffset(NamedTuple):
    """An action whose offset varies far more than it would with the type known."""

    action: str
    round: int
    """The scored round, counted from 1, in which it varies most."""
    sd: float
    known_type_sd: float


@dataclass(frozen=True, eq=False)
class DesignData:
    """The best linear rule that was found, and the rules and floors to compare it with."""

    case: Case
    goal: Goal
    rule: Tabulated
    """The designed rule, to use wherever a rule is wanted."""
    rows: list[Row]
    """Its exact audit against each linear strategy of the scenario."""
    rivals: list[Rival]
    tuned: list[Tuned]
    floors: Floors
    steps: int
    converged: bool
    origin: str | None
    """The name of the simple rule that this is, if no search improved on it."""

    @property
    def others(self) -> list[Rival | Tuned]:
        """Every rule that it is compared with."""
        return [*self.rivals, *self.tuned]

    @property
    def targeted_rows(self) -> list[Row]:
        return [row for row in self.rows if row.strategy in self.goal.strategies]

    @property
    def principal_cost(self) -> float:
        """The principal's cost per round against the agents that it was designed for."""
        return self.goal.combined({row.strategy: row.principal_cost for row in self.targeted_rows})

    @property
    def agent_cost(self) -> float:
        """The highest cost per round among those agents."""
        return max(row.values["agent_cost"] for row in self.targeted_rows)

    @property
    def floor(self) -> float | None:
        """The least cost against a patient agent of any rule that sees only the signals."""
        return self.floors.any_rule.cost if self.floors.any_rule else None

    @property
    def linear_floor(self) -> float | None:
        """The least cost that any linear rule can reach against a patient agent."""
        return self.floors.linear.cost if self.floors.linear else None

    @cached_property
    def mismatches(self) -> dict[str, Mismatch]:
        """The case's saved rules that were, or may have been, designed for other numbers."""
        return mismatches(self.case)

    @cached_property
    def wide_offsets(self) -> list[WideOffset]:
        """Where the principal's cost is linear in pay, nothing in the search keeps pay steady."""
        goal, table, game = self.goal, self.rule.table, self.case.game
        if not goal.pay_is_unbounded_below or len(table.mode_transition) > 1:
            return []
        by_type = game.offers.offset[:, 1:]
        usual = np.sqrt((by_type @ game.types.spread(game.clock.rounds) * by_type).sum(axis=1))
        sds = np.max([offset_sds(table, goal, name) for name in goal.strategies], axis=0)
        return [
            WideOffset(action, int(sd.argmax()) + 1, float(sd.max()), float(known))
            for action, sd, known in zip(game.names.principal_actions, sds.T, usual, strict=True)
            if sd.max() > _WIDE * known > 0
        ]

    def best_of(self, others: Sequence[Rival | Tuned]) -> BestOther | None:
        """The cheapest of these rules that meets the design's constraints, if any does."""
        usable = [each for each in others if each.score.acceptable]
        if not usable:
            return None
        best, negligible = min(usable, key=_cost), self.goal.negligible
        gap, loss = _cost(best) - self.principal_cost, self.agent_cost - best.score.agent_cost

        def margin(*compared: Rival | Tuned) -> float:
            sampling = 2 * math.hypot(*(each.stderr for each in compared))
            return negligible + sampling + sum(each.error for each in compared)

        return BestOther(
            best,
            [o for o in usable if o is not best and _cost(o) - _cost(best) < margin(o, best)],
            gap,
            abs(gap) < margin(best),
            any(each.method == "searched" for each in usable),
            any(_cost(each) < _cost(best) for each in others),
            loss if min(gap, loss) > negligible and best.method == "exact" else None,
        )


def _cost(other: Rival | Tuned) -> float:
    return other.score.principal_cost
