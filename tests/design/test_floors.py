"""A floor is right or absent."""

import pytest

import inducement
from inducement.designing.linear.floor_programmes import Programmes
from inducement.designing.linear.floors import NoFloor, floors
from inducement.designing.linear.goal import Goal
from inducement.strategies import ForwardLooking


def goal(example="prototype", **changes):
    game = inducement.load(example, {"horizon": 12, **changes}).game
    return Goal(game, {"patient": ForwardLooking()}, None)


@pytest.mark.parametrize(
    ("noise", "unit"), [(0, 1), (300, 1), (1e4, 1), (1e9, 1), (1e4, 1e-5), (1e-4, 1e6)]
)
def test_the_floors_depend_on_neither_noise_nor_units(noise, unit):
    miss = f"(theta/{unit} - u*{unit} - v/1e3)^2"
    changes = {
        "types.theta": {"mean": unit, "sd": unit},
        "signals.y": {"value": "v/1e3", "noise_sd": noise},
        "principal.cost": f"{unit}*({miss} + 2*(u*{unit})^2 + beta*(v/1e3)^2)",
        "agent.cost": f"({miss} + (v/1e3)^2)/{unit}",
    }
    found = floors(goal(**changes))
    assert found.linear.cost / unit == pytest.approx(1.0300, abs=5e-5)
    assert found.any_rule.cost / unit == pytest.approx(0.9887, abs=5e-5)


@pytest.mark.parametrize("noise", [1, 30])
def test_noise_that_enters_a_cost_is_counted(noise):
    # With a known type, u = (1 − y)/3 leaves 2(1 − y)²/3 + 1.5v², which is least at v = 4/13.
    changes = {
        "types.theta.sd": 0,
        "signals.y.noise_sd": noise,
        "principal.cost": "(theta - u - y)^2 + 2*u^2 + 1.5*v^2",
    }
    found = floors(goal(**changes))
    least = 6 / 13 + 2 * noise**2 / 3
    assert (found.linear.cost, found.any_rule.cost) == pytest.approx((least, least), rel=1e-6)


def test_both_floors_are_first_best_where_one_contract_suits_every_type():
    beta = 3**0.5 - 1
    found, first_best = floors(goal(beta=beta)), 2 / (1 + 1 / 2 + 1 / beta)
    assert (found.linear.cost, found.any_rule.cost) == pytest.approx((first_best,) * 2, rel=1e-5)


def test_a_solve_that_is_inaccurate_or_above_a_real_rules_cost_gives_no_floor(monkeypatch):
    assert floors(goal(), reached=1.02)[:4] == (None, None, None, NoFloor.INACCURATE)
    solve = Programmes._least
    monkeypatch.setattr(Programmes, "_least", lambda *a: solve(*a)._replace(is_accurate=False))
    assert floors(goal())[:4] == (None, None, None, NoFloor.INACCURATE)


def test_the_coarse_grid_of_two_types_gives_a_menu_but_no_floor(monkeypatch):
    monkeypatch.setattr("inducement.designing.linear.floors._PLANE_POINTS", 7)
    changes = {
        "types.other": {"mean": 0, "sd": 0.5},
        "principal.cost": "(theta + other - u - v)^2 + 2*u^2 + beta*v^2",
        "agent.cost": "(theta + other - u - v)^2 + v^2",
    }
    found = floors(goal(**changes))
    alike = floors(goal(**{"types.theta.sd": 1.25**0.5}))
    assert found.linear.cost == pytest.approx(alike.linear.cost, rel=1e-6)
    assert found.any_rule is None and found.missing == NoFloor.NO_FINE_GRID and found.menu


def test_loud_noise_neither_stalls_the_design_nor_hides_its_gap():
    scenario = inducement.load("prototype", {"horizon": 12, "signals.y.noise_sd": 1e4})
    found = inducement.design(scenario, "patient", tune=False, plan=False, stress=False)
    # The signal is useless, so the best rule is a constant u, and the response is (θ − u)/2.
    assert found.principal_cost == pytest.approx(5 / 8 + 10 / 21, abs=1e-5)
    assert "The linear rule is 0.071 above that" in " ".join(found.report().findings)
