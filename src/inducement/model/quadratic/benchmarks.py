"""The costs that play is measured against: with the type known, and at the team optimum."""

import numpy as np

from inducement.model.names import PRINCIPAL
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.one_round import team_optimum
from inducement.numerics.arrays import Array, above, beside, is_traced, namespace, padded
from inducement.numerics.small import without_rounding
from inducement.numerics.steps import Moments, discounted_moment


def type_moment(game: QuadraticForm, discount: Array) -> Array:
    """E[(1, θ)(1, θ)ᵀ], averaged over the scored rounds with weights that follow `discount`."""
    xp, types = namespace(game.persistence), len(game.names.types)
    # The state is (1, t, θ less its mean path), which moves by the same map in every round.
    start = Moments(
        beside(np.array([1.0, 0.0]), game.population.mean - game.prior.mean),
        padded(game.population.covariance, before=2),
    )
    counting = padded(np.array([[1.0, 0.0], [1.0, 1.0]]), after=types)
    transition = counting + padded(xp.diag(game.persistence), before=2)
    drift = padded(game.drift_covariance, before=2)
    total = discounted_moment(
        start.second, transition, drift, discount, game.clock.history, game.horizon
    )
    path = beside(game.prior.mean[:, None], game.trend[:, None], np.eye(types))
    lift = above(np.eye(1, types + 2), path)
    return lift @ total @ lift.T / total[0, 0]


def _expected(forms: Array, moment: Array) -> Array:
    """`E[xᵀ·form·x] = Σ form∘moment` for each form, where `moment` is E[x·xᵀ]."""
    terms = forms * moment
    return without_rounding(terms.sum(axis=(-2, -1)), abs(terms).sum(axis=(-2, -1)))


def mean_known_costs(game: QuadraticForm, forms: Array) -> Array:
    """Each cost's mean per round under the contract for the true type and myopic play.

    `forms` gives each cost in (1, θ). Only the principal's is weighted by a discount, unless the
    game has no last round.
    """
    discount = game.principal_discount
    if game.is_endless:
        return _expected(forms, type_moment(game, discount))
    even = type_moment(game, 1.0)
    discounted = even if not is_traced(discount) and discount == 1 else type_moment(game, discount)
    return beside(_expected(forms[:1], discounted), _expected(forms[1:], even))


def first_best(game: QuadraticForm) -> Array:
    """The principal's mean cost per round at the team optimum; -inf if that is unbounded."""
    team, cost, signals = team_optimum(game), game.costs[PRINCIPAL], game.positions.signals
    moment = team.value @ type_moment(game, game.principal_discount) @ team.value.T
    value = _expected(cost, moment) + (cost[signals, signals] * game.noise_covariance).sum()
    return namespace(value).where(team.exists, value, -np.inf)
