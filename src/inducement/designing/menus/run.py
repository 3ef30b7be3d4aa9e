"""Designing a menu of linear rules, in a quadratic game with a last round."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from inducement.designing.brief import Brief
from inducement.designing.conflicts import conflict_in
from inducement.designing.linear.judging import audited
from inducement.designing.linear.run import linear_brief, why_no_linear_rule
from inducement.designing.menus.offers import averaging_rule
from inducement.designing.menus.problem import MenuProblem
from inducement.designing.menus.search import MenuSearch
from inducement.designing.menus.stages import FoundMenu, annealed, finished_menu
from inducement.designing.menus.summary import OfferSummary, described, menu_of
from inducement.designing.progress import DesignProgress, Listener
from inducement.numerics.machine import one_blas_thread
from inducement.numerics.small import TINY
from inducement.rules.menu import Menu
from inducement.rules.tabulated import RuleTable, Tabulated
from inducement.spec import limits
from inducement.spec.errors import InputError, NoSolutionError

_CLOSE = 2e-4
"""A search whose scaled cost is this near the best is finished too, as it may yet overtake."""


@dataclass(frozen=True, eq=False)
class MenuDesign:
    """The best menu of linear rules that was found."""

    rule: Menu
    """Its offers are `Tabulated` rules: offer_1, offer_2 and so on, by their takers' first type."""
    offers: tuple[OfferSummary, ...]
    steps: int
    converged: bool
    is_single: bool
    """Whether no menu beat the single rule, which is then the one offer."""


@one_blas_thread()
def design_menu(
    brief: Brief, count: int, *, single: Tabulated | None, max_steps: int, listen: Listener
) -> MenuDesign:
    """A menu of at most `count` offers, each taken by some agents, and no worse than `single`.

    Each of up to three searches takes at most `max_steps`. Raises `NoSolutionError`, naming the
    conflict, if none is found that meets the brief.
    """
    if obstacle := why_no_linear_rule(brief):
        raise InputError(f"menu: there can be no menu of linear rules, because {obstacle}.")
    if not 1 <= count <= limits.OFFERS:
        raise InputError(f"menu: give from 1 to {limits.OFFERS} offers, not {count}.")
    brief = linear_brief(brief)
    problem, steps = MenuProblem(brief), 0

    def on_step(cost: float) -> None:
        nonlocal steps
        steps += 1
        listen(DesignProgress("stepping", steps=steps, cost=cost))

    searches = (MenuSearch(problem, base, count, on_step) for base in _bases(problem, single))
    menus, least = list[FoundMenu](), np.inf
    for search in sorted((x for x in searches if annealed(x, max_steps)), key=lambda x: x.value):
        if search.value > least + _CLOSE and any(each.meets_brief for each in menus):
            break
        least = min(least, search.value)
        menus.append(finished_menu(search, max_steps))
    alone = None
    if single is not None:
        converged = any(each.converged for each in menus)
        alone = FoundMenu([single.table], audited(brief, menu_of([single.table])), True, converged)
        if alone.meets_brief:  # A search that ends with one offer has found no use for a choice.
            menus = [each for each in menus if len(each.tables) > 1]
    best = min([alone, *menus] if alone else menus, key=lambda each: each.rank, default=None)
    if best is None or not best.meets_brief:
        raise NoSolutionError(_conflict(best))
    rule, offers = described(best.tables, best.score, publishes=best is not alone)
    return MenuDesign(rule, offers, steps, best.converged, best is alone)


def _bases(problem: MenuProblem, single: Tabulated | None) -> Iterator[RuleTable]:
    """A forgetful mean suits offers that follow the agent, and a plain one suits firm targets."""
    for forgets in (True, False) if problem.game.clock.rounds > 2 else (False,):
        yield averaging_rule(problem.game, forgets=forgets)
    table = None if single is None else single.table
    if table and len(table.mode_transition) == 1 and len(table.first_memory) <= TINY:
        yield table


def _conflict(nearest: FoundMenu | None) -> str:
    if nearest and nearest.score.acceptable:
        return (
            "no menu was found that meets the demands and holds its takers in every round. Relax "
            "a demand, or allow more steps."
        )
    return conflict_in(nearest.score if nearest else None, "menu", "allow more steps")
