"""The order of a search: give each offer its own types, let them choose, and check by audit."""

from typing import NamedTuple

import numpy as np

from inducement.designing.brief import Brief
from inducement.designing.linear.judging import audited
from inducement.designing.menus.choices import ODDS_UNIT, SmoothChoice
from inducement.designing.menus.search import MARGIN, MenuSearch
from inducement.designing.menus.summary import menu_of
from inducement.designing.scoring import Demand, Score
from inducement.model.names import AGENT
from inducement.numerics.arrays import Array
from inducement.rules.tabulated import RuleTable

_ASSIGNED = SmoothChoice(leaning=100.0, sharpness=0.0, blur=0.01, envy=100.0)
"""Each type takes the offer of its own group."""
_LEANING = 4.0
_SHARPNESS = (3, 6, 12, 24, 48, 96, 192)
"""Over the mean gap between a type's best two offers, once each offer fits its group."""
_LEAST_GAP = 1e-4
_MOST_AUDITS = 10
_FEWEST_TAKERS = 1e-4
_STAGE_STEPS = 80
"""For each stage in which the choice is smoothed."""


class FoundMenu(NamedTuple):
    tables: list[RuleTable]
    score: Score
    holds_takers: bool
    converged: bool

    @property
    def meets_brief(self) -> bool:
        return self.score.acceptable and self.holds_takers

    @property
    def rank(self) -> tuple[bool, float]:
        """Lower is better."""
        return not self.meets_brief, self.score.principal_cost


def annealed(search: MenuSearch, most_steps: int) -> bool:
    """Sharpen the choice by stages. False if some agent's gain is unbounded at the start."""

    def stage(choice: SmoothChoice) -> None:
        search.restart(search.tables)
        search.choose(choice)
        search.descend(min(_STAGE_STEPS, most_steps // (2 * len(_SHARPNESS))))

    if not search.is_finite:
        return False
    stage(_ASSIGNED)
    ranked = np.sort(search.outcome.burdens, axis=1)
    gap = max(float((ranked[:, :2] - ranked[:, :1]).sum(axis=1).mean()), _LEAST_GAP)
    for sharpness in _SHARPNESS:
        choice = SmoothChoice(_LEANING, sharpness / gap, gap / sharpness)
        stage(choice)
    stage(choice := choice._replace(leaning=0.0))
    search.choose(choice, exact=True)
    return search.is_finite


def finished_menu(search: MenuSearch, most_steps: int) -> FoundMenu:
    """Descend with the exact choice, until an audit finds every demand met."""
    brief, found = search.problem.brief, []
    for attempt in range(_MOST_AUDITS):
        left = max(most_steps - search.steps, 0)
        if search.multipliers.values:  # Leave steps for the multipliers' later values.
            left = min(left // 2, 2 * _STAGE_STEPS)
        converged = search.descend(left)
        is_last = attempt == _MOST_AUDITS - 1 or search.steps >= most_steps - 1
        if search.error > 10 * MARGIN and not is_last:
            continue
        shares = search.outcome.shares.max(axis=0)
        is_taken = shares >= min(_FEWEST_TAKERS, shares.max())
        tables = [table for table, taken in zip(search.tables, is_taken, strict=True) if taken]
        scored, holding = audited(brief, menu_of(tables)), search.holding_excesses()
        found.append(FoundMenu(tables, scored, all((x <= 0).all() for x in holding), converged))
        if is_last or not scored.is_bounded or (converged and found[-1].meets_brief):
            break
        misses = [_miss(brief, search.problem.cost_scales, each) for each in scored.demands]
        by_demand = np.reshape(misses, (len(search.settings), -1)).T
        holding = [np.where(each > 0, each, -np.inf) for each in holding]
        search.tighten([*by_demand, *holding], MARGIN * 2**attempt)
    return min((x for x in found if x.meets_brief), key=lambda x: x.rank, default=found[-1])


def _miss(brief: Brief, scales: Array, demand: Demand) -> float:
    """By how much an audit finds a demand broken, in the search's units. −∞ if it holds."""
    from scipy.special import logit

    if demand.holds:
        return -np.inf
    if demand.kind == "plausible":
        return ODDS_UNIT * float(logit(min(demand.found + 1e-3, 0.999)) - logit(demand.limit))
    if demand.kind != "require":
        return max(demand.excess / scales[AGENT], 0.0)
    units = dict(zip(brief.case.game.names.costs, scales, strict=True))
    return demand.excess / units.get(demand.name, 1.0)
