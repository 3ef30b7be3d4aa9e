"""How often a kinked fit's intervals cover the truth, and its test for gaming is right.

Run `python -m benchmarks.kinked_fit verdicts.csv`. Logs come from `peers.kinked_logs`. Each fit
starts far from the truth. Results are appended to the file, so a stopped run goes on where it was.
"""

import argparse
import csv
import itertools
import time
from pathlib import Path

import numpy as np
import pandas as pd

import inducement
from benchmarks.peers.kinked_logs import SCHEMES, log_of

SCENARIOS = Path(__file__).parents[1] / "tests" / "grid"
MISTAKES = {
    "noise falls by round": {"noise_by_round": 0.6},
    "noise varies by agent": {"noise_by_agent": 0.3},
    "heavy tails": {"degrees": 4},
    "cost varies by agent": {"cost_by_agent": 0.3},
    "types wander": {"drift": 0.3},
    "types revert": {"persistence": 0.9, "drift": 0.3},
    "common shifts": {"signal_shifts": 0.3, "type_shifts": 0.3},
    "skewed types": {"skew": 0.3},
}
MISTAKES["all at once"] = {key: x for each in MISTAKES.values() for key, x in each.items()}
TRUTHS = {"gamers": {}, "myopic": {}, "cost is fixed 25% off": {"cost": 1.25}, **MISTAKES}
"""All but the first are myopic."""


def far_start(name: str, seed: int) -> inducement.Scenario:
    """The scenario with its cost and noise off by a factor of 2 to 4, one way or the other."""
    scheme, rng = SCHEMES[name], np.random.default_rng(seed)
    cost, noise = rng.uniform(2, 4, 2) ** rng.choice([-1, 1], 2)
    changes = {f"signals.{scheme.signal}.noise_sd": scheme.noise * noise}
    return inducement.load(SCENARIOS / f"{name}.toml").set(
        changes | {scheme.cost_name: scheme.cost * cost}
    )


def trial(name: str, truth: str, agents: int, seed: int) -> dict[str, object]:
    """One log's row of results."""
    scheme, games, start = SCHEMES[name], truth == "gamers", time.process_time()
    log = log_of(name, agents, games, seed, **TRUTHS[truth])
    scenario, fix = far_start(name, seed), [scheme.cost_name] * ("cost" in TRUTHS[truth])
    scenario = scenario.set(dict.fromkeys(fix, scheme.cost))
    fit = inducement.fit(scenario, log, estimate="discount", fix=fix, rule=scheme.rule)
    row: dict[str, object] = {"scheme": name, "truth": truth, "agents": agents, "seed": seed}
    row["detected"] = bool(fit.gaming and fit.gaming.detected)
    for key, unknown, value in (
        ("cost", scheme.cost_name, scheme.cost),
        ("discount", "discount", scheme.discount * games),
    ):
        found = None if TRUTHS[truth] else fit.estimates[unknown]
        interval = found and found.interval
        row[f"{key} covered"] = int(interval[0] <= value <= interval[1]) if interval else ""
        row[f"{key} error"] = (found.value - value) / found.stderr if found and interval else ""
    ratio = fit.gaming.likelihood_ratio if fit.gaming else ""
    return row | {
        "ratio": ratio,
        "converged": fit.converged,
        "seconds": time.process_time() - start,
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.kinked_fit", description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--logs", type=int, default=100, help="of each scheme and truth")
    parser.add_argument("--agents", type=int, default=2000)
    parser.add_argument("--schemes", nargs="+", default=list(SCHEMES), choices=SCHEMES)
    parser.add_argument("--truths", nargs="+", default=list(TRUTHS), choices=TRUTHS)
    options = parser.parse_args()
    keys, path = ["scheme", "truth", "agents", "seed"], options.results
    done = set(pd.read_csv(path)[keys].itertuples(index=False)) if path.exists() else set()
    for seed, name, truth in itertools.product(
        range(options.logs), options.schemes, options.truths
    ):
        if (case := (name, truth, options.agents, seed)) not in done:
            row, is_new = trial(*case), not path.exists()
            with path.open("a", newline="") as file:
                csv.writer(file).writerows([row.keys()] * is_new + [row.values()])
    groups = pd.read_csv(path).groupby(keys[:3], sort=False)
    counts = groups[["detected", "cost covered", "discount covered", "converged"]].sum(min_count=1)
    print(counts.assign(logs=groups.size()).to_string())


if __name__ == "__main__":
    main()
