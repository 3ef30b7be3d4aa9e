"""A saved rule's rows say when it was designed for other numbers."""

import json
from pathlib import Path

import pytest

import inducement
from inducement import SavedRule

SHORT = inducement.load("prototype", horizon=6)
CHANGES = {
    "beta": (2, "beta was 1.5 and is now 2"),
    "horizon": (5, "horizon was 6 and is now 5"),
    "types.theta.sd": (3, "types.theta.sd was 1 and is now 3"),
    "principal.slope": (0, "principal.slope differs"),
    "signals.y.value": ("2*v", "signals.y.value differs"),
    "agent.cost": ("(theta - u - v)^2 + 2*v^2", "agent.cost differs"),
    "agent.strategies.patient.discount": (0.5, "patient.discount was 1 and is now 0.5"),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "rule.json"
    inducement.design(SHORT, "patient", tune=False, floors=False, plan=False).save_rule(path)
    return path


@pytest.fixture
def cost_only(saved, tmp_path):
    """The same rule, in a file that records its aim and its cost but not its game."""
    document = json.loads(saved.read_text())
    for key in ("game", "parameters", "strategies"):
        del document["about"][key]
    (tmp_path / "rule.json").write_text(json.dumps(document))
    return tmp_path / "rule.json"


def audited(path, changes=None, **options):
    rules = {"mine": SavedRule(path=path), "bayes": inducement.rules.Bayes()}
    return inducement.audit(SHORT.set(changes), rules=rules, strategies="patient", **options)


def prose(result):
    return " ".join(str(result).split())


@pytest.mark.slow
def test_its_own_numbers_raise_no_remark(saved, cost_only):
    for path in (saved, cost_only):
        assert not audited(path, {"outcomes.effort": "v"}, given_type={"theta": 2}).mismatches


@pytest.mark.parametrize("setting", CHANGES)
def test_other_numbers_mark_the_row(setting, saved, cost_only):
    value, words = CHANGES[setting]
    assert words in prose(audited(saved, {setting: value}))
    for path in (saved, cost_only):
        audit = audited(path, {setting: value})
        assert [r["designed_for_other_numbers"] for r in audit.to_dict()["results"]] == [
            True,
            False,
        ]
        assert audit.table.designed_for_other_numbers.tolist() == [True, False]
        assert "mine* patient" in prose(audit)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"agent.risk_aversion": 0.01}, "agent.risk_aversion"),
        ({"agent.outside_cost": 9, "principal.outside_cost": "theta^2"}, "principal.outside_cost"),
    ],
)
def test_risk_and_the_price_of_leaving_are_among_the_numbers(changes, words, saved):
    (mismatch,) = audited(saved, changes).mismatches.values()
    assert words in [change.setting for change in mismatch.changes]


@pytest.mark.parametrize(
    "about", [None, "text", {"against": 3, "game": [1]}, {"against": {"x": 1}}]
)
def test_a_file_that_cannot_tell_says_so(about, cost_only):
    cost_only.write_text(json.dumps(json.loads(cost_only.read_text()) | {"about": about}))
    assert "does not show what numbers it was designed for" in prose(audited(cost_only))


def test_a_rule_that_stops_at_the_horizon_is_named_as_unchecked():
    audit = audited(Path(__file__).with_name("format-1.json"), {"horizon": 3})
    ending = audit.to_dict()["continuing"]
    assert [each["rule"] for each in ending["results"]] == ["bayes"]
    assert ending["unchecked"] == [
        {"rule": "mine", "strategy": "patient", "reason": "no longer rule"}
    ]
    assert "Whether the game's ending flatters mine is not known" in prose(audit)


def test_designs_and_sweeps_say_so_too(saved):
    rules = {"mine": SavedRule(path=saved)}
    again = inducement.design(
        SHORT.set(beta=2), "patient", rules=rules, tune=False, floors=False, plan=False
    )
    assert "mine was designed for other numbers" in prose(again)
    sweep = inducement.sweep(SHORT, {"beta": [1, 2]}, rules=rules, strategies="patient")
    assert "designed for other numbers" in prose(sweep)
