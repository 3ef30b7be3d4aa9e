"""The compiled part of a search: trying weights on simulated runs."""

import dataclasses
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.features import features
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.round import Pairing, World
from inducement.numerics.arrays import Array, Tree
from inducement.numerics.programs import compiled, entry_at, over_rounds
from inducement.simulate.blocks import Place, joined, split
from inducement.simulate.equivalents import backwards
from inducement.solvers.search.feedback.family import Manipulator


class Contest(NamedTuple):
    world: World
    pairing: Pairing
    """Its agent is a `Manipulator`."""


class Batch(NamedTuple):
    """The randomness of some runs. Runs are the last index."""

    place: Place
    types: Array
    shocks: Array


class Knots(NamedTuple):
    """Round t lies a share `share[t]` of the way from knot `before[t]` to the next."""

    before: Array
    share: Array


class Tried(NamedTuple):
    """What some runs did. Arrays are indexed by round first, and run last."""

    costs: Array
    """The agent's. Without risk aversion, averaged over the round's noise and its opposite."""
    states: Array | None
    """The agent's `features`, if the agent dislikes risk."""
    is_worked: Array


def _started(contest: Contest, batch: Batch) -> Tree:
    def start(draws: Array, key: Array) -> Tree:
        situation = contest.world.first_situation(draws.astype(float))
        return split(contest.pairing.start(situation, jax.random.fold_in(key, 0)))

    return jax.vmap(start, (1, 0))(batch.types, batch.place.keys())


def _round(
    contest: Contest, run: Tree, t: Array, weights: Array, shocks: Array, key: Array
) -> Tree:
    """One run's next state, and its part of `Tried`."""
    (world, pairing), shocks, before = contest, shocks.astype(float), joined(run)
    agent = dataclasses.replace(cast(Manipulator, pairing.agent), weights=weights)
    pairing = dataclasses.replace(pairing, agent=agent)
    run, played = pairing.play(world, before, t, shocks, jax.random.fold_in(key, t + 1))
    view = world.view(t, before.situation, played.contract, before.principal)
    cost, state = played.costs[AGENT], None
    is_worked = np.True_ if played.is_worked is None else played.is_worked
    if world.game.risk_aversion is None:
        mirrored = world.resolve(view, played.variables.agent_actions, -shocks)
        cost = jnp.where(is_worked, (cost + mirrored.costs[AGENT]) / 2, cost)
    else:
        state = features(view, before.agent)
    return split(run), Tried(jnp.where(t >= world.game.clock.history, cost, 0.0), state, is_worked)


@compiled(fixed_clock=True)
def tried(contest: Contest, batch: Batch, knots: Knots, values: Array) -> Tried:
    """`values` are weights by knot, action, feature and run."""
    keys = batch.place.keys()

    def step(runs: Tree, t: Array, entry: Tree) -> Tree:
        shocks, (before, share) = entry
        weights = (1 - share) * entry_at(values, before) + share * entry_at(values, before + 1)
        across_runs = jax.vmap(_round, (None, 0, None, 2, 1, 0), (0, -1))
        return across_runs(contest, runs, t, weights, shocks, keys)

    clock = contest.world.game.clock
    return over_rounds(step, _started(contest, batch), (batch.shocks, knots), clock)[1]


def costs_to_go(game: Game, runs: Tried, discount: float) -> tuple[Array, Array | None]:
    """By round and run: an estimate of V_t and, with risk aversion, `cost_gradient`'s tilts."""
    values, tilts = runs.costs.copy(), np.empty(runs.costs.shape)
    if runs.states is None:
        for t in reversed(range(len(values) - 1)):
            values[t] += (discount if t >= game.clock.history else 1) * values[t + 1]
        return values, None
    steps = backwards(game, np.array([discount]), runs.states, runs.costs, runs.is_worked)
    for t, estimate, surprises in steps:
        values[t], tilts[t] = estimate.total[:, 0], np.exp(surprises[:, 0])
    return values, tilts


@compiled(fixed_clock=True)
def cost_gradient(
    contest: Contest, batch: Batch, table: Array, discount: Array, tilts: Array | None
) -> tuple[Array, Array]:
    """Each round's mean cost, and the derivative by its weights of the costs from there on.

    Later costs are discounted back to that round only, so late rounds are tuned like early ones.
    A certainty equivalent has the derivative of a mean in which each run's luck in each round
    counts `tilts[round, run]` times.
    """
    keys, clock = batch.place.keys(), contest.world.game.clock

    def faded(leaf: Array, factor: Array) -> Array:
        if not jnp.issubdtype(leaf.dtype, jnp.floating):
            return leaf
        fixed = jax.lax.stop_gradient(leaf)
        factor = jnp.reshape(factor, (-1, *[1] * (leaf.ndim - 1)))
        return jnp.where(jnp.isfinite(fixed), fixed + factor * (leaf - fixed), fixed)

    @jax.checkpoint
    def step(runs: Tree, t: Array, entry: Tree) -> Tree:
        across_runs = jax.vmap(_round, (None, 0, None, None, 1, 0))
        runs, played = across_runs(contest, runs, t, entry[0], entry[1], keys)
        tilt = 1.0 if entry[2] is None else entry[2]
        return jax.tree.map(lambda x: faded(x, discount * tilt), runs), (tilt * played.costs).mean()

    def total(table: Array) -> tuple[Array, Array]:
        costs = over_rounds(step, _started(contest, batch), (table, batch.shocks, tilts), clock)[1]
        return costs.sum(), costs

    return jax.grad(total, has_aux=True)(table)[::-1]
