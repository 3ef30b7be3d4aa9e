"""A rule that plays on real records, which have gaps and may not follow her own contracts."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from inducement.model.quadratic.linear import LinearRule, LinearState
from inducement.model.players import Contract
from inducement.model.players import Observation
from inducement.model.players import Principal
from inducement.numerics.arrays import Array, Tree, pytree


class RecordState(NamedTuple):
    linear: LinearState
    ledger: Tree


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
        """Her own draw of the mode gives way to a mode that explains the recorded offset better."""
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
    """The principal to drive with real records. One that is not linear handles them herself."""
    return RecordedRule(principal) if isinstance(principal, LinearRule) else principal
