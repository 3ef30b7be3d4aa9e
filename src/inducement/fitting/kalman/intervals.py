"""What a maximum of the likelihood says about each unknown."""

import math
from typing import NamedTuple

import numpy as np

from inducement.fitting.estimates import NOT_IDENTIFIED, Fitted, Obstacle, Unidentified, fitted_at
from inducement.fitting.kalman.likelihood import Likelihood, Point
from inducement.fitting.kalman.profiles import profile_interval
from inducement.fitting.kalman.scoring import Derivatives, derivatives_at
from inducement.fitting.kalman.search import Maximum, covariance_at
from inducement.fitting.verdict import FEWEST_AGENTS

_TIED = 0.5
"""An unknown that is this correlated with the discount shares the bend in its likelihood."""


class Estimates(NamedTuple):
    found: dict[str, Fitted]
    unidentified: dict[str, Unidentified]
    discount_ratios: dict[float, float]
    """The likelihood ratio at each discount tried, if its interval was found here."""
    covariance: np.ndarray
    """Of all the likelihood's unknowns, in the search's terms."""


def estimates_at(
    likelihood: Likelihood, best: Maximum, whole: Likelihood | None, follows_discount: bool
) -> Estimates:
    """Every unknown's estimate, and why some have none.

    Given the likelihood of the `whole` panel, no standard error is below the one that is clustered
    by agent. With `follows_discount`, the discount and what it is tied to get profile intervals.
    """
    unknowns, reasons = likelihood.unknowns, obstacles_in(likelihood, best.derivatives)
    covariance, found, ratios = covariance_at(likelihood, best), {}, dict[float, float]()
    modelled = covariance.diagonal()
    clustered = modelled if whole is None else _clustered(whole, best, covariance).clip(modelled)
    variances = clustered + _sampling_of_starts(likelihood, best.point)
    for i, unknown in list(enumerate(unknowns))[likelihood.link_count :]:
        fitted = fitted_at(
            unknown, best.point.values[i], math.sqrt(variances[i]), i in best.blocked
        )
        is_tied = covariance[i, -1] ** 2 > _TIED**2 * modelled[i] * modelled[-1]
        if follows_discount and is_tied and not (i in reasons or unknown.is_setting):
            inflation = variances[i] / modelled[i]
            interval, ratios = profile_interval(likelihood, best, i, covariance, inflation)
            fitted = fitted._replace(interval=interval)
        found[unknown.name] = NOT_IDENTIFIED if i in reasons else fitted
    named = {unknowns[i].name: why for i, why in reasons.items() if i >= likelihood.link_count}
    widening = np.sqrt(variances / np.where(modelled > 0, modelled, 1.0))
    return Estimates(found, named, ratios, covariance * np.outer(widening, widening))


def obstacles_in(likelihood: Likelihood, derivatives: Derivatives) -> dict[int, Unidentified]:
    """By place, the unknowns that are not identified."""
    unknowns, reasons = likelihood.unknowns, dict[int, Unidentified]()
    for i in sorted(set(range(len(unknowns))) - set(derivatives.independent())):
        group = [i, *derivatives.confounded_with(i)] if derivatives.alone[i] else []
        if not group:
            reasons[i] = Unidentified(Obstacle.NO_EFFECT)
        for member in group:
            others = tuple(dict.fromkeys(unknowns[x].name for x in group if x != member))
            moves_effects = bool(derivatives.effect_slopes[..., i].any())
            with_effects = moves_effects and (not others or _needs_effects(derivatives, group))
            reasons.setdefault(member, Unidentified(Obstacle.CONFOUNDED, others, with_effects))
    return reasons


def _needs_effects(derivatives: Derivatives, group: list[int]) -> bool:
    """Whether the round effects must move too, for the others to imitate the group's first."""
    first, *others = group
    imitation = derivatives.solve(others, derivatives.information[others, first])
    slopes = derivatives.effect_slopes
    left = slopes[..., first] - slopes[..., others] @ imitation
    return bool(abs(left).max() > 1e-4 * abs(slopes[..., first]).max() > 0) and (
        derivatives.information[first, first] < (1 - 1e-6) * derivatives.alone[first]
    )


def _clustered(whole: Likelihood, best: Maximum, covariance: np.ndarray) -> np.ndarray:
    """The diagonal of `V·(Σ s·sᵀ)·V`, over the agents' scores s, for the model's covariance V."""
    here = whole.at(best.point)
    if here is None or whole.whitener.panel.firsts.sum() < FEWEST_AGENTS:
        return covariance.diagonal()
    varied = np.flatnonzero(covariance.diagonal()).tolist()
    scores = derivatives_at(whole, here, varied, by_agent=True).scores
    assert scores is not None
    return len(scores) * (scores @ covariance).var(axis=0, ddof=1)


def _sampling_of_starts(likelihood: Likelihood, point: Point) -> np.ndarray:
    """The variance that the likelihood leaves out by taking the openings as given.

    If they explain a variance w of a type, other agents would have given its mean a further
    variance of `w/N`, and its variance one of `2·w²/N`.
    """
    more, panel = np.zeros(len(point.values)), likelihood.whitener.panel
    if not likelihood.link_count:
        return more
    game, weights = likelihood.game(point), panel.weights[panel.firsts]
    has_start = panel.contexts.has_start[panel.context_index[panel.situations[panel.firsts]]]
    squares = likelihood.links(point) ** 2
    squares[:, : panel.openings.starts] *= weights @ has_start / weights.sum()
    explained = squares.sum(axis=1) * game.prior.covariance.diagonal()
    names = [each.name for each in likelihood.unknowns]
    for name, share in zip(game.names.types, explained, strict=True):
        for setting, variance in (("mean", share), ("sd", 2 * share**2)):
            more[np.equal(names, f"types.{name}.{setting}")] = variance / weights.sum()
    return more
