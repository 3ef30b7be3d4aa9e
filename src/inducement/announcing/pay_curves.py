"""Where each agent's pay jumps, bends or stops rising, as one signal varies."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from inducement.model.functions import evaluate
from inducement.model.thresholds import thresholds_in
from inducement.spec.syntax import Expression

JUMP, BEND, CAP = 1, 2, 3
KINDS = {JUMP: "jump", BEND: "bend", CAP: "cap"}

_RUNGS = np.r_[2.0 ** np.arange(8), 16.0 ** np.arange(2, 8)]
_LADDER = np.r_[-_RUNGS[::-1], 0, _RUNGS]
"""Thresholds are looked for between these steps from the usual signal, in its own spread."""
_NEAR = 1e-6
"""Pay is read this far to each side of a threshold, as a share of its size."""


class Corners(NamedTuple):
    """Each is `[thresholds, agents]`, by rising level. NaN pads an agent who has fewer."""

    level: np.ndarray
    kind: np.ndarray
    pay_below: np.ndarray
    pay_above: np.ndarray
    slope_below: np.ndarray
    slope_above: np.ndarray

    def only(self, kept: np.ndarray) -> "Corners":
        """The thresholds that are marked, moved up."""
        order = np.argsort(~kept, axis=0, kind="stable")[: kept.sum(axis=0).max(initial=0)]
        return Corners(*(np.take_along_axis(np.where(kept, x, np.nan), order, 0) for x in self))

    def agreeing_with(self, other: "Corners") -> "Corners":
        """What is the same in both. It does not depend on what made them differ."""
        if not len(other.level):
            return other
        distances = np.nan_to_num(abs(self.level[:, None] - other.level), nan=np.inf)
        nearest = distances.argmin(axis=1)
        alike = (
            np.where(np.isclose(x, np.take_along_axis(y, nearest, 0), 1e-7, 0), x, np.nan)
            for x, y in zip(self, other, strict=True)
        )
        shared = Corners(*alike)._replace(kind=self.kind)
        return shared.only(~np.isnan(shared.level))


@np.errstate(all="ignore")
def corners_of(
    pay: Expression, signal: str, values: Mapping[str, np.ndarray], spread: float
) -> Corners:
    """`values` has a number, or one for each agent, for every name. The signal's is a usual one."""
    levels = np.sort(_levels(pay, signal, values, spread), axis=0)
    step = _NEAR * (abs(levels) + spread)
    is_new = ~(np.diff(levels, axis=0, prepend=-np.inf) < 3 * step)
    sides = [
        [evaluate(pay, {**values, signal: levels + side * steps * step}) for steps in (1, 2, 3)]
        for side in (-1, 1)
    ]
    (left, far_left, _), (right, far_right, _) = sides
    rises = np.array([left - far_left, far_right - right])
    size, rounding = abs(rises).max(axis=0), 1e-13 * (abs(left) + abs(right))
    jumps = abs(right - left) > 10 * size + rounding
    bends = abs(rises[1] - rises[0]) > 1e-3 * size + rounding

    def cleaned(numbers: np.ndarray, beside: np.ndarray) -> np.ndarray:
        return np.where(abs(numbers) > 1e-4 * abs(beside) + 10 * rounding, numbers, 0)

    # Each side's value and slope at the threshold, from the parabola through its three points.
    at_level = evaluate(pay, {**values, signal: levels})
    limits = (np.where(jumps, 3 * a - 3 * b + c, at_level) for a, b, c in sides)
    below, above = (cleaned(4 * (b - a) - 1.5 * (c - a), b - a) / step for a, b, c in sides)
    pays = (to_digits(cleaned(limit, size), 9) for limit in limits)
    slopes = (to_digits(slope, 6) for slope in (-below, above))
    found = Corners(levels, np.where(jumps, JUMP, BEND), *pays, *slopes)
    return _with_caps(found.only(is_new & (jumps | bends)))


def _levels(
    pay: Expression, signal: str, values: Mapping[str, np.ndarray], spread: float
) -> np.ndarray:
    """`[candidates, agents]`: wherever the two sides of a comparison, min, max or abs cross.

    Inner thresholds come first, and join the steps, so that a narrow band round one is not missed.
    """
    ladder = values[signal] + spread * _LADDER[:, None]
    found = np.zeros((0, ladder.shape[1]))
    for threshold in reversed(thresholds_in(pay, signal)):
        steps = np.sort(np.r_[ladder, np.where(np.isnan(found), ladder[:1], found)], axis=0)
        is_past = threshold.excess(signal, values, steps) > 0
        places, agents = np.nonzero(is_past[1:] != is_past[:-1])
        own = {name: x[agents] if np.ndim(x) else x for name, x in values.items()}
        levels = threshold.between(signal, own, steps[places, agents], steps[places + 1, agents])
        ranks = np.cumsum(is_past[1:] != is_past[:-1], axis=0)[places, agents] - 1
        table = np.full((ranks.max(initial=-1) + 1, ladder.shape[1]), np.nan)
        table[ranks, agents] = to_digits(np.where(abs(levels) > 1e-11 * spread, levels, 0), 12)
        found = np.r_[found, table]
    return found


def _with_caps(found: Corners) -> Corners:
    """A cap is an outermost bend, beyond which pay stays at its highest."""
    places, count = np.arange(len(found.level))[:, None], np.isfinite(found.level).sum(axis=0)
    highest = np.fmax.reduce(np.fmax(found.pay_below, found.pay_above), initial=-np.inf)
    is_first, is_last = places == 0, places == count - 1
    rises = (is_first & (found.slope_below < 0) | is_last & (found.slope_above > 0)).any(axis=0)
    is_flat = is_first & (found.slope_below == 0) | is_last & (found.slope_above == 0)
    is_cap = is_flat & (found.kind == BEND) & (found.pay_below >= highest) & ~rises
    return found._replace(kind=np.where(is_cap, CAP, found.kind))


def to_digits(values: np.ndarray, digits: int) -> np.ndarray:
    """Rounded to significant digits, so that a quota of 1100 is not 1100.0000000000002."""
    powers = digits - 1 - np.floor(np.log10(np.where(values == 0, 1, abs(values))))
    up, down = 10.0 ** np.maximum(powers, 0), 10.0 ** np.maximum(-powers, 0)
    return np.round(values * up / down) * down / up + 0.0
