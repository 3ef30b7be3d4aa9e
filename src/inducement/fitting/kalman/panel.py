"""A log as the likelihood reads it, and the same log reduced to sufficient statistics."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inducement.numerics.arrays import Array
from inducement.replay.records import edges_of

_BLOCK = 2048
"""Rows in one QR step, so that it stays in the processor's cache."""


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
    type_scales: Array = 1.0
    """By situation, how many times over the type counts in a row that combines several."""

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


def only_rows(panel: Panel, kept: np.ndarray) -> Panel:
    """A panel of real rows, with those that a mask keeps."""
    if kept.all():
        return panel
    agents, situations = np.cumsum(panel.firsts)[kept], panel.situations[kept]
    slope_of_row = panel.slope_index[situations] if len(panel.slopes) > 1 else None
    return panel_of(
        agents, panel.rounds[situations], panel.values[kept], panel.slopes, slope_of_row
    )


def reduced(panel: Panel) -> Panel:
    """A smaller panel with the same likelihood.

    Agents who were seen in the same situations share their covariances, and their prediction errors
    are one linear map of their values. A sum of squared errors is then the same for any set of
    rows with the same cross-products, such as the triangular factor of theirs.
    """
    starts = np.flatnonzero(panel.firsts)
    lengths = np.diff(starts, append=len(panel))
    width = panel.values.shape[1]
    patterns = patterns_of(panel, starts)
    order = np.argsort(patterns, kind="stable")
    edges = edges_of(patterns[order])
    worthwhile = np.diff(edges) > 2 * (1 + (width - 1) * lengths[order[edges[:-1]]])
    if not worthwhile.any():
        return panel
    kept, parts = np.ones(len(starts), bool), []
    for low, high in zip(edges[:-1][worthwhile], edges[1:][worthwhile], strict=True):
        kept[order[low:high]] = False
        parts.append(_equivalent_rows(panel, starts[order[low:high]], lengths[order[low]]))
    rows = np.repeat(kept, lengths)
    parts.append([each[rows] for each in (panel.values, panel.situations, panel.firsts)])
    parts[-1].append(panel.weights[rows])
    values, situations, firsts, weights = map(np.concatenate, zip(*parts, strict=True))
    return replace(panel, values=values, situations=situations, firsts=firsts, weights=weights)


def pooled(panel: Panel) -> Panel:
    """A far smaller panel with the same likelihood, if no signal is blank and time changes nothing.

    Rotating an agent's n rows gives √n times their mean, which holds √n times the type, and n − 1
    contrasts that hold none of it. All contrasts pool, and so do the means of agents with one n.
    """
    starts = np.flatnonzero(panel.firsts)
    lengths = np.diff(starts, append=len(panel))
    means = np.add.reduceat(panel.values, starts) / lengths[:, None]
    order = np.argsort(lengths, kind="stable")
    groups = np.split(order, edges_of(lengths[order])[1:-1])
    scales = np.sqrt([0, *(lengths[group[0]] for group in groups)])
    contrasts = panel.values - np.repeat(means, lengths, axis=0)
    factors = [_factor(np.array_split(contrasts, 1 + len(panel) // _BLOCK))]
    factors += [_factor([scale * means[x]]) for scale, x in zip(scales[1:], groups, strict=True)]
    sizes, counts = (
        np.array([len(x) for x in factors]),
        [len(panel) - len(starts), *map(len, groups)],
    )
    situations, zeros = np.repeat(np.arange(len(sizes)), sizes), np.zeros(len(sizes), int)
    firsts, weights = np.ones(len(situations), bool), (counts / sizes)[situations]
    values = np.concatenate(factors)
    return Panel(values, situations, firsts, weights, zeros, zeros, panel.slopes, scales)


def _factor(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """No more rows than columns, with the cross-products of all the blocks' rows."""
    kept: list[Array] = []
    for block in blocks:
        kept = [np.linalg.qr(np.concatenate([*kept, block]), "r")]
    return kept[0]


def one_per_pattern(panel: Panel) -> Panel:
    """One agent for each pattern, whose column of ones has the sum of squares of the group's.

    A shift that all agents share changes the sum of squared errors alike in both panels.
    """
    starts = np.flatnonzero(panel.firsts)
    lengths = np.diff(starts, append=len(panel))
    _, chosen, group = np.unique(patterns_of(panel, starts), return_index=True, return_inverse=True)
    ones = np.zeros(len(starts))
    ones[chosen] = np.sqrt(np.bincount(group, panel.ones[starts] ** 2))
    ones = np.repeat(ones, lengths)
    rows = np.flatnonzero(ones)
    values = panel.values[rows]
    values[:, panel.signal_count] = ones[rows]
    kept = {"situations": panel.situations[rows], "firsts": panel.firsts[rows]}
    return replace(panel, values=values, weights=ones[rows] ** 2, **kept)


def patterns_of(panel: Panel, starts: np.ndarray) -> np.ndarray:
    """For each agent, the sum of a random 64-bit mark for each situation and signal seen."""
    shape = (panel.signal_count, len(panel.rounds))
    marks = np.random.default_rng(0).integers(0, 2**64, shape, np.uint64)
    rows = sum(
        each[panel.situations] * seen for each, seen in zip(marks, panel.seen.T, strict=True)
    )
    return np.add.reduceat(rows, starts)


def _equivalent_rows(panel: Panel, starts: np.ndarray, length: int) -> list[np.ndarray]:
    """The values, situations, firsts and weights of the rows that replace one group of agents."""
    first, width = starts[0] + np.arange(length), panel.values.shape[1]
    blank = np.isnan(panel.values[first]).ravel()
    is_one = np.tile(np.arange(width) == panel.signal_count, length)
    varying = ~blank & ~is_one

    def block(low: int) -> np.ndarray:
        rows = panel.values[starts[low : low + _BLOCK, None] + np.arange(length)]
        return np.c_[np.ones(len(rows)), rows.reshape(len(rows), -1)[:, varying]]

    factor = _factor(map(block, range(0, len(starts), _BLOCK)))
    count = len(factor)
    values = np.full((count, length * width), np.nan)
    values[:, is_one], values[:, varying] = factor[:, :1], factor[:, 1:]
    return [
        values.reshape(-1, width),
        np.tile(panel.situations[first], count),
        np.tile(panel.firsts[first], count),
        np.full(count * length, len(starts) / count),
    ]
