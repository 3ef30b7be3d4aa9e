"""SciPy's L-BFGS, on a function that is infinite outside some region."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from inducement.numerics.arrays import Array
from inducement.numerics.machine import one_blas_thread

_OPTIONS = {"maxcor": 200, "maxls": 25, "maxfun": np.inf, "ftol": 0.0, "gtol": 1e-10}
"""Some games' valleys are so narrow that a shorter memory, `maxcor`, stops short of the minimum."""
_WINDOW = 40
"""It has converged when this many steps together gain next to nothing."""


class DescentEnd(NamedTuple):
    point: Array
    steps: int
    converged: bool


def descend(
    function: Callable[[Array], tuple[float, Array]],
    point: Array,
    most_steps: int,
    negligible: Callable[[float], float],
    on_step: Callable[[], None],
    bounds: Array | None = None,
) -> DescentEnd:
    """Minimise a function that gives a value and a gradient, from a point with a finite value.

    It has converged when `f[step − _WINDOW] − f[step] < negligible(f[step])`. `bounds` is
    `[unknowns, 2]`: the least and the most that each may be.
    """
    from scipy.optimize import minimize

    recent, steps, converged = deque([function(point)[0]], maxlen=_WINDOW), 0, False

    def finite(point: Array) -> tuple[float, Array]:
        # The line search backs away from a high value, but not from an infinite one.
        value, gradient = function(point)
        return (value, gradient) if value < np.inf else (2 * abs(recent[-1]) + 1, 0 * point)

    def after_step(intermediate_result: Any) -> None:
        nonlocal steps, converged
        steps += 1
        recent.append(intermediate_result.fun)
        on_step()
        converged = len(recent) == _WINDOW and recent[0] - recent[-1] < negligible(recent[-1])
        if converged:
            raise StopIteration

    with one_blas_thread():  # SciPy's own BLAS is loaded by now, so the limit reaches it.
        while steps < most_steps and not converged:  # After a stall, start with an empty memory.
            before, options = steps, _OPTIONS | {"maxiter": most_steps - steps}
            point = minimize(
                finite,
                point,
                jac=True,
                method="L-BFGS-B",
                bounds=bounds,
                callback=after_step,
                options=options,
            ).x
            if steps == before:  # Not even the steepest direction leads down.
                value, gradient = function(point)
                if bounds is not None:
                    gradient = point - np.clip(point - gradient, *bounds.T)
                return DescentEnd(point, steps, bool(gradient @ gradient < negligible(value)))
    return DescentEnd(point, steps, bool(converged))
