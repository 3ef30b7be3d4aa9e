"""The Kalman filter for many models at once, a round at a time.

`whitening` passes one model over the rows. The test for gaming has dozens of unknowns, so here one
pass carries a model and all of its nudged copies, and agents with the same gaps share covariances.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inducement.fitting.kalman.panel import Panel, patterns_of


class ModelBatch(NamedTuple):
    """`y = response·x + loading·state + noise`, where x is a row's values after its 1.

    Each array's first axis is the model.
    """

    response: np.ndarray
    """By situation, as are the loading and the noise's covariance."""
    loading: np.ndarray
    noise: np.ndarray
    first: np.ndarray
    """The state's covariance in the first round on record."""
    first_mean: np.ndarray
    """Its mean in that round, as a matrix on the x of the agent's first row, or on a first part.
    Offsets may reflect earlier records, and count only for agents who were in that round."""
    persistence: np.ndarray
    """For each state, as is the variance of its drift."""
    drift: np.ndarray
    stocks: np.ndarray | None = None
    """By situation, the next values of the last states, as a matrix on (state, y, 1, x)."""


class Surprises(NamedTuple):
    """One signal in one situation: by model and agent, the error in sds and its log sd."""

    agents: np.ndarray | slice
    errors: np.ndarray
    log_sds: np.ndarray
    """One column serves for all, if the agents share their gaps."""
    weights: np.ndarray
    """How many signals each stands for, after the one that the round's own effect uses up."""

    @property
    def log_likelihoods(self) -> np.ndarray:
        return -self.weights * self.log_sds - self.errors**2 / 2


class _SituationRows(NamedTuple):
    situation: int
    agents: np.ndarray | slice
    patterns: np.ndarray
    pattern_of: np.ndarray | slice
    """Each agent's place among `patterns`."""
    waits: np.ndarray
    """By pattern, the rounds since it was last seen."""
    noise_factors: np.ndarray | float
    """By pattern, the factor on the noise's variance."""
    seen: np.ndarray
    """By signal and pattern."""
    values: np.ndarray
    """By column and agent, with zero for a blank."""
    ones: np.ndarray
    """By signal and agent, as are the weights. A blank has zero in both."""
    weights: np.ndarray


class _Belief:
    """The state's moments for the agents in one situation, as their signals come in one by one."""

    def __init__(
        self, models: ModelBatch, rows: _SituationRows, means: np.ndarray, covariances: np.ndarray
    ) -> None:
        count, _, signals, states = models.loading.shape
        self.rows, (kept, added) = rows, _carried(models, rows.waits)
        self.mean = means[..., rows.agents] * kept[..., rows.pattern_of]
        self.covariance = covariances[..., rows.patterns] * (kept[:, :, None] * kept[:, None])
        self.covariance[:, range(states), range(states)] += added
        loading, response = models.loading[:, rows.situation], models.response[:, rows.situation]
        self.errors = rows.values[:signals] - response @ rows.values[signals + 1 :]
        self.errors -= loading @ self.mean
        cross = loading @ self.covariance.reshape(count, states, -1)
        self._cross = cross.reshape(count, signals, states, -1)
        noise = models.noise[:, rows.situation, ..., None] * rows.noise_factors
        self._spread = loading[:, None] @ self._cross + noise

    def variance(self, signal: int) -> np.ndarray:
        """By model and pattern. It is 1 for a blank."""
        return np.where(self.rows.seen[signal], self._spread[:, signal, signal], 1.0)

    def pulls(self, signal: int) -> np.ndarray:
        """By model, the top and the bottom of the least-squares estimate of the round's effect."""
        ones = self.rows.ones[signal]
        weighted = ones / self.variance(signal)[:, self.rows.pattern_of]
        return np.stack([(self.errors[:, signal] * weighted).sum(axis=1), weighted @ ones])

    def take(self, i: int, effect: np.ndarray) -> Surprises:
        """Condition on signal i, less the round's effect."""
        rows, variance, cross, spread = self.rows, self.variance(i), self._cross, self._spread
        precision, each = rows.seen[i] / variance, rows.pattern_of
        error = self.errors[:, i] - effect[:, None] * rows.ones[i]
        gain = cross[:, i] * precision[:, None]
        self.mean += gain[..., each] * error[:, None]
        self.covariance -= gain[:, :, None] * cross[:, i, None]
        if i + 1 < len(rows.seen):
            # The round's later signals are predicted from this one too.
            share = spread[:, :, i] * precision[:, None]
            self.errors -= share[..., each] * error[:, None]
            self._cross = cross - share[:, :, None] * cross[:, i, None]
            self._spread = spread - share[:, :, None] * spread[:, i, None]
        scaled, log_sds = error * np.sqrt(precision)[:, each], np.log(variance)[:, each] / 2
        return Surprises(rows.agents, scaled, log_sds, rows.weights[i])

    def move_stocks(self, stocks: np.ndarray) -> None:
        """`stocks` is this situation's entry of `ModelBatch.stocks`."""
        by_state, by_value = np.split(stocks, [self.mean.shape[1]], axis=2)
        last = slice(-stocks.shape[1], None)
        self.mean[:, last] = by_state @ self.mean + by_value @ self.rows.values
        self.covariance[:, :, last] = by_state[:, None] @ self.covariance
        self.covariance[:, last] = np.einsum("mks,mstp->mktp", by_state, self.covariance)


