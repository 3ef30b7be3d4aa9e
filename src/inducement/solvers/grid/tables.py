"""Functions of the state, held as splines on one round's grid."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.numerics.arrays import Array, is_traced
from inducement.numerics.programs import entry_at
from inducement.numerics.risk import certainty_equivalent, parabola_equivalent
from inducement.numerics.small import apply
from inducement.numerics.splines import Spline, blurred, even_nodes, fitted, shifted, strides_for
from inducement.solvers.grid.frames import Frame
from inducement.solvers.grid.states import DiscreteCases, Shocks


class GridTable(NamedTuple):
    """Several columns, each a function of the state: a plane, plus a spline for the rest.

    Coefficients go by column, mode, then node. Outside the grid, only the plane goes on rising.
    """

    spline: Spline
    corner: Array
    to_grid: Array
    nodes: Array
    """In each mode."""
    slopes: Array
    """Of the planes, `[axes, columns]`."""
    modes: DiscreteCases

    def at(self, state: Array, column: Array) -> Array:
        """One column's value. Untraced, `state` is `[entries, states]`, and `column` broadcasts."""
        start = self.spline.start + (column * self.modes.count + self.modes.of(state)) * self.nodes
        if is_traced(state):
            place, start = list(apply(self.to_grid, state - self.corner)), start.astype(np.int32)
        else:
            place = self.to_grid @ (state - self.corner[:, None])
            start = start + np.zeros(state.shape[1], int)
        plane = sum(x * slopes[column] for x, slopes in zip(place, self.slopes, strict=True))
        return plane + self.spline._replace(start=start).at(place)


