"""Fits of linear schemes with arms, conditions, stocks, starts and sizes."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from panels import piece_rate, piece_rate_log, values_of
from scipy.stats import multivariate_normal

import inducement
from inducement.fitting.choice import ENGINES
from inducement.fitting.kalman.batch_filter import BatchFilter
from inducement.fitting.kalman.gaming import tolerant_fit
from inducement.fitting.kalman.limits import ANY_SIZE
from inducement.fitting.kalman.myopic_fit import kalman_log
from inducement.fitting.request import fit_request
from inducement.report.fit.findings import remarks
from inducement.strategies import ForwardLooking

ROUNDS = 6
WORKSHOP = inducement.from_formulas(
    **tomllib.loads("""
        horizon = 5
        history = 1
        parameters = { cost = 2.0, warmth = 0.3, wear = 0.5 }
        types.skill = { mean = 4, sd = 1, drift_sd = 0.3, persistence = 0.9, trend = 0.1 }
        [signals]
        made = { value = "skill + effort + warmth*heat + season - 0.4*tired", noise_sd = 0.7 }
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


def workshop_log(discount, agents, shock_size=1.0):
    """The log, and its exact log-likelihood: the signals are affine in the shocks."""
    rng, frames, total = np.random.default_rng(0), [], 0.0
    pushes = {rule: workshop_pushes(rule, discount) for rule in RATES}
    size = rng.uniform(1, 9, (agents, ROUNDS))
    for agent in range(agents):
        rule, rush = [*RATES][agent % 2], 1 * (rng.random(ROUNDS + 1) < 0.4)
        heat = rng.normal(1, 1, ROUNDS + 1)
        scales = np.r_[np.ones(ROUNDS), np.sqrt(size.mean() / size[agent])]
        mean, *moved = (
            workshop_run(rule, pushes[rule], rush, heat, each)
            for each in np.r_[np.zeros((1, 2 * ROUNDS)), np.diag(scales)]
        )
        forms = (moved - mean).T
        made = mean + forms @ rng.normal(0, shock_size, 2 * ROUNDS)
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


def test_the_tests_model_with_no_mistakes_is_the_scenarios():
    # With no shocks, a right model makes no error.
    log, _ = workshop_log(0.8, 30, shock_size=0.0)
    read = kalman_log(fit_request(WORKSHOP, log, ["discount"], columns={"rule": "plan"}))
    point = read.likelihood.start.with_value(-1, 0.8)
    model = tolerant_fit(read, point).model
    start = model.unknowns(ANY_SIZE).start[None]
    gamed, myopic = (
        list(BatchFilter(model.panel).surprises(model.models(start, each, ANY_SIZE)))
        for each in (0.8, 0.0)
    )
    assert max(abs(each.errors).max() for each in gamed) < 1e-9
    assert max(abs(each.errors).max() for each in myopic) > 0.01
    spread = sum(np.broadcast_to(each.log_sds, each.errors.shape).sum() for each in gamed)
    assert spread == pytest.approx(read.likelihood.at(point).whitened.log_sds.sum(), rel=1e-9)


def test_an_agent_is_read_until_a_gap_hides_the_stocks():
    log = workshop_log(0.0, 12)[0].query("agent != 3 or round != 4")
    fit = inducement.fit(WORKSHOP, log, columns=BY_PLAN, fix=["cost", "drift_sd", "sd", "noise_sd"])
    assert len(fit.errors) == len(log) - 2
    assert any("2 rows had to be left out, because an earlier gap" in x for x in remarks(fit))


QUOTA = inducement.load(
    "sales-quota", {"types.territory.mean": 1500, "types.territory.sd": 60}, ease=150
)
SMOOTHING = {"last_year": 1.0, "slow": 0.1, "one_for_all": 0.0}


def pilot_means(ease, discount, rules):
    """By arm and round: effort follows the commission, less what a sale adds to later quotas."""
    rates, left = np.array([[SMOOTHING[each]] for each in rules]), 12 - np.arange(13)
    kept = discount * (1 - rates)
    later = discount * rates * (1 - kept**left) / (1 - kept)
    return ease * 0.2 * (1 - 1.05 * later * (left < 10))


def pilot_log(discount, rules=("last_year", "slow"), gap=0.0):
    rng, shape, arm = np.random.default_rng(1), (2000, 13), np.arange(2000) % 2
    drift = rng.normal(0, 30, shape) * (np.arange(13) > 0)
    sales = rng.normal(1000, 200, (2000, 1)) + drift.cumsum(axis=1) + rng.normal(0, 60, shape)
    sales += pilot_means(600, discount, rules)[arm] + arm[:, None] * gap
    agent, round_ = np.indices(shape).reshape(2, -1)
    plan = np.array(rules)[arm][agent]
    return pd.DataFrame({"agent": agent, "round": round_ + 1, "plan": plan, "sales": sales.ravel()})


