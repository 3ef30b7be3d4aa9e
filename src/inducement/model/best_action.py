"""A global search for the action with the least expected cost in one round.

It minimises `E[cost(action, signal) + continuation(round)]` over the signal's noise. For an agent
who dislikes risk, a certainty equivalent takes the place of every expectation here. The expectation
is in `model.noise`, the candidates in `model.action_ranges`, and the search itself in
`numerics.global_minimum`.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.action_ranges import (
    action_ranges,
    bounds_of,
    is_open,
    resting_action,
    scans_for,
    signal_spans,
    single_peak_scans,
)
from inducement.model.functions import Formulas
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.noise import Breaks, Nodes, Noise
from inducement.model.noise_choice import Ahead, noise_for
from inducement.model.players import View
from inducement.model.round import Played, World, world_of
from inducement.model.switches import apart, bends_sharply, switches_of
from inducement.model.tilt import TILTS, round_tilt
from inducement.numerics.arrays import Array, is_traced, pytree, static
from inducement.numerics.global_minimum import (
    ROUGH,
    SHARP,
    SMOOTH,
    Objective,
    Scan,
    global_minimum,
    local_minima,
)
from inducement.numerics.lagrange import interpolated
from inducement.numerics.programs import stored
from inducement.numerics.small import apply

Continuation = Callable[[Played], Array]
"""The agent's discounted cost from the next round on, given what happened in this one.

