"""The test for gaming on a grid: does a discount explain what no mistake in the scenario can?"""

import math
from typing import NamedTuple

import numpy as np

from inducement.fitting.estimates import REACH, Obstacle, Unidentified
from inducement.fitting.general.curvature import covariance_of
from inducement.fitting.general.likelihood import Evaluated, GridLikelihood
from inducement.fitting.general.search import ScoreInformation, Summit, climb
from inducement.fitting.misfit import chi_square_distance
from inducement.fitting.verdict import LEVEL, clustered_ratio, one_sided
from inducement.numerics.arrays import Array

Bounds = tuple[Array, Array]

_TOLERANCE = 0.2
_GRID_SLACK = 1.0
"""Of a likelihood ratio: what the grids' irregularities and the searches' tolerance may add."""
_CLEAR_LEAD = 10.0
"""In log-likelihood. A search for a myopic fit stops once it is sure to stay this far behind."""
_MISFIT = 3.0
"""In sds of a χ² statistic."""
_LEAST_PERSISTENCE = 0.5
_FIRST_SHARES = 0.02, 0.1, 0.01
"""The variance of costs, and the shares of wider noise. A search leaves zero only slowly."""
_LEAST_TAILS = 3e-4
_DISCOUNTS = 0.15, 0.3, 0.5, 0.7, 0.85, 1.0


class GridVerdict(NamedTuple):
    detected: bool
    likelihood_ratio: float
    p_value: float
    converged: bool
    highest: float
    """Unless gaming is detected: the highest discount that the log does not reject."""
    profile: dict[float, float]


class Judged(NamedTuple):
    """A verdict, with two fits of the scenario as it stands."""

    verdict: GridVerdict
    fit: Summit
    """The one that the verdict favours."""
    myopic: Summit


def why_no_discount(likelihood: GridLikelihood, gaming: Summit | None) -> Unidentified | None:
    """From a search in which the discount was the last coordinate, if it has any effect."""
    if gaming is None:
        return Unidentified(Obstacle.SAME_AS_MYOPIC)
    information, last = gaming.information, len(gaming.varied) - 1
    if last in information.independent() or not information.alone[last]:
        return None
    own = likelihood.coordinates
    places = [gaming.varied[i] for i in information.confounded_with(last)]
    names = [own.unknowns[i].name for i in places if i in own.groups["asked"]]
    if others := tuple(name for name in names if not name.endswith(".mean")):
        return Unidentified(Obstacle.CONFOUNDED, others)
    return Unidentified(Obstacle.SAME_FOR_ALL)


def with_allowances(
    likelihood: GridLikelihood, point: Array, varied: list[int]
) -> tuple[list[int], Bounds]:
    """The coordinates of a fit that leaves room for the scenario's mistakes, and all bounds.

    The filter's own drift and persistence take the place of the scenario's, which the agents go on
    planning with.
    """
    own, game = likelihood.coordinates, likelihood.game(point)
    is_varied = np.array(likelihood.models[0].windows.counts) > 1
    replaced = (".drift_sd", ".persistence", ".trend")
    kept = [i for i in varied if not own.unknowns[i].name.endswith(replaced) and i != own.discount]
    groups = ["fixed costs", "cost variance", "signal_shifts", "log_noise", "tails"]
    groups += ["cost scale"] * (len(own.request.effort_costs) < len(game.names.agent_actions))
    more = own.places(*groups)
    for group in ("arm shifts", "skews", "type tails", "type_shifts", "drift", "persistence"):
        by_type = np.reshape(own.groups[group], (-1, len(is_varied)))[group == "type_shifts" :]
        more += by_type[:, is_varied].ravel().tolist()
    lower, upper, persistence = own.lower.copy(), own.upper.copy(), game.types.persistence
    lower[own.groups["tails"]] = _LEAST_TAILS
    lower[own.groups["drift"]] = -game.types.drift_covariance.diagonal()
    lower[own.groups["persistence"]] = np.minimum(_LEAST_PERSISTENCE - persistence, 0.0)
    upper[own.groups["persistence"]] = 1 - persistence
    return list(dict.fromkeys([*kept, *more])), (lower, upper)


def discount_stderr(information: ScoreInformation) -> float:
    """From an information in which the discount is last."""
    return math.sqrt(covariance_of(information)[-1, -1]) or math.inf


