"""One cohort's grids and windows, and its agents' likelihood in any game."""

import dataclasses
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, NamedTuple

import jax
import numpy as np

from inducement.fitting.general.cohorts import Cohort, in_offer
from inducement.fitting.general.coordinates import with_scaled_costs
from inducement.fitting.general.filtering import (
    BLOCK,
    Departures,
    Filtered,
    filtered,
    filtered_with_scores,
)
from inducement.fitting.general.layout import Layout, layout_for, share_outside
from inducement.fitting.general.policy import PolicyTable, policy_table
from inducement.fitting.general.population import PopulationShape, Windows, nodes_in
from inducement.model.action_ranges import open_ends
from inducement.model.best_action import default_ranges
from inducement.model.game import Game
from inducement.numerics.arrays import Array, Tree
from inducement.numerics.programs import Packed
from inducement.solvers.grid.peaks import PeakSolver, chooses_once, peak_solver, plain_world
from inducement.solvers.grid.setting import Setting
from inducement.solvers.grid.tables import GridTable
from inducement.spec.errors import UnboundedGainError

_NOISE_MARGIN = 0.85
"""The nodes for noise suit this share of the present sd, and are made anew below its cube."""
_STRAYS = 0.01
_MOST_WIDENINGS, _KEPT = 6, 12


class Agents(NamedTuple):
    """Who the agents are taken to be."""

    game: Game
    discount: float
    cost_factor: float
    shape: PopulationShape
    adjustments: Departures
    fineness: Array
    """Of the grids on which their plans are found, for each entry of the state."""


class _Policy(NamedTuple):
    table: PolicyTable
    deters: dict[int, GridTable]
    pressed: Array
    """`[2, actions]`: the share of the nodes at which an action is at each end of its range."""


class _FilterPass(NamedTuple):
    found: Filtered
    weights: Array
    scores: Departures | None = None
    by_weight: Array | None = None


class _Recent:
    """The last few results by key. Threads that want the same one wait for the first to make it."""

    def __init__(self) -> None:
        self._lock, self._entries = threading.Lock(), dict[Hashable, tuple[Any, list[Any]]]()

    def get(self, key: Hashable, make: Callable[[], Any], serves: Callable[[Any], bool]) -> Any:
        with self._lock:
            lock, held = self._entries[key] = self._entries.pop(key, (threading.Lock(), []))
            for old in list(self._entries)[:-_KEPT]:
                del self._entries[old]
        with lock:
            if not (held and serves(held[0])):
                held[:] = [make()]
            return held[0]


