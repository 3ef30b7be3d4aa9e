"""What a maximum of the likelihood says about each unknown."""

import math
from enum import Enum, auto
from statistics import NormalDist
from typing import NamedTuple

from inducement.fitting.likelihood import Likelihood
from inducement.fitting.search import Maximum, covariance_at

REACH = NormalDist().inv_cdf(0.975)
"""Standard errors either way in a 95% interval."""


class Fitted(NamedTuple):
    """One estimate. One that is not identified has no numbers, and a `Fit` adds a `reason`."""

    value: float | None
    stderr: float | None
    interval: tuple[float, float] | None
    status: str
    """One of `ok`, `at bound` and `not identified`."""
    reason: str | None = None


NOT_IDENTIFIED = Fitted(None, None, None, "not identified")


class Obstacle(Enum):
    """What keeps a log from identifying an unknown. All but the first two are the discount's."""

    NO_EFFECT = auto()
    CONFOUNDED = auto()
    FEW_AGENTS = auto()
    FEW_ROUNDS = auto()
    UNBOUNDED_GAIN = auto()
    EFFECTS_UNCONVERGED = auto()
    SAME_AS_MYOPIC = auto()
    SAME_FOR_ALL = auto()


class Unidentified(NamedTuple):
    obstacle: Obstacle
    others: tuple[str, ...] = ()
    """The unknowns that it is confounded with."""
    with_effects: bool = False
    """Whether the round effects are among those."""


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
        value, stderr = unknown.value(searched), math.sqrt(covariance[i, i])
        at_bound = searched in (unknown.lower, unknown.upper) or i in best.blocked
        status = "at bound" if at_bound else "ok"
        if i in reasons:
            found[unknown.name] = NOT_IDENTIFIED
        elif unknown.is_sd and value == 0:
            found[unknown.name] = Fitted(0.0, None, (0.0, math.sqrt(REACH * stderr)), status)
        else:
            stderr /= 2 * value if unknown.is_sd else 1
            low, high = value - REACH * stderr, value + REACH * stderr
            interval = max(low, unknown.lower), min(high, unknown.upper)
            found[unknown.name] = Fitted(value, stderr, interval, status)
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
