"""A likelihood with ripples on it, against the closed form of the smooth one beneath."""

from types import SimpleNamespace

import numpy as np
import pytest

from inducement.fitting.general.curvature import Peak
from inducement.fitting.general.likelihood import Evaluated
from inducement.fitting.general.rough import smoothed_peak, widened_stderrs
from inducement.fitting.general.search import ScoreInformation

AGENTS = 900
STDERR = AGENTS**-0.5


class RippledMeans:
    """Two Gaussian means. Each ripple is a local maximum, a standard error from the next."""

    def __init__(self, seed):
        self.rows = np.random.default_rng(seed).normal([3, -1], 1, (AGENTS, 2))
        self.coordinates = SimpleNamespace(
            lower=np.full(2, -np.inf), upper=np.full(2, np.inf), places=lambda *_: [0, 1]
        )

    def at(self, point, with_scores=False):
        ripple = np.cos(2 * np.pi * point / STDERR) / AGENTS
        return Evaluated(point, ripple - (self.rows - point) ** 2 / 2, [], None)

    settle = at

    def ripple_near(self, point):
        """Its curvature promises errors that are six times too small."""
        top, curvature = np.round(point / STDERR) * STDERR, np.full(2, 40.0 * AGENTS)
        information = ScoreInformation(np.zeros(2), np.diag(curvature), curvature)
        return Peak(self.at(top), [0, 1], information, self.rows - top, True)


@pytest.mark.parametrize("seed", range(5))
def test_the_search_leaves_a_ripple_for_the_mean(seed):
    likelihood = RippledMeans(seed)
    mean = likelihood.rows.mean(axis=0)
    peak = smoothed_peak(likelihood, likelihood.ripple_near(mean + STDERR * np.array([4, -5])))
    assert peak.converged and peak.here.point == pytest.approx(mean, abs=STDERR)
    assert peak.stderrs == pytest.approx(STDERR, rel=0.2)


@pytest.mark.parametrize("seed", range(5))
def test_a_ripples_errors_grow_to_those_of_the_mean(seed):
    likelihood = RippledMeans(seed)
    ripple = likelihood.ripple_near(likelihood.rows.mean(axis=0))
    assert widened_stderrs(likelihood, ripple) == pytest.approx(STDERR, rel=0.3)
