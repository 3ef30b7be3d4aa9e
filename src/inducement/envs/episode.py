"""What both environments share: an episode is one agent's game, and a step is a scored round."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium
import numpy as np

from inducement.model.game import Game
from inducement.model.round import world_of
from inducement.numerics.arrays import Array
from inducement.spec.errors import InputError

_ACTION_RANGE = 10
"""In units of an action's typical size. The bounds guide a learner; no action is clipped."""


class Episodes(gymnasium.Env, ABC):
    """The reward is minus the player's cost. `reset` plays any rounds of history."""

    def __init__(
        self, game: Game, centre: Array, scale: Array, observed: int, render_mode: str | None
    ) -> None:
        if render_mode is not None:
            raise InputError(
                f"render_mode: there is nothing to draw, so give None, not {render_mode!r}."
            )
        self.game, self._world, self._t = game, world_of(game), game.clock.rounds
        reach = _ACTION_RANGE * scale
        self.action_space = gymnasium.spaces.Box(centre - reach, centre + reach, dtype=np.float64)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1 + observed,), np.float64)

    @abstractmethod
    def _begin(self, deviation: Array) -> None:
        """Set up the first round for a type this far from the prior mean."""

    @abstractmethod
    def _play(self, action: Array | None, shocks: Array) -> tuple[Array, Array]:
        """Play a round, of history if there is no action. Returns the player's cost, and x."""

    @abstractmethod
    def _seen(self) -> Array:
        """The observation, after the share of rounds played."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._t = 0
        draws = self.np_random.normal(size=len(self.game.names.types))
        self._begin(self._world.first_deviation(draws))
        while self._t < self.game.clock.history:
            self._advance(None)
        return self._observation(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        self._require_running()
        action, (size,) = np.asarray(action, float).ravel(), self.action_space.shape or ()
        if len(action) != size or not np.isfinite(action).all():
            raise InputError(f"an action must be {size} finite number(s), not {action.tolist()}.")
        cost, x = self._advance(action)
        variables = dict(zip(self.game.names.variables, x[1:].tolist(), strict=True))
        over = self._t == self.game.clock.rounds
        return self._observation(), -float(cost), over, False, {"round": variables}

    def _require_running(self) -> None:
        if self._t == self.game.clock.rounds:
            raise InputError("no episode is in progress. Call reset first.")

    def _advance(self, action: Array | None) -> tuple[Array, Array]:
        played = self._play(action, self.np_random.normal(size=self._world.shocks_per_round))
        self._t += 1
        return played

    def _observation(self) -> Array:
        return np.hstack([(self._t - self.game.clock.history) / self.game.horizon, self._seen()])
