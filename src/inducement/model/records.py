"""A rule that plays on real records, which have gaps and may not follow its own contracts."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from inducement.model.contracts import ContractFamily
from inducement.model.game import Game
from inducement.model.learning import least_squares_reading, measurement_of
from inducement.model.linear import LinearRule, LinearState
from inducement.model.one_round import myopic_play
from inducement.model.protocol import Contract, Observation, Principal
from inducement.model.stage import stage_for
from inducement.numerics.arrays import Array, Tree, beside, pytree, with_one
from inducement.numerics.small import apply


class RecordState(NamedTuple):
    linear: LinearState
    ledger: Tree


class ReadsAnySlope(ABC):
    """A rule that can learn exactly from a round played under a slope other than its own."""

    @abstractmethod
    def reading_under(self, slope: Array) -> Self:
        """The same rule, expecting the signals that a myopic agent sends under this slope."""


class AveragesReadings(ABC):
    """A rule that averages past readings, some of which may be raw signals."""

    raw_sources: Array
    """A row for each type, marking the raw signal that is its reading; zero if it has none."""

    @abstractmethod
    def filled_with(self, state: Tree, t: Array, readings: Array, marked: Array) -> Tree:
        """The state on records, had every earlier reading of the marked types been round t's."""


@pytree
class RecordedRule(Principal):
    """A linear rule with the bookkeeping that a simulation does not need."""

    rule: LinearRule

    def start(self, key: Array) -> RecordState:
        return RecordState(self.rule.start(key), self.rule.first_ledger())

    def announce(self, state: RecordState, t: Array, key: Array) -> Contract:
        return self.rule.announce(state.linear, t, key)

    def update(self, state: RecordState, observation: Observation, key: Array) -> RecordState:
        linear = self._in_shown_mode(state.linear, observation, key)
        step, signal, ledger = self.rule.step_on_record(state.ledger, linear, observation)
        return RecordState(self.rule.advance(linear, step, signal, key), ledger)

    def estimate_sd(self, state: RecordState, t: Array) -> Array | None:
        return self.rule.estimate_sd(state.ledger, state.linear, t)

    def _in_shown_mode(
        self, state: LinearState, observation: Observation, key: Array
    ) -> LinearState:
        """The rule's own draw of the mode gives way to one that better explains the offset."""
        modes = len(self.rule.mode_transition())
        if modes == 1:
            return state

        def miss(mode: Array) -> Array:
            contract = self.rule.announce(state._replace(mode=mode), observation.t, key)
            return abs(contract.offset - observation.contract.offset).sum()

        misses = jnp.stack([miss(np.int32(mode)) for mode in range(modes)])
        keeps = miss(state.mode) <= 2 * misses.min()
        return state._replace(mode=jnp.where(keeps, state.mode, misses.argmin().astype(np.int32)))


def on_records(principal: Principal) -> Principal:
    """The principal to drive with real records. One that is not linear handles them itself."""
    return RecordedRule(principal) if isinstance(principal, LinearRule) else principal


def rule_of(principal: Principal) -> Principal:
    """The rule that `on_records` was given."""
    return principal.rule if isinstance(principal, RecordedRule) else principal


def measurement_under(game: Game, slope: Array) -> Array:
    """Under this slope and myopic play, y = measurement·(1, θ, offset) + noise."""
    return myopic_play(stage_for(game, slope))[game.layout.signals]


def family_under(game: Game, family: ContractFamily, slope: Array) -> ContractFamily:
    """A family for reading signals sent under another slope. Its offsets are unchanged."""
    return family._replace(stage=stage_for(game, slope), measurement=measurement_under(game, slope))


def update_under_slope(
    game: Game, principal: Principal, state: Tree, own: Contract, record: Observation, key: Array
) -> Tree:
    """The next state, after a round whose slope may not have been that of the rule's `own`."""
    rule = rule_of(principal)
    if isinstance(rule, ReadsAnySlope):
        return on_records(rule.reading_under(record.contract.slope)).update(state, record, key)
    differs = (record.contract.slope != own.slope).any()
    restated = record._replace(
        contract=own._replace(offset=jnp.where(differs, own.offset, record.contract.offset)),
        signal=jnp.where(differs, _signal_under(game, own, record), record.signal),
        # The cost of another kind of contract says nothing about the rule's own.
        cost=jnp.where(differs, np.nan, record.cost),
    )
    return principal.update(state, restated, key)


def _signal_under(game: Game, contract: Contract, record: Observation) -> Array:
    """The signal that gives, under `contract`, the reading of the type that the record gives."""
    applied, seen = measurement_under(game, record.contract.slope), record.observed
    loading = applied[:, game.layout.types]
    expected = apply(applied, beside(with_one(contract.estimate), record.contract.offset))
    surprise = jnp.where(seen, record.signal - expected, 0.0)
    shift = apply(least_squares_reading(measurement_of(game, loading).only(seen)), surprise)
    facing = beside(with_one(contract.estimate + shift), contract.offset)
    unexplained = surprise - apply(loading, shift)
    signal = apply(measurement_under(game, contract.slope), facing) + unexplained
    return jnp.where(seen, signal, np.nan)


def raw_types(game: Game, principal: Principal) -> Array:
    """Which types the rule estimates by averaging a raw signal."""
    rule = rule_of(principal)
    if isinstance(rule, AveragesReadings):
        return rule.raw_sources.any(axis=1)
    return np.zeros(len(game.names.types), bool)


def with_first_readings(
    game: Game, principal: Principal, state: Tree, unread: Array, record: Observation
) -> tuple[Tree, Array]:
    """Start a late entrant's average from the entrant's own first raw reading.

    `unread` marks the types that still await one. An agent with no reading in the game's first
    round is a late entrant too. Returns the state to update, and the types that stay unread.
    """
    rule = rule_of(principal)
    if not isinstance(rule, AveragesReadings):
        return state, unread
    is_read = ((rule.raw_sources > 0) & record.observed).any(axis=1)
    signal = jnp.where(record.observed, record.signal, 0.0)
    readings = apply(rule.raw_sources, signal) - game.mean_type(record.t)
    state = rule.filled_with(state, record.t, readings, unread & is_read)
    return state, (unread | (record.t == 0) & raw_types(game, principal)) & ~is_read
