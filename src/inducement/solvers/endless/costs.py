"""Exact costs with no last round, as a function that JAX can differentiate and batch."""

from collections.abc import Callable

import numpy as np

from inducement.model.game import Game
from inducement.numerics.arrays import Array, namespace
from inducement.solvers.costs import Costs, total_weight
from inducement.solvers.endless.lengths import exact_limit
from inducement.solvers.interface import Timing


def total_regret(per_round: Array, discount: Array) -> Array:
    """The discounted sum for ever. NaN with no discount."""
    xp = namespace(per_round, discount)
    return xp.where(discount < 1, per_round / xp.where(discount < 1, 1 - discount, 1.0), np.nan)


def endless_costs(game: Game, costs_in: Callable[[Game], Costs], timing: Timing) -> Costs:
    """The limit of the costs of finite games. A figure that does not settle is NaN."""

    def figures_in(finite: Game) -> Array:
        costs = costs_in(finite)
        figures = [
            *costs._replace(regret=costs.regret / total_weight(finite))[:-1],
            *costs.outcomes,
        ]
        return namespace(figures).asarray(figures)

    own = game.principal_discount
    each = [own, own, own, timing.patience, *[own] * len(game.names.outcomes)]
    limits = exact_limit(game, figures_in, namespace(each).asarray(each, dtype=float), timing)
    principal, agent, regret, gain, *outcomes = limits
    return Costs(principal, agent, total_regret(regret, own)[()], gain, tuple(outcomes))
