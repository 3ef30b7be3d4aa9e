"""Maximising the likelihood by Fisher scoring, and the covariance of what it finds."""

from collections.abc import Collection
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from inducement.fitting.kalman.likelihood import Likelihood, LikelihoodAt, Point
from inducement.fitting.kalman.scoring import Derivatives, derivatives_at

_MOST_STEPS, _MOST_HALVINGS = 150, 50
_NEAR_ENOUGH = 1e-3
"""A search that stalls with no more log-likelihood than this in sight has converged."""
_PROBE = 0.02
"""In standard errors, the step over which curvature is measured."""


class Maximum(NamedTuple):
    point: Point
    log_likelihood: float
    derivatives: Derivatives
    converged: bool
    blocked: frozenset[int]
    """The unknowns that press against values for which the game has no solution."""


def maximise(
    likelihood: Likelihood, start: Point, held: Collection[int] = (), tolerance: float = 1e-9
) -> Maximum | None:
    """The nearest maximum over the unknowns that are not `held`; None if the start is impossible.

    An unknown that adds nothing to those before it stays where it is.
    """
    here = likelihood.at(start)
    if here is None:
        return None
    varied = [i for i in range(len(likelihood.unknowns)) if i not in held]
    tolerance += 1e-14 * likelihood.whitener.panel.observations
    for _ in range(_MOST_STEPS):
        here = _rescaled(likelihood, here, varied)
        likelihood.require_noise(here)
        derivatives = derivatives_at(likelihood, here, varied)
        room = likelihood.bounds - here.point.values
        step, blocked = derivatives.bounded_step(*room), frozenset[int]()
        for _ in varied:
            if not (found := _tighten_bounds(likelihood, here.point, step, room)):
                break
            step, blocked = derivatives.bounded_step(*room), blocked | found
        gain = (
            derivatives.gradient @ step
            - step @ derivatives.information @ step / 2
            + derivatives.effect_gain
        )
        if gain < tolerance:
            break
        direction = Point(step, derivatives.effect_step + derivatives.effect_slopes @ step)
        better = _line_search(likelihood, here, direction, gain)
        if better is None:
            break
        here, progress = better, better.log_likelihood - here.log_likelihood
        if progress < tolerance / 100:
            break
    converged = bool(gain < max(_NEAR_ENOUGH, tolerance)) and derivatives.effects_converged
    return Maximum(here.point, here.log_likelihood, derivatives, converged, blocked)


def _rescaled(likelihood: Likelihood, here: LikelihoodAt, varied: list[int]) -> LikelihoodAt:
    """Bring all variances to the log's scale at once, however far from it they start."""
    errors = here.whitened.errors
    ratio = np.vdot(errors, errors) / likelihood.whitener.panel.observations
    if 0.25 < ratio < 4:
        return here
    values = here.point.values.copy()
    values[[i for i in varied if likelihood.unknowns[i].is_sd]] *= ratio
    there = likelihood.at(here.point._replace(values=values))
    return there if there is not None and there.log_likelihood > here.log_likelihood else here


def _tighten_bounds(
    likelihood: Likelihood, point: Point, step: np.ndarray, room: np.ndarray
) -> set[int]:
    """Stop each parameter short of where the game breaks down, so that it holds no other back."""
    blocked = set()
    for i in np.flatnonzero(step).tolist():
        value, short = point.values[i], step[i]
        if likelihood.unknowns[i].is_setting:
            continue
        for _ in range(_MOST_HALVINGS):
            if likelihood.allows(point.with_value(i, value + short)):
                break
            # Zero is the usual edge, and halving would take long to reach it from far beyond.
            short = -0.9 * value if value * (value + short) <= 0 < abs(value) else short / 2
        if short != step[i]:
            room[int(short > 0), i] = short
            blocked.add(i)
    return blocked


def _line_search(
    likelihood: Likelihood, here: LikelihoodAt, direction: Point, gain: float
) -> LikelihoodAt | None:
    def reach(length: float) -> LikelihoodAt | None:
        point = here.point.moved(direction, length)
        return likelihood.at(point._replace(values=point.values.clip(*likelihood.bounds)))

    for length in 0.5 ** np.arange(_MOST_HALVINGS):
        there = reach(length)
        if there is None or there.log_likelihood <= here.log_likelihood:
            continue
        # Where the model misfits, Fisher's curvature is not the real one; a parabola corrects it.
        share = (there.log_likelihood - here.log_likelihood) / gain
        if length == 1 and abs(share - 1) > 0.2:
            other = reach(1 / max(2 - share, 0.125))
            if other is not None and other.log_likelihood > there.log_likelihood:
                return other
        return there
    return None


def covariance_at(likelihood: Likelihood, best: Maximum) -> np.ndarray:
    """The inverse of the observed information, or of the expected one beside a bound.

    It is `[unknowns, unknowns]`, with zeros for those that are not identified. The curvature comes
    from second differences along axes in which the expected information is the identity.
    """
    chosen, count = best.derivatives.independent(), len(likelihood.unknowns)
    covariance = np.zeros((count, count))
    if not chosen:
        return covariance
    expected = best.derivatives.solve(chosen, np.eye(len(chosen)))
    axes = np.zeros((count, len(chosen)))
    axes[chosen] = np.linalg.cholesky((expected + expected.T) / 2)
    bends = np.zeros((len(chosen),) * 2)
    for i, j in combinations_with_replacement(range(len(chosen)), 2):
        step = _PROBE * (axes[:, i] + axes[:, j]) / 2
        direction = Point(step, best.derivatives.effect_slopes @ step)
        for sign in (1, -1):
            there = likelihood.at(best.point.moved(direction, sign))
            if there is None:
                return axes @ axes.T
            bends[i, j] += (best.log_likelihood - there.log_likelihood) / _PROBE**2
        bends[j, i] = bends[i, j]
    observed = 2 * bends - (bends.diagonal() + bends.diagonal()[:, None]) / 2
    if np.linalg.eigvalsh(observed)[0] <= 0:
        return axes @ axes.T
    return axes @ np.linalg.solve(observed, axes.T)
