"""One agent's play under one rule, solved on finer and finer grids."""

from collections.abc import Sequence

import numpy as np

from inducement.model.players import Agent
from inducement.numerics.arrays import Array
from inducement.solvers.grid import passes
from inducement.solvers.grid.agent import GridAgent
from inducement.solvers.grid.frames import Frame, frame_around, free_entries
from inducement.solvers.grid.passes import BATCH, Runs, Values
from inducement.solvers.grid.rounds import Planner, Rounds
from inducement.solvers.grid.size import FIRST_COUNTS
from inducement.solvers.grid.tables import Grid, end_to_end
from inducement.spec.errors import UnboundedGainError

_SCOUTING_COUNTS = 1, 17, 9, 7, 5, 5
_GROWTH = 1.0, 2.0, 3.0, 3.5, 4.0, 4.0
"""Of the nodes from one grid to the next, by the number of axes."""
_MOST_COUNT = 512
_MOST_NUMBERS = 2e7
"""In one pass's tables, over all rounds."""
_FIRST_RUNS, _MOST_RUNS = 16 * BATCH, 2048 * BATCH
_STANDARD_ERRORS = 2.5
_MOST_WIDENINGS = 6
_ENDLESS = 1e7
_RARE = 0.002


class PlayDivergesError(ArithmeticError):
    """Play overflows, or reaches a formula that has no value."""


