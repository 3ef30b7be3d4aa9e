"""The best plan among a case's rules."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from inducement.cases.evaluator import OfferMemory
from inducement.cases.guesses import ROUGH
from inducement.designing.brief import Brief
from inducement.designing.candidates import Candidate
from inducement.designing.conflicts import conflict_in
from inducement.designing.plans.knobs import Knob
from inducement.designing.plans.landscape import Scorer
from inducement.designing.plans.ranges import over_narrow_ranges
from inducement.designing.plans.search import KnobSearch, Tuning, settled
from inducement.designing.progress import DesignProgress, Listener
from inducement.designing.scoring import Score, score
from inducement.model.protocol import Rule
from inducement.solvers.interface import Accuracy
from inducement.spec.errors import InducementError, NoSolutionError

_WORTH_A_CHANGE = 1e-3
"""Of the gain. Numbers that together save less keep today's values."""
_FAR_BEHIND = 0.3
"""Of the gain so far. A slow search that still trails by this much is given up."""


@dataclass(frozen=True, eq=False)
class Plan:
    """One of the case's rules, and new values for some of the scenario's numbers."""

    rule: str
    knobs: Sequence[Knob]
    settings: dict[str, Any]
    """Each knob's value, by the name that `--set` takes."""
    score: Score
    converged: bool

    @property
    def changes(self) -> list[Knob]:
        return [knob for knob in self.knobs if self.settings[knob.name] != knob.today]

    @property
    def at_edge(self) -> list[Knob]:
        """The changed knobs that reached an end of their range."""
        return [knob for knob in self.changes if knob.is_at_edge(self.settings[knob.name])]


class _Entrant(NamedTuple):
    rival: Candidate
    search: KnobSearch
    tuning: Tuning


def scorer_for(
    brief: Brief,
    terms: Callable[[Mapping[str, Any]], tuple[str | Rule, Mapping[str, Any]]],
    accuracy: Accuracy,
    on_score: Callable[[], None] = lambda: None,
) -> Scorer:
    """`terms` turns the knobs' values into a rule and the scenario's changed values."""
    remembered: dict[int, OfferMemory] = {}

    def scorer(values: Mapping[str, Any]) -> Score | None:
        on_score()
        try:
            return score(brief, *terms(values), accuracy, remembered)
        except InducementError:  # Such as a formula with no value, at these numbers only.
            return None

    return scorer


def design_plan(
    brief: Brief,
    rivals: Sequence[Candidate],
    knobs: Mapping[str, Sequence[Knob]],
    accuracy: Accuracy,
    listen: Listener,
) -> Plan:
    """`rivals` are today's rules, the best first. Raises `NoSolutionError` if no plan will do."""
    todays_cost, entrants = rivals[0].score.principal_cost, list[_Entrant]()

    def trials_of(rival: Candidate, brief: Brief) -> Scorer:
        return scorer_for(
            brief,
            _under(rival.name),
            accuracy if rival.score.method == "exact" else ROUGH,
            lambda: listen(DesignProgress("trying", rival.name)),
        )

    def search_for(rival: Candidate, brief: Brief) -> KnobSearch:
        return KnobSearch(
            knobs[rival.name], trials_of(rival, brief), is_smooth=rival.score.is_smooth
        )

    def best() -> _Entrant:
        return min(entrants, key=lambda each: each.tuning.rank)

    def is_hopeless(cost: float) -> bool:
        missed, least = best().tuning.rank if entrants else (1.0, 0.0)
        return not missed and cost > least + _FAR_BEHIND * abs(todays_cost - least)

    for rival in _distinct(brief, [each for each in rivals if knobs[each.name]], knobs):
        listen(DesignProgress("planning", rival.name))
        start = best().tuning.values if entrants and rival.score.method != "exact" else {}
        search, tuning = search_for(rival, brief), None
        if brief.uncertain:  # The centre of the ranges gives a start at a fraction of the work.
            central = search_for(rival, brief.at_centre())
            start = central.with_best_counts(central.from_start(start)).values
            if rival.score.method != "exact":
                whole, centre = trials_of(rival, brief), trials_of(rival, brief.at_centre())
                tuning = over_narrow_ranges(search.knobs, whole, centre, start, rival.score)
        tuning = tuning or search.from_start(start, (), is_hopeless)
        if not brief.uncertain and (search.is_smooth or not is_hopeless(tuning.rank[1])):
            tuning = search.with_best_counts(tuning)
        entrants.append(_Entrant(rival, search, tuning))

    today, own = rivals[0], knobs[rivals[0].name]
    unchanged = None
    if today.score.acceptable and all(map(Knob.allows_today, own)):
        values = {knob.name: knob.today for knob in own}
        unchanged = Plan(today.name, own, values, today.score.under(brief), converged=True)
    nearest = []
    for rival, search, tuning in sorted(entrants, key=lambda each: each.tuning.rank):
        if search.is_smooth and not tuning.rank[0]:
            tuning = _polished(search, tuning, _WORTH_A_CHANGE * abs(todays_cost - tuning.rank[1]))
        settings, found = settled(tuning, scorer_for(brief, _under(rival.name), accuracy))
        if found is not None and found.acceptable:
            if unchanged and found.principal_cost >= todays_cost:
                break
            ordered = {knob.name: settings[knob.name] for knob in search.knobs}
            return Plan(rival.name, search.knobs, ordered, found, tuning.landscape.converged)
        nearest.append(found)
    if unchanged is None:
        raise NoSolutionError(conflict_in(nearest[0]))
    return unchanged


def _under(rule: str) -> Callable[[Mapping[str, Any]], tuple[str, Mapping[str, Any]]]:
    return lambda values: (rule, values)


def _polished(search: KnobSearch, tuning: Tuning, slack: float) -> Tuning:
    """A second start guards against a local minimum."""
    middle = tuning.held | tuning.landscape.values_at(0 * tuning.place + 0.5)
    best = min(tuning, search.from_start(middle), key=lambda each: each.rank)
    return search.with_fewest_changes(best, slack)


def _distinct(
    brief: Brief, rivals: Sequence[Candidate], knobs: Mapping[str, Sequence[Knob]]
) -> list[Candidate]:
    """The rules, less any that differs from an earlier one only in knobs with the same ranges."""
    families: list[tuple] = []
    distinct = []
    for rival in rivals:
        prefix = f"principal.rules.{rival.name}."
        own = {
            x.name.removeprefix(prefix): x[2:] if not x.is_weights else x for x in knobs[rival.name]
        }
        rule = brief.case.rules[rival.name]
        family = type(rule), {key: x for key, x in rule if key not in own}, own
        if family not in families:
            families.append(family)
            distinct.append(rival)
    return distinct
