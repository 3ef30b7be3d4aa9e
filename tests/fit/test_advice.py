"""What a fit says beyond its estimates: guesses, pilots, pay, and the log beside the model."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from panels import piece_rate, piece_rate_log, simulated
from scipy.stats import norm

import inducement
from inducement.cases.guesses import Guess
from inducement.fitting.comparison import log_beside_model
from inducement.fitting.estimates import Fitted
from inducement.fitting.misfit import failed_pay_checks
from inducement.fitting.request import fit_request
from inducement.fitting.residuals import Residuals
from inducement.fitting.sensitivity import best_rule
from inducement.fitting.unknowns import unknowns_of
from inducement.replay.whole_log import replay
from inducement.strategies import ForwardLooking

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

GRID = Path(__file__).parents[1] / "grid"
QUOTA = inducement.load("sales-quota")
KINKED = inducement.load(GRID / "one-sided-quota.toml")
USUAL = ["types.territory.mean", "types.territory.sd", "signals.sales.noise_sd"]


@pytest.fixture(scope="module")
def quota_log():
    return simulated(QUOTA, "slow", 0.85).log()


@pytest.fixture(scope="module")
def quota_fit(quota_log):
    return inducement.fit(QUOTA, quota_log, rule="slow")


def names(scenario, estimate=(), fix=()):
    return [each.name for each in unknowns_of(scenario, estimate, fix)]


def test_only_a_kinked_contract_widens_the_defaults():
    assert names(QUOTA) == USUAL
    assert names(KINKED) == [*USUAL, "ease", "types.territory.drift_sd"]
    assert names(KINKED, ["discount"], ["ease", "drift_sd"]) == [*USUAL, "discount"]
    assert names(QUOTA, ["all"]) == [*names(KINKED), "discount"]
    leaving = {"agent.outside_cost": -1, "principal.outside_cost": 0, "agent.quits": "any-round"}
    wary = KINKED.set({"agent.risk_aversion": 0.01, **leaving})
    assert names(wary)[-2:] == ["agent.risk_aversion", "agent.outside_cost"]
    with pytest.raises(inducement.InputError, match="outside cost if they may leave in any round"):
        names(QUOTA, ["agent.outside_cost"])


def test_a_term_of_the_contract_is_no_effort_cost():
    scenario = KINKED.set({"agent.cost": "effort^2/(2*ease) + commission*effort/9 - bonus"})
    assert "commission" not in names(scenario)


def test_a_type_with_listed_values_is_estimated_through_its_parameters():
    listed = piece_rate(parameters={"k": 1, "top": 5}, **{"types.theta": {"values": [0, "top"]}})
    assert names(listed, ["top"]) == ["signals.done.noise_sd", "top"]


def best_by_audit(scenario, discount):
    rows = inducement.audit(scenario, strategies=[ForwardLooking(discount=discount)]).rows
    keeping = [row for row in rows if row.quit_share <= 0.05] or rows
    return min(keeping, key=lambda row: row.principal_cost).rule


@pytest.mark.slow
def test_the_guesses_that_decide_the_rule_are_those_that_an_audit_finds(quota_fit):
    found, fitted = quota_fit.to_dict(), quota_fit.scenario
    assert found["from_log"] == USUAL
    assert list(found["guesses"]) == ["discount", "ease", "margin", "types.territory.drift_sd"]
    best = found["best_rule"]["name"]
    assert best == best_by_audit(fitted, 0.85)

    def best_at(name, value):
        if name == "discount":
            return best_by_audit(fitted, value)
        return best_by_audit(fitted.set({name: value}), 0.85)

    switches = 0
    for name, guess in found["guesses"].items():
        changes = [best_at(name, end["value"]) != best for end in guess["ends"]]
        assert guess["changes_best_rule"] == any(changes)
        for end in (end for end in guess["ends"] if end["switch"] is not None):
            step, switches = (end["value"] - guess["value"]) / 12, switches + 1
            assert (
                best_at(name, end["switch"] - step) == best != best_at(name, end["switch"] + step)
            )
    assert switches >= 2
    assert "To ask this log, add --estimate discount" in " ".join(quota_fit.report().findings)


def test_advice_waits_until_it_is_read_and_can_be_left_out(quota_log):
    fit = inducement.fit(QUOTA, quota_log)
    assert fit.estimates and fit.scenario and not {"best_rule", "pilots"} & vars(fit).keys()
    bare = inducement.fit(QUOTA, quota_log, estimate="ease", advice=False).to_dict()
    assert bare["best_rule"] is None and not bare["pilots"] and "ease" in bare["guesses"]


def test_a_number_that_no_play_shows_gets_no_pilot(quota_log):
    fit = inducement.fit(QUOTA, quota_log, estimate="margin")
    assert fit.estimates["margin"].status == "not identified" and not fit.pilots


def test_a_single_round_needs_only_a_longer_log():
    log = piece_rate_log(0, agents=200)
    fit = inducement.fit(piece_rate(k=150), log[log["round"] == 1])
    assert [len(each.arms) for each in fit.pilots.values()] == [1, 1]
    assert "a larger log" in " ".join(fit.report().findings)


@pytest.mark.parametrize(("interval", "assumed"), [((0.01, 200.0), 100.0), ((-50.0, 900.0), 600.0)])
def test_a_pilot_for_an_estimate_of_next_to_nothing_assumes_what_the_log_allows(
    quota_log, interval, assumed
):
    fit = inducement.fit(QUOTA, quota_log, rule="slow", estimate="ease")
    found = fit.found | {"ease": Fitted(0.01, 90.0, interval, "at bound")}
    fit = dataclasses.replace(fit, found=found, maximum=fit.maximum | {"ease": 0.01})
    assert fit.pilots["ease"].value == pytest.approx(assumed, rel=1e-3)


def test_a_pilot_prefers_terms_that_agents_would_accept(quota_log):
    """A higher `stretch` would move the slope three times as far, but costs the agents dear."""
    bonus = "on_target + (commission + 12*stretch)*(sales - territory) - 20000*stretch"
    scenario = QUOTA.set({"principal.contract.bonus": bonus})
    fit = inducement.fit(scenario, quota_log.drop(columns="bonus"), rule="slow", estimate="ease")
    assert dict(fit.pilots["ease"].arms[1].settings) == {"commission": 0.3}


def test_pay_that_is_not_the_contracts_is_listed_everywhere(cli, quota_log):
    log = quota_log.copy()
    log.loc[[40, 777], "bonus"] += [5.0, -9.0]
    log.to_csv("log.csv", index=False)
    ran = cli("fit", "sales-quota", "log.csv", "--rule", "slow", "--no-advice", "--out", "out")
    assert "in 6,498 of 6,500 rows" in " ".join(ran.out.split())
    assert "Pay that differs from the contract: 2 rows" in ran.out
    listed = pd.read_csv("out/pay_differences.csv")
    assert listed[["agent", "round"]].equals(
        log.loc[[40, 777], ["agent", "round"]].reset_index(drop=True)
    )
    assert list(listed["bonus_logged"] - listed["bonus_owed"]) == pytest.approx([5, -9])
    pay = json.loads(Path("out/result.json").read_text())["pay"]
    assert (pay["checked"], pay["matching"], len(pay["differing"])) == (6500, 6498, 2)
    by_round = pd.read_csv("out/by_round.csv").query("name == 'sales'")
    assert list(by_round["logged"]) == pytest.approx(list(log.groupby("round")["sales"].mean()))
    assert Path("out/by_round.png").exists()


def test_the_model_beside_a_log_is_its_known_distribution():
    """Sales are normal round each agent's own quota, so every figure has a closed form."""
    rng, (agent, round_) = np.random.default_rng(0), np.indices((3000, 2)).reshape(2, -1)
    start, size = rng.uniform(600, 1400, 3000)[agent], rng.uniform(1, 9, 3000)[agent]
    mean = 1.05 * start + 20
    log = pd.DataFrame({"agent": agent, "round": round_ + 1, "sales": rng.normal(mean, 60)})
    columns = {"start.territory": "start", "weight": "size"}
    log = log.assign(start=start, size=size)
    request = fit_request(KINKED, log, rule="one_for_all", columns=columns)
    order = log.reset_index().set_index(log["agent"].astype(str)).loc[request.records.log.agent_ids]
    mean, (arm,) = mean[order["index"], None], request.arms
    residuals = Residuals(
        request.records,
        np.arange(len(log)),
        (request.records.signals - mean) / 60,
        mean,
        draw=lambda rng, places: rng.normal(mean[places], 60),
    )
    played = replay(arm.replayer(), arm.records, in_full=True)
    (sales, bonus), (near,), _ = log_beside_model(KINKED.game, residuals, [arm], [played])

    first = log[log["round"] == 1]
    assert sales.means.logged[0] == pytest.approx(np.average(first["sales"], weights=first["size"]))
    spread = 1.96 * np.linalg.norm(first["size"] / first["size"].sum())
    assert sales.means.margin == pytest.approx([60 * spread] * 2, rel=0.02)
    paid = 15 * norm.cdf(1 / 3) + 0.2 * (20 * norm.cdf(1 / 3) + 60 * norm.pdf(1 / 3))
    assert bonus.means.modelled == pytest.approx([paid] * 2, rel=0.01)
    assert not failed_pay_checks([sales, bonus], ["bonus"])
    halved = bonus._replace(means=bonus.means._replace(logged=bonus.means.logged / 2))
    (failed,) = failed_pay_checks([sales, halved], ["bonus"])
    assert (failed.size, failed.value) == pytest.approx((paid / 2, paid), rel=0.03)
    assert near.threshold == "sales = 1.05*territory"
    expected = len(log) * np.diff(norm.cdf(near.edges, 20, 60))
    assert near.counts.modelled == pytest.approx(expected, rel=0.04, abs=2)
    assert np.mean(abs(near.counts.logged - expected) < near.counts.margin) > 0.85


