"""Logs of three kinked schemes in `tests/grid`, from NumPy code that shares nothing with ours.

Each has one signal and a smoothing rule, so the expected pay has a closed form, and the expected
value of the next state is a Gaussian blur of a table.
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.special import ndtr


def above(gap: np.ndarray, sd: float) -> np.ndarray:
    """`E max(0, gap + noise)`."""
    return gap * ndtr(gap / sd) + sd * np.exp(-((gap / sd) ** 2) / 2) / np.sqrt(2 * np.pi)


class Scheme(NamedTuple):
    """The state is the type, the estimate and the backlog. The actions are effort and holding."""

    rule: str
    signal: str
    cost_name: str
    cost: float
    discount: float
    history: int
    horizon: int
    mean: float
    sd: float
    drift: float
    noise: float
    rate: float
    pay: Callable[[np.ndarray, np.ndarray, float], np.ndarray]
    """Its expectation, from the mean signal, the estimate and the noise's sd."""
    steepness: float
    """The second derivative of the cost of effort."""
    efforts: tuple[float, float]
    most_held: float
    axes: tuple[tuple[float, float, int], ...]
    called: float = 0.0
    """If not zero, the chance of a round that pays and gives no reading. The others do not pay."""


def _quota(mean: np.ndarray, estimate: np.ndarray, sd: float) -> np.ndarray:
    gap = mean - 1.05 * estimate
    return 15 * ndtr(gap / sd) + 0.2 * (above(gap, sd) - above(gap - 400, sd))


def _rebate(mean: np.ndarray, estimate: np.ndarray, sd: float) -> np.ndarray:
    return above(estimate - mean, sd)


def _quarter(mean: np.ndarray, estimate: np.ndarray, sd: float) -> np.ndarray:
    gap = mean - 1.15 * estimate
    return 6 * ndtr(gap / sd) + 0.15 * above(gap, sd)


SCHEMES = {
    "one-sided-quota": Scheme(
        *("slow", "sales", "ease", 600, 0.85, 1, 8, 1000, 150, 30, 60, 0.25, _quota, 1 / 600),
        *((0, 400), 0, ((200, 1900, 171), (200, 2000, 226), (0, 1, 1))),
    ),
    "event-baseline": Scheme(
        *("fast", "use", "stiff", 0.5, 0.999, 3, 20, 10, 2, 0, 1, 0.5, _rebate, 0.5),
        *((-4, 4), 0, ((10, 11, 1), (-5, 25, 601), (0, 1, 1)), 0.15),
    ),
    "sandbagging": Scheme(
        *("gradual", "sales", "ease", 200, 0.97, 0, 6, 250, 30, 0, 20, 0.3, _quarter, 1 / 200),
        *((0, 120), 60, ((120, 380, 66), (110, 440, 111), (0, 60, 16))),
    ),
}


class Mistakes(NamedTuple):
    """How a log departs from its scheme. Sizes are in sds of the noise, or are ratios."""

    noise_by_round: float = 1.0
    """The last round's sd over the first's."""
    noise_by_agent: float = 0.0
    """The sd of its logarithm. Each agent plans with their own, and so too for the next."""
    cost_by_agent: float = 0.0
    cost: float = 1.0
    degrees: float = np.inf
    """Of Student's t, for the noise."""
    drift: float = 0.0
    persistence: float = 1.0
    signal_shifts: float = 0.0
    type_shifts: float = 0.0
    skew: float = 0.0


def _best(scheme: Scheme, state: list, pays, reads, later, steepness, noise) -> tuple:
    """The best effort, holding and value, by a scan and two closer ones. `later` may be None."""
    kind, estimate, backlog = (x[:, None] for x in state)
    steepness, noise = (np.reshape(x, (-1, 1)) for x in (steepness, noise))
    lowest, highest = np.transpose([scheme.efforts, (0, scheme.most_held)])
    holds = later is not None and scheme.most_held > 0
    counts = np.array([25, 7] if holds else [61, 1])
    centres, reach = np.zeros((len(kind), 2)) + (lowest + highest) / 2, (highest - lowest) / 2
    centres[:, 1] *= holds
    for _ in range(3 + holds):
        steps = [np.linspace(-1, 1, n) if n > 1 else [0.0] for n in counts]
        tried = np.clip(
            centres[:, None] + np.array([*itertools.product(*steps)]) * reach, lowest, highest
        )
        effort, held = tried[..., 0], tried[..., 1]
        mean = kind + effort + backlog - held
        values = (
            steepness * effort**2 / 2 + held**2 / 2000 - pays * scheme.pay(mean, estimate, noise)
        )
        if later is not None:
            following = np.broadcast_arrays(
                kind, estimate + reads * scheme.rate * (mean - estimate), held
            )
            if scheme.called:  # Only the gap matters, so the type's axis can be coarse.
                following = [0 * following[0] + 10, following[1] - kind + 10, held]
            places = [
                (x - a) / (b - a) * (n - 1)
                for x, (a, b, n) in zip(following, scheme.axes, strict=True)
            ]
            values = values + map_coordinates(later, places, order=1, mode="nearest")
        centres = tried[np.arange(len(kind)), values.argmin(axis=1)]
        reach, counts = (
            2 * reach / np.maximum(counts - 1, 1),
            np.minimum(counts, 7 if holds else 13),
        )
    return centres[:, 0], centres[:, 1], values.min(axis=1)


