"""A simulated pairing's figures by first type, from a regression on each run's type.

A run's own luck must not count towards the agent's choice, which is made before play.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from inducement.model.type_process import Listed, TypeProcess
from inducement.numerics.arrays import Array
from inducement.numerics.regression import (
    bends,
    knots_along,
    orthonormaliser,
    products,
    standardiser,
)
from inducement.solvers.by_type import ByType, Measure

_MOST_FITTED, _MOST_CELLS = 100_000, 20_000_000
"""Runs, and runs × columns, in one regression."""
_RUNS_PER_COLUMN = 8
_KNOTS = (3, 7, 15)
_AT_ONCE = 8192

Columns = Callable[[Array], Array]
"""From standardised types `[points, types]`."""


class _TypeFit(NamedTuple):
    columns: Columns
    weights: Array
    variance: float
    """Of the fitted value, at a typical type."""
    score: float
    """The squared error to expect on new runs, with an extra charge for each column."""


class FittedByType(ByType):
    """Each figure is a quadratic in the first type, plus as many splines as the runs support."""

    def __init__(
        self,
        types: TypeProcess,
        draws: Array,
        figures: Mapping[Measure, Array],
        doubts: Mapping[Measure, float],
        *,
        is_quadratic: bool,
    ) -> None:
        """`figures` has a value for each run. `doubts` are errors that runs have in common."""
        self._types, self._draws, self._is_quadratic = types, draws.astype(float), is_quadratic
        self._figures, self._doubts = figures, doubts
        most = min(_MOST_FITTED, _MOST_CELLS // (2 + len(draws)) ** 2)
        values = types.first_values(self._draws[:, :most]).T
        self._centre, self._scale = standardiser(values)
        self._points = (values - self._centre) * self._scale
        self._fits: dict[Measure, _TypeFit] = {}

    @property
    def is_quadratic(self) -> bool:
        return self._is_quadratic

    @property
    def run_draws(self) -> Array:
        return self._draws

    def at(self, measure: Measure, draws: Array) -> Array:
        if self._is_infinite(measure):
            return np.full(draws.shape[1], np.inf)
        fit = self._fit(measure)
        points = (self._types.first_values(draws).T - self._centre) * self._scale
        chunks = np.array_split(points, 1 + len(points) // _AT_ONCE)
        values = np.concatenate([fit.columns(each) @ fit.weights for each in chunks])
        return values.clip(0, 1) if measure.kind in ("worked", "remains") else values

    def misses(self, measure: Measure) -> Array:
        if self._is_infinite(measure):
            return np.zeros(self._draws.shape[1])
        return self._figures[measure] - self.at(measure, self._draws)

    def uncertainty(self, measure: Measure) -> float:
        if self._is_infinite(measure):
            return 0.0
        return float(np.hypot(self._fit(measure).variance ** 0.5, self._doubts.get(measure, 0.0)))

    def _is_infinite(self, measure: Measure) -> bool:
        return bool(np.isinf(self._figures[measure][0]))

    def _fit(self, measure: Measure) -> _TypeFit:
        if measure not in self._fits:
            labels = self._figures[measure][: len(self._points)]
            fits = [self._least_squares(self._polynomial, labels)]
            for count in () if self._is_quadratic else _KNOTS:
                columns = self._flexible(fits[0].weights, count)
                if _RUNS_PER_COLUMN * columns(self._points[:1]).size <= len(labels):
                    fits.append(self._least_squares(columns, labels))
            self._fits[measure] = min(fits, key=lambda fit: fit.score)
        return self._fits[measure]

    def _polynomial(self, points: Array) -> Array:
        """A quadratic. With very few runs, its last terms are left out."""
        columns = np.hstack([np.ones((len(points), 1)), points, products(points)])
        return columns[:, : max(len(self._points) // 2, 1)]

    def _flexible(self, polynomial: Array, count: int) -> Columns:
        """Splines along each type and the figure's slope, and a line for each listed value."""
        directions = np.eye(types := len(self._centre))
        if 1 < types < len(polynomial):
            directions = np.column_stack([directions, polynomial[1 : 1 + types]])
        lines = self._points @ directions
        knots, ends = knots_along(lines, count), (lines.min(axis=0), lines.max(axis=0))
        listed = [
            (i, level)
            for i, shape in enumerate(self._types.shapes)
            if isinstance(shape, Listed)
            for level in np.unique(self._points[:, i])
        ]

        def columns(points: Array) -> Array:
            line = np.hstack([np.ones((len(points), 1)), points])
            cells = [line * np.isclose(points[:, i, None], level) for i, level in listed]
            spline = bends((points @ directions).clip(*ends), knots, 2)
            return np.hstack([self._polynomial(points), spline, *cells])

        return columns

    def _least_squares(self, columns: Columns, labels: Array) -> _TypeFit:
        matrix = columns(self._points)
        forward = orthonormaliser(matrix)
        weights = np.eye(matrix.shape[1])[0] * labels[0]
        for _ in range(2):  # The second pass recovers the digits that the first one lost.
            weights = weights + forward @ (forward.T @ ((labels - matrix @ weights) @ matrix))
        runs, rank = len(labels), forward.shape[1]
        noise = float(((labels - matrix @ weights) ** 2).sum() / (runs - rank))
        return _TypeFit(columns, weights, noise * rank / runs, noise * (1 + 2 * rank / runs))
