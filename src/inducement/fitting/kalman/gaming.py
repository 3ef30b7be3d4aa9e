"""The test for gaming: do the agents look ahead, or play each round for itself?"""

import math
from dataclasses import replace

from inducement.fitting.estimates import REACH, Obstacle, Unidentified
from inducement.fitting.kalman.allowances import TolerantModel
from inducement.fitting.kalman.evidence import DiscountProfile, GamingVerdict, verdict_from
from inducement.fitting.kalman.likelihood import Likelihood
from inducement.fitting.kalman.panel import Panel
from inducement.fitting.kalman.scoring import derivatives_at
from inducement.fitting.kalman.search import Maximum, maximise
from inducement.fitting.kalman.tolerant_fit import TolerantFit, TolerantMaximum
from inducement.fitting.verdict import FEWEST_AGENTS, FEWEST_ROUNDS, Gaming

_NO_INFORMATION = 1e-6
"""It gives a standard error of a thousand times the discount's whole range."""


def why_untestable(likelihood: Likelihood, myopic: Maximum, panel: Panel) -> Unidentified | None:
    """The reason that the log cannot identify the discount, which is the last unknown."""
    if panel.firsts.sum() < FEWEST_AGENTS:
        return Unidentified(Obstacle.FEW_AGENTS)
    if len(panel.periods[0]) < FEWEST_ROUNDS:
        return Unidentified(Obstacle.FEW_ROUNDS)
    last = len(likelihood.unknowns) - 1
    tried = (likelihood.at(myopic.point.with_value(last, each)) for each in (0.5, 0.1, 0.01))
    here = next(filter(None, tried), None)
    if here is None:
        return Unidentified(Obstacle.UNBOUNDED_GAIN)
    derivatives = derivatives_at(likelihood, here, range(last + 1))
    if not derivatives.effects_converged:
        return Unidentified(Obstacle.EFFECTS_UNCONVERGED)
    if derivatives.alone[last] < _NO_INFORMATION:
        return Unidentified(Obstacle.SAME_AS_MYOPIC)
    if last in derivatives.independent():
        return None
    names = [likelihood.unknowns[i].name for i in derivatives.confounded_with(last)]
    if others := tuple(name for name in names if not name.endswith(".mean")):
        return Unidentified(Obstacle.CONFOUNDED, others, with_effects=True)
    return Unidentified(Obstacle.SAME_FOR_ALL)


def verdict_on(likelihood: Likelihood, myopic: Maximum, panel: Panel) -> GamingVerdict:
    """The test alone, without its interval."""
    assert likelihood.rule is not None
    game = likelihood.game(myopic.point)
    return verdict_from(TolerantFit(TolerantModel(game, likelihood.rule, panel)))


def gaming_test(likelihood: Likelihood, myopic: Maximum, panel: Panel) -> tuple[Gaming, Maximum]:
    """The test, and the scenario's fit to go with it: myopic, unless gaming is detected."""
    detected, ratio, p_value, converged, needs_steady_types, profile = verdict_on(
        likelihood, myopic, panel
    )
    peak = profile.best
    low = _interval_end(profile, peak, 0.0) if detected else 0.0
    interval = low, _interval_end(profile, peak, 1.0)
    best = _fit_within(likelihood, myopic, peak.discount, interval) if detected else myopic
    drops = {x: profile.fit.ratio(peak, each) / 2 for x, each in sorted(profile.found.items())}
    gaming = Gaming(
        detected,
        float(best.point.values[-1]),
        interval,
        ratio,
        p_value,
        converged,
        profile.fit.agents,
        len(panel),
        needs_steady_types,
        myopic.log_likelihood,
        {each: -drop for each, drop in drops.items() if math.isfinite(drop)},
    )
    return gaming, best


def _interval_end(profile: DiscountProfile, peak: TolerantMaximum, limit: float) -> float:
    """The farthest discount from the peak, towards `limit`, that the log does not reject."""
    from scipy.optimize import brentq

    def excess(discount: float) -> float:
        """Nearly linear in the discount, so that its root is found in a few steps."""
        distance = min(math.sqrt(profile.fit.ratio(peak, profile.at(discount))), 1e3) - REACH
        return 0.0 if abs(distance) < 0.02 else distance

    low, high = sorted((peak.discount, limit))
    side = [each for each in profile.found if low <= each <= high]
    tried = sorted({*side, limit}, key=lambda each: abs(each - limit))
    inside = next(i for i, each in enumerate(tried) if excess(each) <= 0)
    return float(brentq(excess, *tried[inside - 1 : inside + 1], xtol=1e-4)) if inside else limit


def _fit_within(
    likelihood: Likelihood, myopic: Maximum, peak: float, interval: tuple[float, float]
) -> Maximum:
    """The scenario's own maximum, which is sharper, among the discounts that the test allows."""
    *others, discount = likelihood.unknowns
    allowed = discount._replace(lower=interval[0] or peak / 10, upper=interval[1])
    bounded = replace(likelihood, unknowns=[*others, allowed])
    best = maximise(bounded, myopic.point.with_value(len(others), peak))
    assert best is not None  # The test found a best response at the peak, in this same game.
    return best
