"""From the types of the agents in a log, who chose to take part, to the types of all agents.

The filter gives the joiners' mean m and variance v. An agent joins if the burden of an offer is no
more than the outside cost, so both are known functions of the population's mean and variance.
Solving for those leaves every other estimate as it was.
"""

from typing import NamedTuple

import numpy as np

from inducement.fitting.estimates import Fitted, fitted_at
from inducement.fitting.kalman.intervals import Estimates
from inducement.fitting.kalman.likelihood import Likelihood, Point
from inducement.fitting.request import FitRequest
from inducement.fitting.unknowns import DISCOUNT
from inducement.model.quadratic.linear import LinearRule
from inducement.rules.menu import Menu
from inducement.solvers.by_type import Measure
from inducement.solvers.exact.backward import best_response
from inducement.solvers.exact.by_type import forms_by_type
from inducement.solvers.joining.partition import partition
from inducement.spec.errors import InducementError

_BURDEN = Measure("burden")
_STEP = 1e-3
"""In standard errors, the step over which derivatives are taken."""
_CLEAR = 3.0
"""Standard errors by which the log must lack the skew that staying out would give it."""


class AllAgents(NamedTuple):
    """The estimates that change, and the point that has them."""

    found: dict[str, Fitted]
    point: Point
    share_out: float


class _Joiners(NamedTuple):
    """The mean of `f(type)` among them is `weights @ f(types)`."""

    types: np.ndarray
    """`[types, points]`."""
    weights: np.ndarray
    share: float

    @property
    def gaps(self) -> np.ndarray:
        return self.types - (self.types @ self.weights)[:, None]

    @property
    def moments(self) -> np.ndarray:
        """The means, then the variances."""
        return np.r_[self.types @ self.weights, self.gaps**2 @ self.weights]


