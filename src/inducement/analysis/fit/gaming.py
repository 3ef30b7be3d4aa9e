"""The test for gaming: do the agents look ahead, or play each round for itself?"""

import math
from dataclasses import dataclass, replace

import numpy as np

from inducement.analysis.fit.estimates import REACH
from inducement.analysis.fit.likelihood import Likelihood, Point
from inducement.analysis.fit.scoring import score_at
from inducement.analysis.fit.search import Maximum, maximise
from inducement.analysis.fit.unknowns import settings_of

LEVEL = 0.05
_CLEARLY = 0.01
_NO_INFORMATION = 1e-6
"""It gives a standard error of a thousand times the discount's whole range."""
_GRID = (0.3, 0.6, 0.8, 0.9, 0.97, 1.0)
_ROUGH, _FINE = 1e-2, 1e-5
"""Tolerances in the log-likelihood, for the grid and for the ends of the interval."""


@dataclass(frozen=True)
class Gaming:
    """The agents' discount, and the likelihood-ratio test of a discount of zero."""

    discount: float
    interval: tuple[float, float]
    """The 95% interval of the profile likelihood."""
    likelihood_ratio: float
    p_value: float
    p_value_with_drift: float | None
    """The same test with every type's drift and persistence free. Only a rejection is retested."""
    drift_explains: bool
    """Whether the log needs that drift even with gaming, and with it needs no gaming."""
    myopic_log_likelihood: float
    profile: dict[float, float]
    """The highest log-likelihood at each discount that was tried."""

    @property
    def detected(self) -> bool:
        return self.p_value < LEVEL and not self.drift_explains


def boundary_p_value(ratio: float) -> float:
    """The chance of so large a ratio under an even mixture of χ²₀ and χ²₁."""
    return math.erfc(math.sqrt(ratio / 2)) / 2 if ratio > 0 else 1.0


def why_untestable(likelihood: Likelihood, myopic: Maximum) -> str | None:
    """The reason that the log cannot identify the discount, which is the last unknown."""
    last = len(likelihood.unknowns) - 1
    tried = (likelihood.at(myopic.point.with_value(last, each)) for each in (0.5, 0.1, 0.01))
    here = next(filter(None, tried), None)
    if here is None:
        return "an agent who looked ahead could gain without limit under this rule"
    score = score_at(likelihood, here, range(last + 1))
    if score.alone[last] < _NO_INFORMATION:
        return "in the rounds on record, looking ahead would not change the agents' signals"
    if last in score.independent():
        return None
    names = [likelihood.unknowns[i].name for i in score.confounded_with(last)]
    if others := [name for name in names if not name.endswith(".mean")]:
        return f"the log cannot tell it from {', '.join(others)} and the round effects"
    return (
        "gaming this rule would shift every agent's signals alike in each round, just as a common "
        "trend would, so the round effects absorb it"
    )


class _Profile:
    """The maximum over all else at each discount, each found from the nearest one before."""

    def __init__(self, likelihood: Likelihood, myopic: Maximum) -> None:
        self.likelihood, self.last = likelihood, len(likelihood.unknowns) - 1
        self.found = {0.0: myopic}
        self.heights = {0.0: myopic.log_likelihood}

    def at(self, discount: float, tolerance: float) -> float:
        if discount not in self.heights:
            nearest = self.found[min(self.found, key=lambda other: abs(other - discount))]
            start = nearest.point.with_value(self.last, discount)
            best = maximise(self.likelihood, start, [self.last], tolerance)
            self.heights[discount] = -math.inf if best is None else best.log_likelihood
            if best is not None:
                self.found[discount] = best
        return self.heights[discount]

    def peak(self) -> Maximum:
        for discount in _GRID:
            self.at(discount, _ROUGH)
        start = max(self.found.values(), key=lambda each: each.log_likelihood)
        best = maximise(self.likelihood, start.point)
        assert best is not None
        discount = float(best.point.values[-1])
        self.found[discount], self.heights[discount] = best, best.log_likelihood
        return best

    def end(self, best: Maximum, side: int) -> float:
        """The farthest discount on one side that the log does not reject."""
        from scipy.optimize import brentq

        def excess(discount: float) -> float:
            """Nearly linear in the discount, so that its root is found in a few steps."""
            drop = max(best.log_likelihood - self.at(discount, _FINE), 0.0)
            distance = min(math.sqrt(2 * drop), 1e6) - REACH
            return 0.0 if abs(distance) < 1e-3 else distance

        tried = sorted(self.heights)[::side]
        inside = max(i for i, each in enumerate(tried) if excess(each) <= 0)
        if inside == len(tried) - 1:
            return tried[-1]
        return float(brentq(excess, *tried[inside : inside + 2], xtol=1e-9))


def gaming_test(likelihood: Likelihood, myopic: Maximum) -> tuple[Gaming, Maximum]:
    """The test, and the maximum with the discount free."""
    profile = _Profile(likelihood, myopic)
    best = profile.peak()
    discount = float(best.point.values[-1])
    ratio = max(2 * (best.log_likelihood - myopic.log_likelihood), 0.0) if discount else 0.0
    p_value = boundary_p_value(ratio)
    gaming = Gaming(
        discount,
        (profile.end(best, -1), profile.end(best, 1)),
        ratio,
        p_value,
        *(_retest_with_drift(likelihood, myopic, best) if p_value < LEVEL else (None, False)),
        myopic.log_likelihood,
        {each: x for each, x in sorted(profile.heights.items()) if math.isfinite(x)},
    )
    return gaming, best._replace(converged=best.converged and myopic.converged)


def _retest_with_drift(
    likelihood: Likelihood, myopic: Maximum, best: Maximum
) -> tuple[float | None, bool]:
    """Honest agents whose types wander can look like gamers to a model that holds types still."""
    from scipy.special import chdtrc

    *others, discount = likelihood.unknowns
    fitted = likelihood.settings(myopic.point)
    del fitted[discount.name]
    added = [
        each
        for name, each in settings_of(likelihood.scenario.set(fitted)).items()
        if name.endswith((".drift_sd", ".persistence")) and name not in fitted
    ]
    if not added:
        return None, False
    wider = replace(likelihood, unknowns=[*others, *added, discount])

    def widened(point: Point) -> Point:
        starts = [each.start for each in added]
        return point._replace(values=np.r_[point.values[:-1], starts, point.values[-1]])

    honest = maximise(wider, widened(myopic.point), [len(wider.unknowns) - 1], _FINE)
    assert honest is not None
    rivals = (maximise(wider, start, (), _FINE) for start in (widened(best.point), honest.point))
    highest = max(each.log_likelihood for each in rivals if each is not None)
    p_value = boundary_p_value(2 * (highest - honest.log_likelihood))
    needs_drift = chdtrc(len(added), max(2 * (highest - best.log_likelihood), 0.0)) < _CLEARLY
    return p_value, p_value >= LEVEL and bool(needs_drift)
