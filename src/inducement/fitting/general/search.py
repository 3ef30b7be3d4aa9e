"""Maximising the likelihood by scoring, with the information taken from the agents' own scores."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from inducement.fitting.general.likelihood import Evaluated, GridLikelihood
from inducement.fitting.information import Information
from inducement.numerics.arrays import Array
from inducement.spec.errors import NoSolutionError

_MOST_TRIES, _MOST_STALLS, _REMEMBERED = 5, 2, 4
_LEAST_DAMPING = 2e-3
"""Where the filter's adjustments vary, since many can nearly imitate each other."""
_CLEAR_MOVE = 1.0
"""In squared standard errors. The gradient changes too little over a shorter one to learn from."""
_LEAST_SHARE = 1e-3
"""Of its start: the bound of a number that cannot change its sign."""
_NEAR_ENOUGH = 1.0
"""A search that stalls with no more log-likelihood than this in sight has converged."""
AGENTS_PER_UNKNOWN = 8
"""With fewer, the information comes from each row's scores instead."""


@dataclass(frozen=True, eq=False)
class ScoreInformation(Information):
    """The sum of the outer products of scores, which differences give to a few digits only."""

    resolution: ClassVar[float] = 2e-5

    @classmethod
    def of(cls, scores: Array, has_rows: bool) -> "ScoreInformation":
        """From `scores[agents, rounds, unknowns]`."""
        agents, _, count = scores.shape
        by_rows = has_rows and agents < AGENTS_PER_UNKNOWN * count
        units = scores.reshape(-1, count) if by_rows else scores.sum(axis=1)
        centred = units - units.mean(axis=0)
        information = centred.T @ centred
        return cls(units.sum(axis=0), information, information.diagonal().copy())


class Summit(NamedTuple):
    """Where a search ended."""

    here: Evaluated
    varied: list[int]
    scores: Array
    """`[agents, varied]`, as is the information."""
    information: ScoreInformation
    gain: float
    """The log-likelihood that one more step was expected to add."""
    converged: bool

    @property
    def point(self) -> Array:
        return self.here.point


def climb(
    likelihood: GridLikelihood,
    start: Array,
    varied: Sequence[int],
    tolerance: float,
    bounds: tuple[Array, Array] | None = None,
    goal: float = -math.inf,
    most_steps: int = 50,
) -> Summit:
    """The nearest maximum over some coordinates. One that adds nothing to earlier ones stays put.

    It also stops once neither its last gain, nor four times the one in sight, would reach `goal`.
    """
    own, varied = likelihood.coordinates, list(varied)
    lower, upper = bounds or (own.lower, own.upper)
    with_scores, point = bool(set(varied) & set(own.adjusted)), np.clip(start, lower, upper)
    count, stalls, progress, is_central, trail = 0, 0, 0.0, False, list[tuple[Array, Array]]()
    damping = least_damping = _LEAST_DAMPING * with_scores
    while True:
        here = settled(likelihood, point, with_scores)
        scores = likelihood.scores(here, varied, is_central)
        information = ScoreInformation.of(scores, not with_scores)
        trail = [*trail[-_REMEMBERED:], (point[varied], information.gradient)]
        model, room = (
            _corrected(information, trail),
            _room(likelihood, point, varied, information, lower, upper),
        )
        step, gain = _step(model, least_damping, room, varied, len(point))
        if _stop_short_of_zero(likelihood, here, varied, step, room):
            step, gain = _step(model, least_damping, room, varied, len(point))
        is_hopeless = count > 1 and here.total + max(4 * gain, progress) < goal
        if gain < tolerance or is_hopeless or count == most_steps:
            break
        step = _step(model, damping, room, varied, len(point))[0]
        rise = float(model.gradient @ step[varied])
        better = _line_search(likelihood, here, step, rise, (lower, upper)) or here
        is_cut = better.total - here.total < rise / 6
        damping = max(10 * damping, _LEAST_DAMPING) if is_cut else max(damping / 4, least_damping)
        count, point, progress = count + 1, better.point, better.total - here.total
        if progress < min(gain / 4, 1.0):
            if stalls == _MOST_STALLS:
                break
            stalls, is_central, trail = stalls + 1, True, []
    converged = is_hopeless or gain < max(tolerance, _NEAR_ENOUGH)
    return Summit(here, varied, scores.sum(axis=1), information, gain, converged)