class Grid(NamedTuple):
    """One round's nodes. Its arrays are indexed by column, each choice, then each axis."""

    frame: Frame
    counts: Array
    modes: DiscreteCases
    is_quadratic: bool
    """Whether its functions are, so that the splines are exact even far outside the frame."""

    @property
    def overhang(self) -> float:
        return np.inf if self.is_quadratic else 0.5

    @property
    def size(self) -> int:
        return self.modes.count * math.prod(self.counts.tolist())

    def moved_to(self, frame: Frame) -> "Grid":
        """The grid on another frame, which may fix the nodes on some axes."""
        counts = np.where(frame.fixed_counts, frame.fixed_counts, np.maximum(self.counts, 5))
        return self._replace(frame=frame, counts=counts)

    def states(self) -> Array:
        """`[size, entries]`."""
        states = np.tile(self.frame.nodes(self.counts), (self.modes.count, 1, 1))
        states[:, :, self.modes.places] = self.modes.values()[:, None]
        return states.reshape(self.size, -1)

    def shaped(self, values: Array) -> Array:
        """`values[size, columns]` on the grid. A node with no value takes a neighbour's.

        The box has corners that play never reaches, and a formula need have no value there.
        """
        table = values.T.reshape(values.shape[1], *self.modes.shape, *self.counts)
        for axis in range(table.ndim - 1, 0, -1):
            if np.isfinite(table).all():
                return table
            for _ in range(2):
                table = np.flip(_filled_forward(table, axis), axis)
        return np.nan_to_num(table, posinf=0.0, neginf=0.0)

    def nearest_quadratics(self, values: Array) -> Array:
        """Shaped values, less their rounding. Certainty equivalents would amplify it each round."""
        size = math.prod(self.counts.tolist())
        places = np.indices(self.counts).reshape(-1, size) - (self.counts[:, None] - 1) / 2
        first, second = np.triu_indices(1 + len(places))
        linear = np.vstack([np.ones(size), places])
        terms = linear[first] * linear[second]
        return (values.reshape(-1, size) @ np.linalg.pinv(terms) @ terms).reshape(values.shape)

    def fitted(self, values: Array) -> tuple[Array, Array]:
        """The splines' coefficients and the planes' slopes, for shaped values."""
        axes, slopes = len(self.counts), np.zeros((len(self.counts), len(values)))
        for axis in np.flatnonzero(self.counts > 1):
            place = np.arange(self.counts[axis]).reshape(-1, *[1] * (axes - 1 - axis))
            centred = (place - place.mean()) / place.var()
            slopes[axis] = (values * centred).reshape(len(values), -1).mean(axis=1)
            values = values - slopes[axis].reshape(-1, *[1] * (values.ndim - 1)) * place
        return fitted(values, axes), slopes

    def averaged(self, coefficients: Array, shocks: Shocks) -> Array:
        """The coefficients of the same functions' expectations, before these shocks.

        A plane is its own expectation.
        """
        for i in shocks.choices:
            mean = np.average(coefficients, 1 + i, self.modes.choices[i].chances, keepdims=True)
            coefficients = np.broadcast_to(mean, coefficients.shape)
        for step in shocks.steps:
            coefficients = blurred(
                coefficients, self.frame.to_grid(self.counts) @ step, self.overhang
            )
        return coefficients

    def equivalents(
        self, coefficients: Array, slopes: Array, shocks: Shocks, aversions: Array, tilt: int
    ) -> Array:
        """As `averaged`, but a column with some risk aversion takes its certainty equivalent.

        That is found from the values at each node, as a spline of `exp(γ·V)` would be far off. It
        is `inf` throughout a column of quadratics if it is not finite.
        """
        result = np.array(self.averaged(coefficients, shocks))
        for column in np.flatnonzero(aversions):
            table, aversion = coefficients[column], aversions[column]
            still = np.zeros(len(self.counts))
            for i in shocks.choices:
                values = np.moveaxis(shifted(table, still, np.zeros(1), 0.0)[0], i, -1)
                values = certainty_equivalent(
                    values, np.log(self.modes.choices[i].chances), aversion
                )
                table = np.broadcast_to(np.expand_dims(fitted(values, len(still)), i), table.shape)
            for step in shocks.steps @ self.frame.to_grid(self.counts).T:
                if step.any() and np.isfinite(table).all():
                    rise = slopes[:, column] @ step
                    table = fitted(self._risked(table, step, rise, aversion, tilt), len(step))
            result[column] = table if np.isfinite(table).all() else np.inf
        return result

    def _risked(self, table: Array, step: Array, rise: float, aversion: float, tilt: int) -> Array:
        """At each node x, the certainty equivalent of `spline(x + z·step) + z·rise`."""

        def values(z: Array) -> Array:
            return np.moveaxis(shifted(table, step, z, self.overhang), 0, -1) + z * rise

        if self.is_quadratic:
            return parabola_equivalent(values(np.arange(-1.0, 2.0)), 1.0, aversion)
        z, chances = even_nodes(abs(step).max(), 5 + tilt)
        # A certainty equivalent is that of its parts', which keeps each array small.
        largest = max(table.size, self.counts.max() ** 2)
        parts = np.array_split(np.arange(len(z)), min(1 + len(z) * largest // 2**21, len(z)))
        each = [certainty_equivalent(values(z[x]), np.log(chances[x]), aversion) for x in parts]
        shares = np.log([chances[x].sum() for x in parts])
        return certainty_equivalent(np.stack(each, axis=-1), shares, aversion)

    def table(self, coefficients: Array, slopes: Array) -> GridTable:
        counts, strides = self.counts.astype(float), strides_for(self.counts)
        spline = Spline(
            coefficients.ravel(), np.int32(0), counts, strides, np.float64(self.overhang)
        )
        nodes = np.int32(self.size // self.modes.count)
        return GridTable(
            spline, self.frame.corner, self.frame.to_grid(self.counts), nodes, slopes, self.modes
        )

    def roughness(self, values: Array) -> Array:
        """`[axes, columns]`: the typical third difference of shaped values, where play goes."""
        axes, rough = len(self.counts), np.zeros((len(self.counts), len(values)))
        for axis in np.flatnonzero(self.counts > 3):
            squares = np.diff(values, 3, axis=axis - axes) ** 2
            for i in reversed(range(axes)):
                trim = 1.5 * (i == axis)
                place = np.arange(trim, self.counts[i] - trim) / max(self.counts[i] - 1, 1)
                width = self.frame.spread[i] + 0.5 / self.counts[i]
                weights = np.exp(-(((place - self.frame.middle[i]) / width) ** 2) / 2)
                squares = squares @ (weights / weights.sum())
            rough[axis] = np.sqrt(squares.reshape(len(values), -1).mean(axis=1))
        return rough


def _filled_forward(table: Array, axis: int) -> Array:
    places = np.arange(table.shape[axis]).reshape(-1, *[1] * (table.ndim - 1 - axis))
    last_known = np.maximum.accumulate(np.where(np.isfinite(table), places, 0), axis=axis)
    return np.take_along_axis(table, last_known, axis)


def end_to_end(tables: Sequence[GridTable], column: int) -> GridTable:
    """One column of many rounds' tables. All but the coefficients and modes gain a first axis."""
    parts = [x.spline.coefficients.reshape(-1, x.nodes * x.modes.count)[column] for x in tables]
    starts = np.cumsum([0, *map(len, parts)])
    # Few lengths occur, so that agents share their compiled programs.
    joined = np.zeros(8 ** math.ceil(math.log(starts[-1] + 1, 8)))
    joined[: starts[-1]] = np.concatenate(parts)
    by_round = [
        (*x.spline[2:], x.corner, x.to_grid, x.nodes, x.slopes[:, [column]]) for x in tables
    ]
    counts, strides, overhang, *rest = map(np.stack, zip(*by_round, strict=True))
    spline = Spline(joined, starts[:-1].astype(np.int32), counts, strides, overhang)
    return GridTable(spline, rest[0], rest[1], rest[2], rest[3], tables[0].modes)


def one_round(tables: GridTable, t: Array) -> GridTable:
    """Round t's table, from the result of `end_to_end`."""
    spline = Spline(tables.spline.coefficients, *entry_at(tables.spline[1:], t))
    corner, to_grid, nodes, slopes = entry_at(tables[1:-1], t)
    return GridTable(spline, corner, to_grid, nodes, slopes, tables.modes)
