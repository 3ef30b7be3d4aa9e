"""The exact pass from the first round to the last: expected costs, with no sampling."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfc

from inducement.model.curves import Curves
from inducement.model.names import PRINCIPAL
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import LinearAgent, LinearRule
from inducement.model.tally import Tally, empty_tally
from inducement.numerics.arrays import Array, Tree, above, padded
from inducement.numerics.programs import compiled, over_rounds
from inducement.numerics.small import diagonal, matmul, safe_sqrt, sandwich, without_rounding
from inducement.numerics.steps import Moments, mixture, weighted
from inducement.solvers.exact.dynamics import Round, first_state, is_tiny, play_of, round_of


class Expectation(NamedTuple):
    excess: Tally
    """Each cost less its known-type cost."""
    curves: Curves | None


@compiled(options=("curves",), tiny=is_tiny)
def moment_pass(
    rule: LinearRule,
    agent: LinearAgent,
    known_costs: Array,
    discounts: Array,
    *,
    curves: bool = False,
) -> Expectation:
    """Carry the state's mean and covariance through every round.

    Costs are summed as differences from `known_costs`, forms in (1, θ), so that a small regret
    keeps its digits over a long horizon. All is NaN if some round has no myopic action.
    """
    game, modes = rule.game, rule.mode_transition()
    types = game.positions.types.stop

    def step(carried: Tree, t: Array, entry: Tree) -> Tree:
        (states, chances, tally), following, costs, views = carried, [], [], []
        for mode, state in enumerate(states):
            now = round_of(rule, t, entry[0], mode)
            core = play_of(agent, now, t, entry[1], mode)
            play = state.mapped(core).second
            cost = (now.stage.costs * play).sum(axis=(1, 2))
            costs.append(jnp.where(now.stage.convex, cost, jnp.nan))
            following.append(state.mapped(now.transition(core), now.noise))
            if curves:
                views.append(_variables(game, now, core, state))
            if mode == 0:  # The type does not depend on the mode.
                known = known_costs * play[:types, :types]
        cost = weighted(chances, costs)
        excess = without_rounding(cost - known.sum(axis=(1, 2)), abs(known).sum(axis=(1, 2)))
        tally = tally.added(excess, discounts, t >= game.clock.history)
        record = _record(game, chances, views, cost, excess) if curves else None
        return (*_jump(modes, chances, following), tally), record

    start = ([first_state(rule)] * len(modes), np.eye(len(modes))[0], empty_tally(len(discounts)))
    schedule = (rule.schedule, agent.pushes)
    (_, _, tally), records = over_rounds(step, start, schedule, game.clock)
    return Expectation(tally, records)


def _jump(modes: Array, chances: Array, states: list[Moments]) -> tuple[list[Moments], Array]:
    """The state given each next mode, and the chance of that mode."""
    if len(states) == 1:
        return states, chances
    flows = chances[:, None] * modes
    reached = flows.sum(axis=0)
    # A mode that is never reached keeps its own state, which then counts for nothing.
    shares = jnp.where(reached > 0, flows / jnp.where(reached > 0, reached, 1), np.eye(len(states)))
    return [mixture(shares[:, mode], states) for mode in range(len(states))], reached


def _variables(game: QuadraticGame, now: Round, core: Array, state: Moments) -> Moments:
    """The moments of (1, θ, u, v, y) and the estimate."""
    noise = padded(sandwich(now.stage.noise_lift, game.noise_covariance), after=len(now.estimate))
    return state.mapped(above(matmul(now.stage.lift, core), now.estimate), noise)


def _record(
    game: QuadraticGame, chances: Array, views: list[Moments], cost: Array, excess: Array
) -> Curves:
    mean, covariance = mixture(chances, views)
    outside = weighted(chances, [_chance_implausible(game, view) for view in views])
    variance = jnp.maximum(diagonal(covariance), 0)
    return Curves(cost, excess[PRINCIPAL], mean[1:], variance[1:], outside)


def _chance_implausible(game: QuadraticGame, view: Moments) -> Array:
    ranges = game.plausible
    if ranges is None:
        return jnp.zeros(0)
    size = ranges.rows.shape[1]
    mean, covariance = Moments(view.mean[:size], view.covariance[:size, :size]).mapped(ranges.rows)
    sd = safe_sqrt(diagonal(covariance))

    def beyond(margin: Array) -> Array:
        return jnp.where(sd > 0, erfc(margin / sd / np.sqrt(2)) / 2, margin < 0)

    return beyond(mean - ranges.lower) + beyond(ranges.upper - mean)
