"""A search for one round's best action that gives up the last digits for speed.

A planner searches in every simulated round, so it has microseconds where `model.best_action` may
take a millisecond. An error in the action costs only its square, and every figure that is reported
comes from playing the action, not from this estimate of its cost.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.action_ranges import bounds_of, is_open, resting_action
from inducement.model.bounds import Bound, within
from inducement.model.functions import Formulas, compared, evaluate
from inducement.model.game import Game
from inducement.model.names import AGENT, Variables
from inducement.model.players import View
from inducement.model.round import World, world_of
from inducement.numerics.arrays import Array, namespace, pytree
from inducement.numerics.quadrature import normal_points
from inducement.numerics.small import covariance_root

_POINTS = 48, 32
"""Of the noise, for one action and for more."""
_TAIL = 4.2
"""Standard deviations that the points of a single signal cover on each side."""
_BATCH = 8
"""Actions that are tried at once."""
_SIGNS = {">": 1, ">=": 1, "<": -1, "<=": -1}


class _Moves(NamedTuple):
    """Each turn's actions to try, `[turns, _BATCH, actions]`, and how to read them."""

    values: Array
    is_share: Array
    """If so, a value is a share of the whole range. If not, it is a step from the best so far."""
    sizes: Array
    """`[turns, _BATCH]`: what the step's length is multiplied by if that action wins."""
    shrink: Array
    """`[turns]`: the same if none does."""


@pytree
class QuickSearch:
    world: World
    noise: Array
    """`[points, signals]`"""
    chances: Array
    blur: Array
    """The gap between points, in standard deviations."""
    moves: _Moves
    first_step: Array

    def expected_costs(self, view: View, actions: Array) -> Array:
        """For `[count, actions]`. Each variable is its own `[count, points]` array, for speed."""
        world, game = self.world, self.world.game
        means = jax.vmap(world.mean_signal, (None, 0))(view, actions)
        if len(self.chances) == 1 or not isinstance(game.costs, Formulas):
            return jax.vmap(world.settle, (None, 0, 0))(view, actions, means).costs[:, AGENT]
        offsets, slopes, estimate = view.contract
        signals = [mean[:, None] + noise for mean, noise in zip(means.T, self.noise.T, strict=True)]
        pay = [
            offset + sum(map(jnp.multiply, slope, signals))
            for offset, slope in zip(offsets, slopes, strict=True)
        ]
        public = (signals, view.conditions, view.stocks)
        if isinstance(game.contract, Formulas) and not game.contract_is_affine:
            values = game.contract.values(Variables(estimate, None, None, *public))
            stated = (evaluate(tree, values, self._compared) for tree in game.contract.trees)
            pay = list(map(jnp.add, pay, stated))
        own = [each[:, None] for each in actions.T]
        values = game.costs.values(Variables(view.type, pay, own, *public, estimate))
        costs = evaluate(game.costs.trees[AGENT], values, self._compared)
        return jnp.broadcast_to(costs, signals[0].shape) @ self.chances

    def _compared(self, symbol: str, left: Array, right: Array) -> Array:
        """The share of each point's cell that passes a comparison, so that a jump is a ramp."""
        sharp, gap = compared(symbol, left, right), left - right
        if symbol not in _SIGNS or jnp.shape(gap)[1:] != self.chances.shape:
            return sharp
        centred = gap - (gap @ self.chances)[:, None]
        cell = self.blur * jnp.sqrt(centred**2 @ self.chances)[:, None]
        is_split = (gap != 0) & (2 * abs(gap) < cell)
        return jnp.where(is_split, 0.5 + _SIGNS[symbol] * gap * (1 / cell), sharp)

    def best(self, view: View, low: Array, high: Array, later: Callable[[Array], Array]) -> Array:
        """The action with the least expected cost plus `later(action)`.

        It scans from `low` to `high`, then closes in on the best point, which may lead outside.
        """
        game = self.world.game
        rest = jnp.asarray(resting_action(game), float)

        def turn(found: tuple[Array, ...], moves: _Moves) -> tuple[tuple[Array, ...], None]:
            best, least, step = found
            scaled = (high - low) * moves.values
            tried = jnp.where(moves.is_share, low + scaled, best + step * scaled)
            tried = jax.vmap(lambda action: within(game.bounds, action))(tried)
            values = self.expected_costs(view, tried) + later(tried)
            values = jnp.where(jnp.isnan(values), jnp.inf, values)
            winner, wins = values.argmin(), values.min() < least
            step *= jnp.where(wins, moves.sizes[winner], moves.shrink)
            return (
                jnp.where(wins, tried[winner], best),
                jnp.minimum(values.min(), least),
                step,
            ), None

        return jax.lax.scan(turn, (rest, jnp.asarray(jnp.inf), self.first_step), self.moves)[0][0]


