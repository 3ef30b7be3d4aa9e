"""Results from the literature and from another library."""

import jax
import numpy as np
import pytest
import quantecon

import inducement
from inducement.rules import Bayes, ExploreThenCommit, Smoothing
from inducement.strategies import ForwardLooking


def test_career_concerns_effort():
    effort = inducement.audit("career-concerns", strategies="ambitious").curves.effort_mean
    noise, rounds = 1 / 3**2, np.arange(40)
    belief = 1 / 2**2 + noise * rounds
    expected = [(0.9 ** (rounds - t) * noise / belief)[t + 1 :].sum() for t in rounds]
    assert effort.to_numpy() == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("rate", "interest"), [(0.3, 0.1), (1, 0.25)])
def test_the_ratchet_weakens_a_bonus(rate, interest):
    scheme = inducement.from_formulas(
        horizon=400,
        types={"base": {"mean": 10, "sd": 2}},
        signals={"sales": {"value": "base + effort", "noise_sd": 1}},
        principal={
            "actions": ["pay"],
            "cost": "pay - sales",
            "contract": {"pay": "0.6*(sales - base)"},
        },
        agent={"actions": ["effort"], "cost": "effort^2/2 - pay"},
    )
    rule, agent = (
        Smoothing(rate=rate, of={"base": "sales"}),
        ForwardLooking(discount=1 / (1 + interest)),
    )
    effort = inducement.audit(scheme, rules=rule, strategies=agent).curves.effort_mean
    assert effort[:200].to_numpy() == pytest.approx(0.6 / (1 + rate / interest))


def test_best_response_equals_quantecon():
    beta, horizon, discount = 1.5, 30, 0.95
    slope, loading = (1 - beta) / beta, beta / (beta**2 + 1)
    offset = beta / (3 * beta + 2) - slope * 2 / (3 * beta + 2)
    by_estimate = -(beta**2 + 2 * beta - 2) / ((beta**2 + 1) * (3 * beta + 2))
    gap = np.array([[1, -offset]])  # θ − a, on the state (θ, z).
    problem = quantecon.LQ(
        (1 + slope) ** 2 + 1, gap.T @ gap, np.eye(2), np.zeros((2, 1)),
        N=-(1 + slope) * gap, beta=discount, T=horizon, Rf=np.zeros((2, 2)),
    )  # fmt: skip
    policies = []
    for t in range(horizon, 0, -1):
        gain = loading / (1 + t * loading**2)
        problem.A = np.diag([1, 1 - gain * (loading + by_estimate)])
        problem.B = np.array([[0], [gain]])
        problem.update_values()
        policies.insert(0, (-problem.F, problem.A - problem.B @ problem.F))
    state, expected = np.array([2.0, 1.0]), []
    for policy, transition in policies:
        expected.append((policy @ state).item())
        state = transition @ state
    audit = inducement.audit(
        inducement.load(horizon=horizon),
        rules="bayes",
        strategies=ForwardLooking(discount=discount),
        given_type={"theta": 2},
    )
    assert audit.curves.v_mean.to_numpy() == pytest.approx(expected, abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(("slope", "rule"), [("ideal", ExploreThenCommit()), ("tuned", Bayes())])
def test_grad_and_vmap_reach_from_a_parameter_to_a_cost(slope, rule):
    scenario = inducement.load("prototype", {"principal.slope": slope}, horizon=50)

    def cost(beta):
        game = scenario.set(beta=beta).game
        return inducement.expected_costs(game, rule, ForwardLooking(discount=0.9)).principal_cost

    betas = np.array([0.4, 1.5])
    with inducement.float64():
        values, slopes = map(np.asarray, jax.jit(jax.vmap(jax.value_and_grad(cost)))(betas))
    assert values == pytest.approx([cost(beta) for beta in betas], rel=1e-10)
    differences = [(cost(beta + 1e-5) - cost(beta - 1e-5)) / 2e-5 for beta in betas]
    assert slopes == pytest.approx(differences, rel=1e-6)


def test_tracing_in_float32_is_refused():
    with pytest.raises(inducement.InputError, match="float64"):
        jax.grad(lambda beta: inducement.load(beta=beta).game.quadratic.costs.sum())(1.5)


def test_the_host_programs_jax_settings_are_left_alone():
    audit = inducement.audit(inducement.load(horizon=5))
    assert type(audit.rows[0].principal_cost) is float
    assert jax.numpy.zeros(1).dtype == np.float32
