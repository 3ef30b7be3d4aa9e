"""Rules that run the Kalman filter in every round, and differ in when they publish its mean."""

from abc import abstractmethod
from typing import NamedTuple

import jax.numpy as jnp

from inducement.model.game import Game
from inducement.model.players import Principal
from inducement.model.protocol import Rule
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import Step
from inducement.numerics.arrays import Array, Tree, above, pytree
from inducement.numerics.small import matmul
from inducement.rules.published import BelievingRule, after_every, after_rounds, empty_memory
from inducement.rules.residuals import ResidualFilter, measured_game
from inducement.spec.kinds import EverySettings


class FilterSchedule(NamedTuple):
    """Each round's Kalman gain, `[types, signals]`, and whether the rule publishes after it."""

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
        """The filter's next mean, `persistence·mean + gain·surprise`, as `[types, (1, r, y)]`."""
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


_NEEDS_MODEL = "this rule reads the type through the model, which"


def _other_rules(game: Game) -> str:
    example = f'of = {{ {game.names.types[0]} = "{game.names.signals[0]}" }}'
    return (
        "Use a `fixed` or `formula` rule, or a `smoothing`, `window` or `high-x-of-y` rule with "
        f"{example}."
    )


def filtered_game(game: Game) -> QuadraticGame:
    """The matrices of a rule that needs them all. Raises `InputError` if the game has none."""
    game.require_types()
    if not game.has_quadratic_form:
        game.require_quadratic(_NEEDS_MODEL, _other_rules(game))
    return game.quadratic


class FilteringRule(Rule):
    """A rule that needs only a filter, and so can also run in a game with conditions or stocks."""

    @abstractmethod
    def build_filter(self, game: Game) -> FilterRule:
        """The rule in a game that has a quadratic form."""

    def build(self, game: Game) -> Principal:
        game.require_types()
        measured, residuals = measured_game(game, _NEEDS_MODEL, _other_rules(game))
        rule = self.build_filter(measured)
        return ResidualFilter(rule, residuals, game.offers) if residuals else rule


def filter_rule(
    game: Game, publishes: Array, queued: int = 1, stops_learning: Array | None = None
) -> FilterRule:
    """The rule that publishes after the marked rounds."""
    quadratic = game.quadratic
    schedule = FilterSchedule(quadratic.filter.gains, publishes)
    last = game.clock.rounds if stops_learning is None else stops_learning
    return FilterRule(quadratic, empty_memory(game, 1 + queued), schedule, quadratic.family, last)


class Bayes(FilteringRule, kind="bayes"):
    """Publishes the filter's mean after every round.

    Example:
        >>> rule = inducement.rules.Bayes()
        >>> result = inducement.audit("prototype", rules=rule, strategies="myopic")
        >>> round(result.rows[0].principal_cost, 3)
        1.266
    """

    def build_filter(self, game: Game) -> FilterRule:
        # It needs no queue, but with one it shares the other rules' programs.
        shares = game.why_not_quadratic is None and game.quadratic.is_quick
        return filter_rule(game, after_every(game, 1), queued=int(shares))


class Periodic(EverySettings, FilteringRule, kind="periodic"):
    """Publishes the filter's mean after rounds `every`, 2·`every`, and so on.

    Args:
        every: The number of rounds between publications.

    Example:
        >>> rule = inducement.rules.Periodic(every=10)
        >>> result = inducement.audit("prototype", rules=rule, strategies="myopic")
        >>> round(result.rows[0].principal_cost, 3)
        1.269
    """

    def build_filter(self, game: Game) -> FilterRule:
        return filter_rule(game, after_every(game, self.every))


class Doubling(FilteringRule, kind="doubling"):
    """Publishes the filter's mean after rounds 1, 2, 4, 8, and so on.

    Example:
        >>> rule = inducement.rules.Doubling()
        >>> result = inducement.audit("prototype", rules=rule, strategies="myopic")
        >>> round(result.rows[0].principal_cost, 3)
        1.269
    """

    def build_filter(self, game: Game) -> FilterRule:
        powers = [2**power for power in range(game.clock.capacity.bit_length())]
        return filter_rule(game, after_rounds(game, powers))


class Lagged(EverySettings, FilteringRule, kind="lagged"):
    """As `Periodic`, but publishes the estimate from `every` rounds earlier.

    Args:
        every: The number of rounds between publications, and the lag.

    Example:
        >>> rule = inducement.rules.Lagged(every=10)
        >>> result = inducement.audit("prototype", rules=rule, strategies="myopic")
        >>> round(result.rows[0].principal_cost, 3)
        1.272
    """

    def build_filter(self, game: Game) -> FilterRule:
        return filter_rule(game, after_every(game, self.every), queued=2)

    def memory_size(self, game: Game) -> int:
        return 3 * len(game.names.types)
