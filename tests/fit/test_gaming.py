"""The test for gaming."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from panels import simulated, values_of, with_holes
from scipy.stats import chi2, multivariate_normal

import inducement
from inducement.fitting.kalman import tolerant_fit
from inducement.numerics.programs import entry_at
from inducement.rules import Bayes, Thompson
from inducement.strategies import ForwardLooking

GAME = inducement.load("prototype", horizon=20)


def examine(log, scenario=GAME, rule="bayes", also=()):
    return inducement.fit(scenario, log, rule=rule, estimate=["discount", *also], advice=False)


@pytest.fixture(scope="module")
def gamed():
    log = simulated(GAME, "bayes", 0.97).log()
    return log, examine(log)


def dense_log_likelihood(log, sd, noise_sd, discount):
    """Every signal as a linear form in the type and the noise; each round's mean is free."""
    game, y = GAME.game, log["y"].to_numpy().reshape(-1, 20)
    rule = Bayes().build(game)
    pushes = ForwardLooking(discount=discount).build(game, rule).pushes[:20, 0, 0]
    _, loading, response = game.quadratic.family.measurement[0]
    theta, memory, forms = sd * np.eye(21)[0], np.zeros((len(rule.first_memory), 21)), []
    for t, push in enumerate(pushes):
        with inducement.float64():
            step = rule.step(t, entry_at(rule.schedule, t), 0)
        offset, update = np.array(step.offset)[0, 1:] @ memory, np.array(step.update)[:, 1:]
        action = (loading + push[1]) * theta + response * offset + push[2:] @ memory
        forms.append(action + noise_sd * np.eye(21)[t + 1])
        memory = update @ np.vstack([memory, forms[-1]])
    return multivariate_normal.logpdf(y, y.mean(axis=0), np.array(forms) @ np.array(forms).T).sum()


@pytest.mark.slow
def test_the_likelihood_is_the_dense_density_of_a_best_response(gamed):
    log, fit = gamed
    _, *found = values_of(fit).values()
    assert fit.log_likelihood == pytest.approx(dense_log_likelihood(log, *found), abs=1e-6)
    for step in (-0.005, 0.005):
        assert dense_log_likelihood(log, *found[:2], found[2] + step) < fit.log_likelihood


def test_the_interval_holds_every_discount_that_the_scenarios_own_likelihood_allows(gamed):
    from scipy.optimize import minimize

    log, fit = gamed
    low, high = fit.gaming.interval
    best = minimize(lambda x: -dense_log_likelihood(log, *x, low), [1, 1], tol=0.1)
    assert 2 * (fit.log_likelihood + best.fun) > chi2.ppf(0.95, 1)
    assert 0.7 < low < 0.97 <= high
    assert fit.gaming.profile[low] == pytest.approx(-chi2.ppf(0.95, 1) / 2, abs=0.05)


def test_gaming_is_found_and_the_truth_recovered(gamed):
    _, fit = gamed
    for each, truth in zip(fit.estimates.values(), (1, 1, 1, 0.97), strict=True):
        assert abs(each.value - truth) < 3.2 * each.stderr
    assert fit.gaming.detected and not fit.misfits
    assert chi2.sf(fit.gaming.likelihood_ratio, 1) / 2 < fit.gaming.p_value < 0.05
    assert fit.gaming.needs_steady_types and "slowly converge" in " ".join(fit.to_dict()["notes"])
    assert fit.scenario.strategies["fitted"].discount == pytest.approx(fit.gaming.discount)
    assert "appear to game 'bayes'" in " ".join(fit.report().findings)


def test_the_rule_stands_in_for_absent_actions(gamed):
    log, fit = gamed
    assert values_of(examine(log.drop(columns="u"))) == pytest.approx(values_of(fit), rel=1e-4)


def test_the_rule_keeps_its_prior_while_the_population_is_estimated():
    game = GAME.game
    mean, covariance = game.prior
    population = game.prior._replace(mean=mean + 2, covariance=4 * covariance)
    other = dataclasses.replace(game, types=dataclasses.replace(game.types, population=population))
    fit = examine(simulated(other, Bayes(), 0.9).log().drop(columns="u"))
    for each, truth in zip(fit.estimates.values(), (3, 2, 1, 0.9), strict=True):
        assert abs(each.value - truth) < 3.2 * each.stderr


def test_a_common_trend_leaves_the_test_as_it_was(gamed):
    log = gamed[0].drop(columns="u")
    plain, trending = examine(log), examine(log.assign(y=log["y"] - 0.002 * log["round"] ** 2))
    assert trending.gaming.detected
    assert trending.gaming.discount == pytest.approx(plain.gaming.discount, abs=1e-3)


