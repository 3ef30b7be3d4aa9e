"""Singular linear systems and quadratic minima, with verdicts that do not depend on units."""

from typing import NamedTuple

import numpy as np

from inducement.numerics.arrays import Array, above, detached, is_traced, namespace
from inducement.numerics.small import clean_matmul, diagonal, safe_sqrt

_RANK_TOLERANCE = 1e-11
_RESIDUAL_TOLERANCE = 1e-9


class LeastNorm(NamedTuple):
    """A least-norm answer, whether it is an answer at all, and whether it is the only one."""

    value: Array
    exists: Array
    unique: Array


def _nonzero(scale: Array) -> Array:
    return detached(namespace(scale).where(scale > 0, scale, 1.0))


def pseudo_inverse(matrix: Array) -> Array:
    """The Moore-Penrose inverse of a matrix whose rows and columns are already free of units."""
    xp = namespace(matrix)
    if matrix.shape == (1, 1):
        return xp.where(matrix == 0, 0.0, 1 / xp.where(matrix == 0, 1.0, matrix))
    return xp.linalg.pinv(matrix, rtol=_RANK_TOLERANCE)


def _solve_scaled(matrix: Array, right: Array, rows: Array, columns: Array) -> LeastNorm:
    xp = namespace(matrix, right)
    matrix, right = matrix / rows[:, None] / columns, right / rows[:, None]
    inverse = pseudo_inverse(matrix)
    scaled = clean_matmul(inverse, right)
    size_of_terms = (abs(matrix) @ abs(scaled) + abs(right)).max(axis=0)
    exists = (abs(matrix @ scaled - right) <= _RESIDUAL_TOLERANCE * size_of_terms).all()
    # Least norm is meant in the user's units, so the free directions are removed in those.
    free = np.eye(len(columns)) - inverse @ matrix
    is_free = abs(free) > 1e-5
    free = xp.where(is_free.any(axis=0), free, 0.0) * columns / columns[:, None]
    free = free / _nonzero(abs(free).max(axis=0))
    value = scaled / columns[:, None]
    return LeastNorm(value - free @ (pseudo_inverse(free) @ value), exists, ~is_free.any())


def _divided(matrix: Array, right: Array) -> LeastNorm:
    """One equation in one unknown needs no scaling, and so compiles far faster."""
    xp, is_regular = namespace(matrix, right), matrix[0, 0] != 0
    value = xp.where(is_regular, right / xp.where(is_regular, matrix, 1.0), 0.0)
    return LeastNorm(value, is_regular | (right == 0).all(), is_regular)


def solve_least_norm(matrix: Array, right: Array) -> LeastNorm:
    """The least-norm X with `matrix @ X == right`; least squares if there is none."""
    if matrix.shape == (1, 1) and is_traced(matrix, right):
        return _divided(matrix, right)
    rows = _nonzero(abs(matrix).max(axis=1))
    return _solve_scaled(matrix, right, rows, _nonzero(abs(matrix / rows[:, None]).max(axis=0)))


def minimise_last(form: Array, given: int) -> LeastNorm:
    """Minimise `x @ form @ x` over all but the first `given` entries of x.

    The value is the matrix that maps the given entries to the whole least-norm minimiser.
    """
    xp = namespace(form)
    curvature = form[given:, given:]
    if len(curvature) == 1 and is_traced(form):
        value, exists, unique = _divided(curvature, -form[given:, :given])
        return LeastNorm(above(np.eye(given), value), exists & (curvature[0, 0] >= 0), unique)
    scale = _nonzero(safe_sqrt(abs(diagonal(curvature))))
    best = _solve_scaled(curvature, -form[given:, :given], scale, scale)
    scaled = detached(curvature) / scale[:, None] / scale
    lowest = scaled[0, 0] if len(scaled) == 1 else xp.linalg.eigvalsh(scaled)[0]
    # A variable with no curvature of its own has no scale, so its cross terms are tested apart.
    saddle = ((diagonal(curvature) == 0) & (curvature != 0)).any()
    convex = (lowest > -_RANK_TOLERANCE) & ~saddle
    return LeastNorm(above(np.eye(given), best.value), best.exists & convex, best.unique)
