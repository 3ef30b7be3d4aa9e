"""The likelihood's gradient and Fisher information, from how each prediction moves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inducement.fitting.information import Information
from inducement.fitting.kalman.effects import EffectSolver
from inducement.fitting.kalman.likelihood import Likelihood, LikelihoodAt
from inducement.fitting.kalman.whitening import Whitened

_STEP = 1e-4
_CLEAR, _NOTHING = 1e-7, 1e-10
"""A change in the whitened errors that is clear of rounding, and one that is no more than it."""


@dataclass(frozen=True, eq=False)
class Derivatives(Information):
    """Derivatives in the unknowns, with the round effects at their best for each."""

    effect_step: np.ndarray
    """The change that brings the round effects to their best."""
    effect_gain: float
    effect_slopes: np.ndarray
    """How their best moves with each unknown, which is the last axis."""
    effects_converged: bool
    scores: np.ndarray | None = None
    """`[agents, unknowns]`: each agent's part of the gradient, if that was asked for."""


def derivatives_at(
    likelihood: Likelihood, here: LikelihoodAt, varied: Sequence[int], *, by_agent: bool = False
) -> Derivatives:
    """Each error v has sd s, so the information is the sum of `(∂v/s)² + 2·(∂log s)²`.

    The gradient is the sum of `((v/s)² − 1)·∂log s − (v/s)·∂v/s`. They are `[unknowns, unknowns]`
    and `[unknowns]`, with zeros for the unknowns that are not `varied`.
    """
    errors, log_sds = here.whitened
    count, free = len(likelihood.unknowns), likelihood.free_effects
    root_weights = np.sqrt(likelihood.whitener.panel.weights)[:, None]
    columns = np.zeros((len(varied), 2, *errors.shape))
    gradient, alone = np.zeros((2, count))
    effect_step, effect_gain, effect_slopes = (
        np.zeros(free.shape),
        0.0,
        np.zeros((*free.shape, count)),
    )
    solver = EffectSolver(likelihood.whitener, here.model, free, log_sds) if free.any() else None
    if solver:
        effect_step, change = solver.regress(-errors)
        effect_gain = float((change**2).sum() / 2)
    for column, i in zip(columns, varied, strict=True):
        if not _differentiate(likelihood, here, i, column):
            continue
        moved, widened = column
        moved += errors * widened
        gradient[i] = np.vdot(errors**2 - root_weights**2, widened)
        widened *= np.sqrt(2) * root_weights
        alone[i] = np.vdot(column, column)
        if solver:
            effect_slopes[..., i], change = solver.regress(-moved)
            moved += change
        gradient[i] -= np.vdot(errors, moved)
    flat, information = columns.reshape(len(varied), 2 * errors.size), np.zeros((count, count))
    information[np.ix_(varied, varied)] = flat @ flat.T
    converged, scores = solver is None or solver.converged, None
    if by_agent:
        firsts = np.flatnonzero(likelihood.whitener.panel.firsts)
        scores = np.zeros((len(firsts), count))
        for (moved, widened), i in zip(columns, varied, strict=True):
            parts = (errors**2 - 1) * widened / np.sqrt(2) - errors * moved
            scores[:, i] = np.add.reduceat(parts.sum(axis=1), firsts)
    return Derivatives(
        gradient, information, alone, effect_step, effect_gain, effect_slopes, converged, scores
    )


def _differentiate(likelihood: Likelihood, here: LikelihoodAt, index: int, out: np.ndarray) -> bool:
    """Write the derivatives of the errors and log sds to `out`; False if they do not move.

    The step adapts until its effect is clear of rounding, so units do not matter.
    """
    unknown, value = likelihood.unknowns[index], here.point.values[index]
    widest, observations = (
        (unknown.upper - unknown.lower) / 4,
        likelihood.whitener.panel.observations,
    )
    step, size = _STEP * (abs(value) or 1.0), 0.0

    def shifted(by: float) -> Whitened | None:
        there = likelihood.at(here.point.with_value(index, value + by))
        return None if there is None else there.whitened

    def combine(*terms: tuple[float, Whitened]) -> None:
        out[:] = 0
        for weight, whitened in terms:
            for total, part, base in zip(out, whitened, here.whitened, strict=True):
                total += weight * (part - base)

    for attempt in range(8):
        ahead, behind = shifted(step), shifted(-step)
        sign, near = (1, ahead) if behind is None else (-1, behind)
        if near is None:
            if attempt:
                break
            step *= _STEP
            continue
        if ahead is not None and behind is not None:
            combine((1, ahead), (-1, behind))
        elif (far := shifted(2 * sign * step)) is not None:
            combine((4 * sign, near), (-sign, far))
        else:
            combine((2 * sign, near))
        size = np.sqrt(np.vdot(out, out) / observations)
        out /= 2 * step
        if value == 0 and size > 100 * _STEP:
            step *= _STEP / size
        elif size < _CLEAR and step < widest:
            step = min(step * (100 if size > _NOTHING else 1e4), widest)
        else:
            break
    if size <= _NOTHING:
        out[:] = 0
    return bool(size > _NOTHING)
