"""Searching for the weights of the best feedback.

Weights are piecewise linear in time. They are tuned by gradient where the rule has derivatives and
by evolution where it has none. The winner is chosen on fresh runs, with myopic play in the field.
"""

import dataclasses
import itertools
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import NamedTuple

import numpy as np

from inducement.model.game import Game
from inducement.model.players import Principal
from inducement.model.round import Pairing, world_of
from inducement.model.round_burden import round_burden
from inducement.numerics.arrays import Array
from inducement.numerics.machine import one_blas_thread, require_memory
from inducement.simulate.blocks import Place
from inducement.simulate.draws import Draws, aligned_zeros
from inducement.solvers.search.feedback.family import Manipulator
from inducement.solvers.search.feedback.trials import (
    Batch,
    Contest,
    Knots,
    cost_gradient,
    costs_to_go,
    tried,
)
from inducement.solvers.search.scoring import assured
from inducement.spec.errors import UnboundedGainError

_FIRST_STREAM = 2**31
"""The streams of an audit's own runs have lower numbers, so it scores on draws not seen here."""
_ALL_ROUNDS = 64
"""Up to this horizon, the gradient tunes every round separately."""
_MIRRORED = (1, -1)
_ITERATIONS = 80
_STEPS_PER_TILT = 8
_GENERATIONS = 30
_BOLD_STEPS = (-3.0, -1.5, -0.6, 0.6, 1.5, 3.0)
_MOST_SCREENED = 192
_SCREENED_TOGETHER = 8
_RUNAWAY = 1e7
"""A gain of this many times the stake has not stopped growing."""


class _FeedbackWeights(NamedTuple):
    """Weights by knot, action and feature, and the round of each knot."""

    rounds: Array
    values: Array


def tuned(
    agent: Manipulator,
    game: Game,
    principal: Principal,
    discount: float,
    seed: int,
    *,
    is_closed_form: bool = False,
) -> Manipulator | None:
    """The agent, with the best weights found; or None if none beat myopic play.

    A myopic action that is not in closed form has no derivative, and is afforded fewer runs.
    Raises `UnboundedGainError` if the gain grows without end.
    """
    contest = Contest(
        world_of(game), Pairing(principal, agent, None, round_burden(game, principal))
    )
    budget, is_smooth = (18, principal.is_smooth) if is_closed_form else (13.5, False)
    runs = 2 ** int(np.clip(budget - np.log2(game.clock.rounds), 7, 11).round())
    is_smooth = False if game.leaves_any_round else is_smooth
    with one_blas_thread() if game.risk_aversion is not None else nullcontext():
        return _Tuner(agent, contest, discount, seed, runs).winner(is_smooth)


