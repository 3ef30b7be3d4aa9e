"""One round of one agent, as the caller of an `Announcer` gives it."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from inducement.announcing.coming import ByAgent
from inducement.announcing.expected_signals import ExpectedSignals, RecordedRounds
from inducement.announcing.past_slopes import Slope
from inducement.model.quadratic.game import QuadraticGame
from inducement.replay.departures import ROUNDED
from inducement.replay.rounds import implied_offsets
from inducement.spec.checking import require_known
from inducement.spec.errors import InputError

Values = Mapping[str, float | None] | float | None
"""By name, or a bare number where there is one name. None, NaN and a name left out are blank."""


class Observed(NamedTuple):
    """The arguments of `Announcer.observe` that describe the round."""

    signals: Values
    actions: Values
    cost: float | None
    conditions: ByAgent | None
    estimate: Values
    slope: Slope | None


def follows_rule(game: QuadraticGame, record: RecordedRounds) -> bool | None:
    """Whether the actions are those of the announced contract. None if that cannot be told."""
    gaps = abs(implied_offsets(record.slopes, record.signals, record.actions) - record.offsets)
    model = ExpectedSignals(game, record)
    sds = np.concatenate([model.sd(signal) for signal in range(record.signals.shape[1])])
    if (gaps > ROUNDED * abs(record.slopes) @ sds + 1e-4 * abs(record.actions)).any():
        return False
    return None if np.isnan(gaps).any() else True


def require_offsets(game: QuadraticGame, record: RecordedRounds) -> None:
    """Under another slope, the rule's own offset cannot stand in for a blank action."""
    model, seen = (
        ExpectedSignals(game, record),
        np.flatnonzero(~np.isnan(record.signals[0])).tolist(),
    )
    hidden = np.isnan(implied_offsets(record.slopes, record.signals, record.actions))[0]
    if any((model.answers(signal) & hidden).any() for signal in seen):
        raise InputError(
            "the slope is not the rule's, and the signals depend on the contract's offset. Give "
            "the actions too, and every signal that they pay for."
        )


def numbers_in(given: Values, names: Sequence[str], what: str) -> list[float]:
    """In the order of the names, with NaN for a blank."""
    if given is not None and not isinstance(given, Mapping):
        if len(names) != 1:
            raise InputError(f"give a dictionary with the keys {', '.join(names)}.")
        given = {names[0]: given}
    values = given or {}
    require_known("", values, names, what)
    for name, value in values.items():
        if value is not None and (not isinstance(value, Real) or math.isinf(value)):
            raise InputError(f"{name} must be a finite number or None, not {value!r}.")
    return [math.nan if (x := values.get(name)) is None else float(x) for name in names]
