"""The closed forms, proved from the costs of equation 1 alone, for every β, z0, σ0 and σw."""

import dataclasses
from functools import cache

import sympy as sp

from inducement.paper.printed import Paper

beta, sd, noise_sd, T, H = sp.symbols("beta sigma_0 sigma_w T H", positive=True)
theta, z, z0, u, v, w, slope = sp.symbols("theta z z_0 u v w Q", real=True)
PAPER = Paper(beta, z0, sd, noise_sd, T)
SECTION_FIVE = Paper(beta, horizon=T)
PRINCIPAL_COST = (theta - u - v) ** 2 + 2 * u**2 + beta * v**2
AGENT_COST = (theta - u - v) ** 2 + v**2
ROOT = sp.sqrt(3) - 1


def same(first, second):
    return sp.factor(first - second) == 0


def mean_over(expression, variable, mean, variance):
    """The expectation of a quadratic."""
    assert sp.diff(expression, variable, 3).expand() == 0
    return expression.subs(variable, mean) + variance * sp.diff(expression, variable, 2) / 2


def minimiser(cost, variable):
    """Of a quadratic."""
    gradient = sp.diff(cost, variable)
    return sp.factor(-gradient.subs(variable, 0) / sp.diff(gradient, variable))


def under_contract(cost):
    return mean_over(cost.subs(u, PAPER.contract(v + w, z)), w, 0, noise_sd**2)


@cache
def response():
    return minimiser(under_contract(AGENT_COST), v)


@cache
def stage(cost):
    """A player's cost when z is published and the agent responds myopically."""
    return under_contract(cost).subs(v, response())


def test_equation_2():
    team = sp.solve([sp.diff(PRINCIPAL_COST, u), sp.diff(PRINCIPAL_COST, v)], [u, v])
    assert all(map(same, (team[u], team[v]), PAPER.team(theta)))
    assert sp.hessian(PRINCIPAL_COST, (u, v)).det().expand().is_positive
    stationary = (sp.diff(AGENT_COST, v) + slope * sp.diff(AGENT_COST, u)).subs(team)
    assert same(sp.solve(stationary, slope)[0], PAPER.slope)


def test_equation_3_is_her_best_offset_for_the_type_z():
    offset = sp.Symbol("a")
    agent, principal = (
        cost.subs(u, offset + PAPER.slope * v) for cost in (AGENT_COST, PRINCIPAL_COST)
    )
    best = minimiser(principal.subs(v, minimiser(agent, v)), offset)
    assert same(best + PAPER.slope * v, PAPER.contract(v, theta))


def test_equation_4():
    assert same(sp.diff(under_contract(AGENT_COST), v, 2), 2 + 2 / beta**2)
    assert same(response(), PAPER.response(theta, z))
    assert same(response().subs(z, theta), PAPER.team(theta)[1])


def test_equations_5_and_8():
    assert same(stage(PRINCIPAL_COST), PAPER.stage_cost(theta, z))
    assert same(mean_over(stage(PRINCIPAL_COST).subs(z, theta), theta, z0, sd**2), PAPER.baseline)


def test_another_slope_costs_less_unless_beta_is_one():
    offset = sp.Symbol("a")
    agent, principal = (
        mean_over(cost.subs(u, offset + slope * (v + w)), w, 0, noise_sd**2)
        for cost in (AGENT_COST, PRINCIPAL_COST)
    )
    # The offset is optimal, so it may be held still while the slope moves.
    marginal = sp.diff(principal.subs(v, minimiser(agent, v)), slope)
    at_ideal = marginal.subs({slope: PAPER.slope, offset: PAPER.contract(0, theta)})
    assert same(at_ideal, PAPER.marginal_noise_cost)


def test_equation_7():
    y = sp.Symbol("y")  # The mean of H signals, whose noise has variance σw²/H.
    energy = (theta - z0) ** 2 / sd**2 + H * (y - response().subs(z, z0)) ** 2 / noise_sd**2
    assert same(minimiser(energy, theta), PAPER.posterior_mean(H, y))
    assert same(2 / sp.diff(energy, theta, 2), PAPER.posterior_variance(H))


