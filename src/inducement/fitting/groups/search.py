"""Maximising the likelihood of a log's groups by scoring, and what the maximum says."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.fitting.estimates import Obstacle, Unidentified
from inducement.fitting.groups.likelihood import GroupLikelihood, GroupPoint
from inducement.fitting.information import Information

_MOST_STEPS, _MOST_HALVINGS = 150, 40
_NEAR_ENOUGH = 1e-3
"""A search that stalls with no more log-likelihood than this in sight has converged."""


class GroupMaximum(NamedTuple):
    point: GroupPoint
    slopes: Information
    converged: bool


def maximised(
    likelihood: GroupLikelihood, here: GroupPoint, varied: Sequence[int], tolerance: float = 1e-7
) -> GroupMaximum:
    """The nearest maximum over some unknowns. One that adds nothing to the others stays."""
    for _ in range(_MOST_STEPS):
        here = _rescaled(likelihood, here, varied)
        slopes = likelihood.slopes(here, varied)
        step = slopes.bounded_step(*(likelihood.bounds - here.values))
        gain = slopes.gradient @ step - step @ slopes.information @ step / 2
        if gain < tolerance or (better := _along(likelihood, here, step, gain)) is None:
            break
        here = better
    return GroupMaximum(here, slopes, bool(gain < max(tolerance, _NEAR_ENOUGH)))


def _along(
    likelihood: GroupLikelihood, here: GroupPoint, step: np.ndarray, gain: float
) -> GroupPoint | None:
    """The longest of some ever shorter steps that gains, or a better one where that is plain."""

    def reached(length: float) -> tuple[float, GroupPoint | None]:
        there = likelihood.at((here.values + length * step).clip(*likelihood.bounds))
        return -math.inf if there is None else there.log_likelihood - here.log_likelihood, there

    for length in 0.5 ** np.arange(_MOST_HALVINGS):
        if (found := reached(length))[0] > 0:
            # A full step that gains another share than was foreseen shows the real curvature.
            if length == 1 and abs((share := found[0] / gain) - 1) > 0.2:
                found = max(found, reached(1 / max(2 - share, 0.125)), key=lambda each: each[0])
            return found[1]
    return None


def _rescaled(likelihood: GroupLikelihood, here: GroupPoint, varied: Sequence[int]) -> GroupPoint:
    """Bring all variances to the log's scale at once, however far from it they start."""
    count = sum(np.isfinite(panel.signals).sum() for panel in likelihood.panels)
    ratio = sum(map(np.vdot, here.gaps, here.weighted)) / count
    if 0.25 < ratio < 4:
        return here
    is_variance = [each.is_sd and i in varied for i, each in enumerate(likelihood.unknowns)]
    there = likelihood.at(here.values * np.where(is_variance, ratio, 1.0))
    return there if there is not None and there.log_likelihood > here.log_likelihood else here


def obstacles_at(likelihood: GroupLikelihood, slopes: Information) -> dict[int, Unidentified]:
    """By place, the unknowns that the log does not identify."""
    names, reasons = [each.name for each in likelihood.unknowns], dict[int, Unidentified]()
    for i in sorted(set(range(len(names))) - set(slopes.independent())):
        if not slopes.alone[i]:
            reasons[i] = Unidentified(Obstacle.NO_EFFECT)
            continue
        tied = [i, *slopes.confounded_with(i)]
        for member in tied:
            others = tuple(names[each] for each in tied if each != member)
            reasons.setdefault(member, Unidentified(Obstacle.CONFOUNDED, others, not others))
    return reasons


def stderrs_at(slopes: Information) -> list[float]:
    """Each unknown's, in the search's terms. Infinite for one that adds nothing to the others."""
    chosen = slopes.independent()
    variances = dict(zip(chosen, slopes.solve(chosen, np.eye(len(chosen))).diagonal(), strict=True))
    return [math.sqrt(variances.get(i, math.inf)) for i in range(len(slopes.alone))]
