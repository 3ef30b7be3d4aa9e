"""`fit`, `next` and the rules that they replay, for agents who dislike risk or may leave."""

import numpy as np
import pytest
from panels import simulated
from pytest import approx

import inducement
from inducement.rules import Fixed
from inducement.rules.tabulated import Tabulated, tabulate

RISKY = inducement.load("prototype", {"horizon": 20, "agent.risk_aversion": 0.3})


@pytest.mark.slow
@pytest.mark.parametrize("discount", [0, 0.97])
def test_a_fit_recovers_risk_averse_agents(discount):
    log = simulated(RISKY, "bayes", discount, runs=2000 if discount else 500).log()
    fit = inducement.fit(RISKY, log, rule="bayes", estimate="discount")
    assert fit.gaming.detected == (discount > 0)
    assert not fit.misfits
    for each, truth in zip(fit.estimates.values(), (1, 1, 1, discount), strict=True):
        assert each.value == approx(truth, abs=3.5 * (each.stderr or 0))


@pytest.mark.slow
def test_next_announces_what_the_simulated_rule_did_and_ignores_leaving():
    log = simulated(RISKY, "bayes", runs=20).log()
    past, coming = log[log["round"] < 20], log[log["round"] == 20]
    leaving = {"agent.quits": "any-round", "agent.outside_cost": 3, "principal.outside_cost": 2}
    for scenario in (RISKY, RISKY.set(leaving)):
        found = inducement.next_contracts(scenario, past, rule="bayes").table
        offsets = (coming["u"] + coming["y"] / 3).to_numpy()
        assert np.sort(found["u_offset"]) == approx(np.sort(offsets))


def test_an_infinite_risk_reads_no_log():
    log = simulated(RISKY, "bayes", runs=20).log()
    for command in (inducement.fit, inducement.next_contracts):
        with pytest.raises(inducement.InducementError, match="infinite"):
            command(RISKY.set({"agent.risk_aversion": 5}), log, rule="bayes")


@pytest.mark.slow
def test_the_wary_filter_expects_the_risk_averse_best_response():
    """If it does, its estimate is unbiased, and its errors are uncorrelated with it."""
    rule = inducement.rules.Wary(discount=0.9)
    paths = simulated(RISKY, rule, 0.9, runs=4000).paths
    last = paths[paths["round"] == 20]
    error = last["theta"] - last["theta_estimate"]
    assert abs(error.mean()) < 3.5 * error.sem()
    assert abs(np.corrcoef(error, last["theta_estimate"])[0, 1]) < 3.5 / len(last) ** 0.5


def test_a_saved_rule_may_rely_on_risk_for_the_agents_minimum():
    """A trader's expected gain is linear in the position, which only its risk limits."""
    scenario = inducement.from_formulas(
        horizon=3,
        types={"edge": {"mean": 1, "sd": 1}},
        signals={"gain": {"value": "edge", "noise_sd": 1}},
        principal={"actions": ["fee"], "cost": "-fee", "contract": {"fee": "0.1*edge"}},
        agent={"actions": ["position"], "cost": "fee - position*gain", "risk_aversion": 2},
    )
    saved = Tabulated.of(tabulate(Fixed().build(scenario.game)))
    row = inducement.audit(scenario, rules=saved, strategies="myopic").rows[0]
    assert row.values["agent_cost"] == approx(0.1 - 2 / 2)
