"""The exact solver in games with conditions, cycles and stocks."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from exact.event_tree import EventTree, RandomGame

import inducement
from inducement.rules import Smoothing
from inducement.strategies import ForwardLooking

EVENTS = Path(__file__).with_name("linear-events.toml")
READING = {"of": {"habit": "use"}, "skip": "called"}


def events(**settings):
    return inducement.load(EVENTS, **settings)


def assert_agrees_with_simulation(scenario, **options):
    exact = inducement.audit(scenario, **options)
    sampled = inducement.audit(scenario, method="simulate", runs=20_000, **options)
    for own, other in zip(exact.rows, sampled.rows, strict=True):
        assert (own.method, other.method) == ("exact", "simulated")
        for name, value in own.values.items():
            assert value == pytest.approx(other.values[name], abs=4 * other.stderrs[name] + 1e-9)
    return exact, sampled


def test_the_event_baseline_matches_an_independent_grid():
    expected, rows = (
        json.loads(EVENTS.with_suffix(".json").read_text()),
        inducement.audit(EVENTS).rows,
    )
    assert {row.method for row in rows} == {"exact"}
    for name in expected[0].keys() - {"rule", "strategy"}:
        column = np.array([each[name] for each in expected])
        found = [row.values[name] for row in rows]
        assert found == pytest.approx(column, abs=2e-4 * abs(column).max())


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_random_games_match_brute_force(seed):
    game = RandomGame(seed)
    audit, (known, rows) = inducement.audit(game.scenario()), EventTree(game).audit()
    assert audit.known_type_cost == pytest.approx(known, rel=1e-9)
    assert rows["patient"]["agent_gain"] > 1e-3
    for row in audit.rows:
        assert row.method == "exact"
        assert row.values == pytest.approx(rows[row.strategy], rel=1e-8, abs=1e-10)


@pytest.mark.slow
def test_the_simulator_plays_the_best_response_to_the_same_costs_and_curves():
    wider = {
        "conditions.heat": {"mean": 1, "sd": 2, "persistence": 0.6, "notice": 1},
        "conditions.season": {"cycle": [1, 2, 0.5]},
        "conditions.away": {"chance": 0.4, "notice": 2},
        "stocks.stored": {"start": 1, "next": "stored/2 + (1 - away)*shift"},
        "signals.use.value": "habit + season*heat + shift - called*stored",
        "agent.cost": "stiff*shift^2/2 + (stored - heat)^2/4 - rebate",
    }
    options = {"rules": ["fast"], "strategies": ["patient"], "curves": True}
    exact, sampled = assert_agrees_with_simulation(events(**wider), **options)
    own, other = exact.rows[0].trace.curves, sampled.rows[0].trace.curves
    assert (abs(own.mean - other.mean) <= 4.5 * np.sqrt(own.variance / 20_000) + 1e-6).all()
    assert own.variance == pytest.approx(other.variance, rel=0.15, abs=1e-9)


@pytest.mark.slow
def test_ten_of_ten_is_exact_however_it_is_written():
    rules = {
        "window": {"kind": "window", "size": 10, **READING},
        "highest": {"kind": "high-x-of-y", "x": 10, "y": 10, **READING},
    }
    exact, _ = assert_agrees_with_simulation(events(), rules=rules, strategies=["patient"])
    assert exact.rows[0].values == exact.rows[1].values
    assert exact.rows[0].agent_gain > 0


def test_a_formula_rule_matches_the_rule_that_it_spells_out():
    formula = {"kind": "formula", "next": {"habit": "if(called, habit, (habit + use)/2)"}}
    own, twin = inducement.audit(
        events(),
        rules={"own": formula, "twin": Smoothing(rate=0.5, **READING)},
        strategies=["patient"],
    ).rows
    assert own.method == "exact"
    assert own.values == pytest.approx(twin.values)


def test_a_certain_condition_leaves_a_plain_game():
    always = {"conditions.called.chance": 1, "agent.cost": "called*shift^2 - rebate"}
    rule = Smoothing(rate=0.5, of={"habit": "use"})
    found = inducement.expected_costs(events(**always).game, rule, ForwardLooking())
    plain = inducement.from_formulas(
        horizon=20,
        history=3,
        types={"habit": {"mean": 10, "sd": 2}},
        signals={"use": {"value": "habit + shift", "noise_sd": 1}},
        principal={
            "actions": ["rebate"],
            "cost": "rebate + 1.5*(use - 10)",
            "contract": {"rebate": "habit - use"},
        },
        agent={"actions": ["shift"], "cost": "shift^2 - rebate"},
    )
    assert found[:4] == pytest.approx(
        inducement.expected_costs(plain.game, rule, ForwardLooking())[:4]
    )


@pytest.mark.slow
def test_the_ending_is_checked_against_a_longer_game():
    """The cost in the first rounds of a longer game is also in that game's curves."""
    options = {"rules": ["slow"], "strategies": ["patient"]}
    continuing = inducement.audit(events(), **options).ending.checked["slow", "patient"]
    (longer,) = inducement.audit(events(horizon=120), curves=True, **options).rows
    assert continuing.principal_cost == pytest.approx(longer.trace.curves.costs[:20, 0].mean())


