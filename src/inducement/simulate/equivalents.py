"""The agent's recursive certainty equivalent, estimated from a block of runs.

    V_t(s) = (1/γ)·log E[exp(γ·(c_t + δ·V_{t+1})) | s]

From the last round to the first, each run has a fitted value v and a miss R, whose mean given the
state is about `V − v`:

    y = c + δ·v′ + log(1 + γ·δ·λ·R′)/γ,      R = (exp(γ·(y − v)) − 1)/γ,

with v the regression of y on the state that leaves R orthogonal to every column. A run's estimate
of V_1 is `v + R`. At λ = 1, an error in v enters only as its square, and as γ goes to 0 the
estimate becomes the run's discounted cost. But the variance then multiplies from round to round, so
λ falls below 1 as far as is needed to keep `γ·R` small.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inducement.model.game import Game
from inducement.numerics.arrays import Array
from inducement.numerics.regression import (
    bends,
    knots_along,
    orthonormaliser,
    products,
    standardiser,
)

_WIDEST_MISS = 0.7
"""The root mean square of `γ·λ·R`."""
_RUNS_PER_COLUMN, _USUAL_COLUMNS = 10, 30
_KNOTS = 5
_MOST_CROSSED, _MOST_BENT = 8, 3
"""Directions in the state whose products are columns, and types that have splines."""
_MOST_STEPS, _SMALL_STEP = 10, 0.01
_LARGEST = 1e100
_TAIL = 32
"""One run in this many is in the tail."""


class Equivalents(NamedTuple):
    """Estimates of V_1. Each array is indexed by discount first."""

    given_start: Array
    """By run: given all that the agent sees in the first round."""
    given_type: Array
    """By run: given only the first type."""
    plain: Array
    """By run: the discounted sum of its costs."""
    tails: Array
    """`[discounts, 4, rounds]`: how many runs are in the tail of `w = exp(γ·(c + δ·v′ − v))`. Then
    that many times Hill's index of the tail, which is 1 where w has no mean; the same index of the
    tail's top quarter; and the variance of w, times the share of the runs that columns use up."""

    @staticmethod
    def joined(blocks: "list[Equivalents]") -> "Equivalents":
        *by_run, tails = zip(*blocks, strict=True)
        return Equivalents._make([*map(np.hstack, by_run), sum(tails)])


class ValueEstimate(NamedTuple):
    """Each array is `[runs, discounts]`."""

    fitted: Array
    miss: Array
    dropped: Array
    """The share `1 − λ` of later misses. It averages zero, but belongs in the standard error."""

    @property
    def total(self) -> Array:
        return self.fitted + self.miss + self.dropped - self.dropped.mean(axis=0)


@np.errstate(all="ignore")  # Play that diverges is reported as unbounded.
def equivalents(
    game: Game, discounts: Array, states: Array, costs: Array, is_worked: Array
) -> Equivalents:
    """From `states[rounds, features, runs]`, and the agent's costs and presence in each."""
    plain = discounts[:, None] ** np.arange(game.horizon) @ costs[game.clock.history :]
    tails, types = np.zeros((len(discounts), 4, len(costs))), len(game.names.types)
    for t, first, surprises in backwards(game, discounts, states, costs, is_worked):
        tails[:, :, t], by_type = _tail(surprises[is_worked[t]]).T, first
    # Beside the type, the first state has the conditions and the rule's own draws.
    if standardiser(states[0, types:].T)[1].any() and np.isfinite(first.total).all():
        by_type = _given(states[0, :types].T, types, first, float(game.risk_aversion or 0))
    return Equivalents(first.total.T, by_type.total.T, plain, tails)


