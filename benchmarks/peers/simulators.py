"""The paper's game simulated by hand, three ways. Each gives both players' cost in every run.

The principal filters in every round, and publishes after the rounds marked in `publishes`. The
agent poses as the average type for `posing` rounds, and is myopic after that.
"""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numba
import numpy as np

BETA = 1.5
SLOPE = (1 - BETA) / BETA
RESPONSE = BETA / (BETA**2 + 1)
"""The myopic action is RESPONSE·(θ − offset)."""
OFFSET = (BETA**2 + 2 * BETA - 2) / (BETA * (3 * BETA + 2))
"""The offset is OFFSET·estimate."""


def _gains(rounds: int) -> np.ndarray:
    return RESPONSE / (1 + RESPONSE**2 * np.arange(1, rounds + 1))


def _bayes_round(theta, estimate, noise, gain):
    offset = OFFSET * estimate
    v = RESPONSE * (theta - offset)
    y = v + noise
    u = offset + SLOPE * y
    shortfall, effort = (theta - u - v) ** 2, v * v
    estimate = estimate + gain * (y - RESPONSE * (estimate - offset))
    return estimate, shortfall + 2 * u * u + BETA * effort, shortfall + effort


def with_numpy(runs: int, rounds: int) -> np.ndarray:
    """Publishing after every round, against a myopic agent; vectorised over runs."""
    rng = np.random.default_rng(0)
    theta, estimate, totals = 1 + rng.standard_normal(runs), np.ones(runs), np.zeros((2, runs))
    for gain in _gains(rounds):
        estimate, principal, agent = _bayes_round(theta, estimate, rng.standard_normal(runs), gain)
        totals[0] += principal
        totals[1] += agent
    return totals / rounds


@jax.jit
def _scan(theta, keys, gains):
    def step(carried, entry):
        (estimate, principal_total, agent_total), (key, gain) = carried, entry
        noise = jax.random.normal(key, theta.shape)
        estimate, principal, agent = _bayes_round(theta, estimate, noise, gain)
        return (estimate, principal_total + principal, agent_total + agent), None

    zero = jnp.zeros_like(theta)
    return jnp.stack(jax.lax.scan(step, (zero + 1, zero, zero), (keys, gains))[0][1:])


def with_scan(runs: int, rounds: int) -> np.ndarray:
    """The same, as one compiled `lax.scan` in float64."""
    with jax.enable_x64():
        keys = jax.random.split(jax.random.key(0), rounds + 1)
        theta = 1 + jax.random.normal(keys[0], (runs,))
        return np.asarray(_scan(theta, keys[1:], _gains(rounds))) / rounds


@numba.njit(nogil=True, fastmath=True)
def _kernel(rng, runs, gains, publishes, posing):
    theta = 1 + rng.standard_normal(runs)
    mean, published, totals = np.ones(runs), np.ones(runs), np.zeros((2, runs))
    for t in range(len(gains)):
        gain, publish, pose = gains[t], publishes[t], t < posing
        for i in range(runs):
            offset = OFFSET * published[i]
            v = RESPONSE * ((1.0 if pose else theta[i]) - offset)
            y = v + rng.standard_normal()
            u = offset + SLOPE * y
            shortfall = (theta[i] - u - v) ** 2
            totals[0, i] += shortfall + 2 * u * u + BETA * v * v
            totals[1, i] += shortfall + v * v
            mean[i] += gain * (y - RESPONSE * (mean[i] - offset))
            if publish:
                published[i] = mean[i]
    return totals


def with_numba(runs: int, publishes: np.ndarray, posing: int) -> np.ndarray:
    """Any publishing schedule and pose, on two threads, with NumPy's fastest generator."""
    gains = _gains(len(publishes))

    def half(seed: int) -> np.ndarray:
        rng = np.random.Generator(np.random.SFC64(seed))
        return _kernel(rng, runs // 2, gains, publishes, posing)

    with ThreadPoolExecutor(2) as pool:
        return np.hstack(list(pool.map(half, range(2)))) / len(publishes)
