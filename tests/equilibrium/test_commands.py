"""What the commands say of equilibria, and JAX's transformations of them."""

import jax
import numpy as np
import pytest
from games import kyle
from pytest import approx

import inducement
from inducement import InputError, NoSolutionError, expected_costs
from inducement.rules import Bayes, Equilibrium, Wary
from inducement.strategies import ForwardLooking

KYLE = kyle(4)
REPLYING = KYLE.rules["market"]
NONE = KYLE.set({"agent.cost": "order*(-price - value)"})
"""The insider needs a price that falls with the order, and then orders so that it must rise."""
SEVERAL = inducement.load("prototype", {"beta": 10, "horizon": 2, "signals.y.noise_sd": 0.1})


def test_a_reply_needs_no_contract_and_has_no_regret():
    audit = inducement.audit(KYLE)
    found = audit.to_dict()
    (row,) = found["results"]
    assert (row["status"], row["equilibria_found"], row["regret"]) == ("ok", 1, None)
    assert np.isnan(audit.known_type_cost) and found["slope"] is None
    assert "Knowing the type" not in repr(audit) and "regret" not in [
        x.name for x in audit.figures()
    ]


def test_other_rules_beside_a_reply_keep_their_regret():
    scenario = KYLE.set({"principal.slope": 0.5})
    table = inducement.sweep(scenario, {"horizon": [4]}, rules=[REPLYING, Bayes()]).table
    assert table[["regret", "known_type_cost"]].isna().values.tolist() == [[True] * 2, [False] * 2]
    assert table["principal_cost"][0] == approx(inducement.audit(KYLE).rows[0].principal_cost)


def test_no_equilibrium_is_a_finding():
    audit = inducement.audit(NONE)
    (row,) = audit.to_dict()["results"]
    assert (row["status"], row["principal_cost"]) == ("no-equilibrium", None)
    assert audit.report().findings[0].startswith("Under market, no equilibrium was found")
    assert inducement.audit(NONE.set(horizon=np.inf)).rows[0].status == "no-equilibrium"
    sweep = inducement.sweep(NONE, {"horizon": [1, 2]})
    assert "equilibrium was found at 2 points" in " ".join(sweep.report().findings)
    with pytest.raises(NoSolutionError, match="no equilibrium was found"):
        expected_costs(NONE.game, REPLYING, ForwardLooking())


def test_several_equilibria_are_a_finding():
    rules = {f"number_{n}": Equilibrium(discount=1, number=n) for n in (1, 2, 3)}
    audit = inducement.audit(SEVERAL, rules=rules, strategies="patient")
    assert audit.table["equilibria_found"].tolist() == [3] * 3
    assert audit.table["principal_cost"].round(2).nunique() == 3
    assert "Under number_2, there are several equilibria" in " ".join(audit.report().findings)
    sweep = inducement.sweep(SEVERAL, {"signals.y.noise_sd": [0.1, 1]}, rules=rules["number_1"])
    assert "the row shows one, at 1 point" in " ".join(sweep.report().findings)
    with pytest.raises(NoSolutionError, match="number: it is 4, but"):
        inducement.audit(SEVERAL, rules=Equilibrium(discount=1, number=4))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"principal.cost": "price"}, "no minimum in price"),
        ({"agent.bounds": {"order": {"min": 0}}}, "only in a quadratic game, but .* bounded"),
        ({"agent.cost": "abs(order)*price"}, "needs a quadratic game"),
        ({"peers": {"count": 3}}, "takes one agent alone"),
        ({"principal.rules.market.responds": "often"}, "responds: expected true or false"),
    ],
)
def test_what_is_not_solved_is_refused(changes, words):
    with pytest.raises(inducement.InducementError, match=words):
        inducement.audit(KYLE.set(changes))


def test_next_gives_the_markets_coming_prices():
    audit = inducement.audit(KYLE, method="simulate", runs=5, paths=5)
    log, then = audit.log(), audit.paths[audit.paths["round"] == 4]
    table = inducement.next_contracts(KYLE, log[log["round"] < 4]).table
    prices = table["price_offset"] + table["price_slope_flow"] * then["flow"].to_numpy()
    assert prices.to_numpy() == approx(then["price"].to_numpy())
    with pytest.raises(InputError, match="announces none"):
        inducement.fit(KYLE, log)


def central_difference(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return [(function(point + each) - function(point - each)) / (2 * step) for each in moves]


@pytest.mark.slow
def test_the_gradient_passes_through_both_kinds():
    game, agent = inducement.load("prototype", horizon=6).game, ForwardLooking(discount=0.9)

    def cost(numbers):
        rules = Equilibrium(discount=numbers[0]), Wary(discount=numbers[1])
        return sum(expected_costs(game, rule, agent).principal_cost for rule in rules)

    point = np.array([0.8, 0.6])
    with inducement.float64():
        gradient = jax.jit(jax.grad(cost))(point)
    assert np.array(gradient) == approx(central_difference(cost, point), rel=1e-6)


@pytest.mark.slow
def test_a_reply_can_be_batched_and_differentiated():
    """The insider's profit is in proportion to the noise."""

    def cost(noise_sd):
        game = KYLE.set({"signals.flow.noise_sd": noise_sd}).game
        return expected_costs(game, REPLYING, ForwardLooking()).agent_cost

    with inducement.float64():
        costs, slopes = jax.jit(jax.vmap(jax.value_and_grad(cost)))(np.array([0.5, 2.0]))
    assert np.array([*costs, *slopes]) == approx(cost(1.0) * np.array([0.5, 2, 1, 1]), rel=1e-8)
