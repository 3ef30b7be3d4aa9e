"""A design's tidy tables."""

import math
from typing import Any

import numpy as np

from inducement.designing.data import DesignData
from inducement.designing.linear.explanation import by_round, response_to_past
from inducement.designing.linear.floor_programmes import TypeMenu
from inducement.designing.linear.tuning import Tuned
from inducement.designing.rivals import Rival
from inducement.files.tables import Columns
from inducement.model.game import Game
from inducement.numerics.arrays import Array
from inducement.rules.tabulated import RuleTable


def record(design: DesignData, other: Rival | Tuned) -> dict[str, Any]:
    """A rule that the design is compared with. `saving` is what the design saves against it."""
    cost, agent_cost, acceptable = other.score
    bounded = math.isfinite(cost)
    errors = {"principal_cost_stderr": other.stderr, "principal_cost_error": other.error}
    return {
        "rule": other.name,
        **({"setting": other.setting, "value": other.value} if isinstance(other, Tuned) else {}),
        "principal_cost": cost if bounded else None,
        **{key: error for key, error in errors.items() if error},
        "agent_cost": agent_cost if bounded else None,
        "saving": cost - design.principal_cost if bounded else None,
        "method": other.method,
        "status": "ok" if acceptable else "agent quits" if bounded else "unbounded",
    }


def summary(design: DesignData) -> Columns:
    own = {
        "rule": "redesigned" if "designed" in design.case.rules else "designed",
        "setting": None,
        "value": None,
        "principal_cost": design.principal_cost,
        "agent_cost": design.agent_cost,
        "saving": 0.0,
        "method": "exact",
        "status": "ok",
    }
    records = [own, *(record(design, each) for each in design.others)]
    return {key: [each.get(key) for each in records] for key in own}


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
    for shown in shown_rounds(table):
        t = table.history + shown - 1
        effects = np.concatenate([response_to_past(table, t), by_round(table, "slope")[t, :1]])
        earlier, action, signal = np.indices(effects.shape).reshape(3, -1)
        parts.append(
            {
                "round": np.full(effects.size, shown),
                "signal_round": earlier + 1 - table.history,
                "action": np.array(names.principal_actions)[action],
                "signal": np.array(names.signals)[signal],
                "effect": effects.ravel(),
            }
        )
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
