"""A rule that plays on real records: gaps, late entrants, and contracts that were not its own."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.players import Contract, Observation, Principal
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.linear import LinearRule, LinearState
from inducement.model.quadratic.reading import model_reading, surprise
from inducement.model.quadratic.records import (
    AveragesReadings,
    ReadsAnySlope,
    RecordState,
    TakesEstimates,
    measurement_under,
)
from inducement.numerics.arrays import Array, Tree, beside, pytree, with_one
from inducement.numerics.programs import compiled
from inducement.numerics.small import apply
from inducement.rules.averages import RebasingRule
from inducement.rules.estimating import EstimatingRule
from inducement.rules.fixed import FixedRule
from inducement.rules.residuals import ResidualFilter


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


@pytree
class KeptEstimate(EstimatingRule, TakesEstimates):
    """The rule that never learns, with a state for the estimate that a log gives an agent."""

    has_plain_memory: ClassVar[bool] = True

    def start(self, key: Array) -> Array:
        return np.zeros(len(self.publisher.mean_path.start))

    def published(self, state: Array, t: Array) -> Array:
        return state

    def update(self, state: Array, observation: Observation, key: Array) -> Array:
        return state

    def started_from(self, state: Array, t: Array, gap: Array, marked: Array) -> Array:
        return self.having_published(state, gap, marked)

    def having_published(self, state: Array, gap: Array, marked: Array) -> Array:
        return jnp.where(marked, gap, state)


def on_records(principal: Principal) -> Principal:
    """The principal to drive with real records. Any other handles them itself."""
    match principal:
        case LinearRule():
            return RecordedRule(principal)
        case FixedRule():
            return KeptEstimate(principal.publisher)
        case RebasingRule():  # A running sum has no room for a gap.
            return principal.window
    return principal


def states_in_play(principal: Principal, states: Tree, rounds: np.ndarray) -> Tree:
    """The principal's own states, by row, from those of `on_records(principal)`."""
    match principal:
        case LinearRule():
            return states.linear
        case FixedRule():
            return ()
        case RebasingRule():
            return _running_sums(principal, states, rounds)
    return states


@compiled()
def _running_sums(rule: RebasingRule, states: Tree, rounds: Array) -> Tree:
    return jax.vmap(rule.state_of)(states, rounds)


def _learner_in(principal: Principal) -> Principal:
    """The rule that the state belongs to."""
    return principal.inner if isinstance(principal, ResidualFilter) else rule_of(principal)


def estimate_sd(principal: Principal, state: Tree, t: Array) -> Array | None:
    """The root-mean-square error of round t's published estimate, if the rule has a belief."""
    rule = _learner_in(principal)
    return rule.estimate_sd(state.ledger, state.linear, t) if isinstance(rule, LinearRule) else None


def taker_of_estimates(principal: Principal) -> TakesEstimates | None:
    """What sets the state from a log's estimates. None if nothing can."""
    rule = _learner_in(principal)
    return rule if isinstance(rule, TakesEstimates) else None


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


def raw_types(game: GameBasics, principal: Principal) -> Array:
    """Which types the rule estimates by averaging a raw signal."""
    rule = rule_of(principal)
    if isinstance(rule, AveragesReadings):
        return rule.is_raw
    return np.zeros(len(game.names.types), bool)


def with_first_readings(
    game: GameBasics, principal: Principal, state: Tree, unread: Array, record: Observation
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
