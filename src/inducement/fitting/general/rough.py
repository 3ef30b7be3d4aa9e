"""The maximum of a likelihood that the grids leave rough.

A grid that misplaces a jump in the action gives the likelihood small steps and spikes. Scoring can
stall on one, where the curvature promises far too small an error. So everything here is measured
over several standard errors, across which the steps average out.
"""

import math
from collections.abc import Iterator

import numpy as np

from inducement.fitting.estimates import REACH
from inducement.fitting.general.curvature import Peak
from inducement.fitting.general.likelihood import Evaluated, GridLikelihood, together
from inducement.fitting.general.search import ScoreInformation, settled
from inducement.fitting.unknowns import DISCOUNT
from inducement.numerics.arrays import Array

_PROBE = 3.0
"""In standard errors."""
_FAR_BELOW = 15.0
"""In log-likelihood: more than any step in it."""
_MOST_STRIDES, _MOST_TURNS = 9, 8
_CLOSE, _NEAR_ENOUGH = 0.5, 2.0
"""Gains in sight: one at which the search stops, and one that the roughness may explain."""


def smoothed_peak(likelihood: GridLikelihood, near: Peak) -> Peak:
    """Scoring, with each agent's scores taken from a plane through points on all sides."""
    own, varied = likelihood.coordinates, near.varied
    here = settled(likelihood, near.here.point, False)
    axes, peaks = np.diag(_widths(likelihood, near._replace(here=here))), list[Peak]()
    for _ in range(_MOST_TURNS):
        probes = _PROBE * np.vstack([axes, -axes])
        found = [here, *together(lambda x: _moved(likelihood, here, varied, x), probes)]  # noqa: B023
        moves = np.array([(x.point - here.point)[varied] for x in found if x])
        terms = np.array([x.terms for x in found if x])
        along = np.c_[moves @ np.linalg.inv(axes), np.ones(len(moves))]
        slopes = np.linalg.solve(axes, np.linalg.pinv(along)[:-1])
        scores = np.einsum("vp,par->arv", slopes, terms)
        information = ScoreInformation.of(scores, True)
        if len(information.independent()) < len(varied):
            break
        reach = 2 * _PROBE * np.linalg.norm(axes, axis=0)
        room = (np.clip((x - here.point)[varied], -reach, reach) for x in (own.lower, own.upper))
        step = information.bounded_step(*room)
        gain = information.gradient @ step - step @ information.information @ step / 2
        peaks.append(Peak(here, varied, information, scores.sum(axis=1), bool(gain < _NEAR_ENOUGH)))
        if gain < _CLOSE and len(peaks) > 1:
            break
        # Each axis moves only earlier unknowns. The first, of the population, need no new plans.
        axes = np.linalg.inv(np.linalg.cholesky(information.information))
        # Steps that go back and forth over the roughness must shrink.
        if there := _moved(likelihood, here, varied, step / max(len(peaks) - 3, 1)):
            here = settled(likelihood, there.point, False)
    return peaks[-1] if peaks else near._replace(here=here, converged=False)


def widened_stderrs(likelihood: GridLikelihood, peak: Peak) -> Array:
    """Standard errors that are wide enough to explain how likely the points further out are.

    Each walk moves one of the user's unknowns, and the others as the covariance says they follow.
    """
    asked, stderrs = likelihood.coordinates.places("asked", DISCOUNT), peak.stderrs
    places = [place for place, i in enumerate(peak.varied) if i in asked and stderrs[place]]
    strides = peak.covariance()[places] / stderrs[places, None]
    return np.maximum(stderrs, _spreads(likelihood, peak, strides).max(axis=0, initial=0.0))


def _widths(likelihood: GridLikelihood, peak: Peak) -> Array:
    """Each coordinate's standard error if the others were known, as far points show it."""
    claimed = 1 / np.sqrt(peak.information.alone)
    return np.maximum(claimed, _spreads(likelihood, peak, np.diag(claimed)).max(axis=0))


def _spreads(likelihood: GridLikelihood, peak: Peak, strides: Array) -> Array:
    """`[walks, varied]`: the sds of a Gaussian that would pass through each walk's points."""

    def walk(stride: Array) -> Array:
        spreads = [0 * stride]
        for there in _outwards(likelihood, peak, stride):
            fall = max(peak.here.total - there.total, REACH**2 / 2)
            spreads.append(abs(there.point - peak.here.point)[peak.varied] / math.sqrt(2 * fall))
        return np.max(spreads, axis=0)

    return np.reshape(together(walk, [*strides, *-strides]), (-1, len(peak.varied)))


def _outwards(likelihood: GridLikelihood, peak: Peak, stride: Array) -> Iterator[Evaluated]:
    """Points twice as far each time, until one is far below the peak or at a bound."""
    for count in range(_MOST_STRIDES):
        move = _PROBE * 2**count * stride
        if (there := _moved(likelihood, peak.here, peak.varied, move)) is None:
            return
        yield there
        made = (there.point - peak.here.point)[peak.varied]
        is_at_bound = abs(made / peak.stderrs).max() < abs(move / peak.stderrs).max() / 2
        if is_at_bound or there.total < peak.here.total - _FAR_BELOW:
            return


def _moved(
    likelihood: GridLikelihood, here: Evaluated, varied: list[int], move: Array
) -> Evaluated | None:
    own, point = likelihood.coordinates, here.point.copy()
    point[varied] += move
    return likelihood.at(np.clip(point, own.lower, own.upper))
