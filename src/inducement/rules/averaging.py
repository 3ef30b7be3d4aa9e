"""Rules from practice, which average each round's reading of the type and ignore drift."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import jax.numpy as jnp
import numpy as np

from inducement.model.game import Game
from inducement.model.learning import least_squares_reading
from inducement.model.linear import LinearState, Step
from inducement.model.protocol import Observation, Rule
from inducement.model.records import AveragesReadings, RecordState
from inducement.numerics.arrays import Array, Tree, above, beside, namespace, pytree, with_one
from inducement.numerics.programs import entry_at
from inducement.numerics.small import apply, matmul
from inducement.rules.published import PublishingRule, after_every, empty_memory
from inducement.spec.checking import require_known
from inducement.spec.kinds import SmoothingSettings, WindowSettings


def raw_sources(game: Game, of: Mapping[str, str]) -> Array:
    """A row for each type, marking the raw signal that is its reading; zero if it has none."""
    types, signals = game.names.types, game.names.signals
    require_known("of", of, types, "a type")
    require_known("of", of.values(), signals, "a signal")
    return np.array([[of.get(name) == signal for signal in signals] for name in types], float)


@pytree
class AveragingRule(PublishingRule, AveragesReadings):
    """The last block of the memory is the published estimate."""

    reading_matrix: Array
    raw_sources: Array

    def reading(self, t: Array) -> Array:
        """This round's reading, measured from the mean path."""
        nothing = 0 * self.blocks(0)
        modelled = matmul(self.reading_matrix, self.surprise(t, nothing, self.blocks(-1)))
        raw = matmul(self.raw_sources, self.signal) - self.level(t, nothing)
        return jnp.where(self.raw_sources.sum(axis=1, keepdims=True) > 0, raw, modelled)

    @abstractmethod
    def averaged(self, t: Array, entry: Tree, readings: Array) -> Step:
        """Round t's step, given a block for each reading that it averages, oldest first."""

    @abstractmethod
    def held_after(self, held: Array, reading: Array, is_read: Array) -> Array:
        """The readings to average on a real record, a row for each, given those of last round."""

    def step_on_record(
        self, ledger: Array, state: LinearState, observation: Observation
    ) -> tuple[Step, Array, Array]:
        """A type with none of its signals seen has no reading in this round."""
        t, seen, published = observation.t, observation.observed, state.memory[-ledger.shape[1] :]
        mean, signal = self.game.mean_type(t), jnp.where(seen, observation.signal, 0.0)
        facing = beside(with_one(mean + published), observation.contract.offset)
        surprise = jnp.where(seen, signal - apply(self.family.measurement, facing), 0.0)
        # What the seen signals leave open stays as published.
        modelled = apply(matmul(self.reading_matrix, self.family.loading), published)
        modelled += apply(least_squares_reading(self.measurement.only(seen)), surprise)
        is_raw = self.raw_sources.any(axis=1)
        reading = jnp.where(is_raw, apply(self.raw_sources, signal) - mean, modelled)
        sources = jnp.where(is_raw[:, None], self.raw_sources, self.reading_matrix) != 0
        is_read = seen.all() | (sources & seen).any(axis=1)
        held = self.held_after(ledger, jnp.where(is_read, reading, published), is_read)
        step = self.averaged(t, entry_at(self.schedule, t), held.reshape(-1, 1) * self.one)
        return step, signal, held

    def first_ledger(self) -> Array:
        return self.first_memory.reshape(-1, len(self.raw_sources))

    def reading_under(self, slope: Array) -> Self:
        rule = PublishingRule.reading_under(self, slope)
        return replace(rule, reading_matrix=least_squares_reading(rule.measurement))

    def total_weight(self) -> Array:
        """The sum of the readings' weights."""
        return 1.0

    def filled_with(self, state: RecordState, t: Array, readings: Array, marked: Array) -> Tree:
        held = jnp.where(marked, readings, state.ledger)
        average = readings + (self.total_weight() - 1) * (readings + self.game.mean_type(t + 1))
        published = jnp.where(marked, average, state.linear.memory[-len(readings) :])
        memory = beside(held[1:].ravel(), published)
        return RecordState(state.linear._replace(memory=memory), held)


@pytree
class _SmoothingRule(AveragingRule):
    rate: Array

    def step(self, t: Array, entry: None, mode: Array) -> Step:
        return self.averaged(t, entry, self.reading(t))

    def averaged(self, t: Array, entry: None, readings: Array) -> Step:
        published = self.blocks(0)
        return self.publishing(t, published, (1 - self.rate) * published + self.rate * readings)

    def held_after(self, held: Array, reading: Array, is_read: Array) -> Array:
        return reading[None]


class Smoothing(SmoothingSettings, Rule):
    """Moves the estimate a share `rate` of the way to each reading.

    `of` maps a type to the raw signal that serves as its reading.
    """

    def build(self, game: Game) -> AveragingRule:
        readings = (game.reading_matrix, raw_sources(game, self.of))
        return _SmoothingRule(game, empty_memory(game, 1), None, game.family, *readings, self.rate)


@pytree
class _WindowRule(AveragingRule):
    """The memory is all but the oldest reading of the window, then the published estimate."""

    weights: Array

    def step(self, t: Array, entry: Array, mode: Array) -> Step:
        earlier = self.blocks(0, len(self.weights) - 1)
        return self.averaged(t, entry, above(earlier, self.reading(t)))

    def held_after(self, held: Array, reading: Array, is_read: Array) -> Array:
        return jnp.where(is_read, above(held[1:], reading[None]), held)

    def total_weight(self) -> Array:
        return self.weights.sum()

    def averaged(self, t: Array, entry: Array, readings: Array) -> Step:
        published, size = self.blocks(-1), len(self.weights)
        types = len(published)
        average = matmul(self.weights[None], readings.reshape(size, -1)).reshape(types, -1)
        # Weights are used as given, so any excess over one applies to the whole level.
        average += (self.weights.sum() - 1) * self.level(t + 1, 0 * published)
        following = above(readings[types:], jnp.where(entry, average, published))
        return self.publishing(t, published, following)


class Window(WindowSettings, Rule):
    """Publishes the mean of the last `size` readings, or their sum under `weights`, oldest first.

    The window starts full of the prior mean. With `every`, it publishes only after rounds `every`,
    2·`every`, and so on. `of` maps a type to the raw signal that serves as its reading.
    """

    def _weights(self) -> Array:
        if self.size is not None:
            return np.full(self.size, 1 / self.size)
        return namespace(self.weights).asarray(self.weights, dtype=float)

    def memory_size(self, game: Game) -> int:
        return len(self._weights()) * len(game.names.types)

    def build(self, game: Game) -> AveragingRule:
        weights, publishes = self._weights(), after_every(game, self.every)
        memory, sources = empty_memory(game, len(weights)), raw_sources(game, self.of)
        return _WindowRule(
            game, memory, publishes, game.family, game.reading_matrix, sources, weights
        )
