"""The search for one round's best action, against closed forms and brute force."""

import jax
import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit
from scipy.stats import norm

import inducement
from inducement.model.action_ranges import typical_views
from inducement.model.best_action import action_search
from inducement.model.players import View
from inducement.numerics.programs import compiled
from inducement.spec.errors import UnboundedGainError

LUMP = "prize*(sales >= skill)"


def game_with(pay, cost, *, bounds=None, signals=None, actions=("effort",), **parameters):
    agent = {"actions": list(actions), "cost": cost} | ({"bounds": bounds} if bounds else {})
    return inducement.from_formulas(
        horizon=2,
        parameters=parameters,
        types={"skill": {"mean": 0, "sd": 2 * parameters.get("unit", 1)}},
        signals=signals or {"sales": {"value": "skill + effort", "noise_sd": 0.5}},
        principal={"actions": ["pay"], "cost": "pay", "contract": {"pay": pay}},
        agent=agent,
    ).game


@compiled()
def _best(search, contract, skills):
    def best(skill):
        return search.best(View(0, skill[None], contract, (), np.zeros(0), np.zeros(0)))

    return jax.vmap(best)(skills)


@compiled()
def _expected_costs(search, view, actions):
    return jax.vmap(lambda action: search.expected_cost(view, action))(actions)


def best_actions(game, skills):
    return _best(action_search(game), game.contract_for(np.zeros(1)), np.array(skills, float))


def least(function, lowest, highest):
    points = np.linspace(lowest, highest, 4001)
    i = function(points).argmin()
    ends = points[max(i - 1, 0)], points[min(i + 1, 4000)]
    return minimize_scalar(function, bounds=ends, method="bounded", options={"xatol": 1e-9}).x


def lump_effort(skill):
    return least(lambda e: e**2 / 2 - 4 * norm.cdf((e + skill) / 0.5), 0, 6)


@pytest.mark.parametrize("bounds", [None, {"min": 0}, {"min": 0, "max": 6}])
@pytest.mark.parametrize("unit", [1, 1e6, 1e-6])
def test_a_lump_sum_on_both_sides_of_the_switch(bounds, unit):
    skills = np.linspace(-4, 2, 301)
    wanted = np.array([lump_effort(skill) for skill in skills])
    assert np.diff(wanted).max() > 2
    game = game_with(
        LUMP,
        "(effort/unit)^2/2 - pay",
        bounds=bounds and {"effort": {end: x * unit for end, x in bounds.items()}},
        signals={"sales": {"value": "skill + effort", "noise_sd": 0.5 * unit}},
        prize=4,
        unit=unit,
    )
    assert best_actions(game, skills * unit)[:, 0] / unit == pytest.approx(wanted, abs=2e-3)


@pytest.mark.slow
def test_myopic_action_works_alone_and_in_a_users_own_program():
    game = game_with(LUMP, "effort^2/2 - pay", prize=4)
    contract, skill = game.contract_for(np.zeros(1)), np.array([-1.0])
    alone = inducement.myopic_action(game, contract, skill)
    with inducement.float64():
        traced = jax.jit(lambda x: inducement.myopic_action(game, contract, x))(skill)
    assert [*alone, *np.asarray(traced)] == pytest.approx([lump_effort(-1)] * 2, abs=2e-3)


def test_an_optimum_far_outside_the_usual_range():
    game = game_with("max(0, sales)", "(effort - skill)^2/2 - pay")
    assert best_actions(game, [1e4, -1e4, 40])[:, 0] == pytest.approx([10001, -1e4, 41], abs=1e-3)


def test_pay_inside_a_concave_function():
    game = game_with(f"1 + {LUMP}", "effort^2/2 - log(pay)", prize=9)
    wanted = least(lambda e: e**2 / 2 - np.log(10) * norm.cdf((e - 1) / 0.5), 0, 6)
    assert best_actions(game, [-1])[0, 0] == pytest.approx(wanted, abs=1e-3)


