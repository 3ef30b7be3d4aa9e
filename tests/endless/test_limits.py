"""Exact figures with no last round, against closed forms and SciPy's stationary solvers."""

import math

import jax
import numpy as np
import pytest
from scipy import linalg

import inducement
from inducement import rules, strategies
from inducement.solvers.endless.extrapolation import limit_of


def rows_of(scenario, **options):
    return {(r.rule, r.strategy): r for r in inducement.audit(scenario, **options).rows}


def careers(**changes):
    settings = {"horizon": math.inf, "types.talent.drift_sd": 1, "outcomes": {"work": "effort"}}
    return inducement.load("career-concerns").set(settings | changes)


def ratchet(**changes):
    """A bonus of 0.5 a unit above a target that follows output."""
    return inducement.from_formulas(
        horizon=math.inf,
        parameters={"rate": 0.3, "patience": 0.9, "discount": 1, "persistence": 0.8},
        types={"theta": {"mean": 2, "sd": 1, "drift_sd": 0.5, "persistence": "persistence"}},
        signals={"y": {"value": "theta + e", "noise_sd": 1}},
        principal={
            "actions": ["pay"],
            "cost": "pay - y",
            "discount": "discount",
            "contract": {"pay": "0.5*(y - theta)"},
            "rules": {"slow": {"kind": "smoothing", "rate": "rate", "of": {"theta": "y"}}},
        },
        agent={
            "actions": ["e"],
            "cost": "e^2/2 - pay",
            "strategies": {
                "myopic": {"kind": "myopic"},
                "ahead": {"kind": "forward-looking", "discount": "patience"},
            },
        },
        outcomes={"work": "e", "spread": "theta^2"},
    ).set(changes)


def test_holmstroms_steady_state():
    row = rows_of(careers())["bayes", "ambitious"]
    variance = linalg.solve_discrete_are(np.eye(1), np.eye(1), np.eye(1), 9 * np.eye(1)).item()
    gain = variance / (variance + 9)
    assert row.values["work"] == pytest.approx(0.717624, abs=1e-6)
    assert row.values["work"] == pytest.approx(0.9 * gain / (1 - 0.9 * (1 - gain)), rel=1e-10)
    assert (row.method, row.status) == ("exact", "ok")
    assert math.isnan(row.values["regret"])


@pytest.mark.parametrize("discount", [1, 0.95, 0.999999])
@pytest.mark.parametrize("patience", [0.9, 0.9999])
def test_weitzmans_ratchet(discount, patience):
    row = rows_of(ratchet(discount=discount, patience=patience))["slow", "ahead"]
    assert row.values["work"] == pytest.approx(0.5 / (1 + 0.3 / (1 / patience - 1)), rel=1e-8)


@pytest.mark.parametrize("discount", [1, 0.9])
def test_a_ratchet_with_quadratic_costs_against_scipy(discount):
    """The state is (1, θ − 2, z − 2), and the agent dislikes large pay."""
    cost = "e^2/2 - pay + pay^2"
    row = rows_of(ratchet(discount=discount, **{"agent.cost": cost}))["slow", "ahead"]
    move, control = np.array([[1, 0, 0], [0, 0.8, 0], [0, 0.3, 0.7]]), np.array([[0], [0], [0.3]])
    one, effort, pay = np.eye(4)[0], np.eye(4)[3], 0.5 * np.array([0, 1, -1, 1])
    form = np.outer(effort, effort) / 2 + np.outer(pay, pay - one)
    form = (form + form.T) / 2
    a, b = 0.9**0.5 * move, 0.9**0.5 * control
    value = linalg.solve_discrete_are(a, b, form[:3, :3], form[3:, 3:], s=form[:3, 3:])
    policy = -np.linalg.solve(form[3:, 3:] + b.T @ value @ b, b.T @ value @ a + form[3:, :3])
    closed, noise = move + control @ policy, np.diag([0, 0.25, 0.09])
    if discount < 1:
        source = (1 - discount) * np.diag([1.0, 1, 0]) + discount * noise
        moment = linalg.solve_discrete_lyapunov(discount**0.5 * closed, source)
    else:
        mean = np.r_[1, np.linalg.solve(np.eye(2) - closed[1:, 1:], closed[1:, 0])]
        moment = np.outer(mean, mean)
        moment[1:, 1:] += linalg.solve_discrete_lyapunov(closed[1:, 1:], noise[1:, 1:])
    lift = np.vstack([np.eye(3), policy])
    moment = lift @ moment @ lift.T
    assert row.values["agent_cost"] == pytest.approx((form * moment).sum() + 0.25, rel=1e-9)
    assert row.principal_cost == pytest.approx((pay - [2, 1, 0, 1]) @ moment[0], rel=1e-9)


