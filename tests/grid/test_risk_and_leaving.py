"""Agents who dislike risk and may leave, against brute force and the exact solver."""

import numpy as np
import pytest
from scipy.stats import norm

import inducement
from inducement.model.vetting import built_rule
from inducement.solvers.by_type import Measure
from inducement.solvers.choice import evaluate
from inducement.solvers.interface import Accuracy, Job, Match

DISCOUNT = 0.9


def evaluations(scenario, method="grid", **options):
    """Myopic play, then the best response."""
    game, (rule,) = scenario.game, scenario.rules.values()
    principal = built_rule(rule.resolved(game), game)
    job = Job(game, Accuracy(method), (1.0, DISCOUNT), **options)
    return evaluate(job, [Match(principal), Match(principal, discount=DISCOUNT)])


AVERSION, OUTSIDE = 0.6, -1.5
SKILLS = np.linspace(-8, 8, 1601)


def quota_with_a_way_out():
    return inducement.from_formulas(
        horizon=2,
        types={"skill": {"mean": 0, "sd": 1.5, "drift_sd": 0.6}},
        signals={"sales": {"value": "skill + effort", "noise_sd": 0.5}},
        principal={
            "actions": ["pay"],
            "cost": "pay - sales",
            "outside_cost": "1 + skill^2/4",
            "contract": {"pay": "4*(sales >= skill)"},
            "rules": {
                "rule": {"kind": "formula", "next": {"skill": "skill + 1.5*(sales >= skill)"}}
            },
        },
        agent={
            "actions": ["effort"],
            "cost": "effort^2/2 - pay",
            "bounds": {"effort": {"min": 0, "max": 4}},
            "risk_aversion": AVERSION,
            "outside_cost": OUTSIDE,
            "quits": "any-round",
        },
    )


def by_brute_force(plans):
    """For each first skill: the principal's cost, the agent's, rounds worked, and the burden."""
    efforts, each = np.linspace(0, 4, 801)[:, None], np.arange(len(SKILLS))
    drift = norm.pdf(SKILLS, SKILLS[:, None], 0.6)
    drift /= drift.sum(axis=1, keepdims=True)
    absent = np.array([1 + SKILLS**2 / 4, OUTSIDE + 0 * SKILLS, 0 * SKILLS])

    def one_round(quota, if_reached=0.0, if_missed=0.0):
        reach = norm.cdf((SKILLS + efforts - quota) / 0.5)
        odds = reach * np.exp(AVERSION * (if_reached - 4)) + (1 - reach) * np.exp(
            AVERSION * if_missed
        )
        return efforts**2 / 2 + np.log(odds) / AVERSION, reach

    def sums(best, reach):
        effort, pay = efforts[best, 0], 4 * reach[best, each]
        return np.array([pay - SKILLS - effort, effort**2 / 2 - pay, 1 + 0 * pay])

    later, worth = [], []
    for quota in (1.5, 0):
        burdens, reach = one_round(quota)
        stays = burdens.min(axis=0) <= OUTSIDE
        later.append(np.where(stays, sums(burdens.argmin(axis=0), reach), absent) @ drift.T)
        last = np.minimum(burdens.min(axis=0), OUTSIDE)
        worth.append(np.log(drift @ np.exp(AVERSION * DISCOUNT * last)) / AVERSION)
    whole, outside = one_round(0, *worth)[0], OUTSIDE * (1 + DISCOUNT)
    best = (whole if plans else burdens).argmin(axis=0)
    stays = whole.min(axis=0) <= outside if plans else stays
    reached = reach[best, each]
    staying = sums(best, reach) + reached * later[0] + (1 - reached) * later[1]
    means = np.where(stays, staying, absent + absent @ drift.T) / 2
    return np.vstack([means, np.where(stays, whole[best, each], outside) / (1 + DISCOUNT)])


@pytest.mark.slow
def test_leaving_with_risk_against_brute_force():
    chances = norm.pdf(SKILLS, scale=1.5) / norm.pdf(SKILLS, scale=1.5).sum()
    truths = [by_brute_force(plans) for plans in (False, True)]
    measures = [Measure("cost", 0), Measure("cost", 1), Measure("worked"), Measure("burden", 1)]
    for play, truth in zip(evaluations(quota_with_a_way_out()), truths, strict=True):
        costs, errors, presence = play.costs[1], play.errors[1], play.presence
        found = np.array([*costs[:2], presence.rounds_worked, costs.agent_gain])
        margins = np.array([*errors[:2], presence.rounds_worked_uncertainty, errors.agent_gain])
        wanted = np.append(truth[:3] @ chances, (truths[0][3] - truth[3]) @ chances)
        assert play.meets_tolerance and 0.3 < presence.rounds_worked < 0.8
        assert (abs(found - wanted) <= margins + 2e-3).all()
        for measure, by_skill in zip(measures, truth, strict=True):
            # Over the types above the mean, as a choice among offers would take it.
            tabled = play.by_type.at(measure, SKILLS[None] / 1.5)
            missed = (play.by_type.misses(measure) * (play.by_type.run_draws[0] > 0)).mean()
            gap = (tabled - by_skill) @ (chances * (SKILLS > 0)) + missed
            assert abs(gap) <= play.by_type.uncertainty(measure) + 2e-3, measure


def piece_rate(aversion, **tables):
    return inducement.from_formulas(
        horizon=3,
        history=1,
        types={"pace": {"mean": 60, "sd": 10, "drift_sd": 2}},
        signals={"calls": {"value": "pace + effort", "noise_sd": 4}},
        principal={
            "actions": ["pay"],
            "cost": "pay - 2*calls",
            "contract": {"pay": "20 + 0.8*(calls - pace)"},
            "rules": {"rule": {"kind": "smoothing", "rate": 0.2, "of": {"pace": "calls"}}},
        },
        agent={
            "actions": ["effort"],
            "cost": "effort^2/40 + 0.004*(pay - 25)^2 - pay",
            "risk_aversion": aversion,
        },
        **tables,
    )


@pytest.mark.parametrize("aversion", [1e-13, 5, 9, 30])
def test_a_quadratic_game_up_to_and_past_an_infinite_risk(aversion):
    both = (evaluations(piece_rate(aversion), x, for_choice=True) for x in ("grid", "exact"))
    draws = np.array([[-2.0, 0.0, 1.0]])
    for grid, exact in zip(*both, strict=True):
        assert grid.is_too_risky == exact.is_too_risky
        if not exact.is_too_risky:
            assert grid.costs[1][:4] == pytest.approx(exact.costs[1][:4], rel=1e-6, abs=1e-7)
            for measure in (Measure("burden", 0), Measure("burden", 1), Measure("cost", 0)):
                wanted = exact.by_type.at(measure, draws)
                assert grid.by_type.at(measure, draws) == pytest.approx(wanted, rel=1e-6)
    assert exact.is_too_risky == (aversion > 8)


@pytest.mark.slow
@pytest.mark.parametrize("aversion", [0.8, 9])
def test_nodes_and_grids_follow_the_risk_into_the_tails(aversion):
    """A condition that nothing reads takes the game off the closed forms, and changes nothing."""
    grid = evaluations(piece_rate(aversion, conditions={"rain": {"chance": 0.3}}))[1]
    exact = evaluations(piece_rate(aversion), "exact")[1]
    assert grid.is_too_risky == exact.is_too_risky
    if not exact.is_too_risky:
        gaps = abs(np.subtract(grid.costs[1][:4], exact.costs[1][:4]))
        assert grid.meets_tolerance and (gaps <= grid.errors[1][:4]).all()
