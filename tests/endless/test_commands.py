"""No last round, in every solver and command."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from games import random_game

import inducement
from inducement import rules, strategies
from inducement.envs import AgentEnv

INF = math.inf


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def settling():
    changes = {"types.talent.persistence": 0.5, "types.talent.drift_sd": 1, "horizon": INF}
    changes["principal.rules"] = {"slow": {"kind": "smoothing", "rate": 0.5}}
    return inducement.load("career-concerns").set(changes, outcomes={"work": "effort"})


@pytest.mark.slow
@pytest.mark.parametrize(("method", "discount"), [("grid", 1), ("grid", 0.9), ("simulate", 1)])
def test_other_solvers_agree_with_the_exact_one(settling, method, discount):
    scenario = settling.set({"principal.discount": discount})
    exact, other = (inducement.audit(scenario, method=x, runs=2000) for x in ("exact", method))
    for truth, row in zip(exact.rows, other.rows, strict=True):
        assert row.method != "exact"
        for name in ("principal_cost", "agent_cost", "agent_gain", "work"):
            assert abs(row.values[name] - truth.values[name]) <= 3 * row.stderr(name) + 1e-7
            assert row.stderr(name) < 0.05


@pytest.mark.slow
def test_simulation_sees_growth_and_keeps_the_first_rounds(settling):
    scenario = settling.set({"types.talent.persistence": 1, "outcomes.spread": "talent^2"})
    audit = inducement.audit(scenario, strategies="ambitious", method="simulate", runs=500, paths=2)
    assert audit.rows[0].unsettled == ("spread",)
    effort = audit.paths.query("run == 1").effort.to_numpy()
    np.testing.assert_allclose(effort, np.full(100, 0.9 * 0.5 / (1 - 0.9 * 0.5)), rtol=1e-9)


@pytest.mark.slow
def test_a_whole_audit_with_no_cost_to_rank_by(settling, tmp_path):
    changes = {"types.talent.trend": 0.5, "principal.cost": "(wage - talent)^2 - talent"}
    audit = inducement.audit(settling.set(changes), strategies="ambitious")
    audit.save(tmp_path)
    result = strict((tmp_path / "result.json").read_text())
    assert (result["horizon"], result["known_type_cost"]) == ("inf", None)
    assert {row["principal_cost"] for row in result["results"]} == {None}
    assert all(row["work"] > 0 for row in result["results"])
    assert "nan" not in repr(audit)
    assert "only rule" not in repr(audit)
    assert audit.curves["round"].max() == 100


def test_every_way_to_state_it(tmp_path):
    inducement.load("prototype", horizon=INF).save(tmp_path / "game.toml")
    assert inducement.load(tmp_path / "game.toml").game.is_endless
    assert inducement.load("prototype", horizon="inf").game.is_endless
    assert random_game(0, horizon=INF).is_endless
    for changes in ({"horizon": -INF}, {"horizon": math.nan}, {"history": INF}):
        with pytest.raises(inducement.InputError):
            inducement.load("prototype").set(changes)


def test_rules_with_no_limit_say_what_would_work():
    scenario = inducement.load("prototype", horizon=INF)
    audit = inducement.audit(scenario, strategies="myopic")
    assert "etc" not in audit.rules
    assert "etc is left out" in repr(audit)
    with pytest.raises(inducement.InputError, match="Set `explore`"):
        inducement.audit(scenario, rules="etc")
    with pytest.raises(inducement.InputError, match="Give the arms"):
        inducement.audit(scenario.set({"types.theta.drift_sd": 1}), rules=rules.UCB())
    with pytest.raises(inducement.InputError, match="there is a last round"):
        inducement.check_paper(scenario)


def test_a_mimic_poses_for_ever():
    scenario = inducement.load("prototype", horizon=INF)
    posing = strategies.Mimic(pose_as={"theta": 1})
    audit = inducement.audit(scenario, rules=["fixed", "bayes"], strategies=posing)
    assert audit.rows[1].principal_cost == pytest.approx(audit.rows[0].principal_cost, rel=1e-7)


def test_next_goes_on_for_ever(settling):
    log = pd.DataFrame({"agent": "a", "round": range(1, 301), "output": 7.0})
    result = inducement.next_contracts(settling, log)
    assert result.table["wage_offset"].item() == pytest.approx(7)
    assert "carried on" not in repr(result)


def test_an_episode_is_truncated(settling):
    env = AgentEnv(settling, "slow")
    env.reset(seed=0)
    ends = [env.step(np.zeros(1))[2:4] for _ in range(100)]
    assert ends == [(False, False)] * 99 + [(False, True)]


@pytest.mark.slow
def test_a_sweep_over_the_horizon(tmp_path):
    options = {"strategies": "impatient", "out": tmp_path, "progress": False}
    inducement.sweep("prototype", {"horizon": "10,inf"}, **options).save(tmp_path)
    assert strict((tmp_path / "sweep.json").read_text())["vary"][0]["values"] == [10, "inf"]
    assert strict((tmp_path / "result.json").read_text())["results"][-1]["horizon"] == "inf"
    table = inducement.Sweep.open(tmp_path).table.query("horizon == inf").set_index("rule")
    assert table.status["etc"] == "left out"
    audit = inducement.audit(inducement.load("prototype", horizon=INF), strategies="impatient")
    for row in audit.rows:
        assert table.agent_gain[row.rule] == row.agent_gain


@pytest.mark.slow
def test_choices_are_those_of_a_long_game():
    scenario = inducement.load("two-plans").set({"principal.discount": 0.9})
    long, endless = (
        inducement.audit(scenario.set(horizon=horizon), rules="choose", strategies="patient").rows[
            0
        ]
        for horizon in (400, INF)
    )
    assert endless.shares == pytest.approx(long.shares, rel=1e-9)
    for name in ("principal_cost", "regret", "agent_gain"):
        assert endless.values[name] == pytest.approx(long.values[name], rel=1e-9)


@pytest.mark.slow
def test_nobody_quits_because_of_a_false_ending():
    """One round in two loses 1 and the other gains 3, so only the last round is worth missing."""
    scenario = inducement.from_formulas(
        horizon=INF,
        conditions={"reward": {"cycle": [3, -1]}},
        signals={"y": {"value": "e", "noise_sd": 1}},
        principal={
            "actions": ["pay"],
            "cost": "pay",
            "contract": {"pay": "reward"},
            "discount": 0.9,
            "outside_cost": 0,
            "rules": {"fixed": {"kind": "fixed"}},
        },
        agent={"actions": ["e"], "cost": "e^2 - pay", "outside_cost": 0, "quits": "any-round"},
    )
    (row,) = inducement.audit(scenario, strategies=strategies.ForwardLooking(discount=0.8)).rows
    assert row.quit_share == pytest.approx(0, abs=1e-6)
    assert row.principal_cost == pytest.approx((3 - 0.9) / 1.9, rel=1e-6)
