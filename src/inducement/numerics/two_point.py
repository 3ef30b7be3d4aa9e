"""Equations over rounds, in which a state runs forwards and a value runs backwards.

Given a control k_t for each round, `p_{t+1} = moved(p_t, k_t)` from a known first state, and
`(V_t, residual_t) = balance(p_t, k_t, V_{t+1})` from a known last value. A solution makes every
residual zero.

Newton's method takes a pass in each direction. Going backwards, it holds V_{t+1} as a linear
function of p_{t+1}, and solves round t for k_t as a linear function of p_t. Going forwards, it
plays those functions. So a step takes time in proportion to the number of rounds.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from inducement.numerics.arrays import Array, Tree, beside
from inducement.numerics.programs import Clock, compiled, over_rounds
from inducement.numerics.small import matmul, safe_sqrt, solve_square

_LARGEST_STEP, _LARGEST_MOVE = 0.5, 1.5
"""By the ruler: one step within a round, and all that a round's control moves in one pass."""
_STEPS_IN_A_ROUND, _SMALL_STEP = 10, 0.05
_NEAR, _SETTLED = 1e-6, 1e-10
_LEAST_BOLDNESS = 1e-3


class Balance(NamedTuple):
    """One round's equations. States, controls, values and residuals are vectors."""

    value: Array
    residual: Array
    damper: Array
    """`[controls, controls]`: a multiple of this, added to the Jacobian, slows a step safely."""
    ruler: Array
    """`|ruler·change|` is the size of a change in the control, with 1 a large one."""
    holds: Array
    """Whether a zero of the residual is a solution that is wanted."""
    output: Tree


class TwoPointProblem(ABC):
    """Subclasses are pytrees."""

    @property
    @abstractmethod
    def clock(self) -> Clock:
        """The rounds."""

    @property
    @abstractmethod
    def first_state(self) -> Array:
        """p in the first round."""

    @property
    @abstractmethod
    def last_value(self) -> Array:
        """V after the last round."""

    @property
    @abstractmethod
    def is_tiny(self) -> bool:
        """Whether a round can be compiled as one kernel."""

    @abstractmethod
    def moved(self, state: Array, control: Array) -> tuple[Array, Array]:
        """The next state, and the `Balance.ruler`."""

    @abstractmethod
    def balance(
        self, t: Array, state: Array, control: Array, value_after: Callable[[Array], Array]
    ) -> Balance:
        """Round t. `value_after` gives the next value from the next state."""


class Attempt(NamedTuple):
    """Where one search ended. Controls and outputs have a row for each round."""

    is_solution: Array
    controls: Array
    output: Tree


class _Path(NamedTuple):
    states: Array
    next_states: Array
    controls: Array


class _Policy(NamedTuple):
    """A round's control is the path's, plus `change + feedback·(p − the path's p)`."""

    change: Array
    feedback: Array


class _Slopes(NamedTuple):
    """A round's derivatives."""

    next_value_by_state: Array
    residual_by_control: Array
    value_by_control: Array


class _Solved(NamedTuple):
    """A round, part of the way through its own steps."""

    control: Array
    steps: Array
    size: Array
    largest: Array
    feedback: Array = None
    value: Array = None
    value_by_state: Array = None
    balance: Tree = None
    slopes: Tree = None


class _Search(NamedTuple):
    path: _Path
    policy: _Policy
    gap: Array
    """The largest step that any round took in the last backward pass."""
    holds: Array
    output: Tree
    boldness: Array
    calm_steps: Array
    steps: Array


def _size(ruler: Array, change: Array) -> Array:
    return safe_sqrt((matmul(ruler, change) ** 2).sum())


def _forwards(problem: TwoPointProblem, path: _Path, policy: _Policy) -> _Path:
    def step(state: Array, t: Array, entry: Tree) -> Tree:
        old, (change, feedback) = entry
        change = change + matmul(feedback, state - old.states)
        size = _size(problem.moved(state, old.controls)[1], change)
        control = old.controls + change / jnp.maximum(size / _LARGEST_MOVE, 1)
        following = problem.moved(state, control)[0]
        return following, _Path(state, following, control)

    return over_rounds(step, problem.first_state, (path, policy), problem.clock)[1]


