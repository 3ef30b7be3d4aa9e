"""Solving a two-point problem by damped Newton steps."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from inducement.numerics.arrays import Array, Tree
from inducement.numerics.programs import Clock, compiled, over_rounds
from inducement.numerics.small import matmul
from inducement.numerics.two_point.problem import TwoPointProblem
from inducement.numerics.two_point.steps import (
    Correction,
    SolvedRound,
    Trajectory,
    forwards,
    last_future,
    newton_step,
    unmoved,
)

_STEPS_IN_A_ROUND, _SMALL_STEP = 10, 0.05
_NEAR, _SETTLED = 1e-6, 1e-10
_LEAST_BOLDNESS = 1e-3


class Pace(NamedTuple):
    """How one search goes about it."""

    boldness: Array
    """At most 1, which damps least."""
    largest_move: Array
    """Of any round's control in one pass, by the ruler."""
    most_steps: Array


class Attempt(NamedTuple):
    """Where one search ended. Controls and outputs have a row for each round."""

    is_solution: Array
    controls: Array
    output: Tree


class _Iterate(NamedTuple):
    path: Trajectory
    correction: Correction
    gap: Array
    """The largest step that any round took in the last backward pass."""
    holds: Array
    output: Tree
    boldness: Array
    calm_steps: Array
    steps: Array


def _backwards(problem: TwoPointProblem, path: Trajectory, last: _Iterate) -> Tree:
    """The gap, whether all holds, how far the changes agree with the last, and each round's."""

    def damping(solved: SolvedRound) -> Array:
        return jnp.minimum(jnp.where(solved.steps > 0, solved.size, last.gap), 1) / last.boldness

    def is_far(solved: SolvedRound) -> Array:
        return (solved.size > _SMALL_STEP) & (solved.steps < _STEPS_IN_A_ROUND)

    def step(carried: Tree, t: Array, entry: Tree) -> Tree:
        (future, gap, holds, agreement), (now, earlier) = carried, entry
        advance = jax.jit(functools.partial(newton_step, problem, t, now, future, damping))
        start = SolvedRound(now.controls, np.int64(0), np.float64(np.inf), np.float64(0))
        end = lax.while_loop(is_far, advance, SolvedRound(*start[:4], *_blank(advance, start)[4:]))
        change, found = end.control - now.controls, end.balance
        agreement += (matmul(found.ruler, change) * matmul(found.ruler, earlier)).sum()
        totals = jnp.maximum(gap, end.largest), holds & found.holds, agreement
        return ((end.value, end.value_by_state), *totals), (
            Correction(change, end.feedback),
            found.output,
        )

    start = last_future(problem), np.float64(0), np.True_, np.float64(0)
    entries = path, last.correction.change
    (_, *totals), rounds = over_rounds(step, start, entries, problem.clock, reverse=True)
    return *totals, *rounds


def _blank(function: Callable, *arguments: Tree) -> Tree:
    """Zeros, in the shape of a function's results."""
    return jax.tree.map(jnp.zeros_like, jax.eval_shape(function, *arguments))


@compiled(tiny=lambda problem, *_: problem.is_tiny)
def attempt(problem: TwoPointProblem, start: Array, pace: Pace) -> Attempt:
    """Search from the same control in every round. Derivatives come from `differentiable`.

    A step is damped by its predecessor's size over the boldness, so the last steps are Newton's
    own. The boldness falls after a step that overshoots or overflows, and then recovers.
    """

    def advance(last: _Iterate) -> _Iterate:
        path = forwards(problem, last.path, last.correction, pace.largest_move)
        gap, holds, agreement, correction, output = _backwards(problem, path, last)
        overshot = (agreement < 0) & (gap > last.gap / 2)
        bolder = jnp.where(
            overshot, last.boldness / 2, jnp.minimum(1.3 * last.boldness, pace.boldness)
        )
        calm_steps = jnp.where(gap < _NEAR, last.calm_steps + 1, 0)
        taken = _Iterate(path, correction, gap, holds, output, bolder, calm_steps, last.steps + 1)
        shorter = last.correction._replace(change=last.correction.change / 2)
        refused = last._replace(
            correction=shorter, gap=1.0, boldness=last.boldness / 4, steps=last.steps + 1
        )
        return jax.tree.map(functools.partial(jnp.where, jnp.isfinite(gap)), taken, refused)

    def has_settled(last: _Iterate) -> Array:
        # The ruler may miss some controls, so a few steps must be calm. Many mean rounding error.
        return last.calm_steps >= jnp.where(last.gap < _SETTLED, 3, 10)

    def goes_on(last: _Iterate) -> Array:
        return (
            ~has_settled(last) & (last.steps < pace.most_steps) & (last.boldness > _LEAST_BOLDNESS)
        )

    clock = problem.clock
    rows = clock.rounds if isinstance(clock, Clock) else clock.capacity
    one_round = _blank(
        lambda t: problem.balance(t, problem.first_state, start, lambda _: problem.last_value), 0
    )
    output, controls = jax.tree.map(
        lambda leaf: jnp.broadcast_to(leaf, (rows, *leaf.shape)), (one_round.output, start)
    )
    counts = np.int64(0), np.int64(0)
    first = _Iterate(
        *unmoved(problem, controls), np.float64(1), np.False_, output, pace.boldness, *counts
    )
    end = lax.while_loop(goes_on, advance, first)
    return Attempt(has_settled(end) & end.holds, end.path.controls, end.output)
