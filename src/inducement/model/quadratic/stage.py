"""One round under a given slope: both costs, and the agent's myopic response."""

from typing import NamedTuple

import numpy as np

from inducement.model.names import AGENT
from inducement.model.quadratic.form import QuadraticForm
from inducement.numerics.arrays import Array, above, beside, namespace
from inducement.numerics.small import diagonal, matmul, sandwich, solve_definite


class Stage(NamedTuple):
    """A round in terms of c = (1, θ, a, v), where a is the contract's offset.

    What the agent faces is f = (1, θ, a), the first part of c.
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
    """Whether that action is the one minimum of his cost."""

    @property
    def myopic(self) -> Array:
        """c = myopic·f under myopic play."""
        return above(np.eye(self.response.shape[1]), self.response)

    @property
    def curvature(self) -> Array:
        """His cost's quadratic part in v."""
        facing = self.response.shape[1]
        return self.costs[AGENT, facing:, facing:]


def stage_for(game: QuadraticForm, slope: Array) -> Stage:
    """The round in which the contract is `u = a + slope·y`."""
    xp = namespace(game.costs, game.signal, game.noise_covariance, slope)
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
    noise = sandwich(noise_lift, game.noise_covariance)
    corner = np.outer(*[np.eye(core)[0]] * 2)
    costs = xp.stack(
        [sandwich(lift.T, form) + (form * noise).sum() * corner for form in game.costs]
    )
    scale = diagonal(sandwich(abs(lift[:, facing:]).T, abs(game.costs[AGENT])))
    own = costs[AGENT, facing:]
    response, convex = solve_definite(own[:, facing:], -own[:, :facing], scale)
    return Stage(slope, lift, noise_lift, costs, response, convex)
