"""A linear rule's round, written in the state s = (1, θ − mean_type(t), r)."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from inducement.model.quadratic.linear import LinearAgent, LinearRule
from inducement.model.quadratic.stage import Stage
from inducement.numerics.arrays import Array, Tree, above, beside, padded
from inducement.numerics.small import TINY, matmul, sandwich
from inducement.numerics.steps import Moments


class Round(NamedTuple):
    """With signal y, the next state is `carry·s + listen·y`, plus drift and the rule's noise."""

    stage: Stage
    facing: Array
    """(1, θ, a) = facing·s."""
    estimate: Array
    carry: Array
    listen: Array
    noise: Array
    """The covariance that the signal's noise, the drift and the rule add to the next state."""

    def transition(self, core: Array) -> Array:
        """The map from s to the next state's mean, if (1, θ, a, v) = core·s."""
        signal = self.stage.lift[-self.listen.shape[1] :]
        return self.carry + matmul(self.listen, matmul(signal, core))


def round_of(rule: LinearRule, t: Array, entry: Tree, mode: int) -> Round:
    """Round t in one mode."""
    game, step = rule.game, rule.step(t, entry, mode)
    types, memory = len(game.names.types), len(rule.first_memory)
    size = state_size(rule)

    def on_state(matrix: Array) -> Array:
        return beside(matrix[:, :1], np.zeros((len(matrix), types)), matrix[:, 1 : 1 + memory])

    one, deviation = np.eye(1, size), np.eye(types, size, 1)
    facing = above(one, deviation + game.mean_type(t)[:, None] * one, on_state(step.offset))
    carry = above(one, game.persistence[:, None] * deviation, on_state(step.update))
    listen = jnp.pad(step.update[:, 1 + memory :], ((1 + types, 0), (0, 0)))
    noise = sandwich(listen, game.noise_covariance) + padded(game.drift_covariance, 1, memory)
    if step.noise is not None:
        noise += padded(matmul(step.noise, step.noise.T), before=1 + types)
    return Round(rule.stage_at(step), facing, on_state(step.estimate), carry, listen, noise)


def play_of(agent: LinearAgent, now: Round, t: Array, pushes: Array | None, mode: int) -> Array:
    """The map from s to (1, θ, a, v) under the agent's strategy."""
    seen = now.facing
    if agent.pose is not None:
        weight, shift = agent.pose.shown_type(t, agent.game.clock.history)
        types = agent.game.positions.types
        shown = weight * seen[types] + shift[:, None] * np.eye(1, seen.shape[1])
        seen = above(seen[:1], shown, seen[types.stop :])
    action = matmul(now.stage.response, seen)
    return above(now.facing, action if pushes is None else action + pushes[mode])


def first_state(rule: LinearRule) -> Moments:
    game = rule.game
    mean = beside(np.ones(1), game.population.mean - game.prior.mean, rule.first_memory)
    return Moments(mean, padded(game.population.covariance, 1, len(rule.first_memory)))


def state_size(rule: LinearRule) -> int:
    return 1 + len(rule.game.names.types) + len(rule.first_memory)


def is_tiny(rule: LinearRule, *_: object, curves: bool = False) -> bool:
    """Whether a pass over this rule can be compiled as one kernel."""
    actions = len(rule.game.names.agent_actions)
    return not curves and rule.game.is_tiny and state_size(rule) <= TINY and actions <= TINY // 2
