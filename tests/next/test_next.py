"""`next` and the `Announcer`, against the simulator and against filters written by hand."""

import pickle
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from games import seeds
from hypothesis import given, settings
from panels import simulated, with_holes

import inducement
from inducement import Announcer, InputError, next_contracts, rules
from inducement.cases.case import case_of
from inducement.cases.designed_for import design_record
from inducement.files.saved_rules import write_rule
from inducement.rules.equilibrium import Equilibrium
from inducement.rules.tabulated import tabulate

PROTOTYPE = inducement.load("prototype", horizon=12)
SAVINGS = inducement.load("shared-savings")
TWO = inducement.load("two-tasks", {"principal.slope": 0, "correlations": [["y1", "y2", 0.4]]})
TWO = TWO.set({"types.a.trend": 0.3}, horizon=8)


@pytest.mark.parametrize(
    ("scenario", "rule"),
    [
        (PROTOTYPE, "bayes"),
        (PROTOTYPE, "doubling"),
        (PROTOTYPE, Equilibrium(discount=0.9)),
        (PROTOTYPE, rules.CostFeedback()),
        (SAVINGS, "three_years"),
        (TWO, "bayes"),
    ],
)
def test_it_announces_what_the_simulated_principal_did(scenario, rule):
    audit = simulated(scenario, rule, runs=10)
    names, slope = scenario.game.names, scenario.game.quadratic.family.slope
    log = audit.log()
    for t in (2, 7):
        then = audit.paths[log["round"] == t]
        offsets = then[list(names.principal_actions)] - then[list(names.signals)].values @ slope.T
        for kept in (log, log.drop(columns=list(names.principal_actions))):
            found = next_contracts(scenario, kept[kept["round"] < t], rule=rule)
            table = found.table
            assert found.round == str(t)
            assert ["--column" in note for note in found.notes] == [True] * (kept is not log)
            assert table.filter(like="_offset").values == pytest.approx(offsets.values, rel=1e-9)
            estimates = then.filter(like="_estimate").values
            assert table.filter(like="_estimate").values == pytest.approx(estimates, rel=1e-9)


def kalman_by_hand(game, rows, rounds):
    names = game.names
    constant, loading, response = np.split(game.family.measurement, [1, 3], axis=1)
    deviation, covariance, kept = np.zeros(2), game.prior.covariance, np.diag(game.persistence)
    rows = rows.set_index("round").reindex(range(1, rounds + 1))
    signals, offsets = rows[list(names.signals)].values, rows[list(names.principal_actions)].values
    for t, (y, offset) in enumerate(zip(signals, offsets, strict=True)):
        if (seen := ~np.isnan(y)).any():
            mean = game.prior.mean + game.trend * t + deviation
            error = (y - constant[:, 0] - loading @ mean - response @ offset)[seen]
            spread = (loading @ covariance @ loading.T + game.noise_covariance)[np.ix_(seen, seen)]
            gain = covariance @ loading[seen].T @ np.linalg.inv(spread)
            deviation = deviation + gain @ error
            covariance = covariance - gain @ loading[seen] @ covariance
        deviation, covariance = kept @ deviation, kept @ covariance @ kept + game.drift_covariance
    return game.prior.mean + game.trend * rounds + deviation, covariance.diagonal() ** 0.5


@given(seeds)
def test_the_filter_predicts_through_gaps_and_uses_the_actions_that_applied(seed):
    log = with_holes(
        simulated(TWO, "bayes", runs=10, seed=seed).log(), seed, ["y1", "y2"], 0.3, 0.2
    )
    log = log.assign(u1=log["u1"] + np.random.default_rng(seed).normal(size=len(log)))
    found = next_contracts(TWO, log, rule="bayes")
    assert any("logged action is not" in note for note in found.notes)
    for agent, rows in log.groupby("agent"):
        mean, sd = kalman_by_hand(TWO.game.quadratic, rows, 8)
        contract = found.contracts[str(agent)]
        assert list(contract.estimate.values()) == pytest.approx(mean, rel=1e-9)
        assert list(contract.sd.values()) == pytest.approx(sd, rel=1e-9)


