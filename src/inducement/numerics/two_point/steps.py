"""The parts of a step of Newton's method.

Going backwards, it holds V_{t+1} as a linear function of p_{t+1}, and solves round t for k_t as a
linear function of p_t. Going forwards, it plays those functions. So a step takes time in proportion
to the number of rounds.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from inducement.numerics.arrays import Array, Tree, beside
from inducement.numerics.programs import over_rounds
from inducement.numerics.small import matmul, safe_sqrt, solve_square
from inducement.numerics.two_point.problem import Balance, TwoPointProblem

_LARGEST_STEP = 0.5
"""Within a round, by the ruler."""


class Trajectory(NamedTuple):
    """p_t, p_{t+1} and k_t, with a row for each round."""

    states: Array
    next_states: Array
    controls: Array


class Correction(NamedTuple):
    """A round's control is the path's, plus `change + feedback·(p − the path's p)`."""

    change: Array
    feedback: Array


class _RoundSlopes(NamedTuple):
    """A round's derivatives."""

    next_value_by_state: Array
    residual_by_control: Array
    value_by_control: Array


class SolvedRound(NamedTuple):
    """A round, part of the way through its own steps."""

    control: Array
    steps: Array
    size: Array
    """Of the last step, by the ruler, before it was cut short."""
    largest: Array
    feedback: Array = None
    value: Array = None
    value_by_state: Array = None
    balance: Tree = None
    slopes: Tree = None


def _size(ruler: Array, change: Array) -> Array:
    return safe_sqrt((matmul(ruler, change) ** 2).sum())


def forwards(
    problem: TwoPointProblem, path: Trajectory, correction: Correction, most: Array = None
) -> Trajectory:
    """Play the corrected controls, none of which moves by more than `most`."""

    def step(state: Array, t: Array, entry: Tree) -> Tree:
        old, (change, feedback) = entry
        change = change + matmul(feedback, state - old.states)
        if most is not None:
            change /= jnp.maximum(_size(problem.moved(state, old.controls)[1], change) / most, 1)
        control = old.controls + change
        following = problem.moved(state, control)[0]
        return following, Trajectory(state, following, control)

    return over_rounds(step, problem.first_state, (path, correction), problem.clock)[1]


def unmoved(problem: TwoPointProblem, controls: Array) -> tuple[Trajectory, Correction]:
    """What `forwards` needs in order to play these controls."""
    states = jnp.zeros((len(controls), len(problem.first_state)))
    feedback = jnp.zeros((*controls.shape, states.shape[1]))
    return Trajectory(states, states, controls), Correction(jnp.zeros(controls.shape), feedback)


def newton_step(
    problem: TwoPointProblem,
    t: Array,
    now: Trajectory,
    future: tuple[Array, Array],
    damping: Callable[[SolvedRound], Array],
    last: SolvedRound,
) -> SolvedRound:
    """One step on round t's own control. `future` is the next value, and its slope in the state."""
    states, controls = len(now.states), len(now.controls)

    def equations(point: Array) -> tuple[Array, Balance]:
        found = problem.balance(t, point[:states], point[states:], linear_future(now, *future))
        return beside(found.residual, found.value), found

    def along(direction: Array) -> Tree:
        point = beside(now.states, last.control)
        return jax.jvp(equations, (point,), (direction,), has_aux=True)[1:]

    directions = np.eye(states + controls)
    rows, each = lax.map(along, directions) if problem.is_tiny else jax.vmap(along)(directions)
    found = jax.tree.map(lambda leaf: leaf[0], each)
    slopes = _RoundSlopes(future[1], rows[states:, :controls].T, rows[states:, controls:])
    solved = -solve_square(
        slopes.residual_by_control + damping(last) * found.damper,
        beside(found.residual[:, None], rows[:states, :controls].T),
    )
    size = _size(found.ruler, solved[:, 0])
    solved = solved / jnp.maximum(size / _LARGEST_STEP, 1)
    change, feedback = solved[:, 0], solved[:, 1:]
    return SolvedRound(
        last.control + change,
        last.steps + 1,
        size,
        jnp.maximum(last.largest, size),
        feedback,
        found.value + matmul(change, slopes.value_by_control),
        rows[:states, controls:] + matmul(feedback.T, slopes.value_by_control),
        found,
        slopes,
    )


def linear_future(now: Trajectory, value: Array, by_state: Array) -> Callable[[Array], Array]:
    return lambda following: value + matmul(following - now.next_states, by_state)


def last_future(problem: TwoPointProblem) -> tuple[Array, Array]:
    return problem.last_value, np.zeros((len(problem.first_state), len(problem.last_value)))
