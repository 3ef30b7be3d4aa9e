"""The estimates among which a bandit chooses."""

import functools
import itertools
from statistics import NormalDist

import numpy as np

from inducement.model.game import Game
from inducement.numerics.arrays import Array, is_traced, namespace
from inducement.numerics.small import covariance_root
from inducement.spec.checking import require_known
from inducement.spec.errors import InputError
from inducement.spec.kinds import BanditSettings

DEFAULT_ARMS = 16


def arms_for(game: Game, settings: BanditSettings) -> Array:
    """A row for each arm: its estimate, less the type's mean path."""
    game.require_types()
    names, mean = game.names.types, game.prior.mean
    if settings.grid is not None:
        require_known("grid", settings.grid, names, "a type")
        values = [settings.grid.get(name, [mean[i]]) for i, name in enumerate(names)]
        return namespace(values).asarray(list(itertools.product(*values)), dtype=float) - mean
    types = game.types
    if game.is_endless and (np.any(types.drift_covariance) or np.any(types.persistence != 1)):
        raise InputError(
            "the default arms cover where the type may go before the last round, and this game has "
            f"none. Give the arms, as in grid = {{ {names[0]} = [0, 1, 2] }}."
        )
    root = covariance_root(types.spread(game.clock.rounds))
    if not is_traced(root) and root.any():  # No arm is spent on a type that is already known.
        root = root[:, root.any(axis=0)]
    return _standard_points(settings.arms or DEFAULT_ARMS, root.shape[1]) @ root.T


@functools.cache
def _standard_points(count: int, dimensions: int) -> Array:
    """Points placed so that a standard normal draw is near one of them, the most central first."""
    if dimensions == 1:
        # As the count grows, the best points tend to the quantiles of a normal of variance three.
        quantile = NormalDist(sigma=3**0.5).inv_cdf
        points = np.array([[quantile((i + 1) / (count + 1))] for i in range(count)])
    else:
        points = _cluster_centres(count, dimensions)
    return points[np.argsort((points**2).sum(axis=1).round(9), kind="stable")]


def _cluster_centres(count: int, dimensions: int) -> Array:
    """Lloyd's algorithm on a fixed sample."""
    sample = np.random.default_rng(0).normal(size=(4096 + 8 * count, dimensions))
    centres = sample[:count].copy()
    for _ in range(25):
        nearest = ((centres**2).sum(axis=1) - 2 * sample @ centres.T).argmin(axis=1)
        np.add.at(centres, nearest, sample)  # Each centre counts too, so no cluster is empty.
        centres /= 1 + np.bincount(nearest, minlength=count)[:, None]
    return centres
