"""What each type does and pays in one round, at the team optimum or under a contract.

θ is the type, u the principal's action, v the agent's and y the signal. A contract is
`u = a + slope·y`, and a is its offset.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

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
from inducement.solvers.one_round.staying import staying_moment

_TIE = 1e-11
"""An agent who does as well as outside stays, whichever way the last digits round."""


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
    absent: Array | None = None
    """The principal's outside cost as a form in (1, θ), if costs allow for those who stay out."""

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

    @cached_property
    def burden_form(self) -> Array:
        """The agent's certainty equivalent, as a form in (1, θ)."""
        return clean_matmul(self.choices.T, self.stage.burden, self.choices)

    def _excess(self, types: Moments) -> Array:
        """The burden less the agent's outside cost. Types stay where this form is at most zero."""
        excess, outside, sizes = self.burden_form.copy(), self.game.outside_cost, abs(self.choices)
        assert outside is not None
        terms = sizes.T @ abs(self.stage.burden) @ sizes * abs(with_constant(types).second)
        excess[0, 0] -= outside + _TIE * (abs(outside) + terms.sum())
        return excess

    def staying_share(self, types: Moments | None = None, lines: int | None = None) -> float:
        """The share of these types, or of the population, who prefer this to the outside cost."""
        types = types or self.game.population
        return float(staying_moment(self._excess(types), types, lines)[0, 0].clip(0, 1))

    @property
    def is_accepted_on_average(self) -> bool:
        """Whether the mean burden is at most the agent's outside cost."""
        return bool(mean_of(self._excess(self.game.population), self.game.population) <= 0)

    def expected(self, types: Moments, lines: int | None = None) -> Array:
        """Each cost's mean. With `absent`, who stays out has both outside costs and no outcome."""
        forms = self.forms
        if self.absent is None:
            return mean_of(forms, types)
        outside = np.zeros(forms.shape)
        outside[PRINCIPAL], outside[AGENT, 0, 0] = self.absent, self.game.outside_cost
        stays = staying_moment(self._excess(types), types, lines)
        return mean_of(outside, types) + ((forms - outside) * stays).sum(axis=(1, 2))

    def mean_cost(self, lines: int | None = None) -> float:
        """The principal's, over the population."""
        return float(self.expected(self.game.population, lines)[PRINCIPAL])

    def costs(self, types: Moments) -> dict[str, float]:
        """`expected`, by name."""
        return dict(zip(self.game.names.costs, self.expected(types).tolist(), strict=True))

    def figures(self, types: Moments) -> dict[str, float]:
        """`costs`, then what risk and the outside cost add. An outcome keeps its own name."""
        costs, game, more = self.costs(types), self.game, {}
        if game.risk_aversion is not None:
            more["risk_premium"] = self._risk_premium(types)
            more["burden"] = float(mean_of(self.burden_form, types))
        if game.outside_cost is not None:
            more["quit_share"] = 1 - self.staying_share(types)
        return costs | more | costs

    @property
    def principal_cost(self) -> float:
        return self.mean_cost()

    @property
    def agent_cost(self) -> float:
        return float(self.expected(self.game.population)[AGENT])

    @property
    def burden(self) -> float:
        """The agent's certainty equivalent on taking part, averaged over the types."""
        return float(mean_of(self.burden_form, self.game.population))

    @property
    def risk_premium(self) -> float:
        """How far that exceeds the expected cost."""
        return self._risk_premium(self.game.population)

    def _risk_premium(self, types: Moments) -> float:
        return float(mean_of(self.choices.T @ self.stage.risk_premium @ self.choices, types))


def mean_of(forms: Array, types: Moments) -> Array:
    """`tr(form·E[(1, θ)(1, θ)ᵀ])` for each form, over types with these moments."""
    terms = forms * with_constant(types).second
    return without_rounding(terms.sum(axis=(-2, -1)), abs(terms).sum(axis=(-2, -1)))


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
