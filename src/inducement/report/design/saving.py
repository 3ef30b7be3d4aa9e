"""A plan, or a menu, as a scenario."""

from collections.abc import Collection, Mapping
from typing import Any

from inducement.designing.data import DesignData
from inducement.designing.plans.menus import PlanMenu
from inducement.files.scenario import Scenario
from inducement.files.toml_text import plain
from inducement.spec.errors import InputError


def planned_scenario(design: DesignData) -> Scenario:
    """The scenario with the plan's numbers in it, and with any menu of plans as a further rule."""
    plan, scenario = design.plan, design.case.scenario
    if scenario is None:
        raise InputError("a bare game has no scenario to write. Read the plan's `settings`.")
    if plan is None:
        raise InputError(
            f"there is no plan to write: {design.obstacles.get('plan', 'it is turned off')}."
        )
    prefix = f"principal.rules.{plan.rule}"
    if (rule := design.case.rules[plan.rule]) != scenario.rules.get(plan.rule):
        scenario = scenario.set({prefix: plain(rule)})
    scenario = scenario.set({knob.name: plain(plan.settings[knob.name]) for knob in plan.changes})
    if not isinstance(design.offers, PlanMenu):
        return scenario
    rules, offers = dict(scenario.document["principal"]["rules"]), {}
    for name, values in design.offers.offers.items():
        own = {x.removeprefix(f"{prefix}."): plain(y) for x, y in values.items() if "." in x}
        offers[name] = {"rule": unused(name, rules) if own else plan.rule}
        offers[name] |= _set({key: value for key, value in values.items() if "." not in key})
        rules[offers[name]["rule"]] = rules[plan.rule] | own
    rules[unused("menu", rules)] = {"kind": "menu", "offers": offers}
    return scenario.set({"principal.rules": rules})


def _set(values: Mapping[str, Any]) -> dict[str, Any]:
    return {"set": dict(values)} if values else {}


def unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name = f"new_{name}"
    return name