def _step(
    model: Information, damping: float, room: Array, varied: list[int], size: int
) -> tuple[Array, float]:
    """Marquardt's step in all coordinates, and the gain that it promises."""
    matrix, step = model.information + damping * np.diag(model.alone), np.zeros(size)
    own = step[varied] = ScoreInformation(model.gradient, matrix, model.alone).bounded_step(*room)
    return step, float(model.gradient @ own - own @ matrix @ own / 2)


def settled(likelihood: GridLikelihood, point: Array, with_scores: bool) -> Evaluated:
    """The likelihood at a point from which a search must go on."""
    if (here := likelihood.settle(point, with_scores=with_scores)) is None:
        raise NoSolutionError(
            "the log has no likelihood at the scenario's own numbers, since a formula has no "
            "value in some of its rows. Check the formulas, and the units of the log."
        )
    return here


def _corrected(information: Information, trail: list[tuple[Array, Array]]) -> Information:
    """With the curvature that the last points and gradients showed, by damped BFGS updates.

    Where the model misfits, the scores' spread is not the curvature, and scoring alone is slow.
    """
    matrix = information.information
    for (start, before), (end, after) in itertools.pairwise(trail):
        move, change = end - start, before - after
        expected = matrix @ move
        if (size := move @ expected) > _CLEAR_MOVE:
            ratio = move @ change / size
            share = 1.0 if 0.2 < ratio < 5 else (np.clip(ratio, 0.2, 5) - 1) / (ratio - 1)
            change = expected + share * (change - expected)
            matrix = matrix + np.outer(change, change) / (move @ change)
            matrix = matrix - np.outer(expected, expected) / size
    return ScoreInformation(information.gradient, matrix, information.alone)


def _room(
    likelihood: GridLikelihood,
    point: Array,
    varied: list[int],
    information: Information,
    lower: Array,
    upper: Array,
) -> Array:
    """`[2, varied]`: how far each may move. A variance or a cost changes threefold at most."""
    own, values = likelihood.coordinates, point[varied]
    costs = own.request.effort_costs
    is_scale = np.array([own.unknowns[i].is_sd or own.unknowns[i].name in costs for i in varied])
    with np.errstate(divide="ignore"):
        slack = np.where(is_scale, 3 / np.sqrt(information.alone), np.inf)
    ends = np.sort([values / 3, 3 * values], axis=0) + np.array([-slack, slack])
    return np.clip(ends, lower[varied], upper[varied]) - values


def _stop_short_of_zero(
    likelihood: GridLikelihood, here: Evaluated, varied: list[int], step: Array, room: Array
) -> bool:
    """Bound each number that turns out unable to change its sign, so that it holds none back."""
    own, is_narrowed = likelihood.coordinates, False
    for place, i in enumerate(varied):
        value = here.point[i]
        is_open = own.unknowns[i].lower == -math.inf or own.unknowns[i].name.endswith(".noise_sd")
        if i < own.discount and is_open and value and value * (value + step[i]) <= 0:
            there = likelihood.at(here.point + step * (np.arange(len(step)) == i))
            if there is None or there.total < here.total - 0.05 * likelihood.agents:
                room[int(value < 0), place], is_narrowed = -2 * value / 3, True
                least = _LEAST_SHARE * min(abs(value), abs(own.start[i]) or math.inf)
                (own.lower if value > 0 else own.upper)[i] = math.copysign(least, value)
    return is_narrowed


def _line_search(
    likelihood: GridLikelihood,
    here: Evaluated,
    step: Array,
    rise: float,
    bounds: tuple[Array, Array],
) -> Evaluated | None:
    """A better point along a step whose first slope is `rise`. A parabola corrects its length."""
    length, best = 1.0, here
    for _ in range(_MOST_TRIES):
        there = likelihood.at(np.clip(here.point + length * step, *bounds))
        share = -math.inf if there is None else (there.total - here.total) / (rise * length)
        factor = 0.25 if there is None else float(np.clip(0.5 / max(1 - share, 1e-9), 0.2, 2.0))
        if best is not here and (there is None or there.total <= best.total):
            break
        if there is not None and there.total > best.total:
            best = there
            if 0.7 < factor < 1.5 or (length < 1 and factor > 1):
                break
        length *= factor
    return None if best is here else best
