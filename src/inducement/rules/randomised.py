"""Filter rules with randomness of their own."""

import jax.numpy as jnp
import numpy as np

from inducement.model.game import Game
from inducement.model.quadratic.learning import filter_pass
from inducement.model.quadratic.linear import LinearState, Step
from inducement.numerics.arrays import Array, Tree, above, namespace, pytree
from inducement.rules.filtered import FilteringRule, FilterRule
from inducement.rules.published import empty_memory
from inducement.spec.kinds import HazardSettings


@pytree
class _RandomCommitRule(FilterRule):
    """In mode 0 it filters and offers the prior's contract. In mode 1 it has committed."""

    hazard: Array

    def mode_transition(self) -> Array:
        return namespace(self.hazard).asarray([[1 - self.hazard, self.hazard], [0.0, 1.0]])

    def refiltered(self, entry: Tree, gain: Array, root: Array) -> Array:
        return gain

    def estimate_sd(self, ledger: Array, state: LinearState, t: Array) -> None:
        """The filter stops on committing, so there is no current belief."""

    def step(self, t: Array, entry: Array, mode: Array) -> Step:
        committed, mean = mode == 1, self.blocks(0)
        following = jnp.where(committed, mean, self.filtered(t, entry, 0 * mean))
        return self.publishing(t, committed * mean, following)


class RandomCommit(HazardSettings, FilteringRule, kind="random-etc"):
    """After each round, publishes once and for all with probability `hazard`.

    Args:
        hazard: From 0 to 1. The agent sees when the rule has published.

    Example:
        >>> rule = inducement.rules.RandomCommit(hazard=0.05)
        >>> result = inducement.audit("prototype", rules=rule, strategies="myopic")
        >>> round(result.rows[0].principal_cost, 3)
        1.383
    """

    def build_filter(self, game: Game) -> FilterRule:
        quadratic, memory, last = game.quadratic, empty_memory(game, 1), game.clock.rounds
        gains = quadratic.filter.gains
        return _RandomCommitRule(quadratic, memory, gains, quadratic.family, last, self.hazard)


@pytree
class _ThompsonRule(FilterRule):
    """The memory is the filter's mean and the published draw."""

    def refiltered(self, entry: Tree, gain: Array, root: Array) -> Tree:
        return gain, root

    def step(self, t: Array, entry: Tree, mode: Array) -> Step:
        gain, root = entry
        mean = self.filtered(t, gain, self.blocks(1))
        step = self.publishing(t, self.blocks(1), above(mean, mean))
        return step._replace(noise=above(np.zeros(root.shape), root))


class Thompson(FilteringRule, kind="thompson"):
    """After every round, publishes a draw from the filter's belief about the next type.

    Example:
        >>> rule = inducement.rules.Thompson()
        >>> result = inducement.audit("prototype", rules=rule, strategies="myopic")
        >>> round(result.rows[0].principal_cost, 3)
        1.276
    """

    def build_filter(self, game: Game) -> FilterRule:
        quadratic, memory = game.quadratic, empty_memory(game, 2)
        measurement, gains = quadratic.filter
        schedule = (gains, filter_pass(measurement, game.clock, output="root"))
        return _ThompsonRule(quadratic, memory, schedule, quadratic.family, game.clock.rounds)
