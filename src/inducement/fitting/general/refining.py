"""Finer grids and more nodes, for a maximum that their errors move."""

from typing import NamedTuple

import numpy as np

from inducement.fitting.general.curvature import Peak, numerical_errors, polished
from inducement.fitting.general.likelihood import Evaluated, GridLikelihood
from inducement.fitting.general.rough import smoothed_peak, widened_stderrs
from inducement.fitting.general.search import Summit
from inducement.numerics.arrays import Array

SMALL_ERROR = 0.4
"""In standard errors. A larger numerical error calls for finer grids, and then for a note."""
_LONGEST_PASS = 5e9
"""Nanoseconds, as they are counted."""
_MOST_TURNS, _MOST_DOUBLINGS = 2, 3
_MOST_CHANGE = 1.0
"""No agent counts for more in the choice of an axis, since any change may move a cliff."""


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
        if turn == _MOST_TURNS:
            break
        turns_rough = grids and not is_rough and bool(peak.stderrs.all())
        has_finer_grids = grids and _refine_grids(likelihood, peak.here)
        if not any([nodes and likelihood.add_nodes(), has_finer_grids, turns_rough]):
            break
        is_rough |= turns_rough
        peak = (smoothed_peak if is_rough else polished)(likelihood, peak)
    stderrs = widened_stderrs(likelihood, peak) if is_rough else peak.stderrs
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


def _largest_share(errors: Array, stderrs: Array) -> float:
    return float((errors[stderrs > 0] / stderrs[stderrs > 0]).max(initial=0.0))
