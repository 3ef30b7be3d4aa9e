"""Timing two things side by side, and the line of the table that results."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_SECONDS_EACH = 1.5
_MOST_REPEATS = 15


class Line(NamedTuple):
    """Our figure beside another. `at_least` bounds theirs ÷ ours; `at_most`, ours ÷ theirs."""

    work: str
    beside: str
    ours: float
    theirs: float
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "s"

    def cells(self) -> list[str]:
        if self.at_least is not None:
            ratio = self.theirs / self.ours
            verdict = [f"{_short(ratio)}× faster", f"≥ {self.at_least:,g}×"]
            met = ratio >= self.at_least
        elif self.at_most is not None:
            ratio = self.ours / self.theirs
            verdict = [f"{_short(ratio)}× as much", f"≤ {self.at_most:g}×"]
            met = ratio <= self.at_most
        else:
            verdict, met = [f"{_short(self.ours / self.theirs)}× as much", ""], None
        amounts = [self._amount(self.ours), self._amount(self.theirs)]
        status = "" if met is None else "met" if met else "**missed**"
        return [self.work, self.beside, *amounts, *verdict, status]

    def _amount(self, value: float) -> str:
        if self.unit == "s" and value < 1:
            return f"{_short(1000 * value)} ms"
        return f"{_short(value)} {self.unit}"


HEADERS = ("Work", "Beside", "Ours", "Theirs", "Ratio", "Target", "")


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


class Timed(NamedTuple):
    seconds: float
    answer: Any


def race(*jobs: Callable[[], Any]) -> list[Timed]:
    """Each job's best time, after one call to warm it up.

    The jobs take turns, so a busy spell on the machine slows them all. Each runs at least twice.
    """
    answers = [job() for job in jobs]
    times: list[list[float]] = [[] for _ in jobs]
    for turn in range(_MOST_REPEATS):
        for job, taken in zip(jobs, times, strict=True):
            if turn < 2 or sum(taken) < _SECONDS_EACH:
                start = time.perf_counter()
                job()
                taken.append(time.perf_counter() - start)
    return [Timed(min(taken), answer) for taken, answer in zip(times, answers, strict=True)]


def require_close(work: str, ours: Any, theirs: Any, tolerance: Any) -> None:
    """Stop unless both sides found the same thing, to within an absolute tolerance."""
    if not np.all(abs(np.asarray(ours) - np.asarray(theirs)) <= tolerance):
        raise SystemExit(f"{work}: the answers disagree.\nOurs: {ours}\nTheirs: {theirs}")


def python(
    *arguments: object, cache: object = "", status: int = 0, limit: float | None = None
) -> str:
    """The standard output of a new Python process, whose compiled programs are kept in `cache`."""
    inherited = {name: x for name, x in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    ended = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=inherited | {"INDUCEMENT_CACHE": str(cache)},
        capture_output=True,
        text=True,
        timeout=limit,
    )
    if ended.returncode != status:
        raise SystemExit(f"{arguments} ended with status {ended.returncode}.\n{ended.stderr}")
    return ended.stdout


# A child starts with its parent's high-water mark, so a small process has to stand between.
_PEAK = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak if sys.platform == "darwin" else 1024 * peak)
"""


def peak_gigabytes(*arguments: object) -> float:
    """The most memory that a new Python process ever holds."""
    return int(python("-c", _PEAK, *arguments)) / 1e9
