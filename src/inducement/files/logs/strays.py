"""A round far from all the others, such as a mistyped year, which would move the whole calendar."""

from collections.abc import Collection

import numpy as np

from inducement.files.logs.cells import option
from inducement.files.logs.log import Log
from inducement.spec.errors import InputError

_LEAST_GAP = 4  # In rounds.


def refuse_stray_rounds(log: Log, as_written: Collection[str]) -> None:
    """Look beyond each wide gap, on the side that has fewer rows."""
    present = log.rounds_present
    gaps = np.diff(present)
    if gaps.max(initial=0) < _LEAST_GAP:
        return
    counts = np.bincount(np.searchsorted(present, log.rounds))
    for at in np.argsort(-gaps, kind="stable")[:5]:
        late = counts[at + 1 :].sum() <= counts[: at + 1].sum()
        outer = (np.arange(len(present)) > at) == late
        stray, nearest = present[[at + 1, at] if late else [at, at + 1]]
        label = log.round_label(stray)
        if label not in as_written and _is_stray(log, counts, outer, stray, int(gaps[at])):
            raise InputError(
                f"{log.where(int(np.argmax(log.rounds == stray)))} is {gaps[at]:,} rounds "
                f"{'after' if late else 'before'} the rest of the log, which "
                f"{'ends' if late else 'starts'} in {log.round_label(nearest)}. Mend its round, or "
                f"if it is right, give {option('as_written', label)}."
            )


def _is_stray(log: Log, counts: np.ndarray, outer: np.ndarray, stray: int, gap: int) -> bool:
    """The fewer the rows beyond a gap, the narrower the gap that casts doubt on them."""
    inner = log.rounds_present[~outer]
    span = int(np.ptp(inner)) + 1
    if gap < max(_LEAST_GAP, 3 * np.median(np.diff(inner)) if span > 1 else 0):
        return False
    if outer.sum() == 1 and gap > max(10 * span, 50):
        return True
    share = counts[outer].sum() / np.median(counts[~outer])  # Of a usual round's rows.
    if share > 0.5:
        return False
    if share <= 0.02 or gap > max(3 * span, 10):
        return True
    # A mistyped round also leaves a hole in its agent's record.
    own = log.rounds[log.agents == log.agents[np.argmax(log.rounds == stray)]]
    return gap > 8 and np.isin(inner, own).sum() == len(inner) - 1 > 0