class _Tuner:
    def __init__(
        self, agent: Manipulator, contest: Contest, discount: float, seed: int, runs: int
    ) -> None:
        game = contest.world.game
        self.clock, self.discount, self.seed = game.clock, discount, seed
        self.agent, self.contest, self.runs = agent, contest, runs
        self.streams = itertools.count(_FIRST_STREAM)
        per_run = self.clock.rounds * (
            8 + contest.world.shocks_per_round + 64 * bool(game.risk_aversion)
        )
        needed = 16 * self.runs * (per_run + 2 * _ALL_ROUNDS * self.agent.weights.size)
        require_memory(needed, "this search", "Shorten the horizon, or use fewer variables.")
        self.game, self.mass = game, (discount ** np.arange(game.horizon)).sum()

    def winner(self, is_smooth: bool | None) -> Manipulator | None:
        myopic = self._blank(self._knots(2))
        plans = [myopic]
        if is_smooth is True:
            plans += self._by_gradient()
        if is_smooth is None:
            with suppress(ValueError, NotImplementedError):  # JAX cannot differentiate every rule.
                plans += self._by_gradient()
        if not is_smooth:
            plans += self._by_evolution()
        batches = [self._batch(self.runs, _MIRRORED) for _ in range(2)]
        costs = np.array([np.concatenate([self._score(p, b) for b in batches]) for p in plans])
        gains = assured(costs[0] - costs)
        if gains[best := gains.argmax()] > _RUNAWAY * self.agent.units.stake:
            raise UnboundedGainError("the agent's gain grew without end as the search went on.")
        if best == 0:
            return None
        spare = ((0, self.clock.capacity - self.clock.rounds), (0, 0), (0, 0))
        return dataclasses.replace(self.agent, weights=np.pad(self._table(plans[best]), spare))

    def _knots(self, count: int) -> Array:
        """Rounds that crowd towards the start, the end, and the end of any exploration."""
        first, last = self.clock.history, self.clock.rounds - 1
        edges = {first, last + 1}
        if (explored := self.contest.pairing.principal.exploration()) is not None:
            edges.add(int(np.clip(explored, first, last + 1)))
        rounds = []
        for start, stop in itertools.pairwise(sorted(edges)):
            steps = np.geomspace(1, (stop - start + 1) / 2, count // 2).round().astype(int) - 1
            rounds += [*(start + steps), *(stop - 1 - steps)]
        return np.unique([*rounds, first + 1])

    def _blank(self, rounds: Array) -> _FeedbackWeights:
        return _FeedbackWeights(rounds, np.zeros((len(rounds), *self.agent.weights.shape)))

    def _places(self, rounds: Array) -> Knots:
        position = np.interp(np.arange(self.clock.rounds), rounds, np.arange(len(rounds)))
        before = np.minimum(position.astype(int), len(rounds) - 2)
        return Knots(before, position - before)

    def _table(self, plan: _FeedbackWeights) -> Array:
        before, share = self._places(plan.rounds)
        share = share[:, None, None]
        return (1 - share) * plan.values[before] + share * plan.values[before + 1]

    def _gathered(self, rounds: Array, by_round: Array) -> Array:
        """The transpose of `_table`: each knot's share of a sum over rounds."""
        before, share = self._places(rounds)
        share = share.reshape(-1, *[1] * (by_round.ndim - 1))
        total = np.zeros((len(rounds), *by_round.shape[1:]))
        np.add.at(total, before, (1 - share) * by_round)
        np.add.at(total, before + 1, share * by_round)
        return total

    def _batch(self, runs: int, signs: tuple[int, ...]) -> Batch:
        """Fresh runs, repeated with their draws multiplied by each sign."""
        stream, world = next(self.streams), self.contest.world
        draws, count = Draws(self.seed, stream), world.shocks_per_round
        types = draws.fill(aligned_zeros(world.shocks_at_start, runs))
        played = draws.fill(aligned_zeros(self.clock.rounds, count, runs))
        shocks = np.concatenate([sign * played for sign in signs], axis=2)
        numbers = 2**24 + (stream - _FIRST_STREAM) * 2**12 + np.tile(np.arange(runs), len(signs))
        types = np.hstack([sign * types for sign in signs])
        return Batch(Place(np.int64(self.seed), numbers), types, shocks)

    def _costs(self, rounds: Array, values: Array, batch: Batch) -> tuple[Array, Array]:
        """As `costs_to_go`. Knots are padded, so that most plans share one program."""
        spare = ((0, -len(rounds) % 32), (0, 0), (0, 0), (0, 0))
        runs = tried(self.contest, batch, self._places(rounds), np.pad(values, spare))
        return costs_to_go(self.game, runs, self.discount)

    def _played(self, plan: _FeedbackWeights, batch: Batch) -> tuple[Array, Array]:
        values = np.repeat(plan.values[..., None], batch.types.shape[1], axis=-1)
        return self._costs(plan.rounds, values, batch)

    def _score(self, plan: _FeedbackWeights, batch: Batch) -> Array:
        return self._played(plan, batch)[0][0] / self.mass

    def _by_gradient(self) -> Iterator[_FeedbackWeights]:
        """Resilient backpropagation: each weight has its own step, which follows signs alone."""
        first, last = self.clock.history, self.clock.rounds
        every_round = np.arange(first, max(last, first + 2))
        plan = self._blank(every_round if last - first <= _ALL_ROUNDS else self._knots(10))
        is_neutral = self.game.risk_aversion is None  # Tilted runs count for fewer.
        runs = max(self.runs // (4 if is_neutral else 1), 8 * self.agent.weights.shape[1])
        batch, steps = self._batch(runs, _MIRRORED), np.full(plan.values.shape, 0.02)
        previous, sound, tilts = np.zeros_like(steps), plan, None
        for iteration in range(1, _ITERATIONS + 1):
            if not is_neutral and iteration % _STEPS_PER_TILT == 1:
                tilts = self._played(plan, batch)[1]
            table = self._table(plan)
            costs, gradient = cost_gradient(self.contest, batch, table, self.discount, tilts)
            if not (np.isfinite(costs).all() and np.isfinite(gradient).all()):
                plan, steps, previous = sound, steps / 4, 0 * previous
                continue
            signs, sound = np.sign(self._gathered(plan.rounds, gradient)), plan
            turned = signs * previous < 0
            steps = steps * np.where(turned, 0.5, np.where(signs * previous > 0, 1.2, 1.0))
            previous = np.where(turned, 0.0, signs)
            plan = plan._replace(values=plan.values - previous * steps)
            if iteration in (
                _ITERATIONS // 4,
                _ITERATIONS,
            ):  # Stopping early may generalise better.
                yield sound

    def _screened(self) -> _FeedbackWeights:
        """The best bold use of one weight. Evolution misses threats that only work when large."""
        plan, runs = self._blank(self._knots(6)), 2 * self.runs // _SCREENED_TOGETHER
        actions, features = self.agent.weights.shape
        elapsed = (plan.rounds - plan.rounds[0]) / (plan.rounds[-1] - plan.rounds[0])
        timings = (np.ones_like(elapsed), np.maximum(1 - 2 * elapsed, 0))  # Always, or early on.
        # The last features punish, so they come first.
        moves = itertools.product(reversed(range(features)), range(actions), timings, _BOLD_STEPS)
        field = np.zeros((*plan.values.shape, _MOST_SCREENED))
        for i, (feature, action, timing, step) in enumerate(
            itertools.islice(moves, _MOST_SCREENED - 1), 1
        ):
            field[:, action, feature, i] = step * timing
        batch, scores = self._batch(runs, (1,) * _SCREENED_TOGETHER), []
        for heat in np.split(field, _MOST_SCREENED // _SCREENED_TOGETHER, axis=-1):
            if heat.any():
                costs = self._costs(plan.rounds, np.repeat(heat, runs, axis=-1), batch)[0]
                scores += list(costs[0].reshape(-1, runs).mean(axis=1))
        return plan._replace(values=field[..., np.nan_to_num(scores, nan=np.inf).argmin()])

    def _by_evolution(self) -> Iterator[_FeedbackWeights]:
        """Evolution strategies: twin runs try a random change to the weights and its opposite."""
        plan, random = self._screened(), np.random.default_rng(self.seed)
        yield plan
        first, second, shape = 0.0, 0.0, (*plan.values.shape, self.runs)
        for generation in range(1, _GENERATIONS + 1):
            cooling = 1 - 0.8 * generation / _GENERATIONS
            # Half of each change is shared by all knots, since a lie must last to be believed.
            changes = (random.normal(size=shape) + random.normal(size=shape[1:])) / 2**0.5
            values = plan.values[..., None] + 0.15 * cooling * np.concatenate(
                [changes, -changes], 3
            )
            costs = self._costs(plan.rounds, values, self._batch(self.runs, (1, 1)))[0]
            following = costs[:, : self.runs] - costs[:, self.runs :]
            credit = np.nan_to_num(self._gathered(plan.rounds, following), posinf=0, neginf=0)
            gradient = np.einsum("kr,kafr->kaf", credit, changes) / cooling
            first = 0.6 * first + 0.4 * gradient
            second = second + ((gradient**2).mean(axis=(1, 2), keepdims=True) - second) / min(
                generation, 8
            )
            step = 0.12 * cooling * first / np.sqrt(np.where(second > 0, second, 1.0))
            plan = plan._replace(values=plan.values - step)
            if generation in (_GENERATIONS // 4, _GENERATIONS):
                yield plan
