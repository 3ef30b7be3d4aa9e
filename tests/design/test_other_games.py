"""Line-ups that are not linear are compared, and other games get no linear rule."""

from pathlib import Path

import pytest

import inducement
from inducement import InputError, SavedRule
from inducement.cases.case import Case
from inducement.designing.brief import Brief
from inducement.designing.linear.run import why_no_linear_rule
from inducement.rules import Formula, Smoothing

STATED = {"horizon": 4, "principal.contract": {"u": "theta/3 - y/3"}}
SAVED = SavedRule(path=Path(__file__).with_name("format-1.json"))


@pytest.mark.parametrize("command", ["solve", "check_paper"])
@pytest.mark.parametrize(
    "changes",
    [
        {"principal.contract": {"u": "max(0, theta - y)"}},
        {"agent.bounds": {"v": {"min": 0}}},
        {"conditions.hot": {"chance": 0.2}, "signals.y.value": "v + hot"},
        {"conditions.season": {"cycle": [0, 1]}, "signals.y.value": "v + season"},
        {"conditions.heat": {"mean": 0, "sd": 1}, "signals.y.value": "v + heat"},
        {"stocks.habit": {"start": 0, "next": "v"}, "signals.y.value": "v + habit"},
        {"types.theta.distribution": "lognormal"},
        {"types.theta": {"values": [0, 2], "chances": [0.5, 0.5]}},
        {"outcomes.paid": "max(u, 0)"},
    ],
)
def test_a_game_that_is_not_quadratic_is_refused_with_a_remedy(command, changes):
    scenario = inducement.load("prototype", STATED | changes)
    with pytest.raises(InputError, match=r"needs a quadratic game, but .*`inducement audit"):
        getattr(inducement, command)(scenario)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"principal.contract": {"u": "max(0, theta - y)"}}, "not quadratic"),
        ({"horizon": "inf"}, "no last round"),
        ({"agent.outside_cost": 1, "principal.outside_cost": "exp(theta)"}, "outside_cost is not"),
    ],
)
def test_the_reason_for_no_linear_rule_is_named(changes, reason):
    scenario = inducement.load("prototype", STATED | changes)
    case = Case("game", scenario.game, {}, scenario.strategies, scenario, {})
    assert reason in why_no_linear_rule(Brief(case, ("myopic",), None))


def test_a_saved_rule_says_that_it_needs_a_quadratic_game():
    kinked = inducement.load("prototype", {"horizon": 3, "principal.contract": {"u": "abs(y)"}})
    with pytest.raises(InputError, match=r"format-1\.json: a saved rule needs a quadratic game"):
        SAVED.build(kinked.game)


@pytest.mark.slow
def test_rules_that_are_not_linear_are_compared_but_not_tuned():
    scenario = inducement.load("prototype", horizon=12)
    rules = {
        "ratchet": Formula(next={"theta": "max(theta, 3*y)"}),
        "smoothing": Smoothing(rate=0.3, skip="y > 1"),
    }
    found = inducement.design(
        scenario, "myopic", rules=rules, floors=False, plan=False, stress=False
    )
    audited = inducement.audit(scenario, rules=rules, strategies="myopic").rows
    for rival, row in zip(found.rivals, audited, strict=True):
        assert rival.score.method == row.method != "exact"
        assert rival.score.principal_cost == pytest.approx(row.principal_cost)
    assert [each.name for each in found.tuned] == ["plain smoothing", "window", "periodic", "etc"]