@pytest.mark.slow
def test_expected_costs_can_be_differentiated():
    def cost(numbers):
        rate, chance, stiff = numbers
        game = events(stiff=stiff, **{"conditions.called.chance": chance}).game
        rule = Smoothing(rate=rate, **READING)
        return inducement.expected_costs(game, rule, ForwardLooking(discount=0.9)).principal_cost

    point = np.array([0.3, 0.2, 0.5])
    with inducement.float64():
        gradient = jax.jit(jax.grad(cost))(point)
    slopes = [(cost(point + step) - cost(point - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert np.asarray(gradient) == pytest.approx(slopes, rel=1e-6)


def test_large_units_change_nothing():
    scaled = {
        "types.habit": {"mean": 1e7, "sd": 2e6},
        "signals.use.noise_sd": 1e6,
        "stiff": 0.5e-6,
        "principal.cost": "rebate + peak*called*(use - 1e7)",
    }
    for small, large in zip(
        *(inducement.audit(x).rows for x in (events(), events(**scaled))), strict=True
    ):
        assert large.values == pytest.approx(
            {k: 1e6 * x for k, x in small.values.items()}, abs=1e-5
        )


def test_a_gain_without_bound_is_a_finding():
    (row,) = inducement.audit(
        events(**{"agent.cost": "shift^2/2 + called*(use - 10)^2/2 - 0.9*rebate^2"}),
        rules=["fast"],
        strategies=["patient"],
    ).rows
    assert (row.method, row.is_bounded, row.diverges) == ("exact", False, False)


def test_a_cost_with_no_minimum_on_some_days_names_them():
    with pytest.raises(inducement.NoSolutionError, match="minimum in shift when called = 0"):
        inducement.audit(events(**{"agent.cost": "called*shift^2 - rebate"}))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"conditions.called.notice": 10}, "2,048 modes"),
        ({"principal.contract.rebate": "called*rate*max(habit - use, 0)"}, "applies max"),
        ({"principal.contract.rebate": "called*rate*habit*use"}, r"the term habit\*use"),
        ({"outcomes.paid": "rebate/called"}, "no value when called = 0"),
        ({"stocks.best": {"start": 0, "next": "use^2"}}, "stocks.best.next"),
        ({"principal.rules.fast.skip": "use > 12"}, "the rule is not linear"),
        ({"principal.rules.fast.of.habit": "use^2"}, "the rule is not linear"),
        ({"types.habit.distribution": "lognormal", "types.habit.drift_sd": 0.1}, "lognormal"),
    ],
)
def test_what_is_not_exact_says_why(settings, cause):
    with pytest.raises(inducement.NoSolutionError, match=cause):
        inducement.audit(events(**settings), method="exact")


def test_solve_refuses_conditions():
    with pytest.raises(inducement.InputError, match="quadratic"):
        inducement.solve(events())
