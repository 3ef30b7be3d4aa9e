"""Line-ups that are not linear are compared, and games that are not quadratic are refused."""

from pathlib import Path

import pytest

import inducement
from inducement import InputError, SavedRule
from inducement.rules import Formula, Smoothing

STATED = {"horizon": 4, "principal.contract": {"u": "theta/3 - y/3"}}
SAVED = SavedRule(path=Path(__file__).with_name("format-1.json"))


@pytest.mark.parametrize("command", ["design", "solve", "check_paper"])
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


def test_a_saved_rule_says_that_it_needs_a_quadratic_game():
    kinked = inducement.load("prototype", {"horizon": 3, "principal.contract": {"u": "abs(y)"}})
    with pytest.raises(InputError, match=r"format-1\.json: a saved rule needs a quadratic game"):
        SAVED.build(kinked.game)


def test_rules_that_are_not_linear_are_compared_but_not_tuned():
    scenario = inducement.load("prototype", horizon=12)
    rules = {
        "ratchet": Formula(next={"theta": "max(theta, 3*y)"}),
        "smoothing": Smoothing(rate=0.3, skip="y > 1"),
    }
    found = inducement.design(scenario, "myopic", rules=rules, floors=False)
    audited = inducement.audit(scenario, rules=rules, strategies="myopic").rows
    for rival, row in zip(found.rivals, audited, strict=True):
        assert rival.method == row.method != "exact"
        assert rival.score.principal_cost == pytest.approx(row.principal_cost)
    assert [each.name for each in found.tuned] == ["plain smoothing", "window", "periodic", "etc"]
    assert any("leaves out smoothing" in note for note in found.to_dict()["notes"])
