"""How the agent's private type is drawn, and how it moves from round to round.

Behind each type is a Gaussian. In round t it is `centre + trend·t + d`, where the deviation follows
`d' = persistence·d + drift`. A normal type is that Gaussian, a lognormal one is its exponential,
and a listed one is the value whose share of the line it falls in.
"""

import dataclasses
from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
from jax.scipy.special import ndtri

from inducement.numerics.arrays import Array, beside, is_traced, namespace, pytree, static
from inducement.numerics.least_norm import solve_least_norm
from inducement.numerics.small import covariance_root, without_rounding
from inducement.numerics.steps import Moments, discounted_moment
from inducement.spec.errors import InputError

_FAR = 40.0
"""Standard deviations: the quantile of a chance of 0 or 1."""


def normal_quantile(chance: Array) -> Array:
    """The value that a standard normal draw falls below with this chance."""
    if is_traced(chance):
        return ndtri(chance).clip(-_FAR, _FAR)
    return NormalDist().inv_cdf(chance) if 0 < chance < 1 else _FAR if chance > 0 else -_FAR


@pytree
class Lognormal:
    """A type whose logarithm is the Gaussian."""

    def value(self, gaussian: Array) -> Array:
        return namespace(gaussian).exp(gaussian)

    def gaussian_for(self, value: float) -> float:
        if value <= 0:
            raise InputError("a lognormal type is above 0.")
        return float(np.log(value))


@pytree
class Listed:
    """A constant type with a few values, in rising order. Its Gaussian is standard."""

    values: Array
    chances: Array
    thresholds: Array
    """The type takes `values[i]` where the Gaussian is above i of these."""

    @property
    def representatives(self) -> Array:
        """A Gaussian that gives each value."""
        edges = beside(self.thresholds[:1] - 2, self.thresholds, self.thresholds[-1:] + 2)
        return (edges[:-1] + edges[1:]) / 2 if len(self.thresholds) else namespace(self).zeros(1)

    def value(self, gaussian: Array) -> Array:
        place = (gaussian[..., None] > self.thresholds).sum(axis=-1, keepdims=True)
        return ((place == np.arange(len(self.values))) * self.values).sum(axis=-1)

    def gaussian_for(self, value: float) -> float:
        for i in np.flatnonzero(np.isclose(self.values, value, rtol=1e-9, atol=0)):
            if self.chances[i] > 0:
                return normal_quantile(self.chances[:i].sum() + self.chances[i] / 2)
        listed = ", ".join(f"{each:g}" for each in self.values[self.chances > 0][:20])
        raise InputError(f"this type takes only the values {listed}.")


@pytree
class MeanPath:
    """The path of the type's prior mean, from which rules measure their estimates.

    A rule that holds such gaps moves with the trend by itself. A lognormal type's path grows by the
    factor exp(trend) a round, and so does every gap from it.
    """

    start: Array
    trend: Array
    has_trend: bool = static()
    """False lets a loop compute once whatever would vary by round only through the trend."""
    is_lognormal: tuple[bool, ...] = static()

    def at(self, t: Array) -> Array:
        """The prior mean in round t."""
        if not self.has_trend:
            return self.start
        if not any(self.is_lognormal):
            return self.start + self.trend * t
        return (self.start + self.trend * t * ~np.array(self.is_lognormal)) * self._growth(t)

    def level(self, gap: Array, t: Array) -> Array:
        """The value of the type that a gap stands for in round t."""
        return self.at(t) + gap * self._growth(t)

    def gap(self, level: Array, t: Array) -> Array:
        """The inverse of `level`."""
        return (level - self.at(t)) / self._growth(t)

    def _growth(self, t: Array) -> Array:
        if not (self.has_trend and any(self.is_lognormal)):
            return 1.0
        return namespace(self.trend, t).exp(self.trend * t * np.array(self.is_lognormal))


