"""Logs made under another slope, against a filter that is told the true contracts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from panels import simulated, with_holes

import inducement
from inducement import Announcer, InputError, next_contracts, rules
from inducement.files.saved_rules import write_rule
from inducement.rules.tabulated import tabulate

PROTOTYPE = inducement.load("prototype", horizon=12)
SAVINGS = inducement.load("shared-savings")


def played(slopes, agents=40, seed=0, offsets=None):
    """The prototype by hand. By default an offset is a fixed function of the agent's last record.

    The agent minimises (θ − a − (1 + s)·v)² + v², so v = (θ − a)·(1 + s) / (1 + (1 + s)²).
    """
    rng = np.random.default_rng(seed)
    theta, y, rounds = rng.normal(1, 1, agents), np.zeros(agents), []
    for t, slope in enumerate(slopes):
        offset = 0.4 + 0.3 * y if offsets is None else offsets[t]
        loading = (1 + slope) / (1 + (1 + slope) ** 2)
        y = loading * (theta - offset) + rng.normal(size=agents)
        facts = {"y": y, "u": offset + slope * y, "loading": loading, "offset": offset}
        rounds.append(
            pd.DataFrame({"agent": range(agents), "round": t + 1, "theta": theta} | facts)
        )
    return pd.concat(rounds, ignore_index=True)


def assert_is_posterior(result, log, tolerance=1e-6):
    log = log.dropna()
    precision = 1 + (log["loading"] ** 2).groupby(log["agent"]).sum()
    news = log["loading"] * (log["y"] + log["loading"] * log["offset"])
    mean = (1 + news.groupby(log["agent"]).sum()) / precision
    found = [result.contracts[str(agent)] for agent in mean.index]
    assert [x.estimate["theta"] for x in found] == pytest.approx(mean.values, abs=tolerance)
    assert [x.sd["theta"] for x in found] == pytest.approx(precision.values**-0.5, abs=tolerance)


@pytest.mark.parametrize(
    "slopes", [[0.0] * 6, [1.5] * 6, [-0.6, -0.6, -0.6, 0.5, 0.5, 0.5], np.linspace(-0.7, 0.9, 6)]
)
def test_the_log_shows_its_slopes(slopes):
    log = played(slopes)
    found = next_contracts(PROTOTYPE, log, rule="bayes")
    assert_is_posterior(found, log)
    assert any("read under the one that applied" in note for note in found.notes)


def test_one_agents_long_record_shows_a_steady_slope_but_not_one_that_changed():
    log = played([-0.6] * 30, agents=1)
    assert_is_posterior(next_contracts(PROTOTYPE, log, rule="bayes"), log)
    with pytest.raises(InputError, match="--past-slope"):
        next_contracts(PROTOTYPE, played([-0.6] * 28 + [0.5] * 2, agents=1), rule="bayes")


def test_rounding_gaps_blanks_and_a_slip_do_not_hide_the_slope():
    log = played([-0.6] * 6, agents=200)
    assert_is_posterior(next_contracts(PROTOTYPE, log.round(2), rule="bayes"), log, 0.02)
    holed = with_holes(log, 0, ["y", "u"])
    assert_is_posterior(next_contracts(PROTOTYPE, holed, rule="bayes"), holed)
    later = log[log["round"] > 2]
    assert_is_posterior(next_contracts(PROTOTYPE, later, rule="bayes"), later)
    slipped = next_contracts(PROTOTYPE, log.assign(y=[500, *log["y"][1:]]), rule="bayes")
    assert [hold.row for hold in slipped.held_back] == [0]
    assert_is_posterior(slipped, log[log["agent"] > 0])


def test_a_log_that_hides_its_slope_is_asked_for_it():
    offsets = np.random.default_rng(1).normal(size=(4, 40))
    log = played([-0.6, -0.6, 0.5, 0.5], offsets=offsets)
    with pytest.raises(InputError, match=r"which slope applied in round 1.*--past-slope"):
        next_contracts(PROTOTYPE, log, rule="bayes")
    given = {"past_slope": -0.6, "past_slope_from": {3: {"u": {"y": 0.5}}}}
    assert_is_posterior(next_contracts(PROTOTYPE, log, rule="bayes", **given), log)
    with pytest.raises(InputError, match="Add a column for u"):
        next_contracts(PROTOTYPE, log.drop(columns="u"), rule="bayes", **given)
    # A raw signal is averaged as it stands, under any slope.
    raw = next_contracts(PROTOTYPE, log, rule=rules.Window(size=1, of={"theta": "y"}))
    assert raw.table["theta_estimate"].values == pytest.approx(log["y"][-40:].values)


def test_agents_who_answer_a_posted_action_are_not_taken_for_a_slope():
    offsets = 1000 * np.random.default_rng(1).normal(size=(4, 40))
    log = played([0.0] * 4, offsets=offsets)
    assert_is_posterior(
        next_contracts(PROTOTYPE.set({"principal.slope": 0}), log, rule="bayes"), log
    )


def test_a_slope_that_the_log_contradicts_or_that_is_malformed_is_refused():
    log = played([-0.6] * 3)
    for given, message in [
        ({"past_slope": 0.6}, "Check its sign"),
        ({"past_slope": "old"}, "a slope is a number"),
        ({"past_slope": {"u": {"z": 1}}}, "'z' is not a signal"),
        ({"past_slope_from": {9: 0.1}}, "not a round of the log"),
    ]:
        with pytest.raises(InputError, match=message):
            next_contracts(PROTOTYPE, log, rule="bayes", **given)


class MeanReading(inducement.Rule):
    def build(self, game):
        return inducement.RuleFunctions(
            lambda key: game.prior.mean,
            lambda state, t, key: game.contract_for(state),
            lambda state, seen, key: state + (game.reading(seen) - state) / (seen.t + 1),
        )


@pytest.mark.parametrize("rule", [rules.Window(size=3), rules.HighXOfY(x=3, y=3), MeanReading()])
def test_other_rules_get_each_rounds_true_reading(rule):
    log = played([-0.6, 0.0, 0.8])
    readings = (log["y"] / log["loading"] + log["offset"]).groupby(log["agent"]).mean()
    found = next_contracts(PROTOTYPE, log, rule=rule).contracts
    assert [found[str(agent)].estimate["theta"] for agent in readings.index] == pytest.approx(
        readings.values
    )


def test_a_saved_rule_with_its_own_slopes_is_unbiased_or_asks(tmp_path):
    steep = PROTOTYPE.set({"principal.slope": 1.5})
    write_rule(tabulate(rules.Bayes().build(steep.game)), tmp_path / "rule.json", {})
    rule = inducement.SavedRule(path=tmp_path / "rule.json")
    log = played([-0.3] * 10, agents=2000)
    errors = next_contracts(PROTOTYPE, log, rule=rule).table["theta_estimate"] - log["theta"].mean()
    assert abs(errors.mean()) < 0.04
    with pytest.raises(InputError, match=r"may be new.*--past-slope"):
        next_contracts(PROTOTYPE, log.drop(columns="u"), rule=rule)


@pytest.mark.slow
def test_several_signals_and_actions():
    old = inducement.load("two-tasks", horizon=8)
    log = simulated(old, "last_four", runs=60).log().query("round < 8")
    new = next_contracts(old.set({"principal.slope": 0}), log, rule="bayes").table
    same = next_contracts(old, log, rule="bayes").table
    columns = ["a_estimate", "a_sd", "b_estimate", "b_sd"]
    assert new[columns].values == pytest.approx(same[columns].values, abs=1e-6)


def test_the_command_takes_the_old_slope_and_when_it_changed(cli):
    # With a share of 0.25 a provider saves 150, and with 0.5 it saves 300.
    Path("log.csv").write_text("agent,round,spend\na,2020,10350\na,2021,10460\na,2022,10420\n")
    command = ("next", "shared-savings", "log.csv", "--rule", "bayes", "--json")
    found = cli(*command, "--past-slope", "-0.25", "--past-slope-from", "2022=scenario").json
    assert found["contracts"][0]["estimate"]["need"] == pytest.approx(10830)


def test_a_slope_changed_on_the_command_line_is_not_taken_for_the_old_one(cli):
    Path("log.csv").write_text("agent,round,spend\na,2020,10200\n")
    command = ("next", "shared-savings", "log.csv", "--json", "--rule")
    assert "--past-slope" in cli(*command, "bayes", "--set", "share=0.9").err
    found = cli(*command, "bayes", "--set", "share=0.9", "--past-slope", "-0.5").json["contracts"][
        0
    ]
    assert found["estimate"]["need"] == pytest.approx(10610)
    assert found["slope"] == {"bonus": {"spend": -0.9}}
    assert cli(*command, "bayes", "--set", "horizon=9").status == 0
    assert cli(*command, "slow", "--set", "share=0.9").status == 0


def test_the_announcer_asks_for_the_old_slope_and_uses_it():
    log, announcer = played([-0.6, 0.5], agents=1), Announcer(PROTOTYPE, "bayes")
    with pytest.raises(InputError, match="which slope applied"):
        announcer.observe(0, log["y"][0], log["u"][0])
    with pytest.raises(InputError, match="Give the actions too"):
        announcer.observe(0, log["y"][0], slope=-0.6)
    for row, slope in zip(log.itertuples(), [-0.6, 0.5], strict=True):
        announcer.observe(0, row.y, row.u, slope=slope)
    found = next_contracts(PROTOTYPE, log, rule="bayes", past_slope=-0.6, past_slope_from={2: 0.5})
    assert_is_posterior(found, log)
    assert announcer.announce(0).estimate == pytest.approx(found.contracts["0"].estimate)
    assert announcer.announce(0).sd == pytest.approx(found.contracts["0"].sd)
