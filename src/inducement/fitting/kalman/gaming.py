"""The test for gaming: do the agents look ahead, or play each round for itself?"""

import math
from dataclasses import replace
from typing import NamedTuple

from inducement.fitting.estimates import Obstacle, Unidentified
from inducement.fitting.kalman.allowances import TolerantModel
from inducement.fitting.kalman.baseline import Baseline
from inducement.fitting.kalman.behaviour import Conduct
from inducement.fitting.kalman.contrasts import has_contrasts
from inducement.fitting.kalman.evidence import (
    DiscountProfile,
    GamingVerdict,
    telling_arm_gaps,
    verdict_from,
)
from inducement.fitting.kalman.likelihood import Likelihood, LikelihoodAt, Point
from inducement.fitting.kalman.myopic_fit import KalmanLog, with_needed_arm_levels
from inducement.fitting.kalman.profiles import excess_of
from inducement.fitting.kalman.scoring import derivatives_at
from inducement.fitting.kalman.search import Maximum, maximise
from inducement.fitting.kalman.tolerant_fit import TolerantFit, TolerantMaximum
from inducement.fitting.verdict import FEWEST_AGENTS, FEWEST_ROUNDS, Gaming

_NO_INFORMATION = 1e-6
"""It gives a standard error of a thousand times the discount's whole range."""
_LEAST_DISCOUNT = 1e-3


class FitWithVerdict(NamedTuple):
    """The scenario's fit that goes with a verdict: myopic, unless gaming is detected."""

    gaming: Gaming
    likelihood: Likelihood
    best: Maximum
    is_own_interval: bool = False
    """Whether the discount's interval is still to be taken from this likelihood."""


def _probe(likelihood: Likelihood, point: Point) -> LikelihoodAt | None:
    """The likelihood at a middling discount, or else at one with a best response."""
    tried = (likelihood.at(point.with_value(-1, each)) for each in (0.5, 0.1, 0.01))
    return next(filter(None, tried), None)


def why_untestable(read: KalmanLog, point: Point) -> Unidentified | None:
    """The reason that the log cannot show gaming. The discount is the last unknown."""
    likelihood, panel = read.likelihood, read.tested
    assert panel is not None
    if panel.firsts.sum() < FEWEST_AGENTS:
        return Unidentified(Obstacle.FEW_AGENTS)
    if len(panel.periods[0]) < FEWEST_ROUNDS:
        return Unidentified(Obstacle.FEW_ROUNDS)
    if (here := _probe(likelihood, point)) is None:
        return Unidentified(Obstacle.UNBOUNDED_GAIN)
    last = len(likelihood.unknowns) - 1
    derivatives = derivatives_at(likelihood, here, range(last + 1))
    if not derivatives.effects_converged:
        return Unidentified(Obstacle.EFFECTS_UNCONVERGED)
    if derivatives.alone[last] < _NO_INFORMATION:
        return Unidentified(Obstacle.SAME_AS_MYOPIC)
    if last in derivatives.independent():
        return None
    # Effort costs may imitate another discount, and yet not imitate myopic play.
    myopic = likelihood.at(point.with_value(last, 0.0))
    contrasts = has_contrasts(Conduct(likelihood.game(point), likelihood.plans, panel))
    if (
        myopic
        and contrasts
        and last in derivatives_at(likelihood, myopic, range(last + 1)).independent()
    ):
        return None
    names = [likelihood.unknowns[i].name for i in derivatives.confounded_with(last)]
    if others := tuple(dict.fromkeys(name for name in names if not name.endswith(".mean"))):
        return Unidentified(Obstacle.CONFOUNDED, others, with_effects=True)
    return Unidentified(Obstacle.SAME_FOR_ALL)


