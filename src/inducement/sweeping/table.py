"""Joining finished stretches of work into one tidy table, a piece at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from inducement.files.sweeps import ROWS_AT_ONCE, Parts, Span
from inducement.solvers.costs import MEASURES
from inducement.sweeping.grid import SweepGrid
from inducement.sweeping.job import SweepJob, stacked


def assembled(
    job: SweepJob, grid: SweepGrid, parts: Parts | dict[Span, pa.Table]
) -> Iterator[pa.Table]:
    """The table in order. Every piece has the same columns, however the work was divided."""
    spans, each = sorted(parts), len(job.pairings)
    schema = _schema(job, (parts[span].schema for span in spans))
    names = [
        f"parameters.{axis.name}" if axis.name in schema.names else axis.name for axis in grid.axes
    ]
    starts, step = np.array([span.start for span in spans]), max(1, ROWS_AT_ONCE // each)
    for first in range(0, grid.size, step):
        indices = np.unravel_index(np.arange(first, min(first + step, grid.size)), grid.lengths)
        places = grid.place_in_work(indices)
        in_order = np.sort(places)
        owners, firsts = np.unique(starts.searchsorted(in_order, "right") - 1, return_index=True)
        pieces = [
            parts[spans[owner]].take(_rows_of(own - starts[owner], each))
            for owner, own in zip(owners, np.split(in_order, firsts[1:]), strict=True)
        ]
        rows = stacked([schema.empty_table(), *pieces])
        rows = rows.take(_rows_of(in_order.searchsorted(places), each))
        varied = [
            np.repeat(axis.shown(i), each) for axis, i in zip(grid.axes, indices, strict=True)
        ]
        yield pa.table([*varied, *rows.columns], names=[*names, *rows.column_names])


def _rows_of(points: np.ndarray, each: int) -> np.ndarray:
    return (points[:, None] * each + np.arange(each)).ravel()


def _schema(job: SweepJob, found: Iterator[pa.Schema]) -> pa.Schema:
    """The columns that every audit has, then any others, then those that a sweep adds."""
    text, number = pa.string(), pa.float64()
    measures = dict.fromkeys((*MEASURES, *job.case.game.names.outcomes), number)
    first = {"rule": text, "strategy": text, **measures, "method": text, "status": text}
    last = {job.column("known_type_cost"): number, job.column("reason"): text}
    # The fullest schema leads, so that the order does not depend on which points share a part.
    distinct = sorted(dict.fromkeys(found), key=lambda each: (-len(each), each.names))
    others = pa.unify_schemas(distinct, promote_options="permissive")
    middle = {
        each.name: number if pa.types.is_null(each.type) else each.type
        for each in others
        if each.name not in first | last
    }
    return pa.schema(first | middle | last)
