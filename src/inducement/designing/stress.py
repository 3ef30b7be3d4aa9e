"""Whether a recommendation still beats today's rule if the scenario's numbers are wrong."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from inducement.cases.guesses import ROUGH, Guess, crossing, discounts_of, guesses_in
from inducement.designing.brief import Brief
from inducement.designing.candidates import Candidate
from inducement.designing.progress import DesignProgress, Listener
from inducement.designing.scoring import score
from inducement.numerics.machine import cores, in_threads
from inducement.spec.documents import Document
from inducement.spec.errors import InducementError
from inducement.spec.payoffs import SIDES, TWINS
from inducement.strategies.forward_looking import Colluding, ForwardLooking

PATIENCE = "the agents' discount"
"""No user's name has a space."""

MANY = 0.25

_MOST_NUMBERS = 16
_MOST_THREADS = 2
"""A grid's tables may take a few GB in each."""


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

    def stress(guess: Guess) -> Stress:
        name, value, *ends = guess
        listen(DesignProgress("stressing", name))
        low, high = (trial(name, each) for each in ends)
        centre = StressPoint(value, saving, chosen.stated.quit_share)
        if name == PATIENCE and len(brief.names) > 1:  # A mix's figures are not one discount's.
            centre = trial(name, value)

        def limits(room: Callable[[StressPoint], float]) -> tuple[float | None, ...]:
            def room_at(x: float) -> float:
                return room(centre if x == value else trial(name, x))

            return tuple(crossing(room_at, value, end, 10 if is_exact else 1) for end in ends)

        exits = limits(lambda x: MANY - is_unpriced * (x.quit_share or 0.0))
        return Stress(name, value, (low, high), limits(lambda x: x.saving), exits)

    patience = Guess(PATIENCE, max(discounts_of(brief.strategies.values())), 0.0, 1.0)
    numbers = [patience, *_guesses(brief, chosen)]
    return list(in_threads(stress, numbers, 1 if is_exact else min(cores(), _MOST_THREADS)))


def _at_discount(brief: Brief, discount: float) -> Brief:
    kind = Colluding if all(each.colludes for each in brief.strategies.values()) else ForwardLooking
    case = dataclasses.replace(brief.case, strategies={PATIENCE: kind(discount=discount)})
    return dataclasses.replace(brief, case=case, names=(PATIENCE,), shares=None)


def _guesses(brief: Brief, chosen: Candidate) -> list[Guess]:
    """The numbers of the world that the design took as known."""
    if (scenario := brief.case.scenario) is None:
        return []
    moved = {*brief.uncertain, *chosen.settings}
    found = (_as_written(scenario.written, x) for x in guesses_in(scenario.document, moved))
    return [each for each in found if each.name not in moved][:_MOST_NUMBERS]


def _as_written(written: Document, guess: Guess) -> Guess:
    """An outside cost as a payoff, if the scenario states it so."""
    side, _, key = guess.name.partition(".")
    if side not in SIDES or TWINS.get(key) not in written[side]:
        return guess
    return Guess(f"{side}.{TWINS[key]}", -guess.value, -guess.high, -guess.low)
