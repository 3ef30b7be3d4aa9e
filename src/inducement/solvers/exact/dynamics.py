"""What the exact passes read: each round as matrices on a state s, whose first entry is 1.

Here too is the source of those matrices for a `LinearRule` in a quadratic game, where the state is
s = (1, θ − mean_type(t), r) and r is the rule's memory. `derived` has the source for other games.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.quadratic.form import LinearRanges
from inducement.model.quadratic.linear import AffineAgent, LinearAgent, LinearRule
from inducement.model.quadratic.stage import Stage
from inducement.numerics.arrays import Array, Tree, above, beside, is_traced, padded, pytree
from inducement.numerics.small import TINY, covariance_root, matmul, sandwich
from inducement.numerics.steps import Moments
from inducement.solvers.exact.modes import Modes, RuleModes

MOST_ZERO_PUSHES = 2**17
"""Up to this many numbers, an agent who never pushes gets pushes of zero, to share a program."""
_MOST_CURVES = 15
"""The cube of this is below the 4,096 terms that one kernel allows."""


class Round(NamedTuple):
    """One round in one mode, in terms of the state s and the stage's c = (f, v).

    The next state is `carry·s + input_weights·inputs·c`, plus noise.
    """

    stage: Stage
    facing: Array
    """f = facing·s. It starts with (1, θ)."""
    estimate: Array
    """The published estimate is estimate·s."""
    carry: Array
    inputs: Array
    """What the action moves the state through, as a matrix on c: the mean signal, or v itself."""
    input_weights: Array
    control: Array
    """`[state, actions]`: ∂(next state)/∂v."""
    noise: Array
    """The covariance that the round's shocks add to the next state."""
    ranges: LinearRanges | None
    """The plausible ranges, if the chances of leaving them are wanted."""
    shocks: Array | None
    """A root of `noise`, with the signals' shocks first. Given if the agent dislikes risk."""

    def transition(self, core: Array) -> Array:
        """The map from s to the next state's mean, if c = core·s."""
        return self.carry + matmul(self.input_weights, matmul(self.inputs, core))


class Dynamics(ABC):
    """A rule in a game, as the passes read it. Subclasses are pytrees."""

    @property
    @abstractmethod
    def game(self) -> GameBasics:
        """Its clock sets the rounds that are played."""

    @property
    @abstractmethod
    def modes(self) -> Modes:
        """The modes that play jumps between."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The length of the state."""

    @property
    def actions(self) -> int:
        """The length of v."""
        return len(self.game.names.agent_actions)

    @property
    def schedule(self) -> Tree:
        """Arrays with a row for each round, which `round` is given as its `entry`."""
        return None

    @property
    def is_tiny(self) -> bool:
        """Whether a pass can be compiled as one kernel."""
        return False

    @abstractmethod
    def first_state(self) -> Moments:
        """The moments of s in the first round. The type's gap is independent of the rest."""

    def first_shocks(self) -> Array:
        """A root `[state, shocks]` of the first state's covariance, given the type."""
        return np.zeros((self.size, 0))

    @abstractmethod
    def round(self, t: Array, entry: Tree, mode: Array) -> Round:
        """Round t in one mode."""

    @abstractmethod
    def agent_with(self, pushes: Array | None) -> AffineAgent:
        """The agent who adds these pushes to the myopic action."""

    @abstractmethod
    def in_shared_shape(self, agent: AffineAgent | None) -> AffineAgent:
        """The same agent, or a myopic one, in the form that lets all share one program."""

    def zero_pushes(self) -> Array | None:
        """`[rounds, modes, actions, state]`, or None if there would be too many."""
        game, modes = self.game, len(self.modes.first_chances)
        shape = (game.clock.capacity, modes, self.actions, self.size)
        return np.zeros(shape) if math.prod(shape) <= MOST_ZERO_PUSHES else None