def fit_pilot(log):
    unknowns = ["ease", "discount"]
    return inducement.fit(QUOTA, log, estimate=unknowns, columns={"rule": "plan"}, advice=False)


def notes_of(fit):
    return fit.to_dict()["notes"]


def assert_near(fit, truth):
    for name, value in truth.items():
        assert abs(fit.estimates[name].value - value) < 3.2 * fit.estimates[name].stderr, name


def test_a_pilot_gives_the_effort_cost_and_the_discount_by_the_dense_likelihood():
    from scipy.optimize import minimize_scalar

    log = pilot_log(0.85)
    fit = fit_pilot(log)
    assert fit.gaming.detected and not (fit.arms_differ or fit.gaming.needs_random_arms)
    assert_near(fit, {"types.territory.mean": 1000, "ease": 600, "discount": 0.85})
    _, sd, noise_sd, ease, discount = values_of(fit).values()
    steps = np.minimum.outer(np.arange(13), np.arange(13))
    density = multivariate_normal(cov=sd**2 + 900 * steps + noise_sd**2 * np.eye(13))

    def dense(ease, discount):
        means = pilot_means(ease, discount, ("last_year", "slow"))[np.arange(2000) % 2]
        rest = log["sales"].to_numpy().reshape(-1, 13) - means
        return density.logpdf(rest - rest.mean(axis=0)).sum()

    assert fit.log_likelihood == pytest.approx(dense(ease, discount), abs=1e-6)
    for end in fit.gaming.interval:
        best = minimize_scalar(lambda x, end=end: -dense(x, end), (500, 700), tol=1e-4)
        assert 2 * (fit.log_likelihood + best.fun) == pytest.approx(3.84, abs=0.4)
    request = fit_request(QUOTA, log, ["ease", "discount"], columns={"rule": "plan"})
    promised = ENGINES["exact"].standard_errors(request, values_of(fit))
    assert promised == pytest.approx({k: x.stderr for k, x in fit.estimates.items()}, rel=0.25)


@pytest.mark.slow
def test_arms_that_differ_from_the_start_neither_accuse_nor_bias():
    honest = fit_pilot(pilot_log(0.0, gap=150 + 5 * np.arange(13)))
    assert honest.gaming.converged and not honest.gaming.detected
    assert honest.estimates["ease"].status == "not identified"
    gamed = fit_pilot(pilot_log(0.85, gap=150))
    assert gamed.arms_differ and any("assigned at random" in x for x in notes_of(gamed))
    assert_near(gamed, {"types.territory.mean": 1075, "ease": 600, "discount": 0.85})


def test_gaming_can_be_shown_where_the_discount_is_not_identified():
    # Both arms' effort is constant until the last round, so only ease times discount shows.
    fit = fit_pilot(pilot_log(0.85, ("last_year", "one_for_all")))
    found = fit.to_dict()["gaming"]
    assert found["detected"] and found["discount"] is None and "ease" in found["reason"]
    assert fit.maximum["ease"] * fit.maximum["discount"] == pytest.approx(510, rel=0.05)
    assert any("Their discount is not identified" in each for each in fit.report().findings)


def test_a_pilot_with_no_start_or_end_on_record_says_what_it_assumes():
    log = pilot_log(0.85).query("4 <= round <= 8")
    options = {"estimate": "discount", "columns": {"rule": "plan"}, "advice": False}
    fit = inducement.fit("sales-quota", log, **options)
    assert fit.gaming.needs_random_arms and any("before the pilot" in x for x in notes_of(fit))
    # Opening estimates that differ between the arms withdraw that assumption.
    options["columns"] |= {"start.territory": "start"}
    start = 1000 + 50 * (log["agent"] % 2) + log["agent"] % 25
    fit = inducement.fit("sales-quota", log.assign(start=start), **options)
    assert fit.arms_differ and not fit.gaming.needs_random_arms


