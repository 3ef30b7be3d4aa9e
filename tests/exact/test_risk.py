"""Exact answers for an agent who dislikes risk."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

import inducement
from inducement.numerics.risk import certainty_equivalent
from inducement.rules import Bayes, RandomCommit
from inducement.strategies import ForwardLooking

PATH = next(Path(__file__).parents[1].glob("*/linear-risk.toml"))
RISK = inducement.load(PATH)
FIGURES = ["principal_cost", "agent_cost", "agent_gain", "extra_calls"]


def figures(scenario, **options):
    return inducement.audit(scenario, **options).table[FIGURES].to_numpy()


def test_the_reference_game():
    rows = json.loads(PATH.with_suffix(".json").read_text(encoding="utf-8"))
    wanted = np.array([[row[name] for name in FIGURES] for row in rows])
    assert (abs(figures(RISK) - wanted) <= 2e-4 * abs(wanted).max(axis=0)).all()


def test_two_rounds_after_history_against_nested_quadrature():
    """With a known first type, so that the burden is one number."""
    gamma, discount, (z, w) = 0.05, 0.9, np.polynomial.hermite_e.hermegauss(15)

    def equivalent(values):
        return logsumexp(gamma * values, b=w / w.sum(), axis=-1) / gamma

    def round_(gap, effort):
        """The cost and the next gap between type and estimate, at each node of the noise."""
        surprise = np.asarray(gap + effort)[..., None] + 4 * z
        pay = 20 + 0.8 * surprise
        cost = np.asarray(effort)[..., None] ** 2 / 40 + 0.004 * (pay - 25) ** 2 - pay
        return cost, np.asarray(gap)[..., None] - 0.2 * surprise

    def burden(gap, effort, later):
        cost, following = round_(gap, effort)
        drifted = np.polyval(later, following[..., None] + 2 * z)
        return equivalent(cost + equivalent(drifted))

    def best(gap, later):
        return minimize_scalar(lambda x: burden(gap, x, later), (0, 30), tol=1e-12).x

    def fitted(function):  # Each value is quadratic in the gap.
        return np.polyfit([-9, 0, 9], [function(gap) for gap in (-9.0, 0.0, 9.0)], 2)

    last = discount * fitted(lambda gap: burden(gap, best(gap, [0]), [0]))
    burdens = []
    for plan in ([0], last):
        first = fitted(lambda gap, plan=plan: burden(gap, best(gap, plan), last))
        following = round_(7.0, best(7.0, [0]))[1]
        burdens.append(equivalent(equivalent(np.polyval(first, following[:, None] + 2 * z))))
    burdens = np.array(burdens) / (1 + discount)

    def row(**settings):
        scenario = RISK.set(settings, horizon=2, history=1)
        return inducement.audit(scenario, strategies="patient", given_type={"pace": 67}).rows[0]

    assert row().agent_gain == pytest.approx(burdens[0] - burdens[1], rel=1e-5)
    assert row(**{"agent.outside_cost": burdens[1] + 1e-5}).quit_share == 0
    assert row(**{"agent.outside_cost": burdens[1] - 1e-5}).quit_share == 1


def test_the_neutral_figures_return_with_no_loss_of_digits():
    neutral, *near = (
        figures(RISK.set({"agent.risk_aversion": x})) for x in (0, 1e-6, 1e-9, 1e-300)
    )
    assert abs(near[0] - neutral).max() > 1e-6
    assert (near[1] - neutral) * 1e3 == pytest.approx(near[0] - neutral, rel=1e-3, abs=1e-10)
    assert near[2] == pytest.approx(neutral, rel=1e-12)


@pytest.mark.slow
def test_a_condition_that_changes_nothing_changes_nothing():
    """Conditions take another route to the matrices, and to the filter's loading."""
    rules = {"gradual": RISK.rules["gradual"], "read": inducement.rules.Smoothing(rate=0.3)}
    plain = RISK.set({"agent.outside_cost": -15})
    seasonal = plain.set({"conditions.season": {"cycle": [1, 2]}})
    first, second = (inducement.audit(x, rules=rules).table for x in (plain, seasonal))
    assert set(second.method) == {"exact"}
    for name in [*FIGURES, "quit_share"]:
        assert second[name].tolist() == pytest.approx(first[name].tolist(), rel=1e-9)


@pytest.mark.slow
def test_the_first_round_of_a_condition_is_a_risk_too():
    """A bonus of 3·weather, with weather standard normal, is as bad as γ·9/2 for certain."""
    scenario = RISK.set(
        {
            "conditions.weather": {"mean": 0, "sd": 1},
            "principal.contract.pay": "3*weather",
            "agent.cost": "effort^2 - pay",
            "horizon": 1,
        }
    )
    for margin, share in ((1e-9, 0), (-1e-9, 1)):
        audit = inducement.audit(scenario.set({"agent.outside_cost": 0.05 * 4.5 + margin}))
        assert audit.table.quit_share.tolist() == [share] * 2


def test_random_modes_need_another_solver():
    with pytest.raises(inducement.NoSolutionError, match="dislikes risk"):
        inducement.audit(RISK, rules=RandomCommit(hazard=0.1), method="exact")


@pytest.mark.parametrize("gamma", [8, 50])
def test_an_infinite_certainty_equivalent_is_a_finding(gamma):
    """At 8 it is so over the whole game, and at 50 in a single round."""
    scenario = RISK.set({"agent.risk_aversion": gamma})
    audit = inducement.audit(scenario)
    patient = json.loads(audit.to_json())["results"][1]
    assert (patient["status"], patient["principal_cost"]) == ("infinite-risk", None)
    assert audit.rows[0].is_bounded == (gamma == 8)
    assert "certainty equivalent" in " ".join(audit.report().findings)
    with pytest.raises(inducement.NoSolutionError, match="certainty equivalent is infinite"):
        inducement.expected_costs(scenario.game, Bayes(), ForwardLooking())


@pytest.mark.slow
def test_gradients_pass_through_risk_even_at_zero():
    def gain(gamma):
        scenario = RISK.set({"agent.risk_aversion": gamma})
        rule, strategy = scenario.rules["gradual"], scenario.strategies["patient"]
        return inducement.expected_costs(scenario.game, rule, strategy).agent_gain

    with inducement.float64():
        slope = jax.jit(jax.grad(gain))
        for gamma in (0.0, 0.05):
            difference = (gain(gamma + 1e-6) - gain(gamma)) / 1e-6
            assert slope(gamma) == pytest.approx(difference, rel=1e-4)


def test_a_certainty_equivalent_whose_spread_is_lost_in_rounding():
    """It was minus infinity, which the search for an action's range took for a gain."""
    values = np.geomspace(1e17, 1e30, 200)[:, None] + np.arange(24.0)
    found = certainty_equivalent(values, -(np.linspace(-5, 5, 24) ** 2) / 2, 0.5)
    assert found == pytest.approx(values[:, 0], rel=1e-12)
