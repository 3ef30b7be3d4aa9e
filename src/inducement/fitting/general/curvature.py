"""The last steps to a maximum, the information there, and how far the grids' error moves it.

Differences here are taken along axes on which the scores are uncorrelated, and over a few standard
errors, so that neither strong correlation nor a grid's small irregularities spoil them.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from inducement.fitting.general.likelihood import (
    Evaluated,
    GridLikelihood,
    relative_change,
    together,
)
from inducement.fitting.general.search import ScoreInformation, Summit, climb, settled
from inducement.numerics.arrays import Array

_CHANGE, _PROBES = 0.06, (0.6, 3.0)
"""A probe changes an agent's log-likelihood by about this, within these many standard errors."""
_MANY_AGENTS, _AGREES = 400, 0.25
"""With this many, scores give the information, if the curvature on each axis is this close."""
_FAR, _LAST_STEP = 10.0, 1.5
"""Gains in sight: past which scoring takes over again, and below which one more step will do."""
_SHORT_STEP = 6e-4
"""A gain for each agent. Over a longer step, the information itself changes."""
_MOST_TURNS, _CLOSE = 4, 0.05


class Peak(NamedTuple):
    """A maximum, with arrays for the coordinates that were `varied`."""

    here: Evaluated
    varied: list[int]
    information: ScoreInformation
    scores: Array
    """`[agents, varied]`."""
    converged: bool

    def covariance(self) -> Array:
        """Zeros for the coordinates that add nothing to those before them."""
        return covariance_of(self.information)

    @property
    def stderrs(self) -> Array:
        return np.sqrt(self.covariance().diagonal())


def covariance_of(information: ScoreInformation) -> Array:
    chosen, covariance = information.independent(), np.zeros(information.information.shape)
    covariance[np.ix_(chosen, chosen)] = information.solve(chosen, np.eye(len(chosen)))
    return covariance


def polished(likelihood: GridLikelihood, near: Summit | Peak) -> Peak:
    """The maximum, from one that was found on other grids or with fewer agents."""
    own, varied, point = likelihood.coordinates, near.varied, near.here.point
    with_scores = bool(set(varied) & set(own.adjusted))
    scale = likelihood.agents / len(near.scores)
    guess = ScoreInformation(*(scale * x for x in vars(near.information).values()))
    for turn in range(_MOST_TURNS):
        here = settled(likelihood, point, with_scores)
        information, scores = _probed(likelihood, here, varied, guess)
        step = information.bounded_step(
            *(x[varied] - point[varied] for x in (own.lower, own.upper))
        )
        gain = information.gradient @ step - step @ information.information @ step / 2
        point, guess = point.copy(), information
        point[varied] = np.clip(point[varied] + step, own.lower[varied], own.upper[varied])
        there = likelihood.at(point)
        if there is not None and there.total > here.total - 0.3 and gain < _FAR:
            here = there
            if gain < np.clip(_SHORT_STEP * likelihood.agents, _CLOSE / 2, _LAST_STEP):
                break
        elif gain < _LAST_STEP or turn == _MOST_TURNS - 1:
            break
        else:
            summit = climb(likelihood, here.point, varied, _CLOSE)
            point, guess = summit.point, summit.information
    return Peak(here, varied, information, scores, bool(gain < _LAST_STEP))


