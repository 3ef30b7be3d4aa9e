"""The test for gaming."""

import dataclasses

import numpy as np
import pytest
from panels import simulated, values_of, with_holes
from scipy.stats import chi2, multivariate_normal

import inducement
from inducement.numerics.programs import entry_at
from inducement.rules import Bayes, Thompson
from inducement.strategies import ForwardLooking

GAME = inducement.load("prototype", horizon=20)


def examine(log, scenario=GAME, rule="bayes", also=()):
    return inducement.fit(scenario, log, rule=rule, estimate=["discount", *also])


@pytest.fixture(scope="module")
def gamed():
    log = simulated(GAME, "bayes", 0.9).log()
    return log, examine(log)


def dense_log_likelihood(log, sd, noise_sd, discount):
    """Every signal as a linear form in the type and the noise; each round's mean is free."""
    game, y = GAME.game, log["y"].to_numpy().reshape(-1, 20)
    rule = Bayes().build(game)
    pushes = ForwardLooking(discount=discount).build(game, rule).pushes[:20, 0, 0]
    _, loading, response = game.family.measurement[0]
    theta, memory, forms = sd * np.eye(21)[0], np.zeros((len(rule.first_memory), 21)), []
    for t, push in enumerate(pushes):
        with inducement.float64():
            step = rule.step(t, entry_at(rule.schedule, t), 0)
        offset, update = np.array(step.offset)[0, 1:] @ memory, np.array(step.update)[:, 1:]
        action = (loading + push[1]) * theta + response * offset + push[2:] @ memory
        forms.append(action + noise_sd * np.eye(21)[t + 1])
        memory = update @ np.vstack([memory, forms[-1]])
    return multivariate_normal.logpdf(y, y.mean(axis=0), np.array(forms) @ np.array(forms).T).sum()


def test_the_likelihood_is_the_dense_density_of_a_best_response(gamed):
    log, fit = gamed
    _, *found = values_of(fit).values()
    assert fit.log_likelihood == pytest.approx(dense_log_likelihood(log, *found), abs=1e-6)
    for step in (-0.005, 0.005):
        assert dense_log_likelihood(log, *found[:2], found[2] + step) < fit.log_likelihood


def test_the_interval_ends_where_the_dense_profile_drops_by_the_right_amount(gamed):
    from scipy.optimize import minimize

    log, fit = gamed
    for end in fit.gaming.interval:
        best = minimize(lambda x, end=end: -dense_log_likelihood(log, *x, end), [1, 1], tol=0.1)
        assert 2 * (fit.log_likelihood + best.fun) == pytest.approx(chi2.ppf(0.95, 1), abs=0.02)


def test_gaming_is_found_and_the_truth_recovered(gamed):
    _, fit = gamed
    for each, truth in zip(fit.estimates.values(), (1, 1, 1, 0.9), strict=True):
        assert abs(each.value - truth) < 3.2 * each.stderr
    assert fit.gaming.detected and not fit.misfits
    assert fit.gaming.p_value == pytest.approx(chi2.sf(fit.gaming.likelihood_ratio, 1) / 2)
    assert fit.scenario.strategies["fitted"].discount == pytest.approx(fit.gaming.discount)
    assert "appear to game 'bayes'" in " ".join(fit.report().findings)


def test_the_rule_stands_in_for_absent_actions(gamed):
    log, fit = gamed
    assert values_of(examine(log.drop(columns="u"))) == pytest.approx(values_of(fit), rel=1e-4)


def test_the_rule_keeps_its_prior_while_the_population_is_estimated():
    game = GAME.game
    mean, covariance = game.population
    other = dataclasses.replace(
        game, population=game.prior._replace(mean=mean + 2, covariance=4 * covariance)
    )
    fit = examine(simulated(other, Bayes(), 0.8).log().drop(columns="u"))
    for each, truth in zip(fit.estimates.values(), (3, 2, 1, 0.8), strict=True):
        assert abs(each.value - truth) < 3.2 * each.stderr


def test_a_common_trend_leaves_the_test_as_it_was():
    log = simulated(GAME, "bayes", seed=1).log().drop(columns="u")
    plain, trending = examine(log), examine(log.assign(y=log["y"] + 0.02 * log["round"] ** 2))
    assert not plain.gaming.detected and "fitted" not in plain.scenario.strategies
    assert trending.gaming.likelihood_ratio == pytest.approx(
        plain.gaming.likelihood_ratio, abs=1e-4
    )
    assert trending.gaming.interval == pytest.approx(plain.gaming.interval, abs=1e-3)


def test_honest_agents_with_gaps_are_not_accused():
    log = with_holes(simulated(GAME, "bayes", runs=150, seed=2).log(), 2, ["y"])
    fit = examine(log)
    assert not fit.gaming.detected and fit.gaming.interval[0] == 0
    assert any("has gaps" in note for note in fit.to_dict()["notes"])


def test_honest_agents_whose_types_drift_are_not_accused():
    moving = GAME.set({"types.theta.drift_sd": 0.2, "types.theta.persistence": 0.85})
    fit = examine(simulated(moving, "bayes").log().drop(columns="u"))
    assert fit.gaming.p_value < 0.05 and fit.gaming.drift_explains and not fit.gaming.detected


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
        (GAME, Thompson(), "no randomness of its own"),
    ],
)
def test_what_cannot_be_tested_is_refused(gamed, scenario, rule, message):
    with pytest.raises(inducement.InputError, match=message):
        examine(gamed[0], scenario, rule)
