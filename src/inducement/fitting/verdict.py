"""The verdict of the test for gaming, whichever engine reached it."""

from dataclasses import dataclass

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


def discount_estimate(gaming: Gaming) -> Fitted:
    """Its standard error is the one that the test's interval implies."""
    low, high = gaming.interval
    stderr = max(high - gaming.discount, gaming.discount - low) / REACH
    status = "at bound" if gaming.discount in (0, 1) else "ok"
    return Fitted(gaming.discount, stderr, gaming.interval, status)
