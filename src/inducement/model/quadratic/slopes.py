"""The constant slope that is best when the type is known."""

import contextlib
import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.one_round import (
    best_fixed_offset,
    best_offset,
    inducing_slope,
    linear_cost_advice,
    team_optimum,
    unlinked_stage,
    with_constant,
)
from inducement.model.quadratic.slope_gradient import slope_gradient
from inducement.model.quadratic.stage import stage_for
from inducement.numerics.arrays import Array, detached, is_traced, namespace
from inducement.numerics.least_norm import LeastNorm, solve_least_norm
from inducement.numerics.minimise import Objective, curvature_inverse, least_norm_minimum
from inducement.numerics.programs import staged
from inducement.spec.errors import NoSolutionError


def reaching_slope(game: QuadraticForm) -> tuple[LeastNorm, Array]:
    """The slope that reaches the team optimum, and whether it settles the matter with no search."""
    game, team = _as_slope_sees_it(game), team_optimum(game)
    reaching = inducing_slope(game, team.value)
    settled = team.exists & team.unique & reaching.exists & stage_for(game, reaching.value).convex
    return reaching, settled & (game.slope_kind == "ideal")


def best_slope(game: QuadraticForm) -> tuple[Array, Array]:
    """The `ideal` or `tuned` slope, and whether other slopes do as well."""
    if game.slope_kind == "tuned" and is_traced(_slope_inputs(game)):
        return _traced_search(game, np.False_)
    reaching, settled = reaching_slope(game)
    if not is_traced(settled) and settled:
        return reaching.value, ~reaching.unique
    if is_traced(settled, _slope_inputs(game)):
        searched = _traced_search(game, settled)[0]
        return jnp.where(settled, reaching.value, searched), ~reaching.unique
    return _search(game, reaching.value)


def _slope_inputs(game: QuadraticForm) -> tuple[Array, ...]:
    """The numbers on which a searched slope depends."""
    risk = () if (aversion := _as_slope_sees_it(game).risk_aversion) is None else (aversion,)
    return game.costs[: AGENT + 1], game.signal, game.noise_covariance, *game.prior, *risk


def slope_cost(
    game: QuadraticForm, slope: Array, informed: bool = True
) -> tuple[Array, Array, Array]:
    """The principal's least cost under a slope, its gradient `[actions, signals]`, and its size.

    The cost is infinite if there is no least one, and the size is that of its terms. Unless the
    principal is `informed` of the type, one offset must serve every type.
    """
    game = _as_slope_sees_it(game)
    stage, principal_form = stage_for(game, slope), game.costs[PRINCIPAL]
    offset = (best_offset if informed else best_fixed_offset)(game, stage)
    play = stage.lift @ stage.myopic @ offset.value
    moment = play @ with_constant(game.prior).second @ play.T
    if game.slope_kind == "tuned":
        moment = moment + stage.noise_lift @ game.noise_covariance @ stage.noise_lift.T
    exists = stage.convex & stage.has_finite_risk & offset.exists
    cost = namespace(moment).where(exists, (principal_form * moment).sum(), np.inf)
    gradient = slope_gradient(game, stage, offset.value, informed=informed)
    return cost, gradient, abs(principal_form * moment).sum()


def _as_slope_sees_it(game: QuadraticForm) -> QuadraticForm:
    """Only a tuned slope counts noise, and without noise there is no risk."""
    if game.slope_kind == "tuned" or game.risk_aversion is None:
        return game
    return dataclasses.replace(game, risk_aversion=None)


def slope_units(game: QuadraticForm) -> Array:
    """A natural size for each entry of the slope, which changes as the user's units do."""
    at, scale = game.positions, variable_units(game)
    return scale[at.principal_actions, None] / scale[at.signals]


def variable_units(game: QuadraticForm) -> Array:
    """A natural size for each entry of x.

    Each variable and both costs get the scale that brings the game's nonzero numbers closest to 1,
    by least squares on their logarithms.
    """
    at, size = game.positions, game.costs.shape[1]
    unit = np.eye(size + 2)
    unit[0] = 0  # The constant has no unit.
    signals, inputs = unit[at.signals], unit[np.r_[0, at.types, at.agent_actions]]
    terms = [
        *((game.costs[i], unit[:size], unit[:size] - unit[size + i]) for i in (PRINCIPAL, AGENT)),
        (game.signal, -signals, inputs),
        (game.noise_covariance, -signals, -signals),
        (with_constant(game.prior).second, -unit[: at.types.stop], -unit[: at.types.stop]),
    ]
    powers, logs = [], []
    # The noise and the prior only break ties: either may be tiny or huge without moving the slope.
    weights = (1, 1, 1, 1e-3, 1e-3)
    for weight, (numbers, row_units, column_units) in zip(weights, terms, strict=True):
        rows, columns = np.nonzero(numbers)
        powers.append(weight * (row_units[rows] + column_units[columns]))
        logs.append(weight * np.log(abs(numbers[rows, columns])))
    scale = np.exp(np.linalg.lstsq(np.concatenate(powers), -np.concatenate(logs))[0])
    return scale[:size]


def _objective(game: QuadraticForm) -> Objective:
    return Objective(functools.partial(slope_cost, game), slope_units(game))


