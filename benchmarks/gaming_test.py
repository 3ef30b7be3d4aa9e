"""How often the test for gaming accuses myopic agents, and how often it catches gamers.

Run `python -m benchmarks.gaming_test RESULTS.csv`. Each verdict is appended as it comes, and a
second run carries on from there. The logs are of the paper's game, made here with NumPy alone.
"""

import argparse
import csv
import zlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import inducement
from inducement.fitting.kalman.evidence import verdict_from
from inducement.fitting.kalman.gaming import tolerant_fit, why_untestable
from inducement.fitting.kalman.myopic_fit import kalman_log, myopic_maximum
from inducement.fitting.request import fit_request
from inducement.numerics.machine import one_blas_thread

ROUNDS, BETA, EXPLORE = 20, 1.5, 5
SLOPE = (1 - BETA) / BETA
RESPONSE = BETA / (BETA**2 + 1)
"""A myopic agent's action is RESPONSE·(θ − offset)."""
_SHARE = 1 - (1 + SLOPE) * RESPONSE
_PAID = SLOPE * RESPONSE
OFFSET = (_SHARE**2 - 2 * _PAID * (1 - _PAID) + BETA * RESPONSE**2) / (
    _SHARE**2 + 2 * (1 - _PAID) ** 2 + BETA * RESPONSE**2
)
"""The offset is OFFSET times the published estimate."""
PUBLISHES_AFTER = {"bayes": range(1, ROUNDS), "doubling": (1, 2, 4, 8, 16), "etc": (EXPLORE,)}
SCENARIO = inducement.load("prototype", horizon=ROUNDS).set(
    {"principal.rules.etc.explore": EXPLORE}
)


class World(NamedTuple):
    """The truth behind a log. The scenario has the defaults."""

    rule: str = "bayes"
    discount: float = 0.0
    noise: tuple[float, float] = (1.0, 1.0)
    """Its sd in the first and the last round."""
    noise_spread: float = 0.0
    """The sd among agents of the logarithm of their noise's sd."""
    heavy_tails: bool = False
    cost: float = 1.0
    cost_spread: float = 0.0
    """The sd among agents of the logarithm of their cost of effort."""
    persistence: float = 1.0
    drift: float = 0.0
    lost: float = 0.0
    """The share of rows that are missing from the log, although the rule saw them."""


_ALL = World("bayes", 0, (1.1, 0.9), 0.4, True, 1.25, 0.25, 0.95, 0.2)
MYOPIC = {
    "No mistake": World(),
    "Noise falls by round": World(noise=(1.1, 0.9)),
    "Noise varies by agent": World(noise_spread=0.5),
    "Heavy tails": World(heavy_tails=True),
    "Effort costs 25% more": World(cost=1.25),
    "Effort costs 25% less": World(cost=0.75),
    "Effort cost varies by agent": World(cost_spread=0.4),
    "Types wander": World(drift=0.2),
    "Types revert": World(persistence=0.85, drift=0.2),
    "Types converge slowly, with little drift": World(persistence=0.95, drift=0.1),
    "All at once": _ALL,
    "All at once, under doubling": _ALL._replace(rule="doubling"),
}
GAMING = {
    **{f"Gaming {rule}": World(rule, 0.99) for rule in PUBLISHES_AFTER},
    "Gaming bayes, with all but drift": _ALL._replace(discount=0.99, persistence=1.0, drift=0.0),
}


def _gain(t: int) -> float:
    """The weight of round t's reading in the filter's mean. Rounds count from zero."""
    return RESPONSE**2 / (1 + (t + 1) * RESPONSE**2)


