"""The two passes: backwards over the grids, then forwards over simulated runs.

Backwards, for each column: `V_t(s) = E[cost + discount·W_t(s⁺)]` at the agent's action, where s⁺
is the state after the round, and `W_t(s⁺) = E V_{t+1}(s⁺ + shocks)`.

Reading a figure off `V_0` converges slowly, because it jumps wherever the agent switches peak. So
runs are played off the grid, and each adds up the splines' misses along its way:

    figure = E V_0(s_0) + Σ_t weight_t·(E[cost + discount·W_t(s⁺) | s_t] − V_t(s_t)).

The splines cancel out of its mean, and only reduce its variance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.model.action_ranges import bounds_of
from inducement.model.players import Agent
from inducement.numerics.arrays import Array
from inducement.numerics.quadrature import stratified_normals
from inducement.solvers.grid.rounds import Planner, Rounds
from inducement.solvers.grid.tables import Grid, Table

BATCH = 64
"""Runs whose draws are stratified together. Batches are independent, which gives a standard error."""

_CLOUD = 1024
"""The most runs whose states are kept."""


class Values(NamedTuple):
    """What the backward pass finds. Sequences go by round."""

    now: Sequence[Table]
    """V."""
    ahead: Sequence[Table]
    """W."""
    by_type: Table
    """`V_0`, averaged over the first conditions."""
    start: Array
    """`E V_0`, for each column."""
    roughness: Array
    """`[rounds, axes, columns]`."""
    farthest: float
    """The largest of each round's median action, in widths of the planner's ranges."""


def backward(rounds: Rounds, who: Agent | Planner, grids: Sequence[Grid]) -> Values:
    columns, last = len(rounds.setting.summed), grids[-1]
    after_last = last._replace(counts=np.ones_like(last.counts))
    ahead = [after_last.table(np.zeros(columns * after_last.size))]
    now, roughness, farthest = [], [], 0.0
    for t, grid in reversed(list(enumerate(grids))):
        states, table = grid.states(), rounds.loaded(ahead[-1])
        actions = rounds.actions(who, t, states, table)
        values = grid.shaped(rounds.values(t, states, actions, table)[0])
        coefficients = grid.fitted(values)
        now.append(grid.table(coefficients))
        roughness.append(grid.roughness(values))
        if t:
            ahead.append(grid.table(grid.averaged(coefficients, rounds.between)))
        if isinstance(who, Planner):
            widths = abs(actions - who.ranges[0]) / np.ptp(who.ranges, axis=0).clip(1e-300)
            farthest = max(farthest, np.median(widths.max(axis=1)))
    by_type = grid.averaged(coefficients, rounds.at_start[0])
    overall = grid.table(grid.averaged(by_type, rounds.at_start[1]))
    start = overall.at(rounds.middle[:, None], np.arange(columns)[:, None])[:, 0]
    return Values(
        now[::-1], ahead[::-1], grid.table(by_type), start, np.array(roughness[::-1]), farthest
    )


class Runs(NamedTuple):
    """What the forward pass finds."""

    corrected: Array
    """`[batches, columns]`: the figure above, per round."""
    plain: Array
    """`[runs, columns]`: each run's own expected costs, per round."""
    costs: Array
    """`[rounds, batches, costs]`."""
    moments: Array
    """The mean and the variance of `Played.recorded`, `[2, rounds, entries]`."""
    implausible: Array
    """`[rounds, ranges]`."""
    clouds: Sequence[Array]
    """Some runs' states before each round."""
    at_limit: Array
    """`[2, actions]`: the share of a planner's actions that are at each end of the ranges."""


