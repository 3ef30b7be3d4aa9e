"""A log as the filter reads it: for agents who share a rule and about the same noise, by round."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax
import numpy as np

from inducement.fitting.general.filtering import AgentRows
from inducement.model.action_ranges import resting_action
from inducement.model.conditions import Chance
from inducement.model.game import Game
from inducement.model.players import Contract, Observation, Offers, Principal
from inducement.model.round import World, world_of
from inducement.numerics.arrays import Array, Tree, pytree
from inducement.numerics.machine import require_memory
from inducement.numerics.programs import compiled
from inducement.replay.arms import Arm
from inducement.replay.records import Records
from inducement.replay.whole_log import Replay, replay, require_contracts
from inducement.solvers.grid.agent import following_state
from inducement.solvers.grid.states import unflattened
from inducement.spec.errors import InputError

_BYTES_PER_ROUND = 1000.0
"""For each agent, with the results that are kept."""
_NOISE_CLASSES, _NOISE_RATIO = 4, 1.4
"""Agents whose noise differs by up to this ratio plan alike, unless that takes more classes."""


@pytree
class LoggedRule(Principal):
    """A rule whose estimate is off by a lasting amount, which is the last part of its state.

    It stands for the estimates in a log that the rule's own state does not give. With no rule, that
    amount is the whole estimate, which is all that a myopic agent needs.
    """

    has_plain_memory: ClassVar[bool] = True

    rule: Principal | None
    offers: Offers

    @property
    def is_linear(self) -> bool:
        return self.rule is None or self.rule.is_linear

    def start(self, key: Array) -> Tree:
        return self.rule.start(key) if self.rule else (), np.zeros(self.offers.offset.shape[1] - 1)

    def announce(self, state: Tree, t: Array, key: Array) -> Contract:
        own = self.rule.announce(state[0], t, key).estimate if self.rule else 0.0
        return self.offers.at(own + state[1])

    def update(self, state: Tree, observation: Observation, key: Array) -> Tree:
        return self.rule.update(state[0], observation, key) if self.rule else (), state[1]

    def switches(self, state: Tree, observation: Observation) -> Array:
        return self.rule.switches(state[0], observation) if self.rule else np.zeros(0)


class Cohort(NamedTuple):
    """Arrays go by agent, in a seeded random order, so that the first few are a sample."""

    arm: int
    parameters: dict[str, Array]
    """Those that a menu's offer changes."""
    principal: Principal
    noise_scale: float
    """The one that its agents plan with."""
    rows: AgentRows
    places: Array
    """`[agents, rounds]`: the row of the whole log, or −1."""
    openings: Array
    """`[agents, types]`: the first estimate, where the log gives it, and otherwise NaN."""

    @property
    def carries(self) -> bool:
        """Whether the filter must follow some stock itself."""
        return bool(np.isnan(self.rows.states).any())


def cohorts_of(game: Game, arms: list[Arm], looks_ahead: bool, estimates: Array) -> list[Cohort]:
    """Every agent who has a signal. Each row's published estimate is written to `estimates`."""
    spans = [_spans(game, arm.records) for arm in arms]
    length, cohorts = max(int((last - first).max()) + 1 for first, last, _ in spans), []
    cells = length * sum(len(arm.agents) for arm in arms)
    require_memory(_BYTES_PER_ROUND * cells, "this fit", "Fit a sample of the agents.")
    for number, (arm, span) in enumerate(zip(arms, spans, strict=True)):
        records, replayer = arm.records, arm.replayer()
        played = replay(replayer, records, in_full=True)
        require_contracts(replayer, records, played)
        assert played.estimates is not None
        estimates[arm.rows] = played.estimates
        principal, memories = _principal_in(arm, replayer.principal, played, looks_ahead)
        rows, places = _rows_of(game, principal, records, played, memories, span, length)
        if looks_ahead:
            rows = _with_doubts(game, rows)
        rows = rows._replace(states=_with_likely_conditions(game, rows.states))
        log, firsts = records.log, records.edges[:-1]
        given = [
            x
            for x in (log.starts, None if log.estimates is None else log.estimates[firsts])
            if x is not None
        ]
        is_given = np.any([~np.isnan(x) for x in given], axis=0)
        openings = np.where(is_given, played.estimates[firsts], np.nan)
        changed = {x: y for x, y in arm.game.parameters.items() if y != game.parameters[x]}
        order = np.random.default_rng(0).permutation(len(firsts))
        order = order[~np.isnan(rows.signals[order]).all(axis=(1, 2))]
        places = np.where(places < 0, -1, arm.rows[places])
        sizes = np.log(rows.scales).mean(axis=1, where=places >= 0)
        for members in _noise_classes(sizes, order):
            own = jax.tree.map(lambda x: x[members], (rows, places, openings))  # noqa: B023
            cohorts.append(Cohort(number, changed, principal, np.exp(sizes[members].mean()), *own))
    return cohorts


