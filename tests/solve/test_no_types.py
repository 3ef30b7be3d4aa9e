"""Games of pure moral hazard, which have no `[types]`, in every command."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm

import inducement
from inducement import rules
from inducement.envs import AgentEnv, PrincipalEnv

STRATEGIES = {"myopic": {"kind": "myopic"}, "patient": {"kind": "forward-looking", "discount": 1}}


def game(wage="share*output", agent=None, **tables):
    return inducement.from_formulas(
        horizon=3,
        parameters={"share": 0.5},
        signals={"output": {"value": "effort", "noise_sd": 1}},
        principal={"actions": ["wage"], "cost": "wage - output", "contract": {"wage": wage}},
        agent={"actions": ["effort"], "cost": "effort^2/2 - wage", "strategies": STRATEGIES}
        | (agent or {}),
        **tables,
    )


@pytest.mark.parametrize("method", ["auto", "grid", "search", "simulate"])
def test_every_method_gives_the_closed_form(method):
    rows = inducement.audit(game(), method=method).rows
    assert [row.rule for row in rows] == ["fixed", "fixed"]
    for row in rows:
        margin = 4 * row.stderrs.get("principal_cost", 0) + 1e-6
        assert row.principal_cost == approx(0.5 * (0.5 - 1), abs=margin)


def test_a_stock_rewards_early_effort():
    scenario = game("share*output + 0.1*so_far", stocks={"so_far": {"next": "so_far + output"}})
    patient = inducement.audit(scenario).rows[1]
    efforts = np.array([0.7, 0.6, 0.5])
    assert patient.method == "exact"
    assert patient.principal_cost == approx(np.mean(efforts * (efforts - 1)))


@pytest.mark.slow
def test_a_lump_sum_is_audited_and_saved(tmp_path):
    scenario = game("4*share*(output >= 1)", {"bounds": {"effort": {"min": 0, "max": 4}}})
    result = inducement.audit(scenario, strategies="myopic")
    efforts = np.linspace(0, 4, 40_001)
    pay = 2 * norm.cdf(efforts - 1)
    best = (pay - efforts**2 / 2).argmax()
    assert result.rows[0].principal_cost == approx(pay[best] - efforts[best], abs=2e-3)
    result.save(tmp_path)
    assert (tmp_path / "report.html").exists()


def test_a_sweep():
    shares = np.linspace(0, 1, 41)
    table = inducement.sweep(game(), {"share": list(shares)}, strategies="myopic").table
    assert table["principal_cost"].tolist() == approx(shares * (shares - 1))


def test_the_agents_seat():
    env = AgentEnv(game())
    env.reset(seed=0)
    assert env.optimal_action() == approx([0.5])
    assert env.optimal_return == approx(3 * 0.5**2 / 2)
    assert env.action_space.contains(env.optimal_action())


def test_matrices_need_no_prior():
    matrices = {"horizon": 2, "signal_by_action": 1, "noise_covariance": 1, "slope": 0.5}
    matrices |= {"principal_cost": np.eye(2), "agent_cost": [[0, -0.5], [-0.5, 1]]}
    bare = inducement.from_matrices(**matrices)
    assert bare.names.variables == ("u", "v", "y")
    assert inducement.audit(bare).rows[0].principal_cost == approx(0.5**2)
    with pytest.raises(inducement.InputError, match="both prior_mean and prior_covariance"):
        inducement.from_matrices(prior_mean=1, **matrices)


def test_a_saved_scenario_opens_again(tmp_path):
    game().save(tmp_path / "game.toml")
    assert list(inducement.load(tmp_path / "game.toml").rules) == ["fixed"]


@pytest.mark.parametrize(
    "rule",
    [
        rules.Bayes(),
        rules.ExploreThenCommit(),
        rules.Smoothing(rate=0.2),
        rules.UCB(),
        rules.CostFeedback(),
    ],
)
def test_a_learning_rule_has_nothing_to_learn(rule):
    with pytest.raises(inducement.InputError, match="nothing to learn"):
        inducement.audit(game(), rules=rule)


@pytest.mark.parametrize(
    "command",
    [
        PrincipalEnv,
        lambda scenario: inducement.fit(scenario, "log.csv"),
        lambda scenario: inducement.next_contracts(scenario, "log.csv"),
    ],
)
def test_a_command_that_learns_has_nothing_to_learn(command):
    with pytest.raises(inducement.InputError, match="nothing to learn"):
        command(game())
