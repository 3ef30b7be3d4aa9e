"""Whether a recommendation still beats today's rule if the scenario's numbers are wrong."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from inducement.designing.brief import Brief
from inducement.designing.candidates import Candidate
from inducement.designing.progress import DesignProgress, Listener
from inducement.designing.scoring import ROUGH, score
from inducement.numerics.machine import cores, in_threads
from inducement.spec.documents import value_at
from inducement.spec.errors import InducementError
from inducement.spec.uses import CIRCUMSTANCES, parameters_in
from inducement.strategies.forward_looking import ForwardLooking

PATIENCE = "the agents' discount"
"""No user's name has a space."""

MANY = 0.25

_MOST_NUMBERS = 16
_MOST_THREADS = 2
"""A grid's tables may take a few GB in each."""
_NUMBERS = {
    "types": ("mean", "sd", "drift_sd", "trend"),
    "signals": ("noise_sd",),
    "conditions": ("chance", "sd"),
}


class StressPoint(NamedTuple):
    """Both rules at one value of a number."""

    value: float
    saving: float
    """Today's cost less the recommendation's. NaN if neither has one."""
    quit_share: float | None
    """Under the recommendation."""


class Stress(NamedTuple):
    """One number, moved each way while the others stay."""

    name: str
    today: float
    ends: tuple[StressPoint, StressPoint]
    crossings: tuple[float | None, ...]
    """On each side, about where the recommendation stops being cheaper, if it does by that end."""
    exits: tuple[float | None, ...]
    """Likewise, where `MANY` agents would rather quit. Only where costs take them all to stay."""


def stresses(brief: Brief, today: Candidate, chosen: Candidate, listen: Listener) -> list[Stress]:
    """Each number from half to twice its value, and the discount from 0 to 1."""
    is_exact = today.score.method == chosen.score.method == "exact"
    stated, accuracy = brief.as_stated(), chosen.accuracy if is_exact else ROUGH
    saving = today.stated.principal_cost - chosen.stated.principal_cost

    @functools.cache
    def trial(name: str, value: float) -> StressPoint:
        own, moved = (
            (_at_discount(stated, value), {}) if name == PATIENCE else (stated, {name: value})
        )
        try:
            before, after = (
                score(own, each.rule, {**each.settings, **moved}, accuracy)
                for each in (today, chosen)
            )
        except InducementError:
            return StressPoint(value, math.nan, None)
        return StressPoint(value, before.principal_cost - after.principal_cost, after.quit_share)

    is_unpriced = not brief.case.game.prices_leaving
    patience = max(0.0 if x.is_myopic else float(x.patience()) for x in brief.strategies.values())

    def stress(number: tuple[str, float, float, float]) -> Stress:
        name, value, *ends = number
        listen(DesignProgress("stressing", name))
        low, high = (trial(name, each) for each in ends)
        centre = StressPoint(value, saving, chosen.stated.quit_share)
        if name == PATIENCE and len(brief.names) > 1:  # A mix's figures are not one discount's.
            centre = trial(name, value)
        moved, steps = functools.partial(trial, name), 10 if is_exact else 1
        crossings, exits = (
            tuple(_crossing(moved, room, centre, end, steps) for end in (low, high))
            for room in (lambda x: x.saving, lambda x: MANY - is_unpriced * (x.quit_share or 0.0))
        )
        return Stress(name, value, (low, high), crossings, exits)

    numbers = [(PATIENCE, patience, 0.0, 1.0), *_numbers(brief, chosen)]
    return list(in_threads(stress, numbers, 1 if is_exact else min(cores(), _MOST_THREADS)))


def _at_discount(brief: Brief, discount: float) -> Brief:
    case = dataclasses.replace(brief.case, strategies={PATIENCE: ForwardLooking(discount=discount)})
    return dataclasses.replace(brief, case=case, names=(PATIENCE,), shares=None)


def _numbers(brief: Brief, chosen: Candidate) -> list[tuple[str, float, float, float]]:
    """Each number of the world that the design took as known, with the ends to try."""
    if (scenario := brief.case.scenario) is None:
        return []
    document, found = scenario.document, []
    for name in _names(document):
        value = value_at(document, name)
        if (
            isinstance(value, int | float)
            and value
            and name not in {*brief.uncertain, *chosen.settings}
        ):
            low, high = sorted((value / 2, 2.0 * value))
            found.append((name, value, low, min(high, 1.0) if name.endswith(".chance") else high))
    return found[:_MOST_NUMBERS]


def _names(document: dict) -> Iterator[str]:
    world = parameters_in(document, *CIRCUMSTANCES, "principal.cost", "agent.cost", "stocks")
    world -= parameters_in(document, "horizon", "history", "agent.strategies")
    yield from (name for name in document.get("parameters", ()) if name in world)
    yield "agent.risk_aversion"
    if "outside_cost" in document["principal"]:  # Otherwise they change no cost.
        yield from ("agent.outside_cost", "principal.outside_cost")
    for table, keys in _NUMBERS.items():
        yield from (f"{table}.{name}.{key}" for name in document.get(table, ()) for key in keys)


def _crossing(
    trial: Callable[[float], StressPoint],
    room: Callable[[StressPoint], float],
    good: StressPoint,
    bad: StressPoint,
    steps: int,
) -> float | None:
    """Where the room runs out: by halving, then along a straight line."""
    if not room(good) > 0 >= room(bad):
        return None
    for _ in range(steps):
        middle = trial((good.value + bad.value) / 2)
        good, bad = (middle, bad) if room(middle) > 0 else (good, middle)
    drop = room(good) - room(bad)
    share = room(good) / drop if math.isfinite(drop) else 0.5
    return good.value + share * (bad.value - good.value)
