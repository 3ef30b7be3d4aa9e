"""What each type does and pays in one round, at the team optimum or under a contract."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from inducement.model.basics import clock_for
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.one_round import with_constant
from inducement.model.quadratic.stage import Stage
from inducement.numerics.arrays import Array, above, beside, with_one
from inducement.numerics.small import clean_matmul, without_rounding
from inducement.numerics.steps import Moments, discounted_moment
from inducement.report.formulas import CONSTANT, by_names, formula
from inducement.spec.errors import NoSolutionError


class NotFoundError(NoSolutionError):
    """What was tried failed, which does not prove that there is no answer."""


def first_scored_round(game: QuadraticGame) -> QuadraticGame:
    """The game cut down to that round. Its prior has followed the type through any history."""
    history, moves = game.clock.history, np.diag(game.persistence)
    spread = discounted_moment(game.prior.covariance, moves, game.drift_covariance, 1.0, history, 1)
    prior = Moments(game.mean_type(history), spread)
    types = dataclasses.replace(game.types, prior=prior, gaussian_prior=prior, population=prior)
    return dataclasses.replace(game, clock=clock_for(game.names, 1, 0), types=types)


@dataclass(frozen=True, eq=False, repr=False)
class Play:
    """Actions that are affine in the type. Costs are means over the game's population and noise."""

    game: QuadraticGame
    stage: Stage
    choices: Array
    """The map from (1, θ) to (1, θ, a, v)."""

    @property
    def means(self) -> Array:
        """The map from (1, θ) to the mean of (1, θ, u, v, y)."""
        return clean_matmul(self.stage.lift, self.choices)

    @property
    def forms(self) -> Array:
        """Each cost and outcome, as a form in (1, θ)."""
        return np.array([clean_matmul(self.choices.T, c, self.choices) for c in self.stage.costs])

    def expected(self, types: Moments) -> Array:
        """Each cost and outcome, for types with these moments."""
        terms = self.forms * with_constant(types).second
        return without_rounding(terms.sum(axis=(1, 2)), abs(terms).sum(axis=(1, 2)))

    @property
    def principal_cost(self) -> float:
        return float(self.expected(self.game.population)[PRINCIPAL])

    @property
    def agent_cost(self) -> float:
        return float(self.expected(self.game.population)[AGENT])

    @property
    def actions(self) -> dict[str, dict[str, float]]:
        """Both players' mean actions, as coefficients of "1" and of each type."""
        names, at = self.game.names, self.game.positions
        rows = self.means[at.types.stop : at.signals.start]
        actions = names.principal_actions + names.agent_actions
        return by_names(rows, actions, (CONSTANT, *names.types))

    def costs(self, types: Moments) -> dict[str, float]:
        """Both costs and each outcome, by name."""
        names = ("principal_cost", "agent_cost", *self.game.names.outcomes)
        return dict(zip(names, self.expected(types).tolist(), strict=True))

    def record(self) -> dict[str, Any]:
        """The play as it appears in JSON."""
        return {"actions": self.actions, **self.costs(self.game.population)}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.record()})"


@dataclass(frozen=True, eq=False, repr=False)
class Offer(Play):
    """A contract `u = offset + slope·y`, with the myopic agent's response to it."""

    @property
    def _offsets(self) -> Array:
        return self.choices[self.game.positions.principal_actions]

    @property
    def offset(self) -> dict[str, float]:
        """By her action. If the contract depends on the type, this is for the mean type."""
        values = clean_matmul(self._offsets, with_one(self.game.population.mean)) + 0.0
        return dict(zip(self.game.names.principal_actions, values.tolist(), strict=True))

    @property
    def slope(self) -> dict[str, dict[str, float]]:
        """By her action and then by signal."""
        names = self.game.names
        return by_names(self.stage.slope, names.principal_actions, names.signals)

    @property
    def contract(self) -> dict[str, str]:
        """A formula for each of her actions, as `[principal.contract]` takes it."""
        names = self.game.names
        terms = (CONSTANT, *names.types, *names.signals)
        rows = by_names(beside(self._offsets, self.stage.slope), names.principal_actions, terms)
        return {action: formula(row) for action, row in rows.items()}

    @property
    def response(self) -> dict[str, str]:
        """A formula in the types for each of his actions."""
        actions = self.actions
        return {name: formula(actions[name]) for name in self.game.names.agent_actions}

    def record(self) -> dict[str, Any]:
        terms = {"offset": self.offset, "slope": self.slope}
        return terms | {"contract": self.contract, "response": self.response} | super().record()


def offer(game: QuadraticGame, stage: Stage, offset: Array) -> Offer:
    """The contract whose offset is `offset·(1, θ)`, or `offset` itself if that is a vector."""
    types = np.eye(game.positions.types.stop)
    by_type = offset if offset.ndim == 2 else np.outer(offset, types[0])
    return Offer(game, stage, clean_matmul(stage.myopic, above(types, by_type)))


def extra_cost(blind: Offer, informed: Offer) -> float:
    """What she pays for not knowing the type, if both contracts treat the mean type alike.

    Only the spread of types then counts, so a large mean costs no precision.
    """
    first, second = (
        each.forms[PRINCIPAL, 1:, 1:] * each.game.population.covariance
        for each in (blind, informed)
    )
    return float(without_rounding((first - second).sum(), (abs(first) + abs(second)).sum()))
