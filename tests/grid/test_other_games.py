"""The grid solver on games unlike the references, and on games that it must refuse."""

import numpy as np
import pytest
from scipy.stats import norm

import inducement
from inducement.model.vetting import built_rule
from inducement.solvers.choice import SOLVERS, solver_for
from inducement.solvers.grid import solver
from inducement.solvers.interface import Match
from inducement.spec.errors import NoSolutionError

RATCHET = {"kind": "formula", "next": {"skill": "if(sales >= skill, skill + 1.5*unit, skill)"}}
PATIENT = {"kind": "forward-looking", "discount": 0.9}


def scenario(*, pay="4*(sales >= skill)", rule=RATCHET, agent=None, unit=1, **tables):
    cost = "(effort/unit)^2/2 - pay"
    settings = {
        "horizon": 2,
        "parameters": {"unit": unit},
        "types": {"skill": {"mean": 0, "sd": 1.5 * unit}},
        "signals": {"sales": {"value": "skill + effort", "noise_sd": 0.5 * unit}},
        "principal": {
            "actions": ["pay"],
            "cost": "pay - sales/unit",
            "contract": {"pay": pay},
            "rules": {"rule": rule},
        },
        "agent": {"actions": ["effort"], "cost": cost, "strategies": {"patient": PATIENT}}
        | (agent or {}),
        "outcomes": {"work": "effort/unit"},
    }
    return inducement.from_formulas(**settings | tables)


def only_row(source, **options):
    (row,) = inducement.audit(source, **options).rows
    return row


def two_rounds_by_brute_force():
    """The mean effort and the gain, when reaching the quota raises it for the second round."""
    skills, efforts = np.linspace(-8, 8, 3201), np.linspace(0, 4, 1601)[:, None]
    chances = norm.pdf(skills, scale=1.5) / norm.pdf(skills, scale=1.5).sum()
    reaches = [norm.cdf((skills + efforts - quota) / 0.5) for quota in (0, 1.5)]
    costs = [efforts**2 / 2 - 4 * reach for reach in reaches]
    last_effort = [efforts[cost.argmin(axis=0), 0] for cost in costs]
    total = costs[0] + 0.9 * (reaches[0] * costs[1].min(0) + (1 - reaches[0]) * costs[0].min(0))
    first, each = total.argmin(axis=0), np.arange(len(skills))
    reach = reaches[0][first, each]
    work = (efforts[first, 0] + reach * last_effort[1] + (1 - reach) * last_effort[0]) / 2
    gain = (total[costs[0].argmin(axis=0), each] - total.min(axis=0)) / 1.9
    return {"work": chances @ work, "agent_gain": chances @ gain}


@pytest.mark.slow
@pytest.mark.parametrize("tolerance", [0.01, 0.002])
def test_a_ratchet_that_jumps_against_brute_force(tolerance):
    row = only_row(scenario(), tolerance=tolerance)
    assert row.method == "grid" and row.meets_tolerance
    for figure, wanted in two_rounds_by_brute_force().items():
        assert abs(row.values[figure] - wanted) <= row.errors[figure] + 3e-4, figure
    assert row.errors["work"] <= tolerance * row.values["work"]


@pytest.mark.slow
def test_a_myopic_agent_whose_choice_jumps_with_the_last_signal():
    """With no drift, the next round's effort jumps at a signal that no formula marks."""
    last_year = {"kind": "smoothing", "rate": 1, "of": {"skill": "sales"}}
    agent = {"bounds": {"effort": {"values": [0, 1]}}, "strategies": {"myopic": {"kind": "myopic"}}}
    row = only_row(scenario(rule=last_year, agent=agent), tolerance=0.005)
    gaps = np.linspace(-6, 6, 120_001)
    lowest, highest = gaps[4 * (norm.cdf(2 * gaps + 2) - norm.cdf(2 * gaps)) > 0.5][[0, -1]]

    def works(mean, sd):
        return norm.cdf(highest, mean, sd) - norm.cdf(lowest, mean, sd)

    first = works(0, 1.5)
    second = first * works(-1, 0.5) + (1 - first) * works(0, 0.5)
    assert row.values["work"] == pytest.approx((first + second) / 2, abs=row.errors["work"])


