"""The compiled part of the grid solver: one round, at many states.

Grid nodes and simulated runs pass through the same programs. These take a block of fixed size and
the number of its rows in use, so that no grid, however fine, needs a new program. Each is given,
packed, the `Noise` or `ActionSearch` and the `Pairing`, or else just an agent.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.names import AGENT
from inducement.model.players import View
from inducement.numerics.arrays import Array, Tree
from inducement.numerics.internals.lanes import in_lanes
from inducement.numerics.programs import Packed, compiled, stored
from inducement.solvers.grid.agent import following_state, planned_action, rule_breaks
from inducement.solvers.grid.states import flattened, unflattened
from inducement.solvers.grid.tables import GridTable

_BLOCK = 2048
_IN_CACHE = 200_000
"""Numbers in one intermediate array that keep it in the processor's cache."""


def in_blocks(program: Callable, shared: tuple[Tree, ...], rows: Tree, **options: object) -> Tree:
    """Run one of these programs on any number of rows."""
    total, parts = len(jax.tree.leaves(rows)[0]), []
    for start in range(0, total, _BLOCK):
        count = min(_BLOCK, total - start)
        block = jax.tree.map(functools.partial(_block_of, start=start), rows)
        parts.append(program(*shared, block, np.int64(count), **options))
    return jax.tree.map(lambda *each: np.concatenate(each)[:total], *parts)


def _block_of(rows: Array, start: int) -> Array:
    """A full block. A chunk that runs past the last row repeats it, so as to take no longer."""
    block = np.empty((_BLOCK, *rows.shape[1:]), rows.dtype)
    used = rows[start : start + _BLOCK]
    block[: len(used)], block[len(used) :] = used, used[-1]
    return block


def chunk_for(numbers_per_row: float) -> int:
    """How many rows to work on at once."""
    return 2 ** int(np.clip(np.log2(_IN_CACHE / numbers_per_row), 4, 7))


def each_row(function: Callable, rows: Tree, count: Array, chunk: int) -> Tree:
    """`vmap` over the first `count` rows, a chunk at a time."""
    batched = jax.jit(
        functools.partial(in_lanes, function)
    )  # Traced once, for both its shapes and its use.

    def part(i: Array) -> Tree:
        return jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, i * chunk, chunk), rows)

    def step(i: Array, outputs: Tree) -> Tree:
        def store(whole: Array, new: Array) -> Array:
            return jax.lax.dynamic_update_slice_in_dim(whole, new, i * chunk, 0)

        return jax.tree.map(store, outputs, batched(part(i)))

    shapes = jax.eval_shape(batched, part(0))
    empty = jax.tree.map(lambda x: jnp.zeros((_BLOCK, *x.shape[1:]), x.dtype), shapes)
    return jax.lax.fori_loop(0, jax.lax.div(count + chunk - 1, chunk), step, empty)


@compiled()
def advance(
    given: Packed, t: Array, rows: tuple[Array, Array, Array], count: Array
) -> tuple[View, Array, Array]:
    """From states, actions and shocks: the views, the next states and `Played.recorded`."""
    noise, players = given.opened()
    world = noise.world

    def one(state: Array, action: Array, shocks: Array) -> tuple[View, Array, Array]:
        run, key = unflattened(world, players.principal, state), jax.random.key(0)
        view = players.view(world, run, t, key)
        run, played = players.finish(world, run, view, action, shocks, (key, key))
        seen = view._replace(principal_state=())
        return seen, flattened(run.situation, run.principal), played.recorded

    return jax.vmap(one)(*rows)


@compiled(options=("chunk",))
def act(given: Packed, views: View, count: Array, *, chunk: int) -> Array:
    """The actions of an agent who ignores the rule's memory. All rules share this program."""
    agent = given.opened()
    return each_row(lambda view: agent.act((), view, jax.random.key(0)), views, count, chunk)


@compiled(options=("chunk",))
def plan(
    given: Packed,
    t: Array,
    table: GridTable,
    column: Array,
    discount: Array,
    states: Array,
    count: Array,
    *,
    chunk: int,
) -> Array:
    """The best actions, if one column of the table is what each following state will cost."""
    search, players = given.opened()

    def one(state: Array) -> Array:
        run = unflattened(search.world, players.principal, state)
        view = players.view(search.world, run, t, jax.random.key(0))
        return planned_action(
            search, players.principal, view, run.situation, lambda x: discount * table.at(x, column)
        )[0]

    return each_row(one, states, count, chunk)


class Expected(NamedTuple):
    """A round, before its noise."""

    costs: Array
    later: Array
    """Each column of the table after it."""
    burdens: Array | None
    """With risk aversion: the certainty equivalent of each `share·cost + discount·later`."""
    burden: Array
    """That of the agent's cost in this round alone."""
    absent: Array | None
    """The costs without the agent, who may leave in any round."""


@compiled(options=("columns", "burdens", "chunk"))
def expect(
    given: Packed,
    t: Array,
    table: GridTable,
    risks: Array,
    rows: tuple[Array, Array, Array],
    count: Array,
    *,
    columns: int,
    burdens: tuple[int, ...],
    chunk: int,
) -> Expected:
    """From states, actions and slides. Each of `risks` is a share, a discount and an aversion."""
    noise, players = given.opened()
    world, game = noise.world, noise.world.game

    def one(row: tuple[Array, Array, Array]) -> Expected:
        run, action = unflattened(world, players.principal, row[0]), row[1]
        view = players.view(world, run, t, jax.random.key(0))
        following = following_state(world, players.principal, view, run.situation)
        nodes = noise.nodes(view, action, None, rule_breaks(world, players.principal, view), row[2])

        def at(signal: Array) -> Array:
            played = world.settle(view, action, signal)
            ahead = jax.vmap(table.at, (None, 0))(following(played), np.arange(columns))
            return jnp.concatenate([played.costs, ahead])

        def burden(later: Array, risk: Array) -> Array:
            return noise.equivalent(nodes, risk[0] * values[AGENT] + risk[1] * later, risk[2])

        values = jax.vmap(at, out_axes=1)(nodes.signals)
        values = stored(values) if burdens else values
        means = jax.vmap(nodes.expectation)(values)
        own = jax.vmap(burden)(values[np.array(burdens) - columns], risks) if burdens else None
        alone, absent = means[AGENT], None
        if game.leaves_any_round:
            absent = world.absent_costs(view)
            alone = noise.equivalent(nodes, values[AGENT], game.risk_aversion) if burdens else alone
        return Expected(means[:-columns], means[-columns:], own, alone, absent)

    return each_row(one, rows, count, chunk)
