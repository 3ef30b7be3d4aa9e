"""The verdict of the test for gaming, whichever engine reached it."""

import math
from dataclasses import dataclass

import numpy as np

from inducement.fitting.estimates import REACH, Fitted

LEVEL = 0.05
FEWEST_AGENTS = 20
"""The evidence is judged by its spread among agents, which fewer than these do not show."""
FEWEST_ROUNDS = 4


@dataclass(frozen=True)
class Gaming:
    """The test of a discount of zero. Its evidence allows for the scenario's likely mistakes."""

    detected: bool
    """The final verdict."""
    discount: float
    """Zero unless gaming is detected."""
    interval: tuple[float, float]
    """The discounts that the same evidence does not reject at 5%."""
    likelihood_ratio: float
    """Twice the gain in log-likelihood over myopic play, clustered by agent."""
    p_value: float
    converged: bool
    """Whether the search for the best myopic fit finished. If not, nothing is detected."""
    agents: int
    rows: int
    """How much of the log was tested."""
    needs_steady_types: bool
    """Whether gaming was detected only by ruling out types that converge with little drift."""
    myopic_log_likelihood: float
    profile: dict[float, float]
    """By discount tried, minus half of the clustered ratio against the most likely one."""
    needs_random_arms: bool = False
    """Whether gaming was detected only by taking the arms to be alike but for their rules."""


def discount_estimate(gaming: Gaming) -> Fitted:
    """Its standard error is the one that the test's interval implies."""
    low, high = gaming.interval
    stderr = max(high - gaming.discount, gaming.discount - low) / REACH
    status = "at bound" if gaming.discount in (0, 1) else "ok"
    return Fitted(gaming.discount, stderr, gaming.interval, status)


def clustered_ratio(ratio: float, gains: np.ndarray) -> float:
    """A likelihood ratio, shrunk if `gains[agents]` in log-likelihood vary more than they should.

    Under the model the whole gain's variance equals the ratio. Whatever the noise is really like,
    ratio² / variance is the square of a t statistic that is clustered by agent.
    """
    return ratio**2 / max(ratio, len(gains) * float(gains.var(ddof=1))) if ratio > 0 else 0.0


def one_sided(ratio: float, agents: int) -> float:
    """The chance of so large a ratio from myopic agents. A discount is never negative."""
    from scipy.special import stdtr

    return float(stdtr(agents - 1, -math.sqrt(ratio))) if ratio > 0 else 1.0
