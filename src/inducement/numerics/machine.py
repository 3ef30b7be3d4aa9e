"""The machine's cores and memory."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from inducement.spec.errors import InputError

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_ALWAYS_FITS = 2**28
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def cores() -> int:
    """How many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_threads(
    work: Callable[[Job], Outcome], jobs: Iterable[Job], threads: int
) -> Iterator[Outcome]:
    """`map` over a pool of threads, in order. An error or interrupt cancels the waiting jobs."""
    if threads <= 1:
        yield from map(work, jobs)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(work, jobs)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def require_memory(needed: float, job: str, remedy: str) -> None:
    """Refuse a job that needs more bytes than the machine has free."""
    if needed < _ALWAYS_FITS:
        return
    import psutil

    free = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        free = min(free, int(limit))
    if needed > free:
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {remedy}"
        )
