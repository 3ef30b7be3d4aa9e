"""The linear rule keeps agents in every round, and is one that a manager could read."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, norm

import inducement
from inducement.designing.linear.explanation import by_round, response_to_past
from inducement.designing.linear.quantiles import smooth_quantile
from inducement.numerics.steps import Moments

ALONE = {"plan": False, "stress": False, "tune": False, "floors": False}
SAVINGS = inducement.load("shared-savings", {"horizon": 5, "signals.spend.noise_sd": 900})
KEPT = SAVINGS.set({"agent.outside_cost": 0})


def design(scenario, against="patient", **options):
    return inducement.design(scenario, against, **{"rules": "slow", **ALONE, **options})


def later_burdens(table, first_types, play, drift=(0.0, 0.0), noise_sd=1.0, discount=1.0):
    """`[scored rounds, agents]`: simulated agents' mean cost from each scored round on.

    `play(t, type, offset, slope, noise)` gives the signal and the cost. The future is averaged over
    points that match the shocks' first two moments, which is exact for a quadratic cost.
    """
    offsets, slopes, updates = (by_round(table, x)[:, 0] for x in ("offset", "slope", "update"))
    rounds, rng = len(offsets), np.random.default_rng(0)

    def step(t, own, memory, shocks):
        known = np.vstack([np.ones(len(own)), memory])
        signal, cost = play(t, own, offsets[t, 0] @ known, slopes[t, 0, 0], noise_sd * shocks[0])
        own = own + drift[0] + drift[1] * shocks[1]
        return own, updates[t] @ np.vstack([known, signal]), cost

    def to_go(t, own, memory, shocks):
        costs = []
        for later, pair in enumerate(shocks.reshape(-1, 2), t):
            own, memory, cost = step(later, own, memory, pair)
            costs.append(cost)
        return np.average(costs, 0, discount ** np.arange(rounds - t))

    own, memory = first_types, np.tile(table.first_memory[:, None], len(first_types))
    burdens = []
    for t in range(rounds):
        axes = np.sqrt(2 * (rounds - t)) * np.eye(2 * (rounds - t))
        burdens.append(np.mean([to_go(t, own, memory, x) for x in (*axes, *-axes)], axis=0))
        own, memory, _ = step(t, own, memory, rng.standard_normal((2, len(own))))
    return np.array(burdens[table.history :])


def provider_burdens(found):
    table, share, discount = found.linear.rule.table, 0.5, 0.95
    rounds = table.history + table.horizon
    lost = np.zeros(rounds)  # The later bonuses that a dollar saved in each round costs.
    for t in range(1, rounds):
        lost[:t] += discount ** (t - np.arange(t)) * response_to_past(table, t)[:, 0, 0]
    saving = 600 * (share - lost * (np.arange(rounds) >= table.history))

    def play(t, need, offset, slope, noise):
        spend = need - saving[t] + noise
        return spend, saving[t] ** 2 / 1200 - offset - slope * spend

    needs = 10500 + 2500 * np.random.default_rng(1).standard_normal(20_000)
    return later_burdens(table, needs, play, (110, 300), 900, discount)


@pytest.fixture(scope="module")
def kept():
    return design(KEPT)


@pytest.mark.slow
def test_the_share_who_stay_is_held_in_every_round_and_no_more_is_paid(kept):
    leaving = (provider_burdens(kept) > 0).mean(axis=1)
    assert kept.linear.holds == 0.95 and kept.rows[1].quit_share <= 0.05
    assert leaving.max() == pytest.approx(0.05, abs=0.005)


def test_nothing_is_paid_early_and_clawed_back_on_average():
    found = design(KEPT, keep="average", rules="bayes")
    assert provider_burdens(found).mean(axis=1) == pytest.approx(0, abs=15)
    # A target from history alone draws the myopic saving of 300, which is worth 225 net.
    least = 10500 + 110 * 5 - 225
    gain = found.today.score.principal_cost - least
    assert least < found.principal_cost <= least + 0.0101 * gain
    assert found.linear.steadiness_cost <= 0.01 * gain
    table = found.linear.rule.table
    assert (table.matrices["slope"] == -0.5).all()
    assert by_round(table, "offset") == pytest.approx(0.5 * by_round(table, "estimate"))
    assert response_to_past(table, 7).sum() / 0.5 > 0.8


@pytest.mark.slow
def test_with_no_outside_cost_todays_burden_is_the_limit():
    found = design(SAVINGS)
    limit = found.brief.burden_limits.item()
    assert found.designed.score.acceptable and found.linear.holds == "average"
    assert provider_burdens(found).mean(axis=1) == pytest.approx(limit, abs=15)
    assert found.principal_cost < found.today.score.principal_cost


def test_every_target_is_near_the_providers_record_and_rises_with_it(kept, tmp_path):
    rng = np.random.default_rng(2)
    spend = rng.lognormal(9.2, 0.25, (300, 1)) + rng.normal(0, 600, (300, 4)) + 110 * np.arange(4)
    log = pd.DataFrame(spend, columns=range(1, 5)).rename_axis("agent").reset_index()
    log = log.melt("agent", var_name="round", value_name="spend")
    log = log[log["round"] > log.agent % 4]  # A quarter have only the last year.
    kept.save_rule(tmp_path / "rule.json")
    scenario = KEPT.set(
        {"principal.rules.best": {"kind": "saved", "path": f"{tmp_path}/rule.json"}}
    )

    def targets(log):
        table = inducement.next_contracts(scenario, log, rule="best", accept=True).table
        return table.set_index(table.agent.astype(int)).need_estimate.sort_index()

    usual, record = targets(log), log.groupby("agent").spend.mean()
    assert usual.corr(record) > 0.9 and (usual / record).between(0.6, 1.7).all()
    for year in range(1, 5):
        rise = targets(log.assign(spend=log.spend + 100 * (log["round"] == year))) - usual
        assert rise[rise.index % 4 < year].between(1e-6, 100).all()


@pytest.mark.slow
def test_a_range_and_a_requirement_bind():
    scenario = inducement.load("sales-quota", {"horizon": 4, "plausible.bonus.min": 15})
    free = design(scenario, keep="average")
    chance = free.designed.score.rows[0].trace.curves.implausible.max()
    assert 0.049 < chance < 0.05
    bound = design(scenario, keep="average", require="extra_sales <= 100")
    assert 99.9 < bound.designed.score.rows[0].values["extra_sales"] <= 100
    assert bound.principal_cost > free.principal_cost
    with pytest.raises(inducement.NoSolutionError, match="require extra_sales >= 200"):
        design(scenario, keep="average", require="extra_sales >= 200")


@pytest.mark.slow
def test_one_table_serves_every_value_of_an_uncertain_number(kept):
    found = design(KEPT, uncertain={"types.need.drift_sd": (100, 900)}, worst_case=True)
    assert found.designed.score.acceptable
    assert found.designed.score.principal_cost > kept.principal_cost + 1
    for drift in (100, 900):
        changed = KEPT.set({"types.need.drift_sd": drift})
        (row,) = inducement.audit(changed, rules=found.rule, strategies="patient").rows
        assert row.quit_share <= 0.05


@pytest.mark.slow
def test_priced_leavers_are_let_go_and_those_who_join_are_held():
    changes = {"horizon": 4, "agent.outside_cost": 1, "principal.outside_cost": 1.5}
    found = design(inducement.load("prototype", changes), "myopic", rules="bayes")
    score = found.designed.score
    assert score.quit_share > 0.1 and score.principal_cost < found.today.score.principal_cost

    def play(t, theta, offset, slope, noise):
        v = (1 + slope) * (theta - offset) / (1 + (1 + slope) ** 2)
        return v + noise, (theta - offset - slope * (v + noise) - v) ** 2 + v**2

    types = 1 + np.random.default_rng(1).standard_normal(20_000)
    burdens = later_burdens(found.rule.table, types, play)
    joins = burdens[0] <= 1
    assert 1 - joins.mean() == pytest.approx(score.quit_share, abs=0.01)
    assert (burdens[:, joins] > 1).mean(axis=1).max() < 0.056


@pytest.mark.slow
def test_an_agent_who_dislikes_risk_is_paid_for_it():
    found = design(KEPT.set({"agent.risk_aversion": 1e-3}))
    assert found.designed.score.acceptable and not found.linear.steady_actions
    # No later target can make up for the last round's noise, which costs γ·(0.5·900)²/2.
    last = provider_burdens(found)[-1] + 1e-3 * 450**2 / 2
    assert (last > 0).mean() == pytest.approx(0.05, abs=0.005)


def test_the_smooth_quantile_is_near_the_true_one():
    z, state = norm.ppf(0.95), Moments(np.eye(4)[0], np.diag([0.0, 1, 1, 1]))
    line = np.zeros((4, 4))
    line[0, :2] = line[:2, 0] = 2
    assert sum(smooth_quantile(line, state, z, 0.0)) == pytest.approx(2 + 4 * z)
    found = sum(smooth_quantile(state.covariance, state, z, 0.0))
    assert found == pytest.approx(chi2.ppf(0.95, 3), rel=0.01)
