"""The agent who plans ahead."""

from typing import ClassVar

from inducement.model.game import Game
from inducement.model.players import Agent, Principal
from inducement.model.protocol import Strategy
from inducement.numerics.arrays import Array
from inducement.solvers.choice import best_response
from inducement.spec.kinds import ForwardLookingSettings


class ForwardLooking(ForwardLookingSettings, Strategy, kind="forward-looking"):
    """Minimises the sum of the agent's costs, with round t weighted by `discount`^(t−1).

    The play is the best response that the most accurate solver for the game and rule can find.
    """

    plans_ahead: ClassVar[bool] = True

    def patience(self) -> Array:
        return self.discount

    def build(self, game: Game, principal: Principal) -> Agent:
        return best_response(game, principal, self.discount)
