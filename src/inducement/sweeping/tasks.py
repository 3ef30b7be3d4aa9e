"""Cutting the work that is left into tasks, and keeping a pool of workers busy with them."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from inducement.files.sweeps import Span
from inducement.numerics.machine import cores, require_memory
from inducement.solvers.exact.pairings import pass_bytes
from inducement.spec.errors import InputError
from inducement.sweeping.batch import FEWEST_POINTS, Shape, batch_rows, shape_for
from inducement.sweeping.grid import Points, SweepGrid, point_at
from inducement.sweeping.job import SweepJob, stacked

_SECONDS_PER_TASK = 0.5
_MOST_SINGLE_AUDITS = 32


class Task(NamedTuple):
    span: Span
    points: Points
    shape: Shape | None
    """None if the points are audited one by one."""


class Done(NamedTuple):
    rows: pa.Table
    seconds: float


def perform(job: SweepJob, task: Task, threads: int = 1) -> Done:
    """The rows of a task's points, in order."""
    began = time.perf_counter()
    if task.shape is not None:
        rows = batch_rows(job, task.shape, task.points)
    else:
        count = task.span.stop - task.span.start
        rows = stacked([job.rows_at(point_at(task.points, i), threads) for i in range(count)])
    return Done(rows.combine_chunks(), time.perf_counter() - began)


class Workers(Protocol):
    def count(self) -> int:
        """How many tasks can run at once."""

    def submit(self, task: Task) -> Future[Done]: ...

    def result(self, future: Future[Done]) -> Done | None:
        """What a finished task gave, or None if it killed every worker that tried it."""

    def close(self) -> None: ...


class Threads:
    """This machine's cores. Compiled programs release Python's lock, and all threads share them."""

    def __init__(self, job: SweepJob, grid: SweepGrid, threads: int | None) -> None:
        threads = threads or cores()
        self._job, self._count = job, _that_fit(job, grid, min(threads, grid.size))
        self._threads_each = threads // min(threads, grid.size)
        self._pool = ThreadPoolExecutor(self._count)

    def count(self) -> int:
        return self._count

    def submit(self, task: Task) -> Future[Done]:
        return self._pool.submit(perform, self._job, task, self._threads_each)

    def result(self, future: Future[Done]) -> Done:
        return future.result()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


def _that_fit(job: SweepJob, grid: SweepGrid, threads: int) -> int:
    """How many of the largest audits memory can hold at once, with room to spare."""
    counts = {axis.name: axis.values.max() for axis in grid.axes if axis.values.dtype.kind == "i"}
    try:
        case = job.case_at(counts) if counts else job.case
    except InputError:
        case = job.case
    curves = case.game.plausible is not None
    each = max(
        pass_bytes(case.game, rule.memory_size(case.game), curves) for rule in case.rules.values()
    )
    while threads > 1:
        try:
            require_memory(4 * threads * each, "", "")
            break
        except InputError:
            threads //= 2
    return threads


class TaskPlanner:
    """Makes tasks as they are wanted.

    A batch always holds the same points, so that its rounding is the same. Single audits do not
    affect each other, so their tasks are sized by how long the last one took.
    """

    def __init__(self, job: SweepJob, grid: SweepGrid) -> None:
        self._job, self._grid = job, grid
        self._effort_per_task = 0.0

    def tasks(self, spans: Iterable[Span]) -> Iterator[Task]:
        grid = self._grid
        stride = grid.points_per_shape if grid.points_per_shape >= FEWEST_POINTS else grid.size
        known, shape = None, None
        for start, end in spans:
            while start < end:
                first = start - start % stride
                if first != known:
                    known, shape = first, self._shape_at(first)
                stop = min(end, first + stride)
                if shape is not None:
                    stop = min(stop, start + shape.lanes - (start - first) % shape.lanes)
                else:
                    efforts = grid.efforts(start, min(stop, start + _MOST_SINGLE_AUDITS))
                    stop = start + max(1, int(np.sum(efforts.cumsum() <= self._effort_per_task)))
                yield self.task(Span(start, stop), shape)
                start = stop

    def task(self, span: Span, shape: Shape | None = None) -> Task:
        return Task(span, self._grid.points(*span), shape)

    def learn(self, task: Task, seconds: float) -> None:
        effort = self._grid.efforts(*task.span).sum()
        # Points that fail at once say little of the others, so tasks grow only gradually.
        self._effort_per_task = effort * min(_SECONDS_PER_TASK / max(seconds, 1e-9), 2)

    def _shape_at(self, place: int) -> Shape | None:
        point = point_at(self._grid.points(place, place + 1), 0)
        batched = [axis.name for axis in self._grid.axes if axis.batched]
        fixed = {name: value for name, value in point.items() if name not in batched}
        return shape_for(self._job, fixed, batched, self._grid.points_per_shape)


def completed(
    job: SweepJob, grid: SweepGrid, spans: Iterable[Span], workers: Workers
) -> Iterator[tuple[Span, pa.Table]]:
    """The rows of every stretch of work, as each is finished. Few tasks exist at any time."""
    planner = TaskPlanner(job, grid)
    waiting, suspects = planner.tasks(spans), deque[Task]()
    running: dict[Future[Done], Task] = {}
    on_trial = None
    while True:
        # A dying worker takes its queued tasks with it, so one is blamed only after running alone.
        if suspects and not running:
            on_trial = workers.submit(suspects[0])
            running[on_trial] = suspects[0]
        while not suspects and len(running) < 2 * workers.count() and (task := next(waiting, None)):
            running[workers.submit(task)] = task
        if not running:
            return
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            task, done = running.pop(future), workers.result(future)
            if future is on_trial:
                suspects.popleft()
            if done is not None:
                planner.learn(task, done.seconds)
                yield task.span, done.rows
            elif future is not on_trial:
                suspects.append(task)
            elif task.span.stop - task.span.start > 1:
                suspects.extend(planner.task(Span(i, i + 1)) for i in range(*task.span))
            else:
                reason = "every worker that tried this point died. Give them more memory."
                yield task.span, job.failed(reason)
