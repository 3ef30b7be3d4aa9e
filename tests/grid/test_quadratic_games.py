"""The grid solver against the exact one, where both apply."""

import numpy as np
import pytest
from games import random_game

import inducement


def both(game, **options):
    return [inducement.audit(game, method=method, **options) for method in ("exact", "grid")]


def require_agreement(exact, grid):
    for wanted, found in zip(exact.rows, grid.rows, strict=True):
        assert found.method == "grid" and found.is_bounded == wanted.is_bounded
        for figure, value in wanted.values.items():
            assert abs(found.values[figure] - value) <= found.errors[figure] + 1e-12, figure
            assert found.errors[figure] < 1e-3 * (1 + abs(value))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "shape", "risk"), [(0, (1, 1, 1, 1), 0), (1, (1, 1, 1, 1), 0), (2, (2, 2, 2, 2), 0.02)]
)
def test_random_games(seed, shape, risk):
    game = random_game(seed, shape, horizon=4, scheme=True, risk_aversion=risk)
    strategies = [
        inducement.strategies.Myopic(),
        inducement.strategies.ForwardLooking(discount=0.8),
    ]
    require_agreement(
        *both(game, rules=[inducement.rules.Smoothing(rate=0.4)], strategies=strategies)
    )


@pytest.mark.slow
def test_a_gaussian_condition_with_notice_a_cycle_and_a_stock():
    scenario = inducement.from_formulas(
        horizon=4,
        history=1,
        types={"skill": {"mean": 3, "sd": 1}},
        conditions={
            "market": {"mean": 1, "sd": 0.7, "persistence": 0.6, "notice": 1},
            "season": {"cycle": [1, 2, 0.5]},
        },
        stocks={"tired": {"start": 0.2, "next": "0.5*tired + effort"}},
        signals={"sales": {"value": "skill + market + season*effort", "noise_sd": 1}},
        principal={
            "actions": ["pay"],
            "cost": "pay - sales",
            "contract": {"pay": "0.4*(sales - skill)"},
            "rules": {"fixed": {"kind": "fixed"}},
        },
        agent={
            "actions": ["effort"],
            "cost": "(effort + tired - market)^2/2 + effort^2/2 - pay",
            "strategies": {"patient": {"kind": "forward-looking", "discount": 0.9}},
        },
    )
    require_agreement(*both(scenario))


@pytest.mark.slow
def test_quitting_curves_and_a_mimic():
    strategies = [
        inducement.strategies.ForwardLooking(discount=0.98),
        inducement.strategies.Mimic(until=2),
    ]
    options = {
        "rules": [inducement.rules.Smoothing(rate=0.4)],
        "strategies": strategies,
        "curves": True,
    }
    plain = inducement.audit(random_game(0, (1, 1, 1, 1), 4, scheme=True), **options)
    outside = plain.rows[0].values["agent_cost"]
    exact, grid = both(
        random_game(0, (1, 1, 1, 1), 4, scheme=True, outside_cost=outside), **options
    )
    require_agreement(exact, grid)
    for wanted, found in zip(exact.rows, grid.rows, strict=True):
        assert 0.05 < wanted.quit_share < 0.95
        assert found.quit_share == pytest.approx(wanted.quit_share, abs=1e-3)
        curves = wanted.trace.curves
        assert (
            abs(found.trace.curves.mean - curves.mean) <= 0.05 * curves.variance**0.5 + 1e-9
        ).all()
        assert found.trace.curves.variance == pytest.approx(curves.variance, rel=0.15)
        assert found.trace.cumulative_regret[-1] == pytest.approx(wanted.values["regret"], rel=1e-5)
        assert np.array_equal(found.trace.rounds, wanted.trace.rounds)
