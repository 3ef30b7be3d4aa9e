"""Fitting the tolerant model at one discount, and comparing two such fits agent by agent."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from inducement.fitting.kalman.allowances import TolerantModel
from inducement.fitting.kalman.batch_filter import BatchFilter, ModelBatch
from inducement.fitting.kalman.limits import MistakeLimits
from inducement.fitting.kalman.panel import reduced
from inducement.fitting.verdict import clustered_ratio
from inducement.spec.errors import UnboundedGainError

_NUDGE = 1e-6
_MOST_STEPS = 200
_TOLERANCE = 0.01
"""A search ends when a step gains less log-likelihood than this."""
_LEAST_INFORMATION = 1e-6
_DAMPINGS = 10.0 ** np.arange(-7, 4)


class TolerantMaximum(NamedTuple):
    """The best fit to a log with one discount, and mistakes within some limits."""

    discount: float
    limits: MistakeLimits
    unknowns: np.ndarray
    log_likelihood: float
    """−∞ if such agents could gain without limit."""
    converged: bool


class TolerantFit:
    def __init__(self, model: TolerantModel) -> None:
        self.model = model
        self._whole, small = BatchFilter(model.panel), reduced(model.panel)
        self._small = self._whole if small is model.panel else BatchFilter(small)
        self.agents = self._whole.agents

    def maximum_at(
        self, discount: float, limits: MistakeLimits, starts: Sequence[np.ndarray]
    ) -> TolerantMaximum:
        """Fisher scoring from the best of `starts`. Steps of many dampings are tried at once."""
        _, lower, upper = self.model.unknowns(limits)
        tried, value = np.stack(starts).clip(lower, upper), -math.inf
        unknowns = tried[0]
        for _ in range(_MOST_STEPS):
            try:
                values = self._log_likelihoods(tried, discount, limits)
            except UnboundedGainError:
                return TolerantMaximum(discount, limits, unknowns, -math.inf, True)
            gain = float(values.max()) - value
            if gain > 0:
                unknowns, value = tried[values.argmax()], float(values.max())
            if gain < _TOLERANCE:
                return TolerantMaximum(discount, limits, unknowns, value, True)
            gradient, information = self._scored(*self._nudged(unknowns, discount, limits, upper))
            if not np.isfinite(information).all():
                break
            steps = _damped_steps(gradient, information, lower - unknowns, upper - unknowns)
            tried = (unknowns + np.r_[steps, steps[:3] / 3]).clip(lower, upper)
        return TolerantMaximum(discount, limits, unknowns, value, False)

    def ratio(self, better: TolerantMaximum, worse: TolerantMaximum) -> float:
        """Twice the gain in log-likelihood, clustered by agent."""
        ratio = 2 * (better.log_likelihood - worse.log_likelihood)
        if not 0 < ratio < math.inf:
            return ratio if ratio > 0 else 0.0
        return clustered_ratio(ratio, self._by_agent(better) - self._by_agent(worse))

    def information_left(
        self, discount: float, limits: MistakeLimits, place: int, held: np.ndarray
    ) -> float:
        """The information on one unknown at the start, once all but the `held` are estimated."""
        start, lower, upper = self.model.unknowns(limits)
        information = self._scored(
            *self._nudged(start.clip(lower, upper), discount, limits, upper)
        )[1]
        others = np.setdiff1d(np.flatnonzero(lower < upper), [place, *held])
        return _left_after(information, place, others)

    def discount_information(self, discount: float, limits: MistakeLimits) -> float:
        """The same for the discount, without the mistakes' limits, which help only a small log."""
        start, lower, upper = self.model.unknowns(limits)
        start, nudge = start.clip(lower, upper), _NUDGE if discount < 0.5 else -_NUDGE
        models, nudges = self._nudged(start, discount, limits, upper)
        further = self.model.models(start[None], discount + nudge, limits)
        models = jax.tree.map(lambda *each: np.concatenate(each), models, further)
        information, free = (
            self._scored(models, np.r_[nudges, nudge])[1],
            np.flatnonzero(lower < upper),
        )
        return _left_after(information, len(start), free)

    def _by_agent(self, found: TolerantMaximum) -> np.ndarray:
        totals = np.zeros(self.agents)
        models = self.model.models(found.unknowns[None], found.discount, found.limits)
        for each in self._whole.surprises(models):
            totals[each.agents] += each.log_likelihoods[0]
        return totals

    @np.errstate(all="ignore")
    def _log_likelihoods(
        self, unknowns: np.ndarray, discount: float, limits: MistakeLimits
    ) -> np.ndarray:
        surprises = self._small.surprises(self.model.models(unknowns, discount, limits))
        values = sum(each.log_likelihoods.sum(axis=1) for each in surprises)
        return np.where(np.isfinite(values), values, -np.inf)

    def _nudged(
        self, unknowns: np.ndarray, discount: float, limits: MistakeLimits, upper: np.ndarray
    ) -> tuple[ModelBatch, np.ndarray]:
        """The model, then a copy with each unknown nudged; and the nudges."""
        nudges = np.where(unknowns + _NUDGE > upper, -_NUDGE, _NUDGE)
        nudged = unknowns + np.r_[np.zeros((1, len(nudges))), np.diag(nudges)]
        return self.model.models(nudged, discount, limits), nudges

    @np.errstate(all="ignore")
    def _scored(self, models: ModelBatch, nudges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the Fisher information, by the formula of `scoring.derivatives_at`."""
        count, surprises = len(nudges), self._small.surprises(models)
        gradient, information = np.zeros(count), np.zeros((count, count))
        for _, errors, log_sds, weights in surprises:
            moved, widened = errors[1:] - errors[0], log_sds[1:] - log_sds[0]
            totals = weights if widened.shape == moved.shape else weights.sum(keepdims=True)
            gradient -= widened @ totals + moved @ errors[0]
            moved += errors[0] * widened
            information += moved @ moved.T + 2 * (widened * totals) @ widened.T
        return gradient / nudges, information / np.outer(nudges, nudges)


def _left_after(information: np.ndarray, place: int, others: np.ndarray) -> float:
    """The part of one unknown's information that some others cannot explain."""
    others = others[information.diagonal()[others] > _LEAST_INFORMATION]
    units = np.sqrt(information.diagonal()[others])
    shared = information[place, others] / units
    among = information[np.ix_(others, others)] / np.outer(units, units)
    explained = shared @ np.linalg.pinv(among, rcond=1e-9, hermitian=True) @ shared
    return max(float(information[place, place] - explained), 0.0)


def _damped_steps(
    gradient: np.ndarray, information: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """Levenberg and Marquardt's step for each damping, within the bounds, by active sets.

    Each row of `[dampings, unknowns]` maximises `g·s − sᵀ·(I + λ·diag I)·s / 2`, for the gradient
    g, the information I and the damping λ.
    """
    units = np.sqrt(information.diagonal() + _LEAST_INFORMATION)
    pull, identity = gradient / units, np.eye(len(units))
    lower, upper = lower * units, upper * units
    curvature = information / np.outer(units, units) + _DAMPINGS[:, None, None] * identity
    steps = np.zeros((len(_DAMPINGS), len(units)))
    held = np.tile((lower == 0) & (pull <= 0) | (upper == 0) & (pull >= 0), (len(steps), 1))
    each = np.arange(len(steps))
    for _ in range(3 * len(units)):
        slope = pull - (curvature @ steps[..., None])[..., 0]
        system = np.where(held[:, None] | held[..., None], identity, curvature)
        further = np.linalg.solve(system, np.where(held, 0, slope)[..., None])[..., 0]
        ends = np.where(further > 0, upper, lower)
        room = np.divide(ends - steps, further, np.full_like(steps, np.inf), where=further != 0)
        first = room.argmin(axis=1)
        stopped = room[each, first] < 1
        steps += room[each, first].clip(0, 1)[:, None] * further
        steps[stopped, first[stopped]] = ends[stopped, first[stopped]]
        held[stopped, first[stopped]] = True
        slope = pull - (curvature @ steps[..., None])[..., 0]
        inward = (
            np.where(steps <= lower, slope, -slope) * held * (lower < upper) * ~stopped[:, None]
        )
        released = inward.max(axis=1) > 1e-8
        held[released, inward.argmax(axis=1)[released]] = False
        if not (stopped | released).any():
            break
    return steps / units
