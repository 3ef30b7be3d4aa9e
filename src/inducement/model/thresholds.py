"""Where a contract's pay curve jumps or bends, as a signal rises."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from inducement.model.functions import evaluate
from inducement.numerics.arrays import Array
from inducement.spec.syntax import Expression

_HALVINGS = 55


@dataclass(frozen=True)
class Threshold:
    """The place where two parts of a formula are equal."""

    left: Expression
    right: Expression
    is_jump: bool
    """Whether it comes from a comparison, and not from min, max or abs."""

    @np.errstate(all="ignore")
    def excess(self, signal: str, values: Mapping[str, Array], level: Array) -> Array:
        """The left side less the right, with the signal at this level."""
        at = {**values, signal: level}
        return evaluate(self.left, at) - evaluate(self.right, at)

    def level(self, signal: str, values: Mapping[str, Array], reach: float) -> Array:
        """For each record, the signal's value at the threshold; NaN if none is within `reach`.

        `values` has an array of records for each name.
        """
        return self.between(signal, values, values[signal] - reach, values[signal] + reach)

    @np.errstate(all="ignore")
    def between(self, signal: str, values: Mapping[str, Array], low: Array, high: Array) -> Array:
        """The same between two levels: where a straight line says, or else by bisection."""

        def is_past(level: Array) -> Array:
            return self.excess(signal, values, level) > 0

        first, last = (self.excess(signal, values, end) for end in (low, high))
        starts_past, crosses = first > 0, (first > 0) != (last > 0)
        guess = low + (high - low) * first / (first - last)
        width = 1e-13 * (abs(low) + abs(high))
        if not (crosses & (is_past(guess - width) == is_past(guess + width))).any():
            return np.where(crosses, guess, np.nan)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            is_before = is_past(middle) == starts_past
            low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
        return np.where(crosses, (low + high) / 2, np.nan)


@dataclass(frozen=True)
class PayFormula:
    """One of the contract's formulas, as a function of one signal."""

    formula: Expression
    signal: str
    reach: float
    """How far from play a threshold is looked for."""

    @np.errstate(all="ignore")
    def at(self, values: Mapping[str, Array], level: Array) -> Array:
        return evaluate(self.formula, {**values, self.signal: level})

    def live(self, threshold: Threshold, values: Mapping[str, Array]) -> Array:
        """The threshold's level in each record; NaN where pay neither jumps nor bends there."""
        level, step = threshold.level(self.signal, values, self.reach), 1e-6 * self.reach
        far_left, left, right, far_right = (
            self.at(values, level + steps * step) for steps in (-3, -1, 1, 3)
        )
        slopes = np.array([left - far_left, right - left, far_right - right])
        is_straight = np.ptp(slopes, axis=0) <= 0.02 * abs(slopes).max(axis=0)
        return np.where(is_straight, np.nan, level)


def thresholds_in(formula: Expression, signal: str) -> list[Threshold]:
    """Each distinct comparison, min, max and abs that depends on the signal."""
    found = dict.fromkeys(_all_thresholds(formula))
    return [each for each in found if signal in each.left.names() | each.right.names()]


def _all_thresholds(node: Expression) -> Iterator[Threshold]:
    if node.kind == "comparison":
        yield Threshold(node.parts[0], node.parts[1], is_jump=True)
    elif node.kind == "call" and node.word in ("min", "max", "abs"):
        sides = (*node.parts, _ZERO) if node.word == "abs" else node.parts
        yield from (Threshold(*pair, is_jump=False) for pair in itertools.combinations(sides, 2))
    for part in node.parts:
        yield from _all_thresholds(part)


_ZERO = Expression("number", "0", (), "0")
