"""The family of feedbacks: the myopic action plus a push that is linear in a few features."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.game import Game
from inducement.model.players import Agent, Decision, Observation, Principal, View
from inducement.model.round import RoundBurden
from inducement.model.round_burden import round_burden
from inducement.numerics.arrays import Array, beside, pytree, with_one
from inducement.numerics.programs import entry_at
from inducement.numerics.small import apply

_DEMANDS = (0.0, 0.25, 0.75)
"""How many stakes better than the true type's contract the agent may insist on."""


class Units(NamedTuple):
    """Scales that make the weights of every game about the same size."""

    type_sd: Array
    push: Array
    """For each action, a push that costs the agent about `stake`."""
    stake: Array
    """How much a typical change in the estimate changes the agent's cost in one round."""


class BasePlay(ABC):
    """What a feedback is added to. Subclasses are pytrees."""

    @property
    @abstractmethod
    def basics(self) -> GameBasics:
        """The game."""

    @abstractmethod
    def action_and_loss(self, view: View) -> tuple[Array, Array]:
        """The myopic action, and its expected cost less that under the true type's contract."""

    @abstractmethod
    def reading(self, observation: Observation) -> Array:
        """What a round says of the type, as a gap from its mean path; zero if that is unknown."""


@pytree
class Manipulator(Agent):
    """Plays the myopic action plus a push, which is `weights·features`.

    The features are 1, the type, how far the published estimate is from the type and the size of
    that gap, how far the mean reading so far is from the type, and whether the contract falls short
    of each demand. So the agent can pose as a mixture of types, and reward or punish a contract.
    The state is the sum of the readings. Where the agent may leave, a last row of weights gives
    what the later rounds are taken to cost beyond the outside cost, in stakes.
    """

    myopic: BasePlay
    units: Units
    weights: Array
    """Indexed by action and feature, and first by round if they vary."""
    leaving: tuple[Game, RoundBurden] | None

    def start(self, key: Array) -> Array:
        return np.zeros(len(self.units.type_sd))

    def act(self, state: Array, view: View, key: Array) -> Array:
        return self.decide(state, view, key).action

    def decide(self, state: Array, view: View, key: Array) -> Decision:
        game, sd = self.myopic.basics, self.units.type_sd
        deviation = view.type - game.mean_type(view.t)
        gap, shown = (view.contract.estimate - view.type) / sd, state / (view.t + 1)
        action, loss = self.myopic.action_and_loss(view)
        shortfalls = [jnp.clip(8 * (loss / self.units.stake + each), 0, 1) for each in _DEMANDS]
        features = beside(
            with_one(deviation / sd),
            gap,
            jnp.abs(gap),
            (shown - deviation) / sd,
            jnp.stack(shortfalls),
        )
        weights = self.weights if self.weights.ndim == 2 else entry_at(self.weights, view.t)
        pushes = (view.t >= game.clock.history) * apply(weights, features)
        action = action + self.units.push * pushes[: len(action)]
        if self.leaving is None:
            return Decision(action)
        stake = jnp.where(self.units.stake < np.inf, self.units.stake, 0.0)
        return self.leaving[1].decision(self.leaving[0], view, action, stake * pushes[-1])

    def update(self, state: Array, observation: Observation, key: Array) -> Array:
        return state + self.myopic.reading(observation)


def untuned(game: Game, principal: Principal, myopic: BasePlay, units: Units) -> Manipulator:
    """The member of the family whose weights are all zero."""
    features = 1 + 4 * len(units.type_sd) + len(_DEMANDS)
    burden = round_burden(game, principal)
    weights = np.zeros((len(units.push) + game.leaves_any_round, features))
    return Manipulator(myopic, units, weights, (game, burden) if burden else None)
