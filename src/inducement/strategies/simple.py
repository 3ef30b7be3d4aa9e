"""Strategies that need no plan, and so can face any rule."""

from typing import ClassVar

import numpy as np

from inducement.model.game import Game
from inducement.model.myopic import myopic_agent
from inducement.model.players import Agent, Principal
from inducement.model.protocol import Strategy
from inducement.model.quadratic.linear import Pose
from inducement.numerics.arrays import namespace
from inducement.spec.checking import require_known
from inducement.spec.kinds import MimicSettings


class Myopic(Strategy, kind="myopic"):
    """Minimises each round's expected cost."""

    is_myopic: ClassVar[bool] = True

    def build(self, game: Game, principal: Principal) -> Agent:
        return myopic_agent(game, principal)


class Mimic(MimicSettings, Strategy, kind="mimic"):
    """Through round `until`, takes the myopic action of the type `pose_as`; then plays myopically.

    A type left out of `pose_as` is posed at its prior mean. `until` defaults to the end of the
    rule's exploration, or else of the game.
    """

    def build(self, game: Game, principal: Principal) -> Agent:
        return myopic_agent(game, principal, self.pose(game, principal))

    def pose(self, game: Game, principal: Principal) -> Pose:
        """The type that is shown in each round."""
        types = game.names.types
        require_known("pose_as", self.pose_as, types, "a type")
        start = [self.pose_as.get(name, game.prior.mean[i]) for i, name in enumerate(types)]
        trend = game.trend * np.array([name not in self.pose_as for name in types])
        until = principal.exploration() if self.until is None else game.clock.history + self.until
        until = game.clock.rounds if until is None else until
        pose = Pose(namespace(start).asarray(start, dtype=float), trend, until)
        if any(grows := game.types.mean_path.is_lognormal):
            return pose._replace(trend=trend * ~np.array(grows), growth=trend * np.array(grows))
        return pose