def _probed(
    likelihood: GridLikelihood, here: Evaluated, varied: list[int], guess: ScoreInformation
) -> tuple[ScoreInformation, Array]:
    """The gradient and information, and the scores `[agents, varied]`."""
    own, count, point = likelihood.coordinates, len(varied), here.point
    probe = float(np.clip(_CHANGE * math.sqrt(likelihood.agents), *_PROBES))
    reach = probe * np.sqrt(covariance_of(guess).diagonal().clip(0))
    # A discount just above 1 is no part of the model, but has a likelihood like any other.
    upper = np.where(np.arange(len(point)) == own.discount, 1.2, own.upper)
    room = np.array([point - own.lower, upper - point])[:, varied]
    chosen = guess.independent()
    known = [i for i in range(count) if here.scores is not None and varied[i] in own.adjusted]
    inner = [i for i in chosen if i not in known and room[:, i].min() > 1.5 * reach[i]]
    edge = [i for i in np.flatnonzero(guess.alone).tolist() if i not in known + inner]

    axes: Array = np.eye(count)
    before = [i for i in known if i in chosen]
    for i in inner + edge:
        axes[before, i] = -guess.solve(before, guess.information[before, i])
        left = max(axes[:, i] @ guess.information @ axes[:, i], guess.resolution * guess.alone[i])
        axes[:, i] *= probe / math.sqrt(left)
        if i in edge:  # It can be probed on one side only, so less far.
            axes[:, i] *= (1 if room[1, i] >= room[0, i] else -1) / 3
            axes[:, i] *= min(1.0, room[:, i].max() / 4 / abs(axes[i, i]))
        before += [i] * (i in inner)

    def change(move: Array) -> Array | None:
        moved = point.copy()
        moved[varied] += move
        is_allowed = (moved >= own.lower).all() and (moved <= upper).all()
        there = likelihood.at(moved) if is_allowed else None
        return there.terms - here.terms if there else None

    sides = [(i, 1) for i in inner + edge] + [(i, -1) for i in inner]
    found = dict(zip(sides, together(lambda x: change(x[1] * axes[:, x[0]]), sides), strict=True))
    along, bends, rises = np.zeros((*here.terms.shape, count)), dict[int, float](), np.zeros(count)
    along[..., known] = likelihood.scores(here, [varied[i] for i in known])
    for i in inner + edge:
        up, down = found[i, 1], found.get((i, -1))
        if up is not None and down is not None:
            along[..., i], bends[i] = (up - down) / 2, -float((up + down).sum())
            rises[i] = float(up.sum())
        elif up is not None and i in edge:
            along[..., i] = relative_change(up)
        else:  # The probe left the scenario's range, so a plain difference must serve.
            axes[:, i] = np.eye(count)[i]
            along[..., i] = likelihood.scores(here, [varied[i]])[..., 0]
    local = ScoreInformation.of(along, not known)
    matrix = local.information.copy()
    agrees = all(abs(x - matrix[i, i]) < _AGREES * matrix[i, i] for i, x in bends.items())
    if likelihood.agents < _MANY_AGENTS or not agrees:
        pairs = list(itertools.combinations(bends, 2))
        both = together(lambda pair: change(axes[:, pair].sum(axis=1)), pairs)
        for (i, j), each in zip(pairs, both, strict=True):
            if each is not None:
                matrix[i, j] = matrix[j, i] = rises[i] + rises[j] - each.sum()
        matrix[list(bends), list(bends)] = list(bends.values())
        used = np.ix_(*[local.independent()] * 2)
        if np.linalg.eigvalsh(matrix[used]).min(initial=1.0) <= 0:
            matrix = local.information
    back = np.linalg.inv(axes)
    matrix = back.T @ matrix @ back
    information = ScoreInformation(local.gradient @ back, matrix, matrix.diagonal().clip(0))
    return information, along.sum(axis=1) @ back


def numerical_errors(likelihood: GridLikelihood, peak: Peak) -> tuple[Array, Array]:
    """`[varied]`: about how far the estimates are from the exact ones, for the grids and the nodes.

    A change Δ in each agent's log-likelihood moves the estimates by `information⁻¹·Σ score·Δ`.
    The grids' error is taken as half of what grids half as fine change. The nodes' is half of what
    moving them by half a step does.
    """
    covariance, point, fineness = peak.covariance(), peak.here.point, likelihood.fineness
    scores = peak.scores - peak.scores.mean(axis=0)

    def shift() -> Array:
        there = likelihood.at(point)
        return abs(covariance @ scores.T @ ((there or peak.here).by_agent - peak.here.by_agent)) / 2

    likelihood.fineness = fineness / 2
    for_grids, likelihood.fineness = shift(), fineness
    windows = [model.windows for model in likelihood.models]
    for model, each in zip(likelihood.models, windows, strict=True):
        model.move(each._replace(ends=each.ends + each.steps / 2))
    for_nodes = shift()
    for model, each in zip(likelihood.models, windows, strict=True):
        model.move(each)
    return for_grids, for_nodes
