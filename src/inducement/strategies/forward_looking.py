"""The agent who plans ahead."""

from inducement.engine.backward import best_response
from inducement.model.game import Game
from inducement.model.linear import LinearRule
from inducement.model.protocol import Agent, Principal, Strategy
from inducement.numerics.arrays import Array
from inducement.spec.errors import NoSolutionError
from inducement.spec.kinds import ForwardLookingSettings


class ForwardLooking(ForwardLookingSettings, Strategy):
    """Minimises the sum of his costs, with round t weighted by `discount`^(t−1)."""

    def patience(self) -> Array:
        return self.discount

    def build(self, game: Game, principal: Principal) -> Agent:
        if not isinstance(principal, LinearRule):
            raise NoSolutionError("an exact best response needs a linear rule.")
        return best_response(principal, self.discount)
