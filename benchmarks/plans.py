"""A kinked plan beside a dense sweep of the same numbers: its time, and its share of the gain."""

import time
from collections.abc import Iterator

import numpy as np

import inducement
from benchmarks.grid import QUOTA
from benchmarks.measure import Line

_RANGES = {"lump": (7.5, 30), "commission": (0.1, 0.4), "principal.rules.slow.rate": (0, 1)}
_STEPS = 9


def kinked_plan() -> Iterator[Line]:
    """The agent has an outside cost of 0, so both must keep 95% of agents."""
    scenario = inducement.load(QUOTA, {"agent.outside_cost": 0})
    players = {"rules": "slow", "strategies": "patient"}
    inducement.audit(scenario, **players, progress=False)  # Neither side is charged for compiling.
    start = time.process_time()
    design = inducement.design(scenario, "patient", rules="slow", vary=_RANGES)
    ours, start = time.process_time() - start, time.process_time()
    values = {name: np.linspace(*ends, _STEPS).tolist() for name, ends in _RANGES.items()}
    table = inducement.sweep(scenario, values, **players, progress=False).table
    theirs = time.process_time() - start
    today = design.today.score.principal_cost
    best = table[table.quit_share <= 0.05].principal_cost.min()
    work, beside = "A plan for a one-sided quota", f"A sweep of {len(table):,} points"
    yield Line(f"{work}, with its stress test, CPU time", beside, ours, theirs, at_least=10)
    missed = 100 * max(design.plan.score.principal_cost - best, 0) / (today - best)
    yield Line(
        f"{work}: share of the sweep's gain that it misses",
        "The limit",
        missed,
        1,
        at_most=1,
        unit="%",
    )