def test_units_change_nothing():
    small, large = (only_row(scenario(unit=unit)) for unit in (1, 1e6))
    assert large.values == pytest.approx(small.values, rel=1e-6)
    assert large.errors == pytest.approx(small.errors, rel=1e-3)


def test_a_tolerance_out_of_reach_is_reported(monkeypatch):
    monkeypatch.setattr(solver, "_MOST_BUDGET", 3e8)
    row = only_row(scenario(), tolerance=1e-6)
    assert not row.meets_tolerance and row.errors["work"] > 1e-6 * row.values["work"]


MIXED = {
    "horizon": 3,
    "history": 1,
    "types": {
        "skill": {
            "distribution": "lognormal",
            "mean": 2,
            "sd": 0.6,
            "drift_sd": 0.1,
            "trend": 0.05,
        },
        "zeal": {"values": [0.5, 1.5], "chances": [0.3, 0.7]},
    },
    "conditions": {"busy": {"chance": 0.4, "notice": 1}},
    "stocks": {"trained": {"start": 0, "next": "max(trained, train)"}},
    "signals": {"sales": {"value": "skill*(1 + effort*(1 + trained)/2)", "noise_sd": 0.7}},
    "rule": {"kind": "smoothing", "rate": 0.5, "of": {"skill": "sales", "zeal": "1"}},
    "pay": "(1 + busy)*min(2, max(0, sales - skill))",
    "agent": {
        "actions": ["effort", "train"],
        "cost": "effort^2/zeal + 0.15*train + 0.1*effort*pay - pay",
        "bounds": {"effort": {"min": 0, "max": 2}, "train": {"values": [0, 1]}},
    },
}


@pytest.mark.slow
def test_the_simulator_agrees_when_it_plays_the_best_response():
    """Lognormal and listed types, a discrete action, a product, and a cost that does not split."""
    grid = only_row(scenario(**MIXED), tolerance=0.2)
    simulated = only_row(scenario(**MIXED), method="simulate", runs=3000, tolerance=0.2)
    assert grid.method == "grid" and grid.values["agent_gain"] > 10 * grid.errors["agent_gain"]
    for figure, value in grid.values.items():
        margin = grid.errors[figure] + 3.5 * simulated.stderrs[figure]
        assert simulated.values[figure] == pytest.approx(value, abs=margin), figure


@pytest.mark.slow
def test_a_best_response_far_beyond_myopic_play():
    """Effort pays only in the next round, so a myopic agent does nothing."""
    row = only_row(
        scenario(
            pay="max(0, sales + 10)",
            rule={"kind": "fixed"},
            stocks={"saved": {"start": 0, "next": "effort"}},
            signals={"sales": {"value": "skill + 20*saved", "noise_sd": 0.5}},
        )
    )
    assert row.values["work"] == pytest.approx(0.9 * 20 / 2, rel=1e-3)


@pytest.mark.slow
def test_a_second_peak_that_no_play_leads_towards():
    """A bonus for two rounds' sales is out of reach in one round, and worth a push in two."""
    row = only_row(
        inducement.from_formulas(
            horizon=2,
            signals={"sales": {"value": "effort", "noise_sd": 1}},
            stocks={"last": {"start": 0, "next": "sales"}},
            principal={
                "actions": "pay",
                "cost": "pay",
                "contract": {"pay": "9*(sales + last > 5)"},
            },
            agent={
                "actions": "effort",
                "cost": "effort^2/2 - pay",
                "bounds": {"effort": {"min": 0}},
                "strategies": {"patient": {"kind": "forward-looking"}},
            },
        )
    )
    efforts, sales = np.linspace(0, 8, 801)[:, None], np.linspace(-6, 14, 1001)
    second = (efforts**2 / 2 - 9 * norm.cdf(efforts + sales - 5)).min(axis=0)
    first = efforts[:, 0] ** 2 / 2 - 9 * norm.cdf(efforts[:, 0] - 5)
    least = (first + np.average(second + 0 * efforts, 1, norm.pdf(sales - efforts))).min()
    assert row.values["agent_cost"] == pytest.approx(least / 2, abs=2e-3)


@pytest.mark.slow
def test_a_gain_without_bound():
    row = only_row(
        scenario(
            pay="max(0, sales)",
            rule={"kind": "fixed"},
            stocks={"saved": {"start": 0, "next": "effort"}},
            signals={"sales": {"value": "skill + saved^2", "noise_sd": 0.5}},
        )
    )
    assert not row.is_bounded and not row.diverges