def _policies(world: World, costs: np.ndarray) -> list[np.ndarray]:
    """By round and agent, the best action as a row on (1, θ, the filter's mean, the estimate)."""
    one, theta, mean, published, action = np.eye(5)
    shortfall = theta - OFFSET * published - (1 + SLOPE) * action
    now = np.outer(shortfall, shortfall) + costs[:, None, None] * np.outer(action, action)
    future, policies = np.zeros((len(costs), 4, 4)), []
    for t in reversed(range(ROUNDS)):
        learnt = mean + _gain(t) * (action / RESPONSE + OFFSET * published - mean)
        shown = learnt if t + 1 in PUBLISHES_AFTER[world.rule] else published
        move = np.stack([one, one + world.persistence * (theta - one), learnt, shown])
        total = now + world.discount * move.T @ future @ move
        policies.append(-total[:, 4, :4] / total[:, 4, 4:])
        future = total[:, :4, :4] + total[:, :4, 4:] * policies[-1][:, None]
    return policies[::-1]


def made_log(world: World, agents: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, agents, zlib.crc32(repr(world).encode())])
    costs = world.cost * rng.lognormal(0, world.cost_spread, agents)
    sds = np.outer(np.linspace(*world.noise, ROUNDS), rng.lognormal(0, world.noise_spread, agents))
    shocks = (
        rng.standard_t(3, sds.shape) / 3**0.5 if world.heavy_tails else rng.normal(size=sds.shape)
    )
    theta, mean, published = rng.normal(1, 1, agents), np.ones(agents), np.ones(agents)
    signals, actions = np.empty((2, ROUNDS, agents))
    for t, policy in enumerate(_policies(world, costs)):
        state = np.c_[np.ones(agents), theta, mean, published]
        signals[t] = (policy * state).sum(axis=1) + sds[t] * shocks[t]
        actions[t] = OFFSET * published + SLOPE * signals[t]
        mean = mean + _gain(t) * (signals[t] / RESPONSE + OFFSET * published - mean)
        published = mean if t + 1 in PUBLISHES_AFTER[world.rule] else published
        theta = 1 + world.persistence * (theta - 1) + world.drift * rng.normal(size=agents)
    round_, agent = np.indices(signals.shape)
    columns = {"agent": agent, "round": round_ + 1, "y": signals, "u": actions}
    log = pd.DataFrame({name: each.T.ravel() for name, each in columns.items()})
    return log[rng.random(len(log)) >= world.lost]


def is_accused(log: pd.DataFrame, rule: str) -> tuple[bool, float]:
    """`fit`'s verdict and p-value, without the time that its estimates and intervals take."""
    request = fit_request(SCENARIO, log, ["discount"], rule=rule)
    fit = kalman_log(request)
    best = myopic_maximum(request, fit)
    if why_untestable(fit, best.point):
        return False, 1.0
    verdict = verdict_from(tolerant_fit(fit, best.point))
    return verdict.detected, verdict.p_value


@one_blas_thread()
def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gaming_test", description=__doc__)
    parser.add_argument("results", type=Path, help="The CSV file of verdicts.")
    parser.add_argument("--logs", type=int, default=200, help="For each case and size.")
    parser.add_argument("--agents", type=int, nargs="+", default=[500, 5000])
    given, verdicts = parser.parse_args(), defaultdict(dict)
    with given.results.open("a+", newline="", buffering=1) as file:
        file.seek(0)
        for name, agents, seed, accused, _ in csv.reader(file):
            verdicts[name, int(agents)][int(seed)] = accused == "True"
        cases = [(name, agents) for name in MYOPIC for agents in given.agents]
        cases += [(name, min(given.agents)) for name in GAMING]
        for seed in range(given.logs):
            for name, agents in cases:
                if seed not in verdicts[name, agents]:
                    world = (MYOPIC | GAMING)[name]
                    accused, p_value = is_accused(made_log(world, agents, seed), world.rule)
                    verdicts[name, agents][seed] = accused
                    csv.writer(file).writerow([name, agents, seed, accused, p_value])
    print("| Truth |", *(f"Accused, of {agents:,} agents |" for agents in given.agents))
    print("|---|" + "---|" * len(given.agents))
    for name in MYOPIC | GAMING:
        found = [verdicts[name, agents].values() for agents in given.agents]
        print(f"| {name} |", *(f"{sum(x)} of {len(x)} logs |" if x else "|" for x in found))


if __name__ == "__main__":
    main()
