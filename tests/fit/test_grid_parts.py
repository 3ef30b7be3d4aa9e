"""Parts of the fit on a grid, on likelihoods that have a closed form."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest

import inducement
from inducement.fitting.general import gaming
from inducement.fitting.general.likelihood import Evaluated, GridLikelihood
from inducement.fitting.general.node_drift import NodeDrift
from inducement.fitting.general.search import climb
from inducement.fitting.unknowns import Unknown


class LateGaming(GridLikelihood):
    """Two rounds' signals are `mean ± swing`. Only a discount above 0.4 makes them swing."""

    agents = 400

    def __init__(self, discount):
        unknowns = [Unknown("mean", 0.0), Unknown("discount", 0.0, 0.0, 1.0)]
        start, lower, upper = np.array([each[1:4] for each in unknowns]).T
        self.coordinates = SimpleNamespace(
            **{"unknowns": unknowns, "start": start, "lower": lower, "upper": upper},
            **{"discount": 1, "adjusted": [], "request": SimpleNamespace(effort_costs=[])},
            with_discount=lambda point, discount: np.array([point[0], discount]),
            places=lambda *groups: np.zeros((0, 3), int),
        )
        self.steps = np.full(2, np.nan)
        self.rows = np.random.default_rng(0).normal(self.means(5, discount), 1, (self.agents, 2))

    @staticmethod
    def means(mean, discount):
        return mean + max(discount - 0.4, 0) * np.array([2, -2])

    def at(self, point, with_scores=False):
        return Evaluated(point, -((self.rows - self.means(*point)) ** 2) / 2, [], None)

    settle = at


@pytest.mark.parametrize("discount", [0.0, 0.9])
def test_a_search_that_stalls_at_a_low_discount_does_not_clear_gamers(monkeypatch, discount):
    likelihood = LateGaming(discount)
    bounds = likelihood.coordinates.lower, likelihood.coordinates.upper
    monkeypatch.setattr(gaming, "with_allowances", lambda _, point, varied: (varied, bounds))
    stalled = climb(likelihood, np.array([4.0, 0.05]), [0, 1], 0.01)
    assert stalled.point[1] == 0.05
    verdict, fit, _ = gaming.grid_verdict(likelihood, stalled)
    assert verdict.detected == bool(discount)
    swing = np.mean(likelihood.rows @ [0.5, -0.5])
    assert fit.point[1] == pytest.approx((0.4 + swing / 2) * verdict.detected, abs=0.02)


@pytest.mark.parametrize("variance", [0.01, 0.6, 4.0])
def test_the_drifts_derivatives_are_those_of_the_types_moments(variance):
    """Over two rounds from 3, `E x² = 9p⁴ + (1 + p²)·variance`."""
    axis, p = np.arange(-30.0, 31.0), 0.9

    def square(persistence, variance):
        drift = NodeDrift.between(axis, 1.0, 0.0, persistence, variance)
        return drift.spread(drift.spread(1.0 * (axis == 3))) @ axis**2

    with inducement.float64():
        found = jax.jit(jax.grad(square, (0, 1)))(p, variance)
    assert found == pytest.approx((36 * p**3 + 2 * p * variance, 1 + p**2), rel=2e-3)
