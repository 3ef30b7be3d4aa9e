"""Properties of the exact engine and the simulator on seeded random games."""

import dataclasses

import numpy as np
import pytest
from brute_force import BruteForce
from games import SHAPES, random_game, random_settings, row, seeds
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import inducement
from inducement.model.tally import discounts_for
from inducement.rules import Bayes, Smoothing
from inducement.solvers.exact.forward import moment_pass
from inducement.strategies import ForwardLooking


def line_ups(game, raw):
    types = game.names.types
    of = {"of": {types[0]: game.names.signals[-1]}} if raw else {}
    rules = {
        "fixed": {"kind": "fixed"},
        "etc": {"kind": "etc", "explore": 3},
        "bayes": {"kind": "bayes"},
        "periodic": {"kind": "periodic", "every": 3},
        "doubling": {"kind": "doubling"},
        "smoothing": {"kind": "smoothing", "rate": 0.4, **of},
        "window": {"kind": "window", "size": 3},
        "weights": {"kind": "window", "weights": [0.1, 0.3, 0.7], "every": 2, **of},
    }
    strategies = {
        "myopic": {"kind": "myopic"},
        "mimic": {"kind": "mimic", "until": 4, "pose_as": dict.fromkeys(types, 0.7)},
        "impatient": {"kind": "forward-looking", "discount": 0.8},
        "patient": {"kind": "forward-looking", "discount": 1},
    }
    return rules, strategies


@pytest.mark.parametrize(
    ("shape", "scheme"),
    [*((shape, False) for shape in SHAPES), (SHAPES[1], True), (SHAPES[2], True)],
)
@settings(max_examples=4)
@given(seed=seeds)
def test_exact_engine_equals_brute_force(shape, scheme, seed):
    keywords = random_settings(seed, shape, horizon=6, scheme=scheme)
    game = inducement.from_matrices(**keywords)
    rules, strategies = line_ups(game, raw=scheme)
    audit = inducement.audit(game, rules=rules, strategies=strategies)
    for found in audit.rows:
        expected = BruteForce(keywords, rules[found.rule]).audit(strategies[found.strategy])
        assert found.values == pytest.approx(expected, rel=1e-6, abs=1e-7)
        if found.strategy.endswith("patient"):
            assert found.values["agent_gain"] >= 0


@settings(max_examples=20)
@given(seed=seeds)
def test_unbounded_exactly_when_the_whole_problem_has_no_minimum(seed):
    keywords = random_settings(seed, SHAPES[0], horizon=6) | {"slope": np.zeros((1, 1))}
    keywords["agent_cost"][2, 2] -= 2  # Concave in the principal's action only.
    rule, strategy = {"kind": "bayes"}, {"kind": "forward-looking", "discount": 1}
    game = inducement.from_matrices(**keywords)
    found = inducement.audit(game, rules={"r": rule}, strategies={"s": strategy}).rows[0]
    assert (found.values or None) == pytest.approx(BruteForce(keywords, rule).audit(strategy))


@given(seed=seeds, discount=st.floats(0.3, 1), size=st.sampled_from([1e-3, 0.1, 1]))
def test_no_perturbation_of_the_best_response_does_better(seed, discount, size):
    game = random_game(seed, scheme=True)
    rule = Bayes().build(game)
    best = ForwardLooking(discount=discount).build(game, rule)
    noise = size * np.random.default_rng(seed).normal(size=best.pushes.shape)
    noise[: game.clock.history] = 0

    def cost(shift):
        agent = dataclasses.replace(best, pushes=best.pushes + shift)
        discounts = discounts_for(game, [discount])
        return moment_pass(rule, agent, game.quadratic.family.known_costs, discounts).excess.sums[
            -1
        ]

    assert min(cost(noise), cost(-noise)) > cost(0)


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "scheme"), [(SHAPES[0], False), (SHAPES[2], True)])
@settings(max_examples=4)
@given(seed=seeds)
def test_simulation_agrees_with_the_exact_engine(shape, scheme, seed):
    game = random_game(seed, shape, scheme=scheme, history=2 * scheme)
    rules, strategies = line_ups(game, raw=scheme)
    chosen = {
        "rules": {name: rules[name] for name in ("etc", "weights")},
        "strategies": {name: strategies[name] for name in ("mimic", "impatient")},
    }
    exact = inducement.audit(game, **chosen)
    sampled = inducement.audit(game, **chosen, method="simulate", runs=20_000, seed=seed)
    for truth, estimate in zip(exact.rows, sampled.rows, strict=True):
        assert estimate.method == "simulated"
        for name, value in truth.values.items():
            assert abs(estimate.values[name] - value) <= 4.5 * estimate.stderrs[name] + 1e-9


@pytest.mark.slow
def test_curves_quitting_and_ranges_equal_brute_force_and_simulation():
    keywords = random_settings(3, SHAPES[1], horizon=6, scheme=True)
    brute = BruteForce(keywords, {"kind": "smoothing", "rate": 0.4})
    played = brute.play()
    x = brute.on_shocks(played, brute.best_pushes(played, 0.9))
    mean, sd = x[:, 4, 0], np.linalg.norm(x[:, 4, 1:], axis=1)
    # The agent's discounted cost given the first type, at a million types.
    weights = 0.9 ** np.arange(6)
    by_shock = np.einsum("t,tis,ij,tjr->sr", weights / weights.sum(), x, brute.forms[1], x)
    types = np.vstack([np.ones(10**6), np.random.default_rng(0).normal(size=(2, 10**6))])
    costs = (types * (by_shock[:3, :3] @ types)).sum(axis=0) + by_shock.diagonal()[3:].sum()
    outside = np.quantile(costs, 0.7)

    game = inducement.from_matrices(**keywords, outside_cost=outside, plausible={"v": (0, 0.5)})
    chosen = {"rules": Smoothing(rate=0.4), "strategies": ForwardLooking(discount=0.9)}
    for method, slack in (("exact", 1e-8), ("simulate", 0.015)):
        audit = inducement.audit(game, **chosen, method=method, runs=100_000, curves=True)
        curves = audit.curves
        assert curves["round"].tolist() == [1, 2, 3, 4, 5, 6]
        assert curves.v_mean.to_numpy() == pytest.approx(mean, abs=slack * sd.max())
        assert curves.v_sd.to_numpy() == pytest.approx(sd, rel=slack)
        chance = norm.cdf(0, mean, sd) + norm.sf(0.5, mean, sd)
        assert curves.v_implausible.to_numpy() == pytest.approx(chance, abs=slack)
        found = row(audit, "smoothing", "forward-looking")
        assert found["quit_share"] == pytest.approx(0.3, abs=max(slack, 0.002))
        assert found["implausible"][0]["probability"] == pytest.approx(chance.max(), abs=slack)
        assert curves.agent_cost.mean() == pytest.approx(found["agent_cost"], rel=slack)
        assert curves.regret_cumulative.iloc[-1] == pytest.approx(found["regret"])


def test_a_large_game_equals_brute_force():
    keywords = random_settings(1, (7, 7, 7, 8), horizon=4)
    rule, strategy = {"kind": "bayes"}, {"kind": "forward-looking", "discount": 0.9}
    game = inducement.from_matrices(**keywords)
    found = inducement.audit(game, rules={"r": rule}, strategies={"s": strategy}).rows[0]
    assert found.values == pytest.approx(BruteForce(keywords, rule).audit(strategy), rel=1e-6)