@pytest.mark.slow
def test_a_band_has_two_edges():
    game = game_with("3*(abs(sales - 1) < 0.4)", "effort^2/2 - pay")
    wanted = least(
        lambda e: e**2 / 2 - 3 * np.diff(norm.cdf([(0.6 - e) * 2, (1.4 - e) * 2]), axis=0)[0], 0, 3
    )
    assert best_actions(game, [0])[0, 0] == pytest.approx(wanted, abs=2e-3)


def test_with_no_noise_the_agent_lands_on_the_threshold_or_gives_up():
    signals = {"sales": {"value": "skill + effort", "noise_sd": 0}}
    game = game_with(LUMP, "effort^2/2 - pay", signals=signals, prize=2)
    skills = np.array([-2.01, -1.99, -0.7, 0.3])
    found = best_actions(game, skills)[:, 0]
    assert found == pytest.approx([0, 1.99, 0.7, 0], abs=1e-5)
    assert (found[1:] + skills[1:] >= 0).all()


def test_a_fixed_cost_of_acting():
    game = game_with("max(0, sales)", "effort^2/2 + 0.3*(abs(effort) > 0) - pay")
    assert best_actions(game, [5, -0.9])[:, 0] == pytest.approx([1, 0], abs=1e-4)


def test_a_cost_that_bends_sharply_at_its_bound():
    signals = {"sales": {"value": "skill + sqrt(effort)", "noise_sd": 0.5}}
    bounds = {"effort": {"min": 0, "max": 10}}
    game = game_with("0.2*max(0, sales)", "effort - pay", signals=signals, bounds=bounds)
    assert best_actions(game, [5])[0, 0] == pytest.approx(0.01, rel=0.05)


@pytest.mark.slow
def test_three_actions_and_two_signals():
    game = game_with(
        "2*(sales >= 1) + max(0, care)",
        "(effort^2 + polish^2 + effort*polish)/2 + 0.4*train - pay",
        actions=("effort", "polish", "train"),
        bounds={"effort": {"min": 0, "max": 3}, "polish": {"min": 0}, "train": {"values": [0, 1]}},
        signals={
            "sales": {"value": "skill + effort*(1 + train)", "noise_sd": 0.5},
            "care": {"value": "polish", "noise_sd": 1},
        },
    )

    def cost(x, train, skill):
        effort, polish = x
        pay = 2 * norm.cdf((skill + effort * (1 + train) - 1) / 0.5)
        pay += polish * norm.cdf(polish) + norm.pdf(polish)
        return (effort**2 + polish**2 + effort * polish) / 2 + 0.4 * train - pay

    skills = [-4, -1, 0, 1.2, 3]
    for skill, found in zip(skills, best_actions(game, skills), strict=True):
        tries = [
            (minimize(cost, [start, 0.5], (train, skill), bounds=[(0, 3), (0, 9)]), train)
            for start in (0, 1, 2)
            for train in (0, 1)
        ]
        best, train = min(tries, key=lambda each: each[0].fun)
        assert found == pytest.approx([*best.x, train], abs=0.02)


@pytest.mark.parametrize(
    ("first_sd", "second_sd", "correlation"), [(1, 0.1, 0), (0.1, 1, 0), (1, 1, 0), (1, 1, 0.9)]
)
def test_a_threshold_on_two_signals_whichever_is_noisier(first_sd, second_sd, correlation):
    game = inducement.from_formulas(
        horizon=1,
        correlations=[["x", "y", correlation]],
        signals={
            "x": {"value": "0*effort", "noise_sd": first_sd},
            "y": {"value": "effort", "noise_sd": second_sd},
        },
        principal={"actions": "pay", "cost": "pay", "contract": {"pay": "x + y > 1"}},
        agent={"actions": "effort", "cost": "-pay", "bounds": {"effort": {"min": 0, "max": 2}}},
    ).game
    search, efforts = action_search(game), np.linspace(0, 2, 9)
    view = typical_views(search.world)[0]
    found = _expected_costs(search, view, efforts[:, None])
    sd = (first_sd**2 + second_sd**2 + 2 * correlation * first_sd * second_sd) ** 0.5
    assert -np.array(found) == pytest.approx(norm.cdf((efforts - 1) / sd), abs=2e-4)


