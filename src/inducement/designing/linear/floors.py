"""The least cost that any linear rule, and any rule at all, can reach against a patient agent.

A solver can report success on a badly scaled programme, and a grid of types is an approximation.
So each floor is found more than once, and is given only if the answers agree.
"""

import dataclasses
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from inducement.designing.brief import Brief
from inducement.designing.linear.floor_programmes import ActionScale, Programmes, TypeMenu
from inducement.designing.linear.goal import Goal
from inducement.model.names import PRINCIPAL
from inducement.spec.errors import InducementError, import_extra

_LINE_POINTS, _LINE_REACH = (61, 121, 241, 481), 6.0
"""Grids for one uncertain type, each twice as fine as the last, out to this many sds."""
_PLANE_POINTS, _PLANE_REACH = 25, 4.8
_LARGEST_BLOCK = 60
_MOST_ENTRIES = 60_000
_MOST_RESCALINGS = 5
_ACCURACY = 5e-5
"""A floor's error, as a share of its size or of what is at stake, if that is more."""


class NoFloor(Enum):
    """Why a floor is not given."""

    CONDITION = auto()
    SOLVER = auto()
    TOO_LARGE = auto()
    NO_FINE_GRID = auto()
    INACCURATE = auto()


class Floor(NamedTuple):
    cost: float
    error: float


class Floors(NamedTuple):
    linear: Floor | None = None
    any_rule: Floor | None = None
    menu: TypeMenu | None = None
    """It attains `any_rule`. Without that floor, it is only the best on a coarse grid."""
    missing: NoFloor | None = None
    detail: str = ""
    """The condition that is not met, or how to install the solver."""


def _unmet_condition(goal: Goal) -> str:
    game = goal.game.quadratic
    patient = [each.plans_ahead and each.patience() == 1 for each in goal.strategies.values()]
    conditions = {
        "a forward-looking agent with a discount of 1": (all if goal.shares else any)(patient),
        "a principal with a discount of 1": game.principal_discount == 1,
        "a constant type": (game.persistence == 1).all()
        and not (game.drift_covariance.any() or game.trend.any()),
        "signals that do not depend directly on the type": not game.signal[
            :, game.positions.types
        ].any(),
        "a game with no history": game.clock.history == 0,
        "an agent who is neutral to risk": game.risk_aversion is None,
        "a game in which leavers are not priced": not goal.game.prices_leaving,
    }
    return next((words for words, holds in conditions.items() if not holds), "")


def floors_for(brief: Brief, goal: Goal, reached: float) -> Floors:
    """The floors under every rule that meets the brief.

    They count a limit on the agent's mean burden, and leave out each other demand, which could only
    raise them. A share who must stay sets no such limit: the rest could bear any burden.
    """
    if unmet := _unmet_condition(goal) or ("certain numbers" if brief.uncertain else ""):
        return Floors(missing=NoFloor.CONDITION, detail=unmet)
    limit = goal.game.outside_cost if brief.keep == "average" else None
    if brief.burden_limits is not None:
        limit = float(brief.burden_limits.max())
    if limit is None and goal.pay_is_unbounded_below:
        return Floors(missing=NoFloor.CONDITION, detail="agents who are kept on average")
    if limit != goal.game.outside_cost:
        goal = dataclasses.replace(goal, game=dataclasses.replace(goal.game, outside_cost=limit))
    return floors(goal, reached)


def floors(goal: Goal, reached: float = np.inf) -> Floors:
    """Each floor that holds and is accurate. None can be above `reached`, a linear rule's cost."""
    if unmet := _unmet_condition(goal):
        return Floors(missing=NoFloor.CONDITION, detail=unmet)
    try:
        cvxpy = import_extra("cvxpy", "floor", "Computing the floors")
    except InducementError as absent:
        return Floors(missing=NoFloor.SOLVER, detail=str(absent))
    at = goal.game.positions
    actions = slice(at.principal_actions.start, at.agent_actions.stop)
    first = Programmes(
        cvxpy,
        goal.game.quadratic,
        ActionScale(goal.scales.centre[actions], goal.scales.spread[actions]),
    )
    if first.known * first.size > _LARGEST_BLOCK:
        return Floors(missing=NoFloor.TOO_LARGE)
    linear, programmes = _linear_floor(cvxpy, first)
    if linear is None or linear.cost - linear.error > reached:
        return Floors(missing=NoFloor.INACCURATE)
    uncertain = programmes.known - 1
    points = {0: 1, 1: _LINE_POINTS[2], 2: _PLANE_POINTS**2}.get(uncertain, np.inf)
    if points * programmes.size**2 > _MOST_ENTRIES:
        return Floors(linear, missing=NoFloor.NO_FINE_GRID)
    if uncertain == 2:
        coarse = programmes.best_menu(_PLANE_POINTS, _PLANE_REACH)
        menu = coarse[1] if coarse and coarse[0].is_accurate else None
        return Floors(linear, menu=menu, missing=NoFloor.NO_FINE_GRID)
    found = _floor_of_any_rule(programmes, linear, first.stake)
    return Floors(linear, *found) if found else Floors(linear, missing=NoFloor.INACCURATE)


def _allowed_error(cost: float, stake: float) -> float:
    return _ACCURACY * max(abs(cost), stake)


def _linear_floor(cvxpy: Any, programmes: Programmes) -> tuple[Floor | None, Programmes]:
    """Solve again at the scale that each answer suggests, until two accurate answers agree."""
    previous, stake = None, programmes.stake
    for _ in range(_MOST_RESCALINGS):
        if (solved := programmes.best_linear()) is None:
            break
        least, (centre, spread) = solved
        if previous and previous.is_accurate and least.is_accurate:
            error = abs(least.cost - previous.cost) + 1e-7 * programmes.units[PRINCIPAL]
            if error <= _allowed_error(least.cost, stake):
                return Floor(least.cost, float(error)), programmes
        # An action that is the same for every type still needs a unit.
        scale = ActionScale(centre, np.maximum(spread, programmes.scale.spread / 4))
        previous, programmes = least, Programmes(cvxpy, programmes.game, scale)
    return None, programmes


def _floor_of_any_rule(
    programmes: Programmes, linear: Floor, stake: float
) -> tuple[Floor, TypeMenu] | None:
    """Refine the grid until two estimates of its limit agree."""
    is_certain = programmes.known == 1
    # With no uncertain type the two floors are the same programme, and check each other.
    coarser, limits = None, [linear.cost] * is_certain
    for points in (1,) if is_certain else _LINE_POINTS:
        solved = programmes.best_menu(points, _LINE_REACH)
        if solved is None or not solved[0].is_accurate:
            return None
        cost, menu = solved[0].cost, solved[1]
        if is_certain or coarser is not None:  # A grid's error falls with the square of its step.
            limits.append(cost if coarser is None else cost + (cost - coarser) / 3)
        coarser = cost
        if len(limits) > 1:
            error = max(abs(limits[-1] - limits[-2]), limits[-1] - linear.cost) + linear.error
            if error <= _allowed_error(cost, stake):
                return Floor(min(limits[-1], linear.cost), error), menu
    return None
