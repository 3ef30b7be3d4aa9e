"""The model behind the test for gaming: the scenario, with room for its likely mistakes."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from inducement.fitting.kalman.batch_filter import ModelBatch
from inducement.fitting.kalman.behaviour import myopic_signals, pushed_signals
from inducement.fitting.kalman.panel import Panel
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import LinearRule
from inducement.model.quadratic.stage import stage_for
from inducement.numerics.arrays import Array

_MOST_NOISE_LEVELS = 32
"""A log with more rounds than this shares each level of noise among neighbouring rounds."""
_MOST_GROWTH = 10.0
"""How many times over the gaps between types may grow in the course of the log."""


class MistakeLimits(NamedTuple):
    """How large the mistakes may be. Noise has no limit."""

    response: float
    """The factor, either way, by which the mean response to an offset may be off."""
    cost_spread: float
    """The sd of that response among agents, as a share of its mean."""
    kept_variance: float
    """If types revert, drift must keep up this share of their variance in the long run."""
    types_move: bool = True
    """If not, persistence is the scenario's, and no drift is added to a type that has none."""


ANY_SIZE = MistakeLimits(response=np.inf, cost_spread=0.5, kept_variance=0.0)
ORDINARY = MistakeLimits(response=1.5, cost_spread=0.3, kept_variance=0.3)
STEADY_TYPES = ORDINARY._replace(kept_variance=0.0, types_move=False)


