"""Minimising a smooth function of a matrix to full precision, where minima may tie or not exist."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from inducement.numerics.arrays import Array
from inducement.numerics.least_norm import LeastNorm
from inducement.numerics.machine import one_blas_thread

_NEWTON_LIMIT = 400
"""With more unknowns than this, a Hessian costs too much, and one descent stands alone."""
_FLAT = 1e-8
_SAME_VALUE = 1e-13
_FAR = 1e6
_PLUNGE = 100


class Objective(NamedTuple):
    """A function to minimise, and the natural size of each of its unknowns.

    It returns its value (infinite where undefined), its gradient, and the size of the terms that
    make up the value, which sets the level of rounding error.
    """

    function: Callable[[Array], tuple[Array, Array, Array]]
    units: Array

    def __call__(self, point: Array) -> tuple[float, Array, float]:
        """The same three at a flat point measured in `units`."""
        with np.errstate(all="ignore"):
            value, gradient, size = self.function(point.reshape(self.units.shape) * self.units)
        return float(value), (gradient * self.units).ravel(), float(size) or 1.0


def least_norm_minimum(objective: Objective, guess: Array) -> LeastNorm | None:
    """The least-norm one of the lowest minima found from several fixed starts.

    It does not `exist` if the descent runs away. It is None if no start had a finite value.
    """
    units = objective.units.ravel()
    scattered = [
        sign * reach * np.random.default_rng(seed).uniform(-1, 1, units.size)
        for seed, reach in enumerate((1, 3, 10, 100) if units.size <= _NEWTON_LIMIT else ())
        for sign in (1, -1)
    ]
    starts = [np.zeros(units.size), guess.ravel() / units, *scattered]
    if units.size > _NEWTON_LIMIT:
        starts = [min(starts, key=lambda start: objective(start)[0])]
    ends = []
    for start in (start for start in starts if np.isfinite(objective(start)[0])):
        ends.append(_descend(objective, start))
        if _fell_into_pole(objective, start, ends[-1]):
            return LeastNorm((ends[-1] * units).reshape(guess.shape), np.False_, np.False_)
    if not ends:
        return None
    values, _, sizes = zip(*(objective(end) for end in ends), strict=True)
    margin = _SAME_VALUE * sizes[int(np.argmin(values))]
    tied = [end for end, value in zip(ends, values, strict=True) if value <= min(values) + margin]
    point = min(tied, key=lambda end: float(np.linalg.norm(end * units)))
    _, gradient, size = objective(point)
    exists, unique = bool(abs(gradient).max() * (1 + abs(point).max()) < 1e-6 * size), True
    if units.size <= _NEWTON_LIMIT:
        # Ties are sought first; a valley that only looks flat is then taken as curved.
        for flat in (_FLAT, 0.0):
            polished = _polish(objective, point, flat)
            exists = polished.exists and objective(polished.value)[0] <= min(values) + margin
            if exists:
                point, unique = polished.value, polished.unique
                break
    return LeastNorm((point * units).reshape(guess.shape), np.bool_(exists), np.bool_(unique))


def rough_minimum(function: Callable[[Array], float], start: Array) -> Array:
    """A local minimum of a function with no gradient, which may have kinks and infinite values.

    Its unknowns should be of about unit size. BFGS on differences is tried first, as it is quick.
    If it stalls, the simplex method goes on from there. Expect six digits or so.
    """
    from scipy.optimize import minimize

    first, axes = function(start), np.eye(len(start))
    changes = [abs(function(start + 0.1 * step) - first) for step in (*axes, *-axes)]
    scale = max((each for each in changes if 0 < each < np.inf), default=abs(first) or 1.0)

    def scaled(point: Array) -> float:
        value = (function(point) - first) / scale
        return value if np.isfinite(value) else 10.0

    if not start.size:
        return start
    with one_blas_thread():
        options: dict = {"gtol": 1e-6, "maxiter": 20 + 10 * start.size}
        found = minimize(scaled, start, method="BFGS", jac="3-point", options=options)
        if not found.success:
            simplex = found.x + np.vstack([0 * start, 0.02 * axes])
            options = {"xatol": 1e-7, "fatol": 1e-10, "maxfev": min(150 * start.size, 1000)}
            options |= {"initial_simplex": simplex, "adaptive": start.size > 2}
            found = minimize(scaled, found.x, method="Nelder-Mead", options=options)
    return found.x if found.fun <= 0 else start


def curvature_inverse(objective: Objective, minimum: Array) -> Array:
    """The pseudo-inverse of the Hessian at a minimum, over the flattened unknowns."""
    units = objective.units.ravel()
    return _curvature(objective, minimum.ravel() / units, _FLAT)[0] * np.outer(units, units)


def _descend(objective: Objective, start: Array) -> Array:
    from scipy.optimize import minimize

    first, gradient, size = objective(start)
    scale = float(np.linalg.norm(gradient))
    if scale <= _SAME_VALUE * size:
        return start

    def scaled(point: Array) -> tuple[float, Array]:
        value, gradient, _ = objective(point)
        # Line searches back away from a high wall, but not from an infinite one.
        return (
            ((value - first) / scale, gradient / scale) if np.isfinite(value) else (1.0, 0 * point)
        )

    options = {"ftol": 0.0, "gtol": 1e-10, "maxiter": min(100 + 2 * start.size, 2000), "maxls": 30}
    with one_blas_thread():  # SciPy's own BLAS is loaded by now, so the limit reaches it.
        return minimize(scaled, start, jac=True, method="L-BFGS-B", options=options).x


def _fell_into_pole(objective: Objective, start: Array, end: Array) -> bool:
    """Whether a descent ended far below zero and still plunging, so that there is no minimum."""
    value, gradient, _ = objective(end)
    steepness = abs(gradient).max() * (1 + abs(end).max())
    return bool(0 < -_PLUNGE * value < steepness and -value > _PLUNGE * objective(start)[2])


def _curvature(objective: Objective, point: Array, flat: float) -> tuple[Array, Array]:
    """The Hessian's pseudo-inverse, and the directions in which it is flat."""
    steps = 1e-5 * (1 + abs(point))
    hessian = np.array(
        [objective(point + step)[1] - objective(point - step)[1] for step in np.diag(steps)]
    ) / (2 * steps[:, None])
    values, vectors = np.linalg.eigh(np.nan_to_num(hessian + hessian.T) / 2)
    curved = abs(values) > flat * max(float(abs(values).max()), 1e-2 * objective(point)[2])
    return (vectors[:, curved] / values[curved]) @ vectors[:, curved].T, vectors[:, ~curved]


def _polish(objective: Objective, point: Array, flat: float) -> LeastNorm:
    """Newton's steps `x − H⁺·∇f(x)`, and steps along H's flat directions towards the least norm.

    SciPy's minimisers stop up to 3e-7 from a best slope, where rounding hides any further gain.
    Its root finder agrees with these steps to 1e-15, but does not pick the least of tied minima.
    """
    units = objective.units.ravel()
    for _ in range(30):
        inverse, along = _curvature(objective, point, flat)
        step = inverse @ objective(point)[1]
        step += along @ np.linalg.lstsq(along * units[:, None], (point - step) * units)[0]
        point = point - step
        if not abs(point).max() < _FAR:
            break
        if abs(step).max() <= 1e-8 * (1 + abs(point).max()):
            return LeastNorm(np.where(abs(point) < 1e-12, 0.0, point), True, along.size == 0)
    return LeastNorm(point, False, False)
