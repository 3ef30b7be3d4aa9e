"""Agents who plan ahead, each alone or as one group."""

from typing import ClassVar

from inducement.model.game import Game
from inducement.model.players import Agent, Principal
from inducement.model.protocol import Strategy
from inducement.numerics.arrays import Array
from inducement.solvers.choice import best_response
from inducement.spec.errors import InputError
from inducement.spec.kinds import ForwardLookingSettings


class ForwardLooking(ForwardLookingSettings, Strategy, kind="forward-looking"):
    """Minimises the sum of the agent's costs, with round t weighted by `discount`^(t−1).

    The play is the best response that the most accurate solver for the game and rule can find.
    In a group, it is the symmetric Markov equilibrium.
    """

    plans_ahead: ClassVar[bool] = True

    def patience(self) -> Array:
        return self.discount

    def build(self, game: Game, principal: Principal) -> Agent:
        return best_response(game, principal, self.discount)


class Colluding(ForwardLookingSettings, Strategy, kind="colluding"):
    """The whole group minimises its total cost, with round t weighted by `discount`^(t−1).

    Args:
        discount: From 0 to 1. At 0, the group colludes in each round alone.

    Example:
        >>> cartel = inducement.strategies.Colluding(discount=0.95)
        >>> result = inducement.audit("regional-benchmark", rules="regional", strategies=cartel)
        >>> result.rows[0].method
        'exact'
    """

    plans_ahead: ClassVar[bool] = True
    colludes: ClassVar[bool] = True

    def patience(self) -> Array:
        return self.discount

    def require_group(self, game: Game) -> None:
        """Refuse a game with nobody to collude with."""
        if game.peers is None:
            raise InputError("colluding needs a group. Add a [peers] table, with its `count`.")

    def build(self, game: Game, principal: Principal) -> Agent:
        self.require_group(game)
        return best_response(game, principal, self.discount, colludes=True)
