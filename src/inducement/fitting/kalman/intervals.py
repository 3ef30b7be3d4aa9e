"""What a maximum of the likelihood says about each unknown."""

import math

from inducement.fitting.estimates import NOT_IDENTIFIED, Fitted, Obstacle, Unidentified, fitted_at
from inducement.fitting.kalman.likelihood import Likelihood
from inducement.fitting.kalman.search import Maximum, covariance_at


def estimates_at(
    likelihood: Likelihood, best: Maximum
) -> tuple[dict[str, Fitted], dict[str, Unidentified]]:
    """Every unknown's estimate, and why some have none."""
    unknowns, derivatives = likelihood.unknowns, best.derivatives
    covariance, independent = covariance_at(likelihood, best), derivatives.independent()
    reasons: dict[int, Unidentified] = {}
    for i in sorted(set(range(len(unknowns))) - set(independent)):
        group = [i, *derivatives.confounded_with(i)] if derivatives.alone[i] else []
        if not group:
            reasons[i] = Unidentified(Obstacle.NO_EFFECT)
        for member in group:
            others = tuple(unknowns[other].name for other in group if other != member)
            moves_effects = bool(derivatives.effect_slopes[..., i].any())
            with_effects = moves_effects and (not others or _needs_effects(best, group))
            reasons.setdefault(member, Unidentified(Obstacle.CONFOUNDED, others, with_effects))
    found = {}
    for i, (unknown, searched) in enumerate(zip(unknowns, best.point.values, strict=True)):
        fitted = fitted_at(unknown, searched, math.sqrt(covariance[i, i]), i in best.blocked)
        found[unknown.name] = NOT_IDENTIFIED if i in reasons else fitted
    return found, {unknowns[i].name: reason for i, reason in reasons.items()}


def _needs_effects(best: Maximum, group: list[int]) -> bool:
    """Whether the round effects must move too, for the others to imitate the group's first."""
    first, *others = group
    derivatives = best.derivatives
    imitation = derivatives.solve(others, derivatives.information[others, first])
    slopes = derivatives.effect_slopes
    left = slopes[..., first] - slopes[..., others] @ imitation
    return bool(abs(left).max() > 1e-4 * abs(slopes[..., first]).max() > 0) and (
        derivatives.information[first, first] < (1 - 1e-6) * derivatives.alone[first]
    )
