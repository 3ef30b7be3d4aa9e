"""Where each rule of a sweep is the cheapest, judged as an audit judges it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from inducement.numerics.arrays import Array
from inducement.solvers.costs import cost_margin

if TYPE_CHECKING:
    from inducement.sweeping.result import Sweep

_STDERR = "principal_cost_stderr"


class Standing(NamedTuple):
    """The rules against one strategy."""

    wins: Array
    """By rule, the points at which its cost cannot be told from the least."""
    has_ties: bool
    methods: set[str]


def standings(sweep: Sweep) -> dict[str, Standing]:
    """By strategy."""
    shape = len(sweep.rules), len(sweep.strategies)
    known = sweep.columns[-2]  # The known-type cost, whose name yields to a user's outcome.
    columns = ["principal_cost", known, "method", *[_STDERR] * (_STDERR in sweep.columns)]
    wins, has_ties = np.zeros(shape, int), np.zeros(shape[1], bool)
    methods: list[set[str]] = [set() for _ in sweep.strategies]
    for piece in sweep.pieces(columns):
        cost, known_cost, *errors = (
            piece[name].to_numpy().reshape(-1, *shape) for name in columns if name != "method"
        )
        cost = np.where(np.isnan(cost), np.inf, cost)
        stderr = np.nan_to_num(errors[0]) if errors else np.zeros(cost.shape)
        best = cost.argmin(axis=1, keepdims=True)
        least, its_error = (np.take_along_axis(each, best, axis=1) for each in (cost, stderr))
        margin = cost_margin(least, known_cost, np.hypot(stderr, its_error))
        won = np.isfinite(cost) & (cost <= least + margin)
        wins += won.sum(axis=0)
        has_ties |= (won.sum(axis=1) > 1).any(axis=0)
        for i, seen in enumerate(methods):
            own = piece["method"].take(np.arange(i, len(piece), shape[1]))
            seen.update(own.unique().drop_null().to_pylist())
    found = map(Standing, wins.T, has_ties.tolist(), methods)
    return dict(zip(sweep.strategies, found, strict=True))
