"""Exact passes from the last round to the first: the best response, and cost by type."""

import jax.numpy as jnp
import numpy as np

from inducement.model.names import AGENT
from inducement.model.quadratic.linear import AffineAgent, LinearRule
from inducement.numerics.arrays import Array, Tree, beside, required
from inducement.numerics.programs import compiled, over_rounds
from inducement.numerics.small import matmul, sandwich
from inducement.numerics.steps import riccati_step
from inducement.solvers.exact.dynamics import Dynamics, dynamics_of, is_tiny, play_of
from inducement.spec.errors import UnboundedGainError


def best_response(rule: LinearRule | Dynamics, discount: Array) -> AffineAgent:
    """The strategy that minimises the agent's discounted cost, among all strategies.

    Raises `UnboundedGainError` if there is none.
    """
    dynamics = dynamics_of(rule)
    pushes, convex = riccati_pass(dynamics, discount)
    message = "the agent's gain is unbounded: planning ahead lowers the agent's cost without end."
    return dynamics.agent_with(required(convex, pushes, message, UnboundedGainError))


@compiled(tiny=is_tiny)
def riccati_pass(rule: LinearRule | Dynamics, discount: Array) -> tuple[Array, Array]:
    """Solve `V_t(s, mode) = min_p cost + discount·E V_{t+1}(s', next mode)` backwards.

    The push p is the action less the myopic one, so it adds only its square to the round's cost.
    Each V is a form in s, up to a constant that is left out. Returns the gain matrices
    `[rounds, modes, actions, state]` with p = gain·s, and whether every step has one minimum.
    """
    dynamics = dynamics_of(rule)
    clock, modes = dynamics.game.clock, dynamics.modes

    def step(carried: Tree, t: Array, entry: Tree) -> Tree:
        (futures, all_convex), scored = carried, t >= clock.history

        def in_mode(mode: Array, future: Array) -> tuple:
            now = dynamics.round(t, entry, mode)
            core = matmul(now.stage.myopic, now.facing)
            value, push, convex = riccati_step(
                discount * future,
                sandwich(core.T, now.stage.costs[AGENT]),
                now.stage.curvature,
                now.transition(core),
                now.control,
            )
            return value, jnp.where(scored, push, 0.0), now.stage.convex & (convex | ~scored)

        values, pushes, convex = modes.map(in_mode, modes.expected_next(futures))
        return (values, all_convex & modes.stacked(convex).all()), modes.stacked(pushes)

    start = (modes.filled(np.zeros((dynamics.size,) * 2)), np.True_)
    (_, convex), pushes = over_rounds(step, start, dynamics.schedule, clock, reverse=True)
    return pushes, convex


@compiled(tiny=is_tiny)
def cost_by_type(rule: LinearRule | Dynamics, agent: AffineAgent) -> Array:
    """The agent's expected cost per round given the first type θ, as a form in (1, θ − its mean).

    It sums `V_t(s, mode) = cost + E V_{t+1}(s', next mode)` backwards, then averages over all else
    that is random in the first round. The mean is that of the population.
    """
    dynamics = dynamics_of(rule)
    game, modes, size = dynamics.game, dynamics.modes, dynamics.size
    corner = np.outer(*[np.eye(size)[0]] * 2)

    def step(futures: Tree, t: Array, entry: Tree) -> Tree:
        def in_mode(mode: Array, future: Array) -> tuple:
            now = dynamics.round(t, entry[0], mode)
            core = play_of(agent, now, t, entry[1], mode)
            cost = (t >= game.clock.history) * sandwich(core.T, now.stage.costs[AGENT])
            noise = (future * now.noise).sum() * corner
            return (cost + sandwich(now.transition(core).T, future) + noise,)

        return modes.map(in_mode, modes.expected_next(futures))[0], None

    start, schedule = modes.filled(np.zeros((size, size))), (dynamics.schedule, agent.pushes)
    values, _ = over_rounds(step, start, schedule, game.clock, reverse=True)
    value, first = modes.mean(modes.first_chances, values), dynamics.first_state()
    types = game.positions.types
    value += (value * first.covariance)[types.stop :, types.stop :].sum() * corner
    lift = beside(first.mean[:, None], np.eye(size)[:, types])
    return sandwich(lift.T, value) / game.horizon
