"""A rule that plays on real records: gaps, late entrants, and contracts that were not its own."""

import jax.numpy as jnp
import numpy as np

from inducement.model.players import Contract, Observation, Principal
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.linear import LinearRule, LinearState
from inducement.model.quadratic.reading import model_reading, surprise
from inducement.model.quadratic.records import (
    AveragesReadings,
    ReadsAnySlope,
    RecordState,
    measurement_under,
)
from inducement.numerics.arrays import Array, Tree, beside, pytree, with_one
from inducement.numerics.small import apply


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
        return RecordState(*self.rule.update_on_record(linear, state.ledger, observation, key))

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


def reader_under(game: QuadraticForm, principal: Principal, slope: Array) -> Principal | None:
    """The same rule, for a round under this slope. None if it can read only its own contracts."""
    rule = rule_of(principal)
    return on_records(rule.reading_under(game, slope)) if isinstance(rule, ReadsAnySlope) else None


def signal_under(game: QuadraticForm, contract: Contract, record: Observation) -> Array:
    """The signal that gives, under `contract`, the reading of the type that the record gives.

    With z that reading, and M and M' the measurements under the record's slope and the contract's,
    it is `M'·(1, z, a') + y − M·(1, z, a)`, a vector `[signals]` with the record's blanks.
    """
    reading = model_reading(game, measurement_under(game, record.contract.slope))
    mean, one = game.mean_type(record.t), np.ones(1)
    read = mean + reading.gap(record, contract.estimate - mean)
    unexplained = surprise(reading.measurement, one, read, record.contract.offset, record.signal)
    facing = beside(with_one(read), contract.offset)
    signal = apply(measurement_under(game, contract.slope), facing) + unexplained
    return jnp.where(record.observed, signal, np.nan)


def raw_types(game: QuadraticForm, principal: Principal) -> Array:
    """Which types the rule estimates by averaging a raw signal."""
    rule = rule_of(principal)
    if isinstance(rule, AveragesReadings):
        return rule.is_raw
    return np.zeros(len(game.names.types), bool)


def with_first_readings(
    game: QuadraticForm, principal: Principal, state: Tree, unread: Array, record: Observation
) -> tuple[Tree, Array]:
    """Start a late entrant's average from the entrant's own first raw reading.

    `unread` marks the types that still await one. An agent whose reading is blank in the game's
    first round is a late entrant too, unlike one whose round the rule skips. Returns the state to
    update, and the types that stay unread.
    """
    rule = rule_of(principal)
    if not isinstance(rule, AveragesReadings):
        return state, unread
    state, is_read = rule.filled_from(state, record, unread)
    starts_blank = (record.t == 0) & ~record.observed.all()
    return state, (unread | starts_blank & raw_types(game, principal)) & ~is_read
