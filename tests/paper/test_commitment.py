"""The paper's game with commitment, with a menu and without commitment."""

import pytest
from pytest import approx

import inducement
from inducement.designing.linear.floors import floors
from inducement.designing.linear.goal import Goal
from inducement.paper.floors import linear_floor, menu_floor, screening
from inducement.strategies import ForwardLooking


def costs_in(check):
    return {
        row["arrangement"]: row["principal_cost"] for row in check.to_dict()["commitment"]["rows"]
    }


def test_the_three_stand_side_by_side():
    check = inducement.check_paper(horizon=200)
    costs, patient = costs_in(check), inducement.audit(check.case.scenario, strategies="patient")
    assert costs.pop("etc") == approx(
        next(x for x in patient.rows if x.rule == "etc").principal_cost
    )
    expected = {"fixed contract": 1.0888, "linear floor": 1.0300, "menu floor": 0.9887}
    assert costs == approx({"no commitment": 1.449669, **expected}, abs=5e-5)
    sentence = check.report().findings[-1]
    assert "Without commitment, the principal pays 1.4497" in sentence
    assert "etc costs more" in sentence and "fixed contract costs less" in sentence


def test_with_no_rent_neither_learning_nor_a_menu_matters():
    check = inducement.check_paper(beta=3**0.5 - 1, horizon=200)
    sentence = check.report().findings[-1]
    assert "etc costs about the same" in sentence and "menu is about the same" in sentence


@pytest.mark.parametrize(("beta", "mean", "sd"), [(3, 1, 1), (0.3, -2, 0.5), (10, 0, 2), (1, 1, 0)])
def test_the_floors_are_those_of_the_semidefinite_programmes(beta, mean, sd):
    pytest.importorskip("cvxpy")
    changes = {"beta": beta, "types.theta.mean": mean, "types.theta.sd": sd}
    game = inducement.load("prototype", changes).game
    expected, own = (
        floors(Goal(game, {"patient": ForwardLooking()}, None)),
        screening(game.quadratic),
    )
    assert linear_floor(own) == approx(expected.linear.cost, rel=1e-6)
    assert menu_floor(own) == approx(expected.any_rule.cost, rel=1e-4)
