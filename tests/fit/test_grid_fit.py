"""The fit on a grid, against the Kalman filter and against logs from other code."""

import numpy as np
import pandas as pd
import pytest

import inducement
from benchmarks.kinked_fit import SCENARIOS, far_start
from benchmarks.peers.kinked_logs import above, log_of


def errors_of(fit, truth):
    """In standard errors."""
    return {x: (fit.estimates[x].value - y) / fit.estimates[x].stderr for x, y in truth.items()}


@pytest.mark.slow
def test_on_a_quadratic_game_the_likelihood_is_the_kalman_filters():
    scenario = inducement.load(SCENARIOS / "linear-risk.toml").set(horizon=5)
    rng, (agent, t) = np.random.default_rng(0), np.indices((120, 5))
    pace = 60 + np.cumsum(rng.normal(size=t.shape) * [10, 3, 3, 3, 3], axis=1)
    columns = {"agent": agent, "round": t + 1, "calls": pace + rng.normal(12, 4, t.shape)}
    log = pd.DataFrame({name: x.ravel() for name, x in columns.items()})[rng.random(t.size) > 0.1]
    options = {"estimate": "drift_sd", "rule": "gradual", "advice": False}
    grid, exact = (inducement.fit(scenario, log, method=x, **options) for x in ("grid", "exact"))
    assert grid.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.01)
    for name, each in exact.estimates.items():
        assert grid.estimates[name].value == pytest.approx(each.value, abs=0.05 * each.stderr)
        assert grid.estimates[name].stderr == pytest.approx(each.stderr, rel=0.05)
    assert grid.errors.errors == pytest.approx(exact.errors.errors, abs=0.03)

    options |= {"estimate": (), "fix": ["mean", "sd", "noise_sd"]}
    grid, exact = (inducement.fit(scenario, log, method=x, **options) for x in ("grid", "exact"))
    assert grid.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.01)


@pytest.mark.slow
def test_gamers_of_a_quota_are_found_from_a_far_start():
    log = log_of("one-sided-quota", 250, True, 0)
    options = {"estimate": "discount", "rule": "slow", "advice": False}
    fit = inducement.fit(far_start("one-sided-quota", 0), log, **options)
    assert fit.converged and fit.gaming.detected and fit.grid_error < 0.5
    assert "pay" not in {each.check for each in fit.misfits}
    assert "territory = 1,000 as every agent's first estimate" in " ".join(fit.report().notes)
    truth = {"ease": 600, "discount": 0.85, "types.territory.drift_sd": 30}
    assert max(map(abs, errors_of(fit, truth).values())) < 3


@pytest.mark.slow
def test_a_wrong_cost_and_common_shifts_accuse_nobody():
    log = log_of("one-sided-quota", 250, False, 0, cost=1.4, signal_shifts=0.3)
    options = {"estimate": "discount", "fix": "ease", "rule": "slow", "advice": False}
    fit = inducement.fit(SCENARIOS / "one-sided-quota.toml", log, **options)
    assert not fit.gaming.detected and fit.gaming.interval[0] == 0


@pytest.mark.slow
def test_agents_who_leave_or_never_come_are_evidence():
    """A myopic worker goes once a round is worth less than 16, which is so for most low types."""
    rng, efforts = np.random.default_rng(0), np.linspace(-10, 50, 601)
    pace, target, rows = rng.normal(60, 10, 600), np.full(600, 60.0), []
    is_present = np.ones(600, bool)
    for t in range(5):
        worth = 12 + above((pace - target)[:, None] + efforts, 6) - efforts**2 / 40
        is_present &= worth.max(axis=1) >= 16
        calls = pace + efforts[worth.argmax(axis=1)] + rng.normal(0, 6, 600)
        rows.append(pd.DataFrame({"agent": range(600), "round": t + 1, "calls": calls})[is_present])
        target, pace = target + 0.15 * (calls - target), pace + rng.normal(0, 2, 600)
    assert len(rows[0]) < 0.8 * 600 and len(rows[-1]) < 0.5 * len(rows[0])
    changes = {"horizon": 5, "agent.risk_aversion": 0, "agent.outside_cost": -14}
    scenario = inducement.load(SCENARIOS / "quitting.toml").set(changes)
    fit = inducement.fit(scenario, pd.concat(rows), rule="gradual", advice=False)
    truth = {"types.pace.mean": 60, "types.pace.sd": 10, "agent.outside_cost": -16}
    assert max(map(abs, errors_of(fit, truth).values())) < 3
    assert fit.estimates["agent.outside_cost"].stderr < 0.5
