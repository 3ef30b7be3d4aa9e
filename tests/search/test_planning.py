"""Value iteration finds the gain that an independent solver says is there."""

import json
import runpy
from pathlib import Path

import pytest

import inducement
from inducement.rules import UCB, Window

_streaks = runpy.run_path(str(Path(__file__).with_name("streaks.py")))
Streak, LATE_BONUS = _streaks["Streak"], _streaks["LATE_BONUS"]
REFERENCES = Path(__file__).parents[1] / "grid"


def searched(scenario, rule, **options):
    options = {"runs": 4096, "method": "search"} | options
    (row,) = inducement.audit(scenario, rules=[rule], strategies="patient", **options).rows
    assert row.method == "searched"
    return row


def assert_finds(row, gain):
    assert 0.9 * gain < row.agent_gain < gain + 4 * row.stderrs["agent_gain"]


@pytest.mark.slow
def test_deals_are_held_back_as_in_the_reference():
    rows = json.loads((REFERENCES / "sandbagging.json").read_text())
    (truth,) = (x for x in rows if (x["rule"], x["strategy"]) == ("gradual", "patient"))
    row = searched(REFERENCES / "sandbagging.toml", "gradual", runs=512)
    assert_finds(row, truth["agent_gain"])
    assert row.values["held_back"] == pytest.approx(truth["held_back"], rel=0.05)


@pytest.mark.slow
def test_a_long_window_on_called_days_matches_the_exact_solver():
    scenario = inducement.load(REFERENCES / "linear-events.toml", horizon=14)
    rule = Window(size=8, of={"habit": "use"}, skip="called")
    (exact,) = inducement.audit(scenario, rules=[rule], strategies="patient").rows
    assert exact.method == "exact"
    assert_finds(searched(scenario, rule, runs=20_000), exact.agent_gain)


@pytest.mark.slow
def test_a_streak_in_a_rule_with_a_random_whole_number_state():
    rule = Streak(length=3, prize=4, voided=0.1)
    row = searched(inducement.load(LATE_BONUS, horizon=8), rule)
    assert_finds(row, rule.true_gain(8))


@pytest.mark.slow
def test_the_late_bonus_is_found_in_any_units_and_alike_on_any_threads():
    changes = {
        "types.base.sd": 0.05e6,
        "signals.sales.noise_sd": 0.1e6,
        "agent.cost": "e^2/2e18 - pay",
    }
    scenario, rule = inducement.load(LATE_BONUS).set(changes), Streak(prize=2e-6, quota=1e6)
    one, two = (searched(scenario, rule, threads=count) for count in (1, 2))
    assert_finds(one, 1e-6 * Streak().true_gain(2))
    assert one.values == two.values


@pytest.mark.slow
def test_a_bandit_is_steered_in_a_kinked_game():
    scenario = inducement.load(REFERENCES / "one-sided-quota.toml", horizon=4)
    row = searched(scenario, UCB(arms=2), runs=2048)
    assert row.agent_gain > 4 * row.stderrs["agent_gain"]
