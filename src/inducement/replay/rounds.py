"""Recorded rounds, put through the one round of `model.round` and a rule's three functions."""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.conditions import Cycle
from inducement.model.names import Variables
from inducement.model.players import Contract, Observation, Offers, Principal, View
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.round import World
from inducement.numerics.arrays import Array, Tree, beside, namespace, pytree
from inducement.numerics.programs import Clock, compiled, over_rounds
from inducement.replay.groups import RecordedPeersWorld, peer_variables
from inducement.replay.recorded_rule import (
    RecordedRule,
    estimate_sd,
    raw_types,
    reader_under,
    signal_under,
    taker_of_estimates,
    with_first_readings,
)


def implied_offsets(slope: Array, signals: Array, actions: Array) -> Array:
    """`a = u − slope·y`, which is NaN if u is blank or a signal that it pays for is.

    The shapes are `[..., actions, signals]`, `[..., signals]` and `[..., actions]`.
    """
    paid = namespace(slope, signals).where(slope == 0, 0.0, slope * signals[..., None, :])
    return actions - paid.sum(axis=-1)


def republished(offers: Offers, contract: Contract, estimate: Array) -> Contract:
    """The contract, had it published this estimate. NaN leaves a type's as it is.

    The contract and the estimate may have leading axes.
    """
    xp = namespace(contract, estimate)
    estimate = xp.where(xp.isnan(estimate), contract.estimate, estimate)
    change = ((estimate - contract.estimate)[..., None, :] * offers.offset[:, 1:]).sum(axis=-1)
    return Contract(contract.offset + change, contract.slope, estimate)


class Logged(NamedTuple):
    """What a log gives of one agent's round. NaN is a blank, and None is blank throughout."""

    row: Array
    """(y, u, the principal's cost)."""
    slope: Array | None = None
    """The one that applied. A blank is the rule's own."""
    conditions: Array | None = None
    stocks: Array | None = None
    estimate: Array | None = None
    """The one that was published."""
    start: Array | None = None
    """An estimate for the rule to start from, in this round."""
    peers: Array | None = None
    """The peers' mean (y, u, estimates, stocks)."""


