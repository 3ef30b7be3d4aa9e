"""`fit` and `next` on logs with a column of groups."""

import numpy as np
import pandas as pd
import pytest
from peers.whole_group import HISTORY, HORIZON, RandomGroup
from scipy.stats import multivariate_normal

import inducement

EXAMPLE = inducement.load("regional-benchmark")
ROUNDS = 15
DEFAULTS = ["mean", "sd", "noise_sd", "common_sd"]


def regions(sizes, seed=0, saving=lambda size: 300):
    """A log of the example's spending, drawn in NumPy."""
    random, parts, t = np.random.default_rng(seed), [], np.arange(ROUNDS)
    for group, size in enumerate(sizes):
        drift = 100 * random.normal(size=(size, ROUNDS)) + 200 * random.normal(size=ROUNDS)
        need = random.normal(10_500, 500, (size, 1)) + 110 * t + drift.cumsum(axis=1) - drift
        spend = (
            need
            - saving(size)
            + 250 * (random.normal(size=need.shape) + random.normal(size=ROUNDS))
        )
        agents = np.repeat([f"{group}-{i}" for i in range(size)], ROUNDS)
        columns = {"agent": agents, "round": np.tile(t + 1, size), "spend": spend.ravel()}
        parts.append(pd.DataFrame({"group": f"region {group}", **columns}))
    return pd.concat(parts, ignore_index=True)


def patient_saving(size):
    """Under `regional`, at a discount of 0.95. Rounds of history are myopic."""
    later = np.array([(0.475 ** np.arange(1, left + 1)).sum() for left in range(11, -1, -1)])
    return 300 * (1 - np.r_[0, 0, 0, later] / size)


@pytest.mark.slow
def test_the_likelihood_is_the_joint_density_of_a_whole_group():
    """Each agent's signals depend on its peers' types and on every earlier signal."""
    parts, density, random = [], 0.0, np.random.default_rng(0)
    for label, count in enumerate((2, 4, 4)):
        group = RandomGroup(count, 1)
        signals = group.signals(group.gains(0.0))
        values = signals @ np.r_[1, random.normal(size=signals.shape[1] - 1)]
        values[-3] = np.nan  # In the last round, so that no later contract rests on it.
        known = signals[~np.isnan(values)]
        joint = multivariate_normal(known[:, 0], known[:, 1:] @ known[:, 1:].T)
        density += joint.logpdf(values[~np.isnan(values)])
        rounds, agents = np.indices((HISTORY + HORIZON, count)).reshape(2, -1)
        parts.append(pd.DataFrame(values.reshape(-1, 2), columns=["y", "z"]))
        parts[-1] = parts[-1].assign(group=label, agent=10 * label + agents, round=rounds + 1)
    scenario = inducement.from_formulas(**group.tables())
    result = inducement.fit(scenario, pd.concat(parts), fix=DEFAULTS, advice=False)
    assert result.log_likelihood == pytest.approx(density, rel=1e-9)


def test_the_likelihood_allows_for_gaps_and_sizes():
    log = regions([2, 3, 5]).sample(frac=0.7, random_state=0)
    log["size"] = np.random.default_rng(1).uniform(1, 4, len(log))
    options = {"rule": "blended", "columns": {"weight": "size"}, "advice": False}
    result = inducement.fit(EXAMPLE, log, fix=DEFAULTS, **options)
    t, agent, group = (log[x].to_numpy() for x in ("round", "agent", "group"))
    drifted, is_same_round = np.minimum.outer(t, t) - 1, t == t[:, None]
    covariance = (agent == agent[:, None]) * (500**2 + 100**2 * drifted)
    covariance = covariance + (group == group[:, None]) * (
        200**2 * drifted + 250**2 * is_same_round
    )
    covariance = covariance + np.diag(250**2 * log["size"].mean() / log["size"])
    density = multivariate_normal(10_200 + 110 * (t - 1), covariance).logpdf(log.spend)
    assert result.log_likelihood == pytest.approx(density, rel=1e-9)


