"""Finding the formula that left a pairing's costs with no value."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.bounds import within
from inducement.model.functions import Formulas
from inducement.model.game import Game
from inducement.model.group import world_for_checks
from inducement.model.players import Decision, View
from inducement.model.round import Pairing, Run, World
from inducement.model.undefined import refusing_undefined
from inducement.numerics.arrays import Array, Tree
from inducement.numerics.programs import compiled, float64

_ROUNDS_IN_ALL = 2**15
_ATTEMPTS = ((1.0, 0.0), (1.6, 0.0), (1.0, 0.5), (2.5, 0.5))
"""How much to widen every shock, and the share of actions to take at random.

The first is the pairing's own play. The others reach its rare runs, and play that a solver weighed.
"""


class _Failure(NamedTuple):
    """A run as it stood in the first round that had no value."""

    has_failed: Array
    run: Run
    view: View
    action: Array
    shocks: Array


def has_formulas(player: Tree) -> bool:
    """Whether a built rule evaluates any of the user's formulas."""
    nodes = jax.tree.leaves(player, is_leaf=lambda node: isinstance(node, Formulas))
    return any(isinstance(node, Formulas) for node in nodes)


def refuse_undefined_formula(game: Game, pairing: Pairing) -> None:
    """Raise `InputError` if a formula has no value where this play goes, or near it."""
    world, random = world_for_checks(game), np.random.default_rng(0)
    runs, rounds = max(_ROUNDS_IN_ALL // game.clock.rounds, 4), game.clock.rounds
    first = random.normal(size=(runs, world.shocks_at_start))
    shocks = random.normal(size=(runs, rounds, world.shocks_per_round))
    for width, share in _ATTEMPTS:
        failures = _failures(world, pairing, width * first, width * shocks, share)
        failed = np.flatnonzero(failures.has_failed)
        for run in failed[failures.view.t[failed].argsort()][:3]:
            _replay(world, pairing, jax.tree.map(lambda leaf, run=run: leaf[run], failures))


def _replay(world: World, pairing: Pairing, failure: _Failure) -> None:
    number = int(failure.view.t) + 1 - world.game.clock.history
    with float64(), refusing_undefined(f"in round {number}" if number > 0 else "in the history"):
        pairing.finish(world, *failure[1:], jax.random.split(jax.random.key(0)))


@compiled(fixed_clock=True)
def _failures(
    world: World, pairing: Pairing, first: Array, shocks: Array, random_share: Array
) -> _Failure:
    """For each run. `first` is `[runs, shocks]`, and `shocks` is `[runs, rounds, shocks]`."""

    def attempt(run: Run, t: Array, shocks: Array, key: Array) -> tuple[Run, _Failure]:
        keys = jax.random.split(key, 6)
        view = pairing.view(world, run, t, keys[0])
        action, leaves = pairing.decision(world, run, view, keys[1])
        is_random = jnp.isnan(action) | (jax.random.uniform(keys[2]) < random_share)
        action = jnp.where(is_random, _random_action(world.game, action, keys[3]), action)
        decision = Decision(action, leaves)
        following, played = pairing.conclude(world, run, view, decision, shocks, keys[4:])
        results = jax.tree.leaves((following.situation, following.principal, played.costs))
        has_failed = jnp.array([~jnp.isfinite(leaf).all() for leaf in results]).any()
        return following, _Failure(has_failed, run, view, action, shocks)

    def one_run(first: Array, shocks: Array, key: Array) -> Tree:
        keys = jax.random.split(key, len(shocks) + 1)
        run = jax.tree.map(jnp.asarray, pairing.start(world.first_situation(first), keys[0]))
        entries = (jnp.arange(len(shocks)), shocks, keys[1:])
        rounds = jax.lax.scan(lambda run, entry: attempt(run, *entry), run, entries)[1]
        return jax.tree.map(lambda leaf: leaf[rounds.has_failed.argmax()], rounds)

    return jax.vmap(one_run)(first, shocks, jax.random.split(jax.random.key(0), len(first)))


def _random_action(game: Game, usual: Array, key: Array) -> Array:
    """Near the usual action or, where it is bounded, anywhere in its range, ends included."""
    usual, draws = jnp.nan_to_num(usual), jax.random.normal(key, usual.shape)
    action = usual + draws * jnp.where(usual == 0, 1.0, abs(usual))
    for i, bound in enumerate(game.bounds):
        low, high = bound.ends
        if low is not None and high is not None:
            action = action.at[i].set(low + (high - low) * (0.5 + 0.4 * draws[i]))
    return within(game.bounds, action)
