"""Checks of a fit. Under the model, its errors are independent standard normal draws."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from inducement.fitting.comparison import RoundMeans
from inducement.fitting.estimates import REACH
from inducement.fitting.residuals import Residuals

_CLEAR = 3.7
"""Standard errors. Each check raises a false alarm about once in 5,000 logs."""
_SMALL = 0.05
"""A correlation, or a shift in sds, below this is not worth a warning however large the log."""
_SMALL_SHARE = 0.1
"""The same for a gap in the mean pay."""


class FailedCheck(NamedTuple):
    """A departure from the model that is both clear and large enough to matter."""

    check: str
    signal: str
    size: float = math.nan
    """By check: the trend per round, the ratio of sds, the correlation, the share of rows at the
    limit, the kurtosis, or the log's mean pay."""
    place: int = 0
    """By check: the game's worst round, the place among the `terms`, or the log's worst row."""
    value: float = math.nan
    """The limit that is heaped at, the worst error in sds, or the model's mean pay."""


def chi_square_distance(statistic: float, degrees: int) -> float:
    """How many normal sds a χ² statistic lies above its centre, by Wilson and Hilferty's rule."""
    variance = 2 / (9 * max(degrees, 1))
    return (math.cbrt(statistic / max(degrees, 1)) - 1 + variance) / math.sqrt(variance)


def failed_checks(residuals: Residuals, signals: Sequence[str]) -> list[FailedCheck]:
    """Each signal's failures, with at most one of each check."""
    found: list[FailedCheck] = []
    for index, signal in enumerate(signals):
        if residuals.seen[:, index].sum() <= 2:
            continue
        failed = list(_across_rounds(residuals, index, signal))
        if rise := _missing_trend(residuals, index):
            failed = [each for each in failed if each.check != "round shifts"]
            failed.append(FailedCheck("trend", signal, rise))
        found += [*failed, *_across_rows(residuals, index, signal)]
    return found


def failed_pay_checks(by_round: Sequence[RoundMeans], actions: Sequence[str]) -> list[FailedCheck]:
    """A kinked contract pays on the signals' tails, which may be off though their means are not."""
    found = []
    for name in actions:
        if not (own := [each.means for each in by_round if each.name == name]):
            continue
        logged, modelled, margins = map(np.concatenate, zip(*own, strict=True))
        chance = _CLEAR * np.linalg.norm(margins) / REACH
        least = max(chance, _SMALL_SHARE * max(abs(logged).sum(), abs(modelled).sum()))
        if abs(logged.sum() - modelled.sum()) > least:
            found.append(FailedCheck("pay", name, logged.mean(), value=modelled.mean()))
    return found


def _missing_trend(residuals: Residuals, index: int) -> float:
    """The least-squares trend left in one signal, if it is clear and matters; else zero."""
    signal_count, observations = residuals.seen.shape[1], int(residuals.seen.sum())
    rounds, unit = residuals.rounds, np.eye(signal_count)[index]
    level, rise = (
        residuals.shifted(np.outer(shape, unit))
        for shape in (np.ones(len(rounds)), rounds - rounds.mean())
    )
    whole = np.vdot(rise, rise)
    rise -= level * np.vdot(level, rise) / np.vdot(level, level)
    if (size := np.vdot(rise, rise)) <= 1e-12 * whole:
        return 0.0
    errors = residuals.errors
    slope = -float(np.vdot(rise, errors) / size)
    # A likelihood ratio, since a missing trend also inflates the noise that it is judged against.
    left = 1 - slope**2 * size / np.vdot(errors, errors)
    ratio = -observations * math.log(max(left, 1e-300))
    least = max(_CLEAR**2, _SMALL**2 * observations / signal_count)
    return slope if ratio > least else 0.0


def _across_rounds(residuals: Residuals, index: int, signal: str) -> Iterator[FailedCheck]:
    """With n errors in a round, `Σ n·mean²` is χ², and so is the scatter of their mean squares."""
    present = residuals.by_round[0][:, index] > 0
    counts, means, squares = (each[present, index] for each in residuals.by_round)
    rounds, total = residuals.rounds[present], counts.sum()
    shifts = counts @ means**2
    if chi_square_distance(shifts, len(counts)) > _CLEAR and (
        shifts - len(counts) > _SMALL**2 * total
    ):
        yield FailedCheck("round shifts", signal, place=int(rounds[(counts * means**2).argmax()]))
    scatter = max(_kurtosis(residuals.errors[:, index], total) - 1, 2.0)
    uneven = counts @ (squares - 1) ** 2 / scatter
    if counts.min() >= 30 and chi_square_distance(uneven, len(counts)) > 1.5 * _CLEAR:
        worst = abs(np.log(np.maximum(squares, 1e-300))).argmax()
        if not 0.8 < (ratio := math.sqrt(squares[worst])) < 1.25:
            yield FailedCheck("spread", signal, ratio, int(rounds[worst]))


def _kurtosis(errors: np.ndarray, count: float) -> float:
    """`E v⁴ / (E v²)²`, over `count` errors and any zeros that stand for blanks."""
    return float((errors**2) @ (errors**2) / count / (errors @ errors / count) ** 2)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation if it is both clear and large enough to matter, and else zero."""
    if len(first) < 20 or not (np.ptp(first) and np.ptp(second)):
        return 0.0
    found = float(np.corrcoef(first, second)[0, 1])
    return found if abs(found) > max(_CLEAR / math.sqrt(len(first)), _SMALL) else 0.0


def _across_rows(residuals: Residuals, index: int, signal: str) -> Iterator[FailedCheck]:
    seen, everywhere = residuals.seen[:, index], residuals.errors[:, index]
    pairs = seen[1:] & seen[:-1] & ~residuals.firsts[1:]
    if serial := _correlation(everywhere[1:][pairs], everywhere[:-1][pairs]):
        yield FailedCheck("autocorrelation", signal, serial)
    errors = everywhere[seen]
    responses = np.array([_correlation(errors, each[seen]) for each in residuals.terms.values()])
    if responses.any():
        term = int(abs(responses).argmax())
        yield FailedCheck("response", signal, float(responses[term]), term)
    values = residuals.signals[seen, index]
    for end, word in ((values.max(), "highest"), (values.min(), "lowest")):
        if (heaped := int((values == end).sum())) >= max(0.05 * len(values), 10):
            yield FailedCheck(f"heaping at {word}", signal, heaped / len(values), value=end)
    kurtosis = _kurtosis(errors, len(errors))
    if kurtosis - 3 > max(1.0, 2 * _CLEAR * math.sqrt(24 / len(errors))):
        worst = int(abs(everywhere).argmax())
        row = int(residuals.rows[worst])
        yield FailedCheck("heavy tails", signal, kurtosis, row, abs(everywhere[worst]))
