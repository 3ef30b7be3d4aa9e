"""Where a cohort's grids lie, and how many nodes they have. They stay put while numbers move.

Play near a threshold turns on one combination of the state, such as the type less the quota. So
the first axis is that combination and gets most of the nodes, and the others need only a few.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from inducement.fitting.general.cohorts import Cohort
from inducement.fitting.general.population import Windows, path_of
from inducement.model.game import Game
from inducement.numerics.arrays import Array
from inducement.solvers.grid.frames import Frame, frame_around, free_entries
from inducement.solvers.grid.paths import is_number, random_actions
from inducement.solvers.grid.peaks import PeakSolver
from inducement.solvers.grid.states import modes_of
from inducement.solvers.grid.tables import Grid

_LOGGED, _EXPLORERS, _PROBES = 2048, 512, 96
"""States in each round: from the log, after a random action, and for finding the first axis."""
_FIRST_AXIS = 97
"""Its nodes, at a fineness of 1."""
_MOST_NODES = 1, 97, 2500, 2500, 3200, 5300
"""In a round and mode, by the number of axes, at a fineness of 1."""
_PILOT_DISCOUNT = 0.8


class Layout(NamedTuple):
    """Frames by round. Their types are the Gaussians themselves, not deviations from a path."""

    free: list[int]
    """The entries of the state that have an axis. The first stands for the combination."""
    combination: Array
    """`[entries]`."""
    variation: Array
    """How much the agent's action changes along each axis, as a share of that along the first."""
    frames: dict[int, Frame]

    def grids(self, game: Game, fineness: Array | float, is_quadratic: bool) -> dict[int, Grid]:
        """For a game's own path of the types. Each entry of the state may have its own fineness."""
        modes, counts, grids = modes_of(game), self._counts(fineness, is_quadratic), {}
        for t, frame in self.frames.items():
            moved = frame._replace(corner=frame.corner - self.path(game, t))
            own = np.where(frame.fixed_counts, frame.fixed_counts, counts)
            grids[t] = Grid(moved, own, modes, is_quadratic)
        return grids

    def path(self, game: Game, t: int) -> Array:
        """`[entries]`: what the frames add to round t's deviations. A fixed type needs nothing."""
        entries = np.arange(len(self.combination))
        return (
            np.resize(path_of(game, t), len(entries))
            * np.isin(entries, self.free)
            * (entries < len(game.names.types))
        )

    def _counts(self, fineness: Array | float, is_quadratic: bool) -> Array:
        shares = np.minimum(self.variation, 1.0)
        if is_quadratic or not len(shares):
            return np.full(len(shares), 4)
        cells = np.maximum(12 * shares + 36 * shares**2, 3.0)
        cells[0] = _FIRST_AXIS - 1
        while np.maximum(np.round(cells) + 1, 3).prod() > _MOST_NODES[len(cells)]:
            cells *= np.where(np.arange(len(cells)) == 0, 0.97, 0.93)
        cells *= np.broadcast_to(fineness, self.combination.shape)[self.free]
        return np.maximum(np.round(cells).astype(int) + 1, 3)


def layout_for(
    solver: PeakSolver,
    game: Game,
    cohort: Cohort,
    windows: Windows,
    rounds: range,
    earlier: Layout | None,
) -> Layout:
    """Grids around the log's states, and those that other actions would lead to."""
    clouds = _clouds(solver, game, cohort, windows, rounds)
    free = free_entries(list(clouds.values()), modes_of(game).places)
    if earlier is None or set(free) - set(earlier.free):
        earlier = _first_layout(solver, game, clouds, free)
    return _around(earlier, game, clouds)


def share_outside(layout: Layout, game: Game, cohort: Cohort, windows: Windows) -> float:
    """The share of the log's rows in which the middle of a window lies off the grid."""
    rows, types = cohort.rows, len(game.names.types)
    middles, outside = windows.deviations(game, cohort).mean(axis=0), 0.0
    for t, frame in layout.frames.items():
        agents, places = np.nonzero(((rows.t == t) & rows.counts)[:_LOGGED])
        if len(agents):
            states = rows.states[agents, places, 0]
            states[:, :types] = middles[agents] + path_of(game, t)
            states = np.where(
                np.isnan(states), frame.corner + frame.middle @ frame.from_cube, states
            )
            outside += len(agents) * frame.share_outside(states)
    return outside / rows.counts[:_LOGGED].sum()


