"""Finding a signal that a whole log, or a whole round of it, records in other units."""

from typing import NamedTuple

import numpy as np

from inducement.announcing.expected_signals import ScreeningModel

_FACTOR, _SDS = 3, 3
"""A record is off the model's scale if it differs by this factor and by this many sds."""
_FAR_FACTOR, _FAR_SDS = 2, 10
"""Or by these."""
_EVIDENCE = 10
"""Minus the log of the chance, under the model, below which that is no accident."""
_LEAST_IN_ROUND = 3
"""Fewer records than this do not speak for their round, and are screened one by one."""


class WrongUnits(NamedTuple):
    signal: int
    round: int | None
    """On the caller's calendar; None for the whole log."""
    recorded: float
    expected: float
    sd: float


def wrong_units(model: ScreeningModel, calendar: np.ndarray) -> WrongUnits | None:
    """The first signal that is mostly on another scale. `calendar` has each row's round."""
    for signal, values in enumerate(model.rows.signals.T):
        mean, sd, seen = model.mean(signal), model.sd(signal), ~np.isnan(values)
        evidence, is_plain = _evidence(values, mean, sd, model.noise_sd(signal))
        if not ((off := evidence > 0).any() and model.knows_scale(signal)):
            continue
        # One agent's rows share a type, so each agent counts once.
        agents = np.count_nonzero(np.diff(model.rows.agents[off])) + 1
        round_, rows = None, off
        if not (off.sum() > seen.sum() / 2 and evidence[off].mean() * agents > _EVIDENCE):
            off &= is_plain
            counted = (off, seen, evidence * off)
            offs, totals, sums = (np.bincount(calendar, each) for each in counted)
            wrong = (offs >= _LEAST_IN_ROUND) & (offs >= 0.75 * totals)
            wrong &= sums > 1.5 * _EVIDENCE + 2 * np.log(len(sums))  # Any round might be the one.
            if not wrong.any():
                continue
            round_ = int(wrong.argmax())
            rows = off & (calendar == round_)
        typical = (float(np.median(each[rows])) for each in (values, mean, sd))
        return WrongUnits(signal, round_, *typical)
    return None


def _evidence(
    values: np.ndarray, mean: np.ndarray, sd: np.ndarray, noise_sd: float
) -> tuple[np.ndarray, np.ndarray]:
    """For a record off the model's scale, about minus the log of its chance. Otherwise zero.

    Also whether it is plainly so, and not just small, as all may be in a round of little activity.
    """
    size, distance, expected = abs(values), abs(values - mean), np.hypot(mean, sd)

    def differs(factor: float, sds: float) -> np.ndarray:
        by_factor = (size > factor * expected) | (factor * values * np.sign(mean) < abs(mean))
        return by_factor & (distance > sds * sd) & (sd > 0)

    # Noise alone would seldom leave a record this small, however vague the prior.
    tiny = (size > 0) & (size < noise_sd / 10)
    distant = differs(_FACTOR, _SDS) | differs(_FAR_FACTOR, _FAR_SDS)
    rows = np.flatnonzero(distant | tiny)
    evidence = np.zeros(len(values))
    evidence[rows] = np.minimum(distance[rows] / sd[rows], 100) ** 2 / 2
    evidence[tiny] += np.log(noise_sd / size[tiny])
    return evidence, distant | (size < expected / 200)
