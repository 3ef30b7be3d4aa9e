"""The part of a sweep that a figure shows: one or two axes, thinned, and the others held still."""

from functools import partial
from typing import NamedTuple

import numpy as np

from inducement.report.sweep.findings import value_text
from inducement.sweeping.data import SweepData
from inducement.sweeping.grid import Axis
from inducement.sweeping.summary import stderrs_of

_MOST_VALUES = {1: 1000, 2: 200}
"""Along each axis, by the number of axes shown."""


class Slice(NamedTuple):
    axes: list[Axis]
    """Numbers rise along them."""
    values: np.ndarray
    """Indexed by those axes, then rule and strategy."""
    stderrs: np.ndarray | None
    held: str
    """Where the other axes are held."""


def longest_axes(sweep: SweepData, count: int) -> list[int]:
    """Up to this many axes, longest first. Only the first may have a single value."""
    lengths = sweep.grid.lengths
    first, *others = sorted(range(len(lengths)), key=lambda i: -lengths[i])[:count]
    return [first, *(i for i in others if lengths[i] > 1)]


def slice_of(sweep: SweepData, measure: str, shown: list[int]) -> Slice:
    grid, picks, held = sweep.grid, [], []
    for i, axis in enumerate(grid.axes):
        size = len(axis.values)
        order = axis.values.argsort() if axis.is_numeric else np.arange(size)
        if i in shown:
            kept = np.linspace(0, size - 1, min(size, _MOST_VALUES[len(shown)]))
            picks.append(order[kept.round().astype(int)])
        else:
            picks.append(order[[size // 2]])
            held.append(f"{axis.name} = {value_text(axis.values.item(picks[-1][0]))}")
    points = np.asarray(np.ravel_multi_index(np.ix_(*picks), grid.lengths))
    points = np.moveaxis(points, shown, range(len(shown))).reshape([len(picks[i]) for i in shown])
    return Slice(
        [grid.axes[i]._replace(values=grid.axes[i].values[picks[i]]) for i in shown],
        _column_at(sweep, measure, points),
        stderrs_of(
            measure, sweep.columns, partial(_column_at, sweep, points=points), sweep.measures
        ),
        ", ".join(held),
    )


def _column_at(sweep: SweepData, name: str, points: np.ndarray) -> np.ndarray:
    pairings, first = (len(sweep.rules), len(sweep.strategies)), 0
    found = np.empty((*points.shape, *pairings))
    for piece in sweep.pieces([name]):
        values = piece[name].to_numpy().reshape(-1, *pairings)
        here = (points >= first) & (points < first + len(values))
        found[here] = values[points[here] - first]
        first += len(values)
    return found
