"""The exact pass from the first round to the last: expected costs, with no sampling."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfc

from inducement.model.basics import GameBasics
from inducement.model.curves import Curves
from inducement.model.names import PRINCIPAL
from inducement.model.quadratic.form import LinearRanges
from inducement.model.quadratic.linear import AffineAgent, LinearRule
from inducement.model.tally import Tally, empty_tally
from inducement.numerics.arrays import Array, Tree, above, padded
from inducement.numerics.programs import compiled, over_rounds
from inducement.numerics.small import diagonal, matmul, safe_sqrt, sandwich, without_rounding
from inducement.numerics.steps import Moments
from inducement.solvers.exact.dynamics import Dynamics, Round, dynamics_of, is_tiny, play_of


class Expectation(NamedTuple):
    """A pairing's expected costs."""

    excess: Tally
    """Each cost less its known-type cost."""
    curves: Curves | None


@compiled(options=("curves",), tiny=is_tiny)
def moment_pass(
    rule: LinearRule | Dynamics,
    agent: AffineAgent,
    known_costs: Array,
    discounts: Array,
    *,
    curves: bool = False,
) -> Expectation:
    """Carry the state's mean μ and covariance Σ, given each mode, through every round.

    Under the agent's strategy `s' = A·s + noise`, so `μ' = A·μ` and `Σ' = A·Σ·Aᵀ + Cov(noise)`. A
    cost `sᵀ·W·s` has the mean `μᵀ·W·μ + trace(W·Σ)`, whatever the distribution of s.

    Costs are summed as differences from `known_costs`, forms in (1, θ), so that a small regret
    keeps its digits over a long horizon. All is NaN if some round has no myopic action.
    """
    dynamics = dynamics_of(rule)
    game, modes = dynamics.game, dynamics.modes
    types = game.positions.types.stop

    def step(carried: Tree, t: Array, entry: Tree) -> Tree:
        chances, states, tally = carried

        def in_mode(mode: Array, state: Moments) -> tuple:
            now = dynamics.round(t, entry[0], mode)
            core = play_of(agent, now, t, entry[1], mode)
            play = state.mapped(core).second
            cost = (now.stage.costs * play).sum(axis=(1, 2))
            view = _variables(game, now, core, state) if curves else None
            return (
                jnp.where(now.stage.convex, cost, jnp.nan),
                state.mapped(now.transition(core), now.noise),
                play[:types, :types],
                view,
                _chance_outside(now.ranges, view) if view else None,
            )

        costs, following, type_moments, views, outside = modes.map(in_mode, states)
        cost = modes.mean(chances, costs)
        known = known_costs * type_moments[0]  # The type does not depend on the mode.
        excess = without_rounding(cost - known.sum(axis=(1, 2)), abs(known).sum(axis=(1, 2)))
        tally, record = tally.added(excess, discounts, t >= game.clock.history), None
        if curves:
            mean, covariance = modes.mixture(chances, views)
            variance, outside = jnp.maximum(diagonal(covariance), 0), modes.mean(chances, outside)
            record = Curves(cost, excess[PRINCIPAL], mean[1:], variance[1:], outside)
        return (*modes.moved(chances, following), tally), record

    start = (modes.first_chances, modes.filled(dynamics.first_state()), empty_tally(len(discounts)))
    (_, _, tally), records = over_rounds(step, start, (dynamics.schedule, agent.pushes), game.clock)
    return Expectation(tally, records)


def _variables(game: GameBasics, now: Round, core: Array, state: Moments) -> Moments:
    """The moments of 1, the game's variables and the estimate."""
    noise = padded(sandwich(now.stage.noise_lift, game.noise_covariance), after=len(now.estimate))
    return state.mapped(above(matmul(now.stage.lift, core), now.estimate), noise)


def _chance_outside(ranges: LinearRanges | None, view: Moments) -> Array:
    """The chance of leaving each range, if the variables are Gaussian with these moments."""
    if ranges is None:
        return jnp.zeros(0)
    size = ranges.rows.shape[1]
    mean, covariance = Moments(view.mean[:size], view.covariance[:size, :size]).mapped(ranges.rows)
    sd = safe_sqrt(diagonal(covariance))

    def beyond(margin: Array) -> Array:
        return jnp.where(sd > 0, erfc(margin / sd / np.sqrt(2)) / 2, margin < 0)

    return beyond(mean - ranges.lower) + beyond(ranges.upper - mean)
