"""What each command does with a group, or why it will not."""

import numpy as np
import pytest

import inducement
from inducement.envs import AgentEnv, PrincipalEnv
from inducement.strategies import Colluding

EXAMPLE = "regional-benchmark"


def audit(overrides=None, **options):
    scenario = inducement.load(EXAMPLE, overrides)
    return inducement.audit(scenario, **{"rules": "blended", "progress": False} | options)


def ratcheted_saving(own_share):
    """Saving lowers each later benchmark by the provider's own share of what the rule reads."""
    later = [(0.95 ** np.arange(1, n + 1) * 0.5 ** np.arange(1, n + 1)).sum() for n in range(12)]
    return 300 * (1 - own_share * np.mean(later))


@pytest.mark.parametrize("providers", [2, 10_000])
def test_a_provider_is_ratcheted_by_its_share_of_the_benchmark(providers):
    result = audit({"providers": providers})
    savings = [row.values["real_saving"] for row in result.rows]
    own_share = 0.65 + 0.35 / providers
    assert savings == pytest.approx([300, ratcheted_saving(own_share), ratcheted_saving(1)])
    effect = result.to_dict()["peers"][1]
    assert effect["own_figures_cost"] == pytest.approx(result.rows[2].principal_cost)
    assert effect["saving"] == pytest.approx(effect["taken_back"])


def test_with_no_end_the_ratchet_is_weitzmans():
    row = audit({"horizon": np.inf, "types.need.trend": 0}, strategies="patient").rows[0]
    own_share = 0.65 + 0.35 / 3
    assert row.values["real_saving"] == pytest.approx(300 * (1 - own_share * 0.475 / 0.525))


def test_design_tunes_the_weight_on_peers_from_zero():
    scenario = inducement.load(EXAMPLE, {"weight": 0, "agent.outside_cost": 150})
    found = inducement.design(
        scenario, "patient", rules="blended", vary="weight", keep=0.8, stress=False
    )
    weight = found.plan.settings["weight"]
    row = audit({"weight": weight, "agent.outside_cost": 150}, strategies="patient").rows[0]
    assert 0.5 < weight < 1 and row.quit_share == pytest.approx(0.2, abs=1e-3)


@pytest.mark.slow
def test_a_filter_reads_shared_noise_as_the_agents_own():
    alone = inducement.load("prototype", {"signals.y.noise_sd": 1.25}, horizon=20)
    shared = {"signals.y.noise_sd": 1, "signals.y.common_sd": 0.75, "peers.count": 5}
    first, second = (
        inducement.audit(each, rules="bayes", strategies="patient").rows[0]
        for each in (alone, alone.set(shared))
    )
    assert second.values == pytest.approx(first.values)


@pytest.mark.slow
def test_peers_filter_shared_noise_out_of_a_risky_contract():
    """Pay is y − weight·peers(y). Effort is 1, and pay's variance has a closed form."""
    scenario = inducement.from_formulas(
        horizon=2,
        parameters={"weight": 0},
        peers={"count": 3},
        signals={"y": {"value": "effort", "noise_sd": 1, "common_sd": 2}},
        principal={"actions": "pay", "cost": "pay - y", "contract": {"pay": "y - weight*peers(y)"}},
        agent={"actions": "effort", "cost": "effort^2/2 - pay", "risk_aversion": 0.4},
    )
    for weight in (0, 8 / 9):
        burden = 0.5 - (1 - weight) + 0.2 * (1 + weight**2 / 2 + 4 * (1 - weight) ** 2)
        shares = [
            inducement.audit(changed, strategies="patient").rows[0].quit_share
            for gap in (-1e-6, 1e-6)
            for changed in [scenario.set({"weight": weight, "agent.outside_cost": burden + gap})]
        ]
        assert shares == [1, 0]


def test_a_missing_equilibrium_and_an_unbounded_gain_are_findings():
    """In round 1 of 2, the first-order condition is 2·v + tie·peers(v) = 0."""
    scenario = inducement.from_formulas(
        horizon=2,
        parameters={"tie": 1},
        peers={"count": 2},
        stocks={"last": {"next": "v"}},
        signals={"y": {"value": "v", "noise_sd": 1}},
        principal={"actions": "u", "cost": "u", "contract": {"u": "0"}},
        agent={"actions": "v", "cost": "v^2 + tie*last*peers(last)"},
    )
    for tie, statuses in ((0.5, ["ok"] * 2), (-2, ["no-equilibrium", "unbounded"])):
        result = inducement.audit(scenario.set(tie=tie), strategies=["patient", "colluding"])
        assert [row.status for row in result.rows] == statuses
    assert "no single equilibrium for patient" in " ".join(str(result).split())


def test_peers_stays_free_as_a_name():
    scenario = inducement.from_formulas(
        horizon=2,
        parameters={"peers": 2, "count": 3, "common_sd": 1},
        signals={"y": {"value": "v", "noise_sd": "common_sd"}},
        principal={"actions": "u", "cost": "(u - peers)^2"},
        agent={"actions": "v", "cost": "(v - count)^2"},
    )
    assert scenario.set(peers=4).parameters["peers"] == 4 and scenario.game.peers is None


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"peers.count": 1}, "peers.count: must be at least 2"),
        ({"outcomes.x": "peers(spend^2)"}, "not linear"),
        ({"outcomes.x": "peers(peers(spend))"}, "must name a signal or an action, once"),
        ({"principal.contract.bonus": "peers(saving)"}, "does not see the agent's action"),
        ({"principal.contract.bonus": "max(0, need - spend)"}, "must be quadratic.*condition"),
        ({"agent.bounds.saving.min": 0}, "must be quadratic, but the agent's actions are bounded"),
        ({"agent.outside_cost": 0, "principal.outside_cost": 0}, "would change the others' group"),
        ({"principal.rules.blended": {"kind": "high-x-of-y", "x": 1, "y": 2}}, "not linear"),
        ({"principal.rules.blended": {"kind": "equilibrium", "discount": 1}}, "one agent alone"),
        ({"principal.rules.blended": {"kind": "menu", "offers": {"a": {"rule": "own"}}}}, "alone"),
    ],
)
def test_what_is_not_solved_is_refused(overrides, message):
    with pytest.raises(inducement.InducementError, match=message):
        audit(overrides)


@pytest.mark.parametrize(
    "command",
    [
        inducement.solve,
        AgentEnv,
        PrincipalEnv,
        lambda name: inducement.audit(name, method="grid"),
        lambda name: inducement.audit(name, method="search"),
        lambda name: inducement.design(name, menu=2),
    ],
)
def test_commands_for_one_agent_refuse_a_group(command):
    with pytest.raises(inducement.InputError, match=r"one agent alone, but the game has \[peers\]"):
        command(EXAMPLE)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: inducement.load("prototype", {"agent.cost": "peers(v)"}),
        lambda: inducement.load("prototype", {"signals.y.common_sd": 1}),
        lambda: inducement.audit("prototype", strategies=Colluding()),
    ],
)
def test_a_groups_settings_need_a_group(ask):
    with pytest.raises(inducement.InputError, match=r"needs a group.*Add a \[peers\] table"):
        ask()
