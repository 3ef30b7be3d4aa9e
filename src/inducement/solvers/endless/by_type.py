"""Figures by first type with no last round, from those of finite games."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inducement.numerics.arrays import Array
from inducement.solvers.by_type import ByType, Measure


class Blend(NamedTuple):
    """One figure at several lengths, under the weights that gave the limit of its mean."""

    measure: Measure
    parts: list[tuple[float, ByType]]
    doubt: float


@dataclass(frozen=True, eq=False)
class LimitByType(ByType):
    blends: dict[Measure, Blend]

    @np.errstate(invalid="ignore")
    def at(self, measure: Measure, draws: Array) -> Array:
        read, parts, _ = self.blends[measure]
        each = [(weight, part.at(read, draws)) for weight, part in parts]
        total = sum(weight * values for weight, values in each)
        return np.where(np.isposinf(each[-1][1]), np.inf, total)

    @property
    def _longest(self) -> ByType:
        return self.blends[Measure("burden")].parts[-1][1]

    @property
    def is_quadratic(self) -> bool:
        return self._longest.is_quadratic

    @np.errstate(invalid="ignore")
    def form(self, measure: Measure) -> Array:
        read, parts, _ = self.blends[measure]
        each = [(weight, part.form(read)) for weight, part in parts]
        return None if each[-1][1] is None else sum(weight * form for weight, form in each)

    @property
    def run_draws(self) -> Array | None:
        """A seed draws the same first types at every length."""
        return self._longest.run_draws

    def misses(self, measure: Measure) -> Array | None:
        read, parts, _ = self.blends[measure]
        each = [(weight, part.misses(read)) for weight, part in parts]
        terms = [weight * runs for weight, runs in each if runs is not None]
        return np.sum(terms, axis=0) if terms else None

    def uncertainty(self, measure: Measure) -> float:
        read, parts, doubt = self.blends[measure]
        each = [weight * part.uncertainty(read) for weight, part in parts]
        return float(np.linalg.norm([*each, doubt])) if any(each) else 0.0
