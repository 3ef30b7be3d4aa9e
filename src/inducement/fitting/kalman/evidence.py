"""Whether gaming explains a log better than myopic play in a scenario with mistakes."""

import math
from typing import NamedTuple

from inducement.fitting.kalman.limits import (
    ANY_SIZE,
    ORDINARY,
    STEADY_TYPES,
    ArmGaps,
    MistakeLimits,
)
from inducement.fitting.kalman.tolerant_fit import TolerantFit, TolerantMaximum
from inducement.fitting.verdict import LEVEL, one_sided

_SHARE_OF_ANY_SIZE = 0.25
"""There are two ways to find gaming, and they divide the level between them."""
_CLEARLY_BETTER = 4.0
"""A ratio that a few needless unknowns seldom reach."""
_LEAST_SHARE_LEFT = 0.1
"""An allowance for the arms that leaves less than this of the information hides any gaming."""
_GRID = (0.0, 0.5, 0.8, 0.93, 1.0)
_SCAN_DEPTH = 25.0
"""A scan stops once the log-likelihood has fallen this far below its best."""


class DiscountProfile:
    """The best fit at each discount, each found from the nearest ones before."""

    def __init__(self, fit: TolerantFit, limits: MistakeLimits) -> None:
        self.fit, self.limits, self.found = fit, limits, dict[float, TolerantMaximum]()
        self._start = fit.model.unknowns(limits).start

    def at(self, discount: float) -> TolerantMaximum:
        if discount not in self.found:
            nearest = sorted(self.found, key=lambda other: abs(other - discount))[:2]
            starts = [self._start, *(self.found[each].unknowns for each in nearest)]
            self.found[discount] = self.fit.maximum_at(discount, self.limits, starts)
        return self.found[discount]

    @property
    def best(self) -> TolerantMaximum:
        """The best so far. A tie goes to the smaller discount."""
        return _likeliest(*(self.found[each] for each in sorted(self.found)))

    def scan(self) -> TolerantMaximum:
        """The most likely discount, on a grid and then between its best point's neighbours."""
        from scipy.optimize import minimize_scalar

        for discount in _GRID:
            if self.at(discount).log_likelihood < self.best.log_likelihood - _SCAN_DEPTH:
                break
        top, place = self.best.log_likelihood, _GRID.index(self.best.discount)
        low, high = _GRID[max(place - 1, 0)], _GRID[min(place + 1, len(_GRID) - 1)]
        if top - min(self.at(each).log_likelihood for each in (low, high)) > 0.5:
            minimize_scalar(
                lambda discount: min(top - self.at(float(discount)).log_likelihood, 1e12),
                bounds=(low, high),
                options={"xatol": (high - low) / 5},
            )
        return self.best


class GamingVerdict(NamedTuple):
    detected: bool
    likelihood_ratio: float
    p_value: float
    converged: bool
    needs_steady_types: bool
    needs_random_arms: bool
    profile: DiscountProfile
    """The one from which to read the discount."""


def verdict_from(fit: TolerantFit) -> GamingVerdict:
    """Gaming is found if it beats myopic play with mistakes of any size.

    It is also found if it beats myopic play with ordinary mistakes, without needing types to move
    more than the scenario says, unless larger mistakes explain the log clearly better still. That
    second way exists because types that slowly converge, with no drift at all, can imitate gaming
    exactly: a test that always allowed for them would never catch it under a rule such as `bayes`.
    """
    wide, steady = DiscountProfile(fit, ANY_SIZE), DiscountProfile(fit, STEADY_TYPES)
    gaming, steady_gaming = wide.scan(), steady.scan()
    myopic = wide.at(0.0)
    ordinary = steady.at(0.0)
    if _gaming_leads(steady_gaming, ordinary):
        ordinary = _best_myopic(fit, ORDINARY, ordinary, myopic)
    if _gaming_leads(gaming, myopic) or _gaming_leads(steady_gaming, ordinary):
        wide.found[0.0] = myopic = _likeliest(myopic, _best_myopic(fit, ANY_SIZE, gaming, ordinary))
        gaming = wide.best

    wide_ratio, steady_ratio = fit.ratio(gaming, myopic), fit.ratio(steady_gaming, ordinary)
    types_seem_steady = fit.ratio(myopic, steady_gaming) <= _CLEARLY_BETTER
    wide_p = _chance_of(fit, wide_ratio) / _SHARE_OF_ANY_SIZE
    steady_p = _chance_of(fit, steady_ratio * types_seem_steady) / (1 - _SHARE_OF_ANY_SIZE)
    p_value, ratio = min((wide_p, wide_ratio), (steady_p, steady_ratio))
    if p_value >= 1:
        p_value, ratio = 1.0, 0.0
    converged = myopic.converged and ordinary.converged
    detected = p_value < LEVEL and converged

    # The steady profile is the sharper, but only serves if it agrees with the log and the verdict.
    is_sharp = fit.ratio(gaming, steady_gaming) < 2 * _CLEARLY_BETTER
    is_sharp &= steady_p < LEVEL or not detected
    profile = steady if is_sharp or wide_p >= LEVEL > steady_p else wide
    is_conditional = detected and wide_p >= LEVEL
    trusts_arms = fit.model.arm_gaps < ArmGaps.LEVELS_AND_TRENDS
    needs = is_conditional and not trusts_arms, is_conditional and trusts_arms
    return GamingVerdict(detected, ratio, p_value, converged, *needs, profile)


def telling_arm_gaps(fit: TolerantFit, probe: float) -> ArmGaps:
    """The most that arms may differ, if the log is still to tell that from gaming at `probe`.

    This rests on who was under which rule and when, and not on how the arms turned out.
    """
    model, openings = fit.model, fit.model.panel.openings
    if not (openings.arms and openings.is_balanced and model.base.has_contrasts):
        return ArmGaps.LEVELS_AND_TRENDS
    whole, with_levels, with_trends = (
        fit.information_left(probe, STEADY_TYPES, model.places("strength")[0], model.places(*held))
        for held in (["arm levels", "arm trends"], ["arm trends"], [])
    )
    return ArmGaps(sum(each >= _LEAST_SHARE_LEFT * whole for each in (with_levels, with_trends)))


def _chance_of(fit: TolerantFit, ratio: float) -> float:
    """The chance of so large a ratio from myopic agents.

    With contrasts, gaming has a size and a shape to choose, and myopic play says nothing of the
    shape. Davies's bound then adds `angle/2π·exp(−ratio/2)`, here for shapes that turn through a
    right angle as the discount rises.
    """
    further = math.exp(-ratio / 2) / 4 if fit.model.base.has_contrasts else 0.0
    return one_sided(ratio, fit.agents) + further


def _gaming_leads(gaming: TolerantMaximum, myopic: TolerantMaximum) -> bool:
    """Whether gaming leads by enough to justify a longer search for a myopic fit."""
    return gaming.log_likelihood > myopic.log_likelihood + 0.25


def _best_myopic(
    fit: TolerantFit, limits: MistakeLimits, *near: TolerantMaximum
) -> TolerantMaximum:
    """From several starts, since stopping at a local maximum would count against the agents."""
    starts = [*(each.unknowns for each in near), *fit.model.reverting_starts(limits)]
    return _likeliest(*(fit.maximum_at(0.0, limits, [start]) for start in starts))


def _likeliest(*found: TolerantMaximum) -> TolerantMaximum:
    return max(found, key=lambda each: each.log_likelihood)
