"""Parallel lines through the space of the first type's draws, which together stand for all of it.

Along a line, the places where agents change their choice can be found exactly. So the lines are
laid across those borders, and only a smooth integral is left to be taken over the lines.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from inducement.model.type_process import Listed, TypeProcess
from inducement.numerics.arrays import Array, detached, is_traced, namespace
from inducement.numerics.quadrature import normal_points
from inducement.numerics.small import covariance_root, safe_sqrt

REACH = 8.0
"""Standard deviations, beyond which there is no mass worth counting."""

_MOST_LISTED = 4096
_FEWEST_LINES = 64


class Lines(NamedTuple):
    """The draws are `origin + z·direction`, with z standard normal."""

    origins: Array
    """`[types, lines]`."""
    chances: Array
    direction: Array


def lines_across(types: TypeProcess, gaps: Callable[[Array], Array], count: int) -> Lines:
    """About `count` lines, or one for each combination of listed values if that is exact.

    `gaps` takes draws `[types, points]` to `[pairs, points]`, which is zero on each border.
    """
    covariance, unit = types.population.covariance, np.eye(len(types.trend))
    listed = _enumerable(types)
    varies = is_traced(covariance) or covariance_root(covariance).diagonal() > 0
    axes = unit[:, varies & ~np.isin(np.arange(len(unit)), list(listed))]
    origins, chances = np.zeros((len(unit), 1)), np.ones(1)
    for i, shape in listed.items():
        steps = unit[:, i, None] * shape.representatives
        origins, chances = _combined(origins, chances, steps, shape.chances)
    if axes.shape[1] < 2:
        return Lines(origins, chances, axes.sum(axis=1))
    basis = axes @ _basis_along(_crossing(detached(gaps(axes) - gaps(-axes))))
    points, weights = _normal_nodes(axes.shape[1] - 1, max(count // len(chances), _FEWEST_LINES))
    return Lines(*_combined(origins, chances, basis[:, 1:] @ points, weights), basis[:, 0])


def _enumerable(types: TypeProcess) -> dict[int, Listed]:
    """The listed types that are independent of all others, by position, while they are few."""
    covariance, found = types.population.covariance, dict[int, Listed]()
    for i, shape in enumerate(types.shapes):
        if isinstance(shape, Listed):
            is_alone = is_traced(covariance) or np.flatnonzero(covariance[i]).tolist() == [i]
            combinations = math.prod(len(each.values) for each in (shape, *found.values()))
            found |= {i: shape} if is_alone and combinations <= _MOST_LISTED else {}
    return found


def _combined(origins: Array, chances: Array, steps: Array, weights: Array) -> tuple[Array, Array]:
    """Each origin moved by each step, and the chance of both."""
    moved = origins[:, :, None] + steps[:, None]
    return moved.reshape(len(origins), -1), (chances[:, None] * weights).ravel()


def _crossing(normals: Array) -> Array:
    """A direction that runs along none of the borders with these normals `[borders, axes]`."""
    xp = namespace(normals)
    direction = 1e-9 * np.sqrt(np.arange(normals.shape[1]) + 2.0)
    for normal in normals:
        length = safe_sqrt(normal @ normal)
        sign = xp.where(normal @ direction < 0, -1.0, 1.0)
        direction = direction + sign * normal / xp.where(length > 0, length, 1.0)
    return direction / xp.sqrt(direction @ direction)


def _basis_along(direction: Array) -> Array:
    """Orthonormal columns, of which the first is this unit vector or its opposite."""
    unit = np.eye(len(direction))
    mirror = direction + namespace(direction).where(direction[0] < 0, -1.0, 1.0) * unit[0]
    return unit - 2 * mirror[:, None] * mirror / (mirror @ mirror)


def _normal_nodes(dimensions: int, count: int) -> tuple[Array, Array]:
    """Points `[dimensions, nodes]` and their chances, whose first two moments are exact."""
    if dimensions == 1:
        points = np.linspace(-REACH, REACH, count // 8 + _FEWEST_LINES + 1)
        density = np.exp(-(points**2) / 2)
        return points[None], density / density.sum()
    points = normal_points(2 ** (count.bit_length() - 1), dimensions, 0).T
    root = np.linalg.cholesky(points @ points.T / points.shape[1])
    return np.linalg.solve(root, points), np.full(points.shape[1], 1 / points.shape[1])
