"""Running a rule over recorded rounds, through the same three functions as the simulator."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.announcing.records import Records, cost_inputs
from inducement.cases.case import Source, case_of
from inducement.model.game import Game
from inducement.model.players import Contract, Observation, Principal, View
from inducement.model.protocol import Rule
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.records import (
    RecordedRule,
    on_records,
    raw_types,
    update_under_slope,
    with_first_readings,
)
from inducement.model.round import World, world_of
from inducement.model.vetting import built_rule
from inducement.numerics.arrays import Array, Tree, beside, namespace, pytree
from inducement.numerics.machine import require_memory
from inducement.numerics.programs import Clock, compiled, on_device, over_rounds
from inducement.report.wording import listed
from inducement.spec.errors import InputError, located

_CELLS = 2**16
"""Agents times rounds in one call."""
_MOST_CELLS = 2 * 10**9
ROUNDED = 0.01
"""A logged offset this close to the rule's, against the actions' spread, was only rounded."""


def chosen_rule(source: Source, rule: str | Rule | None) -> tuple[str, Rule]:
    """The one rule that is meant, with its name. It may go unnamed if the scenario has no other."""
    case = case_of(source, rule)
    if len(case.rules) > 1:
        raise InputError(
            f"{case.name}: say which rule sets the contracts, with --rule (rule= in Python). "
            f"Choose from: {', '.join(case.rules)}."
        )
    return next(iter(case.rules.items()))


def built_for(game: Game, name: str, rule: Rule, rounds: int) -> Principal:
    """The rule as the scenario states it, carried on past the horizon if `rounds` lies beyond."""
    with located(f"rule '{name}'"):
        rule = rule.resolved(game)
        if rounds <= game.clock.rounds:
            return built_rule(rule, game)
        with located(f"round {rounds:,} is past the horizon"):
            return built_rule(rule, game.with_horizon(rounds - game.clock.history))


def agent_keys(ids: Iterable[str]) -> np.ndarray:
    """Two words for each id, so that an agent's draws do not depend on who else is in the log."""
    digests = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in ids)
    return np.frombuffer(digests, "<u4").reshape(-1, 2)


def implied_offsets(slope: Array, signals: Array, actions: Array) -> Array:
    """`u − slope·y`, which is NaN if u is blank or a signal that it pays for is."""
    paid = namespace(slope, signals).where(slope == 0, 0.0, slope * signals[..., None, :])
    return actions - paid.sum(axis=-1)


class AgentState(NamedTuple):
    """What the principal keeps about one agent."""

    rule: Tree
    unread: Array
    """The types whose average of a raw signal awaits a late entrant's first reading."""


@pytree
class Player:
    """A principal for real records, with a seed, and the cost in (1, u, y) if it is visible."""

    world: World
    game: QuadraticGame
    principal: Principal
    seed: Array
    cost_inputs: Array | None
    guess_shift: Array
    """Where the log hides an offset, it is taken to be her own plus this."""

    def key(self, agent: Array, t: Array) -> Array:
        key = jax.random.key(self.seed)
        for word in (agent[0], agent[1], t):
            key = jax.random.fold_in(key, word)
        return key

    def start(self, agent: Array, is_entrant: Array) -> AgentState:
        unread = is_entrant & raw_types(self.game, self.principal)
        return AgentState(self.principal.start(self.key(agent, 0)), unread)

    def announce(self, state: AgentState, t: Array, agent: Array) -> Contract:
        contract = self.principal.announce(state.rule, t, self.key(agent, 2 * t + 1))
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, float), contract)

    def update(
        self,
        state: AgentState,
        t: Array,
        agent: Array,
        own: Contract,
        row: Array,
        slope: Array | None,
    ) -> AgentState:
        """`row` is (y, u, the cost), with NaN for a blank. A `slope` of None is the rule's own."""
        record = self._record(t, own if slope is None else own._replace(slope=slope), row)
        before, unread = with_first_readings(self.game, self.principal, *state, record)
        key = self.key(agent, 2 * t + 2)
        if slope is None:
            return AgentState(self.principal.update(before, record, key), unread)
        after = update_under_slope(self.game, self.principal, before, own, record, key)
        return AgentState(after, unread)

    def _record(self, t: Array, offered: Contract, row: Array) -> Observation:
        signal, action, cost = jnp.split(row, [offered.slope.shape[1], len(row) - 1])
        logged = implied_offsets(offered.slope, signal, action)
        guess = offered.offset + self.guess_shift
        applied = offered._replace(offset=jnp.where(jnp.isnan(logged), guess, logged))
        # The round is settled with stand-ins for what was not seen. What rests on them is blanked.
        seen, unseen_action = ~jnp.isnan(signal), np.zeros(len(self.game.names.agent_actions))
        view = View(t, applied.estimate, applied, (), np.zeros(0), np.zeros(0))
        played = self.world.settle(view, unseen_action, jnp.where(seen, signal, 0.0))
        settled = self.world.observation(t, played)
        is_paid = (seen | (applied.slope == 0)).all(axis=1)
        action = jnp.where(jnp.isnan(action) & is_paid, settled.action, action)
        if self.cost_inputs is not None:
            is_known = (beside(is_paid, seen) | ~self.cost_inputs).all()
            cost = jnp.where(jnp.isnan(cost) & is_known, settled.cost, cost)
        return settled._replace(signal=signal, observed=seen, cost=cost[0], action=action)


