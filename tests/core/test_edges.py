"""Units, limits of the model, and the choice of slope."""

import dataclasses
import math
import pickle
import tomllib

import numpy as np
import pytest
from games import SHAPES, random_game, random_settings, row, seeds
from hypothesis import given, settings
from scipy.optimize import minimize

import inducement
from inducement.files.builtin import example_text
from inducement.model.quadratic.slopes import slope_cost
from inducement.rules import Bayes, Smoothing

MEASURES = ["principal_cost", "agent_cost", "regret", "agent_gain"]
SCALED = ("types.theta.mean", "types.theta.sd", "signals.y.noise_sd")


def figures(scenario, **options):
    return inducement.audit(scenario, **options).table[MEASURES].to_numpy()


def rent_factor(beta):
    return (beta + 1) * (beta**2 + 2 * beta - 2) ** 2 / ((3 * beta + 2) * (beta**2 + 1) ** 2)


@pytest.mark.parametrize("slope", ["ideal", "tuned"])
@pytest.mark.parametrize("scale", [1e6, 1e-6])
def test_costs_scale_with_the_square_of_the_units(scale, slope):
    scenario = inducement.load("prototype", {"principal.slope": slope})
    scaled = figures(scenario.set(dict.fromkeys(SCALED, scale))) / scale**2
    assert scaled == pytest.approx(figures(scenario), rel=1e-7, abs=1e-11)


