"""A user's own rule, written as plain functions and declared to be linear."""

from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from inducement.model.conditions import Stationary
from inducement.model.game import Game
from inducement.model.players import Contract, Observation, Principal, RuleFunctions
from inducement.model.round import world_of
from inducement.model.vetting import require_playable
from inducement.numerics.arrays import Array, Tree, beside, is_traced, pytree
from inducement.numerics.programs import float64
from inducement.spec.errors import InputError

_POINTS = 4096
_MOST_NUMBERS = 2**22
"""Points times the size of the state."""
_SIZES = (-6, 12)
"""The powers of ten between which the points' sizes lie."""
_RELATIVE_ERROR = 1e-9
_ROUNDING = 1e-13

_FAULTS = (
    "start depends on its key",
    "announce is not affine in the state",
    "the slope from announce depends on the state or the key",
    "update is not affine in the state and the observation",
)


@pytree
class _LinearFunctions(RuleFunctions):
    """Plain functions that have been checked to be affine."""

    is_smooth: ClassVar[bool] = True
    has_plain_memory: ClassVar[bool] = True

    misfit: Array
    """Above 1 if the functions are not affine. It is traced if they hold a traced number."""

    @property
    def is_linear(self) -> bool:
        return True

    def start(self, key: Array) -> Tree:
        state = self.start_function(key)
        return jax.tree.map(lambda leaf: jnp.where(self.misfit <= 1, leaf, np.nan), state)


def linear_rule(
    game: Game,
    start: Callable[[Array], Tree],
    announce: Callable[[Tree, Array, Array], Contract],
    update: Callable[[Tree, Observation, Array], Tree],
) -> Principal:
    """A rule made of three affine functions, which the exact solver can take.

    The offset, the estimate and the next state must be affine in the state and in what is observed.
    Their weights, and the slope, may depend in any way on the round. `update` may also depend in
    any way on yes/no conditions, cycles and `observation.observed`. No function may use its key or
    `observation.cost`. All this is checked at random points.

    Args:
        game: The game that `Rule.build` was given.
        start: Gives the first state from a key. The state holds only floats.
        announce: Gives the contract from the state, the round and a key.
        update: Gives the next state from the state, an `Observation` and a key.

    Returns:
        The principal for `Rule.build` to return.

    Raises:
        InputError: If a function is not affine. The message names it.

    Example:
        >>> class Halfway(inducement.Rule):
        ...     def build(self, game):
        ...         return inducement.linear_rule(
        ...             game,
        ...             lambda key: game.prior.mean,
        ...             lambda estimate, t, key: game.contract_for(estimate),
        ...             lambda estimate, seen, key: (estimate + game.reading(seen)) / 2,
        ...         )
        >>> inducement.audit("prototype", rules=[Halfway()]).rows[0].method
        'exact'
    """
    functions = RuleFunctions(start, announce, update)
    with float64():
        state = require_playable(functions, game)
        if not all(leaf.dtype == np.float64 for leaf in jax.tree.leaves(state)):
            raise InputError(
                "a linear rule's state holds only floats. Start with 0.0, not 0, and count rounds "
                "with t and observation.t."
            )
        # The functions may hold traced numbers, which `compiled` would not see.
        misfits = jax.jit(lambda: _misfits(game, functions))()
        if is_traced(misfits):
            return _LinearFunctions(start, announce, update, misfits.max())
    for fault, misfit in zip(_FAULTS, np.asarray(misfits), strict=True):
        if not misfit <= 1:
            raise InputError(
                f"this rule is declared linear, but {fault}. Only sums and fixed multiples of what "
                "varies are affine: no clip, maximum, product, random draw or observation.cost. "
                "To keep those, return inducement.RuleFunctions(start, announce, update)."
            )
    return _LinearFunctions(start, announce, update, np.float64(0))


def _misfits(game: Game, rule: RuleFunctions) -> Array:
    """For each of `_FAULTS`, the worst gap from an affine map, as a share of the gap allowed.

    An affine f has `f(z) = f(0) + f'(0)·z`. The two sides get different keys and costs.
    """
    keys, world, random = (
        jax.random.split(jax.random.key(0)),
        world_of(game),
        np.random.default_rng(0),
    )
    first, as_state = ravel_pytree(rule.start(keys[0]))
    names, rounds = game.names, game.clock.rounds
    conditions = game.conditions
    is_gaussian = np.array([isinstance(each, Stationary) for each in conditions.each], bool)
    seen = (names.signals, *[names.principal_actions] * 2, names.types, names.conditions)
    edges = np.cumsum([len(first), *map(len, seen)])
    level = abs(game.prior.mean).max()

    def outputs(z: Array, t: Array, fixed: Array, key: Array, cost: Array) -> list[Array]:
        state, signal, action, offset, estimate, free, stocks = jnp.split(z, edges)
        own = rule.announce(as_state(state), t, key)
        observation = Observation(
            t,
            Contract(offset, own.slope, estimate),
            signal,
            np.ones(len(signal), bool),
            cost,
            action,
            jnp.where(is_gaussian, free, fixed),
            jnp.where(np.array(world.hidden_stocks, bool), np.nan, stocks),
        )
        following = rule.update(as_state(state), observation, key)
        each = (rule.start(key), beside(own.offset, own.estimate), own.slope, following)
        return [ravel_pytree(part)[0].astype(float) for part in each]

    def at_point(z: Array, t: Array, shocks: Array) -> Array:
        fixed = conditions.values(conditions.first_queues(shocks), t)
        bases, changes = jax.jvp(lambda z: outputs(z, t, fixed, keys[0], 0.0), (0 * z,), (z,))
        changes[2] *= 0  # The slope must be constant.
        values, worst = outputs(z, t, fixed, keys[1], z.sum()), []
        for i, (base, change, value) in enumerate(zip(bases, changes, values, strict=True)):
            rounding = 0.0 if i in (0, 2) else _ROUNDING * (level + abs(z).max())
            allowed = _RELATIVE_ERROR * (abs(base) + abs(change)) + rounding + 1e-300
            worst.append((abs(value - base - change) / allowed).max(initial=0))
        return jnp.stack(worst) + 0 * first.sum()

    size = edges[-1] + len(names.stocks)
    count = min(_POINTS, _MOST_NUMBERS // size)
    points = random.normal(size=(count, size)) * 10 ** random.uniform(*_SIZES, (count, 1))
    times = np.linspace(0, rounds - 1, count).round().astype(np.int64)
    # Wide shocks make even a rare condition come up.
    shocks = 10 * random.normal(size=(count, conditions.queue_length))
    misfits = jax.vmap(at_point)(points, times, shocks)
    return jnp.where(jnp.isnan(misfits), np.inf, misfits).max(axis=0)