@pytest.mark.slow
def test_a_formula_need_have_no_value_where_play_never_goes():
    """A random or an extreme action would empty the store, but the best play does not."""
    row = only_row(
        scenario(
            horizon=3,
            pay="0*(sales > 0)",
            rule={"kind": "fixed"},
            stocks={"store": {"start": 3, "next": "store - effort"}},
            agent={
                "cost": "(effort - 0.5)^2 - 0.01*sqrt(store)",
                "bounds": {"effort": {"min": 0, "max": 5}},
            },
        )
    )
    assert row.values["work"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.slow
def test_a_formula_with_no_value_where_play_goes_is_named():
    with pytest.raises(inducement.InducementError, match="log"):
        only_row(scenario(pay="log(sales)"))


@pytest.mark.slow
def test_an_outside_cost_with_no_value_is_named_where_agents_leave_in_any_round():
    leaving = scenario(agent={"outside_cost": -1}, horizon=1).set(
        {"principal.outside_cost": "log(skill)", "agent.quits": "any-round"}
    )
    with pytest.raises(inducement.InputError, match=r"principal.outside_cost: 'log\(skill\)'"):
        inducement.audit(leaving, method="simulate")


def test_a_state_too_large_for_a_forced_grid():
    rule = {"kind": "high-x-of-y", "x": 5, "y": 10, "of": {"skill": "sales"}}
    with pytest.raises(NoSolutionError, match="state is too large: 11 numbers"):
        only_row(scenario(rule=rule), method="grid")


def test_a_grid_that_would_take_minutes_must_be_asked_for():
    game = inducement.load("demand-response").game
    rule = inducement.rules.HighXOfY(x=2, y=4).resolved(game)
    match = Match(built_rule(rule, game), discount=0.9)
    assert solver_for(game, match) is SOLVERS["search"]
    assert solver_for(game, match, "grid") is solver_for(game.with_horizon(4), match)


@pytest.mark.slow
def test_no_noise_at_a_jump():
    """The agent meets the quota exactly or stays under it, so effort is an integral over skill."""
    row = only_row(scenario(signals={"sales": {"value": "skill + effort", "noise_sd": 0}}))
    skills = np.linspace(-8, 8, 160_001)

    def one_round(quota):
        effort = np.maximum(quota - skills, 0)
        return effort, effort**2 / 2 - 4

    (first, reaching), (raised, reaching_again) = one_round(0), one_round(1.5)
    if_reached = reaching + 0.9 * np.minimum(reaching_again, 0)
    # To hold sales under the quota, a skilled agent must pay for a negative effort.
    hiding = np.maximum(skills, 0)
    if_missed = hiding**2 / 2 + 0.9 * np.minimum(reaching, 0)
    work = np.where(
        if_reached < if_missed,
        first + raised * (reaching_again < 0),
        first * (reaching < 0) - hiding,
    )
    wanted = np.average(work / 2, weights=norm.pdf(skills, scale=1.5))
    assert row.method == "grid" and abs(row.values["work"] - wanted) <= row.errors["work"] < 0.02


@pytest.mark.slow
def test_four_state_numbers_and_three_actions():
    """Bounds that are never reached take a quadratic game off the closed forms."""
    actions = ["effort", "care", "rest"]

    def row(**bounds):
        agent = {
            "actions": actions,
            "cost": "(effort^2 + care^2 + rest^2)/2 + effort*care/4 + (tired - market)^2/4 - pay",
        }
        return only_row(
            scenario(
                pay="sales - skill",
                rule={"kind": "smoothing", "rate": 0.5, "of": {"skill": "sales"}},
                types={"skill": {"mean": 0, "sd": 1}},
                conditions={"market": {"mean": 0, "sd": 0.5, "persistence": 0.6}},
                stocks={"tired": {"start": 0, "next": "tired/2 + effort - rest"}},
                signals={"sales": {"value": "skill + effort + care/2", "noise_sd": 1}},
                agent=agent | bounds,
            )
        )

    grid, exact = row(bounds={x: {"min": -2, "max": 2} for x in actions}), row()
    assert (grid.method, exact.method) == ("grid", "exact") and grid.meets_tolerance
    for figure, value in exact.values.items():
        assert abs(grid.values[figure] - value) <= grid.errors[figure] + 1e-4, figure