def grid_verdict(likelihood: GridLikelihood, gaming: Summit) -> Judged:
    """From the scenario's own fit with a discount.

    Gaming must beat myopic play with room for every mistake. It may do so as the scenario stands,
    which is quick to show, or else with the same room.
    """
    own, goal = likelihood.coordinates, gaming.here.total - _CLEAR_LEAD
    start, plain = own.with_discount(gaming.point, 0.0), gaming.varied[:-1]
    myopic = climb(likelihood, start, plain, _TOLERANCE, goal=goal)
    varied, bounds = with_allowances(likelihood, myopic.point, plain)
    if not _leads(likelihood, gaming, myopic):
        trial = climb(likelihood, myopic.point, varied, math.inf, bounds)
        if chi_square_distance(2 * trial.gain, len(varied) - len(plain)) < _MISFIT:
            found = _undetected(likelihood, myopic, gaming, None, may_restart=True)
            if isinstance(found, GridVerdict):
                return Judged(found, myopic, myopic)
            gaming, goal = found, found.here.total - _CLEAR_LEAD

    start = myopic.point.copy()
    start[own.places("cost variance", "tails")] = _FIRST_SHARES
    honest, rival = climb(likelihood, start, varied, _TOLERANCE, bounds, goal), gaming
    if honest.here.total < myopic.here.total:  # More room cannot truly fit worse.
        honest = climb(likelihood, myopic.point, varied, _TOLERANCE, bounds, goal)
    if honest.here.total >= goal or not _leads(likelihood, gaming, honest):
        rival, its_bounds = _gaming_with_allowances(likelihood, gaming, honest)
        for is_first in (True, False):
            honest = _searched_again(likelihood, honest, bounds, rival, its_bounds)
            if honest.converged and _leads(likelihood, rival, honest):
                break
            found = _undetected(likelihood, honest, rival, its_bounds, may_restart=is_first)
            if isinstance(found, GridVerdict):
                return Judged(found, myopic, myopic)
            rival = found
    ratio = _ratio(likelihood, rival, honest)
    profile = {0.0: -ratio / 2, float(rival.point[own.discount]): 0.0}
    verdict = GridVerdict(True, ratio, one_sided(ratio, likelihood.agents), True, 1.0, profile)
    return Judged(verdict, gaming, myopic)


def _searched_again(
    likelihood: GridLikelihood, honest: Summit, bounds: Bounds, gaming: Summit, its_bounds: Bounds
) -> Summit:
    """Stopping short, or at a local maximum, would count against the agents."""
    own, goal = likelihood.coordinates, gaming.here.total - _CLEAR_LEAD
    for start, limits in ((honest.point, bounds), (gaming.point, its_bounds)):
        if _leads(likelihood, gaming, honest):
            start = own.with_discount(start, 0.0)
            again = climb(likelihood, start, honest.varied, _TOLERANCE, limits, goal)
            honest = max(again, honest, key=lambda each: each.here.total)
    return honest


def _gaming_with_allowances(
    likelihood: GridLikelihood, gaming: Summit, honest: Summit
) -> tuple[Summit, Bounds]:
    """The fit with a discount and the same room as `honest`, and its bounds.

    Where the allowances imitate gaming, a search from `honest` stalls at a low discount. So one
    starts from the scenario's own fit first, unless that is far behind.
    """
    own, found = likelihood.coordinates, []
    is_near = gaming.here.total > honest.here.total - len(honest.varied) - _CLEAR_LEAD
    for first in [gaming] * is_near + [honest]:
        start = own.with_discount(first.point, first.point[own.discount] or _DISCOUNTS[0])
        bounds = with_allowances(likelihood, start, gaming.varied[:-1])[1]
        summit = climb(likelihood, start, [*honest.varied, own.discount], _TOLERANCE, bounds)
        found.append((summit, bounds))
        if summit.here.total >= honest.here.total:
            break
    return max(found, key=lambda each: each[0].here.total)


def _ratio(likelihood: GridLikelihood, better: Summit, worse: Summit) -> float:
    """Clustered by agent. Where it is small, it must also hold with both fits on the same nodes."""

    def of(first: Evaluated, second: Evaluated) -> float:
        gains = first.by_agent - second.by_agent
        return clustered_ratio(2 * float(gains.sum()) - _GRID_SLACK, gains)

    if not 0 < (ratio := of(better.here, worse.here)) < 4 * _CLEAR_LEAD:
        return ratio
    return min(ratio, of(*(likelihood.at(x.point) or x.here for x in (better, worse))))


def _leads(likelihood: GridLikelihood, gaming: Summit, myopic: Summit) -> bool:
    return one_sided(_ratio(likelihood, gaming, myopic), likelihood.agents) < LEVEL


def _undetected(
    likelihood: GridLikelihood,
    myopic: Summit,
    gaming: Summit,
    bounds: Bounds | None,
    *,
    may_restart: bool,
) -> GridVerdict | Summit:
    """The interval's end is from the standard error if that is small, and else from the profile.

    A little patience may change nothing where more does. So the profile may come upon a discount
    that beats myopic play, and the result is then a new fit from there, to be tested afresh.
    """
    place, ratio = likelihood.coordinates.discount, _ratio(likelihood, gaming, myopic)
    best, peak = max(myopic, gaming, key=lambda each: each.here.total), float(gaming.point[place])
    highest = peak + REACH * discount_stderr(gaming.information)
    profile = {0.0: -ratio / 2, peak: 0.0 if peak else -ratio / 2}
    if highest > peak + _DISCOUNTS[0]:
        highest, inside, near = 1.0, (peak, 0.0), gaming
        for discount in (x for x in _DISCOUNTS if x > peak + 0.05):
            start, goal = (
                likelihood.coordinates.with_discount(near.point, discount),
                best.here.total - _CLEAR_LEAD,
            )
            near = climb(likelihood, start, myopic.varied, 2 * _TOLERANCE, bounds, goal)
            if may_restart and myopic.converged and _leads(likelihood, near, myopic):
                return climb(likelihood, near.point, gaming.varied, _TOLERANCE, bounds)
            distance = math.sqrt(_ratio(likelihood, best, near))
            profile[discount] = -(distance**2) / 2
            if distance > REACH:
                highest = float(np.interp(REACH, [inside[1], distance], [inside[0], discount]))
                break
            inside = discount, distance
    p_value = one_sided(ratio, likelihood.agents)
    return GridVerdict(
        False, ratio, p_value, myopic.converged, min(highest, 1.0), dict(sorted(profile.items()))
    )
