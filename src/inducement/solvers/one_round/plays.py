"""What each type does and pays in one round, at the team optimum or under a contract.

θ is the type, u the principal's action, v the agent's and y the signal. A contract is
`u = a + slope·y`, and a is its offset.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np

from inducement.model.basics import clock_for
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.one_round import with_constant
from inducement.model.quadratic.stage import Stage
from inducement.model.type_process import normal_types
from inducement.numerics.arrays import Array, above
from inducement.numerics.small import clean_matmul, without_rounding
from inducement.numerics.steps import Moments, discounted_moment


def first_scored_round(game: QuadraticGame) -> QuadraticGame:
    """The game cut down to that round. Its prior has followed the type through any history."""
    history, moves = game.clock.history, np.diag(game.persistence)
    spread = discounted_moment(game.prior.covariance, moves, game.drift_covariance, 1.0, history, 1)
    prior = Moments(game.mean_type(history), spread)
    types = normal_types(prior, game.persistence, game.drift_covariance, game.trend)
    return dataclasses.replace(game, clock=clock_for(game.names, 1, 0), types=types)


def one_type(theta: Array) -> Moments:
    """The moments of a population in which everyone has this type."""
    return Moments(theta, np.zeros((len(theta),) * 2))


@dataclass(frozen=True, eq=False, repr=False)
class OneRoundPlay:
    """Actions that are affine in the type. Costs are means over the game's population and noise."""

    game: QuadraticGame
    stage: Stage
    choices: Array
    """The map from (1, θ) to (1, θ, a, v)."""

    @property
    def offsets(self) -> Array:
        """`[principal's actions, 1 + types]`: the map from (1, θ) to a."""
        return self.choices[self.game.positions.principal_actions]

    @property
    def means(self) -> Array:
        """The map from (1, θ) to the mean of (1, θ, u, v, y)."""
        return clean_matmul(self.stage.lift, self.choices)

    @property
    def forms(self) -> Array:
        """`[costs, 1 + types, 1 + types]`: each cost and outcome, as a form in (1, θ)."""
        return np.array([clean_matmul(self.choices.T, c, self.choices) for c in self.stage.costs])

    def expected(self, types: Moments) -> Array:
        """`tr(forms[i]·E[(1, θ)(1, θ)ᵀ])` for each cost i, over types with these moments."""
        terms = self.forms * with_constant(types).second
        return without_rounding(terms.sum(axis=(1, 2)), abs(terms).sum(axis=(1, 2)))

    def costs(self, types: Moments) -> dict[str, float]:
        """`expected`, by name."""
        return dict(zip(self.game.names.costs, self.expected(types).tolist(), strict=True))

    @property
    def principal_cost(self) -> float:
        return float(self.expected(self.game.population)[PRINCIPAL])

    @property
    def agent_cost(self) -> float:
        return float(self.expected(self.game.population)[AGENT])


def under_contract(game: QuadraticGame, stage: Stage, offset: Array) -> OneRoundPlay:
    """Myopic play under the stage's slope and `a = offset·(1, θ)`, or `a = offset` for a vector."""
    types = np.eye(game.positions.types.stop)
    by_type = offset if offset.ndim == 2 else np.outer(offset, types[0])
    return OneRoundPlay(game, stage, clean_matmul(stage.myopic, above(types, by_type)))


def information_rent(mean_feedback: OneRoundPlay, known_type: OneRoundPlay) -> float:
    """What the principal pays for not knowing the type: `tr((F − K)·Cov θ)`.

    F and K are the θθ blocks of the principal's cost under the two contracts. These treat the mean
    type alike, so the other blocks cancel, and a large mean costs no precision.
    """
    first, second = (
        each.forms[PRINCIPAL, 1:, 1:] * each.game.population.covariance
        for each in (mean_feedback, known_type)
    )
    return float(without_rounding((first - second).sum(), (abs(first) + abs(second)).sum()))