def myopic_log(seed, agents, noise_sd=1.0, cost=1.0, persistence=1.0, drift=0.0):
    """The paper's game under `bayes`, by hand. Noise is by round and agent, and cost by agent."""
    rng, rows = np.random.default_rng(seed), []
    theta, estimate = rng.normal(1, 1, agents), np.ones(agents)
    share, assumed = GAME.game.contract_for(np.ones(1)).offset[0], 6 / 13
    for t, noise in enumerate(noise_sd * rng.normal(size=(20, agents))):
        y = (theta - share * estimate) * (2 / 3) / (4 / 9 + cost) + noise
        u = share * estimate - y / 3
        rows.append(pd.DataFrame({"agent": range(agents), "round": t + 1, "y": y, "u": u}))
        reading = y / assumed + share * estimate
        estimate = estimate + (reading - estimate) / (t + 1 + assumed**-2)
        theta = 1 + persistence * (theta - 1) + drift * rng.normal(size=agents)
    return pd.concat(rows)


UNEVEN = np.random.default_rng(0).lognormal(0, 0.4, (2, 2000))
FALLING = np.linspace(1.1, 0.9, 20)[:, None]


@pytest.mark.parametrize(
    "mistakes",
    [
        {"noise_sd": FALLING},
        {"cost": 0.75},
        {"cost": UNEVEN[0], "noise_sd": UNEVEN[1]},
        {"persistence": 0.85, "drift": 0.2},
        {"noise_sd": FALLING * UNEVEN[1], "cost": 0.75 * UNEVEN[0], "drift": 0.1},
    ],
    ids=lambda mistakes: "-".join(mistakes),
)
def test_myopic_agents_are_not_accused_for_the_scenarios_mistakes(mistakes):
    fit = examine(myopic_log(1, 2000, **mistakes))
    assert fit.gaming.detected is False and fit.to_dict()["gaming"]["detected"] is False
    assert fit.gaming.p_value >= 0.05 and fit.gaming.converged
    assert "no evidence that the agents game" in " ".join(fit.report().findings)
    # What is saved is the myopic fit, with no strategy added.
    assert fit.gaming.discount == 0 and "fitted" not in fit.scenario.strategies
    assert fit.log_likelihood == fit.gaming.myopic_log_likelihood


def test_a_large_myopic_log_rules_out_the_examples_impatient_agents():
    assert examine(myopic_log(0, 2000)).gaming.interval[1] < 0.99


def test_contracts_that_rest_on_lost_rows_are_not_read_as_evidence():
    log = with_holes(simulated(GAME, "bayes", runs=150, seed=2).log(), 2, ["y"], 0.05, 0.02)
    fit = examine(log)
    assert not fit.gaming.detected and fit.gaming.rows < 0.7 * len(log)
    assert any("after a gap" in note for note in fit.to_dict()["notes"])


def test_an_unfinished_search_accuses_no_one(gamed, monkeypatch):
    monkeypatch.setattr(tolerant_fit, "_MOST_STEPS", 1)
    fit = examine(gamed[0])
    assert not fit.gaming.converged and not fit.gaming.detected
    assert "reached no finding" in " ".join(fit.report().findings)


@pytest.mark.slow
def test_gaming_is_found_in_other_units_and_types_that_drift():
    tax = inducement.load("pollution-tax")
    gamed, myopic = (
        examine(simulated(each, "yearly", discount).log(), tax, "yearly").gaming
        for each, discount in ((tax, 0.9), (tax.set(ease=2), 0))
    )
    assert gamed.detected and gamed.interval[0] < 0.9 < gamed.interval[1]
    assert not myopic.detected


@pytest.mark.parametrize(
    ("rows", "reason"), [("agent < 10", "at least 20 agents"), ("round <= 3", "under 4 rounds")]
)
def test_a_log_that_is_too_small_gets_no_verdict(gamed, rows, reason):
    found = examine(gamed[0].query(rows)).to_dict()["gaming"]
    assert found["detected"] is None and reason in found["reason"]


@pytest.mark.parametrize(
    ("name", "rule", "reason"),
    [("career-concerns", "bayes", "round effects absorb it"), ("prototype", "fixed", "not change")],
)
def test_a_discount_that_is_not_identified_gets_no_number(name, rule, reason):
    scenario = inducement.load(name, horizon=20)
    fit = examine(simulated(scenario, rule, 0.9).log(), scenario, rule)
    found = fit.to_dict()
    assert found["estimates"]["discount"]["value"] is None
    assert not found["gaming"]["identified"] and reason in found["gaming"]["reason"]
    assert all(each.status == "ok" for name, each in fit.estimates.items() if name != "discount")


def test_a_rule_that_barely_learns_leaves_nothing_to_estimate():
    deaf = GAME.set({"types.theta.sd": 1e-4})
    assert examine(simulated(GAME, "fixed").log().drop(columns="u"), deaf).gaming is None


@pytest.mark.parametrize(
    ("scenario", "rule", "message"),
    [
        (GAME, None, "say which rule"),
        (GAME.set(horizon=10), "bayes", "Set `horizon`"),
        (GAME.set({"principal.slope": 0.1}), "bayes", "did not face 'bayes'"),
        (GAME, Thompson(), "no randomness of its own"),
    ],
)
def test_what_cannot_be_tested_is_refused(gamed, scenario, rule, message):
    with pytest.raises(inducement.InputError, match=message):
        examine(gamed[0], scenario, rule)
