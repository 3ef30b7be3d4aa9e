"""The machine's cores and memory."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from inducement.numerics import container
from inducement.spec.errors import InputError

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_ALWAYS_FITS = 2**28


def cores() -> int:
    """How many cores this process may use, within any container's quota."""
    return math.ceil(min(_visible_cores(), container.cpu_quota()))


def _visible_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def fit_libraries_to_quota() -> None:
    """Size the thread pools of XLA, BLAS and Arrow, which count cores and ignore a quota.

    This is process-wide, and must come before they are imported.
    """
    if (allowed := cores()) < _visible_cores():
        for variable in ("PJRT_NPROC", "OMP_NUM_THREADS"):
            os.environ.setdefault(variable, str(allowed))


def in_threads(
    work: Callable[[Job], Outcome], jobs: Iterable[Job], threads: int
) -> Iterator[Outcome]:
    """`map` over a pool of threads, in order. An error or interrupt cancels the waiting jobs."""
    if threads <= 1:
        yield from map(work, jobs)
        return
    from concurrent.futures import ThreadPoolExecutor  # `--help` imports this module.

    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(work, jobs)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS threads wait on each other in many small calls, up to 100-fold on a busy machine.

    The limit is process-wide, so the last block to end restores what the first one found.
    """
    from threadpoolctl import ThreadpoolController

    controller = ThreadpoolController()

    def release() -> None:
        """Only the thread that last set a limit may set another, until it ends a `with` block."""
        with controller.limit():
            pass

    with _blas_lock:
        _blas_limits.append(controller.limit(limits=1, user_api="blas"))
        release()
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()
            release()


def require_memory(needed: float, job: str, remedy: str) -> None:
    """Refuse a job that needs more bytes than the machine, or its container, has free."""
    if needed < _ALWAYS_FITS:
        return
    import psutil

    free = min(psutil.virtual_memory().available, container.memory_left())
    if needed > free:
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {remedy}"
        )
