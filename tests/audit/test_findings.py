"""The closing sentences stay true, and the numbers finite, in awkward audits."""

import json
from pathlib import Path

import pytest

import inducement
from inducement.rules import Bayes, Fixed, Periodic, Window

EXPLOSIVE = {"wild": Window(weights=[30], of={"theta": "y"}), "fixed": Fixed()}


def prose(audit):
    return " ".join(str(audit).split())


def test_a_large_unavoidable_cost_does_not_make_rules_tie():
    scenario = inducement.load("prototype", {"types.theta.mean": 1e4})
    assert "bayes is the best rule" in prose(inducement.audit(scenario, strategies="myopic"))


def test_gaming_that_lowers_the_principals_cost_is_not_called_harm():
    scenario = inducement.load("pollution-tax", {"principal.discount": 0})
    audit = inducement.audit(scenario, rules=["yearly", "lagged"])
    myopic, patient = audit.rows[2:]
    assert patient.principal_cost < myopic.principal_cost
    assert "most under yearly" in prose(audit) and "still costs" not in prose(audit)


def test_a_strategy_that_only_loses_is_not_said_to_pay():
    text = prose(inducement.audit(strategies="mimic", rules=["fixed", "bayes"]))
    assert "Playing mimic gains the agent nothing" in text


def test_the_best_rule_is_not_offered_as_its_own_alternative():
    scenario = inducement.load("prototype", {"agent.outside_cost": 1})
    text = prose(inducement.audit(scenario, rules=["fixed", "bayes"], strategies="myopic"))
    assert "with bayes; no rule loses noticeably fewer." in text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["exact", "simulate"])
def test_a_rule_that_diverges_under_myopic_play_is_unbounded_for_all(method):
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


@pytest.mark.parametrize("method", ["exact", "simulate"])
def test_where_looking_ahead_adds_nothing_myopic_play_is_shown(method):
    audit = inducement.audit(Path(__file__).with_name("same_day.toml"), method=method, runs=50)
    # A unit of precooling or of cutting earns p·reward, and x units cost p·discomfort·x²/2.
    play = audit.myopic_play("ten_of_ten")
    assert play.actions == pytest.approx({"extra": 0, "precool": 8, "cut": 8})
    text = prose(audit)
    assert "Looking ahead adds nothing" in text and "honest" not in text
    assert "extra = 0, precool = 8 and cut = 8, and the outcomes are inflation = 8." in text


def test_a_rule_is_not_called_the_most_gamed_beside_its_equal_or_an_unbounded_one():
    scenario, twins = inducement.load(horizon=30), {"a": Bayes(), "b": Periodic(every=1)}
    text = prose(inducement.audit(scenario, rules=twins, strategies=["myopic", "patient"]))
    assert "Looking ahead costs the principal under" in text and " most" not in text
    cost = "(need - ordinary_use)^2 + (need - event_use)^2 - 3*baseline^2"
    rules = {"last": Window(size=1), "slow": inducement.rules.Smoothing(rate=1e-3), "flat": Fixed()}
    audit = inducement.audit(inducement.load("demand-response", {"agent.cost": cost}), rules=rules)
    assert "can steer the rule to an unbounded gain" in prose(audit)
    assert "under slow" in prose(audit) and "principal most" not in prose(audit)


def test_play_that_diverges_is_not_blamed_on_the_agent():
    text = prose(inducement.audit(rules=EXPLOSIVE, strategies="patient"))
    assert "play against patient diverges" in text and "steer" not in text


def test_a_game_too_long_for_the_endings_check_says_so():
    found = inducement.audit(rules="bayes", strategies=["myopic", "patient"]).to_dict()
    unchecked = {"rule": "bayes", "strategy": "patient", "reason": "long game"}
    assert found["continuing"]["unchecked"] == [unchecked]
    assert "ending is not checked past 500 rounds" in " ".join(found["notes"])


def test_a_sweep_ranks_rules_beyond_rounding_and_sampling_error_only():
    far = inducement.load("prototype", {"types.theta.mean": 1e5, "horizon": 30})
    sweep = inducement.sweep(far, {"beta": [1.5, 2]}, rules=["fixed", "bayes"], strategies="myopic")
    assert "the cheapest rule is bayes at 100% of points." in prose(sweep)
    near = {"a": Window(size=9), "b": Window(size=10)}
    chosen = {"rules": near, "strategies": "myopic", "method": "simulate", "runs": 20}
    sweep = inducement.sweep(inducement.load(horizon=12), {"beta": [1.5, 2]}, **chosen)
    assert "a at 100% of points and b at 100%, counting ties within sampling error" in prose(sweep)


def test_sampled_harm_is_judged_on_shared_draws():
    chosen = {"rules": "bayes", "strategies": ["myopic", "patient"]}
    audit = inducement.audit(inducement.load(horizon=6), **chosen, method="simulate", runs=100)
    myopic, patient = audit.rows
    # Each cost alone is too uncertain to show the harm, which the exact audit puts at 0.0485.
    assert patient.principal_cost - myopic.principal_cost < 2 * myopic.stderrs["principal_cost"]
    assert "Looking ahead costs the principal under bayes" in prose(audit)
