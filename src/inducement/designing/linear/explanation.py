"""Reading a designed rule: the estimate behind its contracts, and how it answers past signals."""

import dataclasses

import numpy as np

from inducement.designing.linear.goal import Goal
from inducement.model.quadratic.linear import LinearAgent, LinearRule
from inducement.numerics.arrays import Array, Tree
from inducement.numerics.least_norm import solve_least_norm
from inducement.numerics.programs import compiled, over_rounds
from inducement.numerics.steps import Moments
from inducement.rules.tabulated import RuleTable
from inducement.solvers.exact.dynamics import first_state, is_tiny, play_of, round_of


@compiled(tiny=is_tiny)
def _state_moments(rule: LinearRule, agent: LinearAgent) -> Moments:
    """The moments of (1, θ − its mean path, r) as each round starts, in a rule of one mode."""

    def step(state: Moments, t: Array, entry: Tree) -> Tree:
        now = round_of(rule, t, entry[0], 0)
        return state.mapped(now.transition(play_of(agent, now, t, entry[1], 0)), now.noise), state

    return over_rounds(step, first_state(rule), (rule.schedule, agent.pushes), rule.game.clock)[1]


def with_own_estimates(table: RuleTable, goal: Goal, strategy: str) -> RuleTable:
    """The same rule, publishing the estimate that its own contracts stand for.

    That is `E θ + Cov(θ, r)·Var(r)⁺·(r − E r)` for the memory r, if the agent plays `strategy`.
    Under a stated contract, it is moved to the nearest estimate whose contract is the one offered.
    """
    game, estimate = goal.game, table.matrices["estimate"]
    rounds, types = game.clock.rounds, game.positions.types
    if len(table.mode_transition) == 1:
        rule = table.build(game.quadratic)
        mean, covariance = (
            each[:rounds] for each in _state_moments(rule, goal.agent(strategy, rule))
        )
        memory = slice(types.stop, None)
        sd = np.sqrt(np.maximum(covariance.diagonal(axis1=1, axis2=2)[:, None, memory], 0))
        sd = np.where(sd > 0, sd, np.inf)
        inverse = np.linalg.pinv(covariance[:, memory, memory] / sd / sd.mT, 1e-9, hermitian=True)
        slope = covariance[:, types, memory] / sd @ inverse / sd
        level = game.mean_type(np.arange(rounds)[:, None]) + mean[:, types]
        constant = level[..., None] - slope @ mean[:, memory, None]
        estimate = np.concatenate([constant, slope], axis=-1)[:, None]
    if (stated := game.quadratic.stated_offset) is not None:
        offered = stated[:, 1:] @ estimate + stated[:, :1] * np.eye(1, estimate.shape[-1])
        inverse = solve_least_norm(stated[:, 1:], np.eye(len(stated))).value
        estimate = estimate + inverse @ (table.matrices["offset"] - offered)
    return dataclasses.replace(table, matrices=table.matrices | {"estimate": estimate})


def by_round(table: RuleTable, name: str) -> Array:
    """One of the table's matrices, for every round and mode."""
    matrices = table.matrices[name]
    return np.broadcast_to(matrices, (table.horizon + table.history, *matrices.shape[1:]))


def response_to_past(table: RuleTable, t: int) -> Array:
    """`[t, actions, signals]`: what a unit more of each earlier signal adds to round t's offset.

    For round s that is `offset_t·carry_(t−1)···carry_(s+1)·listen_s`, where an update's columns
    are (constant, carry, listen). It is averaged over the rule's modes.
    """
    offsets, updates, moves = (
        by_round(table, "offset"),
        by_round(table, "update"),
        table.mode_transition,
    )
    chances = [np.eye(len(moves))[0]]
    for _ in range(t):
        chances.append(chances[-1] @ moves)
    memory = len(table.first_memory)
    effect = offsets[t, :, :, 1:]
    response = np.empty((t, effect.shape[1], len(table.names.signals)))
    for earlier in reversed(range(t)):
        through = np.tensordot(moves, effect, 1) @ updates[earlier, :, :, 1:]
        response[earlier] = np.tensordot(chances[earlier], through[..., memory:], 1)
        effect = through[..., :memory]
    return response


def fixed_offsets(table: RuleTable) -> Array:
    """`[rounds, actions]`: each offset if every earlier signal was zero, in a rule of one mode."""
    memory, offsets = np.append(1, table.first_memory), []
    for offset, update in zip(by_round(table, "offset"), by_round(table, "update"), strict=True):
        offsets.append(offset[0] @ memory)
        memory = np.append(1, update[0, :, : len(memory)] @ memory)
    return np.array(offsets)
