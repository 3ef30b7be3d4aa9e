"""Small-matrix algebra for the inside of compiled loops, where a library call costs too much.

This is the one place that chooses an algorithm by size.
"""

import functools
import operator
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np

from inducement.numerics.arrays import Array, beside, detached, is_traced, namespace

TINY = 12
"""Up to this dimension, plain loops beat BLAS and LAPACK."""

_MOST_LOOPED = 4096
"""Products in a matrix product. Every product in a pass of size `TINY` has fewer."""
SCALAR_ENTRIES = 100
"""`apply` and `quadratic` write out matrices of up to this many entries."""
ROUNDING = 1e-14
"""A sum this much smaller than its terms is rounding error."""

_LEAST_PIVOT = 1e-12


def matmul(*factors: Array) -> Array:
    """The product of matrices, from left to right. The last may be a vector."""
    return functools.reduce(_product, factors)


def _product(left: Array, right: Array) -> Array:
    work = left.size * (right.shape[1] if right.ndim == 2 else 1)
    if not is_traced(left, right) or work >= _MOST_LOOPED:
        return left @ right
    if right.ndim == 1:
        return (left * right).sum(axis=-1)
    return (left[..., None] * right).sum(axis=-2)


def sandwich(outer: Array, inner: Array) -> Array:
    """`outer @ inner @ outer.T`."""
    return matmul(outer, inner, outer.T)


def apply(matrix: Array, vector: Array) -> Array:
    """`matrix @ vector`, for code that is batched over runs.

    Written entry by entry, each run's arithmetic fills one lane of a vector register.
    """
    if not is_traced(vector) or not 0 < matrix.size <= SCALAR_ENTRIES:
        return matrix @ vector
    entries = _entries(vector)
    return jnp.stack([_total(map(operator.mul, _entries(row), entries)) for row in matrix])


def quadratic(form: Array, vector: Array) -> Array:
    """`vector @ form @ vector` for a symmetric form, written as `apply` is."""
    if not is_traced(vector) or form.size > SCALAR_ENTRIES:
        return vector @ (form @ vector)
    upper = _entries(form * (2 - np.eye(len(form))))
    entries = _entries(vector)
    return _total(
        entry * _total(map(operator.mul, _entries(upper[i])[i:], entries[i:]))
        for i, entry in enumerate(entries)
    )


def _entries(array: Array) -> list[Array]:
    return list(jnp.unstack(array) if is_traced(array) else array)


def _total(terms: Iterable[Array]) -> Array:
    return functools.reduce(operator.add, terms)


def without_rounding(value: Array, size_of_terms: Array) -> Array:
    """Zero the entries of a sum that are only rounding error, keeping their derivatives."""
    xp = namespace(value, size_of_terms)
    return value - detached(xp.where(abs(value) <= ROUNDING * size_of_terms, value, 0.0))


def clean_matmul(*factors: Array) -> Array:
    """As `matmul`, but terms that cancel give exactly zero, whatever the units."""
    return without_rounding(matmul(*factors), matmul(*map(abs, factors)))


def solve_definite(matrix: Array, right: Array, scale: Array) -> tuple[Array, Array]:
    """Solve a symmetric system, and say whether it was positive definite.

    `scale` is the size of each diagonal entry before any cancellation, so that the verdict does
    not depend on units. The solution is meaningless when the verdict is false.
    """
    xp = namespace(matrix, right)
    size = len(matrix)
    least = _LEAST_PIVOT * abs(scale)
    if xp is jnp and size > TINY // 2:
        root = jnp.linalg.cholesky(matrix, symmetrize_input=False)
        return jax.scipy.linalg.cho_solve((root, True), right), (root.diagonal() ** 2 > least).all()
    if xp is np and size > TINY // 2:
        try:
            pivots = np.linalg.cholesky(matrix).diagonal() ** 2
            return np.linalg.solve(matrix, right), (pivots > least).all()
        except np.linalg.LinAlgError:
            return 0 * right, np.False_
    rows, definite = beside(matrix, right), np.True_
    for i, unit in enumerate(np.eye(size)):
        positive = rows[i, i] > least[i]
        pivot_row = rows[i] / xp.where(positive, rows[i, i], 1.0)
        cleared = rows - rows[:, i, None] * pivot_row
        rows = xp.where(unit[:, None] > 0, pivot_row, cleared)
        definite = definite & positive
    return rows[:, size:], definite


def solve_square(matrix: Array, right: Array) -> Array:
    """Solve any square system, by elimination with pivoting. A singular one gives no number."""
    xp, size = namespace(matrix, right), len(matrix)
    if size == 1:
        return right / matrix
    if size > TINY // 2:
        return xp.linalg.solve(matrix, right)
    rows = beside(matrix, right)
    for i in range(size):
        for j in range(i + 1, size):
            swap = np.eye(size)[i] - np.eye(size)[j]
            is_larger = abs(rows[j, i]) > abs(rows[i, i])
            swapped = xp.where(swap[:, None] > 0, rows[j], rows[i])
            rows = xp.where(is_larger & (swap[:, None] != 0), swapped, rows)
        pivot_row = rows[i] / rows[i, i]
        cleared = rows - rows[:, i, None] * pivot_row
        rows = xp.where(np.arange(size)[:, None] == i, pivot_row, cleared)
    return rows[:, size:]


def diagonal(matrix: Array) -> Array:
    """The diagonal, with no gather."""
    return (matrix * np.eye(len(matrix))).sum(axis=-1)


def safe_sqrt(value: Array) -> Array:
    """The square root, with value and derivative zero at and below zero."""
    xp = namespace(value)
    return xp.where(value <= 0, 0.0, xp.sqrt(xp.where(value <= 0, 1.0, value)))


def covariance_root(covariance: Array) -> Array:
    """A lower-triangular root. Unlike Cholesky's, it allows variances of zero."""
    if not len(covariance):
        return covariance
    xp = namespace(covariance)
    rest, columns = covariance, []
    for i in range(len(covariance)):
        independent = rest[i, i] > ROUNDING * covariance[i, i]
        column = rest[:, i] / xp.sqrt(xp.where(independent, rest[i, i], 1.0))
        columns.append(xp.where(independent & (np.arange(len(rest)) >= i), column, 0.0))
        rest = rest - columns[-1][:, None] * columns[-1]
    return xp.stack(columns, axis=1)


def triangular_root(wide: Array) -> Array:
    """A lower-triangular L with `L @ L.T == wide @ wide.T`, without forming that product."""
    xp = namespace(wide)
    if max(wide.shape) > TINY:
        return xp.linalg.qr(wide.T, mode="r").T
    columns = []
    for i in range(len(wide)):
        length = safe_sqrt((wide[i] ** 2).sum())
        direction = wide[i] / xp.where(length > 0, length, 1.0)
        columns.append(xp.where(np.arange(len(wide)) >= i, matmul(wide, direction), 0.0))
        wide = wide - columns[-1][:, None] * direction
    return xp.stack(columns, axis=1)


def divide_by_lower(left: Array, lower: Array) -> Array:
    """`left @ inverse(lower)` for a lower-triangular matrix."""
    if len(lower) > TINY // 2 and is_traced(left, lower):
        return jax.lax.linalg.triangular_solve(lower, left, lower=True)
    columns = []
    for i in reversed(range(len(lower))):
        columns.append(left[:, i] / lower[i, i])
        left = left - columns[-1][:, None] * lower[i]
    return namespace(left).stack(columns[::-1], axis=1)
