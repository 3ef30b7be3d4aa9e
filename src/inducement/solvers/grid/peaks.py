"""A backward pass that keeps the agent's two best peaks at each node, for games that differ little.

The best action jumps where the agent switches peak. Each peak's action, and the gap between their
values, are smooth in the state and in the game's numbers, so a fit can interpolate and
differentiate them. One compiled program serves every value of those numbers.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import NamedTuple

import jax
import numpy as np

from inducement.model.action_ranges import scans_for, signal_spans
from inducement.model.best_action import ActionSearch, action_search
from inducement.model.functions import Formulas
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.noise_choice import Ahead
from inducement.model.players import Principal
from inducement.model.round import Pairing, Played, World, world_of
from inducement.numerics.arrays import Array
from inducement.numerics.programs import Packed, compiled
from inducement.solvers.grid import programs
from inducement.solvers.grid.agent import following_state, rule_breaks
from inducement.solvers.grid.rounds import Bystander
from inducement.solvers.grid.size import memory_of
from inducement.solvers.grid.states import shocks_at_start, shocks_between_rounds, unflattened
from inducement.solvers.grid.tables import Grid, GridTable

_CAPACITY = 2**16
"""Of a table's coefficients."""
_TIE = 1e-9


class Peaks(NamedTuple):
    """Arrays are indexed by state first."""

    actions: Array
    """`[states, 2, actions]`: the best peak, then the next. They are the same if there is one."""
    values: Array
    """`[states, 2]`: what each minimises."""
    burdens: Array
    """The agent's burden from this round on, if the agent stays for it."""


class Solved(NamedTuple):
    """One round of a pass."""

    peaks: Peaks
    excess: Array | None
    """By node, how far the burden is above what an agent who may leave will bear."""
    deters: GridTable | None
    """The same by state, for an agent who would join in this round. None if every agent would."""


@dataclasses.dataclass(frozen=True, eq=False)
class PeakSolver:
    """Make one with `peak_solver`. Its methods take any game that differs only in its numbers."""

    search: ActionSearch
    """For one round alone."""
    planning: ActionSearch | None
    """With a table of what follows, if the agent may look ahead."""
    players: Pairing
    ranges: Array
    spans: Array | None
    is_quadratic: bool

    @property
    def looks_ahead(self) -> bool:
        return self.planning is not None

    def packed(self, game: Game, plans: bool) -> Packed:
        """The inputs of the program that has a table of what follows, or of the one with none."""
        search = self.planning if plans and self.planning else self.search
        return Packed.of((self._search_in(game, search), self.players))

    def peaks(
        self, given: Packed, t: int, states: Array, ahead: GridTable | None, discounts: Array
    ) -> Peaks:
        """`discounts` weigh the table in the search, then the round and the table in the burden."""
        search = self.planning if ahead and self.planning else self.search
        return programs.in_blocks(
            _peaks,
            (given, np.int64(t), ahead, discounts),
            states,
            chunk=programs.chunk_for(search.trials()[0] / 4),
            weighs_play=bool(ahead) and chooses_once(search.world.game),
        )

    def advanced(self, game: Game, t: int, states: Array, actions: Array, shocks: Array) -> tuple:
        """The next states, and `Played.recorded`."""
        shared = Packed.of((self._search_in(game, self.search).noise, self.players)), np.int64(t)
        return programs.in_blocks(programs.advance, shared, (states, actions, shocks))[1:]

    def backward(self, game: Game, discount: float, grids: Mapping[int, Grid]) -> dict[int, Solved]:
        """Each round that has a grid. An agent who looks ahead needs them all, up to the last.

        `V_t = min(min_v E[cost + discount·W_t], what leaving costs)`, and `W_{t−1}` is its
        expectation before drift and fresh conditions. A discount of zero is myopic play, whose
        burden at the start is that of all its rounds alike.
        """
        packed, clock, solved = functools.cache(lambda x: self.packed(game, x)), game.clock, {}
        may_stay_out = chooses_once(game)
        patience = discount or float(may_stay_out)
        aversion = np.array([game.risk_aversion or 0.0], float)
        last = grids[max(grids)]
        world, size, ahead = world_of(game), len(last.frame.corner), None
        between = shocks_between_rounds(world, last.modes, size)
        for t in sorted(grids, reverse=True):
            grid, is_scored = grids[t], t >= clock.history
            discounts = np.array([discount * is_scored, is_scored, patience**is_scored], float)
            peaks = self.peaks(packed(bool(ahead)), t, grid.states(), ahead, discounts)
            burdens, excess, deters = peaks.burdens, None, None
            rounds_left = np.arange(max(grids) + 1 - max(t, clock.history))
            outside = (game.outside_cost or 0.0) * (patience**rounds_left).sum()
            most = outside + _TIE * abs(outside)
            if game.leaves_any_round and is_scored:
                excess = grid.shaped((burdens - most)[:, None])
                burdens, deters = np.minimum(burdens, outside), grid.table(*grid.fitted(excess))
            if may_stay_out:
                values, slopes = grid.fitted(grid.shaped((burdens - most)[:, None]))
                first = shocks_at_start(world, grid.modes, size)[0]
                deters = grid.table(grid.equivalents(values, slopes, first, aversion, 0), slopes)
            solved[t] = Solved(peaks, None if excess is None else excess.ravel(), deters)
            ahead = None
            if t - 1 in grids and patience and (t > clock.history or may_stay_out):
                values = grid.shaped(burdens[:, None])
                is_rounded = grid.is_quadratic and aversion.any()
                values, slopes = grid.fitted(
                    grid.nearest_quadratics(values) if is_rounded else values
                )
                scaled = aversion * patience ** (t > clock.history)
                before = grid.equivalents(values, slopes, between, scaled, self.search.noise.tilt)
                ahead = _padded(grid.table(before, slopes))
        return solved

    def _search_in(self, game: Game, search: ActionSearch) -> ActionSearch:
        """The same nodes and number of candidates, so that no new program is needed."""
        noise, world, known = search.noise, plain_world(game), game.parameters

        def renewed(formulas: Formulas) -> Formulas:
            return dataclasses.replace(
                formulas, parameters={x: known[x] for x in formulas.parameters}
            )

        noise = dataclasses.replace(
            noise,
            world=world,
            contract_switches=noise.contract_switches and renewed(noise.contract_switches),
            round_switches=tuple(map(renewed, noise.round_switches)),
            whitening=None if noise.whitening is None else np.linalg.pinv(world.noise_root),
        )
        scans = search.scans
        if not self.is_quadratic:
            scans = scans_for(game, within_bounds(game, self.ranges), self.spans, False)
        halves = search.halves and renewed(search.halves)
        return dataclasses.replace(search, noise=noise, scans=scans, halves=halves)


