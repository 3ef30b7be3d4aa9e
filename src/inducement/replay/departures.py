"""Where a log's actions are not those that a rule would have taken."""

import numpy as np

from inducement.replay.records import Records
from inducement.replay.rounds import implied_offsets
from inducement.replay.whole_log import Replay

ROUNDED = 0.01
"""A logged offset this close to the rule's, against the actions' spread, was only rounded."""


def departures(records: Records, played: Replay) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose actions are not the rule's, and the rows whose actions all are."""
    actions = records.log.actions
    if actions is None:
        return np.zeros(len(records.log), bool), np.zeros(len(records.log), bool)
    misses = implied_offsets(played.slopes, records.signals, actions) - played.offsets
    gaps, own = abs(misses), actions - misses
    allowed = np.array([_rounding_allowed(column[~np.isnan(column)]) for column in own.T])
    return (gaps > allowed).any(axis=1), (gaps <= allowed).all(axis=1)


def _rounding_allowed(actions: np.ndarray) -> float:
    if not len(actions):
        return 0.0
    # The extremes are clipped, so that one mistyped record cannot excuse all the others.
    usual = actions.clip(*np.quantile(actions, [0.1, 0.9], method="nearest"))
    return float(ROUNDED * usual.std() + 1e-4 * abs(usual).max())
