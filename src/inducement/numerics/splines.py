"""Quadratic B-splines on a grid of any dimension, whose nodes on each axis are 0, 1, …, count − 1.

They pass through the values at the nodes, have a continuous slope, and are exact for quadratics.
Linear interpolation would blur the small steps of a slow rule. An axis has one node, or at least
three. A spline goes on for `overhang` cells beyond each end, and is flat after that, since any
slope there would be amplified from round to round.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.numerics.arrays import Array, is_traced, namespace

_MOST_UNROLLED_AXES = 2
_AT_ONCE = 2**18
_STILL = 1e-9
"""A step of fewer cells than this is none."""


class Spline(NamedTuple):
    """Its sizes are numbers, not shapes, so that one compiled program serves every grid."""

    coefficients: Array
    """Flat. It may hold several splines, which differ in `start`."""
    start: Array
    counts: Array
    strides: Array
    """Zero for an axis with one node."""
    overhang: Array

    def at(self, place: Sequence[Array]) -> Array:
        """The value at a point. Untraced, each coordinate and `start` may be an array."""
        first = self.start
        weights: list[Sequence[Array]] = []
        for axis, coordinate in enumerate(place):
            index, three = _basis(coordinate, self.counts[axis], self.overhang)
            first, weights = first + index * self.strides[axis], [*weights, three]
        if not is_traced(self, place):
            return self._sum(first, weights, np.asarray(self.coefficients).take)
        outer = max(len(place) - _MOST_UNROLLED_AXES, 0)

        def take(index: Array) -> Array:
            entry = jnp.asarray(self.coefficients).at[index]
            return entry.get(mode="promise_in_bounds", wrap_negative_indices=False)

        def add(total: Array, taps: Array) -> tuple[Array, None]:
            part = self._sum(first + (taps * self.strides[:outer]).sum(), weights[outer:], take)
            for tap, three in zip(taps, weights, strict=False):
                part *= jax.lax.select_n(tap, *three)
            return total + part, None

        if not outer:
            return self._sum(first, weights, take)
        taps = np.array(list(itertools.product(range(3), repeat=outer)), np.int32)
        return jax.lax.scan(add, jnp.zeros(()), taps)[0]

    def _sum(self, index: Array, weights: Sequence[Sequence[Array]], take: Array) -> Array:
        """The weighted sum over the last axes."""
        if not weights:
            return take(index)
        stride = self.strides[-len(weights)]
        places = index, index + stride, index + 2 * stride
        parts = [self._sum(each, weights[1:], take) for each in places]
        return weights[0][0] * parts[0] + weights[0][1] * parts[1] + weights[0][2] * parts[2]


def _basis(place: Array, count: Array, overhang: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    """The first of the three coefficients that count at a place, and their weights."""
    xp = namespace(place, count)
    first = xp.fmax(xp.minimum(xp.floor(place - 0.5), count - 3.0), 0.0)  # fmax drops a NaN.
    offset = xp.minimum(xp.maximum(place - first - 1, -1 - overhang), 1 + overhang)
    even = (offset * offset + 0.25) / 2
    return first.astype(np.int32), (even - offset / 2, 1 - 2 * even, even + offset / 2)


def strides_for(counts: Sequence[int]) -> Array:
    """`Spline.strides` for coefficients in C order."""
    strides = np.cumprod([1, *counts[:0:-1]])[::-1][: len(counts)]
    return (strides * (np.array(counts) > 1)).astype(np.int32)


def _sampling(count: int, shifts: Array, chances: Array, overhang: float) -> Array:
    """`[i, nodes, coefficients]`: an axis's values at its nodes, averaged over `shifts[i, :]`."""
    first, weights = _basis(shifts[..., None] + np.arange(count), count, overhang)
    rows = np.arange(len(shifts) * count).reshape(-1, 1, count)
    places = rows * count + first + np.arange(3)[:, None, None, None]
    sums = np.bincount(
        places.ravel(), (np.array(weights) * chances[:, None]).ravel(), rows.size * count
    )
    return sums.reshape(-1, count, count)


@functools.lru_cache(64)
def _fitting_matrix(count: int) -> Array:
    return np.linalg.inv(_sampling(count, np.zeros((1, 1)), np.ones(1), 0.0)[0])


def _along(matrix: Array, table: Array, axis: int) -> Array:
    """Multiply one axis of each `table[i]`, counted from the end, by `matrix[i]`."""
    count, after = table.shape[axis], int(np.prod(table.shape[table.ndim + axis + 1 :]))
    if after == 1:
        product = table.reshape(len(table), -1, count) @ matrix.mT
    else:
        product = matrix[:, None] @ table.reshape(len(table), -1, count, after)
    return product.reshape(len(product), *table.shape[1:])


def fitted(values: Array, axes: int) -> Array:
    """The coefficients of the splines through values on a grid, which is the last `axes` axes."""
    table = values[None]
    for axis in range(-axes, 0):
        if values.shape[axis] > 1:
            table = _along(_fitting_matrix(values.shape[axis])[None], table, axis)
    return table[0]


def blurred(coefficients: Array, step: Array, overhang: float) -> Array:
    """The coefficients of `g(x) = E f(x + z·step)`, for a standard normal z. Any leading axes stay.

    Even nodes of z, less than a cell apart, integrate a spline almost exactly.
    """
    if not (moved := _moved_axes(coefficients, step)):
        return coefficients
    z, chances = even_nodes(abs(step[moved]).max(), 5)
    groups, within, between = z[:, None], np.ones(1), chances
    if len(moved) == 1:  # The shifts then add up to one matrix.
        groups, within, between = z[None], chances, np.ones(1)
    total = np.zeros(coefficients.shape)
    largest = max(coefficients.size, *(coefficients.shape[axis] ** 2 for axis in moved))
    at_once = max(_AT_ONCE // largest, 1)
    for start in range(0, len(groups), at_once):
        part, table = slice(start, start + at_once), coefficients[None]
        for axis in moved:
            matrices = _sampling(total.shape[axis], groups[part] * step[axis], within, overhang)
            table = _along(matrices, table, axis)
        total += np.tensordot(between[part], table, 1)
    for axis in moved:
        total = _along(_fitting_matrix(total.shape[axis])[None], total[None], axis)[0]
    return total


def even_nodes(cells: float, reach: float) -> tuple[Array, Array]:
    """Nodes within ±reach and chances, for a standard normal whose unit is this many cells."""
    per_unit = np.clip(1.3 * cells, 1, 80)
    z = np.linspace(-reach, reach, 2 * int(np.ceil(per_unit * reach)) + 1)
    chances = np.exp(-(z**2) / 2)
    chances /= chances.sum()
    return z / np.sqrt(chances @ z**2), chances


def shifted(coefficients: Array, step: Array, z: Array, overhang: float) -> Array:
    """`[z, ...]`: the splines' values at their nodes, each moved by `z·step`."""
    table = coefficients[None]
    for axis in range(-len(step), 0):
        if (count := coefficients.shape[axis]) > 1:
            shifts = z[:, None] * step[axis] if abs(step[axis]) > _STILL else np.zeros((1, 1))
            table = _along(_sampling(count, shifts, np.ones(1), overhang), table, axis)
    return np.broadcast_to(table, (len(z), *coefficients.shape))


def _moved_axes(coefficients: Array, step: Array) -> list[int]:
    """Counted from the end."""
    moved = [i - len(step) for i, by in enumerate(step) if abs(by) > _STILL]
    return [axis for axis in moved if coefficients.shape[axis] > 1]
