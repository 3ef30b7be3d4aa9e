"""The first two moments of lognormal and listed types, which are all that a quadratic cost needs.

The passes hold each type as its gap from the mean path. A type that is not normal keeps that gap
for ever, if the Gaussian behind it keeps its deviation.
"""

import dataclasses

import numpy as np

from inducement.model.game import Game
from inducement.model.type_process import Listed, Lognormal, TypeProcess
from inducement.numerics.arrays import Array, is_traced, namespace, pytree
from inducement.numerics.small import diagonal
from inducement.numerics.steps import Moments


@pytree
class GapProcess(TypeProcess):
    """The same types, whose deviation is the gap itself. Only its moments are meaningful."""

    def value(self, deviation: Array, t: Array) -> Array:
        return self.mean_path.level(deviation, t)


def as_gaps(types: TypeProcess) -> TypeProcess:
    """The process in which each type is affine in its deviation.

    If traced types turn out to have no such process, their moments are NaN.
    """
    if not types.shapes:
        return types
    mean, covariance = first_moments(types)
    moves, is_correlated = _faults(types)
    mean = namespace(types).where((moves | is_correlated).any(), np.nan, mean)
    fields = {field.name: getattr(types, field.name) for field in dataclasses.fields(types)}
    fields |= {"gaussian_prior": types.prior, "population": Moments(mean, covariance)}
    return GapProcess(**fields)


def why_not_affine_types(game: Game) -> str | None:
    """Why the types' moments cannot be carried exactly, as a clause; None if they can."""
    if not game.types.shapes:
        return None
    causes = ("is lognormal and moves at random or reverts", "is listed and is correlated")
    for marks, cause in zip(_faults(game.types), causes, strict=True):
        if not is_traced(marks) and marks.any():
            return f"the type '{game.names.types[int(marks.argmax())]}' {cause}"
    return None


def first_moments(types: TypeProcess) -> Moments:
    """The population's first type, in its own units. Listed types must be uncorrelated.

    If the Gaussians have means μ and covariances Σ, a lognormal type's mean is
    `m = exp(μ + Σ/2)`. Its covariance is `m·Σ` with a normal type, and `m·m'·(exp(Σ) − 1)` with a
    lognormal one.
    """
    xp, (mean, covariance) = namespace(types), types.population
    is_lognormal = marked(types, Lognormal)
    both = is_lognormal[:, None] & is_lognormal
    scale = xp.exp(is_lognormal * (mean + diagonal(covariance) / 2))
    covariance = scale[:, None] * xp.where(both, xp.expm1(both * covariance), covariance) * scale
    mean = xp.where(is_lognormal, scale, mean)
    for i, own in enumerate(np.eye(len(mean), dtype=bool)):
        if isinstance(shape := types.shapes[i], Listed):
            chances = listed_chances(shape, mean[i], covariance[i, i])
            average = chances @ shape.values
            mean = xp.where(own, average, mean)
            covariance = xp.where(np.diag(own), chances @ (shape.values - average) ** 2, covariance)
    return Moments(mean, covariance)


def listed_chances(shape: Listed, mean: Array, variance: Array) -> Array:
    """The chance of each value, if the Gaussian is standard or is fixed at `mean`."""
    is_chosen = (mean > shape.thresholds).sum() == np.arange(len(shape.values))
    return namespace(shape, mean, variance).where(variance > 0, shape.chances, is_chosen)


def marked(types: TypeProcess, shape: type) -> Array:
    """Whether each type has this shape."""
    return np.array([isinstance(each, shape) for each in types.shapes])


def _faults(types: TypeProcess) -> tuple[Array, Array]:
    """Marks the lognormal types whose deviation moves, and the listed ones that are correlated."""
    moves = (types.persistence != 1) | (diagonal(types.drift_covariance) != 0)
    others = types.gaussian_prior.covariance * (1 - np.eye(len(types.shapes)))
    return moves & marked(types, Lognormal), (others != 0).any(axis=1) & marked(types, Listed)