def peak_solver(
    game: Game, principal: Principal, ranges: Array, looks_ahead: bool, is_quadratic: bool
) -> PeakSolver:
    """Its nodes suit games with at least this one's noise, and actions within these ranges."""
    is_quadratic &= principal.is_linear or not looks_ahead
    ahead, limits = (
        Ahead(memory_of(game, principal).switches, is_quadratic),
        None if is_quadratic else ranges,
    )
    search = action_search(game, Ahead(0, True) if is_quadratic else None, limits)
    planning = action_search(game, ahead, limits) if looks_ahead else None
    spans, players = signal_spans(world_of(game), ranges), Pairing(principal, Bystander(), None)
    return PeakSolver(search, planning, players, ranges, spans, is_quadratic)


def chooses_once(game: Game) -> bool:
    """Whether some agents stay out at the start, and none leaves later."""
    return game.prices_leaving and not game.leaves_any_round


def within_bounds(game: Game, ranges: Array) -> Array:
    """`ranges[2, actions]`, with this game's own value for each end that is stated."""
    ranges = np.array(ranges)
    for i, bound in enumerate(game.bounds):
        ranges[:, i] = [
            x if end is None else end for x, end in zip(ranges[:, i], bound.ends, strict=True)
        ]
    return ranges


def _padded(table: GridTable) -> GridTable:
    own = table.spline.coefficients
    room = np.zeros(_CAPACITY * -(-len(own) // _CAPACITY))
    room[: len(own)] = own
    return table._replace(spline=table.spline._replace(coefficients=room))


def plain_world(game: Game) -> World:
    """With a shock for each type's drift even if it is zero, so that one program serves."""
    world = world_of(game)
    still = np.zeros(world.start_root.shape)
    root = still if world.drift_root is None else world.drift_root
    return dataclasses.replace(world, drift_root=root, has_constant_type=False)


@compiled(options=("chunk", "weighs_play"))
def _peaks(
    given: Packed,
    t: Array,
    table: GridTable | None,
    discounts: Array,
    states: Array,
    count: Array,
    *,
    chunk: int,
    weighs_play: bool,
) -> Peaks:
    search, players = given.opened()
    world, principal = search.world, players.principal

    def one(state: Array) -> Peaks:
        run = unflattened(world, principal, state)
        view = players.view(world, run, t, jax.random.key(0))
        if table is None:
            actions, values = search.peaks(view)
            return Peaks(actions, values, values[0])
        following = following_state(world, principal, view, run.situation)
        breaks = rule_breaks(world, principal, view)

        def later(played: Played) -> Array:
            return table.at(following(played), 0)

        def rest(played: Played) -> Array:
            return (discounts[1] - 1) * played.costs[AGENT] + discounts[2] * later(played)

        actions, values = search.peaks(view, lambda played: discounts[0] * later(played), breaks)
        burden = search.expected_cost(view, actions[0], rest, breaks) if weighs_play else values[0]
        return Peaks(actions, values, burden)

    return programs.each_row(one, states, count, chunk)
