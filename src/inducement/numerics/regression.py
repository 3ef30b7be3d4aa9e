"""Columns to regress on, and least squares that copes with columns that repeat one another."""

import numpy as np

from inducement.numerics.arrays import Array


def standardiser(points: Array) -> tuple[Array, Array]:
    """The mean of `[points, variables]`, and 1/sd for each variable, or 0 if it is constant."""
    centre, sd = points.mean(axis=0), points.std(axis=0)
    return centre, np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-11 * abs(centre))


def products(points: Array) -> Array:
    """`x_i·x_j` for every i ≤ j, from `[points, variables]`. The squares come first."""
    first, second = np.triu_indices(points.shape[1], 1)
    return np.hstack([points**2, points[:, first] * points[:, second]])


def knots_along(lines: Array, count: int) -> Array:
    """`[count, lines]`: evenly spaced quantiles of each column of `[points, lines]`."""
    return np.sort(lines, axis=0)[np.arange(1, count + 1) * len(lines) // (count + 1)]


def bends(lines: Array, knots: Array, power: int) -> Array:
    """`max(x − knot, 0)^power` for each line x and each of its knots: a spline's columns."""
    return np.maximum(lines[:, None] - knots, 0).reshape(len(lines), -1) ** power


def orthonormaliser(columns: Array) -> Array:
    """A matrix W such that `Q = columns·W` is an orthonormal basis of the columns' span.

    The least-squares weights for labels y are then `W·Qᵀ·y`.
    """
    gram = columns.T @ columns
    sizes = np.sqrt(gram.diagonal())
    scale = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
    variances, turns = np.linalg.eigh(gram * np.outer(scale, scale))
    kept = variances > 1e-10
    return scale[:, None] * turns[:, kept] / np.sqrt(variances[kept])
