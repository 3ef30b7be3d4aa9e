"""A search for one round's best action that gives up the last digits for speed.

A simulation searches in every round of every run. `model.best_action` places each kink exactly,
which takes too long for that where several signals meet at one. This weighs the noise at fixed
points. An error in the action costs the agent only its square.
"""

from collections.abc import Callable, Iterator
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
from inducement.model.round_burden import QuadraticBurden
from inducement.numerics.arrays import Array, namespace, pytree
from inducement.numerics.quadrature import normal_points
from inducement.numerics.risk import certainty_equivalent
from inducement.numerics.small import covariance_root

_POINTS = 48, 32
"""Of the noise, for one action and for more."""
_FINE_POINTS = 256
_TAIL = 4.2
"""Standard deviations that the points of a single signal cover on each side."""
_BATCH = 8
"""Actions that are tried at once."""
_SCANNED = 32
"""Points in the scan of a single action."""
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
    closed_form: QuadraticBurden | None
    """Given in a quadratic game, if what the noise adds to the cost matters."""

    def expected_costs(self, view: View, actions: Array) -> Array:
        """For `[count, actions]`; with risk aversion, their certainty equivalents.

        Each variable is its own `[count, points]` array, for speed.
        """
        world, game = self.world, self.world.game
        if self.closed_form:
            return jax.vmap(self.closed_form.of, (None, 0))(view, actions)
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
        costs = jnp.broadcast_to(costs, signals[0].shape)
        if game.risk_aversion is None:
            return costs @ self.chances
        return certainty_equivalent(costs, jnp.log(self.chances), game.risk_aversion)

    def _compared(self, symbol: str, left: Array, right: Array) -> Array:
        """The share of each point's cell that passes a comparison, so that a jump is a ramp."""
        sharp, gap = compared(symbol, left, right), left - right
        if symbol not in _SIGNS or jnp.shape(gap)[1:] != self.chances.shape:
            return sharp
        centred = gap - (gap @ self.chances)[:, None]
        cell = self.blur * jnp.sqrt(centred**2 @ self.chances)[:, None]
        is_split = (gap != 0) & (2 * abs(gap) < cell)
        return jnp.where(is_split, 0.5 + _SIGNS[symbol] * gap * (1 / cell), sharp)

    def best(
        self, view: View, low: Array, high: Array, later: Callable[[Array], Array] = lambda _: 0.0
    ) -> Array:
        """The action with the least expected cost plus `later`, which takes a batch of actions.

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


def quick_search(game: Game, *, is_fine: bool = False) -> QuickSearch:
    """A fine search, which is slower, is for where the action itself is reported."""
    bounds = bounds_of(game)
    points = _FINE_POINTS if is_fine else _POINTS[len(bounds) > 1]
    turns = _moves(len(bounds), any(map(is_open, bounds)), is_fine)
    needs_noise = game.risk_aversion is not None or game.leaves_any_round
    is_closed = game.has_quadratic_form and needs_noise
    closed_form = QuadraticBurden(game.quadratic, None) if is_closed else None
    return QuickSearch(world_of(game), *_noise_points(game, points), *turns, closed_form)


def _noise_points(game: Game, count: int) -> tuple[Array, Array, float]:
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
    if root.shape[1] > 1:
        return normal_points(count, root.shape[1], 0) @ root.T, np.full(count, 1 / count), 0.8
    line = np.linspace(-_TAIL, _TAIL, count)
    chances = np.exp(-(line**2) / 2)
    return line[:, None] * root.T, chances / chances.sum(), line[1] - line[0]


def _moves(count: int, may_travel: bool, is_fine: bool) -> tuple[_Moves, float]:
    """Every turn of a search over this many actions, and the first step as a share of the range."""
    turns = list((_line_turns if count == 1 else _space_turns)(count, may_travel))
    turns += turns[-count:] * is_fine
    shapes = _Moves((_BATCH, count), (_BATCH, count), (_BATCH,), ())
    stacked = (
        np.stack([np.broadcast_to(each, shape) for each in parts])
        for shape, *parts in zip(shapes, *turns, strict=True)
    )
    return _Moves(*stacked), 1 / (_SCANNED - 1 if count == 1 else _BATCH - 1)


def _line_turns(count: int, may_travel: bool) -> Iterator[_Moves]:
    """An even scan, then finer and finer ones around the best point."""
    for shares in np.linspace(0, 1, _SCANNED).reshape(-1, _BATCH, count):
        yield _Moves(shares, True, 1.0, 1.0)
    steps = np.array([[0.2], [0.4], [0.65], [1.0]])
    sizes = np.tile([0.2, 0.22, 0.3, 4.0 if may_travel else 0.5], 2)
    for _ in range(5 if may_travel else 2):
        yield _Moves(np.vstack([steps, -steps]), False, sizes, 0.2)


def _space_turns(count: int, may_travel: bool) -> Iterator[_Moves]:
    """Points all over the range, a scan of each axis, then steps along axes and across them."""
    from scipy.stats import qmc

    # The points spill over the edges, since a best action is often at a bound.
    points = (1.3 * qmc.Sobol(count, scramble=False).random(64) - 0.13).clip(0, 1)
    for shares in points.reshape(-1, _BATCH, count)[: 2 * count]:
        yield _Moves(shares, True, 1.0, 1.0)
    axes, random = np.eye(count), np.random.default_rng(0)
    for axis in axes:
        yield _Moves(np.linspace(0, 1, _BATCH)[:, None] * axis, axis > 0, 1.0, 1.0)
    for turn in range(4 * count + 2 * may_travel):
        across = random.normal(size=(2, count))
        across /= np.linalg.norm(across, axis=1, keepdims=True)
        directions = np.vstack([axes[np.arange(2 * turn, 2 * turn + 2) % count], across])
        sweep = 2 * turn // (count + count % 2)
        is_long = np.array([False, True, True, False]) ^ bool(sweep % 2)
        steps = np.where(is_long, 1.0, 0.4)[:, None] * directions
        sizes = np.tile(np.where(is_long, 1.2, 0.6), 2)
        yield _Moves(np.vstack([steps, -steps]), False, sizes, 0.5 ** (3 / count))
