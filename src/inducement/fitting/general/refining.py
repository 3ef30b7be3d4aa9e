"""Finer grids and more nodes where they move a maximum, and wider errors if that is not enough.

A grid that misplaces a jump in the action gives the likelihood cliffs and spikes. The curvature at
the top of a spike promises far too small an error, so the likelihood further out is consulted.
"""

import math
from typing import NamedTuple

import numpy as np

from inducement.fitting.general.curvature import Peak, numerical_errors, polished
from inducement.fitting.general.likelihood import Evaluated, GridLikelihood, together
from inducement.fitting.general.search import Summit
from inducement.fitting.unknowns import DISCOUNT
from inducement.numerics.arrays import Array

SMALL_ERROR = 0.4
"""In standard errors. A larger numerical error calls for finer grids, and then for a note."""
_LONGEST_PASS = 5e9
"""Nanoseconds, as they are counted."""
_MOST_TURNS, _MOST_DOUBLINGS = 2, 3
_MOST_CHANGE = 1.0
"""No agent counts for more in the choice of an axis, since any change may move a cliff."""
_DISTANCES = 3.0, 6.0, 12.0, 24.0
"""In standard errors."""
_INSIDE, _FAR_BELOW = 1.96**2 / 2, 15.0
"""Falls in log-likelihood: the edge of a 95% interval, and one past which nothing is tried."""
_HIGHER = 1.0


class AccuratePeak(NamedTuple):
    """A maximum, with arrays for the coordinates that it varied."""

    peak: Peak
    stderrs: Array
    errors: Array
    """About how far the grids and nodes leave each estimate from the exact one."""

    @property
    def error_share(self) -> float:
        return _largest_share(self.errors, self.stderrs)


def accurate_peak(likelihood: GridLikelihood, near: Summit) -> AccuratePeak:
    """The maximum, refined while its numerical errors matter and that is affordable."""
    peak, is_rough = polished(likelihood, near), False
    for turn in range(_MOST_TURNS + 1):
        errors = numerical_errors(likelihood, peak)
        grids, nodes = (_largest_share(x, peak.stderrs) > SMALL_ERROR for x in errors)
        is_rough |= grids
        if turn == _MOST_TURNS:
            break
        has_finer_grids = grids and _refine_grids(likelihood, peak.here)
        if not (nodes and likelihood.add_nodes()) and not has_finer_grids:
            break
        peak = polished(likelihood, peak)
    if not is_rough:
        return AccuratePeak(peak, peak.stderrs, np.hypot(*errors))
    highest, stderrs = _surroundings(likelihood, peak)
    if highest.total > peak.here.total + _HIGHER:
        peak = polished(likelihood, peak._replace(here=highest))
        errors, stderrs = numerical_errors(likelihood, peak), _surroundings(likelihood, peak)[1]
    return AccuratePeak(peak, stderrs, np.hypot(*errors))


def _refine_grids(likelihood: GridLikelihood, here: Evaluated) -> bool:
    """Double the cells along the axis that changes the agents' likelihoods most.

    Then do so again, while another doubling changes them nearly as much.
    """
    entries = sorted({entry for model in likelihood.models for entry in model.layout.free})
    first, least = likelihood.detail, 0.0
    for _ in range(_MOST_DOUBLINGS):
        detail, trials = likelihood.detail, []
        if 2 * likelihood.work * detail.prod() > _LONGEST_PASS:
            break
        for entry in entries:
            likelihood.detail = detail * (1 + (np.arange(len(detail)) == entry))
            if there := likelihood.at(here.point):
                change = abs(there.by_agent - here.by_agent).clip(max=_MOST_CHANGE).sum()
                trials.append((float(change), likelihood.detail, there))
        change, finer, there = max(trials, key=lambda each: each[0], default=(0.0, detail, here))
        if change <= least:
            likelihood.detail = detail
            break
        likelihood.detail, here, least = finer, there, max(least, change / 2)
    return likelihood.detail is not first


def _surroundings(likelihood: GridLikelihood, peak: Peak) -> tuple[Evaluated, Array]:
    """The highest point found further out, and errors whose intervals hold each point that is near.

    Each walk moves one of the user's unknowns, and the others as the covariance says they follow.
    """
    own, top, covariance = likelihood.coordinates, peak.here, peak.covariance()
    stderrs, asked = peak.stderrs, own.places("asked", DISCOUNT)

    def walk(way: tuple[int, int]) -> list[Evaluated]:
        (place, sign), found = way, list[Evaluated]()
        for distance in _DISTANCES:
            point = top.point.copy()
            point[peak.varied] += sign * distance * covariance[place] / stderrs[place]
            there = likelihood.at(np.clip(point, own.lower, own.upper))
            if there is None or there.total < top.total - _FAR_BELOW:
                break
            found.append(there)
        return found

    places = [place for place, i in enumerate(peak.varied) if i in asked and stderrs[place]]
    ways = [(place, sign) for place in places for sign in (1, -1)]
    tried = [there for found in together(walk, ways) for there in found]
    for there in tried:
        fall = max(top.total - there.total, _INSIDE)
        distances = abs(there.point - top.point)[peak.varied]
        stderrs = np.maximum(stderrs, distances / math.sqrt(2 * fall) * (stderrs > 0))
    return max([top, *tried], key=lambda each: each.total), stderrs


def _largest_share(errors: Array, stderrs: Array) -> float:
    return float((errors[stderrs > 0] / stderrs[stderrs > 0]).max(initial=0.0))
