"""The test for gaming in a log of groups: do the members play the equilibrium of some discount?

Each round has a free effect, and so does each rule and size of group. The drifts are free too, and
any effort cost that myopic play would show. So the evidence is only in how the gaps between rules
or sizes change over the rounds, and in how agents answer their own contracts. It is clustered by
group.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from inducement.fitting.estimates import REACH, Obstacle, Unidentified
from inducement.fitting.groups.likelihood import GroupLikelihood, GroupPoint, with_value
from inducement.fitting.groups.search import GroupMaximum, maximised
from inducement.fitting.unknowns import effort_costs, nameable
from inducement.fitting.verdict import (
    FEWEST_AGENTS,
    FEWEST_ROUNDS,
    LEVEL,
    Gaming,
    clustered_ratio,
    one_sided,
)

_DISCOUNTS = (0.0, 0.25, 0.5, 0.7, 0.85, 0.95, 1.0)
_PRECISION = 3e-3
"""Of a discount."""
_TOLERANCE = 5e-3
"""Of a log-likelihood, which is small beside the 1.35 at which the test rejects."""
_NO_INFORMATION = 1e-6


def gaming_test(likelihood: GroupLikelihood, myopic: GroupMaximum) -> Gaming | Unidentified:
    """The discount is the likelihood's last unknown, and is zero at the `myopic` maximum."""
    groups = len(myopic.point.by_group)
    if groups < FEWEST_AGENTS:
        return Unidentified(Obstacle.FEW_GROUPS)
    if len(likelihood.panels[0].rounds) < FEWEST_ROUNDS:
        return Unidentified(Obstacle.FEW_ROUNDS)
    tolerant, start = _with_allowances(likelihood, myopic.point)
    last = len(tolerant.unknowns) - 1
    null = maximised(tolerant, start, range(last), _TOLERANCE / 10)
    free = null.slopes.independent()
    if obstacle := _why_untestable(tolerant, null.point, free):
        return obstacle
    # Gaming inflates the variances of the myopic fit, so they are fitted again near the peak.
    rough = _Profile(tolerant, null.point, free)
    refitted = maximised(tolerant, rough.best_of(_DISCOUNTS[2::3]), free, _TOLERANCE).point
    profile = _Profile(tolerant, refitted, free)
    profile.found[0.0] = null.point
    peak = profile.peak()
    ratio = _ratio(peak, null.point)
    p_value = one_sided(ratio, groups)
    detected = null.converged and p_value < LEVEL
    interval = profile.end(peak, 0.0) if detected else 0.0, profile.end(peak, 1.0)
    return Gaming(
        detected,
        float(peak.values[-1]) * detected,
        interval,
        ratio,
        p_value,
        null.converged,
        sum(len(panel.arm.agents) for panel in likelihood.panels),
        sum(len(panel.rows) for panel in likelihood.panels),
        False,
        myopic.point.log_likelihood,
        {x: -_ratio(peak, each) / 2 for x, each in sorted(profile.found.items()) if each},
    )


def _with_allowances(
    likelihood: GroupLikelihood, myopic: GroupPoint
) -> tuple[GroupLikelihood, GroupPoint]:
    *asked, discount = likelihood.unknowns
    known, panels = nameable(likelihood.stated), likelihood.panels
    names = [x for x in known if x.endswith("drift_sd")] + effort_costs(likelihood.stated)
    added = [known[x] for x in names if x not in {each.name for each in asked}]
    rounds, cells = len(panels[0].rounds), len(likelihood.designs[0])
    level = np.tile(np.eye(cells // rounds), (rounds, 1))
    designs = [np.c_[np.eye(cells), np.kron(own, level)] for own in np.eye(len(panels))]
    tolerant = dataclasses.replace(likelihood, unknowns=[*asked, *added, discount], designs=designs)
    start = tolerant.at(np.r_[myopic.values[:-1], [each.start for each in added], 0.0])
    assert start is not None  # Its moments are those of the myopic fit.
    return tolerant, start


def _why_untestable(
    tolerant: GroupLikelihood, null: GroupPoint, free: Sequence[int]
) -> Unidentified | None:
    last = len(tolerant.unknowns) - 1
    tried = (tolerant.at(with_value(null.values, last, each)) for each in (0.5, 0.1, 0.01))
    if (here := next(filter(None, tried), None)) is None:
        return Unidentified(Obstacle.UNBOUNDED_GAIN)
    slopes = tolerant.slopes(here, [*free, last])
    if slopes.alone[last] < _NO_INFORMATION:
        return Unidentified(Obstacle.SAME_AS_MYOPIC)
    if last in slopes.independent():
        return None
    if others := tuple(tolerant.unknowns[i].name for i in slopes.confounded_with(last)):
        return Unidentified(Obstacle.CONFOUNDED, others, with_effects=True)
    return Unidentified(Obstacle.SAME_FOR_ALL)


def _ratio(peak: GroupPoint, other: GroupPoint | None) -> float:
    if other is None:
        return math.inf
    gains = peak.by_group - other.by_group
    return clustered_ratio(2 * float(gains.sum()), gains)


class _Profile:
    """The best fit at each discount tried, with the variances held as they are at `start`."""

    def __init__(self, likelihood: GroupLikelihood, start: GroupPoint, free: Sequence[int]) -> None:
        self.likelihood, self.start = likelihood, start
        self.varied = [i for i in free if not likelihood.unknowns[i].is_sd]
        self.found: dict[float, GroupPoint | None] = {}

    def at(self, discount: float) -> GroupPoint | None:
        if discount not in self.found:
            known = [self.start, *filter(None, self.found.values())]
            nearest = min(known, key=lambda each: abs(each.values[-1] - discount))
            varied = np.isin(np.arange(len(nearest.values)), self.varied)
            values = np.where(varied, nearest.values, self.start.values)
            here = self.likelihood.at(with_value(values, -1, discount))
            if here is not None and self.varied:
                here = maximised(self.likelihood, here, self.varied, _TOLERANCE).point
            self.found[discount] = here
        return self.found[discount]

    def best_of(self, discounts: Sequence[float]) -> GroupPoint:
        """Or the start, if that is better."""
        tried = (self.start, *map(self.at, discounts))
        return max(filter(None, tried), key=lambda each: each.log_likelihood)

    def peak(self) -> GroupPoint:
        from scipy.optimize import minimize_scalar

        def loss(discount: float) -> float:
            here = self.at(float(discount))
            return 1e100 if here is None else -here.log_likelihood

        best = int(np.argmin([loss(each) for each in _DISCOUNTS]))
        around = _DISCOUNTS[max(best - 1, 0)], _DISCOUNTS[min(best + 1, len(_DISCOUNTS) - 1)]
        minimize_scalar(loss, bounds=around, options={"xatol": _PRECISION})
        return self.best_of(list(self.found))

    def end(self, peak: GroupPoint, limit: float) -> float:
        """The farthest discount from the peak, towards `limit`, that the log does not reject."""
        from scipy.optimize import brentq

        def excess(discount: float) -> float:
            return min(math.sqrt(_ratio(peak, self.at(discount))), 1e3) - REACH

        if excess(limit) <= 0:
            return limit
        return float(brentq(excess, *sorted((float(peak.values[-1]), limit)), xtol=_PRECISION))
