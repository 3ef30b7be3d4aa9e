"""Interpolation of a very smooth function, by a polynomial through the six nearest nodes."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from inducement.numerics.arrays import Array

POINTS = 6


def interpolated(table: Array, place: Sequence[Array]) -> Array:
    """The value at a point, whose coordinates count nodes. An axis has 1 node, or at least 6."""
    flat, strides = table.ravel(), np.cumprod([1, *table.shape[:0:-1]])[::-1]
    axes = [
        (int(stride), *_weights(coordinate, count))
        for stride, coordinate, count in zip(strides, place, table.shape, strict=True)
        if count > 1
    ]

    def total(index: Array, rest: Sequence[tuple[int, Array, list[Array]]]) -> Array:
        if not rest:
            return flat.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
        stride, _, weights = rest[0]
        return sum(x * total(index + i * stride, rest[1:]) for i, x in enumerate(weights))

    return total(sum(stride * first for stride, first, _ in axes), axes)


def _weights(place: Array, count: int) -> tuple[Array, list[Array]]:
    """The first of the nodes that count, and the weight of each."""
    first = jnp.fmax(jnp.minimum(jnp.floor(place) - (POINTS // 2 - 1), count - POINTS), 0.0)
    gaps = [place - first - i for i in range(POINTS)]
    before, after = [1.0], [1.0]
    for i in range(POINTS - 1):
        before, after = [*before, before[-1] * gaps[i]], [after[0] * gaps[-1 - i], *after]
    scales = [math.prod(i - j for j in range(POINTS) if j != i) for i in range(POINTS)]
    weights = [x * y * (1 / by) for x, y, by in zip(before, after, scales, strict=True)]
    return first.astype(np.int32), weights