class Play:
    """Each call of `refine` improves `levels`, every column's mean per round, and `errors`."""

    levels: Array
    errors: Array
    values: Values
    runs: Runs

    def __init__(self, rounds: Rounds, who: Agent | Planner, seed: int) -> None:
        self.rounds, self.who, self.seed = rounds, who, seed
        self.free: list[int] = []
        self.work = 0.0
        """Nanoseconds so far, as `Rounds.work` counts them."""
        self.grids: list[Grid] = []
        self._sampling = np.zeros(0)

    def start(self) -> None:
        """Find where play goes, and solve it on two grids, whose difference gives a first error."""
        rounds, who = self.rounds, self.who
        anywhere = passes.pilot(rounds, rounds.setting.myopic, rounds.setting.ranges, self.seed)
        self.free = free_entries(_finite_rows(anywhere), rounds.setting.modes.places)
        if isinstance(who, Planner):
            clouds = self._scouted(anywhere)
        else:
            clouds = passes.pilot(self.rounds, who, None, self.seed)
            _require_finite(*clouds)
        self._solve(self._even_grids(clouds, FIRST_COUNTS), _FIRST_RUNS)
        self._solve(self._finer_grids(), _FIRST_RUNS)

    def refine(self, allowed: Array | None, budget: float) -> bool:
        """Take one step towards these errors. False if it would take too much work or memory."""
        if allowed is None:
            self.start()
            return True
        excess = np.max(self._sampling / np.maximum(0.7 * allowed, 1e-300), initial=0.0)
        runs = len(self.runs.plain) * np.clip(0.7 * min(excess, 9) ** 2, 1, 4)
        runs = min(8 * BATCH * round(runs / (8 * BATCH)), _MOST_RUNS)
        grids, columns = self._finer_grids(), len(allowed)
        sizes = columns * np.array([grid.size for grid in grids])
        if sizes.sum() > _MOST_NUMBERS or sizes.max() > self.rounds.capacity(len(self.free)):
            return False
        for count in (runs, len(self.runs.plain)):
            is_new = count > len(self.runs.plain) or sizes.sum() > columns * self.nodes
            if is_new and self.work + self._work(grids, count) <= budget:
                self._solve(grids, count)
                return True
        return False

    @property
    def plans(self) -> bool:
        return isinstance(self.who, Planner)

    @property
    def nodes(self) -> int:
        return sum(grid.size for grid in self.grids)

    def agent(self) -> GridAgent:
        """The planner, as a player."""
        who, game, principal = self.who, self.rounds.setting.game, self.rounds.principal
        assert isinstance(who, Planner) and principal is not None
        discounts = who.discount * (np.arange(game.clock.rounds) >= game.clock.history)
        return GridAgent(
            who.search, principal, end_to_end(self.values.ahead, who.column), discounts
        )

    def _work(self, grids: Sequence[Grid], runs: int) -> float:
        states = sum(grid.size + runs + 500 for grid in grids)
        return states * self.rounds.work(self.who, len(self.free))

    def _scouted(self, clouds: Sequence[Array]) -> Sequence[Array]:
        """Where a planner goes, from a coarse grid over all the states that any play could reach."""
        while True:
            runs = self._pass(self._even_grids(clouds, _SCOUTING_COUNTS), 4 * BATCH)[1]
            if not (planner := self._widen(runs)):
                return runs.clouds
            clouds = passes.pilot(
                self.rounds, self.rounds.setting.myopic, planner.ranges, self.seed
            )

    def _widen(self, runs: Runs) -> Planner | None:
        """Move any open end of the ranges that play presses against."""
        setting, who = self.rounds.setting, self.who
        pressed = (runs.at_limit > _RARE) & setting.is_open_end
        if not isinstance(who, Planner) or not pressed.any():
            return None
        if (
            np.ptp(who.ranges, axis=0) > 4 ** (_MOST_WIDENINGS - 1) * np.ptp(setting.ranges, axis=0)
        ).any():
            raise _unbounded()
        self.who = self.rounds.planner(who.discount, setting.widened(who.ranges, pressed, 3.0))
        return self.who

    def _pass(self, grids: list[Grid], count: int) -> tuple[Values, Runs]:
        self.work += self._work(grids, count)
        values = passes.backward(self.rounds, self.who, grids)
        if values.farthest > _ENDLESS:
            raise _unbounded()
        runs = passes.forward(self.rounds, self.who, values, count, self.seed)
        _require_finite(runs.plain, runs.corrected, runs.moments[0])
        return values, runs

    def _solve(self, grids: list[Grid], count: int) -> None:
        values, runs = self._pass(grids, count)
        while self._widen(runs):
            frames = self._frames(runs.clouds)
            grids = [_grid_on(x, frame, x.counts) for x, frame in zip(grids, frames, strict=True)]
            values, runs = self._pass(grids, count)
        plain = runs.plain.reshape(-1, BATCH, runs.plain.shape[1]).mean(axis=1)
        spreads = [x.std(axis=0, ddof=1) / len(x) ** 0.5 for x in (plain, runs.corrected)]
        is_plain = spreads[0] < spreads[1] / 2
        levels = np.where(is_plain, plain.mean(axis=0), runs.corrected.mean(axis=0))
        self._sampling = _STANDARD_ERRORS * np.where(is_plain, *spreads)
        self._change = abs(levels - self.levels) if self.grids else np.full(len(levels), np.inf)
        # Neither shows the error of the nodes for the noise and for the actions, which never change.
        floor = self.rounds.noise.accuracy * runs.costs.std(axis=(0, 1))[self.rounds.setting.summed]
        floor += self.rounds.noise.accuracy * runs.plain.std(axis=0) + 1e-9 * abs(levels)
        self.errors = np.hypot(self._change, self._sampling) + floor
        self.levels, self.values, self.runs, self.grids = levels, values, runs, grids

    def _frames(self, clouds: Sequence[Array]) -> list[Frame]:
        if isinstance(self.who, Planner):
            clouds = passes.with_detours(self.rounds, clouds, self.who.ranges, self.seed)
        return [frame_around(cloud, self.free) for cloud in _finite_rows(clouds)]

    def _even_grids(self, clouds: Sequence[Array], counts: Sequence[int]) -> list[Grid]:
        even = np.full(len(self.free), counts[len(self.free)])
        modes, bends = self.rounds.setting.modes, float(self.rounds.is_quadratic)
        return [_grid_on(Grid(x, even, modes, bends), x, even) for x in self._frames(clouds)]

    def _finer_grids(self) -> list[Grid]:
        """More nodes on every axis, and most on those along which the values are roughest."""
        grids, axes, clouds = self.grids, len(self.free), self.runs.clouds
        frames = [grid.frame for grid in grids]
        if np.mean([x.share_outside(y) for x, y in zip(frames, clouds, strict=True)]) > 5 * _RARE:
            frames = self._frames(clouds)
        sizes = self.runs.plain.std(axis=0) + 1e-6 * abs(self.levels)
        rough = (self.values.roughness / np.where(sizes > 0, sizes, np.inf)).sum(axis=2)
        counts = np.array([grid.counts for grid in grids], float).reshape(len(grids), axes)
        is_free = np.array([x.fixed_counts == 0 for x in frames]).reshape(counts.shape)
        wanted = _GROWTH[axes] * counts.prod(axis=1).sum()
        # Along an axis where the values are quadratic, the splines are already exact.
        grows = is_free & (rough > 1e-7)
        for scale in np.geomspace(0.1, 1e4, 200):
            factors = np.where(grows, np.clip(scale * rough**0.4, 1.2, 3.0), 1.0)
            finer = np.minimum(np.ceil(counts * factors), _MOST_COUNT)
            if finer.prod(axis=1).sum() >= wanted:
                break
        return [_grid_on(*each) for each in zip(grids, frames, finer.astype(int), strict=True)]


def _grid_on(like: Grid, frame: Frame, counts: Array) -> Grid:
    counts = np.where(frame.fixed_counts, frame.fixed_counts, np.maximum(counts, 5))
    return like._replace(frame=frame, counts=counts)


def _finite_rows(clouds: Sequence[Array]) -> list[Array]:
    """A random action may lead where play never does, and a formula has no value."""
    clouds = [cloud[(abs(cloud) < 1e150).all(axis=1)] for cloud in clouds]
    if not all(map(len, clouds)):
        raise PlayDivergesError
    return clouds


def _require_finite(*arrays: Array) -> None:
    if not all((abs(each) < 1e150).all() for each in arrays):
        raise PlayDivergesError


def _unbounded() -> UnboundedGainError:
    return UnboundedGainError(
        "the agent's gain has no bound: however far an action is allowed to go, the best play goes "
        "further. Give that action a steeper cost, or bounds under [agent]."
    )