def tolerant_fit(read: KalmanLog, point: Point) -> TolerantFit:
    """The test's model, round the scenario at this point. The log must be testable there."""
    likelihood, here = read.likelihood, _probe(read.likelihood, point)
    assert here is not None and read.tested is not None
    probe = float(here.point.values[-1])
    conduct = Conduct(likelihood.game(point), likelihood.plans, read.tested)
    fit = TolerantFit(TolerantModel(Baseline(conduct, probe), read.frees_effort))
    fit.model.arm_gaps = telling_arm_gaps(fit, probe)
    return fit


def trusts_own_likelihood(model: TolerantModel) -> bool:
    """Whether gaming shows only in the means, and the scenario's fit frees the effort costs.

    The mistakes that the test allows for then hardly bias that fit's discount.
    """
    return model.frees_effort and model.base.has_contrasts and model.base.only_shifts


def gaming_test(read: KalmanLog, myopic: Maximum) -> FitWithVerdict:
    """The test, and the scenario's fit to go with it."""
    verdict = verdict_from(tolerant_fit(read, myopic.point))
    profile, peak = verdict.profile, verdict.profile.best
    if verdict.detected and trusts_own_likelihood(profile.fit.model):
        likelihood, best = _fit_within(read.likelihood, myopic, peak, (_LEAST_DISCOUNT, 1.0))
        if excess_of(profile.fit.ratio(peak, profile.at(float(best.point.values[-1])))) <= 0:
            return FitWithVerdict(
                _gaming(verdict, myopic, best, (0.0, 1.0)), likelihood, best, True
            )
    low = _interval_end(profile, peak, 0.0) if verdict.detected else 0.0
    interval = low, _interval_end(profile, peak, 1.0)
    if verdict.detected:
        likelihood, best = _fit_within(read.likelihood, myopic, peak, interval)
    else:
        likelihood, best = with_needed_arm_levels(read.likelihood, myopic)
    return FitWithVerdict(_gaming(verdict, myopic, best, interval), likelihood, best)


def _gaming(
    verdict: GamingVerdict, myopic: Maximum, best: Maximum, interval: tuple[float, float]
) -> Gaming:
    profile, fit = verdict.profile, verdict.profile.fit
    drops = {x: fit.ratio(profile.best, each) / 2 for x, each in sorted(profile.found.items())}
    return Gaming(
        verdict.detected,
        float(best.point.values[-1]),
        interval,
        verdict.likelihood_ratio,
        verdict.p_value,
        verdict.converged,
        fit.agents,
        len(fit.model.panel),
        verdict.needs_steady_types,
        myopic.log_likelihood,
        {each: -drop for each, drop in drops.items() if math.isfinite(drop)},
        verdict.needs_random_arms,
    )


def _interval_end(profile: DiscountProfile, peak: TolerantMaximum, limit: float) -> float:
    """The farthest discount from the peak, towards `limit`, that the log does not reject."""
    from scipy.optimize import brentq

    def excess(discount: float) -> float:
        return excess_of(profile.fit.ratio(peak, profile.at(discount)))

    low, high = sorted((peak.discount, limit))
    side = [each for each in profile.found if low <= each <= high]
    tried = sorted({*side, limit}, key=lambda each: abs(each - limit))
    inside = next(i for i, each in enumerate(tried) if excess(each) <= 0)
    return float(brentq(excess, *tried[inside - 1 : inside + 1], xtol=1e-4)) if inside else limit


def _fit_within(
    likelihood: Likelihood, myopic: Maximum, peak: TolerantMaximum, interval: tuple[float, float]
) -> tuple[Likelihood, Maximum]:
    """The scenario's own maximum, which is sharper, among the discounts that the test allows."""
    *others, discount = likelihood.unknowns
    allowed = discount._replace(lower=interval[0] or peak.discount / 10, upper=interval[1])
    bounded = replace(likelihood, unknowns=[*others, allowed])
    best = maximise(bounded, myopic.point.with_value(-1, max(peak.discount, allowed.lower)))
    assert best is not None  # The test found a best response at the peak, in this same game.
    bounded, best = with_needed_arm_levels(bounded, best, holds_discount=False)
    return replace(bounded, unknowns=[*bounded.unknowns[:-1], discount]), best
