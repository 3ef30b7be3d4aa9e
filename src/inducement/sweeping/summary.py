"""What a sweep's table comes to, gathered a piece at a time."""

from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
from pyarrow import compute

from inducement.cases.ranking import FEW_QUIT, may_be_best
from inducement.cases.rows import NO_EQUILIBRIUM, SAMPLED_METHODS, error_column
from inducement.files.tables import Columns
from inducement.solvers.costs import cost_margin
from inducement.sweeping.job import FAILED, LEFT_OUT

_MOST_REASONS = 5
_TOLERANCE_MET = "meets_tolerance"
KNOWN_TYPE_COLUMN = -2
"""Its place, since its name yields to a user's outcome."""


class Summary:
    """Arrays are indexed by rule, then strategy."""

    def __init__(
        self, rules: list[str], strategies: list[str], unpriced_quits: str | None, equilibria: str
    ) -> None:
        """The last two arguments name columns."""
        self._unpriced_quits, self._equilibria = unpriced_quits, equilibria
        self.rules, self.strategies, shape = rules, strategies, (len(rules), len(strategies))
        self.least_cost, self.most_cost, self.most_gain = np.full((3, *shape), np.nan)
        self.cheapest, self.unbounded, self.unsettled, self.left_out = np.zeros((4, *shape), int)
        self.too_risky, self.no_equilibrium, self.several_equilibria = np.zeros((3, *shape), int)
        self.losing_agents = np.zeros(shape, int)
        """At how many points the costs count many agents who would quit."""
        self.passed_over = np.zeros(len(strategies), int)
        """At how many points a cheaper rule does not count, because it loses its agents."""
        self.points = self.failed = 0
        self.has_ties = np.zeros(len(strategies), bool)
        self.methods_by_strategy: list[set[str]] = [set() for _ in strategies]
        self.coarse = 0
        """How many points have a row whose grid did not reach the tolerance."""
        self.reasons: dict[str, int] = {}
        """The first few reasons for failure, each with the first point that had it."""
        self.implausible = 0
        """How many points have play that is likely to leave a plausible range."""

    @property
    def methods(self) -> set[str]:
        return set().union(*self.methods_by_strategy)

    @property
    def is_sampled(self) -> bool:
        return bool(self.methods & SAMPLED_METHODS)

    def add(self, piece: pa.Table) -> None:
        def by_pairing(column: pa.ChunkedArray) -> np.ndarray:
            return column.to_numpy().reshape(-1, *self.cheapest.shape)

        cost, gain = by_pairing(piece["principal_cost"]), by_pairing(piece["agent_gain"])
        self.least_cost = np.fmin(self.least_cost, np.fmin.reduce(cost))
        self.most_cost = np.fmax(self.most_cost, np.fmax.reduce(cost))
        self.most_gain = np.fmax(self.most_gain, np.fmax.reduce(gain))
        stderr = stderrs_of("principal_cost", piece.column_names, lambda x: by_pairing(piece[x]))
        known = by_pairing(piece.columns[KNOWN_TYPE_COLUMN])
        won = are_cheapest(cost, known, stderr)
        if self._unpriced_quits:
            lost = by_pairing(piece[self._unpriced_quits])
            won, if_all_stay = are_cheapest(cost, known, stderr, lost), won
            self.losing_agents += (lost > FEW_QUIT).sum(axis=0)
            self.passed_over += (won & ~if_all_stay).any(axis=1).sum(axis=0)
        self.cheapest += won.sum(axis=0)
        self.has_ties |= (won.sum(axis=1) > 1).any(axis=0)
        counts = {"unbounded": self.unbounded, "unsettled": self.unsettled, LEFT_OUT: self.left_out}
        counts |= {"infinite-risk": self.too_risky, NO_EQUILIBRIUM: self.no_equilibrium}
        for status, count in counts.items():
            count += by_pairing(compute.equal(piece["status"], status)).sum(axis=0)
        if self._equilibria in piece.column_names:
            self.several_equilibria += (by_pairing(piece[self._equilibria]) > 1).sum(axis=0)
        for i, seen in enumerate(self.methods_by_strategy):
            own = piece["method"].take(np.arange(i, len(piece), len(self.strategies)))
            seen.update(own.unique().drop_null().to_pylist())
        if _TOLERANCE_MET in piece.column_names:
            met = piece[_TOLERANCE_MET].cast(pa.bool_()).fill_null(True)
            self.coarse += int((~by_pairing(met)).any(axis=(1, 2)).sum())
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
            "unbounded_points": (self.unbounded + self.too_risky).ravel(),
        }


def stderrs_of(
    measure: str,
    columns: Collection[str],
    read: Callable[[str], np.ndarray],
    outcomes: Collection[str] = (),
) -> np.ndarray | None:
    """A measure's standard errors, with half of a grid's error as one. None if all is exact."""
    shares = {f"{measure}_stderr": 1.0, error_column(measure, outcomes): 0.5}
    found = [share * np.nan_to_num(read(name)) for name, share in shares.items() if name in columns]
    return np.sum(found, axis=0) if found else None


def are_cheapest(
    cost: np.ndarray,
    known: np.ndarray,
    stderr: np.ndarray | None,
    unpriced_quits: np.ndarray | None = None,
) -> np.ndarray:
    """Where a rule's cost cannot be told from the least. The last axes are rule and strategy."""
    if unpriced_quits is not None:
        lost = np.where(np.isnan(cost), np.nan, unpriced_quits).swapaxes(-1, -2)
        cost = np.where(may_be_best(lost, False).swapaxes(-1, -2), cost, np.nan)
    cost = np.where(np.isnan(cost), np.inf, cost)
    stderr = np.zeros(cost.shape) if stderr is None else stderr
    best = cost.argmin(axis=-2, keepdims=True)
    least, its_error = (np.take_along_axis(each, best, axis=-2) for each in (cost, stderr))
    margin = cost_margin(least, known, np.hypot(stderr, its_error))
    return np.isfinite(cost) & (cost <= least + margin)
