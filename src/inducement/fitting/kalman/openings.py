"""What an agent's opening estimate and arm say about the agent's first type.

Both enter as standardised columns z in the agent's first row. With S a root of the type's
covariance, and e standard normal, the type less its mean is `S·(R·z + √(I − R·Rᵀ)·e)`. The
correlations R are unknowns, so the types' mean and sd remain those of all agents.
"""

from typing import NamedTuple

import numpy as np

from inducement.fitting.unknowns import Unknown
from inducement.replay.records import Records
from inducement.spec.errors import NoSolutionError

STARTS, ARM_LEVELS = "the opening estimates", "the arms' levels"
CLEAR_IMBALANCE = 1e-3
"""The p-value below which arms are taken not to have been assigned at random."""
_CONSTANT = 1e-7
"""A column that varies by less than this share of its size is the same for all agents."""


class Openings(NamedTuple):
    """A panel's last columns: some for the opening estimates, then one for each arm but one."""

    starts: int = 0
    arms: int = 0
    is_balanced: bool = True
    """False if the arms are known to differ, as when their opening estimates clearly do."""

    @property
    def columns(self) -> int:
        return self.starts + self.arms

    def unknowns(self, types: int, *, by_arm: bool) -> list[Unknown]:
        """R, column by column. Without `by_arm`, the arms share the types' distribution."""
        names = [STARTS] * self.starts + [ARM_LEVELS] * self.arms * by_arm
        return [Unknown(name, 0.0, -1.0, 1.0) for name in names for _ in range(types)]

    def unexplained(self, links: np.ndarray, has_start: np.ndarray) -> np.ndarray:
        """`√(I − R·Rᵀ)` for some agents, from `R[types, columns]`."""
        by_start, by_arm = (each @ each.T for each in np.split(links, [self.starts], axis=1))
        values, vectors = np.linalg.eigh(np.eye(len(links)) - by_arm - [0 * by_start, by_start])
        if values.min() < -1e-12:
            raise NoSolutionError("the openings cannot explain more than all of a type.")
        return (vectors * np.sqrt(values.clip(0))[:, None])[has_start.astype(int)]


def opening_columns(
    records: Records, first_rows: np.ndarray, arms: np.ndarray
) -> tuple[Openings, np.ndarray, np.ndarray]:
    """For agents with these first rows and arms: z `[agents, columns]`, and who has a start."""
    from scipy.special import chdtrc

    given = _opening_estimates(records, first_rows)
    has_start, starts = ~np.isnan(given).all(axis=1), np.zeros((len(given), 0))
    if has_start.any():
        given = given[has_start][:, ~np.isnan(given).all(axis=0)]
        given = np.where(np.isnan(given), np.nanmean(given, axis=0), given)
        # Later entrants may open higher only because of a trend.
        own = _standardised(given, records.rounds[first_rows[has_start], None])
        starts = np.zeros((len(has_start), own.shape[1]))
        starts[has_start] = own
    members = 1.0 * np.equal.outer(arms, np.unique(arms)[1:])
    levels, shared = (
        _standardised(members, starts),
        _standardised(members, starts[:, :0]).T @ starts,
    )
    imbalance = (shared**2).sum() / max(has_start.sum(), 1)
    is_balanced = not shared.size or chdtrc(shared.size, imbalance) > CLEAR_IMBALANCE
    openings = Openings(starts.shape[1], levels.shape[1], bool(is_balanced))
    return openings, np.c_[starts, levels], has_start & bool(openings.starts)


def has_openings(records: Records) -> bool:
    log = records.log
    return not (log.starts is None and log.estimates is None and log.arms is None)


def _opening_estimates(records: Records, first_rows: np.ndarray) -> np.ndarray:
    """`[agents, types]`: each start, or else the first estimate on record. NaN for neither."""
    log = records.log
    logged = np.zeros((len(first_rows), 0)) if log.estimates is None else log.estimates[first_rows]
    if log.starts is None:
        return logged
    starts = log.starts[log.agents[first_rows]]
    return starts if log.estimates is None else np.where(np.isnan(starts), logged, starts)


def _standardised(columns: np.ndarray, others: np.ndarray) -> np.ndarray:
    """What a constant and `others` leave of some columns, as uncorrelated ones of variance 1."""
    known, sizes = np.c_[np.ones(len(columns)), others], np.linalg.norm(columns, axis=0)
    scaled = columns / np.where(sizes > 0, sizes, 1.0)
    rest = scaled - known @ np.linalg.lstsq(known, scaled)[0]
    directions, lengths, _ = np.linalg.svd(rest, full_matrices=False)
    return directions[:, lengths > _CONSTANT] * np.sqrt(len(columns))
