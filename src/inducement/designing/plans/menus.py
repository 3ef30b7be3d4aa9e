"""A menu of plans, grown from the best single plan by splitting one offer at a time."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inducement.cases.guesses import ROUGH
from inducement.designing.brief import Brief
from inducement.designing.plans.knobs import Knob
from inducement.designing.plans.landscape import Landscape
from inducement.designing.plans.run import Plan, scorer_for
from inducement.designing.plans.search import KnobSearch, Tuning, settled
from inducement.designing.progress import DesignProgress, Listener
from inducement.designing.scoring import Score, score, type_draws
from inducement.numerics.arrays import Array
from inducement.rules.menu import Menu
from inducement.solvers.interface import Accuracy
from inducement.spec.kinds import OfferSettings
from inducement.spec.uses import CIRCUMSTANCES, parameters_in

_SPLIT = 0.12
"""How far apart, in the unit box, the two halves of an offer start."""
_NOBODY = 0.005

Offers = list[dict[str, Any]]
"""Each offer's values for the plan's knobs."""


@dataclasses.dataclass(frozen=True, eq=False)
class PlanMenu:
    """Offers that are all the plan's rule and contract, with numbers of their own."""

    plan: Plan
    offers: dict[str, dict[str, Any]]
    common: dict[str, Any]
    """The plan's settings that every offer shares."""
    rule: Menu
    score: Score
    converged: bool


def why_no_plan_menu(brief: Brief, plan: Plan) -> str | None:
    if isinstance(brief.case.rules[plan.rule].resolved(brief.case.game), Menu):
        return f"the plan's rule, {plan.rule}, is a menu already"
    return None if _own_knobs(brief, plan) else "the plan has no number that could differ by offer"


def _own_knobs(brief: Brief, plan: Plan) -> list[Knob]:
    """Those that each offer may set for itself."""
    scenario = brief.case.scenario
    shared = parameters_in(scenario.document, *CIRCUMSTANCES) if scenario else set()
    return [
        knob
        for knob in plan.knobs
        if not (knob.is_count or knob.name in shared)
        and ("." not in knob.name or knob.name.startswith("principal.rules."))
    ]


class _OfferSplitter:
    def __init__(self, brief: Brief, plan: Plan, accuracy: Accuracy, listen: Listener) -> None:
        self.brief, self.plan, self.listen = brief, plan, listen
        self.knobs, self.is_smooth = _own_knobs(brief, plan), plan.score.is_smooth
        self.is_smooth &= brief.case.game.plausible is None  # A menu's chances are simulated.
        self.accuracy = accuracy if plan.score.method == "exact" else ROUGH
        own = [knob.name for knob in self.knobs]
        self.common = {name: x for name, x in plan.settings.items() if name not in own}

    def menu(self, offers: Offers) -> Menu:
        def offer(values: Mapping[str, Any]) -> OfferSettings:
            rule = self.brief.case_with({**self.common, **values}).rules[self.plan.rule]
            return OfferSettings(rule=rule, set={x: y for x, y in values.items() if "." not in x})

        return Menu(offers={f"offer_{i}": offer(each) for i, each in enumerate(offers, 1)})

    def offers_in(self, values: Mapping[str, Any]) -> Offers:
        """From the values of every offer's knobs, whose names start with the offer's number."""
        count = len(values) // len(self.knobs)
        return [{x.name: values[f"{i} {x.name}"] for x in self.knobs} for i in range(count)]

    def scorer(self, accuracy: Accuracy) -> Any:
        return scorer_for(
            self.brief,
            lambda values: (self.menu(self.offers_in(values)), self.common),
            accuracy,
            lambda: self.listen(DesignProgress("trying", "the menu")),
        )

    def tuned(self, offers: Offers) -> Tuning:
        knobs = [x._replace(name=f"{i} {x.name}") for i in range(len(offers)) for x in self.knobs]
        start = {f"{i} {name}": x for i, each in enumerate(offers) for name, x in each.items()}
        search = KnobSearch(knobs, self.scorer(self.accuracy), is_smooth=self.is_smooth)
        return search.from_start(start)

    def burdens(self, values: Mapping[str, Any]) -> Array:
        """One offer's burden on each of `type_draws`, under the last strategy."""
        brief = dataclasses.replace(self.brief.at_centre(), burden_limits=None)
        found = score(brief, self.plan.rule, {**self.common, **values}, self.accuracy)
        played, draws = found.plays[0][-1], type_draws(brief.case.game)
        return played.burdens(draws) if found.is_bounded else np.full(draws.shape[1], np.inf)

    def splits(self, offers: Offers) -> list[Offers]:
        """The menu with its most popular offer split in two, in each of a few ways.

        A split moves the numbers so that the burden tilts across the takers' types, and its mean
        stays. So each half is preferred by about half of them.
        """
        burdens = np.array([self.burdens(each) for each in offers])
        popular = int(np.bincount(burdens.argmin(axis=0)).argmax())
        takers = burdens.argmin(axis=0) == popular
        box = Landscape(self.knobs, lambda values: None, is_smooth=self.is_smooth)
        place = box.place_of(offers[popular])
        steps = np.where(place < 0.5, _SPLIT, -_SPLIT)
        moved = [self.burdens(box.values_at(place + step)) for step in np.diag(steps)]
        slopes = np.nan_to_num(moved - burdens[popular], posinf=0.0)[:, takers].T / steps
        level = slopes.mean(axis=0)
        across = np.eye(len(place)) - np.outer(level, level) / max(level @ level, 1e-300)
        tilts = np.linalg.svd((slopes - level) @ across, full_matrices=False)[2]
        others = offers[:popular] + offers[popular + 1 :]
        return [
            [*others, *(box.values_at(place + _SPLIT * side * tilts[0]) for side in sides)]
            for sides in ([(0, 1), (0, -1)] if self.is_smooth else [(-0.5, 0.5)])
        ]


def design_plan_menu(
    brief: Brief, plan: Plan, count: int, accuracy: Accuracy, listen: Listener
) -> PlanMenu:
    """It has fewer offers than `count` if no further one helps."""
    search = _OfferSplitter(brief, plan, accuracy, listen)
    offers = [{knob.name: plan.settings[knob.name] for knob in search.knobs}]
    found, converged = score(brief, search.menu(offers), search.common, accuracy), plan.converged
    while len(offers) < count:
        listen(DesignProgress("adding an offer", steps=len(offers) + 1))
        tuning = min(map(search.tuned, search.splits(offers)), key=lambda each: each.rank)
        values, wider = settled(tuning, search.scorer(accuracy))
        if wider is None or wider.rank >= found.rank or _least_share(wider) < _NOBODY:
            break
        offers, found, converged = search.offers_in(values), wider, tuning.landscape.converged
    offers = _in_order_of_type(offers, found)
    rule = search.menu(offers)
    named = dict(zip(rule.offers, offers, strict=True))
    found = score(brief, rule, search.common, accuracy)
    return PlanMenu(plan, named, search.common, rule, found, converged)


def _least_share(found: Score) -> float:
    """Of the offer with the fewest takers, under the strategy that takes it most."""
    return np.max([list(row.shares.values()) for row in found.rows], axis=0).min()


def _in_order_of_type(offers: Sequence[dict[str, Any]], found: Score) -> Offers:
    population = found.rows[-1].population
    assert population is not None
    split = population.split
    means = split.picks @ split.draws.sum(axis=0) / np.maximum(split.picks.sum(axis=1), 1e-12)
    return [offers[i] for i in means.argsort(stable=True)]