def _unmoved(problem: TwoPointProblem, controls: Array) -> tuple[_Path, _Policy]:
    """What `_forwards` needs in order to play these controls."""
    states = jnp.zeros((len(controls), len(problem.first_state)))
    feedback = jnp.zeros((*controls.shape, states.shape[1]))
    return _Path(states, states, controls), _Policy(jnp.zeros(controls.shape), feedback)


def _newton_step(
    problem: TwoPointProblem,
    t: Array,
    now: _Path,
    future: tuple[Array, Array],
    damping: Callable[[_Solved], Array],
    last: _Solved,
) -> _Solved:
    """One step on round t's own control. `future` is the next value, and its slope in the state."""
    states, controls = len(now.states), len(now.controls)

    def equations(point: Array) -> tuple[Array, Balance]:
        found = problem.balance(t, point[:states], point[states:], _linear(now, *future))
        return beside(found.residual, found.value), found

    def along(direction: Array) -> Tree:
        point = beside(now.states, last.control)
        return jax.jvp(equations, (point,), (direction,), has_aux=True)[1:]

    directions = np.eye(states + controls)
    rows, each = lax.map(along, directions) if problem.is_tiny else jax.vmap(along)(directions)
    found = jax.tree.map(lambda leaf: leaf[0], each)
    slopes = _Slopes(future[1], rows[states:, :controls].T, rows[states:, controls:])
    solved = -solve_square(
        slopes.residual_by_control + damping(last) * found.damper,
        beside(found.residual[:, None], rows[:states, :controls].T),
    )
    size = _size(found.ruler, solved[:, 0])
    solved = solved / jnp.maximum(size / _LARGEST_STEP, 1)
    change, feedback = solved[:, 0], solved[:, 1:]
    return _Solved(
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


def _linear(now: _Path, value: Array, by_state: Array) -> Callable[[Array], Array]:
    return lambda following: value + matmul(following - now.next_states, by_state)


def _last_future(problem: TwoPointProblem) -> tuple[Array, Array]:
    return problem.last_value, np.zeros((len(problem.first_state), len(problem.last_value)))


def _backwards(problem: TwoPointProblem, path: _Path, last: _Search) -> Tree:
    """The gap, whether all holds, how far the changes agree with the last, and each round's."""

    def damping(solved: _Solved) -> Array:
        return jnp.minimum(jnp.where(solved.steps > 0, solved.size, last.gap), 1) / last.boldness

    def is_far(solved: _Solved) -> Array:
        return (solved.size > _SMALL_STEP) & (solved.steps < _STEPS_IN_A_ROUND)

    def step(carried: Tree, t: Array, entry: Tree) -> Tree:
        (future, gap, holds, agreement), (now, earlier) = carried, entry
        advance = jax.jit(functools.partial(_newton_step, problem, t, now, future, damping))
        start = _Solved(now.controls, np.int64(0), np.float64(np.inf), np.float64(0))
        end = lax.while_loop(is_far, advance, _Solved(*start[:4], *_blank(advance, start)[4:]))
        change, found = end.control - now.controls, end.balance
        agreement += (matmul(found.ruler, change) * matmul(found.ruler, earlier)).sum()
        totals = jnp.maximum(gap, end.largest), holds & found.holds, agreement
        return ((end.value, end.value_by_state), *totals), (
            _Policy(change, end.feedback),
            found.output,
        )

    start = _last_future(problem), np.float64(0), np.True_, np.float64(0)
    entries = path, last.policy.change
    (_, *totals), rounds = over_rounds(step, start, entries, problem.clock, reverse=True)
    return *totals, *rounds


def _blank(function: Callable, *arguments: Tree) -> Tree:
    """Zeros, in the shape of a function's results."""
    return jax.tree.map(jnp.zeros_like, jax.eval_shape(function, *arguments))


@compiled(saved=True, tiny=lambda problem, *_: problem.is_tiny)
def attempt(problem: TwoPointProblem, start: Array, boldness: Array, most_steps: Array) -> Attempt:
    """Search from the same control in every round. Derivatives come from `differentiable`.

    A step is damped by its predecessor's size over the boldness, so the last steps are Newton's
    own. The boldness falls after a step that overshoots or overflows, and then recovers.
    """

    def advance(last: _Search) -> _Search:
        path = _forwards(problem, last.path, last.policy)
        gap, holds, agreement, policy, output = _backwards(problem, path, last)
        overshot = (agreement < 0) & (gap > last.gap / 2)
        bolder = jnp.where(overshot, last.boldness / 2, jnp.minimum(1.3 * last.boldness, boldness))
        calm_steps = jnp.where(gap < _NEAR, last.calm_steps + 1, 0)
        taken = _Search(path, policy, gap, holds, output, bolder, calm_steps, last.steps + 1)
        shorter = last.policy._replace(change=last.policy.change / 2)
        refused = last._replace(
            policy=shorter, gap=1.0, boldness=last.boldness / 4, steps=last.steps + 1
        )
        return jax.tree.map(functools.partial(jnp.where, jnp.isfinite(gap)), taken, refused)

    def has_settled(last: _Search) -> Array:
        # The ruler may miss some controls, so a few steps must be calm. Many mean rounding error.
        return last.calm_steps >= jnp.where(last.gap < _SETTLED, 3, 10)

    def goes_on(last: _Search) -> Array:
        return ~has_settled(last) & (last.steps < most_steps) & (last.boldness > _LEAST_BOLDNESS)

    clock = problem.clock
    rows = clock.rounds if isinstance(clock, Clock) else clock.capacity
    one_round = _blank(
        lambda t: problem.balance(t, problem.first_state, start, lambda _: problem.last_value), 0
    )
    output, controls = jax.tree.map(
        lambda leaf: jnp.broadcast_to(leaf, (rows, *leaf.shape)), (one_round.output, start)
    )
    counts = np.int64(0), np.int64(0)
    first = _Search(
        *_unmoved(problem, controls), np.float64(1), np.False_, output, boldness, *counts
    )
    end = lax.while_loop(goes_on, advance, first)
    return Attempt(has_settled(end) & end.holds, end.path.controls, end.output)


def differentiable(problem: TwoPointProblem, controls: Array) -> tuple[Array, Tree]:
    """A solution's controls and outputs, with their derivatives in the problem's numbers."""
    controls = _implicit(problem, controls)
    path = _forwards(problem, *_unmoved(problem, controls))

    def step(value: Array, t: Array, now: _Path) -> Tree:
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
    path = _forwards(problem, *_unmoved(problem, controls))

    def linearise(future: Tree, t: Array, now: _Path) -> Tree:
        start = _Solved(now.controls, np.int64(0), np.float64(0), np.float64(0))
        end = _newton_step(problem, t, now, future, lambda _: 0.0, start)
        return (end.value, end.value_by_state), (end.feedback, end.slopes)

    clock = problem.clock
    feedback, slopes = over_rounds(linearise, _last_future(problem), path, clock, reverse=True)[1]

    def stepped(changed: TwoPointProblem) -> Array:
        def step(value: Array, t: Array, entry: Tree) -> Tree:
            now, (by_state, residual_by_control, value_by_control) = entry
            found = changed.balance(t, now.states, now.controls, _linear(now, value, by_state))
            change = -solve_square(residual_by_control, found.residual[:, None])[:, 0]
            return found.value + matmul(change, value_by_control), change

        change = over_rounds(step, changed.last_value, (path, slopes), clock, reverse=True)[1]
        return _forwards(changed, path, _Policy(change, feedback)).controls

    return controls, jax.jvp(stepped, (problem,), (changes[0],))[1]
