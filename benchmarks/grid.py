"""The grid solver: its speed beside textbook solvers, and whether its errors are honest."""

import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import inducement
from benchmarks.measure import Line, peak_gigabytes, python, race, require_close
from benchmarks.peers import one_sided_quota
from benchmarks.processes import BASELINE, COMMAND, import_jax
from inducement.spec.limits import DEFAULT_TOLERANCE
from tests.games import random_game

REFERENCES = Path(__file__).parents[1] / "tests" / "grid"
QUOTA = REFERENCES / "one-sided-quota.toml"
FIGURES = ["principal_cost", "agent_cost", "agent_gain", "extra_sales", "made_quota"]
EXAMPLES = ("sales-plan", "annual-quota", "medicare", "peak-rebate")

_FINEST = 6
"""Both peers first meet the tolerance here, where `DiscreteDP` needs 6 GB."""


def reference() -> tuple[np.ndarray, np.ndarray]:
    """The quota's figures from an independent solver, and how close to them a solver must come."""
    rows = json.loads(QUOTA.with_suffix(".json").read_text(encoding="utf-8"))
    table = np.array([[row[figure] for figure in FIGURES] for row in rows])
    scales = np.append(np.ptp(table[:, 0]), abs(table[:, 1:]).max(axis=0))
    return table, scales * [0.02, 0.01, 0.02, 0.01, 0.01]


def _coarsest(solver: Callable[[int], np.ndarray]) -> tuple[int, str]:
    table, tolerance = reference()
    for fineness in range(2, _FINEST + 1, 2):
        if (abs(solver(fineness) - table) <= tolerance).all():
            return fineness, ""
    return fineness, ", which is still too coarse"


def _audit(tolerance: float) -> np.ndarray:
    return inducement.audit(QUOTA, tolerance=tolerance, progress=False).table[FIGURES].to_numpy()


def speed() -> Iterator[Line]:
    work = "Audit of a one-sided quota, 8 rows"
    for name, solver, target in (
        ("Nested `vmap` in JAX", one_sided_quota.nested_vmap, 30),
        ("QuantEcon's `DiscreteDP` with its set-up", one_sided_quota.discrete_dp, 10),
    ):
        fineness, remark = _coarsest(solver)
        default, coarsest, theirs = race(
            lambda: _audit(DEFAULT_TOLERANCE),
            lambda: _audit(0.5),
            lambda solver=solver, fineness=fineness: solver(fineness),
        )
        beside = f"{name}, on {16 * fineness + 1}² states{remark}"
        for setting, ours in (("default tolerance", default), ("coarsest grids", coarsest)):
            require_close(work, ours.answer, *reference())
            yield Line(f"{work}, {setting}", beside, ours.seconds, theirs.seconds, at_least=target)


def commands() -> Iterator[Line]:
    with TemporaryDirectory() as folder:
        for source, target in ((QUOTA, 4), *((name, 30) for name in EXAMPLES)):
            work = f"`inducement audit {Path(source).stem}`"
            baseline, ours = race(
                import_jax, lambda x=source: python(*COMMAND, "audit", x, cache=folder)
            )
            yield Line(
                f"{work}, later runs", BASELINE, ours.seconds, baseline.seconds, at_most=target
            )
            memory = peak_gigabytes(*COMMAND, "audit", source)
            yield Line(f"{work}, memory", "The limit", memory, 4, at_most=1, unit="GB")


def _missed(rows: list, truths: list) -> list[bool]:
    """For each figure with an error, whether the truth is outside it."""
    pairs = zip(rows, truths, strict=True)
    return [
        abs(row.values[name] - truth.values[name]) > error + truth.errors.get(name, 0.0)
        for row, truth in pairs
        for name, error in row.errors.items()
        if error and truth.is_bounded
    ]


def _coverage(work: str, missed: list[bool]) -> Line:
    work = f"{work}: share of {len(missed):,} figures outside their error"
    return Line(work, "One in ten", 100 * np.mean(missed), 10, at_most=1, unit="%")


def errors() -> Iterator[Line]:
    players = {
        "rules": [inducement.rules.Smoothing(rate=0.4)],
        "strategies": [
            inducement.strategies.Myopic(),
            inducement.strategies.ForwardLooking(discount=0.9),
        ],
    }
    missed = []
    for seed, shape in itertools.product(range(20), [(1, 1, 1, 1), (1, 2, 2, 3), (2, 2, 2, 2)]):
        game = random_game(seed, shape, horizon=6, scheme=True, risk_aversion=0.03 * (seed % 2))
        grid, exact = (inducement.audit(game, method=x, **players).rows for x in ("grid", "exact"))
        if [row.is_bounded for row in grid] != [row.is_bounded for row in exact]:
            raise SystemExit(f"The solvers disagree on whether game {seed} {shape} is bounded.")
        missed += _missed(grid, exact)
    yield _coverage("60 random quadratic games, half with risk, against the exact solver", missed)
    missed = []
    for name in ("one-sided-quota", "sandbagging", "quitting"):
        path = REFERENCES / f"{name}.toml"
        fine = inducement.audit(path, tolerance=0.002, seed=100, progress=False).rows
        for seed in range(5):
            missed += _missed(inducement.audit(path, seed=seed, progress=False).rows, fine)
    yield _coverage("Three kinked games on five seeds, against a fifth of the tolerance", missed)