class AgentState(NamedTuple):
    """What the principal keeps about one agent."""

    rule: Tree
    unread: Array
    """The types whose average of a raw signal awaits a late entrant's first reading."""
    stocks: Array = None
    """NaN where the principal cannot compute one. None if the game has none."""
    has_played: Array = None
    """Until there is a signal, a gap leaves the stocks as they were. None as for `stocks`."""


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
    quadratic: QuadraticGame | None
    """Needed only for rounds under another slope than the rule's."""
    offers: Offers
    rule: SeededRule
    cost_inputs: Array | None
    """Which of (u, y) the principal's cost depends on. None if only the log can give that cost."""
    guess_shift: Array
    """Where the log hides an offset, it is taken to be the rule's own plus this."""

    def start(self, agent: Array, is_entrant: Array) -> AgentState:
        principal, game = self.rule.principal, self.world.game
        unread = is_entrant & raw_types(game, principal)
        state = AgentState(principal.start(self.rule.key(agent, 0)), unread)
        if not game.names.stocks:
            return state
        stocks = jnp.where(np.array(self.world.hidden_stocks), np.nan, game.first_stocks)
        return state._replace(stocks=stocks, has_played=np.False_)

    def corrected(self, state: AgentState, t: Array, logged: Logged) -> AgentState:
        """The state as round t begins, given any start, estimate and stocks that the log has."""
        taker, path = taker_of_estimates(self.rule.principal), self.world.game.types.mean_path
        if taker and logged.start is not None:
            marked = ~jnp.isnan(logged.start)
            rule = taker.started_from(state.rule, t, path.gap(logged.start, t), marked)
            state = state._replace(rule=rule, unread=state.unread & ~marked)
        if taker and logged.estimate is not None:
            gap, marked = path.gap(logged.estimate, t), ~jnp.isnan(logged.estimate)
            state = state._replace(rule=taker.having_published(state.rule, gap, marked))
        if logged.stocks is not None:
            stocks = jnp.where(jnp.isnan(logged.stocks), state.stocks, logged.stocks)
            state = state._replace(stocks=stocks)
        return state

    def announce(self, state: AgentState, t: Array, agent: Array, logged: Logged) -> Contract:
        """The rule's contract, for the logged estimate where there is one."""
        own = self.rule.announce(state, t, agent)
        return own if logged.estimate is None else republished(self.offers, own, logged.estimate)

    def update(
        self, state: AgentState, t: Array, agent: Array, own: Contract, logged: Logged
    ) -> AgentState:
        """The state after round t. Any slope that is logged has no blanks."""
        if logged.peers is not None:
            peers = peer_variables(self.world.game, logged.peers)
            program = replace(self, world=RecordedPeersWorld(**vars(self.world), recorded=peers))
            return program.update(state, t, agent, own, logged._replace(peers=None))
        game, principal, slope = self.world.game, self.rule.principal, logged.slope
        offered = own if slope is None else own._replace(slope=slope)
        stocks = np.zeros(0) if state.stocks is None else state.stocks
        view = View(t, own.estimate, offered, (), self._conditions(t, logged), stocks)
        record = self._record(view, logged.row)
        before, unread = with_first_readings(game, principal, state.rule, state.unread, record)
        state = self._with_next_stocks(state, record)
        reader: Principal | None = principal
        if slope is not None:
            assert self.quadratic is not None
            reader = reader_under(self.quadratic, principal, slope)
        if reader is None:
            reader, record = principal, self._restated(view._replace(contract=own), record)
        rule = reader.update(before, record, self.rule.key(agent, 2 * t + 2))
        return state._replace(rule=rule, unread=unread)

    def _conditions(self, t: Array, logged: Logged) -> Array:
        """The clock gives a cycle even in a gap."""
        values = [
            each.value(None, t) if isinstance(each, Cycle) else logged.conditions[i]  # type: ignore[index]
            for i, each in enumerate(self.world.game.conditions.each)
        ]
        return jnp.stack(values) if values else np.zeros(0)

    def _with_next_stocks(self, state: AgentState, record: Observation) -> AgentState:
        """A stock that rests on a blank is NaN, until its formula no longer reads its old value."""
        game, estimate = self.world.game, record.contract.estimate
        if game.next_stocks is None:
            return state
        types, actions = (np.full(len(x), np.nan) for x in (estimate, game.names.agent_actions))
        seen = (record.signal, record.conditions, record.stocks, estimate)
        peers = record.peers and record.peers._replace(types=types, agent_actions=actions)
        stocks = game.next_stocks(Variables(types, record.action, actions, *seen, peers=peers))
        stocks = jnp.where(np.array(self.world.hidden_stocks), np.nan, stocks)
        has_played = state.has_played | record.observed.any()
        stocks = jnp.where(jnp.isnan(stocks) & ~has_played, state.stocks, stocks)
        return state._replace(stocks=stocks, has_played=has_played)

    def _record(self, view: View, row: Array) -> Observation:
        """What the log gives, and for the rest what follows from the offered contract."""
        offered = view.contract
        signal, action, cost = jnp.split(row, [offered.slope.shape[1], len(row) - 1])
        if self.world.game.contract_is_affine:
            logged = implied_offsets(offered.slope, signal, action)
            offset = jnp.where(jnp.isnan(logged), offered.offset + self.guess_shift, logged)
            view = view._replace(contract=offered._replace(offset=offset))
        settled = self._settled(view, signal, action)
        return settled._replace(cost=jnp.where(jnp.isnan(cost[0]), settled.cost, cost[0]))

    def _settled(self, view: View, signal: Array, action: Array = np.nan) -> Observation:
        """The principal's side of a round with this signal. What rests on a blank is NaN.

        The round is settled with placeholders for the type, the agent's action and blank signals.
        """
        game, seen = self.world.game, ~jnp.isnan(signal)
        no_action = np.zeros(len(game.names.agent_actions))
        played = self.world.settle(view, no_action, jnp.where(seen, signal, 0.0))
        has_action, inputs = (seen | (view.contract.slope == 0)).all(axis=1), self.cost_inputs
        if game.contract is not None and not game.contract_is_affine:
            known = Variables(view.type, None, None, signal, view.conditions, view.stocks)
            known = self.world.with_peers(known)
            has_action = has_action & ~jnp.isnan(game.contract(known)) | ~jnp.isnan(action)
            paid = jnp.where(jnp.isnan(action), played.variables.principal_actions, action)
            played = played._replace(variables=played.variables._replace(principal_actions=paid))
            played = played._replace(costs=game.costs(played.variables))
        settled = self.world.observation(view.t, played)
        has_cost = inputs is not None and (beside(has_action, seen) | ~inputs).all()
        computed = jnp.where(has_action, settled.action, np.nan)
        return settled._replace(
            signal=signal,
            observed=seen,
            action=jnp.where(jnp.isnan(action), computed, action),
            cost=jnp.where(has_cost, settled.cost, np.nan),
        )

    def _restated(self, view: View, record: Observation) -> Observation:
        """A round under another slope, as the round under the view's that reads the type alike."""
        assert self.quadratic is not None
        own = view.contract
        restated = self._settled(view, signal_under(self.quadratic, own, record))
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
        return Announced(rule.announce(state, t, agent), estimate_sd(rule.principal, state.rule, t))

    return jax.vmap(announce)(states, rounds, agents)


class RowContracts(NamedTuple):
    """The principal's side as each round began. All but the first two are kept on request."""

    offset: Array
    """The rule's own."""
    slope: Array
    """The one that applied."""
    memory: Array | None
    """A linear rule's."""
    estimate: Array | None
    stocks: Array | None
    state: Tree


@compiled(options=("kept",))
def play_rounds(
    program: ReplayProgram,
    states: Tree,
    agents: Array,
    ends: Array,
    first: Array,
    stretch: Clock,
    logged: Logged,
    kept: tuple[str, ...] = (),
) -> tuple[Tree, RowContracts]:
    """Play `logged[round, agent]` from round `first`; agent i stops as round `ends[i]` begins."""

    def play(state: AgentState, agent: Array, end: Array, t: Array, logged: Logged) -> Tree:
        state = program.corrected(state, t, logged)
        own = program.announce(state, t, agent, logged)
        slope = own.slope
        if logged.slope is not None:
            slope = jnp.where(jnp.isnan(logged.slope), slope, logged.slope)
            logged = logged._replace(slope=slope)
        following = program.update(state, t, agent, own, logged)
        is_linear = isinstance(program.rule.principal, RecordedRule)
        memory = state.rule.linear.memory if is_linear else np.zeros(0)
        now = RowContracts(own.offset, slope, memory, own.estimate, state.stocks, state.rule)
        state = jax.tree.map(lambda new, old: jnp.where(t < end, new, old), following, state)
        return state, now._replace(**{x: None for x in now._fields[2:] if x not in kept})

    def step(states: Tree, index: Array, cells: Logged) -> Tree:
        return jax.vmap(play, (0, 0, 0, None, 0))(states, agents, ends, first + index, cells)

    return over_rounds(step, states, logged, stretch)
