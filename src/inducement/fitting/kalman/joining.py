"""The first types of the agents in a log, who are those that chose to take part."""

import numpy as np

from inducement.fitting.kalman.behaviour import Conduct
from inducement.numerics.steps import Moments
from inducement.solvers.exact.type_moments import as_gaps


def first_types(conduct: Conduct, discount: float) -> Moments:
    """By arm, the moments of the first type less the population's mean."""
    population = as_gaps(conduct.game.types).population
    arms = len(conduct.plans)
    return Moments(np.zeros((arms, conduct.types)), np.stack([population.covariance] * arms))
