"""The sweep's entry point."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from inducement.cases.case import LineUp
from inducement.files.guard import Guard
from inducement.files.scenario import Scenario, load
from inducement.files.sweeps import SweepFolder
from inducement.report.messages import say
from inducement.report.sweep.progress import Progress
from inducement.report.sweep.result import Sweep
from inducement.simulate.simulation import Sampling
from inducement.solvers.choice import require_options
from inducement.solvers.interface import Accuracy
from inducement.spec.errors import InputError
from inducement.spec.limits import DEFAULT_TOLERANCE
from inducement.sweeping.cluster import Cluster
from inducement.sweeping.grid import grid_of
from inducement.sweeping.job import SweepJob
from inducement.sweeping.run import run_sweep
from inducement.sweeping.tasks import Threads, Workers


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
    tolerance: float = DEFAULT_TOLERANCE,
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
        rules: As in `audit`.
        strategies: As in `audit`.
        given_type: As in `audit`.
        method: As in `audit`.
        runs: As in `audit`.
        seed: Every point has this one, so that differences between points are sharper than their
            standard errors.
        tolerance: As in `audit`.
        out: A folder for the table. Memory then stays flat, and a stopped sweep resumes.
        force: Replace another sweep, or another command's results, in that folder.
        client: A Dask client, or a scheduler's address, to work on instead of this machine.
        threads: How many of this machine's to use. The default is one for each core.
        progress: Show how much is left on standard error.

    Returns:
        A row for each point, rule and strategy, with findings and figures.

    Example:
        >>> inducement.sweep("prototype", {"beta": [1, 2]}, rules=["bayes"]).row_count
        8
    """
    accuracy = Accuracy(method, Sampling(runs, seed, threads=threads), tolerance)
    require_options(accuracy)
    if isinstance(scenario, str | Path):
        scenario = load(scenario)
    if not isinstance(scenario, Scenario):
        raise InputError(
            f"a sweep varies a scenario's named numbers, so it cannot take a "
            f"{type(scenario).__name__}. Use `load` or `from_formulas`."
        )
    grid = grid_of(scenario, vary)
    options = (method, int(runs), int(seed), float(tolerance))
    job = SweepJob(scenario.set(), rules, strategies, given_type, *options)

    def start_workers(job: SweepJob) -> Workers:
        return Threads(job, grid, threads) if client is None else Cluster(job, grid, client, say)

    folder = None if out is None else SweepFolder(out, Guard("sweep", scenario.files, force))
    watch = partial(Progress, grid, shown=progress)
    return Sweep.of(run_sweep(job, grid, start_workers, watch, folder))