def run_pilot(fit, name, discount, seed):
    """Follow the advice as a user would, and fit the new log."""
    pilot = fit.pilots[name]
    (agents, rounds), logs, offers = pilot.sizes[0], [], {}
    for i, arm in enumerate(pilot.arms):
        offers[f"arm{i}"] = {"rule": arm.rule, "set": dict(arm.settings)}
        log = simulated(
            QUOTA.set(dict(arm.settings)), arm.rule, discount, agents // 2, 2 * seed + i
        ).log()
        logs.append(log.assign(agent=log["agent"] + i * agents, plan=f"arm{i}"))
    scenario = QUOTA.set({"principal.rules.pilot": {"kind": "menu", "offers": offers}})
    log = pd.concat(logs).query(f"round <= {rounds}")
    return inducement.fit(scenario, log, estimate=name, columns={"rule": "plan"}).estimates[name]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "truth", "discount"), [("ease", 600, 0), ("discount", 0.85, 0.85)]
)
def test_a_pilot_of_the_advised_size_gives_about_the_promised_precision(
    quota_log, name, truth, discount
):
    fit = inducement.fit(QUOTA, quota_log, rule="slow", estimate=name)
    assert fit.estimates[name].status == "not identified"
    pilot = fit.pilots[name]
    assert pilot.value == truth and "at random" in " ".join(fit.report().findings)
    assert [dict(arm.settings) for arm in pilot.arms] == [
        {},
        {"commission": 0.3} if name == "ease" else {},
    ]
    ends = np.array([run_pilot(fit, name, discount, seed).interval for seed in range(3)])
    assert 0.7 < np.ptp(ends, axis=1).mean() / 2 / pilot.margin < 1.4
    assert np.sum((ends[:, 0] <= truth) & (truth <= ends[:, 1])) >= 2


@pytest.mark.slow
def test_a_grid_prices_the_principals_numbers_as_a_fresh_audit_would():
    scenario = KINKED.set(
        {
            "principal.rules": {
                x: KINKED.document["principal"]["rules"][x] for x in ("slow", "last_year")
            }
        },
        horizon=3,
    )
    best = best_rule(scenario, 0.0, [Guess("margin", 0.4, 0.01, 0.8)], "grid")
    low, high = best.moved[0].ends
    rows = inducement.audit(scenario.set(margin=0.01), strategies="myopic", tolerance=0.5).rows
    costs = {row.rule: row.principal_cost for row in rows}
    assert (best.name, high.best, low.best) == ("slow", "slow", "last_year")
    assert low.saving == pytest.approx(costs["slow"] - costs["last_year"], abs=0.05)
