"""The two passes: backwards over the grids, then forwards over simulated runs.

Backwards, for each column: `V_t(s) = E[cost + discount·W_t(s⁺)]` at the agent's action, where s⁺
is the state after the round, and `W_t(s⁺) = E V_{t+1}(s⁺ + shocks)`.

Reading a figure off `V_0` converges slowly, because it jumps wherever the agent switches peak. So
runs are played off the grid, and each adds up the splines' misses along its way:

    figure = E V_0(s_0) + Σ_t weight_t·(E[cost + discount·W_t(s⁺) | s_t] − V_t(s_t)).

The splines cancel out of its mean, and only reduce its variance. A run adds misses until the
agent leaves, and after that only those of the principal's outside cost.

With risk aversion γ, a burden's expectations are certainty equivalents, and `W_t` is that at
`γ·discount`. To first order, a miss in round t then counts with the further weight

    Π_{k<t} exp(γ·(cost_k + discount·V_{k+1}(s_{k+1}) − V_k(s_k))).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.model.names import PRINCIPAL
from inducement.model.players import Agent
from inducement.numerics.arrays import Array
from inducement.solvers.grid.columns import ABSENT
from inducement.solvers.grid.paths import Paths, PlayDivergesError, is_number
from inducement.solvers.grid.rounds import Planner, Rounds
from inducement.solvers.grid.setting import BATCH
from inducement.solvers.grid.tables import Grid, GridTable
from inducement.spec.errors import InfiniteRiskError

_GOLDEN = (5**0.5 - 1) / 2


class Values(NamedTuple):
    """What the backward pass finds. Sequences go by round."""

    now: Sequence[GridTable]
    """V."""
    ahead: Sequence[GridTable]
    """W."""
    by_type: GridTable
    """`V_0`, before the first conditions."""
    start: Array
    """`E V_0`, for each column."""
    roughness: Array
    """`[rounds, axes, columns]`."""
    farthest: float
    """The largest of each round's median action, in widths of the planner's ranges."""
    aversions: Array
    """Each column's. It is zero if the certainty equivalent is infinite: the mean stands in."""
    is_infinite_by_type: Array
    """For each column, whether it is so only over the first conditions."""


def backward(
    rounds: Rounds, who: Agent | Planner, grids: Sequence[Grid], aversions: Array
) -> Values:
    setting, last, aversions = rounds.setting, grids[-1], aversions.copy()
    columns, history = setting.columns.count, setting.game.clock.history
    after_last = last._replace(counts=np.ones_like(last.counts))
    ahead = [
        after_last.table(np.zeros(columns * after_last.size), np.zeros((len(last.counts), columns)))
    ]
    now, roughness, farthest = [], [], 0.0
    for t, grid in reversed(list(enumerate(grids))):
        states, table = grid.states(), rounds.loaded(ahead[-1])
        actions = rounds.actions(who, t, states, table)
        values = rounds.values(who, t, states, actions, table, aversions).total
        if (is_infinite := (values == np.inf).all(axis=0) & (aversions > 0)).any():
            return _without(is_infinite, rounds, who, grids, aversions)
        values = grid.shaped(values)
        values = (
            grid.nearest_quadratics(values) if grid.is_quadratic and aversions.any() else values
        )
        coefficients, slopes = grid.fitted(values)
        now.append(grid.table(coefficients, slopes))
        roughness.append(grid.roughness(values))
        if t:
            scaled = aversions * setting.columns.discounts ** (t > history)
            before = grid.equivalents(coefficients, slopes, rounds.between, scaled, rounds.tilt)
            if (is_infinite := _is_infinite(before) & (aversions > 0)).any():
                return _without(is_infinite, rounds, who, grids, aversions)
            ahead.append(grid.table(before, slopes))
        if isinstance(who, Planner):
            widths = abs(actions - who.ranges[0]) / np.ptp(who.ranges, axis=0).clip(1e-300)
            farthest = max(farthest, np.median(widths.max(axis=1)))
    by_type = grid.equivalents(coefficients, slopes, rounds.at_start[0], aversions, rounds.tilt)
    mean = grid.averaged(coefficients, rounds.at_start[0])
    overall = grid.table(grid.averaged(mean, rounds.at_start[1]), slopes)
    start = overall.at(rounds.middle[:, None], np.arange(columns)[:, None])[:, 0]
    return Values(
        now[::-1],
        ahead[::-1],
        grid.table(by_type, slopes),
        start,
        np.array(roughness[::-1]),
        farthest,
        aversions,
        _is_infinite(by_type),
    )


