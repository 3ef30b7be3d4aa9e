"""Fitted value iteration.

Each pass plays runs forwards with random pushes, then solves backwards on the states it reached:

    W_t(s, a) ≈ δ·E V_{t+1}(s′),      a_t(s) = argmin_a E c(s, a) + W_t(s, a),
    V_t(s)    ≈ E c(s, a_t(s)) + δ·E V_{t+1}(s′).

No choice depends on what the agent cannot change. So W is fitted only to differences between
actions in one state, and V to differences between runs that share their types and conditions.

With risk aversion, `c + δ·V` is a certainty equivalent. With leaving, V is at most the outside cost
of the remaining rounds. Either makes the rest of V matter, and a further network is fitted to it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from inducement.model.conditions import Cycle
from inducement.model.game import Game
from inducement.model.quick_action import action_limits
from inducement.numerics.arrays import Array
from inducement.solvers.search.planning.network import Axes, Effort, Network, fitted, flat_network
from inducement.solvers.search.planning.planner import RoundPlan
from inducement.solvers.search.planning.reach import Reach
from inducement.solvers.search.planning.rehearsal import Rehearsal, Rehearsed, States
from inducement.solvers.search.planning.values import LearnedValue, Level, fitted_value
from inducement.solvers.search.scoring import needs_levels

_GROUP = 4
"""Runs that share their types and conditions; also the actions tried in one state."""
_STEPS_PER_PASS = 400
"""Of each network's fit, over all rounds."""
_MOST_STEPS = 25
_CAUTION = 2.0
"""The first `Effort.caution`."""
_MOST_PLANNED = 256
_LAST_PLANNED = 96
_OFTEN = 0.03
"""A reach that holds the agent back in this share of a round's states is too short."""


def _period(game: Game) -> int:
    """A number of rounds after which the game's cycles, and most calendars, repeat."""
    cycles = [len(each.values) for each in game.conditions.each if isinstance(each, Cycle)]
    periods = (math.lcm(12, *cycles), math.lcm(*cycles))
    return next((each for each in periods if each <= _LAST_PLANNED), max([*cycles, 12]))


