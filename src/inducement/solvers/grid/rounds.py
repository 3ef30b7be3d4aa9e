"""One round of a match at many states, from NumPy. It hides the programs and their inputs."""

import dataclasses
import threading
from typing import NamedTuple

import numpy as np

from inducement.model.best_action import ActionSearch, action_search
from inducement.model.myopic import SearchingMyopic
from inducement.model.noise_choice import Ahead, noise_for
from inducement.model.players import Agent, Principal, View
from inducement.model.round import Informed, KnownType, Pairing, World
from inducement.model.tilt import TILTS
from inducement.numerics.arrays import Array, Tree, pytree
from inducement.numerics.programs import Packed, compiled
from inducement.simulate.draws import aligned_zeros
from inducement.solvers.grid import programs
from inducement.solvers.grid.fineness import FIRST_COUNTS, MOST_COUNT
from inducement.solvers.grid.programs import chunk_for, in_blocks
from inducement.solvers.grid.setting import Setting
from inducement.solvers.grid.size import memory_of
from inducement.solvers.grid.states import (
    first_run,
    flattened,
    shocks_at_start,
    shocks_between_rounds,
)
from inducement.solvers.grid.tables import GridTable


@dataclasses.dataclass(frozen=True)
class Planner:
    """An agent who looks ahead."""

    search: ActionSearch
    ranges: Array
    column: int
    discount: float


class RoundValues(NamedTuple):
    """Arrays are `[states, columns]`. The last two are None if the agent cannot leave."""

    total: Array
    """`E[cost + discount·ahead]`, or its certainty equivalent, or the sums from leaving now."""
    present: Array
    absent: Array | None
    """What this round alone is expected to add, with the agent and without."""
    leaves: Array | None
    """`[states]`."""