def test_a_blank_action_is_filled_in_only_while_the_log_follows_the_rule():
    def table(log, rule="bayes"):
        return next_contracts(PROTOTYPE, log, rule=rule).table.select_dtypes("number").values

    followed = simulated(PROTOTYPE, "bayes", runs=10).log().query("round < 8")
    other, hole = followed.assign(u=followed["u"] + 1), followed["round"] == 3
    assert table(followed.assign(u=followed["u"].mask(hole))) == pytest.approx(table(followed))
    assert table(other.assign(u=other["u"].mask(hole))) == pytest.approx(table(other[~hole]))
    # A rule that reads the raw signal has no use for the action.
    raw = rules.Smoothing(rate=0.5, of={"theta": "y"})
    assert table(other.assign(u=other["u"].mask(hole)), raw) == pytest.approx(table(other, raw))


def spending_log(spends):
    return pd.DataFrame({"agent": "a", "round": np.arange(len(spends)) + 2014, "spend": spends})


@given(seeds)
def test_averaging_rules_skip_gaps_and_follow_the_trend(seed):
    rng = np.random.default_rng(seed)
    spends = np.where(rng.random(8) < 0.4, np.nan, rng.normal(10000, 2000, 8))
    spends[rng.integers(8)] = 9000
    window, published, smoothed = [10500.0] * 3, 10500.0, 10500.0
    for t, spend in enumerate(spends, 1):
        if not np.isnan(spend):
            if t > 1 and np.isnan(spends[: t - 1]).all():  # A late entrant's first reading.
                window, published, smoothed = [spend] * 3, spend, spend
            window, smoothed = [*window[1:], spend], 0.75 * smoothed + 0.25 * spend
        window, smoothed = [each + 110 for each in window], smoothed + 110
        published = np.dot([0.1, 0.3, 0.6], window) if t % 3 == 0 else published + 110
    for rule, expected in (("three_years", published), ("slow", smoothed)):
        found = next_contracts(SAVINGS, spending_log(spends), rule=rule, accept=True)
        contract = found.contracts["a"]
        assert found.round == "2022" and contract.sd is None
        assert contract.estimate["need"] == pytest.approx(expected)
        assert contract.actions({"spend": 9000})["bonus"] == pytest.approx((expected - 9000) / 2)


def test_a_blank_signal_leaves_the_type_that_only_it_measures():
    apart = TWO.set({"signals.y1.value": "a", "signals.y2.value": "b", "types.a.trend": 0})
    log = pd.DataFrame({"agent": 1, "round": [1, 2], "y1": [3.0, np.nan], "y2": [1.5, 5.5]})
    found = next_contracts(apart, log, rule=rules.Smoothing(rate=0.5)).contracts["1"]
    assert found.estimate == pytest.approx({"a": 2.0, "b": 3.0})


def test_a_late_entrant_keeps_the_shared_clock_unless_each_has_its_own():
    rule = rules.ExploreThenCommit(explore=2)
    log = pd.DataFrame({"agent": [*"aabb"], "round": [1, 2, 4, 5], "y": [2.0, 3.0] * 2})
    shared, own = (next_contracts(PROTOTYPE, log, rule=rule, clock=x) for x in ("shared", "own"))
    assert shared.contracts["b"].estimate == {"theta": 1} and "--clock own" in shared.notes[0]
    assert own.contracts["b"].estimate == shared.contracts["a"].estimate != {"theta": 1}
    assert (shared.contracts["b"].round, own.contracts["b"].round) == (6, 3)
    late = log[log["agent"] == "b"]
    assert next_contracts(PROTOTYPE, late, rule=rule).contracts["b"] == shared.contracts["b"]
    assert next_contracts(PROTOTYPE, late, rule=rule, first_round=1).contracts["b"].round == 3


