"""How a design compares with the best of some other rules, as plain data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from inducement.designing.tuning import Tuned

if TYPE_CHECKING:
    from inducement.designing.result import Design, Rival


class Closest(NamedTuple):
    best: Rival | Tuned
    tied: list[Rival | Tuned]
    """The others whose cost cannot be told from the best one's."""
    gap: float
    """Its cost less the design's."""
    is_level: bool
    is_sampled: bool
    has_search: bool
    """Whether any of the rules faced only the play that a search found."""
    cheaper_one_is_quit: bool
    agent_loss: float | None
    """What the design takes from the agent, where both that and its saving are exact and clear."""


def closest(design: Design, others: Sequence[Rival | Tuned]) -> Closest | None:
    """The cheapest rule that meets the design's constraints, if any does."""
    usable = [each for each in others if each.score.acceptable]
    if not usable:
        return None
    best, negligible = min(usable, key=_cost), design.goal.negligible
    gap, loss = _cost(best) - design.principal_cost, design.agent_cost - best.score.agent_cost

    def margin(*compared: Rival | Tuned) -> float:
        return negligible + 2 * math.hypot(*map(_stderr, compared))

    return Closest(
        best,
        [o for o in usable if o is not best and _cost(o) - _cost(best) < margin(o, best)],
        gap,
        abs(gap) < margin(best),
        _stderr(best) > 0,
        any(not isinstance(each, Tuned) and each.method == "searched" for each in usable),
        any(_cost(each) < _cost(best) for each in others),
        loss if min(gap, loss) > negligible and not _stderr(best) else None,
    )


def _cost(other: Rival | Tuned) -> float:
    return other.score.principal_cost


def _stderr(other: Rival | Tuned) -> float:
    return 0.0 if isinstance(other, Tuned) else other.stderr
