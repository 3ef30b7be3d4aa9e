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

from inducement.model.players import Agent
from inducement.numerics.arrays import Array
from inducement.solvers.grid.paths import Paths, PlayDivergesError, is_number
from inducement.solvers.grid.rounds import Planner, Rounds
from inducement.solvers.grid.setting import BATCH
from inducement.solvers.grid.tables import Grid, GridTable

_GOLDEN = (5**0.5 - 1) / 2


class Values(NamedTuple):
    """What the backward pass finds. Sequences go by round."""

    now: Sequence[GridTable]
    """V."""
    ahead: Sequence[GridTable]
    """W."""
    by_type: GridTable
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
    ahead = [
        after_last.table(np.zeros(columns * after_last.size), np.zeros((len(last.counts), columns)))
    ]
    now, roughness, farthest = [], [], 0.0
    for t, grid in reversed(list(enumerate(grids))):
        states, table = grid.states(), rounds.loaded(ahead[-1])
        actions = rounds.actions(who, t, states, table)
        values = grid.shaped(rounds.values(t, states, actions, table)[0])
        coefficients, slopes = grid.fitted(values)
        now.append(grid.table(coefficients, slopes))
        roughness.append(grid.roughness(values))
        if t:
            ahead.append(grid.table(grid.averaged(coefficients, rounds.between), slopes))
        if isinstance(who, Planner):
            widths = abs(actions - who.ranges[0]) / np.ptp(who.ranges, axis=0).clip(1e-300)
            farthest = max(farthest, np.median(widths.max(axis=1)))
    by_type = grid.averaged(coefficients, rounds.at_start[0])
    overall = grid.table(grid.averaged(by_type, rounds.at_start[1]), slopes)
    start = overall.at(rounds.middle[:, None], np.arange(columns)[:, None])[:, 0]
    return Values(
        now[::-1],
        ahead[::-1],
        grid.table(by_type, slopes),
        start,
        np.array(roughness[::-1]),
        farthest,
    )


class Sums(NamedTuple):
    """What the forward pass finds. Sums are per round."""

    corrected: Array
    """`[batches, columns]`: the figure above."""
    plain: Array
    """`[runs, columns]`: each run's own expected costs."""
    costs: Array
    """`[rounds, batches, costs]`."""

    @property
    def runs(self) -> int:
        return len(self.plain)

    def by_batch(self, like: "Sums | None" = None) -> Array:
        """`[batches, columns]`: corrected, but in a column where that adds much to the variance."""
        like = like or self
        is_plain = _by_batch(like.plain).std(axis=0) < like.corrected.std(axis=0) / 2
        return np.where(is_plain, _by_batch(self.plain), self.corrected)

    def disagreement(self) -> Array:
        """How much further apart the plain and the corrected means are than chance explains."""
        gaps = _by_batch(self.plain) - self.by_batch()
        return np.maximum(abs(gaps.mean(axis=0)) - 6 * standard_error(gaps), 0.0)


def standard_error(batches: Array) -> Array:
    return batches.std(axis=0, ddof=1) / len(batches) ** 0.5


def forward(rounds: Rounds, values: Values, paths: Paths, runs: int) -> Sums:
    """The sums along the first runs of some paths."""
    setting, columns = rounds.setting, np.arange(len(rounds.setting.summed))[:, None]
    (misses, plain), by_round = np.zeros((2, runs, len(columns))), []
    for t, weights in enumerate(setting.weights):
        states, actions = paths.states[t, :runs], paths.actions[t, :runs]
        # A table may jump where no formula does. Sliding the nodes turns that bias into noise.
        slides = (np.arange(runs) + t * 2**0.5) * _GOLDEN % 1 - 0.5
        expected, costs = rounds.values(t, states, actions, rounds.loaded(values.ahead[t]), slides)
        misses += weights * (expected - values.now[t].at(states.T, columns).T)
        if t >= setting.game.clock.history:
            plain += weights * costs[:, setting.summed]
        by_round.append(_by_batch(costs))
    if not is_number(misses).all():
        raise PlayDivergesError
    corrected = (values.start + _by_batch(misses)) / setting.mass
    return Sums(corrected, plain / setting.mass, np.array(by_round))


def _by_batch(rows: Array) -> Array:
    return rows.reshape(-1, BATCH, rows.shape[1]).mean(axis=1)
