"""Rules from practice, which average each round's reading of the type and ignore drift."""

import numpy as np

from inducement.model.game import Game
from inducement.model.players import Principal
from inducement.model.protocol import Rule
from inducement.numerics.arrays import Array, namespace
from inducement.rules.averages import RebasingRule, SmoothingRule, WindowRule
from inducement.rules.estimating import publisher_for
from inducement.rules.linear_averages import LinearSmoothing, LinearWindow
from inducement.rules.published import after_every, empty_memory
from inducement.rules.readings import Reader, reader_for
from inducement.spec.kinds import SmoothingSettings, WindowSettings


def _is_linear(game: Game, reader: Reader) -> bool:
    return game.why_not_quadratic is None and reader.raw_matrix is not None


class Smoothing(SmoothingSettings, Rule, kind="smoothing"):
    """Moves the estimate a share `rate` of the way to each reading.

    `of` maps a type to the formula of the signals that serves as its reading. A round in which the
    formula `skip` is not zero gives no reading.
    """

    def build(self, game: Game) -> Principal:
        plain = SmoothingRule(publisher_for(game), reader_for(game, self), self.rate)
        if not _is_linear(game, plain.reader):
            return plain
        quadratic = game.quadratic
        return LinearSmoothing(quadratic, empty_memory(game, 1), None, quadratic.family, plain)


class Window(WindowSettings, Rule, kind="window"):
    """Publishes the mean of the last `size` readings, or their sum under `weights`, oldest first.

    The window starts full of the prior mean. With `every`, it publishes only after rounds `every`,
    2·`every`, and so on. `of` and `skip` are as for `Smoothing`.
    """

    def _weights(self) -> Array:
        if self.size is not None:
            return np.full(self.size, 1 / self.size)
        return namespace(self.weights).asarray(self.weights, dtype=float)

    def memory_size(self, game: Game) -> int:
        return len(self._weights()) * len(game.names.types)

    def build(self, game: Game) -> Principal:
        publisher, reader, weights = publisher_for(game), reader_for(game, self), self._weights()
        size, is_linear = len(weights), _is_linear(game, reader)
        every = self.every if is_linear or self.every > 1 else None
        plain = WindowRule(publisher, reader, size, every, weights)
        if is_linear:
            memory, publishes = empty_memory(game, size), after_every(game, self.every)
            return LinearWindow(game.quadratic, memory, publishes, game.quadratic.family, plain)
        if game.why_not_quadratic and self.skip is None and 1 < size <= self.every:
            return RebasingRule(publisher, plain)
        return plain