def player_for(game: Game, principal: Principal, seed: int) -> Player:
    quadratic, no_shift = game.quadratic, np.zeros(len(game.names.principal_actions))
    parts = (on_records(principal), np.int64(seed), cost_inputs(quadratic), no_shift)
    return on_device(Player(world_of(game), quadratic, *parts))


class Announced(NamedTuple):
    """Contracts, with a leading axis for agents."""

    contract: Contract
    sd: Array | None


@compiled()
def start_agents(player: Player, agents: Array, entrants: Array) -> Tree:
    """The principal's first state for each agent."""
    return jax.vmap(player.start)(agents, entrants)


@compiled()
def announce_to(player: Player, states: Tree, rounds: Array, agents: Array) -> Announced:
    def announce(state: Tree, t: Array, agent: Array) -> Announced:
        principal = player.principal
        sd = principal.estimate_sd(state.rule, t) if isinstance(principal, RecordedRule) else None
        return Announced(player.announce(state, t, agent), sd)

    return jax.vmap(announce)(states, rounds, agents)


@compiled()
def play_rounds(
    player: Player,
    states: Tree,
    agents: Array,
    ends: Array,
    first: Array,
    stretch: Clock,
    rows: Array,
    slopes: Array | None,
) -> tuple[Tree, tuple[Array, Array, Array]]:
    """Play `rows[round, agent]` from round `first`; each agent stops at his own end.

    `slopes[round, agent]` applied; NaN, or None, is the rule's own. Also gives the offset that the
    rule announced, the slope that applied, and a linear rule's memory at that time.
    """

    def play(state: Tree, agent: Array, end: Array, t: Array, row: Array, slope: Array) -> Tree:
        own = player.announce(state, t, agent)
        if slope is not None:
            slope = jnp.where(jnp.isnan(slope), own.slope, slope)
        following = player.update(state, t, agent, own, row, slope)
        is_linear = isinstance(player.principal, RecordedRule)
        memory = state.rule.linear.memory if is_linear else np.zeros(0)
        state = jax.tree.map(lambda new, old: jnp.where(t < end, new, old), following, state)
        return state, (own.offset, own.slope if slope is None else slope, memory)

    def step(states: Tree, index: Array, cells: Tree) -> Tree:
        return jax.vmap(play, (0, 0, 0, None, 0, 0))(states, agents, ends, first + index, *cells)

    return over_rounds(step, states, (rows, slopes), stretch)


@dataclass(frozen=True, eq=False)
class Replay:
    """The rule's offset and the slope that applied in each row, and where each agent ended up."""

    offsets: np.ndarray
    slopes: np.ndarray
    memories: np.ndarray | None
    states: Tree
    coming: Announced | None


