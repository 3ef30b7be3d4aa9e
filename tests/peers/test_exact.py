"""Games with peers, against solutions that share no code with the product."""

import jax
import numpy as np
import pytest
import quantecon
from peers.whole_group import HISTORY, HORIZON, RandomGroup

import inducement
from inducement.strategies import Colluding, ForwardLooking, Mimic, Myopic

DISCOUNT = 0.8
STRATEGIES = {
    "myopic": Myopic(),
    "apart": ForwardLooking(discount=DISCOUNT),
    "together": Colluding(discount=DISCOUNT),
}
YARDSTICK = {
    "horizon": 3,
    "parameters": {"weight": 1.0},
    "peers": {"count": 4},
    "signals": {"cost": {"value": "10 - effort", "noise_sd": 1, "common_sd": 2}},
    "principal": {
        "actions": ["price"],
        "cost": "cost + effort^2/2",
        "contract": {"price": "weight*peers(cost) + (1 - weight)*cost"},
    },
    "agent": {"actions": ["effort"], "cost": "effort^2/2 + cost - price"},
    "outcomes": {"effort": "effort"},
}


def scenario_of(group, **changes):
    return inducement.from_formulas(**group.tables() | changes)


def rows_of(scenario, strategies=STRATEGIES, **options):
    return {
        x.strategy: x for x in inducement.audit(scenario, strategies=strategies, **options).rows
    }


def whole_gains(group, scenario):
    """The product's equilibrium, as each round's `[every action, S]` of `RandomGroup`."""
    game, count, n = scenario.game, group.count, group.size
    agent = STRATEGIES["apart"].build(game, scenario.rules["rule"].build(game))
    unit, gains = np.eye(group.states), []
    for t, myopic in enumerate(group.gains(0.0)):
        path = (group.mean + t * group.trend)[:, None] * unit[0]
        gap, memory = unit[1:].reshape(2, count, n, -1) - path
        others = [(x.sum(axis=0) - x) / (count - 1) for x in (memory, gap)]
        states = np.concatenate([[unit[:1]] * count, gap, memory, *others], axis=1)
        gains.append(myopic + np.vstack(agent.pushes[t, 0, :n] @ states))
    return gains


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("seed", range(3))
def test_figures_equal_a_solution_over_every_agents_state(count, seed):
    group = RandomGroup(count, seed)
    rows = rows_of(scenario_of(group))
    plays = {"myopic": (0.0, False), "apart": (DISCOUNT, False), "together": (DISCOUNT, True)}
    for name, play in plays.items():
        expected = group.figures(group.gains(*play), DISCOUNT)
        assert rows[name].method == "exact"
        assert {x: rows[name].values[x] for x in expected} == pytest.approx(expected, rel=1e-9)
    assert rows["together"].agent_gain > max(rows["apart"].agent_gain, 0)


def test_one_agents_type_may_be_given_while_its_peers_are_drawn():
    group = RandomGroup(3, 1)
    row = rows_of(scenario_of(group), given_type={"a": 2.0, "b": -1.0})["apart"]
    expected = group.figures(group.gains(DISCOUNT), DISCOUNT, first_type=[2.0, -1.0])
    assert {x: row.values[x] for x in expected} == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("count", [2, 4])
def test_no_agent_gains_by_deviating_alone(count):
    group = RandomGroup(count, 5)
    played = whole_gains(group, scenario_of(group))
    best = group.gains(DISCOUNT, others=played)
    np.testing.assert_allclose(best, played, atol=1e-9)
    cartel = group.gains(DISCOUNT, colludes=True)
    cheating = group.gains(DISCOUNT, others=cartel)
    kept, broken = (group.figures(x, DISCOUNT)["agent_gain"] for x in (cartel, cheating))
    assert broken > kept + 0.01


def test_two_agents_play_as_in_quantecon():
    group = RandomGroup(2, 3)
    # `nnash` has no product of the state and the other's action, and no trend.
    group.trend[:], group.signal[:, -2:], group.contract[:, -2:], group.terms[..., -5:] = 0, 0, 0, 0
    costs, following, _ = group.round(0)
    state, (first, second) = np.arange(group.states), map(group.own_actions, range(2))

    def blocks(rows, columns):
        return [
            costs[i, 1][np.ix_(x, y)] for i, (x, y) in enumerate(zip(rows, columns, strict=True))
        ]

    states, own, other = [state] * 2, [first, second], [second, first]
    gain, *_ = quantecon.nnash(
        *(following[:, each] for each in (state, first, second)),
        *blocks(states, states),
        *blocks(own, own),
        *blocks(other, other),
        *blocks(states, own),
        *blocks(other, own),
        beta=DISCOUNT,
        tol=1e-12,
    )
    played = whole_gains(group, scenario_of(group, horizon=200))[HISTORY]
    np.testing.assert_allclose(played[:2], -gain, atol=1e-8)


@pytest.mark.slow
def test_simulating_the_whole_group_agrees():
    scenario = scenario_of(RandomGroup(3, 2))
    strategies = STRATEGIES | {"mimic": Mimic(pose_as={"a": 1}, until=HORIZON - 2)}
    exact = rows_of(scenario, strategies)
    for name, row in rows_of(scenario, strategies, method="simulate", runs=20_000).items():
        for measure, value in exact[name].values.items():
            assert row.values[measure] == pytest.approx(value, abs=4 * row.stderrs[measure] + 1e-9)
        assert row.stderrs["principal_cost"] < 0.02 * abs(row.principal_cost)


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 10_000])
def test_yardstick_prices_give_first_best_effort_and_none_if_agents_collude(count):
    """Shleifer (1985)."""
    result = inducement.audit(inducement.from_formulas(**YARDSTICK).set({"peers.count": count}))
    efforts = {row.strategy: row.values["effort"] for row in result.rows}
    assert efforts == pytest.approx({"myopic": 1, "impatient": 1, "patient": 1, "colluding": 0})
    assert result.rows[0].principal_cost == pytest.approx(result.first_best)
    for effect in result.to_dict()["peers"]:
        assert (effect["saving"], effect["taken_back"]) == pytest.approx((0.5, 0.5))
    assert "it takes all of that back" in str(result)


@pytest.mark.slow
def test_derivatives_pass_through_a_group():
    scenario = inducement.from_formulas(**YARDSTICK)

    def cost(weight):
        changed = scenario.set(weight=weight)
        costs = inducement.expected_costs(changed.game, changed.rules["fixed"], STRATEGIES["apart"])
        return costs.principal_cost

    with inducement.float64():  # Effort equals the weight, so the cost is 10 − w + w²/2.
        assert jax.jit(jax.grad(cost))(0.3) == pytest.approx(-0.7)
