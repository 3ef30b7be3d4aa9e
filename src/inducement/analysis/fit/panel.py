"""A log as the likelihood reads it, and the same log reduced to sufficient statistics."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inducement.analysis.next.records import edges_of
from inducement.numerics.arrays import Array

_BLOCK = 2048
"""Agents in one QR step, so that it stays in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Panel:
    """Rows sorted by agent and round.

    A situation is a round with a slope: all that the model's matrices depend on.
    """

    values: np.ndarray
    """Each row's signals (NaN where blank), then 1, the offsets and the rule's memory."""
    situations: np.ndarray
    """Each row's index into `rounds` and `slope_index`."""
    firsts: np.ndarray
    """Whether each row is its agent's first."""
    weights: np.ndarray
    """How many real rows each row stands for."""
    rounds: np.ndarray
    slope_index: np.ndarray
    slopes: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    @property
    def signal_count(self) -> int:
        return self.slopes.shape[2]

    @property
    def signals(self) -> np.ndarray:
        return self.values[:, : self.signal_count]

    @property
    def ones(self) -> np.ndarray:
        return self.values[:, self.signal_count]

    @property
    def offsets(self) -> np.ndarray:
        return self.values[:, self.signal_count + 1 :][:, : self.slopes.shape[1]]

    @cached_property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.signals)

    @cached_property
    def observations(self) -> int:
        return round(float((self.weights @ self.seen).sum()))

    @cached_property
    def periods(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct rounds, and each situation's index into them."""
        return np.unique(self.rounds, return_inverse=True)

    def by_round(self, values: np.ndarray) -> np.ndarray:
        """The sum of each column within each distinct round."""
        rounds, index = self.periods
        totals = np.zeros((len(rounds), values.shape[1]))
        sums = [np.bincount(self.situations, column, len(index)) for column in values.T]
        np.add.at(totals, index, np.stack(sums, axis=1))
        return totals


def ranked(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with its inverse, but with no sort, for small whole numbers."""
    present = np.bincount(values) > 0
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[values]


def panel_of(
    agents: np.ndarray,
    rounds: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    slope_of_row: np.ndarray | None,
) -> Panel:
    """A panel of real rows. `slope_of_row` indexes `slopes`, and is None if there is only one."""
    distinct, situations = ranked(rounds)
    slope_index = np.zeros(len(distinct), int)
    if slope_of_row is not None:
        pairs, situations = np.unique(rounds * len(slopes) + slope_of_row, return_inverse=True)
        distinct, slope_index = np.divmod(pairs, len(slopes))
    firsts = np.r_[True, agents[1:] != agents[:-1]]
    weights = np.broadcast_to(1.0, len(values))
    return Panel(values, situations, firsts, weights, distinct, slope_index, slopes)


def reduced(panel: Panel) -> Panel:
    """A smaller panel with the same likelihood.

    Agents who were seen in the same situations share their covariances, and their prediction errors
    are one linear map of their values. A sum of squared errors is then the same for any set of
    rows with the same cross-products, such as the triangular factor of theirs.
    """
    starts = np.flatnonzero(panel.firsts)
    lengths = np.diff(starts, append=len(panel))
    width = panel.values.shape[1]
    patterns = _patterns(panel, starts)
    order = np.argsort(patterns, kind="stable")
    edges = edges_of(patterns[order])
    worthwhile = np.diff(edges) > 2 * (1 + (width - 1) * lengths[order[edges[:-1]]])
    if not worthwhile.any():
        return panel
    kept, parts = np.ones(len(starts), bool), []
    for low, high in zip(edges[:-1][worthwhile], edges[1:][worthwhile], strict=True):
        kept[order[low:high]] = False
        parts.append(_stand_ins(panel, starts[order[low:high]], lengths[order[low]]))
    rows = np.repeat(kept, lengths)
    parts.append([each[rows] for each in (panel.values, panel.situations, panel.firsts)])
    parts[-1].append(panel.weights[rows])
    values, situations, firsts, weights = map(np.concatenate, zip(*parts, strict=True))
    return replace(panel, values=values, situations=situations, firsts=firsts, weights=weights)


def one_per_pattern(panel: Panel) -> Panel:
    """One agent for each pattern, whose column of ones has the sum of squares of his group's.

    A shift that all agents share changes the sum of squared errors alike in both panels.
    """
    starts = np.flatnonzero(panel.firsts)
    lengths = np.diff(starts, append=len(panel))
    _, chosen, group = np.unique(_patterns(panel, starts), return_index=True, return_inverse=True)
    ones = np.zeros(len(starts))
    ones[chosen] = np.sqrt(np.bincount(group, panel.ones[starts] ** 2))
    ones = np.repeat(ones, lengths)
    rows = np.flatnonzero(ones)
    values = panel.values[rows]
    values[:, panel.signal_count] = ones[rows]
    kept = {"situations": panel.situations[rows], "firsts": panel.firsts[rows]}
    return replace(panel, values=values, weights=ones[rows] ** 2, **kept)


def _patterns(panel: Panel, starts: np.ndarray) -> np.ndarray:
    """For each agent, the sum of a random 64-bit mark for each situation and signal seen."""
    shape = (panel.signal_count, len(panel.rounds))
    marks = np.random.default_rng(0).integers(0, 2**64, shape, np.uint64)
    rows = sum(
        each[panel.situations] * seen for each, seen in zip(marks, panel.seen.T, strict=True)
    )
    return np.add.reduceat(rows, starts)


def _stand_ins(panel: Panel, starts: np.ndarray, length: int) -> list[np.ndarray]:
    """The values, situations, firsts and weights of the rows that replace one group of agents."""
    first, width = starts[0] + np.arange(length), panel.values.shape[1]
    blank = np.isnan(panel.values[first]).ravel()
    is_one = np.tile(np.arange(width) == panel.signal_count, length)
    varying = ~blank & ~is_one
    factor: Array = np.zeros((0, 1 + varying.sum()))
    for low in range(0, len(starts), _BLOCK):
        block = panel.values[starts[low : low + _BLOCK, None] + np.arange(length)]
        block = np.c_[np.ones(len(block)), block.reshape(len(block), -1)[:, varying]]
        factor = np.linalg.qr(np.concatenate([factor, block]), "r")
    count = len(factor)
    values = np.full((count, length * width), np.nan)
    values[:, is_one], values[:, varying] = factor[:, :1], factor[:, 1:]
    return [
        values.reshape(-1, width),
        np.tile(panel.situations[first], count),
        np.tile(panel.firsts[first], count),
        np.full(count * length, len(starts) / count),
    ]