class CohortModel:
    """`prepare` lays out the grids. The agents are chosen by `use`, and their windows by `move`."""

    solver: PeakSolver
    layout: Layout

    def __init__(
        self, whole: Cohort, windows: Windows, rounds: range, kind: "PlayKind", least_scale: float
    ) -> None:
        self.whole, self.all_windows, self.rounds, self.kind = whole, windows, rounds, kind
        self.cohort, self.windows = whole, windows
        self.carries, self._least_scale = whole.carries, least_scale
        self._policies, self._runs = _Recent(), _Recent()
        self._pressed, self._widenings = np.zeros(()), 0

    def use(self, agents: int) -> None:
        """Read only the first agents."""
        ends = self.all_windows.ends.copy()
        ends[:, : len(self.cohort.places)] = self.windows.ends
        self.all_windows = self.windows._replace(ends=ends)
        arrays = jax.tree.map(lambda x: x[:agents], self.whole[-3:])
        self.cohort = Cohort(*self.whole[:-3], *arrays)
        self.move(self.windows._replace(ends=ends[:, :agents]))

    @property
    def work(self) -> float:
        """About how many nanoseconds a planner's pass takes at a fineness of 1."""
        solver = self.solver
        costs, lookups = (solver.planning or solver.search).trials()
        grids = self.layout.grids(solver.search.world.game, 1.0, solver.is_quadratic).values()
        each = 3 * costs + (4 + 1.5 * 3 ** len(self.layout.free)) * lookups * solver.looks_ahead
        return each * sum(grid.size for grid in grids)

    def move(self, windows: Windows) -> None:
        self.windows, self._runs = windows, _Recent()

    def prepare(self, game: Game, *, anew: bool = False) -> None:
        """Make sure that the search for actions and the grids suit a game."""
        game, earlier = self._played(game, 1.0, self._least_scale), getattr(self, "layout", None)
        changed = self._renew_solver(game)
        strays = share_outside(earlier, game, self.cohort, self.windows) if earlier else 1.0
        if not (anew or changed or strays > _STRAYS):
            return
        game = dataclasses.replace(
            game,
            noise_covariance=game.noise_covariance
            * (self.cohort.noise_scale / self._least_scale) ** 2,
        )
        self.layout = layout_for(self.solver, game, self.cohort, self.windows, self.rounds, earlier)
        self._policies, self._runs = _Recent(), _Recent()

    def run(self, agents: Agents, with_scores: bool = False) -> tuple[Filtered, Departures | None]:
        """The filter's results for each agent, and if asked for, their scores."""
        key, policy = self._policy(agents)
        nodes = nodes_in(self.windows, agents.game, self.cohort, agents.shape, policy.deters)

        def make() -> _FilterPass:
            if not with_scores:
                return _FilterPass(
                    self._filter(filtered, agents, policy, self.cohort.rows, nodes), nodes.weights
                )
            found, *scores = self._filter(
                filtered_with_scores, agents, policy, self.cohort.rows, nodes
            )
            return _FilterPass(found, nodes.weights, *scores)

        def serves(run: _FilterPass) -> bool:
            if np.array_equal(run.weights, nodes.weights):
                return run.scores is not None or not with_scores
            return (
                run.scores is not None
                and not with_scores
                and abs(run.weights - nodes.weights).sum(1).max() < 0.1
            )

        moves = agents.game.types.persistence != 1
        centre = agents.game.types.first_deviation.mean * (
            moves | (agents.adjustments.persistence != 0)
        )
        run = self._runs.get((key, _bytes_of((agents.adjustments, centre))), make, serves)
        if run.weights is nodes.weights or run.by_weight is None:
            return run.found, run.scores
        # The likelihood is linear in the first weights, so new ones need no new run.
        terms = run.found.log_likelihoods.copy()
        terms[:, 0] += np.log1p((run.by_weight * (nodes.weights - run.weights)).sum(axis=1))
        return run.found._replace(log_likelihoods=terms), run.scores

    def compiler(self, agents: Agents) -> Callable[[], object]:
        """A job that compiles the program for scores, and that another thread can run."""
        policy, rows = self._policy(agents)[1], self.cohort.rows
        nodes = nodes_in(self.windows, agents.game, self.cohort, agents.shape, policy.deters)
        few = jax.tree.map(lambda x: x[:1], (rows, nodes))
        return lambda: self._filter(filtered_with_scores, agents, policy, *few)

    def predictions(self, agents: Agents, windows: Windows) -> Filtered:
        """With each signal's one-step prediction, from these windows."""
        policy = self._policy(agents)[1]
        nodes = nodes_in(windows, agents.game, self.cohort, agents.shape, policy.deters)
        return self._filter(filtered, agents, policy, self.cohort.rows, nodes, predicts=True)

    def _played(self, game: Game, cost_factor: float, noise_scale: float) -> Game:
        """The game that this cohort's agents plan in."""
        game = in_offer(game, self.cohort)
        game = with_scaled_costs(game, cost_factor) if self.kind.scales_costs else game
        return dataclasses.replace(game, noise_covariance=game.noise_covariance * noise_scale**2)

    def _ranges(self, game: Game) -> Array:
        """Where to look for the actions. An open end moves once play nears it, or is far inside."""
        solver, is_open = getattr(self, "solver", None), open_ends(game)
        if solver is None:
            return Setting.widened(default_ranges(game), is_open, 0.25)
        ranges, pressed = solver.ranges, is_open & (self._pressed > _STRAYS)
        if solver.is_quadratic or not is_open.any():
            return ranges
        if pressed.any() and self._widenings < _MOST_WIDENINGS:
            self._widenings += 1
            return Setting.widened(ranges, pressed, 1.0)
        with suppress(UnboundedGainError):
            wanted = Setting.widened(default_ranges(game), is_open, 0.25)
            is_loose = (
                not self._widenings and (np.ptp(ranges, axis=0) > 4 * np.ptp(wanted, axis=0)).any()
            )
            if (
                is_loose
                or (
                    is_open & (abs(wanted - ranges.mean(axis=0)) > 0.8 * np.ptp(ranges, axis=0))
                ).any()
            ):
                return wanted
        return ranges

    def _renew_solver(self, game: Game) -> bool:
        """For the first time, or if the noise has shrunk or the actions' ranges have moved."""
        solver, ranges = getattr(self, "solver", None), self._ranges(game)
        if solver is not None and ranges is solver.ranges:
            suited = solver.search.world.game.noise_covariance.diagonal() * _NOISE_MARGIN**4
            if (game.noise_covariance.diagonal() >= suited).all():
                return False
        quiet = dataclasses.replace(game, noise_covariance=game.noise_covariance * _NOISE_MARGIN**2)
        kind, principal = self.kind, self.cohort.principal
        self.solver = peak_solver(quiet, principal, ranges, kind.looks_ahead, kind.is_quadratic)
        self._pressed = np.zeros(())
        return True

    def _policy(self, agents: Agents) -> tuple[Hashable, _Policy]:
        game = self._played(agents.game, agents.cost_factor, self.cohort.noise_scale)
        # The agent's plans do not depend on what other agents are like.
        types = dataclasses.replace(game.types, population=game.types.gaussian_prior)
        game, rounds = dataclasses.replace(game, types=types), len(agents.adjustments.log_noise)

        def make() -> _Policy:
            grids = self.layout.grids(game, agents.fineness, self.solver.is_quadratic)
            if not agents.discount and not chooses_once(game):
                grids = {t: grid for t, grid in grids.items() if t < rounds}
            solved, ranges = self.solver.backward(game, agents.discount, grids), self.solver.ranges
            widths = np.ptp(ranges, axis=0).clip(1e-300)
            best = np.vstack([each.peaks.actions[:, 0] for each in solved.values()])
            pressed = (abs(best[:, None] - ranges) <= 1e-6 * widths).mean(axis=0)
            deters = {t: each.deters for t, each in solved.items() if each.deters}
            return _Policy(
                policy_table(grids, solved, rounds, widths, game.leaves_any_round), deters, pressed
            )

        key = agents.discount, _bytes_of((agents.fineness, game))
        policy = self._policies.get(key, make, lambda _: True)
        self._pressed = policy.pressed
        return key, policy

    def _filter(
        self,
        program: Callable,
        agents: Agents,
        policy: _Policy,
        rows: Tree,
        nodes: Tree,
        **options: bool,
    ) -> Tree:
        world = plain_world(in_offer(agents.game, self.cohort))
        given, count, parts = (
            Packed.of((world, self.solver.players, agents.adjustments)),
            len(nodes.weights),
            [],
        )
        for start in range(0, count, BLOCK):
            block = np.minimum(np.arange(start, start + BLOCK), count - 1)
            own = jax.tree.map(lambda x: x[block], (rows, nodes))  # noqa: B023
            parts.append(program(given, policy.table, *own, carries=self.carries, **options))
        return jax.tree.map(lambda *each: np.concatenate(each)[:count], *parts)


class PlayKind(NamedTuple):
    """What the programs of a fit must be able to do."""

    looks_ahead: bool
    is_quadratic: bool
    scales_costs: bool


def _bytes_of(tree: Tree) -> bytes:
    return b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(tree))