@pytree
class RuleDynamics(Dynamics):
    """A `LinearRule` gives its matrices itself."""

    rule: LinearRule

    @property
    def game(self) -> GameBasics:
        return self.rule.game

    @property
    def modes(self) -> RuleModes:
        return RuleModes(self.rule.mode_transition())

    @property
    def size(self) -> int:
        return state_size(self.rule)

    @property
    def schedule(self) -> Tree:
        return self.rule.schedule

    @property
    def is_tiny(self) -> bool:
        game = self.rule.game
        names = game.names
        # With risk, a pass holds forms in the actions and the shocks as well as the state.
        extra = len(names.agent_actions) + len(names.signals) + 2 * len(names.types)
        size = self.size + (0 if game.risk_aversion is None else extra)
        return game.is_tiny and size <= TINY and len(names.agent_actions) <= TINY // 2

    def first_state(self) -> Moments:
        return first_state(self.rule)

    def round(self, t: Array, entry: Tree, mode: int) -> Round:
        return round_of(self.rule, t, entry, mode)

    def agent_with(self, pushes: Array | None) -> LinearAgent:
        return LinearAgent(self.rule.game, self.rule.constant_stage(), pushes=pushes)

    def in_shared_shape(self, agent: AffineAgent | None) -> AffineAgent:
        agent = agent or self.agent_with(None)
        if not self.rule.game.is_quick or is_traced(self, agent):
            return agent
        return agent.filled_in(self.zero_pushes())


def dynamics_of(rule: LinearRule | Dynamics) -> Dynamics:
    """The passes take either."""
    return rule if isinstance(rule, Dynamics) else RuleDynamics(rule)


def round_of(rule: LinearRule, t: Array, entry: Tree, mode: int) -> Round:
    """Round t of a `LinearRule` in one mode, with f = (1, θ, a) and the mean signal as input."""
    game, step = rule.game, rule.step(t, entry, mode)
    types, memory = len(game.names.types), len(rule.first_memory)
    size, stage = state_size(rule), rule.stage_at(step)

    def on_state(matrix: Array) -> Array:
        """From a matrix on (1, r), or on (1, r, y) with y left out."""
        return beside(matrix[:, :1], np.zeros((len(matrix), types)), matrix[:, 1 : 1 + memory])

    one, deviation = np.eye(1, size), np.eye(types, size, 1)
    by_signal = jnp.pad(step.update[:, 1 + memory :], ((1 + types, 0), (0, 0)))
    noise = sandwich(by_signal, game.noise_covariance) + padded(game.drift_covariance, 1, memory)
    if step.noise is not None:
        noise += padded(matmul(step.noise, step.noise.T), before=1 + types)
    shocks = None
    if game.risk_aversion is not None:
        shocks = beside(
            matmul(by_signal, covariance_root(game.noise_covariance)),
            jnp.pad(covariance_root(game.drift_covariance), ((1, memory), (0, 0))),
            *([] if step.noise is None else [jnp.pad(step.noise, ((1 + types, 0), (0, 0)))]),
        )
    return Round(
        stage,
        facing=above(one, deviation + game.mean_type(t)[:, None] * one, on_state(step.offset)),
        estimate=on_state(step.estimate),
        carry=above(one, game.persistence[:, None] * deviation, on_state(step.update)),
        inputs=stage.lift[game.positions.signals],
        input_weights=by_signal,
        control=matmul(by_signal, game.signal_by_action),
        noise=noise,
        ranges=game.plausible,
        shocks=shocks,
    )


def play_of(agent: AffineAgent, now: Round, t: Array, pushes: Array | None, mode: Array) -> Array:
    """The map from s to c = (f, v) under the agent's strategy. `pushes` is round t's row."""
    action = matmul(now.stage.response, agent.shown_facing(now.facing, t))
    return above(now.facing, action if pushes is None else action + pushes[mode])


def first_state(rule: LinearRule) -> Moments:
    """The moments of s in the first round."""
    game = rule.game
    mean = beside(np.ones(1), game.population.mean - game.prior.mean, rule.first_memory)
    return Moments(mean, padded(game.population.covariance, 1, len(rule.first_memory)))


def state_size(rule: LinearRule) -> int:
    """The length of s."""
    return 1 + len(rule.game.names.types) + len(rule.first_memory)


def is_tiny(rule: LinearRule | Dynamics, *_: object, curves: bool = False) -> bool:
    """Whether a pass over this rule can be compiled as one kernel."""
    dynamics = dynamics_of(rule)
    if not (curves and dynamics.is_tiny and isinstance(dynamics, RuleDynamics)):
        return dynamics.is_tiny
    # Curves multiply matrices with a row for each variable and estimate, or for each range.
    game = dynamics.rule.game
    rows = 1 + len(game.names.variables) + len(game.names.types)
    return max(rows, len(game.plausible.names) if game.plausible else 0) <= _MOST_CURVES