@pytest.mark.slow
def test_an_s_curve_that_is_steeper_than_the_noise():
    game = inducement.from_formulas(
        horizon=1,
        signals={"y": {"value": "effort", "noise_sd": 1}},
        principal={
            "actions": "pay",
            "cost": "pay",
            "contract": {"pay": "2/(1 + exp((1 - y)/0.1))"},
        },
        agent={"actions": "effort", "cost": "effort^2/2 - pay"},
    )
    (row,) = inducement.audit(game, strategies="myopic").rows
    efforts, z = np.linspace(0, 2, 2001), np.linspace(-8, 8, 1601)
    pay = np.average(2 / (1 + np.exp((1 - efforts[:, None] - z) / 0.1)), 1, norm.pdf(z))
    assert row.principal_cost == pytest.approx(pay[(efforts**2 / 2 - pay).argmin()], abs=1e-3)


@pytest.mark.parametrize(
    ("formula", "pay"),
    [
        (
            "2/(1 + exp((1 - y)/0.1)) + 0.1*(y > 2)",
            lambda y: 2 * expit(10 * y - 10) + 0.1 * (y > 2),
        ),
        ("sqrt(max(0, y - 1))", lambda y: np.maximum(y - 1, 0) ** 0.5),
    ],
)
def test_a_curve_beside_a_kink_is_within_the_stated_accuracy(formula, pay):
    game = inducement.from_formulas(
        horizon=1,
        signals={"y": {"value": "effort", "noise_sd": 1}},
        principal={"actions": "pay", "cost": "pay", "contract": {"pay": formula}},
        agent={"actions": "effort", "cost": "-pay", "bounds": {"effort": {"min": 0, "max": 2}}},
    ).game
    search, efforts, z = action_search(game), np.linspace(0, 2, 21), np.linspace(-8, 8, 160_000)
    found = -_expected_costs(search, typical_views(search.world)[0], efforts[:, None])
    true = np.average(pay(efforts[:, None] + z), 1, norm.pdf(z))
    assert search.noise.accuracy < 1e-3
    assert found == pytest.approx(true, abs=search.noise.accuracy * np.ptp(true))


@pytest.mark.slow
def test_many_actions_are_taken_in_turn():
    actions = [f"a{i}" for i in range(5)]
    game = game_with(
        "sales",
        " + ".join(f"{i + 1}*{name}^2/2" for i, name in enumerate(actions)) + " + a1*a2/2 - pay",
        actions=actions,
        bounds={"a0": {"max": 0.5}},
        signals={"sales": {"value": " + ".join(["skill", *actions]), "noise_sd": 1}},
    )
    coupled = np.linalg.solve([[2, 0.5], [0.5, 3]], [1, 1])
    assert best_actions(game, [0])[0] == pytest.approx([0.5, *coupled, 1 / 4, 1 / 5], abs=1e-6)


def test_of_equally_good_actions_the_least_is_taken():
    bounds = {"idle": {"min": -1, "max": 2}}
    game = game_with("max(0, sales)", "effort^2/2 - pay", actions=("effort", "idle"), bounds=bounds)
    assert best_actions(game, [-1, 0.3, 5])[:, 1] == pytest.approx(0, abs=1e-2)


def test_a_cost_with_no_minimum_is_an_error():
    with pytest.raises(UnboundedGainError, match="'effort'"):
        action_search(game_with("2*max(0, sales)", "abs(effort) - pay"))


def test_too_many_kinked_signals_for_cells_are_sampled():
    signals = {f"s{i}": {"value": "skill + effort", "noise_sd": 1} for i in range(4)}
    pay = " + ".join(f"max(0, {name})" for name in signals)
    game = game_with(pay, "2*effort^2 - pay", signals=signals)
    wanted = least(lambda e: 2 * e**2 - 4 * (e * norm.cdf(e) + norm.pdf(e)), 0, 3)
    assert best_actions(game, [0])[0, 0] == pytest.approx(wanted, abs=0.01)
