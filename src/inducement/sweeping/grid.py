"""The points of a sweep. None is stored: each is found from its number. No JAX is imported."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from inducement.files.scenario import Scenario
from inducement.spec.documents import overridden, path_of
from inducement.spec.errors import InputError, located
from inducement.spec.settings import means_no_end
from inducement.sweeping.values import as_array, label, recorded, values_from, without_repeats

MOST_POINTS = 100_000_000
_ROUNDS_OF_SET_UP = 3000
"""Setting an audit up takes about as long as playing this many rounds."""
_ROUNDS_FOR_NO_END = 30_000

Points = dict[str, np.ndarray]
"""Each varied name's value at some points."""


class Axis(NamedTuple):
    name: str
    values: np.ndarray
    batched: bool
    """Whether points that differ only in it have one shape. A count or a kind changes the shape."""

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype != object

    @property
    def has_scale(self) -> bool:
        """Whether its values can be placed along a line."""
        return self.is_numeric and bool(np.isfinite(self.values).all())

    def record(self) -> dict[str, Any]:
        """As a sweep's manifest holds it."""
        values = self.values.tolist()
        return {**self._asdict(), "values": values if self.has_scale else [*map(recorded, values)]}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Axis":
        values = record["values"]
        if record["name"] == "horizon":
            values = [math.inf if means_no_end(value) else value for value in values]
        return cls(record["name"], as_array(values), record["batched"])

    def shown(self, indices: np.ndarray) -> np.ndarray:
        """Some of its values, as the table holds them."""
        values = self.values[indices]
        return values if self.is_numeric else np.array(list(map(label, values)), object)


@dataclass(frozen=True, eq=False)
class SweepGrid:
    """Every combination of the axes' values.

    In the table the first axis changes slowest. Work goes in another order, with the batched axes
    changing fastest, so that the points of one shape come together.
    """

    axes: tuple[Axis, ...]

    @property
    def lengths(self) -> tuple[int, ...]:
        return tuple(len(axis.values) for axis in self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.lengths)

    @property
    def points_per_shape(self) -> int:
        return math.prod(len(axis.values) for axis in self.axes if axis.batched)

    @cached_property
    def _work_order(self) -> list[int]:
        return sorted(range(len(self.axes)), key=lambda i: self.axes[i].batched)

    def points(self, start: int, stop: int) -> Points:
        """A stretch of the work."""
        axes = [self.axes[i] for i in self._work_order]
        indices = np.unravel_index(np.arange(start, stop), [len(axis.values) for axis in axes])
        return {axis.name: axis.values[at] for axis, at in zip(axes, indices, strict=True)}

    def place_in_work(self, indices: tuple[np.ndarray, ...]) -> np.ndarray:
        """When the points with these indices along each axis are done."""
        order = self._work_order
        return np.ravel_multi_index([indices[i] for i in order], [self.lengths[i] for i in order])

    def efforts(self, start: int, stop: int) -> np.ndarray:
        """Roughly how long each point of a stretch takes, relative to the others."""
        horizons = self.points(start, stop).get("horizon")
        if horizons is None or horizons.dtype == object:
            return np.ones(stop - start)
        return effort_of(horizons)


def effort_of(rounds: Any) -> Any:
    """Roughly how long an audit of this many rounds takes, if the shortest takes 1."""
    return 1 + np.where(np.isinf(rounds), _ROUNDS_FOR_NO_END, abs(rounds)) / _ROUNDS_OF_SET_UP


def point_at(points: Points, index: int) -> dict[str, Any]:
    """One point, as overrides."""
    return {name: values.item(index) for name, values in points.items()}


def grid_of(scenario: Scenario, vary: Mapping[str, Any]) -> SweepGrid:
    """Check what is to be varied."""
    if not isinstance(vary, Mapping) or not vary:
        raise InputError('say what to vary, as in {"beta": "0.2:3:100"}.')
    paths: dict[tuple[str, ...], str] = {}
    with located(scenario.name):
        for name in map(str, vary):
            overridden(scenario.document, {name: 0})
            if (other := paths.setdefault(path_of(scenario.document, name), name)) != name:
                raise InputError(f"'{other}' and '{name}' are the same setting. Vary it once.")
    grid = SweepGrid(tuple(_axis(scenario, name, given) for name, given in vary.items()))
    if grid.size > MOST_POINTS:
        raise InputError(
            f"the grid has {grid.size:,} points, and the limit is {MOST_POINTS:,}. "
            "Give fewer values."
        )
    # A bad value fails its own points only, but a mistyped name would fail them all.
    ends = [_problem(scenario, point_at(grid.points(i, i + 1), 0)) for i in (0, grid.size - 1)]
    if all("unknown key" in problem for problem in ends):
        raise InputError(ends[0])
    return grid


def _axis(scenario: Scenario, name: str, given: Any) -> Axis:
    is_horizon = path_of(scenario.document, name) == ("horizon",)
    with located(f"the values of {name}"):
        values, is_range = values_from(given, is_horizon=is_horizon)
    if values.dtype == object or np.isinf(values).any():
        return Axis(name, values, False)
    if not _is_count(scenario, name, values):
        return Axis(name, values, len(values) > 1)
    if is_range:
        values = without_repeats(values.round())
    whole = ((values == values.round()) & (abs(values) < 2**53)).all()
    return Axis(name, values.astype(np.int64) if whole else values, False)


def _is_count(scenario: Scenario, name: str, values: np.ndarray) -> bool:
    """Whether the scenario takes two neighbouring whole numbers here, but nothing between them."""
    for low in dict.fromkeys(np.floor(values[[len(values) // 2, 0, -1]]).tolist()):
        if not _problem(scenario, {name: low + 0.37}):
            return False
        if not any(_problem(scenario, {name: whole}) for whole in (low, low + 1)):
            return True
    return False


def _problem(scenario: Scenario, point: Mapping[str, Any]) -> str:
    try:
        scenario.set(point)
    except InputError as error:
        return str(error)
    return ""
