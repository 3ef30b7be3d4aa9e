"""What the signals say about the type, if the agent is myopic."""

from typing import NamedTuple

import numpy as np

from inducement.model.quadratic.form import QuadraticForm
from inducement.numerics.arrays import Array, beside, detached, namespace
from inducement.numerics.least_norm import pseudo_inverse
from inducement.numerics.programs import Clock, compiled, over_rounds, staged
from inducement.numerics.small import (
    TINY,
    covariance_root,
    diagonal,
    divide_by_lower,
    safe_sqrt,
)
from inducement.numerics.steps import kalman_step, seen_only

_VANISHING = 1e-9
"""A variance of zero is taken as this share of the others, which gives the limit to nine digits."""


class Measurement(NamedTuple):
    """The arguments of `kalman_step`, starting from the prior."""

    root: Array
    loading: Array
    noise_root: Array
    persistence: Array
    drift_root: Array

    @property
    def is_tiny(self) -> bool:
        signals, types = self.loading.shape
        return signals + 2 * types <= TINY

    def only(self, seen: Array) -> "Measurement":
        """The same, when only the marked signals were seen."""
        loading, noise_root = seen_only(self.loading, self.noise_root, seen)
        return self._replace(loading=loading, noise_root=noise_root)


class Filter(NamedTuple):
    """The Kalman filter's gain in each round. No observation affects them."""

    measurement: Measurement
    gains: Array


@staged
def measurement_of(game: QuadraticForm, loading: Array) -> Measurement:
    """The filter's model of a signal `loading·θ + noise`."""
    return Measurement(
        covariance_root(game.prior.covariance),
        loading,
        _full_rank_noise_root(game, loading),
        game.persistence,
        covariance_root(game.drift_covariance),
    )


def run_filter(game: QuadraticForm, loading: Array) -> Filter:
    """The filter for a signal `loading·θ + noise`."""
    measurement = measurement_of(game, loading)
    return Filter(measurement, filter_pass(measurement, game.clock))


@compiled(options=("output",), tiny=lambda measurement, *_, **__: measurement.is_tiny)
def filter_pass(measurement: Measurement, clock: Clock, *, output: str = "gain") -> Array:
    """Run `kalman_step` for every round.

    Returns each round's `gain`, `[rounds, types, signals]`; or the `root` of the covariance that
    it leaves for the next round, `[rounds, types, types]`.
    """

    def step(root: Array, t: Array, _: None) -> tuple[Array, Array]:
        root, gain, _innovation = kalman_step(root, *measurement[1:])
        return root, gain if output == "gain" else root

    return over_rounds(step, measurement.root, None, clock)[1]


def least_squares_reading(measurement: Measurement) -> Array:
    """The matrix `[types, signals]` of generalised least squares, `R·(W·M·R)⁺·W`.

    M is the loading, W whitens the noise, and R is the root of the prior's covariance. So what the
    signals leave open is split among the types as the prior suggests.
    """
    root, loading, noise_root = measurement[:3]
    whiten = divide_by_lower(np.eye(len(loading)), noise_root)
    seen = whiten @ loading
    xp = namespace(seen, root)
    # A type that the prior fixes is still read, but only where no other type explains the signal.
    strength, sd = (seen**2).sum(axis=0), diagonal(root)
    least = _least_positive(strength * sd**2) / xp.where(strength > 0, strength, 1.0)
    root = beside(root, xp.diag(detached(xp.where(sd > 0, 0.0, safe_sqrt(_VANISHING * least)))))
    return root @ pseudo_inverse(seen @ root) @ whiten


def _full_rank_noise_root(game: QuadraticForm, loading: Array) -> Array:
    """The noise's root, with each variance of zero made vanishingly small instead.

    With none at all, the filter would trust its first signal for ever. In the limit, it averages.
    """
    root = covariance_root(game.noise_covariance)
    spread = diagonal(loading @ game.prior.covariance @ loading.T)
    drift = diagonal(loading @ game.drift_covariance @ loading.T)
    xp = namespace(root, spread, drift)
    smallest = _least_positive(beside(spread, drift, diagonal(root) ** 2))
    floor = xp.maximum(_VANISHING * smallest, 1e-13 * (spread + drift))
    return root + xp.diag(xp.where(diagonal(root) > 0, 0.0, xp.sqrt(detached(floor))))


def _least_positive(values: Array) -> Array:
    """The smallest positive value, or 1 if there is none."""
    xp = namespace(values)
    least = xp.where(values > 0, values, np.inf).min(initial=np.inf)
    return xp.where(xp.isfinite(least), least, 1.0)
