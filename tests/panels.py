"""Logs that the tests of `fit` and `next` share."""

import tomllib

import numpy as np
import pandas as pd

import inducement
from inducement.strategies import ForwardLooking

PIECE_RATE = """\
# Workers choose how many tasks to do at a posted wage.
horizon = 8

[parameters]
k = 1  # Tasks for each unit of wage.

[types]
theta = { mean = 0, sd = 1 }  # Tasks at no wage.

[signals]
done = { value = "tasks", noise_sd = 1 }

[principal]
actions = ["wage"]
cost = "wage^2 - tasks"
slope = 0

[agent]
actions = ["tasks"]
cost = "(tasks - theta)^2/(2*k) - wage*tasks"
"""


def piece_rate(**changes):
    return inducement.from_formulas(**tomllib.loads(PIECE_RATE)).set(changes)


def piece_rate_log(seed, agents=60, rounds=6, kept=0.8, trend=0.0, drift=0.0, sd=20.0):
    """Drawn by hand with k = 150, a mean of 30 and noise of 10. Rows are shuffled and some lost."""
    rng = np.random.default_rng(seed)
    wage = rng.uniform(0.05, 0.4, (agents, rounds))
    steps = drift * rng.normal(size=wage.shape) * (np.arange(rounds) > 0)
    theta = rng.normal(30, sd, (agents, 1)) + trend * np.arange(rounds) + steps.cumsum(axis=1)
    agent, round_ = np.indices(wage.shape).reshape(2, -1)
    done = theta + 150 * wage + 10 * rng.normal(size=wage.shape)
    log = pd.DataFrame({"agent": agent, "round": round_ + 1, "done": done.ravel()})
    return log.assign(wage=wage.ravel()).sample(frac=kept, random_state=seed % 2**32)


def simulated(scenario, rule, discount=0.0, runs=500, seed=0):
    """A simulated audit that keeps every run."""
    return inducement.audit(
        scenario,
        rules=[rule],
        strategies=[ForwardLooking(discount=discount) if discount else "myopic"],
        method="simulate",
        runs=runs,
        paths=runs,
        seed=seed,
    )


def with_holes(log, seed, columns, lost=0.15, blank=0.1):
    """The log with some rows lost and some cells blank. Its first and last rounds stay."""
    rng = np.random.default_rng(seed)
    log = log[(rng.random(len(log)) > lost) | (log["agent"] == log["agent"].iloc[0])].copy()
    for column in columns:
        log.loc[rng.random(len(log)) < blank, column] = np.nan
    return log


def values_of(fit):
    return {name: each.value for name, each in fit.estimates.items()}
