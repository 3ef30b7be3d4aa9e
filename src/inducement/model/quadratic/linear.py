"""Linear rules and strategies. One description of each serves the exact passes and simulation."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.players import Agent, Contract, Observation, Principal, View
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.one_round import myopic_play
from inducement.model.quadratic.stage import Stage, stage_for
from inducement.numerics.arrays import Array, Tree, above, beside, namespace, pytree, with_one
from inducement.numerics.programs import entry_at, float64
from inducement.numerics.small import TINY, apply

_MOST_SCALAR_MEMORY = 4


class Step(NamedTuple):
    """One round of a linear rule with memory r."""

    offset: Array
    """The contract's offset is offset·(1, r)."""
    slope: Array
    estimate: Array
    """The published estimate is estimate·(1, r)."""
    update: Array
    """The next memory is update·(1, r, y), plus any noise."""
    noise: Array | None = None
    """If given, noise·ξ is added to the next memory, with ξ standard normal."""


class LinearState(NamedTuple):
    """The memory r, and the mode that the rule is in."""

    memory: Array
    mode: Array


@pytree
class LinearRule(Principal):
    """A rule that gives its own matrices, for a quadratic game.

    The built-in rules are written so because it compiles and runs fastest, and `design` and `fit`
    read the matrices. Any other linear rule only sets `Principal.is_linear`.

    A subclass gives the first memory, what varies by round (`schedule`, whose arrays have a row for
    each round) and `step`. It may also jump between modes, which the agent sees.
    """

    is_smooth: ClassVar[bool] = True

    game: QuadraticGame
    first_memory: Array
    schedule: Tree

    @abstractmethod
    def step(self, t: Array, entry: Tree, mode: Array) -> Step:
        """Round t, given its row of the schedule. Use `small.matmul` for products."""

    def mode_transition(self) -> Array:
        """The chance of each next mode (columns) from each mode. Play starts in mode 0."""
        return np.ones((1, 1))

    def stage_at(self, step: Step) -> Stage:
        """The one-round game that a step offers."""
        return self.constant_stage() or stage_for(self.game, step.slope)

    @property
    def is_scalar_arithmetic(self) -> bool:
        is_plain = self.constant_stage() is not None and len(self.mode_transition()) == 1
        return is_plain and self.game.is_tiny and len(self.first_memory) <= _MOST_SCALAR_MEMORY

    @property
    def is_linear(self) -> bool:
        with float64():
            step = jax.eval_shape(self._step_from, self.start(None), np.int64(0))
        return len(self.mode_transition()) == 1 and step.noise is None

    def start(self, key: Array) -> LinearState:
        return LinearState(self.first_memory, np.int32(0))

    def announce(self, state: LinearState, t: Array, key: Array) -> Contract:
        step, memory = self._step_from(state, t), with_one(state.memory)
        return Contract(apply(step.offset, memory), step.slope, apply(step.estimate, memory))

    def update(self, state: LinearState, observation: Observation, key: Array) -> LinearState:
        return self.advance(state, self._step_from(state, observation.t), observation.signal, key)

    def advance(self, state: LinearState, step: Step, signal: Array, key: Array) -> LinearState:
        """The state after a step in which every signal has a value."""
        transition = self.mode_transition()
        memory = apply(step.update, beside(with_one(state.memory), signal))
        noise_key, mode_key = jax.random.split(key)
        if step.noise is not None:
            memory += apply(step.noise, jax.random.normal(noise_key, step.noise.shape[1:]))
        if len(transition) == 1:
            return LinearState(memory, state.mode)
        thresholds = entry_at(jnp.cumsum(transition, axis=1)[:, :-1], state.mode)
        return LinearState(memory, (jax.random.uniform(mode_key) >= thresholds).sum(dtype=np.int32))

    def update_on_record(
        self, state: LinearState, ledger: Tree, observation: Observation, key: Array
    ) -> tuple[LinearState, Tree]:
        step, signal, ledger = self.step_on_record(ledger, state, observation)
        return self.advance(state, step, signal, key), ledger

    def step_on_record(
        self, ledger: Tree, state: LinearState, observation: Observation
    ) -> tuple[Step, Array, Tree]:
        """The step, the signal to give it and the next ledger, for a round of a real record.

        By default a blank signal is taken to be the one expected from the published estimate.
        """
        step = self._step_from(state, observation.t)
        estimate = apply(step.estimate, with_one(state.memory))
        offset = apply(step.offset, with_one(state.memory))
        measurement = myopic_play(self.stage_at(step))[self.game.positions.signals]
        expected = apply(measurement, beside(with_one(estimate), offset))
        signal = self.under_own_contract(step, state, observation)
        return step, jnp.where(observation.observed, signal, expected), ledger

    def under_own_contract(self, step: Step, state: LinearState, observation: Observation) -> Array:
        """The signal, less a myopic agent's response to any other offset than the step's own."""
        at = self.game.positions
        response = myopic_play(self.stage_at(step))[at.signals, at.principal_actions]
        departure = observation.contract.offset - apply(step.offset, with_one(state.memory))
        return jnp.where(observation.observed, observation.signal - apply(response, departure), 0)

    def estimate_sd(self, ledger: Tree, state: LinearState, t: Array) -> Array | None:
        """The root-mean-square error of round t's published estimate, if the rule has a belief."""
        return None

    def _step_from(self, state: LinearState, t: Array) -> Step:
        # A mode known to be zero keeps the step the same for every run, and so computed once.
        mode = state.mode if len(self.mode_transition()) > 1 else 0
        return self.step(t, entry_at(self.schedule, t), mode)


