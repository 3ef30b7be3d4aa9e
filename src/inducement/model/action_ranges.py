"""Where to look for each of the agent's actions, in the game's own units."""

import itertools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.bounds import Bound, within
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.noise import Noise
from inducement.model.players import View
from inducement.model.round import World
from inducement.numerics.arrays import Array, is_traced, namespace
from inducement.numerics.global_minimum import Scan
from inducement.numerics.programs import compiled
from inducement.spec.errors import UnboundedGainError

_LADDER = 2.0 ** np.arange(-50, 50.1, 0.5)
_TAIL = np.array([0, 0.25, 1, 4])
"""Further candidates past an open end, in widths of the range."""
_PASSES = 4
_SPACING = 0.6
"""Between candidates, in standard deviations of the noise. Nothing that noise blurs is narrower."""
_FEWEST = 9, 5, 5
_MOST = 65, 17, 9
"""Candidates for each of one, two and more continuous actions."""


def bounds_of(game: Game) -> tuple[Bound, ...]:
    """A bound for every action, even if all are free."""
    return game.bounds or (Bound(),) * len(game.names.agent_actions)


def is_open(bound: Bound) -> bool:
    """Whether an action can go on without limit in some direction."""
    return bound.values is None and (bound.lowest is None or bound.highest is None)


def open_ends(game: Game) -> Array:
    """`[2, actions]`: whether each action can go on without limit, downwards and upwards."""
    return np.array([[is_open(x) and end is None for end in x[:2]] for x in bounds_of(game)]).T


def resting_action(game: Game) -> Array:
    """The allowed action that is closest to zero."""
    return within(game.bounds, np.zeros(len(game.names.agent_actions)))


def typical_views(world: World) -> list[View]:
    """A central situation, then others around it, under the contract for the prior mean."""
    game, count = world.game, world.shocks_at_start
    directions = np.vstack([np.eye(count)[:3], np.ones((int(count > 1), count))])
    shocks = np.vstack([np.zeros(count), *(by * directions for by in (-3, -2, -1, 1, 2, 3))])
    contract = game.contract_for(game.prior.mean)
    situations = map(world.first_situation, shocks)
    return [world.view(np.int64(t), each, contract, ()) for t, each in enumerate(situations)]


def action_ranges(noise: Noise) -> Array:
    """`[2, actions]`: each action's bounds, with an open end closed where myopic play is past it.

    Raises `UnboundedGainError` if the cost of a typical round falls without limit.
    """
    game = noise.world.game
    if not any(map(is_open, bounds_of(game))):
        ends = [
            (x.lowest, x.highest) if x.values is None else (x.values.min(), x.values.max())
            for x in game.bounds
        ]
        return namespace(ends).asarray(ends, float).T
    ranges, is_endless = _open_ranges(noise, stacked_views(noise.world))
    if not is_traced(is_endless) and is_endless.any():
        name = game.names.agent_actions[is_endless.argmax()]
        raise UnboundedGainError(
            f"the agent's cost in a round has no minimum: it falls without limit as '{name}' "
            "moves. Give that action a rising cost, or bounds under [agent]."
        )
    return ranges


def stacked_views(world: World) -> View:
    """`typical_views`, along a first axis."""
    return jax.tree.map(lambda *leaves: namespace(leaves).stack(leaves), *typical_views(world))


@compiled()
def _open_ranges(noise: Noise, views: View) -> tuple[Array, Array]:
    """Tries steps of every magnitude from the best action so far, one action at a time.

    A range holds each step that costs, in some view, no more than noise or a change of view does.
    """
    world, game = noise.world, noise.world.game
    rest = jnp.asarray(resting_action(game), float)
    central = jax.tree.map(lambda leaf: leaf[0], views)
    by_action = jax.jacfwd(lambda action: world.mean_signal(central, action))(rest)
    blur = jnp.sqrt(game.noise_covariance.diagonal())
    blur = jnp.where(blur > 0, blur, jax.vmap(world.mean_signal, (0, None))(views, rest).std(0) / 4)
    units = jnp.nan_to_num(blur[:, None] / abs(by_action), nan=jnp.inf).min(axis=0)
    units = jnp.where((units > 0) & (units < 1e300), units, 1.0)
    steps = np.concatenate([[0], np.stack([_LADDER, -_LADDER], axis=1).ravel()])

    def moments(view: View, action: Array) -> tuple[Array, Array]:
        nodes = noise.nodes(view, action)
        costs = jax.vmap(lambda y: world.settle(view, action, y).costs[AGENT])(nodes.signals)
        burden = noise.equivalent(nodes, costs, game.risk_aversion)
        spread = nodes.expectation(abs(costs - nodes.expectation(costs)))
        return jnp.where(jnp.isnan(burden), jnp.inf, burden), spread

    def step(centre: Array, i: Array) -> tuple[Array, tuple[Array, Array]]:
        actions = centre + steps[:, None] * units * (np.arange(len(rest)) == i)
        actions = jax.vmap(lambda action: within(game.bounds, action))(actions)
        costs, spreads = jax.vmap(jax.vmap(moments, (None, 0)), (0, None))(views, actions)
        least, size = costs.min(axis=1, keepdims=True), abs(jnp.nan_to_num(costs[:, :1], posinf=0))
        best = (costs <= least + 1e-12 * size).argmax(axis=1)  # The shortest of equal steps.
        stakes = jnp.concatenate(
            [costs[:, 0] - least[:, 0], spreads[:, 0], abs(least - least[0])[:, 0]]
        )
        stake = jnp.where(jnp.isfinite(stakes), stakes, 0.0).max()
        values, reach = actions[:, i], abs(actions[best, i] - centre[i]).max()
        is_near = abs(values - centre[i]) <= 2 * reach + 8 * units[i]
        is_in = (is_near & (costs <= least + stake + 1e-12 * size)).any(axis=0)
        ends = jnp.stack(
            [
                jnp.where(is_in, values, centre[i]).min(),
                -jnp.where(is_in, -values, -centre[i]).min(),
            ]
        )
        is_endless = (reach > _LADDER[-8] * units[i]) | (least == -jnp.inf).any()
        return actions[best[0]], (ends, is_endless)

    _, (ends, is_endless) = jax.lax.scan(step, rest, np.tile(np.arange(len(rest)), _PASSES))
    lowest, highest = ends[-len(rest) :].T
    margin = jnp.maximum(
        (highest - lowest) / 4, jnp.where(highest - lowest > 1e-4 * units, 0.0, 4 * units)
    )
    lowest, highest = lowest - margin, highest + margin
    # Doing nothing is often a second peak, so the range takes it in unless it is far off.
    is_near = abs(jnp.clip(rest, lowest, highest) - rest) < 2 * (highest - lowest)
    ends = jnp.stack([lowest, highest, jnp.where(is_near, rest, lowest)])
    ranges = [
        (
            _closed(x, ends[:, i].min(), x.lowest, jnp.min),
            _closed(x, ends[:, i].max(), x.highest, jnp.max),
        )
        for i, x in enumerate(bounds_of(game))
    ]
    return jnp.asarray(ranges).T, is_endless.reshape(_PASSES, -1).any(axis=0)


