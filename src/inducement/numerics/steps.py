"""One step of each recursion: Riccati, moments and Kalman."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.numerics.arrays import Array, above, beside, namespace
from inducement.numerics.small import (
    diagonal,
    divide_by_lower,
    matmul,
    sandwich,
    solve_definite,
    triangular_root,
)


def riccati_step(
    future: Array, cost: Array, curvature: Array, transition: Array, control: Array
) -> tuple[Array, Array, Array]:
    """Minimise `sᵀ·cost·s + vᵀ·curvature·v + nᵀ·future·n` over v.

    The next state is n = transition·s + control·v.
    Returns the minimum as a form in s, the gain with v = gain·s, and whether the problem was
    strictly convex in v.
    """
    ahead = matmul(control.T, future)
    pull = matmul(ahead, transition)
    solved, convex = solve_definite(curvature + matmul(ahead, control), pull, diagonal(curvature))
    value = cost + sandwich(transition.T, future) - matmul(pull.T, solved)
    return (value + value.T) / 2, -solved, convex


class Moments(NamedTuple):
    """A mean and a covariance. They are kept apart so that a large mean costs no precision."""

    mean: Array
    covariance: Array

    def mapped(self, matrix: Array, noise: Array = 0.0) -> "Moments":
        """The moments of `matrix @ x`, plus independent noise of the given covariance."""
        return Moments(matmul(matrix, self.mean), sandwich(matrix, self.covariance) + noise)

    @property
    def second(self) -> Array:
        """E[x xᵀ]."""
        return self.covariance + self.mean[:, None] * self.mean


def weighted(weights: Array, parts: Sequence[Array]) -> Array:
    """The average of the parts under weights that sum to one."""
    if len(parts) == 1:
        return parts[0]
    return sum(weights[i] * part for i, part in enumerate(parts))


def mixture(weights: Array, parts: Sequence[Moments]) -> Moments:
    """The moments of a mixture."""
    if len(parts) == 1:
        return parts[0]
    mean = weighted(weights, [part.mean for part in parts])
    spreads = [Moments(part.mean - mean, part.covariance).second for part in parts]
    return Moments(mean, weighted(weights, spreads))


def kalman_step(
    root: Array, loading: Array, noise_root: Array, persistence: Array, drift_root: Array
) -> tuple[Array, Array, Array]:
    """Measure `loading·θ + noise`, then predict `persistence·θ + drift`.

    Covariances are held as roots (P = root·rootᵀ), which stay accurate when the noise is tiny.
    Returns the next root, the gain G in `mean' = persistence·mean + G·innovation`, and the root of
    the innovation's covariance. The noise must have full rank. The persistence is a vector, or
    else a matrix.
    """
    carried = persistence[:, None] * root if persistence.ndim == 1 else matmul(persistence, root)
    signals, types = loading.shape
    gap = np.zeros((signals, types))
    joint = triangular_root(
        above(
            beside(matmul(loading, root), noise_root, gap),
            beside(carried, gap.T, drift_root),
        )
    )
    innovation_root = joint[:signals, :signals]
    gain = divide_by_lower(joint[signals:, :signals], innovation_root)
    return joint[signals:, signals:], gain, innovation_root


def seen_only(loading: Array, noise_root: Array, seen: Array) -> tuple[Array, Array]:
    """The loading and noise root of a measurement in which only the `seen` signals count.

    Each other signal becomes independent noise of variance one, which teaches nothing.
    """
    blank = np.eye(len(loading)) * ~seen
    return seen[:, None] * loading, triangular_root(beside(seen[:, None] * noise_root, blank))


def discounted_moment(
    moment: Array, transition: Array, noise: Array, discount: Array, skipped: int, counted: int
) -> Array:
    """`Σ discount^t · S[skipped + t]` over t < counted.

    S[0] is `moment`, and S' = transition·S·transitionᵀ + noise.
    It doubles the span at each step, so its time is logarithmic in the number of rounds.
    """
    xp = namespace(moment, transition, noise, discount)

    def span(start: Array, rounds: int) -> tuple[Array, Array]:
        """The sum over `rounds` rounds from `start`, and the moment after them."""
        total, mass, weight = xp.zeros_like(start), 0.0, 1.0
        power, added = np.eye(len(start)), xp.zeros_like(start)
        for bit in f"{rounds:b}":
            total = total + weight * (power @ total @ power.T + mass * added)
            added = power @ added @ power.T + added
            mass, weight, power = mass * (1 + weight), weight * weight, power @ power
            if bit == "1":
                total = total + weight * (power @ start @ power.T + added)
                added = transition @ added @ transition.T + noise
                mass, weight, power = mass + weight, weight * discount, transition @ power
        return total, power @ start @ power.T + added

    return span(span(moment, skipped)[1], counted)[0]


def quadratic_variance(form: Array, moments: Moments) -> Array:
    """The variance of `xᵀ·form·x` for a Gaussian x."""
    spread, slope = form @ moments.covariance, form @ moments.mean
    return 2 * np.sum(spread * spread.T) + 4 * slope @ moments.covariance @ slope
