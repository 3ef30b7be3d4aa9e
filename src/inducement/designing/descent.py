"""Quasi-Newton descent on a function that is infinite outside some region."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from inducement.numerics.arrays import Array

Function = Callable[[Array], tuple[float, Array]]

_PAIRS = 200
"""Some games' valleys are so narrow that a shorter memory takes thousands of steps."""
_WINDOW = 40
"""It has converged when this many steps together gain next to nothing."""
_FLAT = 1e-9


class Descent(NamedTuple):
    point: Array
    steps: int
    converged: bool


def descend(
    function: Function,
    point: Array,
    most_steps: int,
    negligible: Callable[[float], float],
    on_step: Callable[[], None],
) -> Descent:
    """L-BFGS from a point with a finite value. `negligible` gives the gain not worth a window."""
    value, gradient = function(point)
    pairs: deque[tuple[Array, Array]] = deque(maxlen=_PAIRS)
    recent = deque([value], maxlen=_WINDOW)
    for step in range(most_steps):
        if np.linalg.norm(gradient) < _FLAT:
            return Descent(point, step, True)
        found = _line_search(function, point, value, gradient, _direction(gradient, pairs))
        if found is None:
            if not pairs:  # Not even the steepest direction leads down.
                return Descent(point, step, bool(gradient @ gradient < negligible(value)))
            pairs.clear()
            continue
        moved, change = found[0] - point, found[2] - gradient
        if moved @ change > 0:
            pairs.append((moved, change))
        point, value, gradient = found
        recent.append(value)
        on_step()
        if len(recent) == _WINDOW and recent[0] - value < negligible(value):
            return Descent(point, step + 1, True)
    return Descent(point, most_steps, False)


def _direction(gradient: Array, pairs: deque[tuple[Array, Array]]) -> Array:
    """The two-loop recursion, with each loop written as a triangular system."""
    if not pairs:
        return -0.1 * gradient / np.linalg.norm(gradient)
    moves, changes = (np.array(each) for each in zip(*pairs, strict=True))
    products = np.triu(moves @ changes.T)
    first = np.linalg.solve(products, moves @ gradient)
    scaled = (gradient - first @ changes) * products[-1, -1] / (changes[-1] @ changes[-1])
    second = np.linalg.solve(products.T, products.diagonal() * first - changes @ scaled)
    return -scaled - second @ moves


def _line_search(
    function: Function, point: Array, value: float, gradient: Array, direction: Array
) -> tuple[Array, float, Array] | None:
    """A step that meets the weak Wolfe conditions, or else any that goes down."""
    slope, low, high, length, best = gradient @ direction, 0.0, np.inf, 1.0, None
    for _ in range(25 if slope < 0 else 0):
        trial = point + length * direction
        reached, ahead = function(trial)
        if reached < value + 1e-4 * length * slope:
            best, low = (trial, reached, ahead), length
            if ahead @ direction >= 0.9 * slope:
                break
        else:
            high = length
        length = 4 * low if np.isinf(high) else low + (high - low) * (0.5 if low else 0.25)
    return best
