"""The compiled part of a search: trying weights on simulated runs."""

import dataclasses
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp

from inducement.model.names import AGENT
from inducement.model.round import Pairing, World
from inducement.numerics.arrays import Array, Tree
from inducement.numerics.programs import compiled, entry_at, over_rounds
from inducement.simulate.blocks import Place, joined, split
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


def _started(contest: Contest, batch: Batch) -> Tree:
    def start(draws: Array, key: Array) -> Tree:
        situation = contest.world.first_situation(draws.astype(float))
        return split(contest.pairing.start(situation, jax.random.fold_in(key, 0)))

    return jax.vmap(start, (1, 0))(batch.types, batch.place.keys())


def _round(
    contest: Contest, run: Tree, t: Array, weights: Array, shocks: Array, key: Array
) -> Tree:
    """One run's next state, and his cost averaged over this round's noise and its opposite."""
    (world, pairing), shocks, before = contest, shocks.astype(float), joined(run)
    agent = dataclasses.replace(cast(Manipulator, pairing.agent), weights=weights)
    pairing = dataclasses.replace(pairing, agent=agent)
    run, played = pairing.play(world, before, t, shocks, jax.random.fold_in(key, t + 1))
    view = world.view(t, before.situation, played.contract, before.principal)
    mirrored = world.resolve(view, played.variables.agent_actions, -shocks)
    cost = (played.costs[AGENT] + mirrored.costs[AGENT]) / 2
    return split(run), jnp.where(t >= world.game.clock.history, cost, 0.0)


@compiled(fixed_clock=True)
def run_costs(contest: Contest, batch: Batch, knots: Knots, values: Array) -> Array:
    """His cost by round and run. `values` are weights by knot, action, feature and run."""
    keys = batch.place.keys()

    def step(runs: Tree, t: Array, entry: Tree) -> Tree:
        shocks, (before, share) = entry
        weights = (1 - share) * entry_at(values, before) + share * entry_at(values, before + 1)
        across_runs = jax.vmap(_round, (None, 0, None, 2, 1, 0))
        return across_runs(contest, runs, t, weights, shocks, keys)

    clock = contest.world.game.clock
    return over_rounds(step, _started(contest, batch), (batch.shocks, knots), clock)[1]


@compiled(fixed_clock=True)
def cost_gradient(
    contest: Contest, batch: Batch, table: Array, discount: Array
) -> tuple[Array, Array]:
    """His mean cost in each round, and the derivative by each round's weights of what follows it.

    Later costs are discounted back to that round only, so late rounds are tuned like early ones.
    """
    keys, clock = batch.place.keys(), contest.world.game.clock

    def faded(leaf: Array) -> Array:
        if not jnp.issubdtype(leaf.dtype, jnp.floating):
            return leaf
        fixed = jax.lax.stop_gradient(leaf)
        return jnp.where(jnp.isfinite(fixed), fixed + discount * (leaf - fixed), fixed)

    @jax.checkpoint
    def step(runs: Tree, t: Array, entry: Tree) -> Tree:
        across_runs = jax.vmap(_round, (None, 0, None, None, 1, 0))
        runs, costs = across_runs(contest, runs, t, entry[0], entry[1], keys)
        return jax.tree.map(faded, runs), costs.mean()

    def total(table: Array) -> tuple[Array, Array]:
        costs = over_rounds(step, _started(contest, batch), (table, batch.shocks), clock)[1]
        return costs.sum(), costs

    return jax.grad(total, has_aux=True)(table)[::-1]
