"""The exact pass from the last round to the first, for a group: its equilibrium, or collusion."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from inducement.model.peers import is_definite
from inducement.model.quadratic.linear import AffineAgent
from inducement.numerics.arrays import Array, Tree, above, is_traced, required
from inducement.numerics.programs import compiled, over_rounds
from inducement.numerics.small import diagonal, matmul, sandwich
from inducement.solvers.exact.backward import pushed_form
from inducement.solvers.exact.group_dynamics import GroupDynamics
from inducement.spec.errors import InfiniteRiskError, NoEquilibriumError, UnboundedGainError


class GroupPushes(NamedTuple):
    gains: Array
    """`[rounds, modes, actions, state]`: the push is gain·s."""
    exists: Array
    is_too_risky: Array
    """Whether an infinite certainty equivalent is why not."""
    is_singular: Array
    """Whether each agent has a best response, but those agree in no single play."""


def group_play(dynamics: GroupDynamics, discount: Array, colludes: bool) -> AffineAgent:
    """The symmetric Markov equilibrium, or the plan with the least total cost if it `colludes`.

    Raises `UnboundedGainError` if there is none.
    """
    found = group_pass(dynamics, discount, float(colludes))
    if not is_traced(found) and found.is_too_risky:
        raise InfiniteRiskError
    if not is_traced(found) and found.is_singular:
        raise NoEquilibriumError("the agents' best responses agree in no single equilibrium.")
    who = "the group" if colludes else "an agent"
    message = f"the gain is unbounded: by planning ahead, {who} lowers its cost without end."
    return dynamics.agent_with(required(found.exists, found.gains, message, UnboundedGainError))


@compiled()
def group_pass(dynamics: GroupDynamics, discount: Array, care: Array) -> GroupPushes:
    """Solve for every agent's push p backwards. V is one agent's value, if all play alike.

    Let `Q(s, p) = E[cost + discount·V_{t+1}(s')]`, where p holds the agent's own push and the
    others' mean. Each agent's first-order condition is

        ∂Q/∂(own push) + care·(the mean over the others of their ∂Q/∂(others' push)) = 0.

    With `care` 0 each minimises its own cost, knowing through V how the others will react. With 1,
    each minimises the group's total. `V_t(s)` is then Q at the solution.
    """
    game, modes, size = dynamics.game, dynamics.modes, dynamics.size
    own, others = slice(size, size + dynamics.actions // 2), slice(-dynamics.actions // 2, None)

    def step(carried: Tree, t: Array, entry: None) -> Tree:
        (futures, exists, is_too_risky, is_singular), scored = carried, t >= game.clock.history

        def in_mode(mode: Array, future: Array) -> tuple:
            now = dynamics.round(t, entry, mode)
            core = matmul(now.stage.myopic, now.facing)
            form, is_finite = pushed_form(now, core, discount * future, game.risk_aversion)
            rows = form[own] + care * matmul(form[others], dynamics.swap())
            push, is_unique = dynamics.solved(rows)
            # A group's total needs a minimum both in its mean action and in the gaps from that.
            curvatures = dynamics.peers.by_mode(rows[:, own], care * rows[:, others])
            scale = diagonal(now.stage.burden[own, own])
            is_convex = is_definite(curvatures[0], scale) & is_definite(curvatures[1], scale)
            value = sandwich(above(np.eye(size), push).T, form)
            verdicts = (is_finite | ~scored, is_convex | ~scored, is_unique | ~scored)
            return (value + value.T) / 2, jnp.where(scored, push, 0.0), *verdicts

        values, pushes, *verdicts = modes.map(in_mode, modes.expected_next(futures))
        is_finite, is_convex, is_unique = (jnp.all(each) for each in verdicts)
        is_too_risky |= exists & ~is_finite
        is_singular |= exists & is_finite & is_convex & ~is_unique
        exists &= is_finite & is_convex & is_unique
        return (values, exists, is_too_risky, is_singular), pushes

    start = (modes.filled(np.zeros((size, size))), np.True_, np.False_, np.False_)
    (_, *verdicts), pushes = over_rounds(step, start, None, game.clock, reverse=True)
    return GroupPushes(pushes, *verdicts)