def _noise_classes(sizes: Array, order: Array) -> list[Array]:
    """The agents in this order, divided by the logarithm of their noise."""
    if not len(order):
        return []
    low, high = np.quantile(sizes[order], [0.02, 0.98])
    count = int(np.clip(np.ceil((high - low) / np.log(_NOISE_RATIO)), 1, _NOISE_CLASSES))
    classes = np.digitize(sizes[order], np.linspace(low, high, count + 1)[1:-1])
    return [order[classes == each] for each in np.unique(classes)]


def _spans(game: Game, records: Records) -> tuple[Array, Array, Array]:
    """By agent: the first round, the last that says anything, and whether the agent left in it."""
    first, last = records.rounds[records.edges[:-1]], records.rounds[records.edges[1:] - 1]
    leaves = (last + 1 < np.minimum(records.coming, game.clock.rounds)) & game.leaves_any_round
    leaves &= last + 1 >= game.clock.history
    return first, last + leaves, leaves


def _principal_in(
    arm: Arm, rule: Principal, played: Replay, looks_ahead: bool
) -> tuple[Principal, Array]:
    """The rule as the agents see it, and its state `[rows, memory]`."""
    offers, estimates = arm.game.offers, played.estimates
    assert estimates is not None
    is_offered = np.allclose(played.slopes, offers.slope) and np.allclose(
        played.offsets, offers.offset[:, 0] + estimates @ offers.offset[:, 1:].T
    )
    is_plain = rule.has_plain_memory or rule.is_linear
    # An agent who left saw one more contract, which only the rule can give.
    if is_offered and not looks_ahead and not (is_plain and arm.game.leaves_any_round):
        return LoggedRule(None, offers), estimates
    if not is_plain:
        raise InputError(
            f"a grid cannot follow '{arm.name}', which draws at random or keeps more than plain "
            "numbers. Fit a log that was made under another rule"
            + (", or leave the discount out." if is_offered else ".")
        )
    leaves = [x.reshape(len(estimates), -1) for x in jax.tree.leaves(played.rule_states)]
    memories = np.hstack([np.zeros((len(estimates), 0)), *leaves])
    gaps = estimates - _estimates(rule, played.rule_states, arm.records.rounds)
    if is_offered and (abs(gaps) > 1e-9 * abs(estimates).max(axis=0)).any():
        return LoggedRule(rule, offers), np.hstack([memories, gaps])
    return rule, memories


@compiled()
def _estimates(rule: Principal, states: Tree, rounds: Array) -> Array:
    return jax.vmap(lambda x, t: rule.announce(x, t, jax.random.key(0)).estimate)(states, rounds)


