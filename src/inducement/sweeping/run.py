"""Running a sweep, in memory or into a folder from which it can resume."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from typing import Protocol, TypeAlias

import pyarrow as pa

from inducement.files.renamed_kind import LAST_OLD_MEANINGS
from inducement.files.sweeps import MEANINGS, Parts, Span, SweepFolder, spans_left
from inducement.sweeping.data import SweepData
from inducement.sweeping.grid import SweepGrid
from inducement.sweeping.job import SweepJob
from inducement.sweeping.table import assembled
from inducement.sweeping.tasks import Workers, completed


class Watcher(Protocol):
    def advance(self, span: Span) -> None:
        """Called when a stretch of points is done."""


Watch: TypeAlias = Callable[[list[Span]], AbstractContextManager[Watcher]]
"""Given the stretches that are left, something to tell of each as it is done."""


def run_sweep(
    job: SweepJob,
    grid: SweepGrid,
    start_workers: Callable[[SweepJob], Workers],
    watch: Watch,
    folder: SweepFolder | None,
) -> SweepData:
    """Audit each point that is not in the folder already. Workers start only if there are any."""
    axes = [axis.record() for axis in grid.axes]
    manifest = {"name": job.scenario.name, **job.description, "vary": axes, "meanings": MEANINGS}
    manifest["wording"] = job.scenario.wording
    if folder is not None and folder.began_with_old_kind(manifest):
        job, manifest["meanings"] = replace(job, equilibrium_is_wary=True), LAST_OLD_MEANINGS

    def filled(parts: Parts | dict[Span, pa.Table]) -> Iterator[pa.Table]:
        if left := spans_left(parts, grid.size):
            with closing(start_workers(job)) as workers, watch(left) as watcher:
                for span, rows in completed(job, grid, left, workers):
                    parts[span] = rows
                    watcher.advance(span)
        return assembled(job, grid, parts)

    if folder is None:
        return SweepData(manifest, grid, list(filled({})), job.notes)
    with folder.claimed(manifest):
        if folder.is_finished(grid.size * len(job.pairings)):
            manifest["meanings"] = folder.manifest()["meanings"]
        else:
            folder.check_table()
            folder.update_meanings(manifest)
            folder.parts.drop_damaged(len(job.pairings))
            folder.write_table(filled(folder.parts))
        folder.parts.discard()
    return SweepData(manifest, grid, folder.results.absolute(), job.notes)