@pytest.mark.parametrize("slope", ["ideal", "tuned"])
def test_each_variable_may_have_its_own_units(slope):
    plain = random_settings(5, SHAPES[2]) | {"slope": slope}
    theta, u, v, y = np.array([[1e5, 1e-4], [1e-3, 1e4], [1e4, 1e-5], [1e-6, 1e3]])
    x = np.concatenate([[1], theta, u, v, y])
    scaled = plain | {
        "prior_mean": plain["prior_mean"] * theta,
        "prior_covariance": plain["prior_covariance"] * np.outer(theta, theta),
        "drift_covariance": plain["drift_covariance"] * np.outer(theta, theta),
        "noise_covariance": plain["noise_covariance"] * np.outer(y, y),
        "signal_constant": plain["signal_constant"] * y,
        "signal_by_type": plain["signal_by_type"] * np.outer(y, 1 / theta),
        "signal_by_action": plain["signal_by_action"] * np.outer(y, 1 / v),
        "principal_cost": plain["principal_cost"] / np.outer(x, x),
        "agent_cost": plain["agent_cost"] / np.outer(x, x),
    }
    first, second = (figures(inducement.from_matrices(**each)) for each in (plain, scaled))
    assert second == pytest.approx(first, rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("mean", [1e4, -1e5])
def test_a_large_prior_mean_leaves_myopic_regret_unchanged(mean):
    moved = figures(inducement.load("prototype", {"types.theta.mean": mean}), strategies="myopic")
    assert moved[:, 2] == pytest.approx(figures("prototype", strategies="myopic")[:, 2], rel=1e-4)


def test_the_order_of_keys_changes_nothing():
    def backwards(node):
        return (
            {k: backwards(v) for k, v in reversed(node.items())} if isinstance(node, dict) else node
        )

    document = tomllib.loads(example_text("two-tasks"))
    first, second = (
        inducement.audit(inducement.from_formulas(**d)) for d in (document, backwards(document))
    )
    assert [r.values for r in first.rows] == [r.values for r in reversed(second.rows)]


def test_in_one_round_nothing_is_learnt_or_gamed():
    table = figures(inducement.load(horizon=1), strategies=["myopic", "patient"])
    assert table[:, 2] == pytest.approx(rent_factor(1.5))
    assert (table[:, 3] == 0).all()


def test_long_horizons_keep_the_digits_of_a_small_regret():
    horizon, loading = 10**6, 1.5 / (1.5**2 + 1)
    regret = figures(inducement.load(horizon=horizon), rules="bayes", strategies="myopic")[0, 2]
    expected = rent_factor(1.5) * (1 / (1 + np.arange(horizon) * loading**2)).sum()
    assert regret == pytest.approx(expected, rel=1e-7)


def test_zero_noise_is_the_limit_of_small_noise():
    silent, faint = (
        figures(inducement.load("prototype", {"signals.y.noise_sd": sd})) for sd in (0, 1e-7)
    )
    assert silent == pytest.approx(faint, rel=1e-6, abs=1e-9)
    assert silent[8, 2] == pytest.approx(rent_factor(1.5))  # bayes pays the rent once.


def test_zero_noise_with_more_types_than_signals_equals_one_combined_type():
    def scenario(types, theta):
        return inducement.from_formulas(
            horizon=300,
            types=types,
            signals={"y": {"value": "v", "noise_sd": 0}},
            principal={"actions": "u", "cost": f"({theta} - u - v)^2 + 2*u^2 + 1.5*v^2"},
            agent={"actions": "v", "cost": f"({theta} - u - v)^2 + v^2"},
        )

    split = scenario({"a": {"mean": 0.2, "sd": 0.6}, "b": {"mean": 0.4, "sd": 0.4}}, "a + 2*b")
    whole = scenario({"a": {"mean": 1, "sd": 1}}, "a")
    assert figures(split) == pytest.approx(figures(whole), rel=1e-6, abs=1e-9)


def test_a_known_type_leaves_nothing_to_learn_but_averaging_still_reads_noise():
    scenario = inducement.load("prototype", {"types.theta.sd": 0})
    assert figures(scenario)[:, 2:] == pytest.approx(0, abs=1e-10)
    nearly = scenario.set({"types.theta.sd": 1e-6})
    rule = Smoothing(rate=0.3)
    assert figures(scenario, rules=rule) == pytest.approx(figures(nearly, rules=rule), abs=1e-7)


def test_beta_one_needs_no_slope():
    audit = inducement.audit(inducement.load(beta=1))
    assert audit.slope == {"u": {"y": pytest.approx(0, abs=1e-15)}}
    assert audit.known_type_cost == pytest.approx(audit.first_best) == pytest.approx(0.8)
    assert row(audit, "fixed", "myopic")["regret"] == pytest.approx(1000 * rent_factor(1))


def test_at_the_special_beta_there_is_no_rent_and_nothing_to_gain():
    scenario = inducement.load(beta=math.sqrt(3) - 1)
    assert figures(scenario, strategies=["myopic", "patient"])[:, 2:] == pytest.approx(0, abs=1e-10)


def test_a_signal_that_says_nothing_teaches_nothing():
    scenario = inducement.load("career-concerns", {"signals.output.value": "effort"})
    table = figures(scenario, rules=[Bayes(), Smoothing(rate=0.5)])
    assert table[:, 0] == pytest.approx(4)


def test_an_unbounded_gain_is_one_rows_finding(cli):
    cost = "agent.cost=effort^2/2 - wage^2"
    found = cli("audit", "career-concerns", "--set", cost, "--json").json["results"]
    assert [each["status"] for each in found] == ["ok", "unbounded"]
    assert [found[1][name] for name in MEASURES] == [None] * 4
    assert "unbounded gain" in " ".join(cli("audit", "career-concerns", "--set", cost).out.split())


@pytest.mark.parametrize("kind", ["ideal", "tuned"])
@settings(max_examples=4)
@given(seed=seeds)
def test_no_slope_does_better_than_the_one_chosen(kind, seed):
    still = {"persistence": 1, "drift_covariance": 0, "horizon": 1}
    chosen = random_game(seed, SHAPES[1], slope=kind, **still).quadratic.family.slope
    quiet = {"noise_covariance": 0} if kind == "ideal" else {}

    def cost(slope):
        return random_game(
            seed, SHAPES[1], slope=slope, **still, **quiet
        ).quadratic.known_type_costs[0]

    grid = np.tan(np.linspace(-1.56, 1.56, 41))
    best = minimize(lambda q: cost(q[0]), min(grid, key=cost), method="Nelder-Mead").fun
    assert cost(chosen) <= best + 1e-10


def test_tied_slopes_give_the_least_norm_one_and_say_so():
    signals = {"signals.z": {"value": "2*v", "noise_sd": 1}, "horizon": 5}
    audit = inducement.audit(inducement.load("prototype", signals), rules="fixed")
    assert audit.slope["u"] == pytest.approx({"y": -1 / 15, "z": -2 / 15})
    assert "Several slopes tie" in str(audit)
    tax = inducement.load("career-concerns", {"principal.slope": "ideal"}).game.quadratic.family
    assert tax.slope == 0 and tax.slope_is_tied


def test_settings_and_results_survive_pickling():
    audit = inducement.audit(inducement.load(horizon=5))
    assert pickle.loads(pickle.dumps(audit)).to_dict() == audit.to_dict()


def test_the_ideal_slope_of_a_large_game_is_stationary():
    game = random_game(0, (4, 21, 21, 21), slope="tuned")
    for kind in ("ideal", "tuned"):
        chosen = dataclasses.replace(game, slope_kind=kind)
        cost, gradient, _ = slope_cost(chosen.quadratic, chosen.quadratic.family.slope)
        assert abs(gradient).max() < 1e-6 * cost


@pytest.mark.parametrize("limits", [0, (None, 1), (2, 1), (0, 1, 2)])
def test_a_malformed_range_is_refused_with_matrices(limits):
    with pytest.raises(inducement.InputError, match="plausible: give v1 a pair"):
        random_game(0, plausible={"v1": limits})
