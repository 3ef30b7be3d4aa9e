"""The family of strategies in which a search looks for the best manipulation."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from inducement.model.names import AGENT
from inducement.model.players import Agent, Observation, Principal, View
from inducement.model.quadratic.contracts import ContractFamily
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import LinearAgent
from inducement.model.quadratic.reading import ModelReading
from inducement.model.quadratic.stage import Stage
from inducement.numerics.arrays import Array, beside, padded, pytree, with_one
from inducement.numerics.programs import entry_at
from inducement.numerics.small import apply, quadratic, sandwich
from inducement.numerics.steps import Moments, quadratic_variance

_DEMANDS = (0.0, 0.25, 0.75)
"""How many stakes better than his own type's contract he may insist on."""


class Units(NamedTuple):
    """Scales that make the weights of every game about the same size."""

    type_sd: Array
    push: Array
    """For each action, the push that costs him `stake`."""
    stake: Array
    """How much a typical change in the estimate changes his cost in one round."""


@pytree
class Manipulator(Agent):
    """Plays the myopic action plus a push, which is `weights·features`.

    The features are 1, his type, how far the published estimate is from his type and the size of
    that gap, how far his mean reading so far is from his type, and whether the contract is too poor
    for him. So he can pose as any mixture of his own type and another, and reward or punish a
    contract. His state is the sum of his readings.
    """

    game: QuadraticGame
    stage: Stage | None
    family: ContractFamily
    reading: ModelReading
    units: Units
    weights: Array
    """Indexed by action and feature, and first by round if they vary."""

    def start(self, key: Array) -> Array:
        return np.zeros(len(self.units.type_sd))

    def act(self, state: Array, view: View, key: Array) -> Array:
        sd, deviation = self.units.type_sd, view.type - self.game.mean_type(view.t)
        gap, shown = (view.contract.estimate - view.type) / sd, state / (view.t + 1)
        features = beside(
            with_one(deviation / sd),
            gap,
            jnp.abs(gap),
            (shown - deviation) / sd,
            self._shortfall(view),
        )
        weights = self.weights if self.weights.ndim == 2 else entry_at(self.weights, view.t)
        push = self.units.push * apply(weights, features)
        return LinearAgent(self.game, self.stage).act((), view, key) + push

    def _shortfall(self, view: View) -> Array:
        """For each demand, from 0 if the contract meets it to 1 if it falls well short."""
        stage, known = self.family.stage, with_one(view.type)
        cost = quadratic(
            sandwich(stage.myopic.T, stage.costs[AGENT]), beside(known, view.contract.offset)
        )
        loss = (cost - quadratic(self.family.known_costs[AGENT], known)) / self.units.stake
        return jnp.stack([jnp.clip(8 * (loss + demand), 0, 1) for demand in _DEMANDS])

    def update(self, state: Array, observation: Observation, key: Array) -> Array:
        return state + self.reading.gap(observation)


def myopic_manipulator(game: QuadraticGame, principal: Principal) -> Manipulator:
    """The member of the family whose weights are all zero."""
    weights = np.zeros(
        (len(game.names.agent_actions), 1 + 4 * len(game.names.types) + len(_DEMANDS))
    )
    reading = (game.family, game.reading)
    return Manipulator(game, principal.constant_stage(), *reading, _units(game), weights)


def _units(game: QuadraticGame) -> Units:
    family, mean, stage = game.family, game.prior.mean, game.family.stage
    variance = game.types.spread(game.clock.rounds).diagonal()
    blur = sandwich(game.reading.matrix, game.noise_covariance).diagonal()
    variance = np.where(variance > 0, variance, np.where(blur > 0, blur, 1.0))
    by_estimate = family.offset[:, 1:]
    types = padded(np.diag(variance), 1, len(by_estimate))
    offsets = padded(sandwich(by_estimate, np.diag(variance)), 1 + len(mean))
    centre, form = beside(with_one(mean), family.offers.at(mean).offset), stage.costs[AGENT]
    both, alone = (
        quadratic_variance(form, Moments(centre, covariance).mapped(stage.myopic))
        for covariance in (types + offsets, types)
    )
    stake = np.sqrt(both - alone if both - alone > 1e-12 * both else both or 1.0)
    return Units(np.sqrt(variance), np.sqrt(stake / stage.curvature.diagonal()), stake)
