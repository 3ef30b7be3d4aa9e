"""Quantiles of a quadratic form in a Gaussian state, such as the burden from some round on."""

import numpy as np

from inducement.numerics.arrays import Array, namespace
from inducement.numerics.small import diagonal, matmul
from inducement.numerics.steps import Moments


def smooth_quantile(form: Array, state: Moments, z: Array, least_sd: Array) -> tuple[Array, Array]:
    """The mean of `sᵀ·form·s`, and how far above it lies the quantile for the normal score z.

    That is Wilson and Hilferty's approximation from the sd and the skew g, exact for a linear form:

        sd·(2/g)·((1 + g·a)³ − 1),  where a = z/6 − g/36.

    `least_sd` rounds off the kink where the sd is zero.
    """
    spread, slope = matmul(form, state.covariance), matmul(form, state.mean)
    moved = matmul(state.covariance, slope)
    variance = 2 * (spread * spread.T).sum() + 4 * (slope * moved).sum()
    third = 8 * (matmul(spread, spread) * spread.T).sum() + 24 * (moved * matmul(form, moved)).sum()
    sd = namespace(variance).sqrt(abs(variance) + least_sd**2)
    skew = third / sd**3
    a = z / 6 - skew / 36
    mean = (slope * state.mean).sum() + diagonal(spread).sum()
    return mean, 2 * sd * a * (3 + skew * a * (3 + skew * a))


def sampled_quantile(form: Array, points: Array, share: float) -> float:
    """The same quantile itself, among equally likely `points[size, count]`."""
    return float(np.quantile((points * (form @ points)).sum(axis=0), share, method="hazen"))
