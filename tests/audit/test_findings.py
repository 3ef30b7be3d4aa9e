"""The closing sentences stay true, and the numbers finite, in awkward audits."""

import json

import pytest

import inducement
from inducement.rules import Fixed, Window

EXPLOSIVE = {"wild": Window(weights=[30], of={"theta": "y"}), "fixed": Fixed()}


def prose(audit):
    return " ".join(str(audit).split())


def test_a_large_unavoidable_cost_does_not_make_rules_tie():
    scenario = inducement.load("prototype", {"types.theta.mean": 1e4})
    assert "bayes is the best rule" in prose(inducement.audit(scenario, strategies="myopic"))


def test_gaming_that_lowers_her_cost_is_not_called_harm():
    scenario = inducement.load("pollution-tax", {"principal.discount": 0})
    audit = inducement.audit(scenario, rules=["yearly", "lagged"])
    honest, patient = audit.rows[2:]
    assert patient.principal_cost < honest.principal_cost
    assert "most under yearly" in prose(audit) and "still costs her" not in prose(audit)


def test_a_strategy_that_only_loses_is_not_said_to_pay():
    text = prose(inducement.audit(strategies="mimic", rules=["fixed", "bayes"]))
    assert "Gaming by mimic gains the agent nothing" in text


def test_the_best_rule_is_not_offered_as_its_own_alternative():
    scenario = inducement.load("prototype", {"agent.outside_cost": 1})
    text = prose(inducement.audit(scenario, rules=["fixed", "bayes"], strategies="myopic"))
    assert "with bayes; no rule loses noticeably fewer." in text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["exact", "simulate"])
def test_a_rule_that_diverges_under_honest_play_is_unbounded_for_all(method):
    chosen = {"rules": EXPLOSIVE, "strategies": ["myopic", "patient"]}
    audit = inducement.audit(**chosen, method=method, runs=20, curves=method == "simulate")
    statuses = [each["status"] for each in json.loads(audit.to_json())["results"]]
    assert statuses == ["unbounded", "unbounded", "ok", "ok"]
    assert "adds nothing to the principal's cost under fixed" in prose(audit)


@pytest.mark.filterwarnings("error")
def test_a_huge_cost_leaves_the_other_figures_right():
    scenario = inducement.load("prototype", {"agent.outside_cost": 3}, horizon=150)
    audit = inducement.audit(scenario, rules=EXPLOSIVE, strategies="myopic")
    assert audit.rows[0].principal_cost > 1e190 and audit.rows[0].quit_share == pytest.approx(1)
    assert "1.6410e+00" in str(audit)


def test_a_given_type_may_be_a_formula_and_its_errors_name_it(cli):
    assert cli("audit", "--type", "theta=2*beta", "--json").json["type"] == {"theta": 3}
    assert "type theta: unknown name 'bet'" in cli("audit", "--type", "theta=bet").err


def test_a_signal_cannot_overwrite_a_logs_rounds():
    scenario = inducement.load("prototype", signals={"round": {"value": "v", "noise_sd": 1}})
    audit = inducement.audit(
        scenario, rules=Fixed(), strategies="myopic", method="simulate", runs=20, paths=1
    )
    with pytest.raises(inducement.InputError, match="its own column 'round'"):
        audit.log()
