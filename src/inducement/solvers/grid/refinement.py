"""One agent's play under one rule, solved on finer and finer grids."""

import copy
from collections.abc import Sequence

import numpy as np

from inducement.model.players import Agent
from inducement.model.tilt import TILTS
from inducement.numerics.arrays import Array
from inducement.solvers.grid.agent import GridAgent
from inducement.solvers.grid.fineness import (
    COARSE_COUNTS,
    FIRST_COUNTS,
    SCOUTING_COUNTS,
    even_grid,
    finer_grids,
)
from inducement.solvers.grid.frames import Frame, frame_around, free_entries
from inducement.solvers.grid.passes import Sums, Values, backward, forward, standard_error
from inducement.solvers.grid.paths import Paths, PlayDivergesError, explored, played, with_detours
from inducement.solvers.grid.rounds import Planner, Rounds
from inducement.solvers.grid.setting import BUNDLE
from inducement.solvers.grid.tables import Grid, end_to_end
from inducement.solvers.grid.tails import tails_of
from inducement.spec.errors import InfiniteRiskError, UnboundedGainError

_FIRST_RUNS = 2 * BUNDLE
_COSTLY = 5e8
"""If the first runs or the first grids would take more nanoseconds, a play starts with fewer."""
_STANDARD_ERRORS = 2.5
_WIDENING, _WIDEST = 3.0, 1000
"""An open end moves out by this many widths at once, until the range is this many times wider."""
_ENDLESS = 1e7
_RARE = 0.002
_STRAYS, _MOST_MOVES = 0.01, 8
"""The grids move, at most this often, while they miss this share of a burden's weight."""


