"""The affine contract that is best for a principal who knows only the prior.

For a given slope the best offset solves a linear system. The principal's cost is then a rational
function of the slope, which may have several local minima, so the slope is searched for.
"""

import dataclasses

import numpy as np

from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.one_round import best_fixed_offset, team_optimum
from inducement.model.quadratic.slopes import slope_cost, slope_units
from inducement.model.quadratic.stage import stage_for
from inducement.numerics.arrays import Array
from inducement.numerics.minimise import Objective, least_norm_minimum
from inducement.solvers.one_round.absence import Absence, Cause
from inducement.solvers.one_round.plays import OneRoundPlay, under_contract

_SURVEYED = 256
_DECADES = 3
"""Slopes are surveyed up to this many powers of ten on each side of their natural size."""


class _UnboundedOffsetError(Exception):
    """Ends the search: under some slope the agent has a response, but no offset is best."""


def best_fixed_contract(
    game: QuadraticGame, rival: Array | None = None
) -> tuple[OneRoundPlay | Absence, bool]:
    """Minimise the principal's mean cost over the a and slope of `u = a + slope·y`.

    Returns play under the best contract found, and False if another ties with it. It does at least
    as well as the slope `rival`, `[principal's actions, signals]`.
    """
    noisy, units = dataclasses.replace(game, slope_kind="tuned"), slope_units(game)
    may_be_unbounded = not team_optimum(game).exists

    def cost(slope: Array) -> tuple[Array, Array, Array]:
        result = slope_cost(noisy, slope, informed=False)
        trusted = (abs(slope) <= 10**_DECADES * units).all()
        if may_be_unbounded and result[0] == np.inf and trusted:
            stage = stage_for(game, slope)
            if stage.convex and stage.has_finite_risk:
                raise _UnboundedOffsetError
        return result

    objective = Objective(cost, units)
    surveyed = [*survey(units.size), *([] if rival is None else [(rival / units).ravel()])]
    try:
        guess = min(surveyed, key=lambda point: np.nan_to_num(objective(point)[0], nan=np.inf))
        found = least_norm_minimum(objective, guess.reshape(units.shape) * units)
    except _UnboundedOffsetError:
        return Absence(Cause.UNBOUNDED_OFFSET), True
    if found is None and not stage_for(game, 0 * units).has_finite_risk:
        return Absence(Cause.INFINITE_RISK, is_proved=False), True
    if found is None or not found.exists:
        cause = Cause.NO_RESPONSE if found is None else Cause.SEARCH_UNSETTLED
        return Absence(cause, is_proved=False), True
    stage = stage_for(game, found.value)
    offset = best_fixed_offset(game, stage).value[game.positions.principal_actions]
    return under_contract(game, stage, offset), bool(found.unique)


def survey(size: int, count: int = _SURVEYED) -> Array:
    """`[points, size]`: fixed, scattered directions, at distances spread evenly on a log scale."""
    if not size:
        return np.zeros((1, 0))
    directions = np.random.default_rng(0).normal(size=(count // 2, size))
    directions /= abs(directions).max(axis=1, keepdims=True)
    points = directions * np.logspace(-_DECADES, _DECADES, len(directions))[:, None]
    return np.concatenate([np.zeros((1, size)), points, -points])