def test_many_agents_and_long_histories_cross_blocks():
    rng = np.random.default_rng(0)
    _, loading, _ = PROTOTYPE.game.quadratic.family.measurement[0]
    for agents, rounds in ((1100, 70), (2, 2100)):
        y = rng.normal(size=(agents, rounds))
        agent, round_ = np.indices(y.shape).reshape(2, -1)
        log = pd.DataFrame({"agent": agent, "round": round_ + 1, "y": y.ravel()})
        table = next_contracts(PROTOTYPE, log.assign(u=-log["y"] / 3), rule="bayes").table
        precision = 1 + rounds * loading**2
        assert table["theta_estimate"].values == pytest.approx((1 + loading * y.sum(1)) / precision)
        assert table["theta_sd"].values == pytest.approx(precision**-0.5)


def test_logged_actions_show_when_a_random_rule_committed():
    rule = rules.RandomCommit(hazard=0.3)
    audit = simulated(PROTOTYPE, rule, runs=10)
    log, estimates = audit.log(), audit.paths["theta_estimate"].to_numpy().reshape(10, 12)
    found = next_contracts(PROTOTYPE, log[log["round"] <= 8], rule=rule).table["theta_estimate"]
    committed = estimates[:, 7] != 1
    assert committed.any() and found[committed].values == pytest.approx(estimates[committed, 8])


@pytest.mark.parametrize("rule", ["bayes", rules.Thompson()])
@settings(max_examples=4)
@given(seeds)
def test_the_announcer_agrees_with_the_log_of_what_it_saw(rule, seed):
    rng, announcer, rows = np.random.default_rng(seed), Announcer(PROTOTYPE, rule, seed=seed), []
    for t in range(1, 16):
        for agent in ("007", "7"):
            if t in (1, 15) or rng.random() < 0.7:
                contract, y = announcer.announce(agent, round=t), rng.normal()
                announcer.observe(agent, y, round=t)
                rows.append({"agent": agent, "round": t, "y": y} | contract.actions({"y": y}))
        if t == 6:
            announcer = Announcer.from_log(PROTOTYPE, pd.DataFrame(rows), rule, seed=seed)
        announcer = pickle.loads(pickle.dumps(announcer)) if t == 9 else announcer
    for log in (pd.DataFrame(rows), pd.DataFrame(rows).drop(columns="u").query("agent == '7'")):
        found = next_contracts(PROTOTYPE, log, rule=rule, seed=seed)
        assert announcer.announce("7").offset == pytest.approx(found.contracts["7"].offset)


def test_a_refused_observation_changes_nothing():
    announcer = Announcer(PROTOTYPE, "bayes")
    announcer.observe("a", {"y": 1.0})
    before = announcer.announce("a")
    for arguments, options, message in [
        (({"z": 1},), {}, "'z' is not a signal"),
        (("1.5",), {}, "finite number"),
        ((np.inf,), {}, "finite number"),
        ((1.0,), {"round": 1}, "round 1 has passed"),
    ]:
        with pytest.raises(InputError, match=message):
            announcer.observe("a", *arguments, **options)
    assert announcer.announce("a") == before and announcer.agents == ["a"]


class Highest(inducement.Rule):
    minds_gaps: bool

    def build(self, game):
        def update(state, observation, key):
            higher = jnp.maximum(state, observation.signal)
            return jnp.where(observation.observed | (not self.minds_gaps), higher, state)

        return inducement.RuleFunctions(
            lambda key: game.prior.mean, lambda state, t, key: game.contract_for(state), update
        )


@pytest.mark.slow
def test_a_users_rule_is_driven_too_and_must_mind_gaps():
    log = spending_log([11000, np.nan, 12000, 9000])
    found = next_contracts(SAVINGS, log, rule=Highest(minds_gaps=True))
    assert found.contracts["a"].estimate == {"need": 12000}
    with pytest.raises(InputError, match=r"round 2016.*observation.observed"):
        next_contracts(SAVINGS, log, rule=Highest(minds_gaps=False))


def test_a_rule_that_needs_a_hidden_cost_asks_for_its_column():
    with pytest.raises(InputError, match="principal_cost"):
        next_contracts(PROTOTYPE, spending_log([1]).assign(y=1.0), rule=rules.CostFeedback())