It may depend on the agent's actions only through the signals and the next stocks.
"""

MOST_JOINT_ACTIONS = 4
"""More actions than this are searched one at a time, in turn, which may miss the global minimum."""
_TURNS = 12


@pytree
class ActionSearch:
    """Make one with `action_search`. Its methods take one run's view; batch them with `vmap`."""

    noise: Noise
    scans: tuple[Scan, ...]
    is_carried: tuple[bool, ...] = static()
    """Whether each action goes into some next stock."""
    finest: float = static()
    """As for `global_minimum`."""
    starts: int = static()
    halves: Formulas | None = None
    """The agent's cost as a part that reads no signal and one that reads no action, if it splits
    and the nodes are shared. The second's expectation is then tabulated once for all actions."""

    @property
    def world(self) -> World:
        return self.noise.world

    @property
    def _risk_aversion(self) -> Array | None:
        return self.world.game.risk_aversion

    def trials(self) -> tuple[int, int]:
        """About how many times a search evaluates the agent's cost, and the continuation."""

        def count(scans: Sequence[Scan]) -> int:
            free = sum(not scan.is_discrete for scan in scans)
            refining = self.starts * {SMOOTH: 3, SHARP: 6, ROUGH: 24}[self.finest] * 3**free
            return math.prod(len(scan.candidates) for scan in scans) + refining * bool(scans)

        carried = [scan for scan, is_so in zip(self.scans, self.is_carried, strict=True) if is_so]
        ahead = self.scans if self.noise.whitening is None else carried
        if self.halves:
            costs = self.noise.size * (2 + self.noise.lines[-1].shifts) + 8 * count(self.scans)
            return costs, self.noise.size
        return self.noise.size * count(self.scans), self.noise.size * count(ahead)

    def best(
        self, view: View, continuation: Continuation | None = None, breaks: Breaks | None = None
    ) -> Array:
        """The best action. A continuation needs a search that was made with `ahead`."""
        return self.minimum(view, continuation, breaks)[0]

    def minimum(
        self, view: View, continuation: Continuation | None = None, breaks: Breaks | None = None
    ) -> tuple[Array, Array]:
        """The best action and its expected cost, which is infinite if no action's has a value."""
        objective = self._objective(view, continuation, breaks)
        rest = jnp.asarray(resting_action(self.world.game), float)
        if len(self.scans) <= MOST_JOINT_ACTIONS:
            action, cost = self._joint(objective, self.scans)
        else:
            action, cost = self._in_turn(objective, rest)
        return jnp.where(cost == jnp.inf, rest, action), cost

    def peaks(
        self, view: View, continuation: Continuation | None = None, breaks: Breaks | None = None
    ) -> tuple[Array, Array]:
        """`[2, actions]` and `[2]`: as `minimum`, then the next best local minimum, or the same."""
        objective = self._objective(view, continuation, breaks)
        actions, costs = local_minima(objective, self.scans, finest=self.finest, starts=self.starts)
        best = costs.argmin()
        second = jnp.where(np.arange(len(costs)) == best, jnp.inf, costs).argmin()
        actions, costs = (jnp.stack([each[best], each[second]]) for each in (actions, costs))
        return jnp.where(costs[:, None] == jnp.inf, resting_action(self.world.game), actions), costs

    def expected_cost(
        self,
        view: View,
        action: Array,
        continuation: Continuation | None = None,
        breaks: Breaks | None = None,
    ) -> Array:
        """What `best` minimises, for one action."""

        def cost(signal: Array) -> Array:
            played = self.world.settle(view, action, signal)
            return played.costs[AGENT] + (continuation(played) if continuation else 0.0)

        nodes = self.noise.nodes(view, action, None, breaks)
        return self.noise.equivalent(nodes, jax.vmap(cost)(nodes.signals), self._risk_aversion)

    def _objective(
        self, view: View, continuation: Continuation | None, breaks: Breaks | None
    ) -> Objective:
        on_nodes = self._on_own_nodes if self.noise.whitening is None else self._on_shared_nodes
        return on_nodes(view, continuation, breaks)

    def _joint(self, objective: Objective, scans: Sequence[Scan]) -> tuple[Array, Array]:
        return global_minimum(objective, scans, finest=self.finest, starts=self.starts)

    def _in_turn(self, objective: Objective, start: Array) -> tuple[Array, Array]:
        def turn(_: Array, found: tuple[Array, Array]) -> tuple[Array, Array]:
            action, cost = found
            for i, scan in enumerate(self.scans):

                def along(lists: Sequence[Array], i: int = i, action: Array = action) -> Array:
                    return objective([*action[:i, None], *lists, *action[i + 1 :, None]]).ravel()

                best, cost = self._joint(along, [scan])
                action = action.at[i].set(best[0])
            return action, cost

        return jax.lax.fori_loop(0, _TURNS, turn, (start, jnp.zeros(())))

    def _on_own_nodes(
        self, view: View, continuation: Continuation | None, breaks: Breaks | None
    ) -> Objective:
        return lambda lists: _over(
            lambda action: self.expected_cost(view, action, continuation, breaks), lists
        )

    def _on_shared_nodes(
        self, view: View, continuation: Continuation | None, breaks: Breaks | None
    ) -> Objective:
        world, middle = self.world, jnp.stack([(x.lowest + x.highest) / 2 for x in self.scans])
        mean = world.mean_signal(view, middle)

        def shift(action: Array) -> Array:
            return apply(self.noise.whitening, world.mean_signal(view, action) - mean)

        shifts = _over(shift, [scan.candidates for scan in self.scans]).reshape(-1, len(mean))
        shifts = jnp.where(jnp.isfinite(shifts), shifts, 0.0)
        reach = jnp.stack([shifts.min(axis=0), shifts.max(axis=0)])
        nodes: Nodes = self.noise.nodes(view, middle, reach, breaks)

        def at_nodes(function: Continuation, action: Array) -> Array:
            return jax.vmap(lambda y: function(world.settle(view, action, y)))(nodes.signals)

        def expected(action: Array, ahead: Array) -> Array:
            costs = at_nodes(lambda played: played.costs[AGENT], action)
            return nodes.expectation(costs + ahead, shift(action), self._risk_aversion)

        if halves := self.halves:
            values = at_nodes(lambda played: halves(played.variables)[1], middle)
            values += at_nodes(continuation, middle) if continuation else 0.0
            rest = _by_shift(self.noise, nodes, stored(values), reach)

            def split(action: Array) -> Array:
                return halves(world.settle(view, action, mean).variables)[0] + rest(shift(action))

            return lambda lists: _over(split, lists)

        if continuation is None or not any(self.is_carried):
            ahead = stored(at_nodes(continuation, middle)) if continuation else 0.0
            return lambda lists: _over(lambda action: expected(action, ahead), lists)

        def objective(lists: Sequence[Array]) -> Array:
            few = [x if self.is_carried[i] else middle[i, None] for i, x in enumerate(lists)]
            ahead = stored(_over(lambda action: at_nodes(continuation, action), few))
            ahead = jnp.broadcast_to(ahead, (*map(len, lists), ahead.shape[-1]))
            return _over(expected, lists, ahead)

        return objective


def _by_shift(noise: Noise, nodes: Nodes, values: Array, reach: Array) -> Callable[[Array], Array]:
    """The expectation of some values as a function of the noise's shift, which is very smooth."""
    firsts, steps = [], []
    for line in noise.lines:
        lowest, highest = reach[:, line.shock]
        steps.append(jnp.maximum((highest - lowest) / max(line.shifts - 3, 1), 0.01))
        firsts.append(lowest - steps[-1] * (line.shifts > 1))
    axes = list(zip(noise.lines, firsts, steps, strict=True))
    shifts = [x + by * np.arange(line.shifts) for line, x, by in axes]
    table = nodes.tabulated(values, shifts, noise.world.game.risk_aversion)
    return lambda shift: interpolated(table, [(shift[line.shock] - x) / by for line, x, by in axes])


