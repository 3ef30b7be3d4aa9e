"""Rules from practice, which average each round's reading of the type and ignore drift."""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np

from inducement.model.game import Game
from inducement.model.linear import Step
from inducement.model.protocol import Rule
from inducement.numerics.arrays import Array, above, namespace, pytree
from inducement.numerics.small import matmul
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
class AveragingRule(PublishingRule):
    """The last block of the memory is the published estimate."""

    reading_matrix: Array
    raw_sources: Array

    def reading(self, t: Array) -> Array:
        """This round's reading, measured from the mean path."""
        nothing = 0 * self.blocks(0)
        modelled = matmul(self.reading_matrix, self.surprise(t, nothing, self.blocks(-1)))
        raw = matmul(self.raw_sources, self.signal) - self.level(t, nothing)
        return jnp.where(self.raw_sources.sum(axis=1, keepdims=True) > 0, raw, modelled)


@pytree
class _SmoothingRule(AveragingRule):
    rate: Array

    def step(self, t: Array, entry: None, mode: Array) -> Step:
        published = self.blocks(0)
        following = (1 - self.rate) * published + self.rate * self.reading(t)
        return self.publishing(t, published, following)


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
        published, size = self.blocks(-1), len(self.weights)
        window = above(self.blocks(0, size - 1), self.reading(t))
        types = len(published)
        average = matmul(self.weights[None], window.reshape(size, -1)).reshape(types, -1)
        # Weights are used as given, so any excess over one applies to the whole level.
        average += (self.weights.sum() - 1) * self.level(t + 1, 0 * published)
        following = above(window[types:], jnp.where(entry, average, published))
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
