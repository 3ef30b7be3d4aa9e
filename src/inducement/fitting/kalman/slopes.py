"""The slopes under which a fit reads a log: those that its own actions show, where it has any."""

import numpy as np

from inducement.fitting.sources import OtherSlope
from inducement.model.game import Game
from inducement.replay.records import Records
from inducement.replay.shown_slopes import shown_slopes, steady_stretches
from inducement.spec.errors import InputError


def applied_slopes(
    game: Game, records: Records, expected: np.ndarray
) -> tuple[np.ndarray, OtherSlope | None]:
    """`expected`, unless the log shows others, as `[rows, actions, signals]` or one for all.

    A round that shows no slope takes the one that the rounds on both sides of it show.
    """
    log = records.log
    if log.actions is None:
        return expected, None
    own = np.full((log.round_count, *expected.shape[1:]), expected[0])
    if len(expected) > 1:
        own[log.rounds] = expected
        if (own[log.rounds] != expected).any():
            return expected, None  # Each agent has a slope of its own, which no round can show.
    # The scenario's noise is only where the search starts, and may be far too small.
    sizes = np.fmax.reduce(abs(records.signals[:1000]), initial=0.0)
    noise_sd = np.maximum(np.sqrt(game.noise_covariance.diagonal()), 1e-3 * sizes)
    slopes, margins = shown_slopes(records, noise_sd, [own])
    shown, stretch_of = steady_stretches(slopes, margins)
    is_other = (slopes[shown] != own[shown]).any(axis=(1, 2))
    # Signals that were centred within each agent make the last round alone fit exactly.
    if not is_other.any() or 1 < shown[0] == log.round_count - 1:
        return expected, None

    stretches = np.split(slopes[shown], np.flatnonzero(np.diff(stretch_of)) + 1)
    found = np.stack([np.median(each, axis=0) for each in stretches])
    rounds = np.arange(log.round_count)
    before = stretch_of[np.maximum(np.searchsorted(shown, rounds, "right") - 1, 0)]
    after = stretch_of[np.minimum(np.searchsorted(shown, rounds), len(shown) - 1)]
    unclear = (before != after)[log.rounds] & records.has_signal
    if unclear.any():
        raise InputError(
            f"{log.where(int(unclear.argmax()))}: the slope changes around this round, and its "
            "records do not show which one applied. Leave the round out, or split the log there."
        )
    at = shown[is_other.argmax()]
    other = OtherSlope(log.round_label(at), found[before[at]], own[at])
    return found if len(found) == 1 else found[before[log.rounds]], other
