"""Implicit differentiation of a two-point problem's solution, to any order."""

import jax
import numpy as np

from inducement.numerics.arrays import Array, Tree
from inducement.numerics.programs import over_rounds
from inducement.numerics.small import matmul, solve_square
from inducement.numerics.two_point.problem import TwoPointProblem
from inducement.numerics.two_point.steps import (
    Correction,
    SolvedRound,
    Trajectory,
    forwards,
    last_future,
    linear_future,
    newton_step,
    unmoved,
)


def differentiable(problem: TwoPointProblem, controls: Array) -> tuple[Array, Tree]:
    """A solution's controls and outputs, with their derivatives in the problem's numbers."""
    controls = _implicit(problem, controls)
    path = forwards(problem, *unmoved(problem, controls))

    def step(value: Array, t: Array, now: Trajectory) -> Tree:
        found = problem.balance(t, now.states, now.controls, lambda _: value)
        return found.value, found.output

    return controls, over_rounds(step, problem.last_value, path, problem.clock, reverse=True)[1]


@jax.custom_jvp
def _implicit(problem: TwoPointProblem, controls: Array) -> Array:
    return controls


@_implicit.defjvp
def _implicit_change(given: Tree, changes: Tree) -> Tree:
    """The solution moves as far as one Newton step from it does, when the problem is changed."""
    problem, controls = given[0], _implicit(*given)
    path = forwards(problem, *unmoved(problem, controls))

    def linearise(future: Tree, t: Array, now: Trajectory) -> Tree:
        start = SolvedRound(now.controls, np.int64(0), np.float64(0), np.float64(0))
        end = newton_step(problem, t, now, future, lambda _: 0.0, start)
        return (end.value, end.value_by_state), (end.feedback, end.slopes)

    clock = problem.clock
    feedback, slopes = over_rounds(linearise, last_future(problem), path, clock, reverse=True)[1]

    def stepped(changed: TwoPointProblem) -> Array:
        def step(value: Array, t: Array, entry: Tree) -> Tree:
            now, (by_state, residual_by_control, value_by_control) = entry
            found = changed.balance(
                t, now.states, now.controls, linear_future(now, value, by_state)
            )
            change = -solve_square(residual_by_control, found.residual[:, None])[:, 0]
            return found.value + matmul(change, value_by_control), change

        change = over_rounds(step, changed.last_value, (path, slopes), clock, reverse=True)[1]
        return forwards(changed, path, Correction(change, feedback)).controls

    return controls, jax.jvp(stepped, (problem,), (changes[0],))[1]
