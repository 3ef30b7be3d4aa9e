"""The utilities' baseline rule."""

import jax.numpy as jnp
import numpy as np

from inducement.model.game import Game
from inducement.model.players import Principal
from inducement.model.protocol import Rule
from inducement.numerics.arrays import Array, is_traced, pytree
from inducement.rules.averages import LastReadingsRule
from inducement.rules.averaging import Window
from inducement.rules.estimating import publisher_for
from inducement.rules.readings import reader_for
from inducement.spec.kinds import HighestSettings

_MOST_COMPARED = 32
"""Up to this many readings, comparing every pair is faster than sorting."""


@pytree
class _HighestRule(LastReadingsRule):
    highest: Array

    def combined(self, readings: Array, t: Array) -> Array:
        """The mean of the readings whose rank is below `highest`. Ties rank by age."""
        places = np.arange(self.size)[:, None]
        ranks: Array
        if self.size > _MOST_COMPARED:
            readings, ranks = jnp.sort(readings, axis=0, descending=True), places
        else:
            ranks = sum(
                jnp.where(places > i, other >= readings, other > readings).astype(np.int32)
                for i, other in enumerate(readings)
            )
        return jnp.where(ranks < self.highest, readings, 0.0).sum(axis=0) / self.highest


class HighXOfY(HighestSettings, Rule, kind="high-x-of-y"):
    """Publishes, for each type, the mean of the `x` highest of its last `y` readings.

    The window starts full of the prior mean, and a round with no reading leaves it as it was.

    Args:
        x: How many readings to average.
        y: How many readings to keep.
        of: For some types, the formula that serves as the reading. Others are read through the
            model.
        skip: A formula. A round in which it is not zero gives no reading.

    Example:
        >>> rule = inducement.rules.HighXOfY(x=5, y=10)
        >>> inducement.check_rule(rule, "prototype")
    """

    def memory_size(self, game: Game) -> int:
        return self.y * len(game.names.types)

    def build(self, game: Game) -> Principal:
        if game.why_not_quadratic and not is_traced(self.x) and self.x == self.y:
            return Window(size=self.y, of=self.of, skip=self.skip).build(game)  # It is linear.
        return _HighestRule(publisher_for(game), reader_for(game, self), self.y, None, self.x)
