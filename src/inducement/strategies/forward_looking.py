"""The agent who plans ahead."""

from inducement.solvers.exact.backward import best_response
from inducement.model.game import Game
from inducement.model.quadratic.linear import LinearRule
from inducement.model.players import Agent
from inducement.model.players import Principal
from inducement.model.protocol import Strategy
from inducement.numerics.arrays import Array
from inducement.spec.kinds import ForwardLookingSettings
from inducement.solvers.search.tuning import search


class ForwardLooking(ForwardLookingSettings, Strategy):
    """Minimises the sum of his costs, with round t weighted by `discount`^(t−1).

    Against a linear rule his play is the exact best response. Against any other it is the best
    manipulation that a search finds.
    """

    def patience(self) -> Array:
        return self.discount

    def build(self, game: Game, principal: Principal) -> Agent:
        if isinstance(principal, LinearRule):
            return best_response(principal, self.discount)
        return self.searched(game, principal)

    def searched(self, game: Game, principal: Principal, seed: int = 0) -> Agent:
        """The best manipulation that a search finds, against any rule."""
        if isinstance(principal, LinearRule):
            best_response(principal, self.discount)  # Raises if his gain is unbounded.
        return search(game, principal, float(self.discount), seed)
