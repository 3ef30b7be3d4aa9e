"""UCB in the paper's game against a myopic agent, with MABWiser choosing the arms."""

import math

import numpy as np
from mabwiser.mab import MAB, LearningPolicy

from benchmarks.peers.simulators import BETA, OFFSET, RESPONSE, SLOPE


def mean_cost(estimates: list[float], theta: float, noises: np.ndarray) -> float:
    """One run's cost per round. Each arm is tried once, and bounds scale with the pooled sd."""
    arms = list(range(len(estimates)))
    pulls, means, squares, total = [1] * len(arms), [], 0.0, 0.0
    bandit = MAB(arms, LearningPolicy.UCB1(alpha=0))
    for t, noise in enumerate(noises.tolist()):
        arm = t if t < len(arms) else bandit.predict()
        offset = OFFSET * estimates[arm]
        v = RESPONSE * (theta - offset)
        u = offset + SLOPE * (v + noise)
        cost = (theta - u - v) ** 2 + 2 * u * u + BETA * v * v
        total += cost
        if t < len(arms):
            means.append(cost)
            if t == len(arms) - 1:
                bandit.fit(arms, [-mean for mean in means])
            continue
        pulls[arm] += 1
        gap = cost - means[arm]
        means[arm] += gap / pulls[arm]
        squares += gap * (cost - means[arm])
        # MABWiser has no public way to change the scale of its bounds.
        bandit._imp.alpha = math.sqrt(squares / (t + 1 - len(arms)))
        bandit.partial_fit([arm], [-cost])
    return total / len(noises)
