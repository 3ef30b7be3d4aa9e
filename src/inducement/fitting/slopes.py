"""The slopes under which a fit reads a log: those that its own actions show, where it has any."""

import numpy as np

from inducement.announcing.records import Records
from inducement.announcing.shown_slopes import shown_slopes
from inducement.model.quadratic.game import QuadraticGame
from inducement.report.numbers import format_number
from inducement.report.wording import listed
from inducement.spec.errors import InputError


def applied_slopes(
    game: QuadraticGame, records: Records, expected: np.ndarray, source: str
) -> tuple[np.ndarray, list[str]]:
    """`expected`, unless the log shows others, and then a note too. Each is by row, or one for all.

    A round that shows no slope takes the one that the rounds on both sides of it show.
    """
    log = records.log
    if log.actions is None:
        return expected, []
    own = np.full((log.round_count, *expected.shape[1:]), expected[0])
    if len(expected) > 1:
        own[log.rounds] = expected
        if (own[log.rounds] != expected).any():
            return expected, []  # Each agent has a slope of its own, which no round can show.
    # The scenario's noise is only where the search starts, and may be far too small.
    sizes = np.fmax.reduce(abs(records.signals[:1000]), initial=0.0)
    noise_sd = np.maximum(np.sqrt(game.noise_covariance.diagonal()), 1e-3 * sizes)
    slopes, margins = shown_slopes(records, noise_sd, [own])
    shown = np.flatnonzero(~np.isnan(slopes).any(axis=(1, 2)))
    is_other = (slopes[shown] != own[shown]).any(axis=(1, 2))
    # Signals that were centred within each agent make the last round alone fit exactly.
    if not is_other.any() or 1 < shown[0] == log.round_count - 1:
        return expected, []

    steps = abs(np.diff(slopes[shown], axis=0)) > margins[shown[1:]] + margins[shown[:-1]]
    spell_of = np.r_[0, steps.any(axis=(1, 2)).cumsum()]
    spells = np.split(slopes[shown], np.flatnonzero(np.diff(spell_of)) + 1)
    found = np.stack([np.median(each, axis=0) for each in spells])
    rounds = np.arange(log.round_count)
    before = spell_of[np.maximum(np.searchsorted(shown, rounds, "right") - 1, 0)]
    after = spell_of[np.minimum(np.searchsorted(shown, rounds), len(shown) - 1)]
    unclear = (before != after)[log.rounds] & ~np.isnan(records.signals).all(axis=1)
    if unclear.any():
        raise InputError(
            f"{log.where(int(unclear.argmax()))}: the slope changes around this round, and its "
            "records do not show which one applied. Leave the round out, or split the log there."
        )
    at = shown[is_other.argmax()]
    seen, stated = (
        listed(map(format_number, x.ravel() + 0.0)) for x in (found[before[at]], own[at])
    )
    note = (
        f"In round {log.round_label(at)}, the actions follow the signals with a slope of {seen}, "
        f"and {source} has {stated}. A fit reads each round under the slope that the log shows."
    )
    return found if len(found) == 1 else found[before[log.rounds]], [note]