def _over(function: Callable[..., Array], lists: Sequence[Array], *tables: Array) -> Array:
    """A function of a vector, and of each table's entry, at every combination of the lists."""

    def at(vector: Sequence[Array], *entries: Array) -> Array:
        return function(jnp.stack(vector), *entries)

    for i in reversed(range(len(lists))):
        axes = [0 if j == i else None for j in range(len(lists))]
        at = jax.vmap(at, (axes, *[0] * len(tables)))
    return at(list(lists), *tables)


def action_search(
    game: Game,
    ahead: Ahead | None = None,
    ranges: Array | None = None,
    detail: float = 1.0,
    tilt: int = 0,
) -> ActionSearch:
    """The search for a game. Raises `UnboundedGainError` if a round's cost has no minimum.

    If a round's certainty equivalent is infinite whatever the action, the expected cost stands in.

    Args:
        game: The game.
        ahead: Given if the search will have a continuation.
        ranges: `[2, actions]`: limits to keep to, in place of any open ends. With a continuation
            they make the search several times faster. `default_ranges` gives a first guess.
        detail: How many times closer than usual the nodes for noise are.
        tilt: What the continuation needs, if that is more than the round alone does.
    """
    world, names = world_of(game), game.names
    has_tails = ranges is None and any(map(is_open, bounds_of(game)))
    ranges = default_ranges(game) if ranges is None else ranges
    if (own := round_tilt(world, ranges)) is None:
        neutral = dataclasses.replace(game, risk_aversion=None)
        return action_search(neutral, ahead, None if has_tails else ranges, detail)
    spans, tilt = signal_spans(world, ranges), min(max(tilt, own), TILTS[-1])
    shared = None if spans is None or has_tails else spans.sum(axis=0)
    if shared is not None and not np.isfinite(shared).all():
        shared = None
    noise = noise_for(world, ahead=ahead, detail=detail, tilt=tilt)
    if shared is not None:
        wide = noise_for(world, ahead=ahead, spans=shared, detail=detail, tilt=tilt)
        noise = wide if wide.size <= (8 if ahead or _halves(game) else 2) * noise.size else noise
    stocks = game.next_stocks if ahead else None
    carried = set().union(*map(stocks.reads, range(len(names.stocks)))) if stocks else set()
    is_carried = tuple(name in carried for name in names.agent_actions)
    if has_tails and ahead and ahead.is_quadratic:
        return ActionSearch(noise, single_peak_scans(ranges), is_carried, SMOOTH, 1)
    if _is_rough(world, ahead) or noise.scattered is not None:
        return ActionSearch(noise, scans_for(game, ranges, None, has_tails), is_carried, ROUGH, 3)
    is_sharp = detail > 1 or any(
        bends_sharply(x, names.agent_actions) for x in (game.signal, game.costs, stocks)
    )
    scans = scans_for(game, ranges, spans, has_tails)
    can_tabulate = noise.whitening is not None and noise.lines and not any(is_carried)
    halves = _halves(game) if can_tabulate else None
    return ActionSearch(noise, scans, is_carried, SHARP if is_sharp else SMOOTH, 2, halves)


def default_ranges(game: Game) -> Array:
    """`[2, actions]`: each action's bounds, with an open end closed well past myopic play."""
    return action_ranges(noise_for(world_of(game), tilt=0 if game.risk_aversion is None else 2))


def _halves(game: Game) -> Formulas | None:
    names, costs = game.names, game.costs
    if not isinstance(costs, Formulas):
        return None
    noisy = {*names.signals, *names.principal_actions}
    trees = apart(costs.trees[AGENT], set(names.agent_actions), noisy)
    return dataclasses.replace(costs, keys=("", ""), trees=trees) if trees else None


def _is_rough(world: World, ahead: Ahead | None) -> bool:
    """Whether a continuous action moves some switch that no noise blurs."""
    game, names = world.game, world.game.names
    bounds = zip(names.agent_actions, bounds_of(game), strict=True)
    moved = {name for name, bound in bounds if bound.values is None}
    variances = game.noise_covariance.diagonal()
    noisy = {x for i, x in enumerate(names.signals) if is_traced(variances) or variances[i] > 0}
    steered = {x for i, x in enumerate(names.signals) if game.signal.reads(i) & moved}
    moved |= steered - noisy
    for i, name in enumerate(names.principal_actions):
        reads = game.contract.reads(i) if game.contract else set(names.signals)
        moved |= {name} if reads & moved else set()
    functions = [game.signal, game.contract, game.next_stocks if ahead else None]
    found = [switches_of(each, moved) for each in functions]
    found.append(switches_of(game.costs, moved, slice(AGENT, AGENT + 1)))
    is_bare = any(not tree.names() & noisy for each in found if each for tree in each.trees)
    return is_bare or bool(ahead and ahead.breaks and steered - noisy)