def backwards(
    game: Game, discounts: Array, states: Array, costs: Array, is_worked: Array
) -> Iterator[tuple[int, ValueEstimate, Array]]:
    """From the last round to the first: t, the estimate of V_t, and `γ·(c + δ·v′ − v)`.

    The exponential of the last is how much more the agent makes of a run's luck in that round than
    its chance. The arguments are as for `equivalents`. All is NaN if play diverged.
    """
    aversion, types = float(game.risk_aversion or 0), len(game.names.types)
    now = ValueEstimate(*np.zeros((3, costs.shape[1], len(discounts))))
    for t in reversed(range(len(costs))):
        cost, weight = (costs[t, :, None], discounts) if t >= game.clock.history else (0.0, 1.0)
        ahead = cost + weight * now.fitted
        now = ValueEstimate(ahead.copy(), weight * now.miss, weight * now.dropped)
        if not (abs(ahead) < _LARGEST).all():
            now.fitted[:] = np.nan
        elif (rows := np.flatnonzero(is_worked[t])).size:  # An absent agent's costs are certain.
            own = _given(states[t].T[rows], types, ValueEstimate(*(x[rows] for x in now)), aversion)
            for whole, part in zip(now, own, strict=True):
                whole[rows] = part
        yield t, now, aversion * (ahead - now.fitted)


def _given(states: Array, types: int, later: ValueEstimate, aversion: float) -> ValueEstimate:
    """The certainty equivalent of a later estimate, given states `[runs, features]`."""
    size = aversion * np.sqrt((later.miss**2).mean(axis=0))
    kept = later.miss * (_WIDEST_MISS / np.maximum(size, _WIDEST_MISS))
    labels = later.fitted + np.log1p(np.maximum(aversion * kept, -1 + 1e-15)) / aversion
    basis = _basis(states, types, later.fitted[:, 0])

    def miss_of(fitted: Array) -> Array:
        return np.expm1(aversion * (labels - fitted)) / aversion

    def levelled(fitted: Array) -> Array:
        """With the constant that makes the mean miss zero."""
        fitted = fitted + (labels - fitted).max(axis=0)
        return fitted + np.log1p(aversion * miss_of(fitted).mean(axis=0)) / aversion

    fitted = levelled(basis @ (basis.T @ (later.fitted + kept)))
    for _ in range(_MOST_STEPS):  # Fisher scoring, for the loss exp(γ·(y − v)) − γ·(y − v).
        step = basis @ (basis.T @ miss_of(fitted))
        fitted = levelled(fitted + step.clip(-0.5 / aversion, 0.5 / aversion))
        if aversion * step.std(axis=0).max() < _SMALL_STEP:
            break
    # A fit understates each run's miss by as much as leaving the run out would overstate it.
    leverage = (basis**2).sum(axis=1, keepdims=True)
    fitted = fitted - np.minimum(leverage * miss_of(fitted) / 2, 0.5 / aversion)
    return ValueEstimate(fitted, miss_of(fitted), later.dropped + later.miss - kept)


def _basis(states: Array, types: int, guide: Array) -> Array:
    """Orthonormal columns `[runs, rank]`: a quadratic in the state, and splines along the slope of
    `guide`, each type's gap from its estimate, and each type. Few runs get only the first of them.
    """
    room = max(len(states) // _RUNS_PER_COLUMN, 1)
    centre, scale = standardiser(states)
    points = (states - centre) * scale
    white = points @ orthonormaliser(points)[:, ::-1]
    slope = white @ (white.T @ (guide - guide.mean()))
    own, estimates = states[:, :types], states[:, types : 2 * types]
    gaps = own - estimates if estimates.shape == own.shape else own[:, :0]
    lines = np.column_stack([slope, gaps[:, :_MOST_BENT], own[:, :_MOST_BENT]])
    crossed = white[:, :_MOST_CROSSED]
    columns = np.hstack(
        [
            np.ones((len(states), 1)),
            white,
            products(crossed),
            white[:, _MOST_CROSSED:] ** 2,
            bends(lines, knots_along(lines, _KNOTS), 1),
        ]
    )[:, :room]
    return columns @ orthonormaliser(columns)


def _tail(logs: Array) -> Array:
    """One round's `Equivalents.tails`, `[4, discounts]`, from logarithms `[runs, discounts]`."""
    if len(logs) < _TAIL:
        return np.zeros((4, logs.shape[1]))
    count, falling = max(len(logs) // _TAIL, 4), np.sort(logs, axis=0)[::-1]
    indices = [falling[:top].mean(axis=0) - falling[top] for top in (count, count // 4)]
    strain = np.expm1(logs).var(axis=0) * min(_USUAL_COLUMNS / len(logs), 1 / _RUNS_PER_COLUMN)
    return count * np.stack([np.ones(logs.shape[1]), *indices, strain])