def replay(
    player: Player,
    game: QuadraticGame,
    records: Records,
    *,
    announce: bool = False,
    memories: bool = False,
) -> Replay:
    """Play every round of the log for every agent, a block of agents at a time."""
    log, edges, names = records.log, records.edges, game.names
    count, longest = len(log.agent_ids), int(records.coming.max())
    if count * longest > _MOST_CELLS:
        raise InputError(
            f"{log.source}: replaying {count:,} agents over {longest:,} rounds is past the limit "
            f"of {_MOST_CELLS:,} agent-rounds. Split the log by agent, or give a longer "
            "--round-step."
        )
    width = next(size for size in (4, 64, 1024) if count <= 4 * size or size == 1024)
    span = min(_CELLS // width, 1024)
    keys, signals = agent_keys(log.agent_ids), len(names.signals)
    kept: list[np.ndarray] = []
    finals = []
    for start in range(0, count, width):
        agents = np.minimum(np.arange(start, start + width), count - 1)
        mine = np.arange(edges[start], edges[agents[-1] + 1])
        mine = mine[np.argsort(records.rounds[mine] // span, kind="stable")]
        stretches, ends = records.rounds[mine] // span, records.coming[agents]
        states = start_agents(player, keys[agents], records.entrants[agents])
        for number, first in enumerate(range(0, ends.max(), span)):
            rows = mine[slice(*np.searchsorted(stretches, [number, number + 1]))]
            at = (records.rounds[rows] - first, log.agents[rows] - start)
            cells = np.full((span, width, signals + len(names.principal_actions) + 1), np.nan)
            cells[*at, :signals] = records.signals[rows]
            if log.actions is not None:
                cells[*at, signals:-1] = log.actions[rows]
            if records.costs is not None:
                cells[*at, -1] = records.costs[rows]
            stretch = Clock(min(span, int(ends.max()) - first), 0, span)
            slopes = None
            if records.past_slopes is not None:
                slopes = np.full((span, width, *records.past_slopes.shape[1:]), np.nan)
                slopes[at] = records.past_slopes[log.rounds[rows]]
            place = (keys[agents], ends, first, stretch)
            states, played = play_rounds(player, states, *place, cells, slopes)
            played = played[: 2 + memories]
            if not kept:
                size = sum(each[0, 0].size for each in played)
                require_memory(8.0 * size * len(log), "replaying this log", "Split it by agent.")
                kept = [np.empty((len(log), *each.shape[2:])) for each in played]
            for whole, part in zip(kept, played, strict=True):
                whole[rows] = part[at]
        if announce:
            finals.append((states, announce_to(player, states, ends, keys[agents])))
    if not np.isfinite(kept[0]).all():
        raise no_contract(log.where(int(np.isfinite(kept[0]).all(axis=1).argmin())))
    joined = (None, None)
    if announce:
        joined = jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *finals)
    return Replay(kept[0], kept[1], kept[2] if memories else None, *joined)


def no_contract(place: str) -> InputError:
    return InputError(
        f"{place}: the rule's contract is not a finite number. A rule must skip the signals that "
        "`observation.observed` marks as blank, and set `needs_cost` if it uses her cost."
    )


def is_random(player: Player, game: QuadraticGame, records: Records, played: Replay) -> bool:
    """Whether another seed would have given other contracts."""
    again = replay(replace(player, seed=np.int64(int(player.seed) ^ 1)), game, records)
    return not (
        np.array_equal(again.offsets, played.offsets)
        and np.array_equal(again.slopes, played.slopes)
    )


def guessed_rows(
    player: Player, game: QuadraticGame, records: Records, played: Replay
) -> np.ndarray:
    """The rows with a signal but a hidden offset, of agents whose next contract depends on it."""
    log = records.log
    assert played.coming is not None
    hidden = np.ones(len(log), bool)
    if log.actions is not None:
        hidden = np.isnan(implied_offsets(played.slopes, records.signals, log.actions)).any(axis=1)
    hidden &= ~np.isnan(records.signals).all(axis=1)
    if not hidden.any():
        return hidden
    sizes = abs(played.offsets).max(axis=0)
    shifted = replace(player, guess_shift=np.where(sizes > 0, sizes, 1.0))
    again = replay(shifted, game, records, announce=True).coming
    assert again is not None
    moved = abs(again.contract.offset - played.coming.contract.offset) > 1e-9 * sizes
    return hidden & moved.any(axis=1)[log.agents]


def absence_note(name: str, game: QuadraticGame, records: Records) -> list[str]:
    """A note, if the log has no action columns. They may only have other headers."""
    if records.log.actions is not None:
        return []
    actions = game.names.principal_actions
    return [
        f"The log has no column for {listed(actions)}, so the contracts of '{name}' are taken to "
        f"have applied. If it has one under another header, give --column {actions[0]}=HEADER."
    ]


def departures(records: Records, played: Replay) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose actions are not the rule's, and the rows whose actions all are."""
    actions = records.log.actions
    if actions is None:
        return np.zeros(len(records.log), bool), np.zeros(len(records.log), bool)
    misses = implied_offsets(played.slopes, records.signals, actions) - played.offsets
    gaps, own = abs(misses), actions - misses
    allowed = np.array([_rounding_allowed(column[~np.isnan(column)]) for column in own.T])
    return (gaps > allowed).any(axis=1), (gaps <= allowed).all(axis=1)


def _rounding_allowed(actions: np.ndarray) -> float:
    if not len(actions):
        return 0.0
    # The extremes are clipped, so that one mistyped record cannot excuse all the others.
    usual = actions.clip(*np.quantile(actions, [0.1, 0.9], method="nearest"))
    return float(ROUNDED * usual.std() + 1e-4 * abs(usual).max())


def departure_note(name: str, records: Records, played: Replay) -> list[str]:
    """A note, if the logged actions are not those that the rule would have taken."""
    log, (apart, _) = records.log, departures(records, played)
    if not apart.any():
        return []
    return [
        f"In {apart.sum():,} of {len(log):,} rows, the logged action is not what '{name}' would "
        f"have set from the rows before it. The first is {log.where(int(apart.argmax()))}. The "
        "logged action is taken as the one that applied."
    ]
