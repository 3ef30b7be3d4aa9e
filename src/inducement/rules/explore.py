"""Explore, then commit."""

import math
from typing import Self

import jax.numpy as jnp
import numpy as np

from inducement.model.basics import LEAST_CAPACITY
from inducement.model.game import Game
from inducement.model.names import PRINCIPAL
from inducement.model.players import Principal
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.learning import Measurement, measurement_of
from inducement.model.quadratic.one_round import myopic_play
from inducement.numerics.arrays import Array, Tree, is_traced
from inducement.numerics.programs import Clock, compiled, over_rounds
from inducement.numerics.small import clean_matmul, matmul
from inducement.numerics.steps import kalman_step
from inducement.rules.filtered import FilteringRule, FilterRule, filter_rule
from inducement.rules.published import after_rounds
from inducement.spec import limits
from inducement.spec.errors import InputError
from inducement.spec.kinds import ExploreSettings


class ExploreThenCommit(ExploreSettings, FilteringRule, kind="etc"):
    """Publishes the filter's mean once, after round `explore`.

    Args:
        explore: By default, the smallest whole number that is best against a myopic agent. With
            no last round, there is one only if the principal discounts.

    Example:
        >>> rule = inducement.rules.ExploreThenCommit(explore=20)
        >>> result = inducement.audit("prototype", rules=rule, strategies="myopic")
        >>> round(result.rows[0].principal_cost, 3)
        1.336
    """

    def explores_for_ever(self, game: Game) -> bool:
        """Whether `explore` is left to a default that does not exist."""
        is_patient = not is_traced(game.principal_discount) and game.principal_discount == 1
        return self.explore is None and game.is_endless and bool(is_patient)

    def resolved(self, game: Game) -> Self:
        if self.explore is not None:
            return self
        if not game.has_quadratic_form:
            self.replace(explore=1).build(game)  # A game that can have no filter says so first.
            game.require_quadratic("finding the best `explore`", "Set it, as in explore = 5.")
        game.require_types()
        if self.explores_for_ever(game):
            raise InputError(
                "with no last round and no discount, a longer exploration is always better. Set "
                "`explore`, as in explore = 20, or give the principal a `discount` below 1."
            )
        if game.is_endless:
            game = game.with_horizon(_rounds_that_count(game.principal_discount))
        best = best_exploration(game.quadratic)
        return self.model_copy(update={"explore": best if is_traced(best) else int(best)})

    def build(self, game: Game) -> Principal:
        return FilteringRule.build(self.resolved(game), game)

    def build_filter(self, game: Game) -> FilterRule:
        return filter_rule(game, after_rounds(game, self.explore), stops_learning=self.explore)


def _rounds_that_count(discount: Array) -> int:
    """After these, the weights are below rounding error."""
    if is_traced(discount):
        return LEAST_CAPACITY
    return min(2 + math.ceil(37 / (1 - float(discount))), limits.ROUNDS)


def best_exploration(game: QuadraticGame) -> Array:
    """The best exploration length against a myopic agent, in time linear in the horizon."""
    family, at = game.family, game.positions
    play = myopic_play(family.stage)
    by_estimate = clean_matmul(play[:, at.principal_actions], family.offset[:, 1:])
    cost = game.costs[PRINCIPAL]
    change = _change_in_cost(
        measurement_of(game, family.loading),
        clean_matmul(by_estimate.T, cost, by_estimate),
        clean_matmul(play[:, at.types].T, cost, by_estimate),
        game.principal_discount,
        game.clock,
    )
    return 1 + (change <= change.min() * (1 - 1e-14)).argmax()


@compiled(tiny=lambda measurement, *_: measurement.is_tiny)
def _change_in_cost(
    measurement: Measurement, square: Array, cross: Array, discount: Array, clock: Clock
) -> Array:
    """What committing after each round adds to the cost of never learning.

    Publishing an estimate z of covariance Z adds `zᵀ·square·z + 2θᵀ·cross·z` to each later round,
    and n rounds later Cov(θ, z) = persistenceⁿ·Z. One pass finds each Z; a second sums the rounds.
    """
    persistence = measurement.persistence

    def learn(carried: Tree, t: Array, _: None) -> Tree:
        root, spread, weight = carried
        root, gain, innovation_root = kalman_step(root, *measurement[1:])
        news = matmul(gain, innovation_root)
        spread = persistence[:, None] * spread * persistence + matmul(news, news.T)
        scored = t >= clock.history
        terms = ((square * spread).sum(), 2 * (cross * spread).sum(axis=1), scored * weight)
        return (root, spread, jnp.where(scored, weight * discount, weight)), terms

    def commit(later: Tree, t: Array, terms: Tree) -> Tree:
        (mass, decayed), (own, shared, weight) = later, terms
        change = own * mass + (shared * decayed).sum()
        return (weight + mass, weight + persistence * decayed), change

    start = (measurement.root, np.zeros(square.shape), np.float64(1))
    _, terms = over_rounds(learn, start, None, clock)
    nothing = (np.float64(0), np.zeros(len(square)))
    return over_rounds(commit, nothing, terms, clock, reverse=True)[1]
