"""What the built-in linear rules share: they publish an estimate and offer its contract.

Their memories are blocks of one entry for each type, measured from the type's mean path. So every
estimate and reading that they hold moves with the trend by itself.
"""

from abc import abstractmethod
from dataclasses import replace
from typing import Self

import jax.numpy as jnp
import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.players import Observation
from inducement.model.quadratic.contracts import ContractFamily
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.learning import Measurement, measurement_of
from inducement.model.quadratic.linear import LinearRule, LinearState, Step
from inducement.model.quadratic.reading import surprise
from inducement.model.quadratic.records import (
    ReadsAnySlope,
    RecordState,
    TakesEstimates,
    family_under,
)
from inducement.model.quadratic.stage import Stage
from inducement.numerics.arrays import Array, Tree, above, namespace, pytree
from inducement.numerics.programs import entry_at
from inducement.numerics.small import matmul
from inducement.numerics.steps import kalman_step


@pytree
class PublishingRule(LinearRule, ReadsAnySlope, TakesEstimates):
    """A linear rule that announces the family's contract for its published estimate.

    Subclasses write each quantity as a matrix on (1, r, y), and combine those.
    """

    family: ContractFamily

    def constant_stage(self) -> Stage:
        return self.family.stage

    def reading_under(self, game: QuadraticForm, slope: Array) -> Self:
        return replace(self, family=family_under(game, self.family, slope))

    def started_from(self, state: RecordState, t: Array, gap: Array, marked: Array) -> RecordState:
        return _with_blocks(state, gap, marked)

    def having_published(self, state: RecordState, gap: Array, marked: Array) -> RecordState:
        """The last block is the published estimate, unless it is the belief itself."""
        blocks = np.arange(len(self.first_memory) // len(gap))[:, None]
        return _with_blocks(state, gap, marked & (blocks == max(len(blocks) - 1, 1)))

    @property
    def measurement(self) -> Measurement:
        """The filter's model of the signals."""
        return measurement_of(self.game, self.family.loading)

    @property
    def _columns(self) -> int:
        return 1 + len(self.first_memory) + len(self.game.names.signals)

    @property
    def one(self) -> Array:
        """The constant 1, as a matrix on (1, r, y)."""
        return np.eye(1, self._columns)

    @property
    def signal(self) -> Array:
        """y, as a matrix on (1, r, y)."""
        signals = len(self.game.names.signals)
        return np.eye(signals, self._columns, self._columns - signals)

    def blocks(self, start: int, count: int = 1) -> Array:
        """Consecutive blocks of the memory. A negative start counts from the end."""
        types = len(self.game.names.types)
        return np.eye(count * types, self._columns, 1 + start * types % len(self.first_memory))

    def level(self, t: Array, deviation: Array) -> Array:
        """A deviation from the mean path, as a value of the type in round t."""
        return deviation + self.game.mean_type(t)[:, None] * self.one

    def offset_for(self, t: Array, published: Array) -> Array:
        """The family's offset for a published estimate, which is a gap from the mean path."""
        return matmul(self.family.offset, above(self.one, self.level(t, published)))

    def surprise(self, t: Array, believed: Array, published: Array) -> Array:
        """The signal, less what a myopic agent of the believed type would send on average."""
        offset, level = self.offset_for(t, published), self.level(t, believed)
        return surprise(self.family.measurement, self.one, level, offset, self.signal)

    def publishing(self, t: Array, published: Array, update: Array) -> Step:
        """The step that publishes an estimate and updates the memory."""
        known = 1 + len(self.first_memory)
        offset, estimate = self.offset_for(t, published), self.level(t, published)
        return Step(offset[:, :known], self.family.slope, estimate[:, :known], update)


@pytree
class BelievingRule(PublishingRule):
    """A rule whose first block is a Kalman filter's mean.

    Its scheduled gains assume that every signal is seen. On real records, the ledger is the root
    of the filter's own covariance, and the filter only predicts through a gap.
    """

    @abstractmethod
    def refiltered(self, entry: Tree, gain: Array, root: Array) -> Tree:
        """A round's entry, with this gain and this root for the next round."""

    def measurement_in(self, entry: Tree) -> Measurement:
        """What the filter takes the signal to measure in a round."""
        return self.measurement

    def first_ledger(self) -> Array:
        return self.measurement.root

    def step_on_record(
        self, ledger: Array, state: LinearState, observation: Observation
    ) -> tuple[Step, Array, Array]:
        entry = entry_at(self.schedule, observation.t)
        root, gain, _ = kalman_step(
            ledger, *self.measurement_in(entry).only(observation.observed)[1:]
        )
        step = self.step(observation.t, self.refiltered(entry, gain, root), state.mode)
        return step, self.under_own_contract(step, state, observation), root

    def estimate_sd(self, ledger: Array, state: LinearState, t: Array) -> Array | None:
        belief = self.game.mean_type(t) + state.memory[: len(ledger)]
        staleness = self.announce(state, t, None).estimate - belief
        return jnp.sqrt((ledger**2).sum(axis=1) + staleness**2)


def _with_blocks(state: RecordState, gap: Array, marked: Array) -> RecordState:
    """`marked` is `[types]` for every block of the memory, or `[blocks, types]`."""
    memory = jnp.where(marked, gap, state.linear.memory.reshape(-1, len(gap)))
    return state._replace(linear=state.linear._replace(memory=memory.ravel()))


def empty_memory(game: GameBasics, blocks: int) -> Array:
    """A memory full of the prior mean."""
    return np.zeros(blocks * len(game.names.types))


def after_rounds(game: GameBasics, rounds: Array | slice) -> Array:
    """For each round, whether it is one of these. Rounds count from 1 here, as users count them."""
    if isinstance(rounds, slice | list):
        marks = np.zeros(game.clock.capacity + 1, bool)
        marks[rounds] = True
        return marks[1:]
    return namespace(rounds).arange(1, game.clock.capacity + 1) == rounds


def after_every(game: GameBasics, every: int) -> Array:
    """Rounds `every`, 2·`every`, and so on."""
    return after_rounds(game, slice(every, None, every))
