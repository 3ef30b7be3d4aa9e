"""The utilities' baseline rule."""

from dataclasses import replace
from typing import ClassVar, Self

import jax.numpy as jnp
import numpy as np

from inducement.model.game import Game
from inducement.model.learning import least_squares_reading, measurement_of
from inducement.model.protocol import Observation, Rule
from inducement.model.records import AveragesReadings, ReadsAnySlope, family_under
from inducement.numerics.arrays import Array, beside, pytree, static, with_one
from inducement.numerics.small import apply
from inducement.rules.averaging import raw_sources
from inducement.rules.estimating import EstimatingRule
from inducement.spec.kinds import HighestSettings

_MOST_COMPARED = 32
"""Up to this many readings, comparing every pair is faster than sorting."""


@pytree
class _HighestRule(EstimatingRule, AveragesReadings, ReadsAnySlope):
    """The state has a row of readings for each type, oldest first, measured from the mean path."""

    is_smooth: ClassVar[bool] = True

    reading_matrix: Array
    raw_sources: Array
    highest: Array
    size: int = static()

    def start(self, key: Array) -> Array:
        return np.zeros((len(self.raw_sources), self.size))

    def deviation(self, state: Array) -> Array:
        ranks: Array
        if self.size > _MOST_COMPARED:
            state, ranks = jnp.sort(state, descending=True), np.arange(self.size)
        else:
            ranks = sum(
                jnp.where(np.arange(self.size) > i, other >= state, other > state).astype(np.int32)
                for i, other in enumerate(jnp.split(state, self.size, axis=1))
            )
        return jnp.where(ranks < self.highest, state, 0.0).sum(axis=1) / self.highest

    def update(self, state: Array, observation: Observation, key: Array) -> Array:
        mean, seen = self.game.mean_type(observation.t), observation.observed
        signal = jnp.where(seen, observation.signal, 0.0)
        facing = beside(with_one(mean), observation.contract.offset)
        modelled = apply(self.reading_matrix, signal - apply(self.family.measurement, facing))
        is_raw = self.raw_sources.any(axis=1)
        reading = jnp.where(is_raw, apply(self.raw_sources, signal) - mean, modelled)
        sources = jnp.where(is_raw[:, None], self.raw_sources, self.reading_matrix)
        complete = (seen | (sources == 0)).all(axis=1, keepdims=True)
        return jnp.where(complete, beside(state[:, 1:], reading[:, None]), state)

    def reading_under(self, slope: Array) -> Self:
        family = family_under(self.game, self.family, slope)
        reading = least_squares_reading(measurement_of(self.game, family.loading))
        return replace(self, family=family, reading_matrix=reading)

    def filled_with(self, state: Array, t: Array, readings: Array, marked: Array) -> Array:
        return jnp.where(marked[:, None], readings[:, None], state)


class HighXOfY(HighestSettings, Rule):
    """Publishes, for each type, the mean of the `x` highest of its last `y` readings.

    The window starts full of the prior mean, and a round with no reading leaves it as it was. `of`
    maps a type to the raw signal that serves as its reading.
    """

    def memory_size(self, game: Game) -> int:
        return self.y * len(game.names.types)

    def build(self, game: Game) -> EstimatingRule:
        sources = raw_sources(game, self.of)
        return _HighestRule(game, game.family, game.reading_matrix, sources, self.x, self.y)
