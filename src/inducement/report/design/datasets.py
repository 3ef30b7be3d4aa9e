"""A design's tidy tables."""

import math
from itertools import product
from typing import Any

import numpy as np

from inducement.designing.candidates import Candidate
from inducement.designing.conflicts import unmet
from inducement.designing.data import DesignData
from inducement.designing.linear.explanation import by_round, response_to_past
from inducement.designing.linear.floor_programmes import TypeMenu
from inducement.designing.linear.tuning import Tuned
from inducement.designing.menus.run import MenuDesign
from inducement.designing.plans.menus import PlanMenu
from inducement.designing.scoring import Score
from inducement.files.tables import Columns
from inducement.model.game import Game
from inducement.numerics.arrays import Array
from inducement.report.design.words import shown
from inducement.rules.tabulated import RuleTable


def status(score: Score) -> str:
    if not score.is_bounded:
        return "unbounded"
    kinds = {each.kind for each in unmet(score)}
    return "agent quits" if kinds & {"keep", "average"} else "breaks a demand" if kinds else "ok"


def record(design: DesignData, candidate: Candidate) -> dict[str, Any]:
    """At the scenario's own numbers. `saving` is what the designed rule saves against it."""
    stated = candidate.stated
    cost = stated.principal_cost if stated.is_bounded else None
    errors = {"principal_cost_stderr": stated.stderr, "principal_cost_error": stated.error}
    return {
        "rule": candidate.name,
        "principal_cost": cost,
        **{key: error for key, error in errors.items() if error},
        **({"uncertain_cost": candidate.score.principal_cost} if design.brief.uncertain else {}),
        "agent_cost": None if cost is None else stated.agent_cost,
        "quit_share": stated.quit_share,
        "saving": None if cost is None else cost - design.principal_cost,
        "method": stated.method,
        "status": status(candidate.score),
    }


def tuned_record(design: DesignData, tuned: Tuned) -> dict[str, Any]:
    cost, is_bounded = tuned.score.principal_cost, math.isfinite(tuned.score.principal_cost)
    missed = "agent quits" if design.brief.keep else "breaks a demand"
    return {
        "rule": tuned.name,
        "setting": tuned.setting,
        "value": tuned.value,
        "principal_cost": cost if is_bounded else None,
        "agent_cost": tuned.score.agent_cost if is_bounded else None,
        "saving": cost - design.principal_cost if is_bounded else None,
        "method": "exact",
        "status": "ok" if tuned.score.acceptable else missed if is_bounded else "unbounded",
    }


def summary(design: DesignData) -> Columns:
    """The designed rule first, then the other candidates, today's rules and the tuned ones."""
    first = record(design, design.designed)
    first["rule"] = "redesigned" if "designed" in design.case.rules else "designed"
    others = [each for each in design.candidates.values() if each is not design.designed]
    records = [first, *(record(design, each) for each in [*others, *design.rivals])]
    records += [tuned_record(design, each) for each in design.tuned]
    keys = [
        "rule",
        "setting",
        "value",
        "principal_cost",
        "agent_cost",
        "saving",
        "method",
        "status",
    ]
    keys += ["quit_share"] * (design.case.game.outside_cost is not None)
    keys += ["uncertain_cost"] * bool(design.brief.uncertain)
    return {key: [each.get(key) for each in records] for key in keys}


def offers(design: DesignData) -> dict[str, list]:
    """A line for each offer of the designed menu: its terms, and its share under each strategy."""
    menu, rows = design.offers, design.candidates["menu"].stated.rows
    assert menu is not None
    columns: dict[str, list] = {"offer": list(menu.rule.offers)}
    columns |= _plan_terms(menu) if isinstance(menu, PlanMenu) else _rule_terms(design, menu)
    return columns | {f"share {row.strategy}": list(row.shares.values()) for row in rows}


def _plan_terms(menu: PlanMenu) -> dict[str, list]:
    columns = {}
    for knob in menu.plan.knobs:
        values = [x.get(knob.name, menu.plan.settings[knob.name]) for x in menu.offers.values()]
        columns[knob.label] = list(map(shown, values)) if knob.is_weights else values
    return columns


def _rule_terms(design: DesignData, menu: MenuDesign) -> dict[str, list]:
    """Means over each offer's takers and the rounds."""
    names, each = design.case.game.names, menu.offers
    kinds = {"types": names.types, "target": names.signals, "actions": names.principal_actions}
    columns = {
        f"mean {name}": [float(getattr(offer, kind)[i]) for offer in each]
        for kind, own in kinds.items()
        for i, name in enumerate(own)
    }
    for (i, action), (j, signal) in product(*map(enumerate, (kinds["actions"], names.signals))):
        columns[f"{action} per {signal}"] = [float(x.slope[i, j]) for x in each]
        columns[f"{action} per past {signal}"] = [float(x.response[i, j]) for x in each]
        columns[f"last {action} per past {signal}"] = [float(x.last_response[i, j]) for x in each]
    return columns


def impact(design: DesignData) -> Columns:
    """The burden today and under the recommendation, along each type."""
    lines = [
        (each.strategy, along.name, *values)
        for each in design.impacts
        for along in each.along
        for values in zip(along.values, along.before, along.after, strict=True)
    ]
    names = ("strategy", "type", "value", "burden_today", "burden_recommended")
    return {name: [line[i] for line in lines] for i, name in enumerate(names)}


def stress_records(design: DesignData) -> list[dict[str, Any]]:
    return [
        {"number": each.name, "value": each.today}
        | {
            f"{side}{key}": value
            for side, end, *limits in zip(
                ("low", "high"), each.ends, each.crossings, each.exits, strict=True
            )
            for key, value in zip(
                ("", "_saving", "_quit_share", "_break_even", "_many_quit"),
                (*end, *limits),
                strict=True,
            )
        }
        for each in design.stresses
    ]


def menu(game: Game, best: TypeMenu) -> dict[str, Array]:
    names = game.names
    columns = dict(zip(names.types, best.types.T, strict=True))
    for i, action in enumerate(names.principal_actions + names.agent_actions):
        columns |= {f"{action}_mean": best.means[:, i], f"{action}_sd": best.sds[:, i]}
    return columns | {"principal_cost": best.costs[:, 0], "agent_cost": best.costs[:, 1]}


def shown_rounds(table: RuleTable) -> list[int]:
    """A few scored rounds, counted from 1, that stand for the whole game."""
    return sorted({math.ceil(share * table.horizon) for share in (0.1, 0.3, 0.6, 0.9, 1)})


def response(table: RuleTable) -> Columns:
    """What a unit of each round's signal adds to the principal's action, then or later."""
    parts, names = [], table.names
    for scored in shown_rounds(table):
        t = table.history + scored - 1
        effects = np.concatenate([response_to_past(table, t), by_round(table, "slope")[t, :1]])
        earlier, action, signal = np.indices(effects.shape).reshape(3, -1)
        parts.append(
            {
                "round": np.full(effects.size, scored),
                "signal_round": earlier + 1 - table.history,
                "action": np.array(names.principal_actions)[action],
                "signal": np.array(names.signals)[signal],
                "effect": effects.ravel(),
            }
        )
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