class BatchFilter:
    """A panel, ready to be filtered."""

    def __init__(self, panel: Panel) -> None:
        starts, agent_of = np.flatnonzero(panel.firsts), panel.agents
        marks, pattern_of = np.unique(patterns_of(panel, starts), return_inverse=True)
        rounds, period = panel.periods
        self.agents, self._patterns = len(starts), len(marks)
        self._rounds: list[list[_SituationRows]] = [[] for _ in rounds]
        self._first_values = panel.values[starts, panel.signal_count + 1 :].T
        self._first_values[: panel.offsets.shape[1]] *= period[panel.situations[starts]] == 0
        used = 1 / panel.by_round(panel.seen * panel.weights[:, None]).clip(1)
        order, last_seen = (
            np.argsort(panel.situations, kind="stable"),
            np.full(len(marks), rounds[0]),
        )
        groups = np.split(order, np.cumsum(np.bincount(panel.situations))[:-1])
        for situation, rows in enumerate(groups):
            agents, seen, t = agent_of[rows], panel.seen[rows].T, panel.rounds[situation]
            patterns, examples, places = np.unique(
                pattern_of[agents], return_index=True, return_inverse=True
            )
            self._rounds[period[situation]].append(
                _SituationRows(
                    situation,
                    slice(None) if len(agents) == self.agents else agents,
                    patterns,
                    slice(None) if len(patterns) == 1 else places,
                    t - last_seen[patterns],
                    1.0 if panel.noise_scales is None else panel.noise_scales[rows[examples]] ** 2,
                    seen[:, examples],
                    np.ascontiguousarray(np.nan_to_num(panel.values[rows]).T),
                    seen * panel.ones[rows],
                    seen * panel.weights[rows] * (1 - used[period[situation], :, None]),
                )
            )
            last_seen[patterns] = t

    def surprises(self, models: ModelBatch) -> Iterator[Surprises]:
        """Each round's errors, less their mean: a shift that all agents share is no error."""
        means = models.first_mean @ self._first_values[: models.first_mean.shape[2]]
        covariances = np.repeat(models.first[..., None], self._patterns, axis=-1)
        for situations in self._rounds:
            beliefs = [_Belief(models, rows, means, covariances) for rows in situations]
            for i in range(models.loading.shape[2]):
                if seeing := [each for each in beliefs if each.rows.seen[i].any()]:
                    total, weight = np.sum([each.pulls(i) for each in seeing], axis=0)
                    yield from (each.take(i, total / weight) for each in seeing)
            for each in beliefs:
                if models.stocks is not None:
                    each.move_stocks(models.stocks[:, each.rows.situation])
                means[..., each.rows.agents] = each.mean
                covariances[..., each.rows.patterns] = each.covariance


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
