"""Ten times the work beside the work itself, in time and in memory."""

from collections.abc import Callable, Iterator
from tempfile import TemporaryDirectory

import inducement
from benchmarks.exact import PAIRING
from benchmarks.measure import Line, peak_gigabytes, race
from benchmarks.processes import COMMAND

_ABOUT_TEN = 11


def _tenfold(work: str, job: Callable[[int], object], size: int) -> Line:
    large, small = race(lambda: job(10 * size), lambda: job(size))
    beside = f"the same with {size:,}"
    return Line(work.format(10 * size), beside, large.seconds, small.seconds, at_most=_ABOUT_TEN)


def time_taken() -> Iterator[Line]:
    yield _tenfold(
        "Exact audit of {:,} rounds",
        lambda rounds: inducement.audit(inducement.load(horizon=rounds), **PAIRING),
        100_000,
    )
    yield _tenfold(
        "Simulation of {:,} runs",
        lambda runs: inducement.audit(method="simulate", runs=runs, **PAIRING),
        10_000,
    )
    yield _tenfold(
        "Sweep of {:,} games",
        lambda points: inducement.sweep(
            "prototype", {"beta": f"0.2:3:{points}"}, progress=False, **PAIRING
        ),
        1_000,
    )


def _sweep_peak(points: int) -> float:
    with TemporaryDirectory() as folder:
        grid = ("--set", "horizon=20", "--vary", f"beta=0.2:3:{points}")
        return peak_gigabytes(*COMMAND, "sweep", "prototype", *grid, "--out", folder)


def memory() -> Iterator[Line]:
    peak = peak_gigabytes(*COMMAND, "audit", "--set", "horizon=10_000_000")
    work = "Peak memory of `inducement audit`, T = 10,000,000"
    yield Line(work, "the limit", peak, 2, at_most=1, unit="GB")
    large, small = _sweep_peak(200_000), _sweep_peak(20_000)
    work = "Peak memory of `inducement sweep`, 200,000 games of 16 rows"
    yield Line(work, "the same with 20,000", large, small, at_most=1.25, unit="GB")