def action_limits(game: Game) -> tuple[Array, Array]:
    """Each action's lowest and highest value, which may be infinite."""

    def ends(bound: Bound) -> tuple[Array, Array]:
        if bound.values is not None:
            return bound.values.min(), bound.values.max()
        lowest, highest = bound.lowest, bound.highest
        return -np.inf if lowest is None else lowest, np.inf if highest is None else highest

    lowest, highest = namespace(game.bounds).array(list(map(ends, bounds_of(game))), float).T
    return lowest, highest


def quick_search(game: Game) -> QuickSearch:
    bounds = bounds_of(game)
    return QuickSearch(
        world_of(game), *_noise_points(game), *_moves(len(bounds), any(map(is_open, bounds)))
    )


def _noise_points(game: Game) -> tuple[Array, Array, float]:
    """Points for the noise that the agent's cost depends on, their chances and their spacing."""
    signals, read = game.names.signals, set(game.names.signals)
    if game.contract and not game.contract_is_affine:
        actions = range(len(game.names.principal_actions))
        read = game.costs.reads(AGENT).union(*map(game.contract.reads, actions))
    is_read = np.array([name in read for name in signals])
    root = covariance_root(game.noise_covariance * np.outer(is_read, is_read))
    root = root[:, root.any(axis=0)]
    if game.has_quadratic_form or not root.size:  # Noise adds the same to every action's cost.
        return np.zeros((1, len(signals))), np.ones(1), 0.0
    count = _POINTS[len(game.names.agent_actions) > 1]
    if root.shape[1] > 1:
        return normal_points(count, root.shape[1], 0) @ root.T, np.full(count, 1 / count), 0.8
    line = np.linspace(-_TAIL, _TAIL, count)
    chances = np.exp(-(line**2) / 2)
    return line[:, None] * root.T, chances / chances.sum(), line[1] - line[0]


def _moves(count: int, may_travel: bool) -> tuple[_Moves, float]:
    """Points all over the range, along each axis, then ever closer to the best; the first step."""
    random, turns = np.random.default_rng(0), []

    def add(values: Array, is_share: Array, sizes: Array = 1.0, shrink: float = 1.0) -> None:
        shape = (_BATCH, count)
        wide = [np.broadcast_to(each, shape) for each in (values, is_share)]
        turns.append(_Moves(*wide, np.broadcast_to(sizes, _BATCH), shrink))

    spread = min(2 * count, 8) * _BATCH
    if count == 1:
        scattered = np.linspace(0, 1, spread)[:, None]
    else:  # A best action is often at a bound.
        from scipy.stats import qmc

        scattered = (1.3 * qmc.Sobol(count, scramble=False).random(64)[:spread] - 0.13).clip(0, 1)
    for batch in scattered.reshape(-1, _BATCH, count):
        add(batch, True)
    axes = np.eye(count)
    for axis in axes if count > 1 else ():
        add(np.linspace(0, 1, _BATCH)[:, None] * axis, axis > 0)
    for turn in range((3 if count == 1 else 4 * count) + 2 * may_travel):
        if count == 1:
            lengths = np.array([0.2, 0.4, 0.65, 1.0])
            steps, sizes = lengths[:, None], np.array([0.2, 0.22, 0.3, 3.0 if may_travel else 0.5])
        else:
            slanted = random.normal(size=(2, count))
            slanted /= np.linalg.norm(slanted, axis=1, keepdims=True)
            along = axes[[2 * turn % count, (2 * turn + 1) % count]]
            lengths = np.array(
                [1.0, 0.4, 0.4, 1.0] if turn // -(-count // 2) % 2 else [0.4, 1.0, 1.0, 0.4]
            )
            steps, sizes = (
                lengths[:, None] * np.vstack([along, slanted]),
                np.where(lengths < 1, 0.6, 1.2),
            )
        add(
            np.vstack([steps, -steps]),
            False,
            np.tile(sizes, 2),
            0.2 if count == 1 else 0.5 ** (3 / count),
        )
    moves = jax.tree.map(lambda *each: np.stack(each), *turns)
    return moves, 1 / (spread - 1) if count == 1 else 1 / (_BATCH - 1)
