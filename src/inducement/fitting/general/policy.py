"""The agent's action by round and state, as a table that stays smooth where the action jumps.

Each cell of a round's grid holds, at its corners, the actions on two branches and how much worse
the first is than the second. All three are interpolated, and the agent takes the first branch
wherever that gap is below zero. So a jump is placed within its cell, and moves smoothly.
"""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.fitting.general.branches import both_branches
from inducement.numerics.arrays import Array
from inducement.numerics.programs import entry_at, on_device, stored
from inducement.numerics.splines import strides_for
from inducement.solvers.grid.peaks import Solved
from inducement.solvers.grid.states import DiscreteCases
from inducement.solvers.grid.tables import Grid

_LEAST_WIDTH = 0.05
"""A switch is spread over at least this share of a cell, even if no type is continuous."""
_LEAST_CAPACITY = 2**19


class _Places(NamedTuple):
    """Where a round's cells are. In a table, each array has the rounds as its first axis."""

    start: Array
    counts: Array
    """Of cells, on each axis."""
    strides: Array
    per_mode: Array
    corner: Array
    to_grid: Array


class Decisions(NamedTuple):
    """What agents do at some states, which are each array's last axis."""

    actions: Array
    """`[2, actions, states]`."""
    share: Array
    """Of the types around each state, those who take the first branch."""
    stays: Array


class PolicyTable(NamedTuple):
    """A corner's columns are both branches' actions, their gap, and any excess burden."""

    cells: Array
    """Flat: by round, mode, cell, corner and column."""
    places: _Places
    modes: DiscreteCases
    overhang: Array

    def at(self, t: Array, states: Array, steps: Array, actions: int, may_leave: bool) -> Decisions:
        """At `states[entries, n]`. Each stands for a box with edges `steps[edges, entries]`."""
        here, columns = entry_at(self.places, t), 2 * actions + 1 + may_leave
        axes = len(here.counts)
        index = here.start + here.per_mode * self.modes.of(states) + jnp.zeros(states.shape[1], int)
        shares = []
        for axis in range(axes):
            place = sum(here.to_grid[axis, i] * (x - here.corner[i]) for i, x in enumerate(states))
            cell = jnp.fmax(jnp.minimum(jnp.floor(place), here.counts[axis] - 1), 0.0)
            index += cell.astype(int) * here.strides[axis]
            shares.append(jnp.clip(place - cell, -self.overhang, 1 + self.overhang))
        first, shares = (index * 2**axes * columns).astype(np.int32), stored(shares)

        def blend(columns_used: Array, axis: int, corner: int) -> tuple[Array, list[Array]]:
            """The values, and their slopes along the axes from this one on."""
            if axis == axes:
                wanted = first + (corner * columns + columns_used[:, None]).astype(np.int32)
                entry = jnp.asarray(self.cells).at[wanted]
                return entry.get(mode="promise_in_bounds", wrap_negative_indices=False), []
            (low, lows), (high, highs) = (
                blend(columns_used, axis + 1, 2 * corner + side) for side in (0, 1)
            )
            slopes = [a + shares[axis] * (b - a) for a, b in zip(lows, highs, strict=True)]
            return low + shares[axis] * (high - low), [high - low, *slopes]

        gaps, slopes = blend(np.arange(2 * actions, columns), 0, 0)
        across = [
            sum(x * by for x, by in zip(slopes, move, strict=True))
            for move in steps @ here.to_grid.T
        ]
        squares = sum(x**2 for x in across) + _LEAST_WIDTH**2 * sum(x**2 for x in slopes)
        width = jax.lax.stop_gradient(jnp.sqrt(squares + 1e-200))
        below = jnp.clip(0.5 - gaps / width, 0.0, 1.0)
        both, below = stored((blend(np.arange(2 * actions), 0, 0)[0], below))
        return Decisions(both.reshape(2, actions, -1), below[0], below[1] if may_leave else 1.0)


def policy_table(
    grids: Mapping[int, Grid],
    solved: Mapping[int, Solved],
    rounds: int,
    widths: Array,
    may_leave: bool,
) -> PolicyTable:
    """The table of the first `rounds` rounds. `widths[actions]` make the actions comparable."""
    parts, places, start = [], {}, 0
    for t in sorted(x for x in grids if x < rounds):
        grid, counts = grids[t], np.maximum(grids[t].counts - 1, 1)
        parts.append(_cells(grid, solved[t], widths, may_leave))
        where = grid.frame.corner, grid.frame.to_grid(grid.counts)
        places[t] = _Places(start, counts.astype(float), strides_for(counts), counts.prod(), *where)
        start += len(parts[-1])
    some, size = next(iter(places.values())), sum(each.size for each in parts)
    cells = np.zeros(
        _LEAST_CAPACITY * 4 ** max(int(np.ceil(np.log2(size / _LEAST_CAPACITY) / 2)), 0)
    )
    np.concatenate([each.ravel() for each in parts], out=cells[:size])
    by_round = _Places(
        *map(np.array, zip(*(places.get(t, some) for t in range(rounds)), strict=True))
    )
    overhang = np.float64(min(grid.overhang, 1e9))
    return on_device(PolicyTable(cells, by_round, grid.modes, overhang))


def _cells(grid: Grid, solved: Solved, widths: Array, may_leave: bool) -> Array:
    """`[cells, corners, columns]`.

    A cell's branches are the two peaks of its corner that is nearest to a switch. Every other
    corner gives each peak to the nearer branch. One that lacks a branch borrows its action.
    """
    (actions, gaps), corners = both_branches(grid, solved.peaks, widths), _corners(grid)
    gaps = gaps[corners]
    best = actions[corners, 0]
    cells = np.concatenate([best, best, np.full((*corners.shape, 1), -1.0)], axis=2)

    split = np.flatnonzero(np.isfinite(gaps).any(axis=1))
    own, gaps = actions[corners[split]], gaps[split]
    branches = own[np.arange(len(split)), gaps.argmin(axis=1)][:, None]
    distances = [(((own - branches[:, :, [i]]) / widths) ** 2).sum(axis=3) for i in (0, 1)]
    is_second = distances[1] < distances[0]
    has_both = np.isfinite(gaps) & (is_second[..., 0] != is_second[..., 1])
    widest = gaps.max(axis=1, where=np.isfinite(gaps), initial=1e-100, keepdims=True)
    gaps = np.where(has_both, gaps, widest)
    swaps = is_second[..., :1]
    borrowed = np.where(swaps, branches[:, :, 0], branches[:, :, 1])
    best, other = own[:, :, 0], np.where(has_both[..., None], own[:, :, 1], borrowed)
    columns = np.where(swaps, other, best), np.where(swaps, best, other)
    cells[split] = np.concatenate([*columns, np.where(swaps, 1, -1) * gaps[..., None]], axis=2)
    if not may_leave:
        return cells
    excess = np.full(grid.size, -1.0) if solved.excess is None else solved.excess
    return np.concatenate([cells, excess[corners][..., None]], axis=2)


def _corners(grid: Grid) -> Array:
    """`[cells, corners]`: the nodes of each cell. An axis with one node has one flat cell."""
    nodes = np.arange(grid.size).reshape(grid.modes.count, *grid.counts)
    sides = [
        (slice(None, -1), slice(1, None)) if n > 1 else (slice(None),) * 2 for n in grid.counts
    ]
    return np.stack([nodes[:, *each].ravel() for each in itertools.product(*sides)], axis=1)
