"""The numbers of a scenario that describe the world, and so may be wrong, with ranges to try."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from inducement.model.protocol import Strategy
from inducement.simulate.simulation import Sampling
from inducement.solvers.interface import Accuracy
from inducement.spec import limits
from inducement.spec.documents import Document, value_at
from inducement.spec.uses import CIRCUMSTANCES, parameters_in

ROUGH = Accuracy(sampling=Sampling(runs=4096), tolerance=limits.TOLERANCES[1])
"""For work that takes many audits."""

_NUMBERS = {
    "types": ("mean", "sd", "drift_sd", "common_drift_sd", "trend"),
    "signals": ("noise_sd", "common_sd"),
    "conditions": ("chance", "sd"),
}


class Guess(NamedTuple):
    """A number, by the name that `--set` takes, and the ends of a plausible range for it."""

    name: str
    value: float
    low: float
    high: float


def guesses_in(document: Document, known: Collection[str] = ()) -> list[Guess]:
    """Each plain number but zeros and the `known` ones, from half to twice its value."""
    found = []
    for name in _names(document):
        value = value_at(document, name)
        if isinstance(value, int | float) and value and name not in known:
            low, high = sorted((value / 2, 2.0 * value))
            high = min(high, 1.0) if name.endswith(".chance") else high
            found.append(Guess(name, value, low, high))
    return found


def _names(document: Document) -> Iterator[str]:
    world = parameters_in(document, *CIRCUMSTANCES, "principal.cost", "agent.cost", "stocks")
    world -= parameters_in(document, "horizon", "history", "peers", "agent.strategies")
    yield from (name for name in document.get("parameters", ()) if name in world)
    yield "agent.risk_aversion"
    if "outside_cost" in document["principal"]:  # Otherwise they change no cost.
        yield from ("agent.outside_cost", "principal.outside_cost")
    for table, keys in _NUMBERS.items():
        yield from (f"{table}.{name}.{key}" for name in document.get(table, ()) for key in keys)


def discounts_of(strategies: Iterable[Strategy]) -> list[float]:
    """How far each strategy looks ahead."""
    return [0.0 if each.is_myopic else float(each.patience()) for each in strategies]


def crossing(room: Callable[[float], float], good: float, bad: float, steps: int) -> float | None:
    """Where `room` falls to zero, by halving and then along a straight line; None if it does not.

    It asks for some values twice, so `room` should remember its answers.
    """
    if not room(good) > 0 >= room(bad):
        return None
    for _ in range(steps):
        middle = (good + bad) / 2
        good, bad = (middle, bad) if room(middle) > 0 else (good, middle)
    drop = room(good) - room(bad)
    return good + (room(good) / drop if math.isfinite(drop) else 0.5) * (bad - good)
