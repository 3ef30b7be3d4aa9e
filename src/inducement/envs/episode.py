"""What both environments share: an episode is one agent's game, and a step is a scored round."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import gymnasium
import numpy as np

from inducement.model.game import Game
from inducement.model.round import Played, world_of
from inducement.model.undefined import refusing_undefined
from inducement.numerics.arrays import Array
from inducement.spec.errors import InputError


class Episodes(gymnasium.Env, ABC):
    """The reward is minus the player's cost. `reset` plays any rounds of history.

    The step in which the agent leaves is the last. Its reward is minus the player's outside cost,
    summed over that round and all that remain.
    """

    _seat: ClassVar[int]
    """The learner's place in a vector of costs."""

    def __init__(
        self, game: Game, ends: tuple[Array, Array], observed: int, render_mode: str | None
    ) -> None:
        if render_mode is not None:
            raise InputError(
                f"render_mode: there is nothing to draw, so give None, not {render_mode!r}."
            )
        self.game, self._world, self._t = game, world_of(game), game.clock.rounds
        self.action_space = gymnasium.spaces.Box(*ends, dtype=np.float64)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1 + observed,), np.float64)

    @abstractmethod
    def _begin(self) -> None:
        """Set up the players for the first round."""

    @abstractmethod
    def _play(self, action: Array | None, shocks: Array) -> Played:
        """Play a round, of history if there is no action. `is_worked` says if the agent stayed."""

    @abstractmethod
    def _seen(self) -> Array:
        """The observation, after the share of rounds played."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._t = 0
        shocks = self.np_random.normal(size=self._world.shocks_at_start)
        self._situation = self._world.first_situation(shocks)
        self._begin()
        while self._t < self.game.clock.history:
            self._advance(None)
        return self._observation(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        self._require_running()
        action, (size,) = np.asarray(action, float).ravel(), self.action_space.shape or ()
        if len(action) != size or not np.isfinite(action).all():
            raise InputError(f"an action must be {size} finite number(s), not {action.tolist()}.")
        played = self._advance(action)
        if played.is_worked is not None and not played.is_worked:
            reward = -self._outside_costs(played)
            return self._observation(), reward, True, False, {"round": {}, "left": True}
        variables = dict(zip(self.game.names.variables, played.recorded.tolist(), strict=False))
        info = {"round": variables} | ({"left": False} if self.game.leaves_any_round else {})
        over, reward = self._t == self.game.clock.rounds, -float(played.costs[self._seat])
        is_cut_short = over and self.game.is_endless
        return self._observation(), reward, over and not is_cut_short, is_cut_short, info

    def _outside_costs(self, played: Played) -> float:
        """Of all the remaining rounds, in which only the type and the conditions move."""
        total, world, stocks = 0.0, self._world, self._situation.stocks
        while self._t < self.game.clock.rounds:
            view = world.view(np.int64(self._t), self._situation, played.contract, ())
            with refusing_undefined(f"in round {self._t + 1 - self.game.clock.history}"):
                total += float(world.absent_costs(view)[self._seat])
            shocks = self.np_random.normal(size=world.shocks_per_round)
            self._situation = world.moved(self._situation, played, shocks)._replace(stocks=stocks)
            self._t += 1
        return total

    def _require_running(self) -> None:
        if self._t == self.game.clock.rounds:
            raise InputError("no episode is in progress. Call reset first.")

    def _advance(self, action: Array | None) -> Played:
        shocks = self.np_random.normal(size=self._world.shocks_per_round)
        played = self._play(action, shocks)
        if played.is_worked is not None and not played.is_worked:
            return played
        with refusing_undefined(f"in round {self._t + 1 - self.game.clock.history}"):
            if not np.isfinite(played.costs).all():
                view = self._world.view(self._t, self._situation, played.contract, ())
                self._world.resolve(view, played.variables.agent_actions, shocks)
            self._situation = self._world.moved(self._situation, played, shocks)
        self._t += 1
        return played

    def _observation(self) -> Array:
        played = (self._t - self.game.clock.history) / self.game.horizon
        return np.hstack([0.0 if self.game.is_endless else played, self._seen()])
