"""Rules that average each round's reading of the type, as they are played in any game.

Readings and estimates are gaps from the type's mean path, with an entry for each type. Each state
holds as few numbers as will do, since a grid needs an axis for every one.
"""

import dataclasses
from abc import abstractmethod
from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from inducement.model.players import Observation
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.records import AveragesReadings, ReadsAnySlope, TakesEstimates
from inducement.numerics.arrays import Array, Tree, above, pytree, static
from inducement.numerics.programs import entry_at
from inducement.numerics.small import matmul
from inducement.rules.estimating import EstimatingRule
from inducement.rules.readings import Reader, switches_in


@pytree
class AveragingRule(EstimatingRule, AveragesReadings, ReadsAnySlope, TakesEstimates):
    """Takes a reading from each round, and publishes some average of the readings."""

    is_smooth: ClassVar[bool] = True
    has_plain_memory: ClassVar[bool] = True

    reader: Reader

    @property
    def is_raw(self) -> Array:
        return self.reader.is_raw

    @abstractmethod
    def after(self, state: Tree, t: Array, reading: Array, is_read: Array) -> Tree:
        """The state after round t."""

    @abstractmethod
    def full_of(self, state: Tree, t: Array, reading: Array, marked: Array) -> Tree:
        """The state in round t, had every earlier reading of the marked types been this one."""

    def update(self, state: Tree, observation: Observation, key: Array) -> Tree:
        reading, is_read = self.reader.read(observation, self.published(state, observation.t))
        return self.after(state, observation.t, reading, is_read)

    def switches(self, state: Tree, observation: Observation) -> Array:
        return switches_in([self.reader.raw, self.reader.skip], observation)

    def filled_from(self, state: Tree, record: Observation, unread: Array) -> tuple[Tree, Array]:
        reading, is_read = self.reader.read(record, self.published(state, record.t))
        return self.full_of(state, record.t, reading, unread & is_read), is_read

    def started_from(self, state: Tree, t: Array, gap: Array, marked: Array) -> Tree:
        return self.having_published(self.full_of(state, t, gap, marked), gap, marked)

    def reading_under(self, game: QuadraticForm, slope: Array) -> Self:
        return dataclasses.replace(self, reader=self.reader.under_slope(game, slope))


@pytree
class SmoothingRule(AveragingRule):
    """The state is the published estimate."""

    rate: Array

    @property
    def is_linear(self) -> bool:
        return self.reader.is_linear

    def blended(self, estimate: Array, reading: Array) -> Array:
        """`(1 − rate)·estimate + rate·reading`, for vectors or for matrices that give them."""
        return (1 - self.rate) * estimate + self.rate * reading

    def start(self, key: Array) -> Array:
        return np.zeros(len(self.is_raw))

    def published(self, state: Array, t: Array) -> Array:
        return state

    def after(self, state: Array, t: Array, reading: Array, is_read: Array) -> Array:
        return jnp.where(is_read, self.blended(state, reading), state)

    def full_of(self, state: Array, t: Array, reading: Array, marked: Array) -> Array:
        return jnp.where(marked, reading, state)

    def having_published(self, state: Array, gap: Array, marked: Array) -> Array:
        return jnp.where(marked, gap, state)


class WindowState(NamedTuple):
    readings: Array
    """`[size, types]`, oldest first."""
    published: Array | None
    """None if the rule publishes after every round, since the readings then give it."""


@pytree
class LastReadingsRule(AveragingRule):
    """Holds the last `size` readings. A round with none leaves them as they were."""

    size: int = static()
    every: Array | None
    """It publishes only after rounds `every`, 2·`every`, and so on. None for every round."""

    @abstractmethod
    def combined(self, readings: Array, t: Array) -> Array:
        """The estimate for round t."""

    def publishes_after(self, t: Array) -> Array:
        return np.True_ if self.every is None else (t + 1) % self.every == 0

    def start(self, key: Array) -> WindowState:
        nothing = np.zeros((self.size, len(self.is_raw)))
        return WindowState(nothing, None if self.every is None else nothing[0])

    def published(self, state: WindowState, t: Array) -> Array:
        if state.published is None:
            return jnp.where(t > 0, self.combined(state.readings, t), 0.0)
        return state.published

    def after(self, state: WindowState, t: Array, reading: Array, is_read: Array) -> WindowState:
        readings = jnp.where(is_read, above(state.readings[1:], reading[None]), state.readings)
        if state.published is None:
            return WindowState(readings, None)
        fresh = self.combined(readings, t + 1)
        return WindowState(readings, jnp.where(self.publishes_after(t), fresh, state.published))

    def full_of(self, state: WindowState, t: Array, reading: Array, marked: Array) -> WindowState:
        readings = jnp.where(marked, reading, state.readings)
        if state.published is None:
            return WindowState(readings, None)
        fresh = self.combined(readings, t + 1)
        return WindowState(readings, jnp.where(marked, fresh, state.published))

    def having_published(self, state: WindowState, gap: Array, marked: Array) -> WindowState:
        if state.published is None:
            return state
        return state._replace(published=jnp.where(marked, gap, state.published))


@pytree
class WindowRule(LastReadingsRule):
    """Publishes `Σ weights[i]·readings[i]`."""

    weights: Array
    """Oldest first."""

    @property
    def is_linear(self) -> bool:
        return self.reader.is_linear

    def weighted(self, readings: Array) -> Array:
        """The weighted sum along the first axis."""
        flat = readings.reshape(self.size, -1)
        return matmul(self.weights[None], flat).reshape(readings.shape[1:])

    def excess(self, t: Array) -> Array:
        """Weights are used as given, so any excess over one applies to the whole level."""
        return (1 - self.weights.sum()) * self.publisher.mean_path.gap(0.0, t)

    def combined(self, readings: Array, t: Array) -> Array:
        return self.weighted(readings) + self.excess(t)


class RebasingState(NamedTuple):
    """The weighted sum of the readings since the last publication, and what that published."""

    running_sum: Array
    published: Array


@pytree
class RebasingRule(EstimatingRule):
    """A window that reads every round and publishes seldom, so that a running sum will do."""

    is_smooth: ClassVar[bool] = True
    has_plain_memory: ClassVar[bool] = True

    window: WindowRule

    @property
    def is_linear(self) -> bool:
        return self.window.is_linear

    def start(self, key: Array) -> RebasingState:
        return RebasingState(*np.zeros((2, len(self.window.is_raw))))

    def published(self, state: RebasingState, t: Array) -> Array:
        return state.published

    def state_of(self, state: WindowState, t: Array) -> RebasingState:
        """The state in round t that goes with the window's own, if no later round is a gap."""
        window = self.window
        assert window.every is not None
        to_come = window.every - t % window.every
        places = np.arange(window.size)[:, None]
        kept = jnp.where(places >= to_come, state.readings, 0.0)
        return RebasingState(window.weighted(jnp.roll(kept, -to_come, axis=0)), state.published)

    def switches(self, state: RebasingState, observation: Observation) -> Array:
        return self.window.switches(None, observation)

    def update(self, state: RebasingState, observation: Observation, key: Array) -> RebasingState:
        window, t = self.window, observation.t
        assert window.every is not None
        place = t % window.every - (window.every - window.size)
        weight = jnp.where(place >= 0, entry_at(jnp.asarray(window.weights), place.clip(0)), 0.0)
        total = state.running_sum + weight * window.reader.read(observation, state.published)[0]
        publishes = window.publishes_after(t)
        return RebasingState(
            jnp.where(publishes, 0.0, total),
            jnp.where(publishes, total + window.excess(t + 1), state.published),
        )
