"""Averaging rules as matrices, so that a quadratic game can be solved exactly."""

import dataclasses
from abc import abstractmethod
from typing import Self

import jax.numpy as jnp
import numpy as np

from inducement.model.players import Observation
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.linear import LinearState, Step
from inducement.model.quadratic.records import AveragesReadings, RecordState
from inducement.numerics.arrays import Array, Tree, above, beside, pytree
from inducement.numerics.small import matmul
from inducement.rules.averages import AveragingRule, SmoothingRule, WindowRule, WindowState
from inducement.rules.published import PublishingRule


@pytree
class LinearAverage(PublishingRule, AveragesReadings):
    """The last block of the memory is the published estimate.

    On real records, which have gaps, the ledger is the plain rule's state and sets the memory.
    """

    plain: AveragingRule

    @abstractmethod
    def memory_of(self, state: Tree) -> Array:
        """The memory that goes with a state of the plain rule."""

    @property
    def is_raw(self) -> Array:
        return self.plain.is_raw

    def reading(self, t: Array) -> Array:
        """Round t's reading as a gap from the mean path, `[types, (1, r, y)]`."""
        reader, nothing = self.plain.reader, 0 * self.blocks(0)
        assert reader.modelled is not None
        modelled = matmul(reader.modelled.matrix, self.surprise(t, nothing, self.blocks(-1)))
        raw = matmul(reader.raw_matrix, above(self.one, self.signal)) - self.level(t, nothing)
        return jnp.where(reader.is_raw[:, None], raw, modelled)

    def first_ledger(self) -> Tree:
        return self.plain.start(None)

    def step_on_record(
        self, ledger: Tree, state: LinearState, observation: Observation
    ) -> tuple[Step, Array, Tree]:
        ledger = self.plain.update(ledger, observation, None)
        update = self.memory_of(ledger)[:, None] * self.one
        unused = np.zeros(observation.signal.shape)
        return self.publishing(observation.t, self.blocks(-1), update), unused, ledger

    def filled_from(self, state: RecordState, record: Observation, unread: Array) -> Tree:
        ledger, is_read = self.plain.filled_from(state.ledger, record, unread)
        return self._set_by(ledger, state), is_read

    def started_from(self, state: RecordState, t: Array, gap: Array, marked: Array) -> RecordState:
        return self._set_by(self.plain.started_from(state.ledger, t, gap, marked), state)

    def having_published(self, state: RecordState, gap: Array, marked: Array) -> RecordState:
        return self._set_by(self.plain.having_published(state.ledger, gap, marked), state)

    def _set_by(self, ledger: Tree, state: RecordState) -> RecordState:
        return RecordState(state.linear._replace(memory=self.memory_of(ledger)), ledger)

    def reading_under(self, game: QuadraticForm, slope: Array) -> Self:
        return dataclasses.replace(self, plain=self.plain.reading_under(game, slope))


@pytree
class LinearSmoothing(LinearAverage):
    """The memory is the published estimate alone."""

    plain: SmoothingRule

    def memory_of(self, state: Array) -> Array:
        return state

    def step(self, t: Array, entry: None, mode: Array) -> Step:
        published = self.blocks(0)
        return self.publishing(t, published, self.plain.blended(published, self.reading(t)))


@pytree
class LinearWindow(LinearAverage):
    """The memory is all but the oldest reading of the window, then the published estimate."""

    plain: WindowRule

    def memory_of(self, state: WindowState) -> Array:
        return beside(state.readings[1:].ravel(), state.published)

    def step(self, t: Array, entry: Array, mode: Array) -> Step:
        """`entry` says whether it publishes after this round."""
        published, size = self.blocks(-1), self.plain.size
        readings = above(self.blocks(0, size - 1), self.reading(t))
        average = self.plain.weighted(readings.reshape(size, *published.shape))
        average += self.plain.excess(t + 1)[:, None] * self.one
        following = above(readings[len(published) :], jnp.where(entry, average, published))
        return self.publishing(t, published, following)
