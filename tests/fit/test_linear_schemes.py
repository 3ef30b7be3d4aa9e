"""Fits of linear schemes with arms, conditions, stocks, starts and sizes."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from panels import values_of
from scipy.stats import multivariate_normal

import inducement
from inducement.fitting.kalman.myopic_fit import kalman_log
from inducement.fitting.request import fit_request
from inducement.strategies import ForwardLooking

ROUNDS = 6
WORKSHOP = inducement.from_formulas(
    **tomllib.loads("""
        horizon = 5
        history = 1
        parameters = { cost = 2.0, warmth = 0.3, wear = 0.5 }
        types.skill = { mean = 4, sd = 1, drift_sd = 0.3, persistence = 0.9, trend = 0.1 }
        signals.made = { value = "skill + effort + warmth*heat + season - 0.4*tired", noise_sd = 0.7 }
        [conditions]
        rush = { chance = 0.4, notice = 1 }
        season = { cycle = [0, 0.5, 1] }
        heat = { mean = 1, sd = 1, persistence = 0.5, notice = 1 }
        [stocks]
        tired = { start = 0.5, next = "wear*tired + 0.3*effort + 0.1*pay" }
        total = { start = 1, next = "0.5*total + made" }
        [principal]
        actions = ["pay"]
        cost = "pay - made"
        contract.pay = "(1 + rush)*(made - skill) + 0.1*total + 0.2*heat"
        rules.fast = { kind = "smoothing", rate = 0.5, of = { skill = "made" } }
        rules.slow = { kind = "smoothing", rate = 0.1, of = { skill = "made" } }
        [agent]
        actions = ["effort"]
        cost = "cost*effort^2/2 + 0.05*pay^2 - pay"
    """)
)
RATES = {"fast": 0.5, "slow": 0.1}


def workshop_pushes(rule, discount):
    game = WORKSHOP.game
    return ForwardLooking(discount=discount).build(game, WORKSHOP.rules[rule].build(game)).pushes


def workshop_run(rule, pushes, rush, heat, shocks):
    """One agent's signals, written out by hand. The shocks are the type's, then the noise."""
    gap, tired, total, learnt, made = shocks[0], 0.5, 1.0, 0.0, []
    for t in range(ROUNDS):
        mean, slope = 4 + 0.1 * t, 1 + rush[t]
        offset = -slope * (mean + learnt) + 0.1 * total + 0.2 * heat[t]
        idle = mean + gap + 0.3 * heat[t] + t % 3 / 2 - 0.4 * tired
        effort = slope * (1 - 0.1 * (offset + slope * idle)) / (2 + 0.1 * slope**2)
        state = [1, gap, heat[t], heat[t + 1], tired, total, learnt]
        effort += pushes[t, rush[t] + 2 * rush[t + 1], 0] @ state
        made.append(idle + effort + 0.7 * shocks[ROUNDS + t])
        tired = 0.5 * tired + 0.3 * effort + 0.1 * (offset + slope * made[-1])
        total, learnt = 0.5 * total + made[-1], learnt + RATES[rule] * (made[-1] - mean - learnt)
        gap = 0.9 * gap + 0.3 * shocks[(t + 1) % ROUNDS]
    return np.array(made)


def workshop_log(discount, agents, seed=0, sizes=True):
    """The log, and its exact log-likelihood: the signals are affine in the shocks."""
    rng, frames, total = np.random.default_rng(seed), [], 0.0
    pushes = {rule: workshop_pushes(rule, discount) for rule in RATES}
    size = rng.uniform(1, 9, (agents, ROUNDS)) if sizes else np.ones((agents, ROUNDS))
    for agent in range(agents):
        rule, rush = [*RATES][agent % 2], 1 * (rng.random(ROUNDS + 1) < 0.4)
        heat = rng.normal(1, 1, ROUNDS + 1)
        scales = np.r_[np.ones(ROUNDS), np.sqrt(size.mean() / size[agent])]
        mean, *moved = (
            workshop_run(rule, pushes[rule], rush, heat, each)
            for each in np.r_[np.zeros((1, 2 * ROUNDS)), np.diag(scales)]
        )
        forms = (moved - mean).T
        made = mean + forms @ rng.normal(size=2 * ROUNDS)
        total += multivariate_normal.logpdf(made, mean, forms @ forms.T)
        columns = {"made": made, "rush": rush[:-1], "heat": heat[:-1], "size": size[agent]}
        frames.append(pd.DataFrame({"agent": agent, "round": range(1, 7), "plan": rule, **columns}))
    return pd.concat(frames), total


BY_PLAN = {"rule": "plan", "weight": "size"}


@pytest.mark.parametrize("discount", [0.0, 0.8])
def test_the_likelihood_is_the_dense_density_with_arms_conditions_stocks_and_sizes(discount):
    log, expected = workshop_log(discount, 12)
    likelihood = kalman_log(fit_request(WORKSHOP, log, ["discount"], columns=BY_PLAN)).likelihood
    here = likelihood.at(likelihood.start.with_value(-1, discount))
    assert here.log_likelihood == pytest.approx(expected, rel=1e-10)
