"""Exact passes from the last round to the first: the best response, and values by type.

For an agent who dislikes risk, E below is the certainty equivalent over the round's shocks. That of
a quadratic form is again one. The game must then have a single mode.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from inducement.model.names import AGENT
from inducement.model.quadratic.linear import AffineAgent, LinearRule
from inducement.numerics.arrays import Array, Tree, above, beside, is_traced, padded, required
from inducement.numerics.programs import compiled, over_rounds
from inducement.numerics.risk import quadratic_equivalent
from inducement.numerics.small import diagonal, matmul, sandwich, solve_definite
from inducement.numerics.steps import riccati_step
from inducement.solvers.exact.dynamics import Dynamics, Round, dynamics_of, is_tiny, play_of
from inducement.spec.errors import InfiniteRiskError, UnboundedGainError


class BestPushes(NamedTuple):
    gains: Array
    """`[rounds, modes, actions, state]`: the push is gain·s."""
    exists: Array
    """Whether every round has one minimum, which is finite."""
    is_too_risky: Array
    """Whether an infinite certainty equivalent is why not."""


def best_response(rule: LinearRule | Dynamics, discount: Array) -> AffineAgent:
    """The strategy that minimises the agent's discounted cost, among all strategies.

    Raises `UnboundedGainError` if there is none.
    """
    dynamics = dynamics_of(rule)
    best = riccati_pass(dynamics, discount)
    if not is_traced(best) and best.is_too_risky:
        raise InfiniteRiskError
    message = "the agent's gain is unbounded: planning ahead lowers the agent's cost without end."
    return dynamics.agent_with(required(best.exists, best.gains, message, UnboundedGainError))


@compiled(tiny=is_tiny)
def riccati_pass(rule: LinearRule | Dynamics, discount: Array) -> BestPushes:
    """Solve `V_t(s, mode) = min_p E[cost + discount·V_{t+1}(s', next mode)]` backwards.

    The push p is the action less the myopic one, so it adds only its square to the round's burden.
    Each V is a form in s, up to a constant that is left out.
    """
    dynamics = dynamics_of(rule)
    clock, modes = dynamics.game.clock, dynamics.modes
    risk_aversion = dynamics.game.risk_aversion

    def step(carried: Tree, t: Array, entry: Tree) -> Tree:
        (futures, exists, is_too_risky), scored = carried, t >= clock.history

        def in_mode(mode: Array, future: Array) -> tuple:
            now = dynamics.round(t, entry, mode)
            core, is_finite = matmul(now.stage.myopic, now.facing), np.True_
            if risk_aversion is None:
                value, push, convex = riccati_step(
                    discount * future,
                    sandwich(core.T, now.stage.costs[AGENT]),
                    now.stage.curvature,
                    now.transition(core),
                    now.control,
                )
            else:
                value, push, convex, is_finite = _risky_step(
                    now, core, discount * future, risk_aversion
                )
            has_minimum = now.stage.convex & (convex | ~scored)
            return value, jnp.where(scored, push, 0.0), has_minimum, is_finite | ~scored

        values, pushes, convex, finite = modes.map(in_mode, modes.expected_next(futures))
        if risk_aversion is not None:
            is_too_risky |= exists & ~finite[0]
        exists &= modes.stacked(convex).all() & ~is_too_risky
        return (values, exists, is_too_risky), modes.stacked(pushes)

    start = (modes.filled(np.zeros((dynamics.size,) * 2)), np.True_, np.False_)
    (_, *verdicts), pushes = over_rounds(step, start, dynamics.schedule, clock, reverse=True)
    return BestPushes(pushes, *verdicts)


def _risky_step(now: Round, core: Array, future: Array, risk_aversion: Array) -> tuple:
    """As `riccati_step`, and whether the certainty equivalent is finite."""
    size, (form, is_finite) = len(future), pushed_form(now, core, future, risk_aversion)
    pull, scale = form[size:, :size], diagonal(now.stage.curvature)
    solved, convex = solve_definite(form[size:, size:], pull, scale)
    value = form[:size, :size] - matmul(pull.T, solved)
    return (value + value.T) / 2, -solved, convex, is_finite


def pushed_form(
    now: Round, core: Array, future: Array, risk_aversion: Array | None
) -> tuple[Array, Array]:
    """`E[cost + s'ᵀ·future·s']` as a form in (s, push), and whether it is finite.

    With no push, c = core·s. The form's constant may leave out the shocks' part.
    """
    pushed = beside(core, np.eye(len(core))[:, -now.control.shape[1] :])
    following = beside(now.transition(core), now.control)
    if risk_aversion is None:
        return sandwich(pushed.T, now.stage.costs[AGENT]) + sandwich(following.T, future), np.True_
    return _equivalent(now, pushed, following, future, 1.0, risk_aversion)


def _equivalent(
    now: Round, core: Array, following: Array, future: Array, weight: Array, risk_aversion: Array
) -> tuple[Array, Array]:
    """The certainty equivalent of `weight·cost + s'ᵀ·future·s'`, as a form in some vector x.

    Here c = core·x, and `s' = following·x + shocks·e`. The same noise is in both terms.
    """
    risk, shocks = now.stage.risk, now.shocks
    assert risk is not None and shocks is not None
    signals, count = len(risk.joint) - len(core), shocks.shape[1]
    to_stage = above(
        beside(core, np.zeros((len(core), signals))),
        np.eye(signals, core.shape[1] + signals, core.shape[1]),
    )
    cost = padded(sandwich(to_stage.T, risk.joint), after=count - signals)
    joint = weight * cost + sandwich(beside(following, shocks).T, future)
    form, is_finite = quadratic_equivalent(joint, count, risk_aversion)
    return form, is_finite & risk.is_finite


class TypeValue(NamedTuple):
    """A discounted mean per round. Both are infinite if a certainty equivalent is."""

    form: Array
    """Given only the first type θ, as a form in (1, θ − the population's mean)."""
    mean: Array
    """Over the first round's types and conditions."""


@compiled(tiny=is_tiny)
def value_by_type(
    rule: LinearRule | Dynamics, agent: AffineAgent, discount: Array, chosen: Array | None
) -> TypeValue:
    """Sum `V_t(s, mode) = E[cost + discount·V_{t+1}(s', next mode)]` backwards.

    `chosen` is 1 for the cost to sum, and 0 for the others. None gives the agent's burden. A round
    of history has no cost and no discount.
    """
    return values_to_go(rule, agent, discount, chosen, keep=False)[0]


def values_to_go(
    rule: LinearRule | Dynamics, agent: AffineAgent, discount: Array, chosen: Tree, *, keep: bool
) -> tuple[TypeValue, Array | None]:
    """As `value_by_type`, inside a program. To `keep` is to give each round's V too.

    That is `[rounds, state, state]`, for the first mode, over the sum of the remaining weights.
    """
    dynamics = dynamics_of(rule)
    game, modes, size = dynamics.game, dynamics.modes, dynamics.size
    corner = np.outer(*[np.eye(size)[0]] * 2)
    risk_aversion = game.risk_aversion if chosen is None else None

    def step(carried: Tree, t: Array, entry: Tree) -> Tree:
        (futures, mass, is_finite), scored = carried, t >= game.clock.history
        patience = jnp.where(scored, discount, 1.0)

        def in_mode(mode: Array, future: Array) -> tuple:
            now, future = dynamics.round(t, entry[0], mode), patience * future
            core, costs = play_of(agent, now, t, entry[1], mode), now.stage.costs
            if risk_aversion is not None:
                return _equivalent(now, core, now.transition(core), future, scored, risk_aversion)
            cost = costs[AGENT] if chosen is None else (chosen[:, None, None] * costs).sum(axis=0)
            later = sandwich(now.transition(core).T, future) + (future * now.noise).sum() * corner
            return scored * sandwich(core.T, cost) + later, np.True_

        values, finite = modes.map(in_mode, modes.expected_next(futures))
        is_finite = is_finite if risk_aversion is None else is_finite & finite[0]
        mass = scored + patience * mass
        return (values, mass, is_finite), values[0] / mass if keep else None

    start = modes.filled(np.zeros((size, size))), np.float64(0), np.True_
    schedule = dynamics.schedule, agent.pushes
    (values, mass, is_finite), kept = over_rounds(step, start, schedule, game.clock, reverse=True)
    value, first = modes.mean(modes.first_chances, values), dynamics.first_state()
    types = game.positions.types
    lift = beside(first.mean[:, None], np.eye(size)[:, types])
    unknown = (value * first.covariance)[types.stop :, types.stop :].sum()
    form = sandwich(lift.T, value + unknown * corner)
    mean = form[0, 0] + (value * first.covariance)[types, types].sum()
    if risk_aversion is None:
        return TypeValue(form / mass, mean / mass), kept
    shocks = dynamics.first_shocks()
    joint = sandwich(beside(lift, shocks).T, value)
    form, at_start = quadratic_equivalent(joint, shocks.shape[1], risk_aversion)
    is_finite &= at_start
    return TypeValue(*(jnp.where(is_finite, x / mass, np.inf) for x in (form, mean))), kept
