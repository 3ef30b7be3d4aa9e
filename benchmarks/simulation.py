"""Simulation, beside simulators written for the paper's game alone."""

from collections.abc import Iterator

import numpy as np

import inducement
from benchmarks.measure import Line, race, require_close
from benchmarks.peers import simulators

RUNS, ROUNDS = 10_000, 5_000


def _simulate(rules: object, strategies: object) -> inducement.Audit:
    scenario = inducement.load("prototype", {"principal.rules.etc.explore": 64}, horizon=ROUNDS)
    return inducement.audit(
        scenario, rules=rules, strategies=strategies, method="simulate", runs=RUNS
    )


def require_alike(work: str, audit: inducement.Audit, theirs: list[np.ndarray]) -> None:
    """Stop unless both costs agree within five standard errors. Theirs are by cost, then run."""
    table, costs, runs = audit.table, ["principal_cost", "agent_cost"], np.array(theirs)
    our_error = table[[f"{name}_stderr" for name in costs]].to_numpy()
    error = np.hypot(our_error, runs.std(axis=2) / runs.shape[2] ** 0.5)
    require_close(work, table[costs], runs.mean(axis=2), 5 * error)


def one_pairing() -> Iterator[Line]:
    work = "Simulation of one pairing, 10,000 runs × 5,000 rounds"
    ours, *peers = race(
        lambda: _simulate("bayes", "myopic"),
        lambda: simulators.with_numpy(RUNS, ROUNDS),
        lambda: simulators.with_scan(RUNS, ROUNDS),
    )
    for name, theirs in zip(
        ["NumPy, vectorised over runs", "a plain `lax.scan`"], peers, strict=True
    ):
        require_alike(work, ours.answer, [theirs.answer])
        yield Line(work, name, ours.seconds, theirs.seconds, at_least=4)


def eight_pairings() -> Iterator[Line]:
    work, t = "Simulation of 8 pairings, at the same size", np.arange(1, ROUNDS + 1)
    publishes = {"fixed": t < 0, "etc": t == 64, "bayes": t > 0, "doubling": t & (t - 1) == 0}
    posing = {"myopic": 0, "mimic": 64}
    ours, theirs = race(
        lambda: _simulate(list(publishes), list(posing)),
        lambda: [
            simulators.with_numba(RUNS, schedule, rounds)
            for schedule in publishes.values()
            for rounds in posing.values()
        ],
    )
    require_alike(work, ours.answer, theirs.answer)
    beside = "a 2-thread Numba kernel for this game, once per pairing"
    yield Line(work, beside, ours.seconds, theirs.seconds, at_least=2)
