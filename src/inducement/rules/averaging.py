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


def _has_matrices(game: Game, reader: Reader) -> bool:
    """Whether the rule can be a `LinearRule`, which gives its own matrices."""
    return game.why_not_quadratic is None and reader.raw_matrix is not None


class Smoothing(SmoothingSettings, Rule, kind="smoothing"):
    """Moves the estimate a share `rate` of the way to each reading.

    Args:
        rate: From 0 to 1.
        of: For some types, the formula that serves as the reading. Others are read through the
            model.
        skip: A formula. A round in which it is not zero gives no reading.

    Example:
        >>> rule = inducement.rules.Smoothing(rate=0.1)
        >>> result = inducement.audit("prototype", rules=rule, strategies="myopic")
        >>> round(result.rows[0].principal_cost, 3)
        1.353
    """

    def build(self, game: Game) -> Principal:
        plain = SmoothingRule(publisher_for(game), reader_for(game, self), self.rate)
        if not _has_matrices(game, plain.reader):
            return plain
        quadratic = game.quadratic
        return LinearSmoothing(quadratic, empty_memory(game, 1), None, quadratic.family, plain)


class Window(WindowSettings, Rule, kind="window"):
    """Publishes the mean, or a weighted sum, of the last readings.

    The window starts full of the prior mean, and a round with no reading leaves it as it was.

    Args:
        size: How many readings to average.
        weights: In place of `size`, a weight for each reading, oldest first. They are used as
            given.
        every: It publishes only after rounds `every`, 2·`every`, and so on.
        of: For some types, the formula that serves as the reading. Others are read through the
            model.
        skip: A formula. A round in which it is not zero gives no reading.

    Example:
        >>> rule = inducement.rules.Window(size=10)
        >>> result = inducement.audit("prototype", rules=rule, strategies="myopic")
        >>> round(result.rows[0].principal_cost, 3)
        1.437
    """

    def _weights(self) -> Array:
        if self.size is not None:
            return np.full(self.size, 1 / self.size)
        return namespace(self.weights).asarray(self.weights, dtype=float)

    def memory_size(self, game: Game) -> int:
        return len(self._weights()) * len(game.names.types)

    def build(self, game: Game) -> Principal:
        publisher, reader, weights = publisher_for(game), reader_for(game, self), self._weights()
        size, has_matrices = len(weights), _has_matrices(game, reader)
        every = self.every if has_matrices or self.every > 1 else None
        plain = WindowRule(publisher, reader, size, every, weights)
        if has_matrices:
            memory, publishes = empty_memory(game, size), after_every(game, self.every)
            return LinearWindow(game.quadratic, memory, publishes, game.quadratic.family, plain)
        if game.why_not_quadratic and self.skip is None and 1 < size <= self.every:
            return RebasingRule(publisher, plain)
        return plain