class Rounds:
    """The rounds of a game under one rule, or with the type known if there is none."""

    def __init__(self, setting: Setting, principal: Principal | None, tilt: int = 0) -> None:
        game, world = setting.game, setting.world
        self.setting, self.principal = setting, principal
        pairing = Pairing if principal else KnownType
        players = pairing(principal or Informed(game.offers), Bystander(), None)
        self.is_quadratic = setting.is_quadratic and (not principal or principal.is_linear)
        self._ahead = Ahead(
            memory_of(game, principal).switches if principal else 0, self.is_quadratic
        )
        self.tilt = min(max(tilt, setting.tilt or 0), TILTS[-1])
        self.noise = noise_for(world, slice(None), self._ahead, None, setting.detail, self.tilt)
        self._players, self._given = players, Packed.of((self.noise, players))
        self._packed: dict[Agent | ActionSearch, Packed] = {}
        self.middle = _first_state(world, players.principal, np.zeros(world.shocks_at_start))
        """The first state, with no shocks."""
        self.between = shocks_between_rounds(world, setting.modes, len(self.middle))
        self.at_start = shocks_at_start(world, setting.modes, len(self.middle))
        self._rooms = threading.local()

    def first_states(self, shocks: Array) -> Array:
        """`[runs, entries]`, from `shocks[runs, shocks_at_start]`."""
        world, types = self.setting.world, len(self.setting.world.start_root)
        states = self.middle + shocks @ np.vstack([x.steps for x in self.at_start[::-1]])
        states[:, :types] = self.middle[:types] + shocks[:, :types] @ world.start_root.T
        for condition, queue in world.game.conditions.apart(np.arange(types, shocks.shape[1])):
            if len(queue):
                states[:, queue] = condition.first_queue(shocks[:, queue].T).T
        return states

    def planner(self, discount: float, ranges: Array) -> Planner:
        """In a quadratic game the search may leave the ranges, as there is only one peak."""
        limits = None if self.is_quadratic else ranges
        setting = self.setting
        search = action_search(setting.game, self._ahead, limits, setting.detail, self.tilt)
        return Planner(search, ranges, setting.columns.for_burden(discount), discount)

    def loaded(self, table: GridTable) -> GridTable:
        """A table for the programs, until the next call. They all read one buffer in place."""
        coefficients = table.spline.coefficients
        if not hasattr(self._rooms, "own"):
            self._rooms.own = aligned_zeros(2 * self.capacity(len(table.to_grid))).view(np.float64)
        self._rooms.own[: len(coefficients)] = coefficients
        return table._replace(spline=table.spline._replace(coefficients=self._rooms.own))

    def capacity(self, axes: int) -> int:
        """The most coefficients that a table may have."""
        columns = self.setting.columns.count * self.setting.modes.count
        least = 32 * FIRST_COUNTS[axes] ** axes
        return columns * min(MOST_COUNT**axes, max(least, 2**22 // columns))

    def actions(
        self, who: Agent | Planner, t: int, states: Array, ahead: GridTable | None
    ) -> Array:
        """`[states, actions]`. In a round of history they are myopic."""
        setting = self.setting
        who = setting.myopic if t < setting.game.clock.history else who
        if isinstance(who, Planner):
            shared = self._pack(who.search), np.int64(t), ahead, who.column, who.discount
            return in_blocks(programs.plan, shared, states, chunk=_chunk(who.search))
        idle = np.zeros((len(states), len(setting.game.names.agent_actions)))
        shocks = np.zeros((len(states), setting.world.shocks_per_round))
        chunk = _chunk(who.search) if isinstance(who, SearchingMyopic) else chunk_for(1)
        return in_blocks(
            programs.act, (self._pack(who),), self._advance(t, states, idle, shocks)[0], chunk=chunk
        )

    def _pack(self, chooser: Agent | ActionSearch) -> Packed:
        if chooser not in self._packed:
            is_agent = isinstance(chooser, Agent)
            self._packed[chooser] = Packed.of(chooser if is_agent else (chooser, self._players))
        return self._packed[chooser]

    def advance(self, t: int, states: Array, actions: Array, shocks: Array) -> tuple[Array, Array]:
        """The next states, and `Played.recorded`."""
        return self._advance(t, states, actions, shocks)[1:]

    def _advance(self, t: int, *rows: Array) -> tuple:
        return in_blocks(programs.advance, (self._given, np.int64(t)), rows)

    def values(
        self,
        who: Agent | Planner,
        t: int,
        states: Array,
        actions: Array,
        ahead: GridTable,
        aversions: Array,
        slides: Array = 0.0,
    ) -> RoundValues:
        """For each state, with each column at one of these risk aversions."""
        columns, is_scored = self.setting.columns, t >= self.setting.game.clock.history
        burdens = np.flatnonzero(columns.aversions)
        discounts = columns.discounts**is_scored
        risks = np.stack([np.full(columns.count, float(is_scored)), discounts, aversions], axis=1)
        found = in_blocks(
            programs.expect,
            (self._given, np.int64(t), ahead, risks[burdens]),
            (states, actions, slides + np.zeros(len(states))),
            columns=columns.count,
            burdens=tuple(burdens.tolist()),
            chunk=chunk_for(2 * columns.count * self.noise.size),
        )
        present = columns.counted(t, found.costs, found.absent, is_present=True)
        staying = is_scored * present + discounts * found.later
        if len(burdens):
            staying[:, burdens] = found.burdens
        if found.absent is None or self.principal is None or not is_scored:
            return RoundValues(staying, present, None, None)
        column = who.column if isinstance(who, Planner) else None
        burden = found.burden if column is None else staying[:, column]
        leaves = burden > columns.most_to_stay(t, column)
        values = np.where(leaves[:, None], columns.after_leaving(t, staying), staying)
        return RoundValues(values, present, columns.counted(t, None, found.absent, False), leaves)

    def work(self, who: Agent | Planner, axes: int) -> float:
        """About how many nanoseconds one state takes. It is counted, so that results repeat."""
        lookup = 4 + 0.6 * 3**axes
        search = who.search if isinstance(who, Planner | SearchingMyopic) else None
        costs, lookups = search.trials() if search else (0, 0)
        lookups = lookups * isinstance(who, Planner) + self.noise.size * self.setting.columns.count
        return 500 + 3 * costs + lookup * lookups


def _chunk(search: ActionSearch) -> int:
    return chunk_for(search.trials()[0] / 4)


@pytree
class Bystander(Agent):
    """Fills the agent's place in a pairing whose actions are chosen elsewhere."""

    def act(self, state: Tree, view: View, key: Array) -> Array:
        raise TypeError("the grid solver chooses the actions")


@compiled()
def _first_state(world: World, principal: Principal, shocks: Array) -> Array:
    return flattened(*first_run(world, principal, shocks)[:2])
