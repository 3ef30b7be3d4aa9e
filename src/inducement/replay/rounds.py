"""Recorded rounds, put through the one round of `model.round` and a rule's three functions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.players import Contract, Observation, Principal, View
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.round import World
from inducement.numerics.arrays import Array, Tree, beside, namespace, pytree
from inducement.numerics.programs import Clock, compiled, over_rounds
from inducement.replay.recorded_rule import (
    RecordedRule,
    raw_types,
    reader_under,
    signal_under,
    with_first_readings,
)


def implied_offsets(slope: Array, signals: Array, actions: Array) -> Array:
    """`a = u − slope·y`, which is NaN if u is blank or a signal that it pays for is.

    The shapes are `[..., actions, signals]`, `[..., signals]` and `[..., actions]`.
    """
    paid = namespace(slope, signals).where(slope == 0, 0.0, slope * signals[..., None, :])
    return actions - paid.sum(axis=-1)


class AgentState(NamedTuple):
    """What the principal keeps about one agent."""

    rule: Tree
    unread: Array
    """The types whose average of a raw signal awaits a late entrant's first reading."""


@pytree
class SeededRule:
    """A rule whose draws depend on the seed, the round and `agent`, a row of `agent_keys`."""

    principal: Principal
    seed: Array

    def key(self, agent: Array, t: Array) -> Array:
        key = jax.random.key(self.seed)
        for word in (agent[0], agent[1], t):
            key = jax.random.fold_in(key, word)
        return key

    def announce(self, state: AgentState, t: Array, agent: Array) -> Contract:
        contract = self.principal.announce(state.rule, t, self.key(agent, 2 * t + 1))
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, float), contract)


@pytree
class ReplayProgram:
    """What it takes to play one agent's recorded rounds."""

    world: World
    game: QuadraticGame
    rule: SeededRule
    cost_inputs: Array | None
    """Which of (u, y) the principal's cost depends on. None if only the log can give that cost."""
    guess_shift: Array
    """Where the log hides an offset, it is taken to be the rule's own plus this."""

    def start(self, agent: Array, is_entrant: Array) -> AgentState:
        principal = self.rule.principal
        unread = is_entrant & raw_types(self.game, principal)
        return AgentState(principal.start(self.rule.key(agent, 0)), unread)

    def update(
        self,
        state: AgentState,
        t: Array,
        agent: Array,
        own: Contract,
        row: Array,
        slope: Array | None,
    ) -> AgentState:
        """`row` is (y, u, the cost), with NaN for a blank. A `slope` of None is that of `own`."""
        record = self._record(t, own if slope is None else own._replace(slope=slope), row)
        principal = self.rule.principal
        before, unread = with_first_readings(self.game, principal, *state, record)
        reader = principal if slope is None else reader_under(self.game, principal, slope)
        if reader is None:
            reader, record = principal, self._restated(own, record)
        return AgentState(reader.update(before, record, self.rule.key(agent, 2 * t + 2)), unread)

    def _record(self, t: Array, offered: Contract, row: Array) -> Observation:
        """What the log gives, and for the rest what follows from the offered contract."""
        signal, action, cost = jnp.split(row, [offered.slope.shape[1], len(row) - 1])
        logged = implied_offsets(offered.slope, signal, action)
        offset = jnp.where(jnp.isnan(logged), offered.offset + self.guess_shift, logged)
        settled = self._settled(t, offered._replace(offset=offset), signal)
        return settled._replace(
            action=jnp.where(jnp.isnan(action), settled.action, action),
            cost=jnp.where(jnp.isnan(cost[0]), settled.cost, cost[0]),
        )

    def _settled(self, t: Array, contract: Contract, signal: Array) -> Observation:
        """The principal's side of a round with this signal. What rests on a blank is NaN.

        The round is settled with placeholders for the type, the agent's action and blank signals.
        """
        seen, no_action = ~jnp.isnan(signal), np.zeros(len(self.game.names.agent_actions))
        view = View(t, contract.estimate, contract, (), np.zeros(0), np.zeros(0))
        played = self.world.settle(view, no_action, jnp.where(seen, signal, 0.0))
        settled = self.world.observation(t, played)
        has_action, inputs = (seen | (contract.slope == 0)).all(axis=1), self.cost_inputs
        has_cost = inputs is not None and (beside(has_action, seen) | ~inputs).all()
        return settled._replace(
            signal=signal,
            observed=seen,
            action=jnp.where(has_action, settled.action, np.nan),
            cost=jnp.where(has_cost, settled.cost, np.nan),
        )

    def _restated(self, own: Contract, record: Observation) -> Observation:
        """A round under another slope, as the round under `own` that reads the type alike."""
        restated = self._settled(record.t, own, signal_under(self.game, own, record))
        # The cost of another kind of contract says nothing about the rule's own.
        restated = restated._replace(cost=np.nan)
        differs = (record.contract.slope != own.slope).any()
        return jax.tree.map(lambda new, old: jnp.where(differs, new, old), restated, record)


class Announced(NamedTuple):
    """Contracts, with a leading axis for agents."""

    contract: Contract
    sd: Array | None


@compiled()
def start_agents(program: ReplayProgram, agents: Array, entrants: Array) -> Tree:
    """The principal's first state for each agent."""
    return jax.vmap(program.start)(agents, entrants)


@compiled()
def announce_to(rule: SeededRule, states: Tree, rounds: Array, agents: Array) -> Announced:
    """Each agent's contract for round `rounds[agent]`."""

    def announce(state: Tree, t: Array, agent: Array) -> Announced:
        principal = rule.principal
        sd = principal.estimate_sd(state.rule, t) if isinstance(principal, RecordedRule) else None
        return Announced(rule.announce(state, t, agent), sd)

    return jax.vmap(announce)(states, rounds, agents)


@compiled()
def play_rounds(
    program: ReplayProgram,
    states: Tree,
    agents: Array,
    ends: Array,
    first: Array,
    stretch: Clock,
    rows: Array,
    slopes: Array | None,
) -> tuple[Tree, tuple[Array, Array, Array]]:
    """Play `rows[round, agent]` from round `first`; agent i stops at round `ends[i]`.

    `slopes[round, agent]` applied; NaN, or None, is the rule's own. Also gives the offset that the
    rule announced, the slope that applied, and a linear rule's memory at that time.
    """

    def play(state: Tree, agent: Array, end: Array, t: Array, row: Array, slope: Array) -> Tree:
        own = program.rule.announce(state, t, agent)
        if slope is not None:
            slope = jnp.where(jnp.isnan(slope), own.slope, slope)
        following = program.update(state, t, agent, own, row, slope)
        is_linear = isinstance(program.rule.principal, RecordedRule)
        memory = state.rule.linear.memory if is_linear else np.zeros(0)
        state = jax.tree.map(lambda new, old: jnp.where(t < end, new, old), following, state)
        return state, (own.offset, own.slope if slope is None else slope, memory)

    def step(states: Tree, index: Array, cells: Tree) -> Tree:
        return jax.vmap(play, (0, 0, 0, None, 0, 0))(states, agents, ends, first + index, *cells)

    return over_rounds(step, states, (rows, slopes), stretch)
