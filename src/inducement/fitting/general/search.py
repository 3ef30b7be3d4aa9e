"""Maximising the likelihood by scoring, with the information taken from the agents' own scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from inducement.fitting.general.likelihood import Evaluated, GridLikelihood
from inducement.fitting.information import Information
from inducement.numerics.arrays import Array
from inducement.spec.errors import NoSolutionError

_MOST_TRIES = 7
_NEAR_ENOUGH = 0.5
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
    with_scores = bool(set(varied) & set(own.adjusted))
    point, stalls, progress = np.clip(start, lower, upper), 0, 0.0
    for count in range(most_steps + 1):
        here = likelihood.settle(point, with_scores=with_scores)
        if here is None:
            raise NoSolutionError(
                "the log has no likelihood at the scenario's own numbers, since a formula has no "
                "value in some of its rows. Check the formulas, and the units of the log."
            )
        scores = likelihood.scores(here, varied)
        information = ScoreInformation.of(scores, not with_scores)
        room = _room(likelihood, here.point, varied, information, lower, upper)
        step = np.zeros(len(point))
        step[varied] = information.bounded_step(*room)
        rise = float(information.gradient @ step[varied])
        gain = rise - float(step[varied] @ information.information @ step[varied]) / 2
        is_hopeless = count > 1 and here.total + max(4 * gain, progress) < goal
        if gain < tolerance or is_hopeless or count == most_steps or stalls == 2:
            break
        better = _line_search(likelihood, here, step, rise, (lower, upper))
        if better is None:
            break
        point, progress = better.point, better.total - here.total
        stalls = (stalls + 1) * (progress < tolerance / 2)
    converged = is_hopeless or gain < max(tolerance, _NEAR_ENOUGH)
    return Summit(here, varied, scores.sum(axis=1), information, gain, converged)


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
