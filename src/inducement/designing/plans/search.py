"""The best values of one rule's knobs, and the round numbers that a plan then states."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from inducement.designing.plans.knobs import Knob
from inducement.designing.plans.landscape import Estimator, Landscape, Scorer
from inducement.designing.scoring import Score
from inducement.numerics.arrays import Array

_NUDGES = 8


class Tuning(NamedTuple):
    """Some knobs' values, with the landscape of those that are not counts."""

    landscape: Landscape
    place: Array
    held: dict[str, Any]
    """The values of the other knobs."""
    rank: tuple[float, float]

    @property
    def values(self) -> dict[str, Any]:
        return self.held | self.landscape.values_at(self.place)


class KnobSearch:
    def __init__(self, knobs: Sequence[Knob], scorer: Estimator, *, is_smooth: bool) -> None:
        self.knobs, self.scorer, self.is_smooth = knobs, scorer, is_smooth

    def from_start(
        self,
        start: Mapping[str, Any],
        hold: Sequence[str] = (),
        is_hopeless: Callable[[float], bool] | None = None,
    ) -> Tuning:
        """The local minimum from these values. Counts, and the knobs named, keep theirs."""
        held = {
            knob.name: start.get(knob.name, knob.today)
            if knob.is_weights
            else _clipped(knob, start)
            for knob in self.knobs
            if knob.is_count or knob.name in hold
        }
        free = [knob for knob in self.knobs if knob.name not in held]
        landscape = Landscape(free, lambda x: self.scorer({**held, **x}), is_smooth=self.is_smooth)
        place = landscape.minimum(landscape.place_of(start), is_hopeless)
        return Tuning(landscape, place, held, landscape.rank(place))

    def with_best_counts(self, best: Tuning) -> Tuning:
        """Move one count at a time, by shorter and shorter steps, and tune the rest again."""
        counts = [knob for knob in self.knobs if knob.is_count]
        steps = {knob.name: max(int(knob.high - knob.low) // 4, 1) for knob in counts}
        tried = [best.held]
        while any(steps.values()):
            for knob in counts:
                before, step = best, steps[knob.name]
                for value in (before.held[knob.name] + step, before.held[knob.name] - step):
                    held = before.held | {knob.name: _clipped(knob, {knob.name: value})}
                    if best is before and held not in tried:
                        tried.append(held)
                        other = self.from_start(before.values | held, (), _dearer_than(before))
                        best = min(before, other, key=lambda each: each.rank)
                steps[knob.name] = step // 2 if best is before else step
        return best

    def with_fewest_changes(self, best: Tuning, slack: float) -> Tuning:
        """Put back to today's value each knob that saves less than `slack` in all."""
        limit, hold = (best.rank[0], best.rank[1] + slack), list[str]()
        for knob in reversed(self.knobs):
            if knob.allows_today():
                other = self.from_start(best.values | {knob.name: knob.today}, [*hold, knob.name])
                if other.rank <= limit:
                    best, hold = other, [*hold, knob.name]
        return best


def _clipped(knob: Knob, values: Mapping[str, Any]) -> Any:
    return min(max(values.get(knob.name, knob.today), knob.low), knob.high)


def _dearer_than(best: Tuning) -> Callable[[float], bool]:
    return lambda cost: not best.rank[0] and cost > best.rank[1]


def settled(tuning: Tuning, scorer: Scorer) -> tuple[dict[str, Any], Score | None]:
    """Round values near a tuning's that meet every demand by this scorer, if any are found.

    Rounding, and a finer grid than the search used, can each just break a demand that binds, or
    just cross a jump in the cost.
    """
    landscape, place = tuning.landscape, tuning.place
    digits, room = (4, 2e-5) if landscape.is_smooth else (3, 1e-3)
    for attempt in range(_NUDGES):
        # Demands may leave no room for round numbers, so the last attempts keep more digits.
        rounded = landscape.values_at(place, digits + 2 * max(attempt - _NUDGES + 3, 0))
        score = scorer(values := tuning.held | rounded)
        figures = landscape.figures_of(score)
        if score is None or figures is None or tuning.rank[0] or not len(place):
            break
        if landscape.has_fallen(place, figures):
            place = landscape.next_best(place)
            continue
        if score.acceptable:
            break
        place = landscape.place_of(rounded)
        if landscape.figures(place) is None:
            break
        place = landscape.nudged(place, figures, room * 2**attempt)
    return values, score