def test_equation_9_lacks_a_factor_t():
    estimate = PAPER.posterior_mean(H, PAPER.response(theta, z0) + w)
    error = mean_over(mean_over((estimate - theta) ** 2, w, 0, noise_sd**2 / H), theta, z0, sd**2)
    exploring = mean_over(PAPER.stage_cost(theta, z0), theta, z0, sd**2)
    total = H * exploring + (T - H) * (PAPER.baseline + PAPER.phi * sp.factor(error))
    assert same(total, PAPER.corrected_etc_cost(H))
    assert same(total - PAPER.etc_cost(H), (T - 1) * PAPER.baseline)


def test_equation_10_and_theorem_1():
    # Each T is reached by one H > 0, so writing T in terms of H* loses nothing.
    halving = noise_sd**2 / (PAPER.loading * sd) ** 2
    horizon = H**2 / halving + 2 * H
    root = noise_sd * (1 + H / halving)
    assert same(root**2, noise_sd**2 + (PAPER.loading * sd) ** 2 * horizon)
    assert same(noise_sd / (PAPER.loading * sd) ** 2 * (root - noise_sd), H)
    assert same(noise_sd * horizon / (root + noise_sd), H)
    regret = PAPER.etc_regret(H)
    assert same(sp.diff(regret, H).subs(T, horizon), 0)
    assert sp.factor(sp.diff(regret, H, 2) / PAPER.phi).is_positive
    least = PAPER.phi * 2 * noise_sd / PAPER.loading**2 * (root - noise_sd)
    assert same(regret.subs(T, horizon), least)
    assert same(least, 2 * PAPER.phi * sd**2 * H)
    # Theorem 1: H*² ≤ halving·T, so the regret is at most 2·φ·σ0²·√(halving·T).
    assert sp.factor(halving * horizon - H**2).is_positive


def test_updating_every_round_has_logarithmic_regret():
    # Its t-th term tends to φσw²/A² times that of the harmonic series.
    term = sp.factor(H * PAPER.posterior_variance(H))
    assert same(sp.limit(term, H, sp.oo), noise_sd**2 / PAPER.loading**2)


def test_equation_11():
    estimate, a = SECTION_FIVE.posterior_mean(H, v), PAPER.loading
    assert same(sp.nsimplify(estimate), (1 + a * H * (v - PAPER.response(0, 1))) / (1 + H * a**2))
    limit = sp.limit(sp.factor(sp.nsimplify(estimate)), H, sp.oo)
    assert same(limit, SECTION_FIVE.steered_estimate(v))
    assert same(limit.subs(v, 2 / (3 * beta + 2)), 1)


def test_equation_12_corrected():
    gain = stage(AGENT_COST).subs(z, theta) - stage(AGENT_COST).subs(z, z0)
    assert same(gain, PAPER.corrected_mimic_gain(theta))
    assert not same(gain.subs(z0, 1), SECTION_FIVE.mimic_gain(theta))
    assert same(gain.subs(theta, z0), 0)
    assert not same(SECTION_FIVE.mimic_gain(1), 0)
    mean = mean_over(PAPER.corrected_mimic_gain(theta), theta, z0, sd**2)
    assert sp.factor(-mean / PAPER.kappa).is_positive
    assert sp.solve(PAPER.kappa, beta) == [ROOT]


def test_the_best_response_in_the_limit():
    agent, kappa = stage(AGENT_COST), PAPER.kappa
    assert sp.factor(sp.diff(agent, z, 2) / kappa**2).is_positive
    steered = minimiser(agent, z)
    assert same(steered, beta * theta * (3 * beta + 2) / kappa)
    gain = agent.subs(z, theta) - agent.subs(z, steered)
    assert same(gain, 4 * theta**2 * (beta**2 + 1) / (3 * beta + 2) ** 2)
    regret = PAPER.phi * (steered - theta) ** 2
    assert same(regret, 4 * theta**2 * (beta + 1) / (3 * beta + 2))


def test_one_contract_suits_every_type_at_the_root():
    paper = dataclasses.replace(PAPER, beta=ROOT)
    assert sp.simplify(sp.diff(paper.contract(v, z), z)) == 0
    assert sp.simplify(paper.response(theta, z) - paper.team(theta)[1]) == 0