def test_a_filter_learns_a_constant_type_in_the_end():
    """The mean over N rounds nears its limit only as (log N)/N."""
    scenario = inducement.load("prototype", horizon=math.inf)
    audit = inducement.audit(scenario, rules=["bayes", "doubling"], strategies="myopic")
    for row in audit.rows:
        assert row.principal_cost == pytest.approx(audit.known_type_cost, rel=1e-8)
    assert "bayes and doubling tie" in repr(audit)


def test_a_tiny_drift_is_not_mistaken_for_none():
    row = rows_of(careers(**{"types.talent.drift_sd": 0.003}))["bayes", "myopic"]
    variance = linalg.solve_discrete_are(np.eye(1), np.eye(1), 9e-6 * np.eye(1), 9 * np.eye(1))
    assert row.principal_cost == pytest.approx(variance.item(), rel=1e-6)


def test_discounted_figures_are_those_of_a_long_game():
    changes = {"principal.discount": 0.9, "history": 3}
    long, endless = (
        inducement.audit(
            inducement.load("prototype").set(changes, horizon=horizon), strategies="impatient"
        )
        for horizon in (4000, math.inf)
    )
    assert endless.rules["etc"] == long.rules["etc"]
    for own, other in zip(endless.rows, long.rows, strict=True):
        for name in ("principal_cost", "regret", "agent_gain"):
            assert own.values[name] == pytest.approx(other.values[name], rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("every", [7, 1000])
def test_a_periodic_rule_is_averaged_over_its_period(every):
    """The error of a stale estimate grows by the drift in each round."""
    row = rows_of(careers(), rules=rules.Periodic(every=every))["periodic", "myopic"]
    assert row.principal_cost == pytest.approx((1 + 37**0.5) / 2 + (every - 1) / 2, rel=1e-9)


def test_a_late_commitment_is_waited_for():
    scenario = careers(**{"types.talent.drift_sd": 0})
    row = rows_of(scenario, rules=rules.ExploreThenCommit(explore=5000))["etc", "myopic"]
    assert row.principal_cost == pytest.approx(1 / (1 / 4 + 5000 / 9), rel=1e-7)


def test_a_cycle_is_averaged():
    changes = {"conditions": {"c": {"cycle": [1, 2, 6]}}, "agent.cost": "e^2/(2*c) - pay"}
    rows = rows_of(ratchet(**changes))
    assert rows["slow", "myopic"].values["work"] == pytest.approx(3 * 0.5, rel=1e-9)
    assert rows["slow", "ahead"].values["work"] == pytest.approx(3 * 0.5 / 3.7, rel=1e-9)


def test_a_figure_that_never_settles_is_a_finding():
    audit = inducement.audit(ratchet(persistence=1))
    for record in audit.to_dict()["results"]:
        assert (record["spread"], record["status"]) == (None, "unsettled")
        assert record["work"] > 0
    assert "spread does not settle" in " ".join(repr(audit).split())
    discounted = rows_of(ratchet(persistence=1, discount=0.9))["slow", "myopic"]
    assert discounted.values["spread"] == pytest.approx(4 + 1 + 0.25 * 9, rel=1e-9)


def test_a_trend_spoils_only_the_figures_that_it_moves():
    row = rows_of(careers(**{"types.talent.trend": 0.5}))["bayes", "ambitious"]
    assert row.unsettled == ("agent_cost",)
    assert row.values["work"] == pytest.approx(0.717624, abs=1e-6)


@pytest.mark.slow
def test_gradients_and_batches():
    def work(rate, persistence):
        scenario = ratchet(rate=rate, persistence=persistence)
        ahead = strategies.ForwardLooking(discount=0.9)
        return inducement.expected_costs(scenario.game, scenario.rules["slow"], ahead).outcomes

    assert work(0.3, 0.8)[0] == pytest.approx(0.5 / 3.7, rel=1e-9)
    with inducement.float64():
        slopes, spreads = jax.jit(
            jax.vmap(jax.grad(lambda persistence, rate: work(rate, persistence), 1, has_aux=True))
        )(np.array([0.8, 1.0]), np.array([0.3, 0.3]))
    np.testing.assert_allclose(slopes, -0.5 * 9 / 3.7**2, rtol=1e-7)
    np.testing.assert_allclose(spreads, [4 + 0.25 / 0.36, np.nan], rtol=1e-7)


@pytest.mark.parametrize(
    ("figure", "limit"),
    [
        (lambda n: 3 + np.log(n) / n + 5 / n**2, 3),
        (lambda n: 3 + n**-0.5 + 2 / n, 3),
        (lambda n: 3 + 0.999**n, 3),
        (lambda n: np.log(n), np.nan),
        (lambda n: 1e4 + 1e-6 * n, np.nan),
        (lambda n: np.sin(np.log(n)), np.nan),
    ],
)
def test_extrapolation(figure, limit):
    lengths = 32 * 2 ** np.arange(12)
    values = figure(lengths.astype(float))[:, None]
    np.testing.assert_allclose(limit_of(lengths, values, np.ones(1)).of(values), limit, rtol=1e-9)
