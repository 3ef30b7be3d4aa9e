"""The steps of a design: score today's rules, design others, recommend one, and stress it."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from inducement.cases.case import Case
from inducement.designing.brief import Brief
from inducement.designing.candidates import Candidate, Kind, recommended
from inducement.designing.conflicts import conflict_in
from inducement.designing.data import DesignData
from inducement.designing.linear.run import (
    LinearDesign,
    design_linear,
    linear_brief,
    why_no_linear_rule,
)
from inducement.designing.menus.run import MenuDesign, design_menu
from inducement.designing.plans.knobs import knobs_for
from inducement.designing.plans.menus import PlanMenu, design_plan_menu, why_no_plan_menu
from inducement.designing.plans.run import Plan, design_plan
from inducement.designing.progress import DesignProgress, Listener
from inducement.designing.scoring import score
from inducement.designing.stress import stresses
from inducement.numerics.machine import one_blas_thread
from inducement.solvers.exact.pairings import require_room
from inducement.solvers.interface import Accuracy
from inducement.spec.errors import InputError, NoSolutionError

MENU_KINDS = ("plans", "rules")


class DesignOptions(NamedTuple):
    """The arguments of `inducement.design` that shape the work."""

    vary: Any
    plan: bool
    linear: bool
    menu: int | None
    menu_of: str | None
    stress: bool
    tune: bool
    floors: bool
    max_steps: int
    accuracy: Accuracy


def usual_strategies(case: Case) -> list[str]:
    """Those against which a linear rule can be designed. If there are none, all will do."""
    return [x for x in case.strategies if not why_no_linear_rule(Brief(case, (x,), None))]


@one_blas_thread()
def run_design(brief: Brief, options: DesignOptions, listen: Listener) -> DesignData:
    """Raises `NoSolutionError` if nothing meets the brief, not even one of today's rules."""
    work = _Designer(brief, options, listen)
    plan = work.plan() if options.plan else None
    offers: PlanMenu | MenuDesign | None = work.plan_menu(plan) if work.menu_of == "plans" else None
    linear = work.linear() if options.linear else None
    if work.menu_of == "rules":
        offers = work.linear_menu(linear)
    today, others = work.today, list(work.candidates.values())
    if not others and not today.score.acceptable:
        raise NoSolutionError(work.conflicts[0] if work.conflicts else conflict_in(today.score))
    if not others and not work.conflicts:
        reasons = "; and ".join(work.obstacles.values()) or "every kind of design is turned off"
        raise InputError(f"there is nothing to design: {reasons}.")
    chosen = recommended(today, others)
    stressed = []
    if options.stress and chosen is not today:
        stressed = stresses(work.brief, today, chosen, listen)
    found = work.candidates, chosen, plan, linear, offers, work.obstacles, stressed
    return DesignData(work.brief, work.rivals, today, *found)


class _Designer:
    """Scores today's rules at once. Each method then adds a candidate, or the reason for none."""

    def __init__(self, brief: Brief, options: DesignOptions, listen: Listener) -> None:
        case, self.options, self.listen = brief.case, options, listen
        self.knobs = knobs_for(case, options.vary)
        for name in {x.name for each in self.knobs.values() for x in each} & brief.uncertain.keys():
            if options.vary is not None:
                raise InputError(f"'{name}' cannot be both varied and uncertain. Choose one.")
            self.knobs = {k: [x for x in v if x.name != name] for k, v in self.knobs.items()}
        self.menu_of = self._menu_kind(brief)
        require_room(case.game, case.rules)
        self.rivals = []
        for name in case.rules:
            if why_no_linear_rule(brief):
                listen(DesignProgress("evaluating", name))
            found = score(brief, name, None, options.accuracy)
            self.rivals.append(Candidate("today", name, name, found, options.accuracy))
        self.today = min(self.rivals, key=lambda each: each.score.rank)
        if case.game.outside_cost is None and self.today.score.is_bounded:
            brief = dataclasses.replace(brief, burden_limits=self.today.score.mean_burdens())
        self.brief = brief
        self.candidates: dict[Kind, Candidate] = {}
        self.obstacles: dict[Kind, str] = {}
        self.conflicts: list[str] = []

    def _menu_kind(self, brief: Brief) -> str | None:
        options = self.options
        if options.menu is None:
            return None
        brief.case.game.require_alone("a menu", "Design one plan for the whole group.")
        obstacle = why_no_linear_rule(brief)
        kind = options.menu_of or ("plans" if brief.case.game.contract or obstacle else "rules")
        if kind == "rules" and obstacle:
            raise InputError(f"menu: there can be no menu of linear rules, because {obstacle}.")
        if kind == "plans" and not options.plan:
            raise InputError("menu: a menu of plans starts from a plan. Leave the plan on.")
        return kind

    @contextmanager
    def _designing(self, kind: Kind) -> Iterator[None]:
        try:
            yield
        except NoSolutionError as error:
            self.obstacles[kind] = str(error).rstrip(".")
            self.conflicts.append(str(error))

    def _add(self, kind: Kind, name: str, rule: Any, found: Any, settings: Any = None) -> None:
        self.candidates[kind] = Candidate(
            kind, name, rule, found, self.options.accuracy, settings or {}
        )

    def plan(self) -> Plan | None:
        game = self.brief.case.game
        if not any(self.knobs.values()):
            self.obstacles["plan"] = (
                "no plan has a number to tune: put the contract's under [parameters], or name "
                "some with --vary"
            )
            return None
        if game.contract and game.outside_cost is None and self.brief.burden_limits is None:
            raise InputError(
                "agent.outside_cost: a design needs this here, since no rule has a finite burden "
                "today that could limit a cut in pay."
            )
        ranked = sorted(self.rivals, key=lambda each: each.score.rank)
        with self._designing("plan"):
            plan = design_plan(self.brief, ranked, self.knobs, self.options.accuracy, self.listen)
            self._add("plan", "plan", plan.rule, plan.score, plan.settings)
            return plan
        return None

    def plan_menu(self, plan: Plan | None) -> PlanMenu | None:
        obstacle = why_no_plan_menu(self.brief, plan) if plan else "there is no plan to start from"
        if plan is None or obstacle:
            self.obstacles["menu"] = f"there is no menu, because {obstacle}"
            return None
        assert self.options.menu is not None
        menu = design_plan_menu(
            self.brief, plan, self.options.menu, self.options.accuracy, self.listen
        )
        self._add("menu", "menu", menu.rule, menu.score, menu.common)
        return menu

    def linear(self) -> LinearDesign | None:
        brief, options = self.brief, self.options
        if obstacle := why_no_linear_rule(brief):
            self.obstacles["linear"] = f"no linear rule is designed, because {obstacle}"
            return None
        with self._designing("linear"):
            found = design_linear(
                brief,
                brief.case.rules,
                todays_cost=self.today.score.principal_cost,
                tune=options.tune,
                floors=options.floors,
                max_steps=options.max_steps,
                listen=self.listen,
            )
            self._add("linear", "linear rule", found.rule, score(found.brief, found.rule))
            return found
        return None

    def linear_menu(self, linear: LinearDesign | None) -> MenuDesign | None:
        brief, options = linear_brief(self.brief), self.options
        assert options.menu is not None
        self.listen(DesignProgress("adding an offer", steps=options.menu))
        with self._designing("menu"):
            single = linear.rule if linear else None
            found = design_menu(
                brief, options.menu, single=single, max_steps=options.max_steps, listen=self.listen
            )
            self._add("menu", "menu", found.rule, score(brief, found.rule))
            return found
        return None
