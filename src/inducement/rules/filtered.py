"""Rules that run the Kalman filter in every round, and differ in when they publish its mean."""

from typing import NamedTuple

import jax.numpy as jnp

from inducement.model.game import Game
from inducement.model.quadratic.linear import Step
from inducement.model.protocol import Rule
from inducement.numerics.arrays import Array, Tree, above, pytree
from inducement.numerics.small import matmul
from inducement.rules.published import BelievingRule, after_every, after_rounds, empty_memory
from inducement.spec.kinds import EverySettings


class FilterSchedule(NamedTuple):
    gain: Array
    publishes: Array


@pytree
class FilterRule(BelievingRule):
    """The memory is the filter's mean, then a queue of estimates that ends with the published one.

    Publishing moves the queue up by one. With no queue, the mean itself is published.
    """

    stops_learning: Array
    """The round after which nothing more is published."""

    def exploration(self) -> Array:
        return self.stops_learning

    def filtered(self, t: Array, gain: Array, published: Array) -> Array:
        """The filter's mean for the next round."""
        mean = self.blocks(0)
        return self.game.persistence[:, None] * mean + matmul(
            gain, self.surprise(t, mean, published)
        )

    def refiltered(self, entry: Tree, gain: Array, root: Array) -> Tree:
        return entry._replace(gain=gain)

    def step(self, t: Array, entry: FilterSchedule, mode: Array) -> Step:
        published = self.blocks(-1)
        mean = self.filtered(t, entry.gain, published)
        queued = len(self.first_memory) // len(mean) - 1
        if queued == 0:
            return self.publishing(t, published, mean)
        queue = self.blocks(1, queued)
        moved = above(mean, queue[: -len(mean)])
        return self.publishing(t, published, above(mean, jnp.where(entry.publishes, moved, queue)))


def filter_rule(
    game: Game, publishes: Array, queued: int = 1, stops_learning: Array | None = None
) -> FilterRule:
    """The rule that publishes after the marked rounds."""
    schedule = FilterSchedule(game.filter.gains, publishes)
    last = game.clock.rounds if stops_learning is None else stops_learning
    return FilterRule(game, empty_memory(game, 1 + queued), schedule, game.family, last)


class Fixed(Rule):
    """Never learns: always announces the contract for the prior mean."""

    def build(self, game: Game) -> FilterRule:
        return filter_rule(game, after_rounds(game, []))


class Bayes(Rule):
    """Publishes the filter's mean after every round."""

    def build(self, game: Game) -> FilterRule:
        # It needs no queue, but with one it shares the other rules' programs.
        return filter_rule(game, after_every(game, 1), queued=int(game.is_quick))


class Periodic(EverySettings, Rule):
    """Publishes the filter's mean after rounds `every`, 2·`every`, and so on."""

    def build(self, game: Game) -> FilterRule:
        return filter_rule(game, after_every(game, self.every))


class Doubling(Rule):
    """Publishes the filter's mean after rounds 1, 2, 4, 8, and so on."""

    def build(self, game: Game) -> FilterRule:
        powers = [2**power for power in range(game.clock.capacity.bit_length())]
        return filter_rule(game, after_rounds(game, powers))


class Lagged(EverySettings, Rule):
    """As `Periodic`, but publishes the estimate from `every` rounds earlier."""

    def build(self, game: Game) -> FilterRule:
        return filter_rule(game, after_every(game, self.every), queued=2)

    def memory_size(self, game: Game) -> int:
        return 3 * len(game.names.types)