class Play:
    """`start`, then each call of `refine`, improves `levels` and `errors`.

    A planner needs the myopic play under the same rule, which must have been started.
    """

    levels: Array
    """Each column's mean per round."""
    errors: Array
    grids: list[Grid]
    values: Values
    paths: Paths
    sums: Sums
    free: list[int]
    """The entries of the state that have an axis."""

    def __init__(self, rounds: Rounds, who: Agent | Planner, myopic: "Play | None" = None) -> None:
        self.rounds, self.setting, self.who, self.myopic = rounds, rounds.setting, who, myopic
        self.work = 0.0
        """Nanoseconds so far, as `Rounds.work` counts them."""
        self.grids = []
        self.needs: set[int] = set()
        """The columns of the burdens that some figure rests on."""
        self._aversions = self.setting.columns.aversions * (rounds.principal is not None)
        self._tails: list[list[Array]] = []
        self._is_out_of_reach = False
        self._changes: list[Array] = []

    @property
    def plans(self) -> bool:
        return isinstance(self.who, Planner)

    @property
    def nodes(self) -> int:
        return sum(grid.size for grid in self.grids)

    @property
    def variation(self) -> Array:
        """For each column, its cost's standard deviation within a round."""
        columns = self.setting.columns
        return columns.spread(np.sqrt(self.paths.variance.mean(axis=0))[-columns.costs :])

    @property
    def is_infinite(self) -> Array:
        """For each column, whether it is a certainty equivalent that is not finite."""
        return self.values.aversions < self.setting.columns.aversions

    def start(self) -> None:
        """Find where play goes, and solve it on two grids, whose difference gives a first error."""
        myopic = self.myopic
        self.free = myopic.free if myopic else []
        runs = _FIRST_RUNS // (2 if self._work([], _FIRST_RUNS) > _COSTLY else 1)
        if myopic is None:
            self.paths = played(self.rounds, self.who, runs)
            self._anywhere = explored(self.rounds, self.paths, self.setting.ranges)
            self.free = free_entries(self._anywhere, self.setting.modes.places)
        else:
            self._scout(myopic)
        frames = self._frames(self._clouds())
        grids = self._even_grids(frames, FIRST_COUNTS)
        if self._work(grids, 0) > _COSTLY:
            grids = self._even_grids(frames, COARSE_COUNTS)
        self._solve(grids, runs // 2)
        self._solve(self._finer_grids(), runs)

    def refine(self, allowed: Array, budget: float, numbers: float) -> bool:
        """Take one step towards these errors. False if no step can help, or is affordable.

        `budget` limits the work in all, and `numbers` the size of the tables and of the paths.
        """
        if (self.errors - self._floor <= np.maximum(allowed - self._floor, self._floor / 4)).all():
            return False
        excess = np.max(self._sampling / np.maximum(0.7 * allowed, 1e-300))
        wanted = self.sums.runs * np.clip(0.7 * min(excess, 9) ** 2, 1, 4)
        room = numbers / (self.paths.states[:, 0].size + self.paths.actions[:, 0].size)
        runs = max(BUNDLE * round(min(wanted, room) / BUNDLE), self.sums.runs)
        finer = self._finer_grids()
        sizes = len(allowed) * np.array([grid.size for grid in finer])
        fits = sizes.sum() <= numbers and sizes.max() <= self.rounds.capacity(len(self.free))
        if fits and sizes.sum() > len(allowed) * self.nodes:
            for count in (runs, self.sums.runs):
                if self.work + self._work(finer, count) <= budget:
                    self._solve(finer, count)
                    return True
        if excess <= 1 or runs == self.sums.runs or self.work + self._work([], runs) > budget:
            return False
        self.work += self._work([], runs)
        self._measure(runs, is_new=False)
        return True

    def agent(self) -> GridAgent:
        """The planner, as a player."""
        who, clock, principal = self.who, self.setting.game.clock, self.rounds.principal
        assert isinstance(who, Planner) and principal is not None
        discounts = who.discount * (np.arange(clock.rounds) >= clock.history)
        tables = end_to_end(self.values.ahead, who.column)
        limits = np.full(clock.rounds, np.inf)
        for t in range(clock.history, clock.rounds) if self.setting.game.leaves_any_round else ():
            limits[t] = self.setting.columns.most_to_stay(t, who.column)
        return GridAgent(who.search, principal, tables, discounts, limits)

    def _work(self, grids: Sequence[Grid], runs: int) -> float:
        states = sum(grid.size for grid in grids) + self.setting.game.clock.rounds * runs
        return states * self.rounds.work(self.who, len(self.free))

    def _scout(self, myopic: "Play") -> None:
        """Play from a coarse grid over all the states that any play could reach."""
        self._scout_over(myopic._anywhere)
        planner = self._widen() or self._look_further(myopic)
        while planner:
            self._scout_over(explored(self.rounds, myopic.paths, planner.ranges))
            planner = self._widen()

    def _scout_over(self, clouds: Sequence[Array]) -> None:
        self._backward(self._even_grids(self._frames(clouds), SCOUTING_COUNTS), BUNDLE // 2)
        self.paths = played(self.rounds, self.who, BUNDLE // 2, self.values.ahead)

    def _look_further(self, myopic: "Play") -> Planner | None:
        """Stretch a planner's ranges to any better peak that lies beyond an open end.

        The ranges come from one round's costs. An action that only later rounds repay can lie far
        outside them, with no play pressing towards it.
        """
        setting, who, ends = self.setting, self.who, self.setting.is_open_end
        if not isinstance(who, Planner) or self.rounds.is_quadratic or not ends.any():
            return None
        probe, wide = copy.copy(self), setting.widened(who.ranges, ends, _WIDENING)
        probe.who = self.rounds.planner(who.discount, wide)
        try:
            probe._scout_over(explored(self.rounds, myopic.paths, wide))
        except PlayDivergesError:
            return None
        self.work, actions = probe.work, probe.paths.actions[setting.game.clock.history :]
        is_beyond = ((actions < who.ranges[0]) | (actions > who.ranges[1])).any(axis=(0, 2))
        if is_beyond.mean() <= _STRAYS:
            return None
        reached = np.vstack([*actions, who.ranges])
        ranges = setting.widened(np.array([reached.min(axis=0), reached.max(axis=0)]), ends, 0.25)
        self.who = self.rounds.planner(who.discount, ranges)
        return self.who

    def _widen(self) -> Planner | None:
        """Move any open end of a planner's ranges that play presses against."""
        setting, who = self.setting, self.who
        if not isinstance(who, Planner) or self.rounds.is_quadratic:
            return None
        widths, actions = (
            np.ptp(who.ranges, axis=0),
            self.paths.actions[setting.game.clock.history :],
        )
        shares = (abs(actions[:, :, None] - who.ranges) <= 1e-6 * widths).mean(axis=1)
        pressed = (shares.max(axis=0) > _RARE) & setting.is_open_end
        if not pressed.any():
            return None
        if (widths > _WIDEST * np.ptp(setting.ranges, axis=0)).any():
            raise _unbounded()
        self.who = self.rounds.planner(
            who.discount, setting.widened(who.ranges, pressed, _WIDENING)
        )
        return self.who

    def _backward(self, grids: list[Grid], runs: int) -> None:
        self.work += self._work(grids, runs)
        self.grids, self.values = grids, backward(self.rounds, self.who, grids, self._aversions)
        self._aversions = self.values.aversions
        if self.values.farthest > _ENDLESS:
            raise _unbounded()

    def _solve(self, grids: list[Grid], runs: int) -> None:
        self._backward(grids, runs)
        for _ in range(_MOST_MOVES):
            if not self._follow_tails():
                break
            self._backward(self._moved_grids(), 0)
        else:
            self._is_out_of_reach = True
        self._measure(runs, is_new=True)

    def _follow_tails(self) -> bool:
        """Make room for the runs that the burdens rest on. False if there is enough."""
        rounds, who = self.rounds, self.who
        needs = [x for x in sorted(self.needs) if self._aversions[x] and not rounds.is_quadratic]
        found = {x: tails_of(rounds, who, self.values, x) for x in needs}
        if infinite := [x for x, tails in found.items() if tails.is_infinite]:
            if self.plans:
                raise InfiniteRiskError
            self._aversions = self._aversions * ~np.isin(np.arange(len(self._aversions)), infinite)
            self._tails = []
            return True
        tilt = max([self.setting.tilt or 0, *(tails.tilt for tails in found.values())])
        if min(tilt, TILTS[-1]) > rounds.tilt:
            self.rounds = Rounds(self.setting, rounds.principal, tilt)
            if isinstance(who, Planner):
                self.who = self.rounds.planner(who.discount, who.ranges)
        self._is_out_of_reach = tilt > self.rounds.noise.tilt and not rounds.is_quadratic
        strays = [x.clouds for x in found.values() if self._share_outside(x.clouds) > _STRAYS]
        self._tails += strays
        return bool(strays) or self.rounds is not rounds

    def _share_outside(self, clouds: Sequence[Array]) -> float:
        pairs = zip(self.grids, clouds, strict=True)
        return float(np.mean([grid.frame.share_outside(cloud) for grid, cloud in pairs]))

    def _moved_grids(self) -> list[Grid]:
        pairs = zip(self.grids, self._frames(self._clouds()), strict=True)
        return [grid.moved_to(frame) for grid, frame in pairs]

    def _measure(self, runs: int, *, is_new: bool) -> None:
        """Play forward. If the grids are new, their error is taken to be the change they make."""
        if self.plans or runs > self.paths.runs:
            self.paths = played(self.rounds, self.who, runs, self.values.ahead)
        if self._widen():
            self._solve(self._moved_grids(), runs)
            return
        last = getattr(self, "sums", None)
        sums = forward(self.rounds, self.who, self.values, self.paths, runs)
        batches = sums.by_batch()
        if is_new and last:
            # On the same draws, so that the change is the grids' and not chance's.
            change = batches[: len(last.corrected)] - last.by_batch(sums)
            self._changes.append(abs(change.mean(axis=0)))
        self.sums, self.levels = sums, batches.mean(axis=0)
        self._sampling = _STANDARD_ERRORS * standard_error(batches)
        # Neither of those shows the error of the nodes for noise, which are never refined.
        self._floor = self.rounds.noise.accuracy * self.variation
        self._floor += 1e-9 * abs(self.levels)
        if self._is_out_of_reach:  # No digit is sure, of a burden or of the play that it leads to.
            moves_play = self.plans or (self.setting.tilt or 0) > self.rounds.noise.tilt
            self._floor += ((self._aversions > 0) | moves_play) * (
                abs(self.levels) + self.variation
            )
        self.errors = np.hypot(_remaining(self._changes), self._sampling)
        self.errors += self._floor + sums.disagreement()

    def _clouds(self) -> Sequence[Array]:
        clouds = self.paths.clouds
        if isinstance(self.who, Planner):
            clouds = with_detours(self.rounds, self.paths, self.who.ranges)
        return [np.vstack(each) for each in zip(clouds, *self._tails, strict=True)]

    def _frames(self, clouds: Sequence[Array]) -> list[Frame]:
        return [frame_around(cloud, self.free) for cloud in clouds]

    def _even_grids(self, frames: Sequence[Frame], counts: Sequence[int]) -> list[Grid]:
        modes, is_quadratic = self.setting.modes, self.rounds.is_quadratic
        return [even_grid(frame, counts, modes, is_quadratic) for frame in frames]

    def _finer_grids(self) -> list[Grid]:
        """The frames move only if play has left them, or now needs far less room."""
        frames = [grid.frame for grid in self.grids]
        if self.plans:
            clouds = self._clouds()
            fresh = self._frames(clouds)
            saved = [x.log_volume - y.log_volume for x, y in zip(frames, fresh, strict=True)]
            if self._share_outside(clouds) > 2 * _RARE or np.mean(saved) > 0.7:
                frames = fresh
        sizes = self.sums.plain.std(axis=0) + 1e-6 * abs(self.levels)
        roughness = (self.values.roughness / np.where(sizes > 0, sizes, np.inf)).sum(axis=2)
        return finer_grids(self.grids, frames, roughness)


def _remaining(changes: Sequence[Array]) -> Array:
    """The last grid's error, from the change that each grid made.

    The last change is about the error of the grid before, so half of it is enough once the changes
    are falling fast. It may also be small by luck, which the change before it guards against.
    """
    if len(changes) < 2:
        return changes[0] if changes else np.inf
    before, last = changes[-2:]
    return np.maximum(np.where(before > 3 * last, last / 2, last), before / 20)


def _unbounded() -> UnboundedGainError:
    return UnboundedGainError(
        "the agent's gain has no bound: however far an action is allowed to go, the best play goes "
        "further. Give that action a steeper cost, or bounds under [agent]."
    )