def _is_infinite(coefficients: Array) -> Array:
    return coefficients.reshape(len(coefficients), -1)[:, 0] == np.inf


def _without(
    is_infinite: Array,
    rounds: Rounds,
    who: Agent | Planner,
    grids: Sequence[Grid],
    aversions: Array,
) -> Values:
    """The pass again, with no risk aversion in some columns. A planner cannot do without one."""
    if isinstance(who, Planner) and is_infinite[who.column]:
        raise InfiniteRiskError
    return backward(rounds, who, grids, np.where(is_infinite, 0.0, aversions))


class Sums(NamedTuple):
    """What the forward pass finds. Sums are per round."""

    corrected: Array
    """`[batches, columns]`: the figure above."""
    plain: Array
    """`[runs, columns]`: each run's own expected costs."""
    costs: Array
    """`[rounds, batches, costs]`."""
    misses: Array
    """`[runs, columns]`."""
    present: Array
    """`[rounds, runs]`: whether the agent works."""
    has_plain: Array
    """For each column, whether the plain sums estimate it. They miss a certainty equivalent."""

    @property
    def runs(self) -> int:
        return len(self.plain)

    def by_batch(self, like: "Sums | None" = None) -> Array:
        """`[batches, columns]`: corrected, but in a column where that adds much to the variance."""
        like = like or self
        is_plain = _by_batch(like.plain).std(axis=0) < like.corrected.std(axis=0) / 2
        return np.where(is_plain & self.has_plain, _by_batch(self.plain), self.corrected)

    def disagreement(self) -> Array:
        """How much further apart the plain and the corrected means are than chance explains."""
        gaps = _by_batch(self.plain) - self.by_batch()
        return np.maximum(abs(gaps.mean(axis=0)) - 6 * standard_error(gaps), 0.0) * self.has_plain


def standard_error(batches: Array) -> Array:
    return batches.std(axis=0, ddof=1) / len(batches) ** 0.5


def forward(rounds: Rounds, who: Agent | Planner, values: Values, paths: Paths, runs: int) -> Sums:
    """The sums along the first runs of some paths."""
    columns, aversions = rounds.setting.columns, values.aversions
    history, each = rounds.setting.game.clock.history, np.arange(columns.count)[:, None]
    (misses, plain, powers, owed), by_round = np.zeros((4, runs, columns.count)), []
    present, emphasis = [np.ones(runs, bool)], 1.0
    for t, weights in enumerate(columns.weights):
        states, actions, is_scored = paths.states[t, :runs], paths.actions[t, :runs], t >= history
        # A table may jump where no formula does. Sliding the nodes turns that bias into noise.
        slides = (np.arange(runs) + t * 2**0.5) * _GOLDEN % 1 - 0.5
        ahead = rounds.loaded(values.ahead[t])
        found = rounds.values(who, t, states, actions, ahead, aversions, slides)
        tabled, was_present = values.now[t].at(states.T, each).T, present[-1][:, None]
        if t and aversions.any() and not rounds.is_quadratic:
            surprises = owed + columns.discounts ** (t > history) * tabled
            powers += np.where(was_present, aversions * surprises, 0.0)
            emphasis = np.exp(powers - powers.max(axis=0))
            emphasis /= emphasis.mean(axis=0)
        owed = is_scored * paths.agent_costs[t, :runs, None] - found.total
        missed, costs = found.total - tabled, found.present
        present.append(present[-1] if found.leaves is None else present[-1] & ~found.leaves)
        if found.leaves is not None:
            outside, missed = missed[:, ABSENT], np.where(was_present, missed, 0.0)
            missed[:, PRINCIPAL] += ~present[-2] * outside
            missed[:, ABSENT] = outside
            costs = np.where(present[-1][:, None], costs, found.absent)
        misses += weights * emphasis * missed
        plain += is_scored * weights * costs
        by_round.append(_by_batch(costs[:, : columns.costs]))
    if not is_number(misses).all():
        raise PlayDivergesError
    misses, plain = misses / columns.mass, plain / columns.mass
    corrected = values.start / columns.mass + _by_batch(misses)
    return Sums(corrected, plain, np.array(by_round), misses, np.array(present[1:]), aversions == 0)


def _by_batch(rows: Array) -> Array:
    return rows.reshape(-1, BATCH, rows.shape[1]).mean(axis=1)
