"""One-round optima: the team's, and the principal's offset under a given slope."""

import numpy as np

from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.stage import Stage, stage_for
from inducement.numerics.arrays import Array, above, padded
from inducement.numerics.least_norm import LeastNorm, minimise_last, solve_least_norm
from inducement.numerics.small import clean_matmul
from inducement.numerics.steps import Moments


def with_constant(types: Moments) -> Moments:
    """The moments of (1, θ)."""
    lift = np.eye(len(types.mean) + 1)
    return Moments(lift[0] + lift[:, 1:] @ types.mean, padded(types.covariance, before=1))


def unlinked_stage(game: QuadraticForm) -> Stage:
    """The round with a slope of zero, in which the offset is the principal's whole action."""
    return stage_for(game, np.zeros((len(game.names.principal_actions), len(game.names.signals))))


def team_optimum(game: QuadraticForm) -> LeastNorm:
    """The map from (1, θ) to the mean of x when the principal picks both actions."""
    lift = unlinked_stage(game).lift
    best = minimise_last(
        clean_matmul(lift.T, game.costs[PRINCIPAL], lift), game.positions.types.stop
    )
    return best._replace(value=clean_matmul(lift, best.value))


def inducing_slope(game: QuadraticForm, target: Array) -> LeastNorm:
    """The least-norm slope under which the agent's cost is stationary at each column of `target`.

    It solves `∇v + (∂y/∂v)ᵀ·slopeᵀ·∇u = 0`, with ∇ that cost's gradient at a column, an x.
    """
    at, by_action = game.positions, game.signal_by_action
    gradient = clean_matmul(game.costs[AGENT], target)
    direction = unlinked_stage(game).lift[:, at.agent_actions]
    own = clean_matmul(direction.T, game.costs[AGENT], target)
    pull = solve_least_norm(by_action.T, -own)
    slope = solve_least_norm(gradient[at.principal_actions].T, pull.value.T)
    return LeastNorm(slope.value, pull.exists & slope.exists, pull.unique & slope.unique)


def myopic_play(stage: Stage) -> Array:
    """The map from (1, θ, a) to the mean of x when the agent is myopic."""
    return clean_matmul(stage.lift, stage.myopic)


def best_offset(game: QuadraticForm, stage: Stage) -> LeastNorm:
    """The map from (1, θ) to (1, θ, a) that is best for the principal against a myopic type θ."""
    play = myopic_play(stage)
    return minimise_last(
        clean_matmul(play.T, game.costs[PRINCIPAL], play), game.positions.types.stop
    )


def best_fixed_offset(game: QuadraticForm, stage: Stage) -> LeastNorm:
    """As `best_offset`, but with one offset for all types: the best one for the prior mean."""
    play, types = myopic_play(stage), game.positions.types.stop
    at_mean = clean_matmul(play[:, :types], with_constant(game.prior).mean)
    play = above(at_mean[None], play[:, types:].T).T
    best = minimise_last(clean_matmul(play.T, game.costs[PRINCIPAL], play), 1)
    return best._replace(value=above(np.eye(types), best.value[1:] * np.eye(1, types)))


def linear_cost_advice(game: QuadraticForm) -> str | None:
    """Why there is no best contract, if the principal's cost is linear in an action."""
    names, actions = game.names, game.positions.principal_actions
    rows, signal = game.costs[PRINCIPAL][actions], names.signals[0]
    for name, row, square in zip(
        names.principal_actions, rows, rows[:, actions].diagonal(), strict=True
    ):
        if square == 0 and row.any():
            example = (
                f'"0.5*({signal} - {names.types[0]})", where a type stands for its estimate'
                if names.types
                else f'"0.5*{signal}"'
            )
            step = "Run" if game.outside_cost is not None else "Or set agent.outside_cost and run"
            return (
                f"principal.cost: it is linear in {name}, so it has no minimum and there is no "
                "best contract. State the contract that is really used under "
                f"[principal.contract], such as {name} = {example}. {step} `inducement solve` "
                "for the best contract that the agent accepts, which can be pasted there."
            )
    return None