def _closest_slopes(game: QuadraticForm) -> list[Array]:
    """The ideal slope in closed form, if both costs are regular and the signals show every action.

    With L = (slope·∂y/∂v, I), the agent's first-order condition is Lᵀ·∇ = 0, where ∇ is the
    gradient of the agent's cost in (u, v). The principal's least loss under it is
    tr((LᵀNL)⁻¹·LᵀWL). Here W is the second moment of ∇ at the team optimum, and N = A·P⁻¹·A in the
    Hessians P and A of the two costs. So L spans the lowest generalised eigenvectors of (W, N). In
    other games this is only a start for the search.
    """
    from scipy.linalg import eigh

    choices, actions = (
        unlinked_stage(game).lift[:, game.positions.types.stop :],
        game.signal_by_action,
    )
    principal_form, agent_form = choices.T @ game.costs[[PRINCIPAL, AGENT]] @ choices
    gradient = choices.T @ game.costs[AGENT] @ team_optimum(game).value
    moment = gradient @ with_constant(game.prior).second @ gradient.T
    try:
        lowest = eigh(moment, agent_form @ np.linalg.solve(principal_form, agent_form))[1][
            :, : actions.shape[1]
        ]
        by_offset, by_action = np.split(lowest, [len(lowest) - actions.shape[1]])
        return [solve_least_norm(actions.T, np.linalg.solve(by_action.T, by_offset.T)).value.T]
    except ValueError:  # A matrix is singular, or has overflowed.
        return []


def _search(game: QuadraticForm, guess: Array) -> tuple[Array, Array]:
    """The slope of least norm that minimises `slope_cost`, and whether others tie with it."""
    objective = _objective(game)
    guess = min([guess, *_closest_slopes(game)], key=lambda slope: objective.function(slope)[0])
    found = least_norm_minimum(objective, guess)
    if found is None:  # No slope has a best offset and response; the caller says which is missing.
        return np.zeros_like(guess), np.False_
    if not found.exists:
        other = '"tuned", which counts the cost of noise, or to ' * (game.slope_kind == "ideal")
        runaway = (
            f"principal.slope: there is no {game.slope_kind} slope, because the principal's cost "
            "keeps falling as the slope grows without limit or as the agent's cost loses its "
            f"minimum. Set principal.slope to {other}a number."
        )
        raise NoSolutionError(linear_cost_advice(game) or runaway)
    return found.value, ~found.unique


def _traced_search(game: QuadraticForm, settled: Array) -> tuple[Array, Array]:
    """Search outside the program, then take one Newton step, which carries the derivative."""
    names = game.names
    shape = len(names.principal_actions), len(names.signals)
    blanks = [np.zeros(shape), np.zeros((shape[0] * shape[1],) * 2), np.zeros(())]
    inputs = jax.tree.map(lambda x: detached(x) if is_traced(x) else np.asarray(x), (game, settled))
    leaves, structure = jax.tree.flatten(jax.tree.map(_to_bytes, inputs))
    search = functools.partial(_search_each, structure)
    if is_traced(leaves):
        wanted = list(map(_to_bytes, blanks))
        results = jax.pure_callback(search, wanted, *leaves, vmap_method="broadcast_all")
    else:  # Under `grad` alone, the numbers are at hand.
        results = search(*leaves)
    found, inverse, is_tied = map(_from_bytes, results)
    return _newton_step(game, found, inverse), is_tied > 0


@staged
def _newton_step(game: QuadraticForm, slope: Array, inverse: Array) -> Array:
    gradient = slope_cost(game, slope)[1].ravel()
    return slope - (inverse @ (gradient - detached(gradient))).reshape(slope.shape)


def _to_bytes(array: Array) -> Array:
    """JAX calls back on its own threads, which would narrow float64. Bytes pass unchanged."""
    if is_traced(array):
        return jax.lax.bitcast_convert_type(array.astype(jnp.float64), jnp.uint8)
    return np.array(array, float, order="C")[..., None].view(np.uint8)


def _from_bytes(array: Array) -> Array:
    if is_traced(array):
        return jax.lax.bitcast_convert_type(array, jnp.float64)
    return np.ascontiguousarray(array).view(np.float64)[..., 0]


@np.errstate(all="ignore")
def _search_each(structure: jax.tree_util.PyTreeDef, *leaves: Array) -> list[Array]:
    """For each unsettled game of a batch: the slope, its inverse Hessian, and whether others tie.

    The slope is NaN if there is none.
    """
    games, settled = jax.tree.unflatten(structure, map(_from_bytes, leaves))
    actions, signals = len(games.names.principal_actions), len(games.names.signals)
    slopes, ties = np.zeros((*settled.shape, actions, signals)), np.zeros(settled.shape)
    inverses = np.zeros((*settled.shape, actions * signals, actions * signals))
    for index in map(tuple, np.argwhere(settled == 0)):
        game, slopes[index] = jax.tree.map(lambda leaf, index=index: leaf[index], games), np.nan
        if all(np.isfinite(numbers).all() for numbers in _slope_inputs(game)):
            with contextlib.suppress(NoSolutionError, np.linalg.LinAlgError):
                found, ties[index] = _search(game, reaching_slope(game)[0].value)
                inverses[index], slopes[index] = curvature_inverse(_objective(game), found), found
    return list(map(_to_bytes, (slopes, inverses, ties)))
