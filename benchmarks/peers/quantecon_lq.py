"""A patient agent's best response to the Kalman filter: QuantEcon's LQ, and a NumPy moment loop.

Whatever needs no recursion (the filter's gains, each round's matrices, the sum of the costs) is
vectorised over rounds. Only the Riccati and moment recursions are Python loops.
"""

from typing import NamedTuple

import numpy as np
from quantecon import LQ


class Matrices(NamedTuple):
    """Costs are forms in (θ, u, v); y = signal·v + noise; the type is constant."""

    principal_cost: np.ndarray
    agent_cost: np.ndarray
    signal: np.ndarray
    noise: np.ndarray
    prior_mean: np.ndarray
    prior_covariance: np.ndarray
    slope: np.ndarray


def paper_game(beta: float) -> Matrices:
    shortfall, one = np.outer([1, -1, -1], [1, -1, -1]), np.ones((1, 1))
    principal, agent = shortfall + np.diag([0, 2, beta]), shortfall + np.diag([0.0, 0, 1])
    return Matrices(principal, agent, one, one, np.ones(1), one, one * (1 - beta) / beta)


def costs(game: Matrices, horizon: int) -> np.ndarray:
    """Both costs and the agent's gain over myopic play, each per round."""
    principal, agent, signal, noise, mean, covariance, slope = game
    n, p, m = len(mean), len(slope), signal.shape[1]
    by_type, by_offset, by_action = np.split(np.eye(n + p + m), [n, n + p], axis=1)
    by_action = by_action + by_offset @ slope @ signal
    by_noise = by_offset @ slope

    # The myopic response, and the offset that is best for the principal given an estimate z.
    respond = -np.linalg.solve(by_action.T @ agent @ by_action, by_action.T @ agent)
    settle = np.eye(n + p + m) + by_action @ respond
    lever = settle @ by_offset
    offset = -np.linalg.solve(lever.T @ principal @ lever, lever.T @ principal @ settle @ by_type)
    by_state = np.hstack([by_type, by_offset @ offset])  # The state is (θ, z).
    myopic = respond @ by_state

    loading = signal @ myopic[:, :n]
    weighed = np.linalg.solve(noise, loading).T
    rounds = np.arange(1, horizon + 1)[:, None, None]
    gains = np.linalg.inv(np.linalg.inv(covariance) + rounds * (weighed @ loading)) @ weighed
    listen = np.concatenate([np.zeros_like(gains), gains], axis=1)
    expected = np.hstack([np.zeros_like(loading), loading + signal @ myopic[:, n:]])
    drift, control = np.eye(2 * n) - listen @ expected, listen @ signal
    shocks = listen @ noise @ listen.mT

    lq = LQ(
        by_action.T @ agent @ by_action,
        by_state.T @ agent @ by_state,
        drift[0],
        control[0],
        N=by_action.T @ agent @ by_state,
        T=horizon,
        Rf=np.zeros((2 * n, 2 * n)),
    )
    best = np.empty((horizon, m, 2 * n))
    for t in reversed(range(horizon)):
        lq.A, lq.B = drift[t], control[t]
        lq.update_values()
        best[t] = -lq.F

    def mean_costs(policy: np.ndarray) -> list[float]:
        moment = np.outer(np.tile(mean, 2), np.tile(mean, 2))
        moment[:n, :n] += covariance
        moments = np.empty((horizon, 2 * n, 2 * n))
        for t, step in enumerate(drift + control @ policy):
            moments[t] = moment
            moment = step @ moment @ step.T + shocks[t]
        play = by_state + by_action @ policy
        second = (play @ moments @ play.mT).mean(axis=0) + by_noise @ noise @ by_noise.T
        return [(principal * second).sum(), (agent * second).sum()]

    principal_cost, agent_cost = mean_costs(best)
    return np.array([principal_cost, agent_cost, mean_costs(myopic)[1] - agent_cost])
