"""Intervals from the likelihood itself, for unknowns in which it is far from quadratic."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from inducement.fitting.estimates import REACH
from inducement.fitting.kalman.likelihood import Likelihood, Point
from inducement.fitting.kalman.search import Maximum, maximise

_MOST_WIDENINGS = 10
_NEAR_ENOUGH = 0.02
"""In standard errors, how closely an interval's end is found."""


def excess_of(ratio: float) -> float:
    """How far a likelihood ratio is past rejecting at 5%. It is nearly linear in the unknown."""
    distance = min(math.sqrt(max(ratio, 0.0)), 1e3) - REACH
    return 0.0 if abs(distance) < _NEAR_ENOUGH else distance


def profile_interval(
    likelihood: Likelihood, best: Maximum, index: int, covariance: np.ndarray, inflation: float
) -> tuple[tuple[float, float], dict[float, float]]:
    """The values of one unknown that the likelihood ratio, over `inflation`, does not reject.

    Also gives that ratio at each value that was tried.
    """
    centre, unknown = float(best.point.values[index]), likelihood.unknowns[index]
    path = covariance[index] / covariance[index, index]
    along = Point(path, best.derivatives.effect_slopes @ path)
    points, ratios = {centre: best.point}, {centre: 0.0}

    @cache
    def excess(value: float) -> float:
        nearest = min(points, key=lambda each: abs(each - value))
        moved = points[nearest].moved(along, value - nearest)
        starts = (moved._replace(values=moved.values.clip(*likelihood.bounds)), points[nearest])
        tried = filter(None, (likelihood.at(each.with_value(index, value)) for each in starts))
        start = max(tried, key=lambda each: each.log_likelihood, default=None)
        if not start or not (found := maximise(likelihood, start.point, [index], 0.01)):
            return excess_of(math.inf)
        points[value] = found.point
        ratios[value] = 2 * (best.log_likelihood - found.log_likelihood) / inflation
        return excess_of(ratios[value])

    reach = REACH * math.sqrt(covariance[index, index] * inflation)
    low, high = (
        _end(excess, centre, -reach, unknown.lower),
        _end(excess, centre, reach, unknown.upper),
    )
    return (low, high), ratios


def _end(excess: Callable[[float], float], centre: float, step: float, limit: float) -> float:
    """Step out from the centre until a value is rejected, then find the edge between."""
    from scipy.optimize import brentq

    inside = centre
    for _ in range(_MOST_WIDENINGS):
        if inside == limit:
            break
        value = limit if abs(step) >= abs(limit - centre) else centre + step
        if (past := excess(value)) >= 0:
            return float(brentq(excess, inside, value, xtol=1e-3 * abs(step))) if past else value
        inside, step = value, step * REACH / max(past + REACH - _NEAR_ENOUGH, REACH / 4)
    return limit
