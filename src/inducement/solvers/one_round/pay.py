"""The best level of pay, when all else in a contract is given.

Pay is one entry t of the contract's offset: that of the action which the agent cares most about.
Every cost is quadratic in t, so this step is a matter of roots, and meets the outside cost exactly.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from inducement.numerics.arrays import Array
from inducement.numerics.small import clean_matmul

_GROWTH, _MOST_STEPS = 2.0, 80


class UnboundedPayError(Exception):
    """Ends a search: among contracts that the agent accepts, the principal's cost has no floor."""


class Parabola(NamedTuple):
    """`constant + slope·t + square·t²`."""

    constant: float
    slope: float
    square: float

    @classmethod
    def along(cls, form: Array, point: Array, place: int) -> "Parabola":
        """A form at `point + t·(the unit vector of this place)`."""
        pull = clean_matmul(form, point)
        return cls(point @ pull, 2 * pull[place], form[place, place])

    def at(self, t: float) -> float:
        return self.constant + t * (self.slope + t * self.square)

    def rise(self, t: float) -> float:
        """The derivative."""
        return self.slope + 2 * self.square * t

    @property
    def lowest(self) -> float | None:
        """Where it is least; None if it has no minimum."""
        if self.square > 0:
            return -self.slope / (2 * self.square)
        return 0.0 if self.square == self.slope == 0 else None

    def ends_below(self, side: int) -> bool:
        """Whether it is negative for ever, far enough along this side."""
        return (self.square or side * self.slope or self.constant) < 0

    def roots(self) -> list[float]:
        discriminant = self.slope**2 - 4 * self.square * self.constant
        if discriminant <= 0:
            return []
        half_sum = -(self.slope + np.copysign(discriminant**0.5, self.slope)) / 2
        return [self.constant / half_sum, *([half_sum / self.square] if self.square else [])]

    def step_for(self, change: float, t: float) -> float:
        """About how far from t it has changed by this much."""
        steps = Parabola(-change, abs(self.rise(t)), abs(self.square)).roots()
        return max(steps, default=0.0)


class Pay(NamedTuple):
    level: float
    price: float = 0.0
    """What a unit more of the agent's burden would save the principal. Zero if it does not bind."""
    shortfall: float = 0.0
    """Above zero if no level meets the demand. The level is then the one that comes nearest."""


def pay_on_average(cost: Parabola, excess: Parabola) -> Pay:
    """The least `cost` where `excess`, the mean burden less the outside cost, is at most zero."""
    falls = cost._replace(constant=0.0)
    if any(falls.ends_below(side) and excess.ends_below(side) for side in (1, -1)):
        raise UnboundedPayError
    if (free := cost.lowest) is not None and excess.at(free) <= 0:
        return Pay(free)
    if not (roots := excess.roots()):
        nearest = excess.lowest or 0.0
        return Pay(nearest, shortfall=max(excess.at(nearest), 0.0))
    level = min(roots, key=cost.at)
    return Pay(level, -cost.rise(level) / excess.rise(level))


def pay_to_keep(
    keep: float, share: Callable[[float], float], cost: Parabola, excess: Parabola, step: float
) -> Pay:
    """The least `cost` at which `share(t)`, the share of types who stay, is at least `keep`.

    The search starts from the pay that suits the mean burden. `step` changes that burden by about
    its standard deviation over the types.
    """
    from scipy.optimize import brentq, minimize_scalar

    start = pay_on_average(cost, excess).level
    if (free := cost.lowest) is not None and share(free) >= keep:
        return Pay(free)
    near, near_share = start, share(start)
    is_enough = near_share >= keep
    if step == 0:
        return Pay(start, shortfall=0.0 if is_enough else keep - near_share)
    side = -np.copysign(1.0, (cost if is_enough else excess).rise(start))
    for power in range(_MOST_STEPS):
        far = start + side * step * _GROWTH**power
        if ((far_share := share(far)) >= keep) != is_enough:
            break
        if not is_enough and far_share <= near_share:  # The most popular level has been passed.
            bounds = sorted([start - side * step, far])
            options = {"xatol": 1e-4 * step}
            peak = minimize_scalar(lambda t: -share(t), bounds=bounds, options=options)
            if -peak.fun < keep:
                return Pay(peak.x, shortfall=keep + peak.fun)
            near, far = start, peak.x
            break
        near, near_share = far, far_share
    else:
        if is_enough:
            raise UnboundedPayError
        return Pay(far, shortfall=keep - far_share)
    precision = 1e-13 * step
    level = brentq(lambda t: share(t) - keep, near, far, xtol=precision, disp=False)
    return Pay(level)
