"""The slope that a log's own actions and signals show to have applied in each round.

An offset is set before the round, from earlier records. So among agents with alike histories, the
action is an exact function of those records and the round's signals, whose coefficient is the
slope. Under a rule that does not change, so it is over one agent's successive rounds. Only an exact
fit counts: a loose one may be the agents answering a posted action.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from inducement.files.logs import Log
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.slopes import best_slope
from inducement.replay.records import Records, edges_of

_LAGS = (0, 1, 2, 3, 5, 8, 16)
"""How many earlier rounds are tried, in turn, as what set the offsets."""
_MOST_ROWS = 200
_CELLS = 2**21
_EXACT = 0.01
"""A misfit this small, against the actions' spread, is rounding."""
_SPARE_ROWS = 3
"""With fewer rows than this to spare, an exact fit can only confirm a slope that was expected."""


def scenario_slope(game: QuadraticForm) -> np.ndarray:
    """`[actions, signals]`: the slope that the scenario states, or else its best one."""
    if not game.has_contract:
        return np.zeros((len(game.names.principal_actions), len(game.names.signals)))
    return np.asarray(best_slope(game)[0] if game.stated_slope is None else game.stated_slope)


def steady_stretches(slopes: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rounds that show a slope; and for each, how often the slope has changed before it."""
    shown = np.flatnonzero(~np.isnan(slopes).any(axis=(1, 2)))
    steps = abs(np.diff(slopes[shown], axis=0)) > margins[shown[1:]] + margins[shown[:-1]]
    return shown, np.r_[0, steps.any(axis=(1, 2)).cumsum()][: len(shown)]


def shown_slopes(
    records: Records, noise_sd: np.ndarray, expected: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the log's rounds, its slope, or NaN; and how far rounding may have moved it.

    Both are `[rounds, actions, signals]`, as is each of `expected`. An expected slope that the
    records agree with is returned as it is, and the earlier has priority.
    """
    log, signals = records.log, records.signals.shape[1]
    assert log.actions is not None
    values = np.column_stack([records.signals, log.actions])
    slopes = np.full((log.round_count, log.actions.shape[1], signals), np.nan)
    margins = np.zeros(slopes.shape)
    complete = ~np.isnan(values).any(axis=1)
    streaks = _streaks(log, complete)
    for grouping in (_grouped_by_round, _grouped_by_agent):
        rows, edges = grouping(log, complete, streaks)
        for lags in _LAGS:
            is_open = np.isnan(slopes[:, 0, 0])
            groups = _chosen(log, rows, edges, streaks, lags, is_open, signals + 2)
            for members, present in _batches(rows, *groups, (lags + 1) * values.shape[1]):
                history = values[members[..., None] - np.arange(lags + 1)]
                # Over one agent's rounds, the worst fitted rounds may be those of another slope.
                fitted, margin, spare = _exact_fit(
                    history, present, noise_sd, trims=2 if grouping is _grouped_by_round else 0
                )
                found = np.where((spare >= _SPARE_ROWS)[:, None, None], fitted, np.nan)
                rounds = log.rounds[members]
                for slope in reversed(expected):
                    agrees = (abs(slope[rounds[:, 0]] - fitted) <= margin).all(axis=(1, 2))
                    found[agrees] = slope[rounds[agrees, 0]]
                new = np.nonzero(is_open[rounds] & ~np.isnan(found[:, :1, 0]))
                slopes[rounds[new]], margins[rounds[new]] = found[new[0]], margin[new[0]]
    return slopes, margins


def _streaks(log: Log, complete: np.ndarray) -> np.ndarray:
    """For each row, how many of its agent's complete rounds lead up to it without a gap."""
    index = np.arange(len(log))
    follows = np.r_[False, (np.diff(log.agents) == 0) & (np.diff(log.rounds) == 1) & complete[:-1]]
    return index - np.maximum.accumulate(np.where(follows, 0, index))


def _grouped_by_round(
    log: Log, complete: np.ndarray, streaks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The complete rows, grouped by round and streak; and the groups' edges."""
    rows = np.flatnonzero(complete)
    keys = log.rounds[rows].astype(np.int64) * log.round_count + streaks[rows]
    order = np.argsort(keys, kind="stable")
    return rows[order], edges_of(keys[order]) if len(rows) else np.zeros(1, int)


def _grouped_by_agent(
    log: Log, complete: np.ndarray, streaks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The complete rows, in runs of one agent's successive rounds; and the runs' edges."""
    rows = np.flatnonzero(complete)
    return rows, np.r_[np.flatnonzero(streaks[rows] % _MOST_ROWS == 0), len(rows)]


def _chosen(
    log: Log,
    rows: np.ndarray,
    edges: np.ndarray,
    streaks: np.ndarray,
    lags: int,
    is_open: np.ndarray,
    least: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The start and size of the largest group that ends in each open round.

    A group counts from its first row that has `lags` rounds before it.
    """
    starts, ends = edges[:-1], edges[1:]
    starts = starts + np.maximum(lags - streaks[rows[starts]], 0)
    rounds, sizes = log.rounds[rows[ends - 1]], ends - starts
    chosen = np.flatnonzero((streaks[rows[ends - 1]] >= lags) & is_open[rounds] & (sizes >= least))
    chosen = chosen[np.lexsort((-sizes[chosen], rounds[chosen]))]
    chosen = chosen[np.unique(rounds[chosen], return_index=True)[1]]
    return starts[chosen], np.minimum(sizes[chosen], _MOST_ROWS)


def _batches(
    rows: np.ndarray, starts: np.ndarray, sizes: np.ndarray, columns: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Groups of rows, padded to one size with their first; and which are not padding."""
    places = np.arange(sizes.max(initial=1))
    step = max(_CELLS // (len(places) * columns), 1)
    for first in range(0, len(starts), step):
        present = places < sizes[first : first + step, None]
        yield rows[starts[first : first + step, None] + places * present], present


def _exact_fit(
    history: np.ndarray, present: np.ndarray, noise_sd: np.ndarray, trims: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each group: the slope, or NaN; its margin; and how many rows were to spare.

    `history[group, row, lag]` is a round's signals and actions. The worst fitted rows of a large
    group are left out, `trims` times, so that a few slips cannot hide the slope.
    """
    signals, width = len(noise_sd), history.shape[-1]
    history = history.reshape(*present.shape, -1)
    count = present.sum(axis=1)
    middles = _ranked(history, present, count // 2)
    distances = abs(history - middles)
    usual = _ranked(distances, present, count - 1 - count // 4)
    used = present & ((distances <= 20 * usual) | (usual == 0)).all(axis=2)
    used |= present & (used.sum(axis=1) < 3 + signals)[:, None]
    for remaining in range(trims, -1, -1):
        fitted, misfit, news, spare = _regression(history - middles, used, signals, width)
        if remaining:
            badness = (misfit**2 / _positive(_mean(misfit**2, used))).sum(axis=2)
            dropped = (spare >= 10 + _SPARE_ROWS) * np.maximum(used.sum(axis=1) // 20, 1)
            used &= (
                badness <= _ranked(badness[..., None], used, used.sum(axis=1) - 1 - dropped)[:, 0]
            )
    paid = (history - middles)[..., signals:width]
    spread = np.sqrt(_mean((paid - _mean(paid, used)) ** 2, used))[:, 0]
    error = np.sqrt((misfit**2).sum(axis=1) / np.maximum(spare, 1)[:, None])
    margin = (3 * error + 1e-7 * spread)[..., None] / _positive(news)[:, None]
    # Agents who answer a posted action leave a misfit as large as their noise, times the "slope".
    is_tight = (error <= 0.1 * abs(fitted) @ noise_sd) | (abs(fitted) <= margin).all(axis=2)
    is_exact = ((error <= _EXACT * spread) & is_tight).all(axis=1)
    is_exact &= (spare > 0) & (news > 0).all(axis=1)
    margin = margin / np.sqrt(np.maximum(spare, 1))[:, None, None] * 2 + 1e-7 * abs(fitted)
    return np.where(is_exact[:, None, None], fitted, np.nan), margin, spare


def _regression(
    history: np.ndarray, used: np.ndarray, signals: int, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Least squares in each group: `u_t = c + slope·y_t + B·(y, u of earlier rounds) + residual`.

    `history` is `[groups, rows, (1 + lags)·width]`, and a round's `width` columns are (y, u).
    Returns the slope `[groups, actions, signals]`, the residuals `[groups, rows, actions]`,
    the sd of each signal given all the other regressors (zero if they fix it), and the degrees of
    freedom.
    """
    centred = np.where(used[..., None], history - _mean(history, used), 0.0)
    units = _positive(np.sqrt((centred**2).sum(axis=1, keepdims=True)))
    now, earlier = np.split(centred / units, [width], axis=2)
    basis, strengths, _ = np.linalg.svd(earlier, full_matrices=False)
    basis = basis * (strengths > 1e-10)[:, None]
    news, paid = np.split(now - basis @ (basis.swapaxes(1, 2) @ now), [signals], axis=2)
    inverse = np.linalg.inv(news.swapaxes(1, 2) @ news + 1e-14 * np.eye(signals))
    fitted = inverse @ news.swapaxes(1, 2) @ paid
    signal_units, action_units = units[..., :signals], units[..., signals:width]
    independent = abs(inverse.diagonal(axis1=1, axis2=2)) ** -0.5
    count = used.sum(axis=1)
    return (
        fitted.swapaxes(1, 2) * action_units.swapaxes(1, 2) / signal_units,
        (paid - news @ fitted) * action_units,
        np.where(independent > 1e-5, independent * signal_units[:, 0], 0) / count[:, None] ** 0.5,
        count - 1 - signals - (strengths > 1e-10).sum(axis=1),
    )


def _ranked(values: np.ndarray, used: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """In each group and column, the used value of this rank, from zero."""
    ordered = np.sort(np.where(used[..., None], values, np.inf), axis=1)
    return np.take_along_axis(ordered, rank[:, None, None], axis=1)


def _mean(values: np.ndarray, used: np.ndarray) -> np.ndarray:
    return values.mean(axis=1, where=used[..., None], keepdims=True)


def _positive(sizes: np.ndarray) -> np.ndarray:
    return np.where(sizes > 0, sizes, 1.0)