@functools.cache
def _tables(name: str) -> dict[tuple[int, int, int], np.ndarray]:
    """By round, and whether it and the next are called: the discounted value of what follows."""
    scheme, tables = SCHEMES[name], {}
    grid = np.meshgrid(*(np.linspace(*x) for x in scheme.axes), indexing="ij")
    cells = [(b - a) / max(n - 1, 1) for a, b, n in scheme.axes]
    calls, chances = ((0, 1), (1 - scheme.called, scheme.called)) if scheme.called else ((0,), (1,))
    parts = np.array_split(np.reshape(grid, (3, -1)), 1 + grid[0].size // 500, axis=1)
    for t in range(scheme.history + scheme.horizon - 1, scheme.history, -1):
        for now in calls:
            value, pays = 0.0, now or not scheme.called
            for then, chance in zip(calls, chances, strict=True):
                given = pays, 1 - now, tables.get((t, now, then)), scheme.steepness, scheme.noise
                value += chance * np.hstack([_best(scheme, x, *given)[2] for x in parts])
            for before in calls:
                sds = (
                    scheme.drift / cells[0],
                    (1 - before) * scheme.rate * scheme.noise / cells[1],
                    0,
                )
                blurred = gaussian_filter(value.reshape(grid[0].shape), sds, mode="nearest")
                tables[t - 1, before, now] = scheme.discount * blurred
    return tables


def log_of(name: str, agents: int, games: bool, seed: int, **mistaken: float) -> pd.DataFrame:
    """A row for each agent and round, history included. Gamers plan for the scheme as it stands."""
    scheme, off, rng = SCHEMES[name], Mistakes(**mistaken), np.random.default_rng(seed)
    rounds, tables = scheme.history + scheme.horizon, _tables(name) if games else {}
    draws = rng.normal(size=agents)
    gap = scheme.sd * (np.expm1(off.skew * draws) / off.skew if off.skew else draws)
    steepness = scheme.steepness * off.cost * np.exp(off.cost_by_agent * rng.normal(size=agents))
    own_noise = scheme.noise * np.exp(off.noise_by_agent * rng.normal(size=agents))
    called = rng.random((rounds + 1, agents)) < scheme.called
    estimate, backlog, signals = np.full(agents, float(scheme.mean)), np.zeros(agents), []
    for t in range(rounds):
        kind = scheme.mean + gap + off.type_shifts * scheme.noise * rng.normal()
        noise = own_noise * off.noise_by_round ** (t / (rounds - 1) - 0.5)
        effort, held = np.zeros((2, agents))
        for now, then in set(zip(called[t].tolist(), called[t + 1].tolist(), strict=True)):
            who = (called[t] == now) & (called[t + 1] == then)
            state, later = [kind[who], estimate[who], backlog[who]], tables.get((t, now, then))
            given = now or not scheme.called, 1 - now, later, steepness[who], noise[who]
            effort[who], held[who], _ = _best(scheme, state, *given)
        shocks = rng.normal(size=agents)
        if off.degrees < np.inf:
            shocks = rng.standard_t(off.degrees, agents) * np.sqrt(1 - 2 / off.degrees)
        shift = off.signal_shifts * scheme.noise * rng.normal()
        signals.append(kind + effort + backlog - held + noise * shocks + shift)
        estimate, backlog = estimate + ~called[t] * scheme.rate * (signals[-1] - estimate), held
        drift = np.hypot(scheme.drift, off.drift * scheme.noise)
        gap = off.persistence * gap + drift * rng.normal(size=agents)
    round_, agent = np.indices((rounds, agents)).reshape(2, -1)
    log = pd.DataFrame({"agent": agent, "round": round_ + 1, scheme.signal: np.ravel(signals)})
    return log.assign(called=called[:-1].ravel().astype(int)) if scheme.called else log
