"""How widely the type and the costs vary: the scales that defaults adapt to, in any units."""

import numpy as np

from inducement.model.game import Game
from inducement.numerics.arrays import Array, namespace
from inducement.numerics.steps import Moments, discounted_moment


def type_spread(game: Game) -> Array:
    """The type's covariance about its mean path under her prior, averaged over all rounds."""
    rounds, transition = game.clock.rounds, namespace(game.persistence).diag(game.persistence)
    prior, drift = game.prior.covariance, game.drift_covariance
    return discounted_moment(prior, transition, drift, 1.0, 0, rounds) / rounds


def quadratic_variance(form: Array, moments: Moments) -> Array:
    """The variance of `xᵀ·form·x` for a Gaussian x."""
    spread, slope = form @ moments.covariance, form @ moments.mean
    return 2 * np.sum(spread * spread.T) + 4 * slope @ moments.covariance @ slope
