"""What a fit says about one unknown."""

import math
from enum import Enum, auto
from statistics import NormalDist
from typing import NamedTuple

from inducement.fitting.unknowns import Unknown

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
    FEW_GROUPS = auto()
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


def fitted_at(unknown: Unknown, searched: float, stderr: float, is_blocked: bool = False) -> Fitted:
    """From a value and standard error in the search's terms. The interval is cut to the range."""
    value = unknown.value(searched)
    status = "at bound" if is_blocked or searched in (unknown.lower, unknown.upper) else "ok"
    if unknown.is_sd and value == 0:
        return Fitted(0.0, None, (0.0, math.sqrt(REACH * stderr)), status)
    stderr /= 2 * value if unknown.is_sd else 1
    low, high = value - REACH * stderr, value + REACH * stderr
    return Fitted(value, stderr, (max(low, unknown.lower), min(high, unknown.upper)), status)
