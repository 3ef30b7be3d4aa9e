"""The state of a conditionally quadratic game, and the agent whose action is affine in it.

The *mode* is the value of every yes/no condition, now and in each round of notice. The state is
s = (1, d, g, k, r): the type's gap d from its mean path, the Gaussian conditions' queues g, the
stocks k and the rule's memory r.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from inducement.model.conditions import Chance, Conditions, Stationary
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.players import View
from inducement.model.quadratic.conditional import myopic_conditions
from inducement.model.quadratic.linear import AffineAgent, Pose
from inducement.model.round import World, world_of
from inducement.numerics.arrays import Array, Tree, beside, pytree, with_one
from inducement.numerics.programs import compiled, entry_at
from inducement.numerics.risk import equivalent_if_finite
from inducement.numerics.small import apply, diagonal, solve_definite


def queue_places(conditions: Conditions, kind: type) -> Array:
    """Where the queues of one kind of condition lie in `View.upcoming`."""
    queues = conditions.apart(np.arange(conditions.queue_length))
    return np.array([i for each, own in queues if isinstance(each, kind) for i in own], int)


def mode_of(game: Game, view: View) -> Array:
    """The number whose binary digits are the yes/no conditions' queues, lowest digit first."""
    places = queue_places(game.conditions, Chance)
    return (view.upcoming[places] * 2 ** np.arange(len(places))).sum().astype(np.int32)


def state_of(game: Game, view: View) -> Array:
    """The state s, from what the agent sees."""
    gap = game.types.mean_path.gap(view.type, view.t)
    queues = view.upcoming[queue_places(game.conditions, Stationary)]
    return beside(with_one(gap), queues, view.stocks, ravel_pytree(view.principal_state)[0])


@pytree
class ConditionalAgent(AffineAgent):
    """Plays the myopic action, of the true type or a posed one, plus `pushes[t, mode]·s`.

    Without pushes, this agent can face any rule.
    """

    world: World
    pose: Pose | None = None
    pushes: Array | None = None

    @property
    def game(self) -> Game:
        return self.world.game

    def act(self, state: Tree, view: View, key: Array) -> Array:
        shown = view._replace(type=self.shown(view.type, view.t), principal_state=())
        action = _myopic_action(self.world, shown)
        if self.pushes is None:
            return action
        push = entry_at(entry_at(self.pushes, view.t), mode_of(self.game, view))
        return action + apply(push, state_of(self.game, view))


def conditional_myopic(game: Game, pose: Pose | None = None) -> ConditionalAgent:
    """The myopic agent. Raises `NoSolutionError` if the game's contract leaves no best action."""
    game.offers  # noqa: B018  It raises if the game states no contract.
    myopic_conditions(game)
    return ConditionalAgent(world_of(game), pose)


@compiled()
def _myopic_action(world: World, view: View) -> Array:
    """`v = −H⁻¹·g`, where the agent's cost is `gᵀ·v + vᵀ·H·v/2` plus a constant.

    Noise adds only to the constant, unless the agent dislikes risk. The action is NaN if H is not
    positive definite.
    """
    game, actions = world.game, len(world.game.names.agent_actions)
    shocks = 0 if game.risk_aversion is None else len(world.noise_root)

    def cost(inputs: Array) -> Array:
        action = inputs[:actions]
        noise = apply(world.noise_root, inputs[actions:]) if shocks else 0.0
        return world.settle(view, action, world.mean_signal(view, action) + noise).costs[AGENT]

    count, gradient = actions + shocks, jax.jacfwd(cost)
    # H is the same everywhere, but at zero JAX finds NaN for that of x^p if the parameter p is 1.
    curvature = jax.jacfwd(gradient)(np.sqrt(np.arange(count) + np.pi))
    pull = gradient(np.zeros(count))[:, None]
    if shocks:
        form = jnp.block([[np.zeros((1, 1)), pull.T], [pull, curvature]]) / 2
        form = equivalent_if_finite(form, shocks, game.risk_aversion)
        curvature, pull = form[1:, 1:], form[1:, :1]
    action, convex = solve_definite(curvature, -pull, diagonal(curvature))
    return jnp.where(convex, action[:, 0], np.nan)
