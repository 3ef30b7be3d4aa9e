"""A rule that is not linear, beside MABWiser."""

from collections.abc import Iterator

import numpy as np

import inducement
from benchmarks.measure import Line, race, require_close
from benchmarks.peers import mabwiser_ucb

RUNS, REPLAYED = 1000, 10


def ucb() -> Iterator[Line]:
    """MABWiser replays the types and noise of some of our runs, so it must find the same costs."""
    work, estimates = (
        "`ucb` with 16 arms, 1,000 runs × 1,000 rounds",
        np.linspace(-2, 4, 16).tolist(),
    )

    def audit(paths: int = 0) -> inducement.Audit:
        rule = inducement.rules.UCB(grid={"theta": estimates})
        return inducement.audit(
            rules=rule, strategies="myopic", method="simulate", runs=RUNS, paths=paths
        )

    runs = [run for _, run in audit(REPLAYED).paths.groupby("run")]
    draws = [(run.theta.iloc[0], (run.y - run.v).to_numpy()) for run in runs]
    ours, theirs = race(audit, lambda: [mabwiser_ucb.mean_cost(estimates, *each) for each in draws])
    require_close(work, [run.principal_cost.mean() for run in runs], theirs.answer, 1e-9)
    beside = f"MABWiser, timed on {REPLAYED} runs and scaled up"
    yield Line(work, beside, ours.seconds, theirs.seconds * RUNS / REPLAYED, at_least=2000)