@pytest.mark.slow
def test_called_days_show_gaming_unless_all_agents_share_them():
    scenario = inducement.load(Path(__file__).parents[1] / "exact/linear-events.toml", stiff=2)

    def fit(calendars):
        """Under `fast`, a unit of baseline earns 1 on a called day, and halves on any other."""
        rng, worth, shift = np.random.default_rng(0), np.zeros(2), np.zeros((300, 23))
        called = 1 * np.broadcast_to(rng.random((calendars, 24)) < 0.15, (300, 24))
        for t in reversed(range(23)):
            shift[:, t] = np.where(called[:, t], -2, 0.9 * worth[called[:, t + 1]] * (t >= 3))
            worth = np.array([0, 1]) + 0.9 * (worth @ [0.85, 0.15]) * np.array([0.5, 1])
        use = rng.normal(10, 2, (300, 1)) + shift + rng.normal(size=shift.shape)
        agent, round_ = np.indices(use.shape).reshape(2, -1)
        columns = {"round": round_ + 1, "use": use.ravel(), "called": called[:, :-1].ravel()}
        log = pd.DataFrame({"agent": agent, **columns})
        return inducement.fit(scenario, log, rule="fast", estimate=["stiff", "discount"])

    own = fit(300)
    assert own.gaming.detected and own.method == "exact"
    assert_near(own, {"stiff": 0.5, "discount": 0.9, "types.habit.mean": 10})
    assert fit(1).estimates["discount"].status == "not identified"


def test_an_opening_estimate_is_a_covariate_of_the_random_intercept():
    from statsmodels.formula.api import mixedlm

    log = piece_rate_log(2, agents=200)
    rng, level = np.random.default_rng(0), (log["done"] - 150 * log["wage"]).groupby(log["agent"])
    starts = level.first() + rng.normal(0, 10, 200)
    log["start"] = log["agent"].map(starts)
    log = log[log.groupby("agent")["round"].transform("min") == 1]
    fit = inducement.fit(piece_rate(), log, estimate="k", columns={"start.theta": "start"})
    model = mixedlm("done ~ wage + start", log, groups=log["agent"]).fit(reml=False)
    constant, k, share = model.fe_params
    starts = starts[log["agent"].unique()]
    sd = np.sqrt(share**2 * starts.var(ddof=0) + model.cov_re.iloc[0, 0])
    expected = [constant + share * starts.mean(), sd, np.sqrt(model.scale), k]
    assert fit.log_likelihood == pytest.approx(model.llf, abs=1e-3)
    assert list(values_of(fit).values()) == pytest.approx(expected, rel=1e-3)
    # Other agents would have had other starts, so the mean is no surer than without them.
    assert fit.estimates["types.theta.mean"].stderr > sd / np.sqrt(len(starts))


def test_risk_aversion_is_estimated_where_it_changes_effort():
    scenario = inducement.from_formulas(
        horizon=4,
        types={"skill": {"mean": 0, "sd": 1}},
        signals={"made": {"value": "skill + effort", "noise_sd": 1}},
        principal={"actions": ["pay"], "cost": "pay - made", "contract": {"pay": "made - skill"}},
        agent={"actions": ["effort"], "cost": "effort^2/2 + pay^2/4"},
    )
    # The certainty equivalent of (m + noise)²/4 is m²/(4 − 2γ), plus a constant. Here γ is 1.
    rng, (agent, round_) = np.random.default_rng(0), np.indices((500, 4)).reshape(2, -1)
    skill, offset = rng.normal(size=500)[agent], rng.normal(0, 2, 2000)
    made = skill - (skill + offset) / 2 + rng.normal(size=2000)
    log = pd.DataFrame({"agent": agent, "round": round_ + 1, "made": made, "pay": made + offset})
    fit = inducement.fit(scenario, log, estimate="risk_aversion")
    assert_near(fit, {"agent.risk_aversion": 1, "types.skill.sd": 1})
    assert fit.estimates["agent.risk_aversion"].stderr < 0.1


@pytest.mark.parametrize("some_stay_out", [True, False])
def test_the_types_are_corrected_for_those_who_stayed_out(some_stay_out):
    scenario = inducement.load(
        "sales-quota", {"principal.outside_cost": 0, "types.territory.drift_sd": 0}, history=0
    )
    rng = np.random.default_rng(0)
    territory = rng.normal(1000, 200, 4000)
    quota = territory + 120 + (880 - territory) * np.mean(0.9 ** np.arange(10))
    joins = 12 - 50 - 0.2 * (territory + 120 - 1.05 * quota) <= -20
    territory = territory[joins | (not some_stay_out)]
    agent, round_ = np.indices((len(territory), 10)).reshape(2, -1)
    sales = territory[agent] + 120 + rng.normal(0, 60, len(agent))
    log = pd.DataFrame({"agent": agent, "round": round_ + 1, "sales": sales})
    fit = inducement.fit(scenario, log, rule="slow")
    assert_near(fit, {"types.territory.mean": 1000, "types.territory.sd": 200})
    assert 0.1 < 1 - joins.mean() < 0.5
    assert fit.share_out == (pytest.approx(1 - joins.mean(), abs=0.05) if some_stay_out else None)