def _closed(bound: Bound, found: Array, stated: Array | None, extreme: Callable) -> Array:
    if bound.values is not None:
        return extreme(bound.values)
    return bound.nearest(found) if is_open(bound) else stated


def signal_spans(world: World, ranges: Array) -> Array | None:
    """`[actions, signals]`: how far each action's range moves each signal's standardised noise.

    It is infinite for a signal with no noise, and None while JAX traces the game.
    """
    if is_traced(world, ranges):
        return None
    shares, middle = np.linspace(0, 1, 5), ranges.mean(axis=0)
    spans = np.zeros((len(middle), len(world.noise_root)))
    whitening = np.linalg.pinv(world.noise_root, rcond=0)
    is_exact = world.noise_root.diagonal() == 0
    for view, i in itertools.product(typical_views(world)[::2], range(len(middle))):
        actions = np.tile(middle, (len(shares), 1))
        actions[:, i] = ranges[0, i] + shares * (ranges[1, i] - ranges[0, i])
        means = np.array([world.mean_signal(view, action) for action in actions])
        means = means[np.isfinite(means).all(axis=1)]
        if len(means):
            spans[i] = np.maximum(spans[i], np.ptp(means @ whitening.T, axis=0))
            spans[i, is_exact & (np.ptp(means, axis=0) > 0)] = np.inf
    return spans


def scans_for(game: Game, ranges: Array, spans: Array | None, has_tails: bool) -> tuple[Scan, ...]:
    """Candidates over each range. With `has_tails`, a search may go on past an open end."""
    xp, bounds, rest = namespace(game, ranges), bounds_of(game), resting_action(game)
    size = min(max(sum(bound.values is None for bound in bounds), 1), len(_MOST)) - 1
    scans = []
    for i, bound in enumerate(bounds):
        lowest, highest = ranges[:, i]
        if bound.values is not None:
            scans.append(
                Scan(xp.sort(bound.values), lowest, highest, rest[i], 1.0, is_discrete=True)
            )
            continue
        span = math.inf if spans is None else spans[i].max() / _SPACING + 1
        # The count is part of a program's shape, so it varies only in steps of four.
        count = 4 * math.ceil((np.clip(span, _FEWEST[size], _MOST[size]) - 1) / 4) + 1
        values, spacing = xp.linspace(lowest, highest, count), (highest - lowest) / (count - 1)
        is_closest = np.arange(1, count - 1) == abs(values - rest[i]).argmin()
        values = xp.concatenate(
            [values[:1], xp.where(is_closest, rest[i], values[1:-1]), values[-1:]]
        )
        if has_tails and is_open(bound):
            below, above = _tail(values, bound.lowest), _tail(values[::-1], bound.highest)
            values = xp.concatenate([below[::-1], values[1:-1], above])
            lowest = -np.inf if bound.lowest is None else bound.lowest
            highest = np.inf if bound.highest is None else bound.highest
        scans.append(Scan(values, lowest, highest, rest[i], spacing))
    return tuple(scans)


def single_peak_scans(ranges: Array) -> tuple[Scan, ...]:
    """For a cost that is quadratic in free actions. One stencil finds its minimum from anywhere."""
    return tuple(Scan(x, -np.inf, np.inf, 0.0, 10 * (x[1] - x[0])) for x in ranges.T)


def _tail(values: Array, end: Array | None) -> Array:
    """The candidates from the first of these outwards, as far as any bound."""
    xp = namespace(values, end)
    if end is None:
        return values[0] + (values[0] - values[-1]) * _TAIL
    return xp.stack([xp.where(values[0] == end, (values[0] + values[1]) / 2, values[0]), end])
