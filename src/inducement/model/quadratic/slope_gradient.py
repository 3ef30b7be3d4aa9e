"""How one round's costs change with the contract's slope, against a myopic agent."""

import numpy as np

from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.one_round import with_constant
from inducement.model.quadratic.stage import Stage
from inducement.numerics.arrays import Array
from inducement.numerics.small import covariance_root, solve_definite


def slope_gradient(
    game: QuadraticForm, stage: Stage, offset: Array, *, informed: bool, price: Array = 0.0
) -> Array:
    """The gradient `[actions, signals]` of the principal's mean cost + price·the agent's burden.

    `offset` maps (1, θ) to (1, θ, a), and is held fixed. If `informed`, it is the best for each
    type. The noise's own cost counts only for a `tuned` slope.

    With the agent's action fixed, a cost xᵀ·C·x changes by `2·E[(C·x)_u·yᵀ]`. For the burden, the
    mean is under the distribution of `_feared_noise`. The action moves too, which a multiplier on
    the agent's first-order condition allows for.
    """
    at, types = game.positions, with_constant(game.prior).second
    principal_form, agent_form = game.costs[PRINCIPAL], game.costs[AGENT]
    choices = stage.myopic @ offset
    play = stage.lift @ choices
    pressure = stage.lift[:, at.agent_actions].T @ principal_form @ play
    multiplier, _ = solve_definite(stage.curvature, -pressure, stage.curvature.diagonal())
    shift, feared_covariance = _feared_noise(game, stage)
    feared = play + shift @ choices
    moved = (stage.lift + shift)[:, at.agent_actions] @ multiplier

    def by_signal(pull: Array, x: Array) -> Array:
        return pull[at.principal_actions] @ types @ x[at.signals].T

    gradient = by_signal(agent_form @ feared, moved + price * feared)
    gradient = gradient + by_signal(agent_form @ moved, shift @ choices)
    if not informed:  # The slope also moves u, which an offset for each type would undo.
        gradient = gradient + by_signal(principal_form @ play + agent_form @ moved, play)
    if game.slope_kind == "tuned":
        noise = principal_form @ stage.noise_lift @ game.noise_covariance
        noise = noise + price * agent_form @ stage.noise_lift @ feared_covariance
        gradient = gradient + noise[at.principal_actions]
    return 2 * gradient


def _feared_noise(game: QuadraticForm, stage: Stage) -> tuple[Array, Array]:
    """The noise, with each draw weighted by exp(γ·the agent's cost), which leaves it Gaussian.

    Returns the shift in the mean of x, as a matrix on c, and the noise's covariance. With J the
    cost as a form in c and the standard shocks e, those have the covariance `(I − 2γ·J_ee)⁻¹`, and
    the mean `2γ·covariance·J_ec·c`.
    """
    if stage.risk is None or game.risk_aversion is None:
        return np.zeros(stage.lift.shape), game.noise_covariance
    core, root = stage.lift.shape[1], covariance_root(game.noise_covariance)
    shocks, unit = 2 * game.risk_aversion * stage.risk.joint[core:], np.eye(len(root))
    covariance, _ = solve_definite(unit - shocks[:, core:], unit, np.ones(len(root)))
    return stage.noise_lift @ root @ covariance @ shocks[:, :core], root @ covariance @ root.T
