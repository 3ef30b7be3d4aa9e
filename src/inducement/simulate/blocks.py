"""The compiled part of the simulator: a block of runs, advanced through a stretch of rounds."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from inducement.model.features import features
from inducement.model.names import AGENT
from inducement.model.round import Pairing, Run, World
from inducement.model.tally import Tally, empty_tally
from inducement.numerics.arrays import Array, Tree
from inducement.numerics.programs import Clock, compiled, finished, over_rounds

_MOST_SPLIT = 8


class _Entries(NamedTuple):
    """A short vector held as separate scalars, so that across runs each is one plain array."""

    scalars: tuple[Array, ...]


def split(tree: Tree) -> Tree:
    def apart(leaf: Array) -> Tree:
        leaf = jnp.asarray(leaf)
        short = leaf.ndim == 1 and 0 < len(leaf) <= _MOST_SPLIT
        return _Entries(tuple(jnp.unstack(leaf))) if short else leaf

    return jax.tree.map(apart, tree)


def joined(tree: Tree) -> Tree:
    return jax.tree.map(
        lambda node: jnp.stack(node.scalars) if isinstance(node, _Entries) else node,
        tree,
        is_leaf=lambda node: isinstance(node, _Entries),
    )


class Block(NamedTuple):
    """Runs in progress. Each run has its own state and sums; all share the weights."""

    runs: Tree
    tally: Tally
    worked: Array | None = None
    """The rounds worked, weighted as the agent's cost is. None where nobody can leave."""


class Record(NamedTuple):
    """What is kept of each round of a stretch. Arrays are indexed by round first, and run last."""

    played: Array | None
    """`Played.recorded`"""
    is_worked: Array | None
    states: Array | None
    """The `features` of all that the agent knew, then the agent's cost."""

    def cut(self, rounds: int, runs: int) -> "Record":
        """The part that was used, once the program has run."""
        return jax.tree.map(lambda array: array[:rounds, ..., :runs], finished(self))


class Place(NamedTuple):
    """Which runs a block holds. It fixes the keys for the players' own randomness."""

    seed: Array
    runs: Array

    def keys(self) -> Array:
        return jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(self.seed), self.runs)


_PER_RUN = Block(0, Tally(0, None, None), 0)


@compiled()
def start_block(
    world: World, players: Pairing, discounts: Array, place: Place, draws: Array
) -> Block:
    """The runs before their first round. `draws` is indexed by shock, then run."""

    def start(draws: Array, key: Array) -> Block:
        run = players.start(world.first_situation(draws.astype(float)), jax.random.fold_in(key, 0))
        tally = empty_tally(len(discounts))
        worked = None if run.is_present is None else jnp.zeros(())
        return Block(split(run), tally._replace(sums=list(tally.sums)), worked)

    return jax.vmap(start, (1, 0), _PER_RUN)(draws, place.keys())


def _is_tiny(world: World, players: Pairing, *_: object, record: bool, states: bool) -> bool:
    """Whether a round is nothing but scalar arithmetic, which can be compiled as one kernel."""
    return not (record or states) and world.is_scalar_arithmetic and players.is_scalar_arithmetic


@compiled(options=("record", "states"), tiny=_is_tiny, wait=False)
def advance_block(
    world: World,
    players: Pairing,
    discounts: Array,
    place: Place,
    block: Block,
    first_round: Array,
    stretch: Clock,
    shocks: Array,
    *,
    record: bool,
    states: bool,
) -> tuple[Block, Record]:
    """Play a stretch of rounds. `shocks` is indexed by round, shock and run."""
    keys = place.keys()

    def play(block: Block, t: Array, shocks: Array, key: Array) -> tuple[Block, Record]:
        before: Run = joined(block.runs)
        key = jax.random.fold_in(key, t + 1)
        run, played = players.play(world, before, t, shocks.astype(float), key)
        is_scored, worked = t >= world.game.clock.history, block.worked
        tally = block.tally.added(played.costs, discounts, is_scored)
        if worked is not None:
            worked = worked + block.tally.weights[AGENT] * (is_scored & played.is_worked)
        row = Record(played.recorded if record else None, None, None)
        if record or states:
            row = row._replace(is_worked=played.is_worked)
        if states:
            view = world.view(t, before.situation, played.contract, before.principal)
            row = row._replace(states=jnp.append(features(view, before.agent), played.costs[AGENT]))
        return Block(split(run), tally, worked), row

    def step(block: Block, index: Array, shocks: Array) -> tuple[Block, Record]:
        across_runs = jax.vmap(play, (_PER_RUN, None, 1, 0), (_PER_RUN, -1))
        return across_runs(block, first_round + index, shocks, keys)

    return over_rounds(step, block, shocks, stretch)
