"""What a maximum of the likelihood says about each unknown."""

import math
from statistics import NormalDist
from typing import NamedTuple

from inducement.fitting.likelihood import Likelihood
from inducement.fitting.search import Maximum, covariance_at
from inducement.report.wording import listed

REACH = NormalDist().inv_cdf(0.975)
"""Standard errors either way in a 95% interval."""


class Fitted(NamedTuple):
    """One estimate. If the log cannot identify it, it has a `reason` and no numbers."""

    value: float | None
    stderr: float | None
    interval: tuple[float, float] | None
    status: str
    """One of `ok`, `at bound` and `not identified`."""
    reason: str | None = None


def unidentified(reason: str) -> Fitted:
    return Fitted(None, None, None, "not identified", reason)


def estimates_at(likelihood: Likelihood, best: Maximum) -> dict[str, Fitted]:
    unknowns, score = likelihood.unknowns, best.score
    covariance, independent = covariance_at(likelihood, best), score.independent()
    reasons: dict[int, str] = {}
    for i in sorted(set(range(len(unknowns))) - set(independent)):
        group = [i, *score.confounded_with(i)] if score.alone[i] else []
        if not group:
            reasons[i] = "it has no effect on the signals, given the contracts that were offered"
        for member in group:
            others = [unknowns[other].name for other in group if other != member]
            if score.effect_slopes[..., i].any() and (not others or _needs_effects(best, group)):
                others.append("the round effects")
            reasons.setdefault(member, f"the log cannot tell it from {listed(others)}")
    found = {}
    for i, (unknown, searched) in enumerate(zip(unknowns, best.point.values, strict=True)):
        value, stderr = unknown.value(searched), math.sqrt(covariance[i, i])
        at_bound = searched in (unknown.lower, unknown.upper) or i in best.blocked
        status = "at bound" if at_bound else "ok"
        if i in reasons:
            found[unknown.name] = unidentified(reasons[i])
        elif unknown.is_sd and value == 0:
            found[unknown.name] = Fitted(0.0, None, (0.0, math.sqrt(REACH * stderr)), status)
        else:
            stderr /= 2 * value if unknown.is_sd else 1
            low, high = value - REACH * stderr, value + REACH * stderr
            interval = max(low, unknown.lower), min(high, unknown.upper)
            found[unknown.name] = Fitted(value, stderr, interval, status)
    return found


def _needs_effects(best: Maximum, group: list[int]) -> bool:
    """Whether the round effects must move too, for the others to imitate the group's first."""
    first, *others = group
    score = best.score
    imitation = score.solve(others, score.information[others, first])
    slopes = score.effect_slopes
    left = slopes[..., first] - slopes[..., others] @ imitation
    return bool(abs(left).max() > 1e-4 * abs(slopes[..., first]).max() > 0) and (
        score.information[first, first] < (1 - 1e-6) * score.alone[first]
    )
