"""The sweep's entry point."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa

from inducement.cases.case import LineUp
from inducement.files.guard import Guard
from inducement.files.scenario import Scenario, load
from inducement.files.sweeps import Parts, Span, SweepFolder, spans_left
from inducement.solvers.choice import require_options
from inducement.spec.errors import InputError
from inducement.sweeping.cluster import Cluster
from inducement.sweeping.grid import grid_of
from inducement.sweeping.job import Job
from inducement.sweeping.progress import Progress
from inducement.sweeping.result import Sweep
from inducement.sweeping.table import assembled
from inducement.sweeping.tasks import Threads, completed


def sweep(
    scenario: Scenario | str | Path,
    vary: Mapping[str, Any],
    *,
    rules: LineUp = None,
    strategies: LineUp = None,
    given_type: Mapping[str, float] | None = None,
    method: str = "auto",
    runs: int = 10_000,
    seed: int = 0,
    out: str | Path | None = None,
    force: bool = False,
    client: Any = None,
    threads: int | None = None,
    progress: bool = True,
) -> Sweep:
    """An audit at every point of a grid. A point that fails is recorded, and the rest go on.

    Args:
        scenario: A scenario, a file, or the name of a built-in example.
        vary: For each name that `Scenario.set` takes, its values: any collection, or text such as
            "1,2,5", "0.2:3:100" (100 points) or "10:1e4:7:log".
        rules, strategies, given_type, method, runs, seed: As in `audit`. Every point has the same
            seed, so that differences between points are sharper than their standard errors.
        out: A folder for the table. Memory then stays flat, and a stopped sweep resumes.
        force: Replace another sweep, or another command's results, in that folder.
        client: A Dask client, or a scheduler's address, to work on instead of this machine.
        threads: How many of this machine's to use. The default is one for each core.
        progress: Show how much is left on standard error.
    """
    require_options(method, runs, seed, threads)
    if isinstance(scenario, str | Path):
        scenario = load(scenario)
    if not isinstance(scenario, Scenario):
        raise InputError(
            f"a sweep varies a scenario's named numbers, so it cannot take a "
            f"{type(scenario).__name__}. Use `load` or `from_formulas`."
        )
    grid = grid_of(scenario, vary)
    job = Job(scenario.set(), rules, strategies, given_type, method, int(runs), int(seed))
    axes = [{**axis._asdict(), "values": axis.values.tolist()} for axis in grid.axes]
    manifest = {"name": scenario.name, **job.description, "vary": axes}

    def fill(parts: Parts | dict[Span, pa.Table]) -> None:
        if not (left := spans_left(parts, grid.size)):
            return
        workers = Threads(job, grid, threads) if client is None else Cluster(job, grid, client)
        with closing(workers), Progress(grid, left, progress) as shown:
            for span, rows in completed(job, grid, left, workers):
                parts[span] = rows
                shown.advance(span)

    if out is None:
        parts: dict[Span, pa.Table] = {}
        fill(parts)
        return Sweep(manifest, grid, list(assembled(job, grid, parts)), scenario.notes)
    folder = SweepFolder(out, Guard("sweep", scenario.files, force))
    with folder.claimed(manifest):
        if not folder.is_finished(grid.size * len(job.pairings)):
            folder.check_table()
            folder.parts.drop_damaged(len(job.pairings))
            fill(folder.parts)
            folder.write_table(assembled(job, grid, folder.parts))
        folder.parts.discard()
    return Sweep(manifest, grid, folder.results.absolute(), scenario.notes)
