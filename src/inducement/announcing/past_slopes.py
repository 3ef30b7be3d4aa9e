"""Deciding which slope applied in each past round: as given, as the log shows, or by asking."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, TypeAlias

import jax
import numpy as np

from inducement.announcing.refusals import RefusedError, SlopeConflict, UnknownSlope
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.stage import stage_for
from inducement.numerics.arrays import Tree
from inducement.replay.departures import departures
from inducement.replay.records import Records
from inducement.replay.replayer import Replayer
from inducement.replay.shown_slopes import scenario_slope, shown_slopes, steady_stretches
from inducement.replay.whole_log import Replay, replay
from inducement.spec.checking import require_known
from inducement.spec.errors import InfiniteRiskError, InputError, located

Slope: TypeAlias = float | Mapping[str, Mapping[str, float]] | str
"""A number, a table `{action: {signal: number}}`, "rule" or "scenario"."""


def slopes_differ(first: QuadraticGame, second: QuadraticGame) -> bool:
    """Whether two scenarios have other slopes."""
    one, other = scenario_slope(first), scenario_slope(second)
    return one.shape != other.shape or not np.allclose(one, other, rtol=1e-6, atol=0)


def slope_matrix(game: QuadraticGame, given: Slope) -> np.ndarray:
    """A user's slope as a matrix. NaN stands for the rule's own."""
    actions, signals = game.names.principal_actions, game.names.signals
    slope = np.zeros((len(actions), len(signals)))
    if isinstance(given, str) and given in ("rule", "scenario"):
        return scenario_slope(game) if given == "scenario" else slope + np.nan
    if isinstance(given, Mapping) and all(isinstance(row, Mapping) for row in given.values()):
        require_known("", given, actions, "one of the principal's actions")
        for action, row in given.items():
            require_known("", row, signals, "a signal")
            for signal, value in row.items():
                slope[actions.index(action), signals.index(signal)] = _number(value)
    else:
        slope += _number(given)
    _require_a_best_response(game, slope)
    return slope


def _number(given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, Real) or not math.isfinite(given):
        raise InputError(
            "a slope is a number, a table such as {action = {signal = 0.5}}, 'rule' or "
            f"'scenario', not {given!r}."
        )
    return float(given)


def _require_a_best_response(game: QuadraticGame, slope: np.ndarray) -> None:
    stage = stage_for(game, slope)
    if not stage.has_finite_risk:
        raise InfiniteRiskError
    if not stage.convex:
        entries = ", ".join(f"{entry:z.4g}" for entry in slope.ravel())
        raise InputError(
            f"under a slope of {entries}, the agent's cost has no single "
            "minimum, so the model cannot read those rounds. Check the slope and the agent's cost."
        )


def given_slopes(
    game: QuadraticGame, records: Records, first: Slope | None, changes: Mapping[Any, Slope]
) -> tuple[np.ndarray, np.ndarray]:
    """The slope that the user gives for each of the log's rounds, and which rounds have one."""
    log, names = records.log, game.names
    slopes = np.full((log.round_count, len(names.principal_actions), len(names.signals)), np.nan)
    starts = [] if first is None else [(0, first)]
    with located("the past slope"):
        if changes:
            labels = {log.round_label(index): index for index in range(log.round_count)}
            require_known("", map(str, changes), labels, "a round of the log")
            starts += [(labels[str(label)], slope) for label, slope in changes.items()]
        is_given = np.zeros(log.round_count, bool)
        for start, slope in sorted(starts, key=lambda change: change[0]):
            slopes[start:], is_given[start:] = slope_matrix(game, slope), True
    return slopes, is_given