def all_agents(
    request: FitRequest, whole: Likelihood, point: Point, estimates: Estimates
) -> AllAgents | None:
    """None if the log does not show how to correct its estimates, or that any agent stayed out."""
    from scipy.optimize import root

    game, names = request.game, [each.name for each in whole.unknowns]
    wanted = [f"types.{name}.{x}" for x in ("mean", "sd") for name in game.names.types]
    is_known = set(wanted) <= set(names) - estimates.unidentified.keys()
    if not (game.prices_leaving and is_known and _has_burdens(request, whole)):
        return None
    places, covariance = [names.index(each) for each in wanted], estimates.covariance
    units = np.sqrt(covariance.diagonal())
    if not point.values[places[len(places) // 2 :]].all():  # Agents who are alike all join.
        return None

    def at(values: np.ndarray, moved: np.ndarray) -> Point:
        values = values.copy()
        values[places] += moved * units[places]
        return point._replace(values=values.clip(*whole.bounds))

    def misses(moved: np.ndarray, values: np.ndarray = point.values) -> np.ndarray:
        """In standard errors, the joiners' moments less those that were fitted."""
        moments = _joiners(request, whole, at(values, moved)).moments
        return (moments - values[places]) / units[places]

    try:
        with np.errstate(all="ignore"):
            solved = root(misses, np.zeros(len(places)), options={"eps": 1e-8, "factor": 10})
            found = at(point.values, solved.x)
            joiners = _joiners(request, whole, found)
        if not abs(solved.fun).max() < _STEP or _lacks_skew(whole, point, joiners):
            return None
        by_own = np.stack([misses(solved.x + _STEP * x) for x in np.eye(len(places))], axis=1)
        steps = np.where(point.values < whole.bounds[1], _STEP, -_STEP)
        by_fitted = np.stack(
            [misses(solved.x, point.values + x) for x in np.diag(steps * units)], 1
        )
    except InducementError:
        return None
    # By the implicit function theorem, how the population moves with each fitted unknown.
    slopes = np.linalg.solve(
        (by_own - solved.fun[:, None]) / _STEP, solved.fun[:, None] - by_fitted
    )
    slopes = slopes / steps * units[places, None] / np.where(units > 0, units, 1.0)
    slopes[range(len(places)), places] += 1
    stderrs = np.sqrt((slopes @ covariance * slopes).sum(axis=1))
    pairs = zip(places, stderrs, strict=True)
    fitted = {names[i]: fitted_at(whole.unknowns[i], found.values[i], x) for i, x in pairs}
    return AllAgents(fitted, found, max(1 - joiners.share, 0.0))


def _has_burdens(request: FitRequest, likelihood: Likelihood) -> bool:
    """Whether the exact solver gives every arm's burden, as a form in a normal type."""
    game, rules = request.game, [plan.principal for plan in likelihood.plans]
    if game.leaves_any_round or any(game.types.shapes):
        return False
    if game.risk_aversion is not None and likelihood.whitener.panel.contexts.queues.size:
        return False
    return all(x is not None and (isinstance(x, LinearRule) or x.is_linear) for x in rules)


def _is_menu(request: FitRequest) -> bool:
    """Whether the arms are all of one menu's offers, so that each agent chose among them."""
    arms = {arm.name for arm in request.arms}
    menus = {name: x.offers for name, x in request.stated.rules.items() if isinstance(x, Menu)}
    return any(arms in ({*x}, {f"{name}.{each}" for each in x}) for name, x in menus.items())


def _joiners(request: FitRequest, likelihood: Likelihood, point: Point) -> _Joiners:
    """Those of all arms together, if the population were as at this point."""
    game, discount = likelihood.game(point), likelihood.settings(point).get(DISCOUNT, 0.0)
    burdens = []
    for plan in likelihood.plans:
        dynamics = plan.dynamics(plan.game_for(game))
        agent = best_response(dynamics, discount) if discount else None
        burdens.append(forms_by_type(game, dynamics, agent, [discount or 1.0], [_BURDEN]))
    groups, counts = [burdens], [1]
    if not _is_menu(request):
        groups, counts = [[each] for each in burdens], [len(arm.agents) for arm in request.arms]
    types, weights, offered = [], [], 0.0
    for offers, count in zip(groups, counts, strict=True):
        split = partition(
            game.types,
            lambda draws, offers=offers: np.stack([each.at(_BURDEN, draws) for each in offers]),  # type: ignore[misc]
            game.outside_cost,
            is_quadratic=False,
        )
        joins = split.joins.sum(axis=0)
        types.append(game.types.first_values(split.draws))
        weights.append(joins / joins.sum() * count / sum(counts))
        offered += count / joins.sum()
    return _Joiners(np.concatenate(types, axis=1), np.concatenate(weights), sum(counts) / offered)


def _lacks_skew(whole: Likelihood, point: Point, joiners: _Joiners) -> bool:
    """Whether the first signals on record are clearly too symmetric for a log of joiners alone.

    Noise and drift are symmetric, so the signals' third moment is that of the types' part.
    """
    panel, model = whole.whitener.panel, whole.model(point)
    rows = np.flatnonzero(panel.firsts & (panel.rounds[panel.situations] == panel.rounds[0]))
    situations, signals = panel.situations[rows], panel.signal_count
    known = np.einsum("isc,ic->is", model.response[situations], panel.values[rows, signals:])
    kept = whole.game(point).types.persistence ** panel.rounds[0]
    loading = model.loading[situations].mean(axis=0)[:, : len(kept)] * kept
    expected = (loading @ joiners.gaps) ** 3 @ joiners.weights
    for rest, third in zip((panel.signals[rows] - known).T, expected, strict=True):
        if len(rest := rest[~np.isnan(rest)]) > 2:
            rest = rest - rest.mean()
            cubes = rest**3 - 3 * rest.var() * rest  # The second term allows for the mean's error.
            miss = abs(cubes.mean() - third)
            if miss > max(_CLEAR * cubes.std() / np.sqrt(len(rest)), abs(cubes.mean())):
                return True
    return False
