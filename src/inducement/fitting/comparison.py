"""A log beside its fitted model: by round, and round each of the contract's thresholds.

The model's side redraws every row many times, each from the fitted distribution given the agent's
earlier rounds. So both sides have the same agents, contracts, conditions and gaps.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

from inducement.fitting.estimates import REACH
from inducement.fitting.residuals import Residuals
from inducement.model.game import Game
from inducement.model.names import Variables
from inducement.model.players import Contract
from inducement.model.thresholds import PayFormula, Threshold, thresholds_in
from inducement.replay.arms import Arm
from inducement.replay.pay import contract_formulas, pay_under
from inducement.replay.whole_log import Replay
from inducement.spec.syntax import Expression

_MOST_ROWS = 30_000
_DRAWS, _FEWEST_DRAWS, _MOST_DRAWS = 200_000, 10, 100
_WINDOW = 4.0
"""A threshold's window reaches this many sds of the one-step error each way."""
_LOPSIDED = 20
_FEWEST_ON_A_SIDE, _ROWS_IN_A_BIN, _MOST_BINS = 10, 40, 32


class SideBySide(NamedTuple):
    """Some figures of the log, and the model's mean and 95% margin of chance for each."""

    logged: np.ndarray
    modelled: np.ndarray
    margin: np.ndarray


class RoundMeans(NamedTuple):
    """The weighted means of a signal, or of the pay that the contract owes, in one arm."""

    arm: str | None
    name: str
    rounds: np.ndarray
    means: SideBySide


class NearThreshold(NamedTuple):
    """How many of one arm's rows lie at each distance from a threshold, where it changes pay."""

    arm: str | None
    signal: str
    threshold: str
    """As an equation."""
    edges: np.ndarray
    counts: SideBySide


class LogBesideModel(NamedTuple):
    by_round: list[RoundMeans]
    near: list[NearThreshold]
    rows: int
    """How many were compared: a seeded sample, if the log is large."""


class _ArmRows(NamedTuple):
    """Some of one arm's fitted rows."""

    name: str | None
    rounds: np.ndarray
    weights: np.ndarray
    signals: np.ndarray
    """`[1 + draws, rows, signals]`: the log's, then the model's."""


