"""What a sweep's table comes to, gathered a piece at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from pyarrow import compute

from inducement.files.tables import Columns
from inducement.sweeping.job import FAILED

if TYPE_CHECKING:
    from inducement.sweeping.result import Sweep

_MOST_REASONS = 5
_TIE = 1e-9


class Summary:
    """Arrays are indexed by rule, then strategy."""

    def __init__(self, rules: list[str], strategies: list[str]) -> None:
        self.rules, self.strategies, shape = rules, strategies, (len(rules), len(strategies))
        self.least_cost, self.most_cost, self.most_gain = np.full((3, *shape), np.nan)
        self.cheapest, self.unbounded = np.zeros((2, *shape), int)
        self.points = self.failed = 0
        self.methods: set[str] = set()
        self.reasons: dict[str, int] = {}
        """The first few reasons for failure, each with the first point that had it."""
        self.implausible = 0
        """How many points have play that is likely to leave a plausible range."""

    @property
    def is_sampled(self) -> bool:
        return bool(self.methods - {"exact"})

    def add(self, piece: pa.Table) -> None:
        def by_pairing(column: pa.ChunkedArray) -> np.ndarray:
            return column.to_numpy().reshape(-1, *self.cheapest.shape)

        cost, gain = by_pairing(piece["principal_cost"]), by_pairing(piece["agent_gain"])
        self.least_cost = np.fmin(self.least_cost, np.fmin.reduce(cost))
        self.most_cost = np.fmax(self.most_cost, np.fmax.reduce(cost))
        self.most_gain = np.fmax(self.most_gain, np.fmax.reduce(gain))
        self.cheapest += are_cheapest(cost).sum(axis=0)
        self.unbounded += by_pairing(compute.equal(piece["status"], "unbounded")).sum(axis=0)
        self.methods.update(piece["method"].unique().drop_null().to_pylist())
        if "implausible" in piece.column_names:
            leaves = compute.not_equal(piece["implausible"], "").fill_null(False)
            self.implausible += int(by_pairing(leaves).any(axis=(1, 2)).sum())
        failed = np.flatnonzero(by_pairing(compute.equal(piece["status"], FAILED))[:, 0, 0])
        reasons = piece.columns[-1].take(failed * self.cheapest.size).to_pylist()
        for point, reason in zip(failed.tolist(), reasons, strict=True):
            if len(self.reasons) < _MOST_REASONS:
                self.reasons.setdefault(reason, self.points + point)
        self.failed += len(failed)
        self.points += len(cost)

    def columns(self) -> Columns:
        """A line for each rule and strategy."""
        return {
            "rule": [rule for rule in self.rules for _ in self.strategies],
            "strategy": self.strategies * len(self.rules),
            "principal_cost_min": self.least_cost.ravel(),
            "principal_cost_max": self.most_cost.ravel(),
            "agent_gain_max": self.most_gain.ravel(),
            "cheapest_points": self.cheapest.ravel(),
            "unbounded_points": self.unbounded.ravel(),
        }


def are_cheapest(cost: np.ndarray) -> np.ndarray:
    """Where a rule costs her least, ties included. The last two axes are rule and strategy."""
    least = np.fmin.reduce(cost, axis=-2, keepdims=True)
    return cost <= least + _TIE * abs(least)


def summarised(sweep: Sweep) -> Summary:
    summary = Summary(sweep.rules, sweep.strategies)
    for piece in sweep.pieces():
        summary.add(piece)
    return summary