@pytree
class TypeProcess:
    """The distribution of every type in every round. Vectors have an entry for each type."""

    prior: Moments
    """What the principal believes of the first round's type, in the type's own units."""
    gaussian_prior: Moments
    """The same belief about the Gaussian. Its mean is the centre."""
    population: Moments
    """What the first round's Gaussian is really drawn from."""
    persistence: Array
    drift_covariance: Array
    trend: Array
    has_trend: bool = static()
    shapes: tuple[Lognormal | Listed | None, ...] = ()
    """None for a normal type. Empty if all are normal."""

    @property
    def mean_path(self) -> MeanPath:
        is_lognormal = tuple(isinstance(shape, Lognormal) for shape in self.shapes)
        return MeanPath(self.prior.mean, self.trend, self.has_trend, is_lognormal)

    @property
    def first_deviation(self) -> Moments:
        """The moments of d in the first round."""
        return Moments(self.population.mean - self.gaussian_prior.mean, self.population.covariance)

    def value(self, deviation: Array, t: Array) -> Array:
        """The type in round t."""
        centre = self.gaussian_prior.mean
        return self.shaped((centre + self.trend * t if self.has_trend else centre) + deviation)

    def first_values(self, draws: Array) -> Array:
        """The first round's type `[types, points]`, from standard normal draws of that shape."""
        mean, covariance = self.population
        return self.shaped(mean[:, None] + covariance_root(covariance) @ draws)

    def draws_along(self, position: int, steps: Array) -> Array:
        """Draws `[types, points]` that move one type by these sds, or through its listed values.

        The other types are at the centre of their distribution given it.
        """
        loading = covariance_root(self.population.covariance)[position]
        if self.shapes and isinstance(shape := self.shapes[position], Listed):
            steps = shape.representatives[shape.chances > 0]
        return (loading / np.linalg.norm(loading))[:, None] * steps

    def shaped(self, gaussian: Array) -> Array:
        """The types that go with their Gaussians, which lie along the first axis."""
        if not self.shapes:
            return gaussian
        pairs = zip(self.shapes, gaussian, strict=True)
        return namespace(gaussian).stack([shape.value(x) if shape else x for shape, x in pairs])

    def spread(self, rounds: int) -> Array:
        """The type's covariance about its mean path under the prior, averaged over all rounds.

        It is exact for normal types. For others it is a typical size, in the type's own units.
        """
        xp, first = namespace(self.persistence), self.gaussian_prior.covariance
        moves, drift = xp.diag(self.persistence), self.drift_covariance
        spread = discounted_moment(first, moves, drift, 1.0, 0, rounds) / rounds
        if not self.shapes:
            return spread
        units = [
            1.0 if not shape else mean if isinstance(shape, Lognormal) else variance**0.5
            for shape, mean, variance in zip(
                self.shapes, self.prior.mean, self.prior.covariance.diagonal(), strict=True
            )
        ]
        scale = namespace(units).asarray(units)
        return scale[:, None] * spread * scale

    def given(self, values: Mapping[int, float]) -> "TypeProcess":
        """The population whose first type has these values, by position. The prior is unchanged."""
        chosen = np.eye(len(self.trend))[list(values)]
        shapes = self.shapes or [None] * len(self.trend)
        wanted = [s.gaussian_for(x) if (s := shapes[i]) else x for i, x in values.items()]
        mean, covariance = self.population
        regression = solve_least_norm(chosen @ covariance @ chosen.T, chosen @ covariance).value.T
        # A chosen type takes its value even where the prior gave it no variance.
        regression = np.where(chosen.sum(axis=0)[:, None] > 0, chosen.T, regression)
        rest = np.eye(len(mean)) - regression @ chosen
        remaining = without_rounding(rest @ covariance @ rest.T, abs(covariance))
        population = Moments(rest @ mean + regression @ np.array(wanted), remaining)
        return dataclasses.replace(self, population=population)


def normal_types(prior: Moments, persistence: Array, drift: Array, trend: Array) -> TypeProcess:
    """Types that are all normal, drawn from the principal's prior."""
    has_trend = is_traced(trend) or bool(np.any(trend))
    return TypeProcess(prior, prior, prior, persistence, drift, trend, has_trend)
