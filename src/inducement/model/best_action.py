"""A global search for the action with the least expected cost in one round."""

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.bounds import Bound
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.players import View
from inducement.model.round import World, world_of
from inducement.numerics.arrays import Array, pytree

_NOISE_POINTS = 128
_CANDIDATES = 33
_ZOOMS = 4


@pytree
class ActionSearch:
    world: World
    shocks: Array
    """`[points, signals]`: equally likely standard normal shocks."""

    def expected_cost(self, view: View, action: Array) -> Array:
        def cost(shocks: Array) -> Array:
            return self.world.resolve(view, action, shocks).costs[AGENT]

        return jax.vmap(cost)(self.shocks).mean()

    def best(self, view: View) -> Array:
        """Scans each action's whole range in turn, then closes in on the best point."""
        game = self.world.game
        bounds = game.bounds or [Bound()] * len(game.names.agent_actions)
        action = jnp.stack([bound.nearest(jnp.zeros(())) for bound in bounds])
        for i, bound in list(enumerate(bounds)) * len(bounds):
            trials = _whole_range(bound)
            for _ in range(1 if bound.values is not None else _ZOOMS):
                actions = jax.vmap(action.at[i].set)(trials)
                best = jax.vmap(self.expected_cost, (None, 0))(view, actions).argmin()
                action, ends = (
                    actions[best],
                    jnp.asarray(trials)[jnp.clip(best + np.r_[-1, 1], 0, len(trials) - 1)],
                )
                trials = jnp.linspace(ends[0], ends[1], 9)
        return action


def _whole_range(bound: Bound) -> Array:
    if bound.values is not None:
        return jnp.asarray(bound.values)
    if bound.lowest is not None and bound.highest is not None:
        return jnp.linspace(bound.lowest, bound.highest, _CANDIDATES)
    return jax.vmap(bound.nearest)(1e-6 * np.sinh(np.linspace(-40, 40, 4 * _CANDIDATES + 1)))


def action_search(game: Game) -> ActionSearch:
    from scipy.special import ndtri
    from scipy.stats import qmc

    points = qmc.Sobol(len(game.names.signals), scramble=False).random(_NOISE_POINTS)
    return ActionSearch(world_of(game), ndtri(points + 0.5 / _NOISE_POINTS))
