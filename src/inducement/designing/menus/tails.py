"""Smooth measures of a population's tail, where each type's own figure is normal."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp, ndtr

from inducement.numerics.arrays import Array, detached

_BLUR = 0.03
"""A figure that the type fixes is blurred by this share of its spread, so that it is smooth."""
_LEAST_SD = 1e-5
_HALVINGS = 14
_LOGISTIC = 1.79


def mixture_quantile(mean: Array, variance: Array, weights: Array, share: float) -> Array:
    """Solve `Σ weights·Φ((q − mean) / sd) = share·Σ weights` over the last two axes, for q.

    It is bisected with no derivative. One step of Newton's then gives the last digits and the
    gradient.
    """

    def total(values: Array) -> Array:
        return (values * weights).sum(axis=(-2, -1), keepdims=True)

    weights = weights / total(jnp.ones_like(mean))
    centre = total(mean)
    own = jnp.maximum(variance, 0)
    spread = total((mean - centre) ** 2 + own) + (_LEAST_SD / _BLUR) ** 2
    sd, share = jnp.sqrt(own + _BLUR**2 * spread), min(share, 1 - 0.25 / mean.shape[-1])

    def halved(i: Array, guess: Array) -> Array:
        is_low = total(ndtr((guess - mean) / sd)) < share
        return guess + jnp.where(is_low, 1, -1) * 6 * jnp.sqrt(spread) * 0.5**i

    guess = jax.lax.fori_loop(0, _HALVINGS, lambda i, x: detached(halved(i, x)), detached(centre))
    scores = (guess - mean) / sd
    density = total(jnp.exp(-(scores**2) / 2) / sd) / np.sqrt(2 * np.pi)
    step = (share - total(ndtr(scores))) / detached(density + 1e-4 / jnp.sqrt(spread))
    return (guess + step)[..., 0, 0]


def log_odds_outside(
    form: Array, variance: Array, lower: Array, upper: Array, draws: Array, log_weights: Array
) -> Array:
    """`[ranges, rounds]`: of leaving each range. Unlike the chance itself, this is nowhere flat.

    Given z, a variable has the mean `form[offers, rounds, ranges]·(1, z)` and that variance. The
    weights `[offers, points]` are for the types at `draws`.
    """
    mean = form[..., :1] + form[..., 1:] @ draws
    sizes = (form[..., 1:] ** 2).sum(axis=-1) + (_BLUR * form[..., 0]) ** 2
    sd = jnp.sqrt(jnp.maximum(variance, 0) + _BLUR**2 * sizes + 1e-30)[..., None]

    def score(sign: float, end: Array) -> Array:
        is_open = jnp.isinf(end)[:, None]
        return jnp.where(is_open, 1e4, sign * (mean - jnp.where(is_open, 0, end[:, None])) / sd)

    # The logistic curve has the normal's chance at 5%, and tails that a search can follow back.
    low, high = _LOGISTIC * score(1, lower), _LOGISTIC * score(-1, upper)
    inside = jax.nn.log_sigmoid(low) + jax.nn.log_sigmoid(high)
    outside = jnp.logaddexp(inside - low, jax.nn.log_sigmoid(-high))
    totals = (logsumexp(x + log_weights[:, None, None], axis=(0, 3)) for x in (outside, inside))
    return jnp.subtract(*totals).T