class BoundedStart(NamedTuple):
    """Where a search starts, and its bounds."""

    start: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class TolerantModel:
    """Maps unknowns, each scaled to be of order one, to the filter's matrices.

    The state is the types, then what sets an agent apart for good: a level and a trend in each
    signal, the strength of the response to each offset, and the size of each signal's effort.
    """

    def __init__(self, game: QuadraticGame, rule: LinearRule, panel: Panel) -> None:
        """`game` is a myopic fit, which gives the units and the start of the search."""
        at, signals, rounds = game.positions, panel.signal_count, panel.periods[0]
        self._pushed: Callable[[float], np.ndarray] = cache(
            lambda discount: pushed_signals(game, rule, discount)[rounds]
        )
        slope_of_round = panel.slope_index[np.unique(panel.rounds, return_index=True)[1]]
        myopic = np.stack([myopic_signals(game, each) for each in panel.slopes])[slope_of_round]
        self._loading, self._response = myopic[..., at.types], myopic[..., at.principal_actions]
        self._cost_effects = _cost_effects(game, panel.slopes)[:, slope_of_round, :, 1:]
        types, offsets = self._loading.shape[2], self._response.shape[2]

        self.panel, means = _centred(panel)
        self._sds = _positive(np.sqrt(np.nanmean(self.panel.signals**2, axis=0)))
        self._offset_sds = _positive(np.sqrt((self.panel.offsets**2).mean(axis=0)))
        self._type_sds = 1 / _positive((abs(self._loading) / self._sds[:, None]).max(axis=(0, 1)))
        self._noise_sds = np.sqrt(game.noise_covariance.diagonal()).clip(1e-6 * self._sds)
        self._learnt = _learnt_loading(self.panel, self._loading, self._response)

        span = max(rounds[-1] - rounds[0], 1)
        levels = np.broadcast_to(np.diag(self._sds), (len(rounds), signals, signals))
        direct = game.mean_type(rounds[:, None]) @ game.signal[:, at.types].T
        self._lasting = np.concatenate(
            [
                levels,
                levels * ((rounds - rounds[0]) / span)[:, None, None],
                self._response * means[:, None, signals + 1 :][..., :offsets],
                np.eye(signals) * (means[:, :signals] - direct)[:, None],
            ],
            axis=2,
        )
        noise_levels = min(len(rounds), _MOST_NOISE_LEVELS)
        self._noise_level = np.arange(len(rounds)) * noise_levels // len(rounds)

        # First contracts that differ among agents may say something about their types and levels.
        opening = self.panel.offsets[panel.rounds[panel.situations] == rounds[0]]
        differ = (opening.std(axis=0) > 1e-3 * self._offset_sds).any()
        self._informed_states = (types + signals) * bool(differ)
        self._span, self._persistence = span, game.persistence
        self._variances = game.population.covariance.diagonal() / self._type_sds**2
        self._drift = game.drift_covariance.diagonal() / self._type_sds**2
        lost = self._variances * (1 - self._persistence**2)
        self._kept_as_stated = np.divide(self._drift, lost, np.ones(types), where=lost > 0)
        self._shapes = {name: each[0].shape for name, each in self._ranges(ANY_SIZE).items()}

    def _ranges(self, limits: MistakeLimits) -> dict[str, tuple[Array, Array, Array]]:
        """The start and the bounds of each kind of unknown."""
        (_, signals, types), offsets = self._loading.shape, self._response.shape[2]
        type_pairs, signal_pairs = (np.zeros(n * (n - 1) // 2) for n in (types, signals))
        free, positive = (-np.inf, np.inf), (0, np.inf)
        persistence: tuple[Array, Array] = (-1, _MOST_GROWTH ** (1 / self._span))
        drift: tuple[Array, Array] = positive
        if limits.kept_variance:
            persistence = (-1, 1)
        if not limits.types_move:
            persistence = (self._persistence, self._persistence)
            drift = (0, np.where(self._drift > 0, np.inf, 0))
        response: tuple[Array, Array] = free
        if limits.response < np.inf:
            stated = self._response.mean(axis=0) / self._sds[:, None] * self._offset_sds
            ends = np.multiply.outer([1 / limits.response - 1, limits.response - 1], stated)
            response = ends.min(axis=0), ends.max(axis=0)
        spread, mixing = limits.cost_spread, min(limits.response - 1, 0.9)
        return {
            "type variances": (self._variances.clip(0.01, 10), *positive),
            "type covariances": (type_pairs, *free),
            "persistence": (self._persistence, *persistence),
            "drift": (self._drift, *drift),
            "first means": (np.zeros((self._informed_states, offsets)), *free),
            "levels": (np.zeros(signals), *positive),
            "level covariances": (signal_pairs, *free),
            "trends": (np.zeros(signals), *positive),
            "noise": (np.ones((self._noise_level[-1] + 1, signals)), 1e-6, np.inf),
            "noise correlations": (signal_pairs, -1, 1),
            "response": (np.zeros((signals, offsets)), *response),
            # With one signal, an error in the loading is only an error in the types' spread.
            "mixing": (np.zeros((signals, signals * (signals > 1))), -mixing, mixing),
            "effort costs": (np.zeros(len(self._cost_effects)), -1, 1),
            # Unlimited differences in effort costs could imitate any gaming.
            "cost variances": (np.zeros(offsets + signals), 0, spread**2),
            "cost covariances": (np.zeros((offsets, types)), -spread / 2, spread / 2),
            "learnt": (np.zeros(offsets), -2 * spread**2, 2 * spread**2),
        }

    def unknowns(self, limits: MistakeLimits, **starts: Array) -> BoundedStart:
        """All unknowns in one vector. `starts` replaces the start of some kinds."""
        parts = [
            np.broadcast_arrays(start, np.asarray(starts.get(name, start)), lower, upper)[1:]
            for name, (start, lower, upper) in self._ranges(limits).items()
        ]
        return BoundedStart(*(np.concatenate(each, axis=None) for each in zip(*parts, strict=True)))

    def reverting_starts(self, limits: MistakeLimits) -> list[np.ndarray]:
        """Types that revert, slowly or fast, to levels of their own. Each may be a maximum."""
        return [
            self.unknowns(limits, persistence=each, drift=0.02, levels=0.1).start
            for each in (0.9, 0.4)
        ]

    def models(self, unknowns: np.ndarray, discount: float, limits: MistakeLimits) -> ModelBatch:
        """One model for each row of `unknowns`. Raises `UnboundedGainError` as gaming may."""
        count, (rounds, signals, types) = len(unknowns), self._loading.shape
        offsets, lasting = self._response.shape[2], self._lasting.shape[2]
        ends = np.cumsum([math.prod(shape) for shape in self._shapes.values()])
        parts = zip(self._shapes.items(), np.split(unknowns, ends[:-1], axis=1), strict=True)
        given = {name: part.reshape(count, *shape) for (name, shape), part in parts}
        by_cost = np.tensordot(given["effort costs"], self._cost_effects, 1)
        loading = self._loading + by_cost[..., :types]
        loading += np.tensordot(given["learnt"], self._learnt, 1)
        response = np.zeros((count, rounds, signals, self.panel.values.shape[1] - signals - 1))
        response[..., :offsets] = self._response + by_cost[..., types:]
        response[..., :offsets] += given["response"][:, None] * (
            self._sds[:, None] / self._offset_sds
        )
        if discount > 0:
            pushed = self._pushed(discount)
            loading += pushed[..., 1 : 1 + types]
            response[..., offsets:] = pushed[..., 1 + types :]
        loading *= self._type_sds
        if signals > 1:
            loading += (given["mixing"] * self._sds[:, None] / self._sds)[:, None] @ loading
        loading = np.concatenate(
            [loading, np.broadcast_to(self._lasting, (count, *self._lasting.shape))], axis=3
        )

        variances = np.c_[
            given["type variances"], given["levels"], given["trends"], given["cost variances"]
        ]
        first = variances[:, None] * np.eye(types + lasting)
        first[:, :types, :types] += _off_diagonal(given["type covariances"], types)
        levels = slice(types, types + signals)
        first[:, levels, levels] += _off_diagonal(given["level covariances"], signals)
        strengths = slice(types + 2 * signals, types + 2 * signals + offsets)
        first[:, strengths, :types] = given["cost covariances"]
        first[:, :types, strengths] = given["cost covariances"].mT

        sds = np.sqrt(given["noise"])[:, self._noise_level] * self._noise_sds
        correlations = np.eye(signals) + _off_diagonal(given["noise correlations"], signals)
        first_mean = np.zeros((count, types + lasting, offsets))
        first_mean[:, : self._informed_states] = given["first means"] / self._offset_sds
        lost = given["type variances"] * (1 - given["persistence"] ** 2)
        drift = given["drift"] + lost * np.minimum(limits.kept_variance, self._kept_as_stated)
        return ModelBatch(
            response,
            loading,
            sds[..., None] * correlations[:, None] * sds[:, :, None],
            first,
            first_mean,
            np.c_[given["persistence"], np.ones((count, lasting))],
            np.c_[drift, np.zeros((count, lasting))],
        )


def _positive(sizes: np.ndarray) -> np.ndarray:
    return np.where(sizes > 0, sizes, 1.0)


def _off_diagonal(entries: np.ndarray, size: int) -> np.ndarray:
    """Symmetric matrices with these entries above the diagonal, and zeros on it."""
    upper = np.zeros((len(entries), size, size))
    if size > 1:
        upper[:, *np.triu_indices(size, 1)] = entries
    return upper + upper.mT


def _centred(panel: Panel) -> tuple[Panel, np.ndarray]:
    """The panel less each round's mean of every column but its ones; and those means."""
    known = ~np.isnan(panel.values)
    means = panel.by_round(np.where(known, panel.values, 0)) / panel.by_round(known).clip(1)
    means[:, panel.signal_count] = 0
    values = panel.values - means[panel.periods[1][panel.situations]]
    # A column that all agents share must become zero, and not rounding error to be fitted.
    values[abs(values) < 1e-12 * abs(means).max(axis=0)] = 0
    return replace(panel, values=values), means


def _cost_effects(game: QuadraticGame, slopes: np.ndarray) -> np.ndarray:
    """By action and slope, how the myopic signals move as that action becomes cheaper.

    Under one slope there is none to give, since the free loading and response cover it.
    """
    stages = [stage_for(game, slope) for slope in slopes]
    curvatures = np.stack([stage.curvature for stage in stages])
    reach = game.signal_by_action @ np.linalg.inv(curvatures) * curvatures.mean(axis=0).diagonal()
    effects = np.einsum("qsj,qjf->jqsf", reach, np.stack([stage.response for stage in stages]))
    return effects if np.ptp(slopes, axis=0).any() else effects[:0]


def _learnt_loading(panel: Panel, loading: np.ndarray, response: np.ndarray) -> np.ndarray:
    """By offset and round, how the type reaches the signals through what the rule has learnt.

    Agents whose effort is cheap both stand out more and respond more. To the model, they seem to
    respond more strongly to the part of the offset that reflects their type than to the rest.
    """
    period, agent = panel.periods[1][panel.situations], np.cumsum(panel.firsts) - 1
    own = np.nan_to_num(panel.signals - np.einsum("isj,ij->is", response[period], panel.offsets))
    totals = np.add.reduceat(np.c_[own, panel.seen], np.flatnonzero(panel.firsts))
    sums, counts = np.split(totals, 2, axis=1)
    levels = sums / counts.clip(1)
    units = _positive(levels.std(axis=0))
    levels /= units
    weights = (levels @ np.linalg.pinv(levels.T @ levels / len(levels)) / units)[agent]
    rows = panel.by_round(panel.ones[:, None])
    learnt = [panel.by_round(weights * offset[:, None]) / rows for offset in panel.offsets.T]
    return np.einsum("tsj,jtr,trn->jtsn", response, np.stack(learnt), loading)