def _clouds(
    solver: PeakSolver, game: Game, cohort: Cohort, windows: Windows, rounds: range
) -> dict[int, Array]:
    """By round, `[states, entries]`. An explorer keeps one random action, and its own stocks."""
    rng, rows, types = np.random.default_rng(0), cohort.rows, len(game.names.types)
    ends, modes = windows.deviations(game, cohort), modes_of(game)
    habits = random_actions(game, solver.ranges, rng, _EXPLORERS)
    shocks = len(game.names.signals) + types + game.conditions.shocks_per_round
    stocks = types + game.conditions.queue_length + np.arange(len(game.first_stocks))
    explorers, clouds = np.zeros((_EXPLORERS, rows.states.shape[-1])), dict[int, Array]()
    explorers[:, stocks] = game.first_stocks
    for t in rounds:
        agents, places = np.nonzero((rows.t == t) & rows.counts)
        parts = [explorers] if clouds and (solver.looks_ahead or not len(agents)) else []
        if len(agents):
            chosen = np.resize(
                np.arange(min(len(agents), _LOGGED)), max(min(len(agents), _LOGGED), _EXPLORERS)
            )
            agents, states = agents[chosen], rows.states[agents[chosen], places[chosen], 0]
            shares = np.where(
                np.array(windows.counts) > 1, rng.uniform(0.33, 0.67, (len(agents), types)), 0.5
            )
            states[:, :types] = ends[0, agents] + shares * np.ptp(ends[:, agents], axis=0)
            states = np.where(np.isnan(states), np.resize(explorers, states.shape), states)
            for choice in (x for x in modes.choices if x.place < types):
                states[:, choice.place] = rng.choice(choice.values, len(states))
            parts, explorers = [*parts, states], states[:_EXPLORERS]
        clouds[t] = np.vstack(parts)
        draws = rng.standard_normal((_EXPLORERS, shocks))
        following = solver.advanced(game, t, explorers, habits, draws)[0]
        explorers = np.where(is_number(following).all(axis=1)[:, None], following, explorers)
    return clouds


def _around(layout: Layout, game: Game, clouds: Mapping[int, Array]) -> Layout:
    size, first = len(layout.combination), layout.free[:1] or [0]
    order = [*first, *(x for x in range(size) if x not in first)]
    turn = np.vstack([layout.combination, np.eye(size)[order[1:]]])
    back, frames = np.linalg.inv(turn), {}
    for t, cloud in clouds.items():
        frame = frame_around(cloud @ turn.T, [order.index(x) for x in layout.free])
        frames[t] = frame._replace(
            corner=back @ frame.corner + layout.path(game, t),
            to_cube=frame.to_cube @ turn,
            from_cube=frame.from_cube @ back.T,
        )
    return layout._replace(frames=frames)


def _first_layout(
    solver: PeakSolver, game: Game, clouds: Mapping[int, Array], free: list[int]
) -> Layout:
    """Finds the combination from one round's burden, then the variation from a coarse pass."""
    size = next(iter(clouds.values())).shape[1]
    layout = Layout(free, np.eye(size)[free[0] if free else 0], np.zeros(len(free)), {})
    if len(free) < 2 or solver.is_quadratic:
        return layout
    given, sds = solver.packed(game, False), np.vstack(list(clouds.values())).std(axis=0)
    moves, slopes = 0.002 * (sds * np.eye(size))[free], []
    for t in list(clouds)[:: -max(len(clouds) // 3, 1)]:
        states = clouds[t][-_PROBES:] + np.array([moves, -moves])[:, :, None]
        found = solver.peaks(given, t, states.reshape(-1, size), None, np.zeros(3))
        up, down = np.nan_to_num(found.values[:, 0], posinf=0.0).reshape(2, len(free), -1)
        slopes.append(up - down - (up - down).mean(axis=1, keepdims=True))
    products = np.hstack(slopes) @ np.hstack(slopes).T
    is_type = (np.array(free) < len(game.names.types)) * (
        products.diagonal() > 1e-3 * products.max()
    )
    first = int((products.diagonal() * (is_type if is_type.any() else 1)).argmax())
    if products[first, first] > 0:
        combination = np.zeros(size)
        combination[free] = products[first] / products[first, first] * sds[free[first]] / sds[free]
        order = [free[first], *(x for x in free if x != free[first])]
        layout = layout._replace(free=order, combination=combination)

    grids = _around(layout, game, clouds).grids(game, 0.3, False)
    solved = solver.backward(game, _PILOT_DISCOUNT * solver.looks_ahead, grids)
    changes, widths = np.zeros(len(free)), np.ptp(solver.ranges, axis=0).clip(1e-300)
    for t, grid in grids.items():
        actions = (solved[t].peaks.actions[:, 0] / widths).reshape(-1, *grid.counts, len(widths))
        changes += [
            abs(np.diff(actions, axis=1 + i)).sum(axis=1 + i).mean() for i in range(len(free))
        ]
    return layout._replace(variation=changes / max(changes[0], 1e-300))