def slopes_that_applied(
    replayer: Replayer,
    records: Records,
    played: Replay,
    given: tuple[np.ndarray, np.ndarray],
    *,
    slope_is_new: bool = False,
) -> np.ndarray | None:
    """For `Records.past_slopes`, given the replay under the rule's own.

    Raises `RefusedError` if the slope matters and is unknown, or is not the one that was given.
    If `slope_is_new`, the scenario's slope says nothing about the past.
    """
    game, log, (stated, is_given) = replayer.game.quadratic, records.log, given
    if not game.has_contract:  # Nothing was announced, so no slope swayed the agents.
        return None
    apart, follows = departures(records, played)
    if not is_given.any() and follows.any() and not apart.any():
        return None
    own = np.full(stated.shape, np.nan)
    own[log.rounds] = played.slopes
    usual = np.broadcast_to(scenario_slope(game), own.shape)
    stated = np.where(np.isnan(stated), own, stated)
    if follows.any() or apart.any():
        noise_sd = np.sqrt(game.noise_covariance.diagonal())
        slopes, margins = shown_slopes(records, noise_sd, [stated, own, usual])
        # A given slope may be rounded, as -0.333 is.
        wrong = is_given & (abs(slopes - stated) > margins + 0.01 * abs(slopes)).any(axis=(1, 2))
        if wrong.any():
            at = int(wrong.argmax())
            raise RefusedError(
                log.source, SlopeConflict(slopes[at], stated[at]), log.round_label(at)
            )
        confirmed = _rounds_that_follow(records, apart, follows)
        slopes[confirmed], margins[confirmed] = own[confirmed], 0.0
        slopes = _filled(slopes, margins, own)
        if np.isnan(slopes).all() and not (played.slopes.any() or usual.any() or slope_is_new):
            slopes = own.copy()  # Actions are posted in advance, whatever set them.
    else:
        is_usual = not slope_is_new and np.allclose(played.slopes, usual[0], rtol=1e-6, atol=0)
        slopes = own.copy() if is_usual else np.full(own.shape, np.nan)
    slopes[is_given] = stated[is_given]
    has_signals = np.zeros(log.round_count, bool)
    has_signals[log.rounds[records.has_signal]] = True
    unknown = has_signals & np.isnan(slopes).any(axis=(1, 2))
    slopes[~has_signals | (slopes == own).all(axis=(1, 2))] = np.nan
    if unknown.any():
        trial = np.where(unknown[:, None, None], nearby(own), slopes)
        states = [
            replay(replayer, replace(records, past_slopes=each)).states for each in (slopes, trial)
        ]
        if not same_states(*states):
            has_actions = log.actions is not None and not np.isnan(log.actions).all()
            label = log.round_label(int(unknown.argmax()))
            cause = UnknownSlope(replayer.name, has_actions, usual[0])
            raise RefusedError(log.source, cause, label)
    others = slopes[~np.isnan(slopes).any(axis=(1, 2))]
    with located(log.source):
        for slope in np.unique(others, axis=0):
            _require_a_best_response(game, slope)
    return slopes if len(others) else None


def nearby(slope: np.ndarray) -> np.ndarray:
    """Another slope, for finding out whether the slope matters to what a rule learns."""
    return np.where(slope == 0, 1e-3, 0.97 * slope)


def same_states(first: Tree, second: Tree) -> bool:
    """Whether two of a rule's states agree to rounding."""
    for one, other in zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True):
        size = np.max(abs(one * 1.0), where=np.isfinite(one), initial=0)
        if not np.allclose(one, other, rtol=0, atol=1e-9 * size, equal_nan=True):
            return False
    return True


def _rounds_that_follow(records: Records, apart: np.ndarray, follows: np.ndarray) -> np.ndarray:
    """The rounds in which most actions are the rule's own, and not by coincidence."""
    log = records.log
    against, matching = (
        np.bincount(log.rounds[rows], minlength=log.round_count) for rows in (apart, follows)
    )
    so_far = np.logical_and.accumulate(matching >= against)
    return (matching > 0) & (matching >= against) & (so_far | (matching >= 3))


def _filled(slopes: np.ndarray, margins: np.ndarray, own: np.ndarray) -> np.ndarray:
    """A round that shows no slope takes that of the rounds around it, if nothing suggests a change.

    Before the first round that shows one, and after the last, all that show one must agree.
    """
    shown, stretches = steady_stretches(slopes, margins)
    if not len(shown):
        return slopes
    following = np.searchsorted(shown, np.arange(len(slopes)))
    # An index of -1 is the last, so that the rounds at either end compare the first and the last.
    steady = stretches[following - 1] == stretches[following % len(shown)]
    nearest = shown[np.maximum(following - 1, 0)]
    # A rule whose slope changes may have been followed in one round and not in the next.
    was_own = (slopes[nearest] == own[nearest]).all(axis=(1, 2))
    steady &= ~was_own | (own[nearest] == own).all(axis=(1, 2))
    filled = np.where(steady[:, None, None], slopes[nearest], np.nan)
    filled[shown] = slopes[shown]
    return filled