def test_a_fit_finds_the_shared_shocks_from_a_wrong_start():
    log = regions([2] * 40 + [5] * 30 + [12] * 20).sample(frac=0.8, random_state=0)
    wrong = {"signals.spend.common_sd": 0, "types.need.common_drift_sd": 0, "types.need.sd": 30}
    asked = ["drift_sd", "common_drift_sd"]
    result = inducement.fit(EXAMPLE.set(wrong), log, rule="own", estimate=asked, advice=False)
    assert result.converged and not result.failed_checks
    for each, truth in zip(
        result.estimates.values(), (10_500, 500, 250, 250, 100, 200), strict=True
    ):
        assert abs(each.value - truth) < 3 * each.stderr < 0.25 * truth
    assert result.errors.errors.std() == pytest.approx(1, abs=0.01)


@pytest.mark.slow
def test_gaming_shows_in_the_gap_between_small_and_large_groups():
    def tested(sizes, saving):
        log = regions(sizes, saving=saving)
        return inducement.fit(EXAMPLE, log, rule="regional", estimate="discount", advice=False)

    sizes = [2] * 500 + [8] * 300
    gaming = tested(sizes, patient_saving).gaming
    assert gaming.detected and gaming.interval[0] < 0.95 <= gaming.interval[1]
    # Another effort cost, and small regions that spend more, are not gaming.
    assert not tested(sizes, lambda size: 500 - 400 / size).gaming.detected
    assert tested([3] * 30, patient_saving).estimates["discount"].status == "not identified"


def test_next_blends_each_record_with_the_peers_who_are_on_record():
    log = regions([2, 3, 5])
    log = log[(log["round"] == 1) | (np.random.default_rng(0).random(len(log)) < 0.8)]
    contracts = inducement.next_contracts(EXAMPLE, log, rule="blended").contracts
    for _, rows in log.groupby("group"):
        spend = rows.pivot(index="round", columns="agent", values="spend")
        size = spend.shape[1]
        for agent in spend:
            own, estimate = spend[agent], 10_500
            region = (own + (size - 1) * spend.drop(columns=agent).mean(axis=1)) / size
            for reading in (0.65 * own + 0.35 * region).reindex(range(1, ROUNDS + 1)):
                estimate = 110 + (estimate if np.isnan(reading) else (estimate + reading) / 2)
            assert contracts[agent].estimate["need"] == pytest.approx(estimate)


@pytest.mark.slow
def test_next_follows_a_simulated_group_whose_contract_reads_its_peers():
    scenario = EXAMPLE.set(
        {
            "principal.contract.bonus": "share*(need - spend) + 0.2*peers(spend - need)",
            "principal.rules.own": {"kind": "formula", "next": {"need": "(peers(need) + spend)/2"}},
        }
    )
    options = {"rules": "own", "strategies": "myopic", "method": "simulate"}
    log = inducement.audit(scenario, runs=2, paths=2, **options).log()
    assert log.groupby("group").agent.nunique().tolist() == [3, 3]
    last = log[log["round"] == ROUNDS].set_index("agent")
    result = inducement.next_contracts(scenario, log[log["round"] < ROUNDS], rule="own")
    assert len(result.pay.rows) == 0
    assert result.owed({"spend": last.spend}).bonus_owed.tolist() == pytest.approx(last.bonus)
    results = {"spend": last.spend[1], "peers(spend)": last.spend[[2, 3]].mean()}
    assert result.contracts["1"].actions(results)["bonus"] == pytest.approx(last.bonus[1])


@pytest.mark.parametrize(("rule", "held"), [("own", {"0-0"}), ("blended", {"0-0", "0-1", "0-2"})])
def test_a_wild_record_holds_back_the_peers_whose_contracts_rest_on_it(rule, held):
    log = regions([3] * 6)
    log.loc[4, "spend"] *= 100
    assert {x.agent for x in inducement.next_contracts(EXAMPLE, log, rule=rule).held_back} == held


@pytest.mark.parametrize("command", [inducement.fit, inducement.next_contracts])
def test_a_log_must_put_each_agent_in_a_group_under_one_rule(command):
    log = regions([2, 2])
    with pytest.raises(inducement.InputError, match="no column 'group'"):
        command(EXAMPLE, log.drop(columns="group"), rule="own")
    with pytest.raises(inducement.InputError, match="'0-1' has no peers in group 'region 0'"):
        command(EXAMPLE, log[log.agent != "0-0"], rule="own")
    with pytest.raises(inducement.InputError, match="'region 0' is under several rules"):
        mixed = log.assign(arm=np.where(log.agent == "0-0", "own", "blended"))
        command(EXAMPLE, mixed, columns={"rule": "arm"})