def log_beside_model(
    game: Game, residuals: Residuals, arms: Sequence[Arm], played: Sequence[Replay]
) -> LogBesideModel:
    """`played` has each arm's replay. With no arms, only the signals are compared."""
    records, rng = residuals.records, np.random.default_rng(0)
    places = np.sort(rng.choice(len(residuals), min(len(residuals), _MOST_ROWS), replace=False))
    rows, count = residuals.rows[places], np.clip(_DRAWS // len(places), _FEWEST_DRAWS, _MOST_DRAWS)
    assert residuals.draw is not None
    draws = residuals.draw(rng, np.tile(places, count)).reshape(count, len(places), -1)
    signals = np.where(residuals.seen[places], [residuals.signals[places], *draws], np.nan)
    weights = np.ones(len(rows)) if records.log.weights is None else records.log.weights[rows]
    whole = _ArmRows(None, records.rounds[rows], weights, signals)
    if not arms:
        return LogBesideModel(list(_round_means(whole, game.names.signals, signals)), [], len(rows))

    by_round, near = list[RoundMeans](), list[NearThreshold]()
    for arm, replay in zip(arms, played, strict=True):
        if not (is_own := np.isin(rows, arm.rows)).any():
            continue
        name, at = arm.name if len(arms) > 1 else None, np.searchsorted(arm.rows, rows[is_own])
        own = _ArmRows(name, whole.rounds[is_own], weights[is_own], signals[:, is_own])
        assert replay.estimates is not None
        contract = Contract(replay.offsets[at], replay.slopes[at], replay.estimates[at])
        given = [x if x is None else x[at] for x in (arm.records.log.conditions, replay.stocks)]
        peers = jax.tree.map(lambda leaf, at=at: leaf[:, at], replay.peers)
        pay = np.stack(
            [pay_under(arm.game, contract, x, given[0], given[1], peers) for x in own.signals]
        )
        by_round += _round_means(own, game.names.signals, own.signals)
        by_round += _round_means(own, game.names.principal_actions, pay)
        near += _near(arm.game, own, contract.estimate, given)
    return LogBesideModel(by_round, near, len(rows))


def _round_means(own: _ArmRows, names: Sequence[str], values: np.ndarray) -> Iterator[RoundMeans]:
    """From `[1 + draws, rows, names]`. A mean `Σ w·x / Σ w` has variance `Σ w²·v / (Σ w)²`."""
    for name, each in zip(names, np.moveaxis(values, 2, 0), strict=True):
        if not (known := np.isfinite(each).all(axis=0)).any():
            continue
        logged, draws, weights = each[0, known], each[1:, known], own.weights[known]
        rounds, index = np.unique(own.rounds[known], return_inverse=True)
        shares = weights / np.bincount(index, weights)[index]
        logged, modelled = (np.bincount(index, shares * x) for x in (logged, draws.mean(axis=0)))
        variance = np.bincount(index, shares**2 * draws.var(axis=0, ddof=1))
        yield RoundMeans(
            own.name, name, rounds, SideBySide(logged, modelled, REACH * np.sqrt(variance))
        )


def _near(
    game: Game, own: _ArmRows, estimates: np.ndarray, given: Sequence[np.ndarray | None]
) -> Iterator[NearThreshold]:
    """`given` is each row's conditions and stocks."""
    if (formulas := contract_formulas(game)) is None:
        return
    conditions, stocks = (x if x is None else x.T for x in given)
    values = formulas.values(
        Variables(estimates.T, signals=own.signals[0].T, conditions=conditions, stocks=stocks)
    )
    for signal, signals in zip(game.names.signals, np.moveaxis(own.signals, 2, 0), strict=True):
        if np.isnan(signals[0]).all():
            continue
        width = _WINDOW * np.nanstd(signals[1:] - signals[1:].mean(axis=0))
        reach = 20 * (float(np.nanmax(signals) - np.nanmin(signals)) or 1.0)
        for each, level in _levels(formulas.trees, signal, values, reach):
            if (edges := _bins(gaps := signals - level, width)) is not None:
                label = f"{each.left.text} = {each.right.text}"
                yield NearThreshold(own.name, signal, label, edges, _counts(gaps, edges))


def _bins(gaps: np.ndarray, width: float) -> np.ndarray | None:
    """Their edges, or None if few rows lie on one side. `gaps` is `[1 + draws, rows]`."""
    for reach in (width, width / 2, width / 4):
        counts = [((side * gaps > 0) & (abs(gaps) < reach)).sum(axis=1) for side in (-1, 1)]
        fewer, more = sorted(max(each[0], each.mean()) for each in counts)
        if more < _LOPSIDED * fewer:  # Otherwise the bulk, far away, would dwarf the threshold.
            break
    half = int(np.clip((fewer + more) // _ROWS_IN_A_BIN, 8, _MOST_BINS)) // 2
    return np.linspace(-reach, reach, 2 * half + 1) if fewer >= _FEWEST_ON_A_SIDE else None


def _levels(
    trees: Sequence[Expression], signal: str, values: Mapping[str, np.ndarray], reach: float
) -> Iterator[tuple[Threshold, np.ndarray]]:
    """Each threshold's level by row. Those that coincide, as a bonus's and a rate's, count once."""
    found: list[np.ndarray] = []
    for tree in trees:
        for each in sorted(thresholds_in(tree, signal), key=lambda x: not x.is_jump):
            level = PayFormula(tree, signal, reach).live(each, values)
            if not any(np.allclose(level, x, 0, 1e-6 * reach, equal_nan=True) for x in found):
                found.append(level)
                yield each, level


def _counts(gaps: np.ndarray, edges: np.ndarray) -> SideBySide:
    """From `[1 + draws, rows]`. A count of independent chances has a variance below its mean."""
    logged, *drawn = (np.histogram(each[np.isfinite(each)], edges)[0] for each in gaps)
    modelled = np.mean(drawn, axis=0)
    return SideBySide(logged, modelled, REACH * np.sqrt(modelled))
