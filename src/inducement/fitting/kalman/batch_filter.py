"""The Kalman filter for many models at once, a round at a time.

`whitening` passes one model over the rows. The test for gaming has dozens of unknowns, so here one
pass carries a model and all of its nudged copies, and agents with the same gaps share covariances.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inducement.fitting.kalman.panel import Panel, patterns_of


class ModelBatch(NamedTuple):
    """`y = response·(a, r) + loading·state + noise`. Each array's first axis is the model."""

    response: np.ndarray
    """By distinct round, as are the loading and the noise's covariance."""
    loading: np.ndarray
    noise: np.ndarray
    first: np.ndarray
    """The state's covariance in the first round on record."""
    first_mean: np.ndarray
    """Its mean in that round, as a matrix on the offsets, which may reflect earlier records."""
    persistence: np.ndarray
    """For each state, as is the variance of its drift."""
    drift: np.ndarray


class Surprises(NamedTuple):
    """One signal in one round: by model and agent, the prediction's error in sds and its log sd."""

    agents: np.ndarray | slice
    errors: np.ndarray
    log_sds: np.ndarray
    """One column serves for all, if the agents share their gaps."""
    weights: np.ndarray
    """How many signals each stands for, after the one that the round's own effect uses up."""

    @property
    def log_likelihoods(self) -> np.ndarray:
        return -self.weights * self.log_sds - self.errors**2 / 2


class _RoundRows(NamedTuple):
    agents: np.ndarray | slice
    patterns: np.ndarray
    pattern_of: np.ndarray | slice
    """Each agent's place among `patterns`."""
    waits: np.ndarray
    """By pattern, the rounds since it was last seen."""
    seen: np.ndarray
    """By signal and pattern."""
    values: np.ndarray
    """By column and agent, with zero for a blank."""
    ones: np.ndarray
    """By signal and agent, as are the weights. A blank has zero in both."""
    weights: np.ndarray


class BatchFilter:
    """A panel with one slope in each round, ready to be filtered."""

    def __init__(self, panel: Panel) -> None:
        starts, agent_of = np.flatnonzero(panel.firsts), np.cumsum(panel.firsts) - 1
        marks, pattern_of = np.unique(patterns_of(panel, starts), return_inverse=True)
        self.agents, self._patterns, self._rounds = len(starts), len(marks), []
        rounds, index = panel.periods
        period, last_seen = index[panel.situations], np.full(len(marks), rounds[0])
        order = np.argsort(period, kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(period))[:-1])
        for t, rows in zip(rounds, groups, strict=True):
            agents, seen = agent_of[rows], panel.seen[rows].T
            patterns, examples, places = np.unique(
                pattern_of[agents], return_index=True, return_inverse=True
            )
            weights = seen * panel.weights[rows]
            weights *= 1 - 1 / np.maximum(weights.sum(axis=1, keepdims=True), 1)
            self._rounds.append(
                _RoundRows(
                    slice(None) if len(agents) == self.agents else agents,
                    patterns,
                    slice(None) if len(patterns) == 1 else places,
                    t - last_seen[patterns],
                    seen[:, examples],
                    np.ascontiguousarray(np.nan_to_num(panel.values[rows]).T),
                    seen * panel.ones[rows],
                    weights,
                )
            )
            last_seen[patterns] = t

    def surprises(self, models: ModelBatch) -> Iterator[Surprises]:
        """Each round's errors, less their mean: a shift that all agents share is no error."""
        count, _, signals, states = models.loading.shape
        means = np.zeros((count, states, self.agents))
        opening = self._rounds[0]
        offsets = opening.values[signals + 1 :][: models.first_mean.shape[2]]
        means[..., opening.agents] = models.first_mean @ offsets
        covariances = np.repeat(models.first[..., None], self._patterns, axis=-1)
        for t, now in enumerate(self._rounds):
            kept, added = _carried(models, now.waits)
            mean = means[..., now.agents] * kept[..., now.pattern_of]
            covariance = covariances[..., now.patterns] * (kept[:, :, None] * kept[:, None])
            covariance[:, range(states), range(states)] += added
            loading = models.loading[:, t]
            errors = now.values[:signals] - models.response[:, t] @ now.values[signals + 1 :]
            errors -= loading @ mean
            cross = (loading @ covariance.reshape(count, states, -1)).reshape(
                count, signals, states, -1
            )
            spread = loading[:, None] @ cross + models.noise[:, t, ..., None]
            for i, (ones, seen) in enumerate(zip(now.ones, now.seen, strict=True)):
                if not seen.any():
                    continue
                variance = np.where(seen, spread[:, i, i], 1.0)
                precision = seen / variance
                weighted = ones * precision[:, now.pattern_of]
                shared = (errors[:, i] * weighted).sum(axis=1) / (weighted @ ones)
                error = errors[:, i] - shared[:, None] * ones
                yield Surprises(
                    now.agents,
                    error * np.sqrt(precision)[:, now.pattern_of],
                    np.log(variance)[:, now.pattern_of] / 2,
                    now.weights[i],
                )
                gain = cross[:, i] * precision[:, None]
                mean += gain[..., now.pattern_of] * error[:, None]
                covariance -= gain[:, :, None] * cross[:, i, None]
                if i + 1 < signals:
                    # The round's later signals are predicted from this one too.
                    share = spread[:, :, i] * precision[:, None]
                    errors -= share[..., now.pattern_of] * error[:, None]
                    cross = cross - share[:, :, None] * cross[:, i, None]
                    spread = spread - share[:, :, None] * spread[:, i, None]
            means[..., now.agents], covariances[..., now.patterns] = mean, covariance


def _carried(models: ModelBatch, waits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By model, state and wait: the share of the state that is kept, and the variance added."""
    persistence, drift = models.persistence[..., None], models.drift[..., None]
    if (waits == 1).all():
        shape = (*models.drift.shape, len(waits))
        return np.broadcast_to(persistence, shape), drift
    distinct, index = np.unique(waits, return_inverse=True)
    kept, lost = persistence**distinct, 1 - persistence**2
    whole = abs(lost) < 1e-9
    rounds = np.where(whole, distinct, (1 - kept**2) / np.where(whole, 1, lost))
    return kept[..., index], (drift * rounds)[..., index]
