"""A play's figures for each first type, read from the table of `V_0`."""

from collections.abc import Sequence

import numpy as np

from inducement.numerics.arrays import Array
from inducement.solvers.by_type import ByType, Measure
from inducement.solvers.grid.columns import REMAINS, WORKED
from inducement.solvers.grid.refinement import Play


class TabledByType(ByType):
    """Each column's spline, moved by the correction that the runs make to its mean."""

    def __init__(self, play: Play, discounts: Sequence[float]) -> None:
        columns, values = play.setting.columns, play.values
        self._rounds, self._table, self._discounts = play.rounds, values.by_type, discounts
        self._corrections, self._errors = play.levels - values.start / columns.mass, play.errors
        self._misses = play.sums.misses - play.sums.misses.mean(axis=0)
        self._is_infinite = play.is_infinite | values.is_infinite_by_type

    def at(self, measure: Measure, draws: Array) -> Array:
        setting, column = self._rounds.setting, self._column(measure)
        if self._is_infinite[column]:
            return np.full(draws.shape[1], np.inf)
        shocks = np.zeros((draws.shape[1], setting.world.shocks_at_start))
        shocks[:, : len(draws)] = draws.T
        sums = self._table.at(self._rounds.first_states(shocks).T, column)
        return sums / setting.columns.mass[column] + self._corrections[column]

    @property
    def is_quadratic(self) -> bool:
        return self._rounds.is_quadratic and not self._rounds.setting.game.types.shapes

    @property
    def run_draws(self) -> Array | None:
        if self.is_quadratic:
            return None
        setting = self._rounds.setting
        return setting.draws(-1, len(self._misses)).T[: len(setting.world.start_root)]

    def misses(self, measure: Measure) -> Array | None:
        return None if self.is_quadratic else self._misses[:, self._column(measure)]

    def uncertainty(self, measure: Measure) -> float:
        return float(self._errors[self._column(measure)])

    def _column(self, measure: Measure) -> int:
        columns = self._rounds.setting.columns
        if measure.kind == "burden":
            return columns.for_burden(self._discounts[measure.place])
        last = {"worked": WORKED, "remains": REMAINS}
        return columns.count + last[measure.kind] if measure.kind in last else measure.place
