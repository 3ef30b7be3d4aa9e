"""Simulated runs, played a round at a time so that the search can look at every state."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.best_action import default_ranges
from inducement.model.bounds import within
from inducement.model.features import features
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.players import Agent, Principal, View
from inducement.model.quick_action import QuickSearch, quick_search
from inducement.model.round import Pairing, Run
from inducement.numerics.arrays import Array, Tree, pytree
from inducement.numerics.programs import compiled, on_device
from inducement.numerics.risk import certainty_equivalent
from inducement.solvers.search.planning.planner import RoundPlan, myopic_plan
from inducement.solvers.search.planning.values import LearnedValue

_POINTS = 8
"""Draws of a round's shocks, over which the next round's value is averaged. Risk doubles them."""


class States(NamedTuple):
    """Runs as round t begins. The first axis of each array is the run."""

    t: Array
    runs: Run
    seeds: Array
    """Of the rule's own draws."""


class Rehearsed(NamedTuple):
    """What the runs did in one round."""

    features: Array
    best: Array
    """The plan's action."""
    best_cost: Array
    """Its expected cost in this round."""
    played: Array
    """The plan's action plus a push, within the bounds."""
    played_cost: Array
    signal_shift: Array
    """What the push added to each signal."""


@pytree
class _Silent(Agent):
    """Fills the agent's seat, since a rehearsal gives every action itself."""

    def act(self, state: Tree, view: View, key: Array) -> Array:
        raise NotImplementedError


class _Players(NamedTuple):
    search: QuickSearch
    pairing: Pairing


def _keys(seed: Array, t: Array) -> Array:
    """For the rule's announcement, the rule's update and the agent."""
    return jax.random.split(jax.random.fold_in(jax.random.key(seed), t + 1), 3)


@compiled()
def _started(players: _Players, shocks: Array, seeds: Array) -> Tree:
    pairing, world = players.pairing, players.search.world

    def start(shocks: Array, seed: Array) -> Tree:
        run = pairing.start(world.first_situation(shocks), jax.random.key(seed))
        return run, features(pairing.view(world, run, jnp.int64(0), _keys(seed, 0)[0]))

    return jax.vmap(start)(shocks, seeds)


@compiled()
def _stepped(
    players: _Players,
    plan: RoundPlan,
    states: States,
    pushes: Array,
    shocks: Array,
) -> tuple[Run, Rehearsed]:
    (search, pairing), world, t = players, players.search.world, states.t

    def step(run: Run, seed: Array, push: Array, shocks: Array) -> tuple[Run, Rehearsed]:
        keys = _keys(seed, t)
        view = pairing.view(world, run, t, keys[0])
        best = plan.best(search, view)
        played = within(world.game.bounds, best + push)
        costs = search.expected_costs(view, jnp.stack([best, played]))
        shift = world.mean_signal(view, played) - world.mean_signal(view, best)
        following = pairing.finish(world, run, view, played, shocks, keys[1:])[0]
        return following, Rehearsed(features(view), best, costs[0], played, costs[1], shift)

    return jax.vmap(step)(states.runs, states.seeds, pushes, shocks)


@compiled()
def _next_values(
    players: _Players,
    value: LearnedValue,
    discount: Array,
    states: States,
    actions: Array,
    shocks: Array,
    seeds: Array,
) -> tuple[Array, Array]:
    pairing, world, t = players.pairing, players.search.world, states.t

    def expected(run: Run, seed: Array, action: Array, shocks: Array, seeds: Array) -> Tree:
        view = pairing.view(world, run, t, _keys(seed, t)[0])

        def following(shocks: Array, seed: Array) -> tuple[Array, Array]:
            keys = _keys(seed, t)
            after, played = pairing.finish(world, run, view, action, shocks, keys[1:])
            known = features(pairing.view(world, after, t + 1, keys[0]))
            return played.costs[AGENT], discount * value.at(known)

        now, later = jax.vmap(following)(shocks, seeds)
        if (aversion := world.game.risk_aversion) is None:
            return within(world.game.bounds, action), later.mean()
        both, alone = certainty_equivalent(
            jnp.stack([now + later, now]), np.zeros(len(now)), aversion
        )
        return within(world.game.bounds, action), both - alone

    return jax.vmap(expected)(states.runs, states.seeds, actions, shocks, seeds)


