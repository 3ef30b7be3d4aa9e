"""A log as the likelihood reads it, and the same log reduced to sufficient statistics."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inducement.fitting.kalman.openings import Openings
from inducement.numerics.arrays import Array
from inducement.replay.records import edges_of

_BLOCK = 2048
"""Rows in one QR step, so that it stays in the processor's cache."""
_NEGLIGIBLE = 1e-13
"""A direction this much smaller than the largest in a group's data is rounding error."""


class Contexts(NamedTuple):
    """What a row's matrices depend on, apart from its round. The first axis is the context."""

    slopes: np.ndarray
    arms: np.ndarray
    queues: np.ndarray
    """The yes/no conditions, now and in each round of notice. NaN where the log does not show."""
    has_start: np.ndarray
    """Whether the log gives the agent's opening estimate."""

    @classmethod
    def of_slopes(cls, slopes: np.ndarray) -> "Contexts":
        count = len(slopes)
        return cls(slopes, np.zeros(count, int), np.zeros((count, 0)), np.zeros(count, bool))


@dataclass(frozen=True, eq=False)
class Panel:
    """Rows sorted by agent and round.

    A situation is a round with a context: all that the model's matrices depend on.
    """

    values: np.ndarray
    """Each row's signals (NaN where blank), then 1, the offsets, the Gaussian conditions' queues,
    the rule's memory and the openings."""
    situations: np.ndarray
    """Each row's index into `rounds` and `context_index`."""
    firsts: np.ndarray
    """Whether each row is its agent's first."""
    weights: np.ndarray
    """How many real rows each row stands for."""
    rounds: np.ndarray
    context_index: np.ndarray
    contexts: Contexts
    type_scales: Array = 1.0
    """By situation, how many times over the type counts in a row that combines several."""
    noise_scales: np.ndarray | None = None
    """By row, the factor on the noise's sd. None if it is 1 in all."""
    openings: Openings = field(default_factory=Openings)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def signal_count(self) -> int:
        return self.contexts.slopes.shape[2]

    @property
    def signals(self) -> np.ndarray:
        return self.values[:, : self.signal_count]

    @property
    def ones(self) -> np.ndarray:
        return self.values[:, self.signal_count]

    @property
    def offsets(self) -> np.ndarray:
        return self.values[:, self.signal_count + 1 :][:, : self.contexts.slopes.shape[1]]

    @property
    def arms(self) -> np.ndarray:
        """By situation."""
        return self.contexts.arms[self.context_index]

    @property
    def agents(self) -> np.ndarray:
        """Each row's agent, counted from zero."""
        return np.cumsum(self.firsts) - 1

    def rows_at(self, rows: np.ndarray) -> "Panel":
        """Some of the rows, with the same situations."""
        fields = ("values", "situations", "firsts", "weights", "noise_scales")
        kept = {x: each[rows] for x in fields if (each := getattr(self, x)) is not None}
        return replace(self, **kept)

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

    def by_situation(self, values: np.ndarray) -> np.ndarray:
        """The sum of each column within each situation."""
        sums = [np.bincount(self.situations, column, len(self.rounds)) for column in values.T]
        return np.stack(sums, axis=1)

    def by_round(self, values: np.ndarray) -> np.ndarray:
        """The sum of each column within each distinct round."""
        rounds, index = self.periods
        totals = np.zeros((len(rounds), values.shape[1]))
        np.add.at(totals, index, self.by_situation(values))
        return totals


def ranked(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with its inverse, but with no sort, for small whole numbers."""
    present = np.bincount(values) > 0
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[values]


def panel_of(
    agents: np.ndarray,
    rounds: np.ndarray,
    values: np.ndarray,
    contexts: Contexts,
    context_of_row: np.ndarray | None = None,
) -> Panel:
    """A panel of real rows. `context_of_row` indexes `contexts`, and is None if there is one."""
    distinct, situations = ranked(rounds)
    index, count = np.zeros(len(distinct), int), len(contexts.arms)
    if context_of_row is not None:
        pairs, situations = np.unique(rounds * count + context_of_row, return_inverse=True)
        distinct, index = np.divmod(pairs, count)
    firsts = np.r_[True, agents[1:] != agents[:-1]]
    weights = np.broadcast_to(1.0, len(values))
    return Panel(values, situations, firsts, weights, distinct, index, contexts)


def only_rows(panel: Panel, kept: np.ndarray) -> Panel:
    """A panel of real rows, with those that a mask keeps."""
    if kept.all():
        return panel
    few = panel.rows_at(kept)
    used, situations = ranked(few.situations)
    return replace(
        few,
        situations=situations,
        firsts=np.diff(panel.agents[kept], prepend=-1) > 0,
        rounds=panel.rounds[used],
        context_index=panel.context_index[used],
    )


def marked_so_far(agents: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """For each row, how many of its agent's rows are marked, up to and including it."""
    totals, edges = np.cumsum(marked), edges_of(agents)
    return totals - np.repeat((totals - marked)[edges[:-1]], np.diff(edges))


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
    rows = np.flatnonzero(np.repeat(kept, lengths))
    parts.append((rows, panel.values[rows], panel.weights[rows]))
    rows, values, weights = map(np.concatenate, zip(*parts, strict=True))
    return replace(panel.rows_at(rows), values=values, weights=weights)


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
    return Panel(values, situations, firsts, weights, zeros, zeros, panel.contexts, scales)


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
    few = panel.rows_at(rows)
    few.values[:, panel.signal_count] = ones[rows]
    return replace(few, weights=ones[rows] ** 2)


def patterns_of(panel: Panel, starts: np.ndarray) -> np.ndarray:
    """For each agent, the sum of a random 64-bit mark for each situation, signal and noise."""
    rng = np.random.default_rng(0)
    marks = rng.integers(0, 2**64, (panel.signal_count, len(panel.rounds)), np.uint64)
    rows = sum(
        each[panel.situations] * seen for each, seen in zip(marks, panel.seen.T, strict=True)
    )
    if panel.noise_scales is not None:
        scales, index = np.unique(panel.noise_scales, return_inverse=True)
        rows *= (rng.integers(0, 2**64, len(scales), np.uint64) | np.uint64(1))[index]
    return np.add.reduceat(rows, starts)


def _equivalent_rows(
    panel: Panel, starts: np.ndarray, length: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row that replaces one group of agents: a real row like it, its values and weight."""
    first, width = starts[0] + np.arange(length), panel.values.shape[1]
    blank = np.isnan(panel.values[first]).ravel()
    is_one = np.tile(np.arange(width) == panel.signal_count, length)
    varying = ~blank & ~is_one

    def block(low: int) -> np.ndarray:
        rows = panel.values[starts[low : low + _BLOCK, None] + np.arange(length)]
        return np.c_[np.ones(len(rows)), rows.reshape(len(rows), -1)[:, varying]]

    factor = _factor(map(block, range(0, len(starts), _BLOCK)))
    # Offsets and memories follow from earlier signals, so far fewer rows often do.
    units = np.linalg.norm(factor, axis=0)
    _, sizes, directions = np.linalg.svd(factor / np.where(units > 0, units, 1), False)
    if 2 * (count := int((sizes > _NEGLIGIBLE * sizes[0]).sum())) <= len(factor):
        factor = _factor([sizes[:count, None] * directions[:count] * units])
    count = len(factor)
    values = np.full((count, length * width), np.nan)
    values[:, is_one], values[:, varying] = factor[:, :1], factor[:, 1:]
    weights = np.full(count * length, len(starts) / count)
    return np.tile(first, count), values.reshape(-1, width), weights