def draws(rounds: Rounds, seed: int, t: int, runs: int) -> Array:
    """`[runs, shocks]` for round t, or for the start if t is −1. More runs only add rows."""
    world = rounds.setting.world
    count = world.shocks_at_start if t < 0 else world.shocks_per_round
    parts = [
        stratified_normals(np.random.default_rng([seed, t + 1, part]), 8, count, BATCH)
        for part in range(-(-runs // (8 * BATCH)))
    ]
    return np.concatenate(parts).mT.reshape(len(parts) * 8 * BATCH, count)[:runs]


def forward(rounds: Rounds, who: Agent | Planner, values: Values, runs: int, seed: int) -> Runs:
    setting, game = rounds.setting, rounds.setting.game
    columns = np.arange(len(setting.summed))[:, None]
    states = rounds.first_states(draws(rounds, seed, -1, runs))
    misses, plain = np.zeros((2, runs, len(columns)))
    by_round, clouds = [], []
    at_limit = np.zeros((2, len(game.names.agent_actions)))
    for t, weights in enumerate(setting.weights):
        clouds.append(states[:_CLOUD].copy())
        table = rounds.loaded(values.ahead[t])
        actions = rounds.actions(who, t, states, table)
        expected, costs = rounds.values(t, states, actions, table)
        misses += weights * (expected - values.now[t].at(states.T, columns).T)
        if t >= game.clock.history:
            plain += weights * costs[:, setting.summed]
        if isinstance(who, Planner) and t >= game.clock.history:
            is_near = abs(actions[:, None] - who.ranges) <= 1e-6 * np.ptp(who.ranges, axis=0)
            at_limit += is_near.mean(axis=0) / game.horizon
        states, recorded = rounds.advance(t, states, actions, draws(rounds, seed, t, runs))
        outside = np.zeros(0)
        if limits := game.plausible:
            levels = recorded[:, game.plausible_places]
            outside = ((levels < limits.lower) | (levels > limits.upper)).mean(axis=0)
        by_round.append((_by_batch(costs), recorded.mean(axis=0), recorded.var(axis=0), outside))
    costs, mean, variance, implausible = map(np.array, zip(*by_round, strict=True))
    corrected = (values.start + _by_batch(misses)) / setting.mass
    moments = np.stack([mean, variance])
    return Runs(corrected, plain / setting.mass, costs, moments, implausible, clouds, at_limit)


def _by_batch(rows: Array) -> Array:
    return rows.reshape(-1, BATCH, rows.shape[1]).mean(axis=1)


def random_actions(rounds: Rounds, ranges: Array, rng: np.random.Generator, runs: int) -> Array:
    """`[runs, actions]`, spread over the ranges, with a share at each end."""
    shares = rng.uniform(-0.1, 1.1, (runs, ranges.shape[1])).clip(0, 1)
    actions = ranges[0] + shares * np.ptp(ranges, axis=0)
    for i, bound in enumerate(bounds_of(rounds.setting.game)):
        if bound.values is not None:
            actions[:, i] = rng.choice(bound.values, runs)
    return actions


def pilot(rounds: Rounds, agent: Agent, ranges: Array | None, seed: int) -> list[Array]:
    """States before each round, under some play that needs no table.

    With ranges, runs often act at random, or keep to one action, to show where play could go.
    """
    runs, game, rng = 8 * BATCH, rounds.setting.game, np.random.default_rng(seed)
    clouds = [rounds.first_states(draws(rounds, seed, -1, runs))]
    habits = None if ranges is None else random_actions(rounds, ranges, rng, runs)
    for t in range(game.clock.rounds - 1):
        if ranges is None or t < game.clock.history:
            actions = rounds.actions(agent, t, clouds[-1], None)
        else:
            actions = random_actions(rounds, ranges, rng, runs)
            actions = np.where(
                rng.random((runs, 1)) < np.linspace(0, 2, runs)[:, None], habits, actions
            )
        clouds.append(rounds.advance(t, clouds[-1], actions, draws(rounds, seed, t, runs))[0])
    return clouds


def with_detours(rounds: Rounds, clouds: Sequence[Array], ranges: Array, seed: int) -> list[Array]:
    """The clouds, with the states that one random action would lead to from them."""
    rng, wider = np.random.default_rng(seed), list(clouds)
    for t in range(rounds.setting.game.clock.history, len(clouds) - 1):
        states = clouds[t][: 4 * BATCH]
        actions = random_actions(rounds, ranges, rng, len(states))
        detours = rounds.advance(t, states, actions, draws(rounds, seed, t, len(states)))[0]
        wider[t + 1] = np.vstack([clouds[t + 1], detours])
    return wider