def planned_rounds(game: Game) -> set[int]:
    """The rounds that get a plan of their own. Any other follows the plan of one period later."""
    first, stop, period = game.clock.history, game.clock.rounds, _period(game)
    ending = max(_LAST_PLANNED, period + 1)
    blocks = max((_MOST_PLANNED - ending) // period, 1)
    middle = (game.horizon - ending) // period
    if middle <= blocks:
        return set(range(first, stop))
    # The blocks crowd towards the start, where a rule learns fastest.
    starts = np.arange(blocks) + np.geomspace(1, middle - blocks + 1, blocks).astype(int) - 1
    rounds = first + period * starts[:, None] + np.arange(period)
    return {*rounds.ravel().tolist(), *range(stop - ending, stop)}


class _ValueFit(NamedTuple):
    plan: RoundPlan
    value: LearnedValue


class ValueIteration:
    """A plan for each round, which is myopic until the first pass."""

    def __init__(self, rehearsal: Rehearsal, reach: Reach, random: np.random.Generator) -> None:
        self.rehearsal, self.random, self.groups = rehearsal, random, rehearsal.size // _GROUP
        self.clock, self.planned = rehearsal.game.clock, planned_rounds(rehearsal.game)
        self.lowest, self.highest = action_limits(rehearsal.game)
        self.probed, self.reach, self.caution = reach, reach.furthest, _CAUTION
        self.moved = np.zeros_like(self.reach)
        """A bound on how far the passes so far have moved each action."""
        self.is_cramped = np.zeros(len(self.reach), bool)
        """Whether the last pass would have moved it further."""
        inputs = len(rehearsal.myopic.centre) - 1
        level = Level.flat(inputs) if needs_levels(rehearsal.game) else None
        nothing = LearnedValue(flat_network(inputs), level, np.float64(np.inf))
        self.fits = [_ValueFit(rehearsal.myopic, nothing)] * self.clock.rounds

    @property
    def plans(self) -> list[RoundPlan]:
        return [fit.plan for fit in self.fits]

    def improve(self, boldness: float) -> None:
        """One pass, in which most actions tried are within `boldness` × the reach of the plan's.

        The reach is then fitted to what the agent did with it.
        """
        self._before, self.boldness = (list(self.fits), self.reach, self.moved), boldness
        seed, pushes = self.random.integers(2**62), self._exploration()
        played = self.rehearsal.played(self.plans, seed, pushes, self.groups, share_noise=False)
        reached = {t: each for t, each in enumerate(played) if t in self.planned}
        moves, period = [], _period(self.rehearsal.game)
        for t in reversed(range(self.clock.history, self.clock.rounds)):
            if t in reached:
                states, step = reached.pop(t)
                self.fits[t], actions = self._solved(t, states, step)
                plan, move = self.fits[t].plan, np.nan_to_num(abs(actions - step.best))
                at_edge = abs(actions - plan.middle(step.features)) > 0.9 * plan.width
                is_held = at_edge & (actions > self.lowest) & (actions < self.highest)
                share_held = (is_held & (move > self.reach / 2)).mean(axis=0)
                moves.append([np.quantile(move, 0.995, axis=0), share_held])
            else:
                self.fits[t] = self.fits[t + period]
        furthest, share_held = np.max(moves, axis=0)
        span = self.highest - self.lowest
        self.moved = self.moved + furthest
        growth = np.where(self.is_cramped, 16, 4)
        self.is_cramped = (share_held > _OFTEN) & (self.reach < span)
        wanted = np.clip(2 * self.moved, self.reach / 2, self.reach)
        self.reach = np.clip(
            np.where(self.is_cramped, growth * self.reach, wanted), self.probed.least, span
        )

    def retreat(self) -> None:
        """Undo the last pass. The next will stay closer to the plans, and fit smoother networks."""
        self.fits, reach, self.moved = self._before
        self.reach = np.maximum(np.minimum(reach / 3, 2 * self.probed.usual), self.probed.least)
        self.caution *= 4
        self.is_cramped = np.zeros_like(self.is_cramped)

    def _solved(self, t: int, states: States, step: Rehearsed) -> tuple[_ValueFit, Array]:
        """Round t's W and V, given the next round's; and the new action in each state."""
        rehearsal, before = self.rehearsal, self.fits[t]
        # The last rounds differ most from one another, and start from no earlier fit.
        steps = max(_STEPS_PER_PASS // len(self.planned), _MOST_STEPS // (self.clock.rounds - t))
        effort = Effort(int(np.clip(steps, 2, _MOST_STEPS)), self.caution)
        plan, labels, starts = rehearsal.myopic, step.best_cost, [before.value]
        if t + 1 < self.clock.rounds:
            later = self.fits[t + 1]
            networks = [later.plan.network, before.plan.network]
            plan = self._plan(states, step, later.value, networks, effort)
            step, draws = (
                rehearsal.replayed(plan, states),
                rehearsal.draws(self.random, self.groups),
            )
            values = rehearsal.next_values(later.value, states, step.best, draws)[1]
            labels, starts = step.best_cost + values, [later.value, *starts]
            if levels := [each.plan.staying for each in (later, before) if each.plan.staying]:
                beyond = values - rehearsal.discount * later.value.ceiling
                staying = Level.of(levels, step.features, beyond, effort, self.random)
                plan = plan._replace(staying=staying)
        if t == self.clock.history:
            return _ValueFit(plan, before.value), step.best
        inputs, labels = step.features.reshape(_GROUP, self.groups, -1), labels.reshape(_GROUP, -1)
        value = fitted_value(starts, inputs, labels, self._cost_of_leaving(t), effort, self.random)
        return _ValueFit(plan, value), step.best

    def _cost_of_leaving(self, t: int) -> Array:
        """The outside cost of round t, and of the rounds that the next one's fit looks ahead to."""
        game = self.rehearsal.game
        if not game.leaves_any_round:
            return np.float64(np.inf)
        later = self.fits[t + 1].value.ceiling if t + 1 < self.clock.rounds else 0.0
        return np.float64(self.rehearsal.discount * later) + np.float64(game.outside_cost)

    def _exploration(self) -> Callable[[int], Array]:
        """Pushes of many sizes. Some last a round, and some until the memory is full of them."""
        random, shape = self.random, self.rehearsal.no_pushes.shape

        def by_run(*options: float) -> Array:
            return random.choice(options, (shape[0], 1))

        sizes = self.reach * self.boldness * by_run(1, 1, 0.4, 0.15)
        renewal, share, wild = by_run(1, 0.3, 0.08, 0), by_run(1, 1, 0.5, 0.2), by_run(0, 0.2)
        pushes = np.zeros(shape)

        def in_round(t: int) -> Array:
            nonlocal pushes
            fresh = sizes * random.uniform(-1, 1, shape) * (random.random(shape) < share)
            is_renewed = (random.random(shape) < renewal) | (t == self.clock.history)
            pushes = np.where(is_renewed, fresh, pushes)
            anything = self.reach * random.uniform(-1, 1, shape)
            return np.where(random.random(wild.shape) < wild, anything, pushes)

        return in_round

    def _plan(
        self,
        states: States,
        step: Rehearsed,
        value: LearnedValue,
        starts: list[Network],
        effort: Effort,
    ) -> RoundPlan:
        """Fit W, to a few actions in each of half of the states."""
        random, known, size = self.random, step.features, self.rehearsal.size
        is_sound = np.isfinite(step.best).all(axis=1)
        axes, usual = Axes.of(known[is_sound]), step.best[is_sound]
        slopes = axes.forward @ (axes.whitened(known[is_sound]).T @ usual / len(usual))
        middle = usual.mean(axis=0) + (known - axes.centre) @ slopes
        width = abs(step.best - middle)[is_sound].max(axis=0) + self.reach
        low, high = (
            np.maximum(middle - width, self.lowest),
            np.minimum(middle + width, self.highest),
        )
        is_near = np.arange(size)[:, None] // self.groups < (2 if self.boldness > 0.5 else 3)
        inputs, labels = [], []
        for chosen in random.permutation(size)[: size // 2].reshape(2, -1):
            rows = np.tile(chosen, _GROUP)
            shape = (size, len(width))
            spread = self.reach * self.boldness * np.exp(random.uniform(-3, 0, (size, 1)))
            near = step.best[rows] + spread * random.uniform(-1, 1, shape)
            # Past a bound means at it, where the best action often is.
            anywhere = low[rows] + (high - low)[rows] * random.uniform(-0.05, 1.05, shape)
            actions = np.where(is_near, near, anywhere)
            runs, seeds = jax.tree.map(lambda leaf, rows=rows: leaf[rows], states[1:])
            actions, values = self.rehearsal.next_values(
                value,
                States(states.t, runs, seeds),
                actions,
                self.rehearsal.draws(random, self.groups),
            )
            inputs.append(np.hstack([known[rows], actions]).reshape(_GROUP, self.groups, -1))
            labels.append(values.reshape(_GROUP, -1))
        network = fitted(starts, np.hstack(inputs), np.hstack(labels), effort, random)
        level = usual.mean(axis=0) + (network.centre[: len(slopes)] - axes.centre) @ slopes
        return RoundPlan(network, np.vstack([level, slopes]), width, self.rehearsal.myopic.staying)