def round_weights(game: Game, discount: float) -> Array:
    """What each round counts for in the agent's discounted mean cost."""
    weights = discount ** np.arange(game.horizon)
    return np.pad(weights / weights.sum(), (game.clock.history, 0))


class Rehearsal:
    """A fixed number of runs of one rule, so that each program is compiled once."""

    def __init__(self, game: Game, principal: Principal, discount: float, size: int) -> None:
        self.game, self.size, self.search = game, size, quick_search(game)
        self.world, self.principal, self.discount = self.search.world, principal, discount
        self.weights, self.ranges = round_weights(game, discount), default_ranges(game)
        self._players = on_device(_Players(self.search, Pairing(principal, _Silent(), None)))
        self.no_pushes = np.zeros((size, len(game.names.agent_actions)))
        shocks = np.zeros((size, self.world.shocks_at_start))
        runs, known = _started(self._players, shocks, np.zeros(size, np.int64))
        self.myopic = myopic_plan(known.shape[1], self.ranges, may_leave=game.leaves_any_round)
        self.myopic_plans = [self.myopic] * game.clock.rounds
        self.bytes_per_round = known.nbytes + sum(x.nbytes for x in jax.tree.leaves(runs))

    def played(
        self,
        plans: Sequence[RoundPlan],
        seed: Array,
        pushes: Callable[[int], Array] | None = None,
        distinct: int | None = None,
        *,
        share_noise: bool = True,
    ) -> Iterator[tuple[States, Rehearsed]]:
        """Each round of some runs, in which the agent adds `pushes(t)` to the plan's action.

        Run i has the types and conditions of run `i % distinct`. With `share_noise` it has that
        run's noise and draws of the rule too.
        """
        random, distinct = np.random.default_rng(seed), distinct or self.size
        copies, signals = np.arange(self.size) % distinct, len(self.game.names.signals)
        seeds = random.integers(2**62, size=self.size)
        seeds = seeds[copies] if share_noise else seeds
        first = _stratified(random, distinct, 1, self.world.shocks_at_start)[0, copies]
        runs = _started(self._players, first, seeds)[0]
        for t, plan in enumerate(plans):
            shocks = _stratified(random, distinct, 1, self.world.shocks_per_round)[0, copies]
            if not share_noise:
                shocks[:, :signals] = random.normal(size=(self.size, signals))
            states = States(np.int64(t), runs, seeds)
            push = pushes(t) if pushes and t >= self.game.clock.history else self.no_pushes
            runs, step = _stepped(self._players, plan, states, push, shocks)
            yield states, step

    def costs(
        self,
        plans: Sequence[RoundPlan],
        seed: Array,
        pushes: Callable[[int], Array] | None = None,
        distinct: int | None = None,
    ) -> Array:
        """`[2, runs]`: the discounted mean cost of the plans' actions, and of those played."""
        totals = np.zeros((2, self.size))
        for states, step in self.played(plans, seed, pushes, distinct):
            totals += self.weights[states.t] * np.stack([step.best_cost, step.played_cost])
        return totals

    def replayed(self, plan: RoundPlan, states: States, pushes: Array | None = None) -> Rehearsed:
        """What another plan would do in these states."""
        shocks = np.zeros((self.size, self.world.shocks_per_round))
        pushes = self.no_pushes if pushes is None else pushes
        return _stepped(self._players, plan, states, pushes, shocks)[1]

    def draws(self, random: np.random.Generator, distinct: int) -> tuple[Array, Array]:
        """Shocks and seeds for `next_values`. Run i has those of run `i % distinct`."""
        copies = np.arange(self.size) % distinct
        points = _POINTS * (1 if self.game.risk_aversion is None else 2)
        shocks = _stratified(random, points, distinct, self.world.shocks_per_round)
        return shocks[copies], random.integers(2**62, size=(distinct, points))[copies]

    def next_values(
        self, value: LearnedValue, states: States, actions: Array, draws: tuple[Array, Array]
    ) -> tuple[Array, Array]:
        """The nearest allowed actions, and what the discounted later rounds add to their cost."""
        return _next_values(self._players, value, self.discount, states, actions, *draws)


def _stratified(random: np.random.Generator, points: int, sets: int, width: int) -> Array:
    """`[sets, points, width]` standard normal draws, each set a Latin hypercube."""
    from scipy.special import ndtri

    cells = random.random((sets, points, width)).argsort(axis=1)
    return ndtri((cells + random.uniform(1e-9, 1, cells.shape)) / points)
