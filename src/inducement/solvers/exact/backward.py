"""Exact passes from the last round to the first: the best response, and cost by type."""

import jax.numpy as jnp
import numpy as np

from inducement.model.names import AGENT
from inducement.model.quadratic.linear import LinearAgent, LinearRule
from inducement.numerics.arrays import Array, Tree, beside, required
from inducement.numerics.programs import compiled, over_rounds
from inducement.numerics.small import matmul, sandwich
from inducement.numerics.steps import riccati_step, weighted
from inducement.solvers.exact.dynamics import first_state, is_tiny, play_of, round_of, state_size
from inducement.spec.errors import UnboundedGainError


def best_response(rule: LinearRule, discount: Array) -> LinearAgent:
    """The strategy that minimises the agent's discounted cost, among all strategies.

    Raises `UnboundedGainError` if there is none.
    """
    pushes, convex = riccati_pass(rule, discount)
    message = (
        "the agent's gain is unbounded: by steering the rule he can lower his cost without end."
    )
    pushes = required(convex, pushes, message, UnboundedGainError)
    return LinearAgent(rule.game, rule.constant_stage(), pushes=pushes)


@compiled(tiny=is_tiny)
def riccati_pass(rule: LinearRule, discount: Array) -> tuple[Array, Array]:
    """His push away from the myopic action in each round and mode; whether every step is convex.

    Measured from the myopic action, a push costs only its square, with no cross term.
    """
    game, modes, size = rule.game, rule.mode_transition(), state_size(rule)

    def step(carried: Tree, t: Array, entry: Tree) -> Tree:
        (futures, all_convex), values, pushes = carried, [], []
        scored = t >= game.clock.history
        for mode in range(len(modes)):
            now = round_of(rule, t, entry, mode)
            core = matmul(now.stage.myopic, now.facing)
            value, push, convex = riccati_step(
                discount * weighted(modes[mode], futures),
                sandwich(core.T, now.stage.costs[AGENT]),
                now.stage.curvature,
                now.transition(core),
                matmul(now.listen, game.signal_by_action),
            )
            values.append(value)
            pushes.append(jnp.where(scored, push, 0.0))
            all_convex &= now.stage.convex & (convex | ~scored)
        return (values, all_convex), jnp.stack(pushes)

    start = ([np.zeros((size, size))] * len(modes), np.True_)
    (_, convex), pushes = over_rounds(step, start, rule.schedule, game.clock, reverse=True)
    return pushes, convex


@compiled(tiny=is_tiny)
def cost_by_type(rule: LinearRule, agent: LinearAgent) -> Array:
    """His expected cost per round, given his first type θ, as a form in (1, θ − its mean)."""
    game, modes, size = rule.game, rule.mode_transition(), state_size(rule)
    corner = np.outer(*[np.eye(size)[0]] * 2)

    def step(futures: Tree, t: Array, entry: Tree) -> Tree:
        values = []
        for mode in range(len(modes)):
            now, future = round_of(rule, t, entry[0], mode), weighted(modes[mode], futures)
            core = play_of(agent, now, t, entry[1], mode)
            cost = (t >= game.clock.history) * sandwich(core.T, now.stage.costs[AGENT])
            noise = (future * now.noise).sum() * corner
            values.append(cost + sandwich(now.transition(core).T, future) + noise)
        return values, None

    start, schedule = [np.zeros((size, size))] * len(modes), (rule.schedule, agent.pushes)
    values, _ = over_rounds(step, start, schedule, game.clock, reverse=True)
    lift = beside(first_state(rule).mean[:, None], np.eye(size)[:, game.positions.types])
    return sandwich(lift.T, values[0]) / game.horizon
