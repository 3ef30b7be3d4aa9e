"""The pay curve, and play near a target, against the lump sum's closed form."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

import inducement

LUMP_SUM = inducement.from_formulas(
    horizon=4,
    types={"base": {"mean": 100, "sd": 12}},
    conditions={"counts": {"cycle": [1, 0]}},
    signals={"sales": {"value": "base + effort", "noise_sd": 2}},
    principal={
        "actions": ["bonus"],
        "cost": "bonus - sales",
        "contract": {"bonus": "counts*(50*(sales/base >= 1.05) + max(0, sales - 140))"},
        "rules": {"fixed": {"kind": "fixed"}},
    },
    agent={
        "actions": ["effort"],
        "cost": "effort^2/2 - bonus",
        "bounds": {"effort": {"min": 0, "max": 20}},
        "strategies": {"myopic": {"kind": "myopic"}},
    },
)


def best_effort(gap):
    efforts = np.linspace(0, 20, 4001)
    return efforts[(50 * norm.cdf((gap + efforts) / 2) - efforts**2 / 2).argmax()]


@pytest.fixture(scope="module")
def audit():
    return inducement.audit(LUMP_SUM)


@pytest.mark.slow
def test_the_pay_curve_is_of_a_round_that_counts(audit):
    levels, pay, held, target, others = audit.near_target.curve
    assert (target, others) == (pytest.approx(105), pytest.approx((140,)))
    assert held == {"base": 100, "counts": 1}
    assert pay == pytest.approx(50 * (levels >= 105) + np.maximum(levels - 140, 0))


def test_effort_by_distance_and_where_the_agent_gives_up(audit):
    near, (play,) = audit.near_target, audit.near_target.plays
    limit = min(gap for gap in np.linspace(-15, 0, 301) if best_effort(gap) > 1)
    assert play.gives_up_at == pytest.approx(limit, abs=near.edges[1] - near.edges[0])
    assert play.share_given_up == pytest.approx(norm.cdf(play.gives_up_at, -5, 12), abs=0.03)
    middles = (near.edges[1:] + near.edges[:-1]) / 2
    inside = (middles > limit + 2) & (middles < 15)
    assert play.actions[0, 1, inside] == pytest.approx(
        list(map(best_effort, middles[inside])), abs=0.2
    )


def test_outcomes_bunch_just_above_the_target(audit):
    near, (play,) = audit.near_target, audit.near_target.plays
    middles = (near.edges[1:] + near.edges[:-1]) / 2
    assert play.idle_density == pytest.approx(norm.pdf(middles, -5, np.hypot(12, 2)), abs=0.006)
    assert 0 < middles[play.density.argmax()] < 5
    assert play.density[(middles > -6) & (middles < -2)].max() < 0.5 * norm.pdf(0, 0, 12)


def test_the_figures_are_saved_and_a_straight_contract_has_none(audit, tmp_path):
    names = {Path(path).name for path in audit.save(tmp_path)}
    assert {"pay-curve.png", "by-distance.pdf", "bunching.png", "near-target.csv"} <= names
    assert inducement.audit("sales-quota", rules="slow").near_target is None


@pytest.mark.slow
def test_a_simulated_row_is_drawn_with_the_best_response_that_it_played():
    ratchet = inducement.rules.Smoothing(rate=1, of={"base": "sales"})
    scenario = LUMP_SUM.set({"horizon": 2, "conditions.counts.cycle": [1]})
    players = {"rules": ratchet, "strategies": inducement.strategies.ForwardLooking()}
    solved, kept = (inducement.audit(scenario, **players, runs=64, paths=n) for n in (0, 1))
    assert [each.rows[0].method for each in (solved, kept)] == ["grid", "simulated"]
    first, second = (each.near_target.plays[0].actions for each in (solved, kept))
    assert second == pytest.approx(first, abs=0.3, nan_ok=True)