class Pose(NamedTuple):
    """Acting as the type `(start + trend·t)·exp(growth·t)` would, in scored rounds to `until`."""

    start: Array
    trend: Array
    until: Array
    growth: Array | None = None

    def shown_type(self, t: Array, history: Array) -> tuple[Array, Array]:
        """In round t the agent acts as the type `weight·θ + shift` would."""
        posing = (t >= history) & (t < self.until)
        shown = self.start + self.trend * t
        if self.growth is not None:
            shown = shown * namespace(self.growth, t).exp(self.growth * t)
        return 1.0 - posing, posing * shown


class AffineAgent(Agent):
    """Plays the myopic action, of the true type or a posed one, plus a push.

    In round t the push is `pushes[t, mode]·s`, where s is the exact solver's state. These are the
    strategies that it can evaluate. Subclasses are pytrees with the fields `pose` and `pushes`.
    """

    if TYPE_CHECKING:

        @property
        def game(self) -> GameBasics: ...

    pose: Pose | None
    pushes: Array | None

    def shown(self, own_type: Array, t: Array) -> Array:
        """The type whose myopic action the agent takes in round t."""
        if self.pose is None:
            return own_type
        weight, shift = self.pose.shown_type(t, self.game.clock.history)
        return weight * own_type + shift

    def shown_facing(self, facing: Array, t: Array) -> Array:
        """The same, for the matrix that gives f = (1, θ, ...) from the exact solver's state."""
        return self._shown_rows(facing, self.game.positions.types, t)

    def _shown_rows(self, facing: Array, types: slice, t: Array) -> Array:
        if self.pose is None:
            return facing
        weight, shift = self.pose.shown_type(t, self.game.clock.history)
        shown = weight * facing[types] + shift[:, None] * np.eye(1, facing.shape[1])
        return above(facing[: types.start], shown, facing[types.stop :])

    def filled_in(self: Any, zero_pushes: Array | None) -> "AffineAgent":
        """The same play, with a pose that is never taken and these pushes, where it had none."""
        nothing = np.zeros(len(self.game.names.types))
        pushes = zero_pushes if self.pushes is None else self.pushes
        return replace(self, pose=self.pose or Pose(nothing, nothing, 0), pushes=pushes)


@pytree
class LinearAgent(AffineAgent):
    """In a quadratic game. Against a `LinearRule` with memory r, s = (1, θ − mean_type(t), r).

    Without pushes, this agent can face any rule.
    """

    game: QuadraticGame
    stage: Stage | None
    pose: Pose | None = None
    pushes: Array | None = None

    @property
    def is_scalar_arithmetic(self) -> bool:
        return (
            self.stage is not None and self.game.is_tiny and len(self.stage.response) <= TINY // 2
        )

    def act(self, state: Tree, view: View, key: Array) -> Array:
        shown = self.shown(view.type, view.t)
        stage = self.stage or stage_for(self.game, view.contract.slope)
        action = apply(stage.response, beside(with_one(shown), view.contract.offset))
        if self.pushes is None:
            return action
        memory, mode = view.principal_state
        pushes = entry_at(self.pushes, view.t)
        push = pushes[0] if len(pushes) == 1 else entry_at(pushes, mode)
        deviation = view.type - self.game.mean_type(view.t)
        return action + apply(push, beside(with_one(deviation), memory))