def _rows_of(
    game: Game,
    principal: Principal,
    records: Records,
    played: Replay,
    memories: Array,
    spans: tuple[Array, Array, Array],
    length: int,
) -> tuple[AgentRows, Array]:
    """A round in a gap has the state of the agent's next record, but unknown conditions."""
    log, (first, last, leaves), types = records.log, spans, len(game.names.types)
    assert played.stocks is not None
    upcoming = records.upcoming(game.conditions)
    states = np.hstack([np.zeros((len(log), types)), upcoming, played.stocks, memories])
    places = np.full((len(first), length), -1)
    places[log.agents, records.rounds - first[log.agents]] = np.arange(len(log))
    t, has_row = first[:, None] + np.arange(length), places >= 0
    following = np.minimum.accumulate(np.where(has_row, places, len(log))[:, ::-1], axis=1)[:, ::-1]
    following = np.minimum(following, records.edges[1:, None] - 1)
    counts, states = t <= last[:, None], states[following]
    queues = slice(types, types + upcoming.shape[1])
    states[counts & ~has_row, queues] = np.nan
    signals = np.where(has_row[..., None], records.signals[following], np.nan)
    presence = 1.0 * game.leaves_any_round * (counts & (t >= game.clock.history))
    if leaves.any():
        at = np.flatnonzero(leaves), (last - first)[leaves]
        before = states[at[0], at[1] - 1], signals[at[0], at[1] - 1]
        known = np.nan_to_num(_with_likely_conditions(game, before[0]))
        after = _after(world_of(game), principal, last[leaves] - 1, known, before[1])
        after = np.where(np.isnan(before[0] + after), before[0], after)
        states[*at, queues.stop :], presence[at] = after[:, queues.stop :], -1.0
    start = types
    for condition in game.conditions.each:  # An earlier row may have had notice of a round.
        for ahead in range(condition.queue_length - 1)[::-1]:
            own, told = states[:, 1:, start + ahead], states[:, :-1, start + ahead + 1]
            own[:] = np.where(np.isnan(own), told, own)
        start += condition.queue_length
    presence[:, 0] = 0  # The choice to join is a part of the first weights.
    t, chances = np.minimum(t, last[:, None]), np.ones((*t.shape, 1))
    scales = log.noise_scales[following]
    return AgentRows(t, states[:, :, None], chances, counts, signals, scales, presence), places


@compiled()
def _after(
    world: World, principal: Principal, rounds: Array, states: Array, signals: Array
) -> Array:
    """The public part of the states that follow these rows."""

    def one(t: Array, state: Array, signal: Array) -> Array:
        run = unflattened(world, principal, state)
        contract = principal.announce(run.principal, t, jax.random.key(0))
        view = world.view(t, run.situation, contract, run.principal)
        played = world.settle(view, resting_action(world.game), signal)
        return following_state(world, principal, view, run.situation)(played)

    return jax.vmap(one)(rounds, states, signals)


def _with_doubts(game: Game, rows: AgentRows) -> AgentRows:
    """Both values of the soonest yes/no condition that a row's agent knew and the log does not."""
    states, chances = np.repeat(rows.states, 2, axis=2), np.repeat(rows.chances / 2, 2, axis=2)
    is_open = ~np.isnan(rows.signals).all(axis=2) & (rows.t < game.clock.rounds - 1)
    places = len(game.names.types) + np.arange(game.conditions.queue_length)
    for condition, queue in game.conditions.apart(places):
        for place in queue if isinstance(condition, Chance) else ():
            hidden = is_open & np.isnan(states[:, :, 0, place])
            states[hidden, :, place], is_open = (0.0, 1.0), is_open & ~hidden
            chances[hidden] = 1 - condition.chance, condition.chance  # type: ignore[attr-defined]
    differs = (states[:, :, 0] < states[:, :, 1]).any()
    return rows._replace(states=states, chances=chances) if differs else rows


def _with_likely_conditions(game: Game, states: Array) -> Array:
    """`states[..., entries]`, with the likeliest value for each condition that is unknown."""
    states, places = states.copy(), len(game.names.types) + np.arange(game.conditions.queue_length)
    for condition, queue in game.conditions.apart(places):
        last = None
        for place in queue:
            own = states[..., place]
            last = own[:] = np.where(np.isnan(own), condition.drawn(last, np.zeros(())), own)
    return states


def in_offer(game: Game, cohort: Cohort) -> Game:
    """The game with the numbers of the cohort's offer."""
    if not cohort.parameters:
        return game
    changed = game.with_parameters(cohort.parameters)
    return dataclasses.replace(changed, contract_is_affine=game.contract_is_affine)
