"""A fit's one-step errors. Under the model they are independent standard normal draws."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from inducement.replay.records import Records


@dataclass(frozen=True, eq=False)
class Residuals:
    """The error of predicting each signal from the agent's earlier ones."""

    records: Records
    rows: np.ndarray
    """The log's rows that were fitted, in order."""
    errors: np.ndarray
    """`[rows, signals]`: `Φ⁻¹(F(y))` for the predicted distribution F, and zero for a blank."""
    predicted: np.ndarray
    """`[rows, signals]`: the mean of F."""
    terms: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By row, what the agents respond to: an action's offset, or a type's published estimate."""
    shift: Callable[[np.ndarray], np.ndarray] | None = None
    """The change in `errors` if the predictions rose by some `[rounds, signals]`, where known."""
    draw: Callable[[np.random.Generator, np.ndarray], np.ndarray] | None = None
    """For some places among `rows`, one draw each from F, as `[places, signals]`."""

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def signals(self) -> np.ndarray:
        every = self.records.signals
        return every if len(self) == len(every) else every[self.rows]

    @cached_property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.signals)

    @cached_property
    def firsts(self) -> np.ndarray:
        """Whether each row is its agent's first."""
        return np.diff(self.records.log.agents[self.rows], prepend=-1) != 0

    @cached_property
    def rounds(self) -> np.ndarray:
        """The game's rounds that have records, in order."""
        return np.flatnonzero(np.bincount(self.records.rounds[self.rows]))

    @cached_property
    def round_index(self) -> np.ndarray:
        """Each row's place among `rounds`."""
        return np.searchsorted(self.rounds, self.records.rounds[self.rows])

    def totals_by_round(self, values: np.ndarray) -> np.ndarray:
        """From `[rows, columns]` to `[rounds, columns]`."""
        return np.stack([np.bincount(self.round_index, each) for each in values.T], axis=1)

    @cached_property
    def by_round(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each round and signal: the count, mean error and mean squared error."""
        counts, sums, squares = map(self.totals_by_round, (self.seen, self.errors, self.errors**2))
        some = np.where(counts > 0, counts, np.nan)
        return counts, sums / some, squares / some

    @cached_property
    def round_labels(self) -> list[str]:
        """The names of the rounds that have records."""
        return [self.records.label(t) for t in self.rounds]

    def of(self, signal: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One signal's values, predictions and errors, with NaN for a blank."""
        seen = self.seen[:, signal]
        predicted, errors = (
            np.where(seen, each[:, signal], np.nan) for each in (self.predicted, self.errors)
        )
        return self.signals[:, signal], predicted, errors

    def shifted(self, rises: np.ndarray) -> np.ndarray:
        """`shift`; or failing that, as if each error moved by its round's rise over one sd."""
        if self.shift is not None:
            return self.shift(rises)
        gaps = np.where(self.seen, self.signals - self.predicted, 0.0)
        sds = np.sqrt((gaps**2).sum(axis=0) / np.maximum(self.seen.sum(axis=0), 1))
        return -rises[self.round_index] * self.seen / np.where(sds > 0, sds, 1.0)
