"""One round under a given slope: both costs, and the agent's myopic response."""

from typing import NamedTuple

import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.names import AGENT
from inducement.model.quadratic.form import QuadraticForm
from inducement.numerics.arrays import Array, above, beside, namespace
from inducement.numerics.risk import quadratic_equivalent
from inducement.numerics.small import (
    covariance_root,
    diagonal,
    matmul,
    sandwich,
    solve_definite,
    without_rounding,
)


class StageRisk(NamedTuple):
    """The agent's cost in one round, for an agent who dislikes risk."""

    joint: Array
    """A form in (c, e), where e are the standard normal shocks behind the signals' noise."""
    equivalent: Array
    """Its certainty equivalent, a form in c. If that is infinite, the expected cost stands in."""
    is_finite: Array


class Stage(NamedTuple):
    """A round in terms of c = (f, v), where f is what the agent faces and v the agent's action.

    In a quadratic game f = (1, θ, a), where a is the contract's offset.
    """

    slope: Array
    lift: Array
    """x = lift·c + noise_lift·noise."""
    noise_lift: Array
    costs: Array
    """Forms in c for each of the game's costs, averaged over the noise."""
    response: Array
    """The myopic action is response·f."""
    convex: Array
    """Whether that action is the one minimum of the agent's burden."""
    risk: StageRisk | None = None

    @property
    def burden(self) -> Array:
        """What a myopic agent minimises, as a form in c: the expected cost, with its risk."""
        return self.costs[AGENT] if self.risk is None else self.risk.equivalent

    @property
    def risk_premium(self) -> Array:
        """The burden less the expected cost, as a form in c."""
        return without_rounding(self.burden - self.costs[AGENT], abs(self.burden))

    @property
    def has_finite_risk(self) -> Array:
        """Whether that burden is the true one, and does not stand in for an infinite one."""
        return np.True_ if self.risk is None else self.risk.is_finite

    @property
    def myopic(self) -> Array:
        """c = myopic·f under myopic play."""
        return above(np.eye(self.response.shape[1]), self.response)

    @property
    def curvature(self) -> Array:
        """The quadratic part of the agent's burden in v."""
        facing = self.response.shape[1]
        return self.burden[facing:, facing:]


def stage_for(game: QuadraticForm, slope: Array) -> Stage:
    """The round in which the contract is `u = a + slope·y`."""
    at = game.positions
    facing, core = at.agent_actions.start, at.signals.start
    offsets, signals = slope.shape
    signal = beside(
        game.signal[:, : at.types.stop], np.zeros((signals, offsets)), game.signal_by_action
    )
    noise_lift = above(
        np.zeros((at.types.stop, signals)),
        slope,
        np.zeros((core - facing, signals)),
        np.eye(signals),
    )
    lift = np.eye(at.signals.stop, core) + matmul(noise_lift, signal)
    return stage_from(game, game.costs, slope, lift, noise_lift)


def stage_from(
    game: GameBasics, forms: Array, slope: Array, lift: Array, noise_lift: Array
) -> Stage:
    """The round in which `x = lift·c + noise_lift·noise`, and cost i is `xᵀ·forms[i]·x`.

    Each expected cost is then `cᵀ·liftᵀ·form·lift·c + trace(form·Cov(x | c))`. With the agent's
    burden written in blocks, the myopic action solves `C_vv·v = −C_vf·f`.
    """
    xp, core = namespace(forms, lift, noise_lift, game.noise_covariance), lift.shape[1]
    facing = core - len(game.names.agent_actions)
    noise = sandwich(noise_lift, game.noise_covariance)
    corner = np.outer(*[np.eye(core)[0]] * 2)
    costs = xp.stack([sandwich(lift.T, form) + (form * noise).sum() * corner for form in forms])
    scale = diagonal(sandwich(abs(lift[:, facing:]).T, abs(forms[AGENT])))
    risk = None
    if game.risk_aversion is not None:
        by_shock = matmul(noise_lift, covariance_root(game.noise_covariance))
        joint = sandwich(beside(lift, by_shock).T, forms[AGENT])
        equivalent, is_finite = quadratic_equivalent(joint, by_shock.shape[1], game.risk_aversion)
        equivalent = namespace(equivalent).where(is_finite, equivalent, costs[AGENT])
        risk = StageRisk(joint, equivalent, is_finite)
    own = (risk.equivalent if risk else costs[AGENT])[facing:]
    response, convex = solve_definite(own[:, facing:], -own[:, :facing], scale)
    return Stage(slope, lift, noise_lift, costs, response, convex, risk)