def test_a_saved_rule_keeps_its_slopes_and_stops_at_its_horizon(tmp_path):
    table = tabulate(rules.Bayes().build(PROTOTYPE.game))
    table.matrices["slope"] = np.linspace(-0.4, 0.2, 12).reshape(12, 1, 1, 1)
    write_rule(table, tmp_path / "rule.json", {})
    rule = inducement.SavedRule(path=tmp_path / "rule.json")
    log = simulated(PROTOTYPE, rule, runs=10).log()
    found = next_contracts(PROTOTYPE, log[log["round"] < 12], rule=rule)
    for row in log[log["round"] == 12].itertuples():
        assert found.contracts[str(row.agent)].actions({"y": row.y})["u"] == pytest.approx(row.u)
    with pytest.raises(InputError, match="round 13 is past the horizon"):
        next_contracts(PROTOTYPE, log, rule=rule)
    # A blank counts as the signal that the estimate led the principal to expect.
    early = log[(log["agent"] == 1) & (log["round"] <= 3)].drop(columns="u")
    followed = {"rule": rule, "past_slope": "rule"}
    third = next_contracts(PROTOTYPE, early[:2], **followed).contracts["1"]
    estimate, offset, slope = third.estimate["theta"], third.offset["u"], third.slope["u"]["y"]
    expected = (estimate - offset) * (1 + slope) / (1 + (1 + slope) ** 2)
    blank, filled = (
        next_contracts(PROTOTYPE, early.assign(y=[*early["y"][:2], last]), **followed).contracts[
            "1"
        ]
        for last in (np.nan, expected)
    )
    assert blank.offset == pytest.approx(filled.offset)


def test_the_command_keeps_ids_as_text_and_names_the_coming_date(cli):
    Path("log.csv").write_text("id,round,spend\n007,2024-11,9000\n=1+1,2024-12,9500\n")
    reading = ("next", "shared-savings", "log.csv", "--column", "agent=id")
    found = cli(*reading, "--rule", "slow", "--json", "--save", "next.csv", "--out", "out").json
    assert found["round"] == "2025-01"
    assert [each["agent"] for each in found["contracts"]] == ["007", "=1+1"]
    assert found["contracts"][0]["offset"]["bonus"] == pytest.approx((10125 + 220) / 2)
    assert pd.read_csv("next.csv", dtype=str)["agent"].tolist() == ["007", "'=1+1"]
    assert "bonus = (offset) - 0.5*spend" in cli(*reading, "--rule", "slow").out
    Path("log.csv").write_text("id,round,spend\na,1,9000\na,3,9500\n")
    assert "are consecutive" in cli(*reading, "--rule", "slow", "--json").err
    unnamed = cli(*reading)
    assert unnamed.status == 2 and "Choose from: three_years" in unnamed.err


def test_a_rule_that_was_designed_for_other_numbers_is_flagged(cli):
    case = case_of(PROTOTYPE)
    table = tabulate(rules.Bayes().build(case.game))
    write_rule(table, Path("rule.json"), design_record(case, {}))
    log = pd.DataFrame({"agent": ["a"], "round": [1], "y": [0.5]})
    log.to_csv("log.csv", index=False)
    command = ("next", "prototype", "log.csv", "--set", "horizon=12", "--rule", "best")
    command += ("--set", "principal.rules.best={kind='saved', path='rule.json'}")
    assert cli(*command, "--json").json["warnings"] == []
    noisier = ("--set", "signals.y.noise_sd=2")
    ran = cli(*command, *noisier, "--json")
    assert "designed for other numbers" in ran.err and ran.json["warnings"][0] in ran.err
    assert "best was designed for other numbers" in cli(*command, *noisier).out
    rule = inducement.SavedRule(path=Path("rule.json"))
    assert not Announcer(PROTOTYPE, rule).warnings
    assert "other numbers" in Announcer(PROTOTYPE.set({"signals.y.noise_sd": 2}), rule).warnings[0]
