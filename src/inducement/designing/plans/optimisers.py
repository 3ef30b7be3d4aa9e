"""Minimising the highest of some terms over the unit box, while some excesses stay at or below 0.

Each function takes `figures`, which gives the terms and then the excesses, all of about size 1.
"""

import contextlib
import itertools
from collections.abc import Callable

import numpy as np

from inducement.numerics.arrays import Array

WIDE, NARROW = 0.2, 0.012
"""COBYQA's first and last radius."""

_STEPS, _STALLED = 50, 4
_NEARBY = 0.08


def follow_slopes(
    figures: Callable[[Array], Array], slopes: Callable[[Array], Array], start: Array, terms: int
) -> tuple[Array, bool]:
    """SLSQP, with the ceiling as a last unknown. Gives where it ends, and if it converged."""
    from scipy.optimize import minimize

    is_term, last = np.arange(len(figures(start))) < terms, np.eye(len(start) + 1)[-1]
    room = {
        "type": "ineq",
        "fun": lambda x: is_term * x[-1] - figures(x[:-1]),
        "jac": lambda x: np.column_stack([-slopes(x[:-1]), is_term]),
    }
    merits, places = [np.inf], [start]

    def stop_if_stalled(x: Array) -> None:
        """Its own test never ends at a kink, as where rent passes from low types to high."""
        places.append(x[:-1].clip(0, 1))
        now = figures(places[-1])
        merits.append(min(merits[-1], now[:terms].max() + 3 * now[terms:].max(initial=0.0)))
        if len(merits) > _STALLED + 1 and merits[-1 - _STALLED] - merits[-1] < 1e-5:
            raise StopIteration

    with contextlib.suppress(StopIteration):
        minimize(
            lambda x: (x[-1], last),
            np.append(start, 0.0),
            jac=True,
            method="SLSQP",
            bounds=[(0, 1)] * len(start) + [(None, None)],
            constraints=room,
            callback=stop_if_stalled,
            options={"maxiter": _STEPS, "ftol": 1e-7},
        )
    return places[-1], len(merits) <= _STEPS


def fit_quadratics(
    figures: Callable[[Array], Array], start: Array, terms: int, is_hopeless: Callable[[], bool]
) -> bool:
    """COBYQA. Returns whether it converged."""
    from scipy.optimize import NonlinearConstraint, minimize

    count, most = 0, 20 + 15 * len(start)

    def cost(place: Array) -> float:
        nonlocal count
        count += 1
        if count > 3 * len(start) + 4 and is_hopeless():
            raise StopIteration
        return figures(place)[:terms].max()

    demands = NonlinearConstraint(lambda x: figures(x)[terms:], -np.inf, 0)
    with contextlib.suppress(StopIteration):
        minimize(
            cost,
            start,
            method="COBYQA",
            bounds=[(0, 1)] * len(start),
            constraints=demands if len(figures(start)) > terms else (),
            options={"initial_tr_radius": WIDE, "final_tr_radius": NARROW, "maxfev": most},
        )
    return count < most


def follow_cliff(figures: Callable[[Array], Array], start: Array, terms: int) -> bool:
    """Nelder and Mead's simplex, started afresh while that helps. Returns whether it converged.

    Where agents give up all at once the cost jumps, and the best plan lies along that edge. No
    quadratic fits there, but a simplex only compares values.
    """
    from scipy.optimize import minimize

    def merit(place: Array) -> float:
        """Bounds would flatten the simplex against the box, so a place outside is charged."""
        now, outside = figures(place.clip(0, 1)), abs(place - place.clip(0, 1)).sum()
        return now[:terms].max() + 10 * now[terms:].max(initial=0.0) + outside

    left = 60 * len(start)
    while left > 0:
        simplex = [start, *(start + np.diag(np.where(start < 0.9, _NEARBY, -_NEARBY)))]
        options = {"initial_simplex": simplex, "xatol": NARROW / 8, "fatol": np.inf, "maxfev": left}
        end = minimize(merit, start, method="Nelder-Mead", options=options)
        if end.fun > merit(start) - 2e-3:
            return True
        start, left = end.x.clip(0, 1), left - end.nfev
    return False


def around(place: Array) -> Array:
    """Nearby places `[points, coordinates]` that pin down a quadratic."""
    unit, centre = np.eye(len(place)), place.clip(_NEARBY, 1 - _NEARBY)
    pairs = [first - second for first, second in itertools.combinations(unit, 2)]
    return centre + _NEARBY * np.array([*unit, *-unit, *pairs])


def smoothed_minimum(places: Array, figures: Array, start: Array, terms: int) -> Array:
    """The minimum near the start of quadratics fitted to `figures[points, :]`.

    The lowest of many rough figures is partly luck, which a fit averages out.
    """
    from scipy.optimize import approx_fprime

    def columns(place: Array) -> Array:
        gap = np.append((place - start) / _NEARBY, 1)
        return np.outer(gap, gap)[np.triu_indices(len(gap))]

    weights = 1 / (1 + (np.linalg.norm(places - start, axis=1, keepdims=True) / _NEARBY / 1.5) ** 3)
    fit = np.linalg.lstsq(np.array(list(map(columns, places))) * weights, figures * weights)[0]
    low, high = np.maximum(start - _NEARBY, 0), np.minimum(start + _NEARBY, 1)

    def fitted(x: Array) -> Array:
        return columns(low + x * (high - low)) @ fit

    def slopes(x: Array) -> Array:
        return approx_fprime(x, fitted).reshape(-1, len(x))

    end = follow_slopes(fitted, slopes, (start - low) / (high - low), terms)[0]
    return low + end * (high - low)
