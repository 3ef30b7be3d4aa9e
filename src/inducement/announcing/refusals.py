"""Why a log, or one record, is refused. `report.next.refusals` puts these into words."""

from typing import NamedTuple

import numpy as np

from inducement.announcing.holding import Hold
from inducement.announcing.units import WrongUnits


class SlopeConflict(NamedTuple):
    """A round's actions contradict the past slope that the user gave."""

    shown: np.ndarray
    given: np.ndarray


class UnknownSlope(NamedTuple):
    """The estimates depend on a round's slope, and nothing shows it."""

    has_actions: bool
    scenario_slope: np.ndarray


class RefusedError(Exception):
    """Carries the figures behind a refusal, which the entry points turn into an `InputError`."""

    def __init__(
        self,
        place: str,
        cause: WrongUnits | SlopeConflict | UnknownSlope | Hold,
        round_label: str | None = None,
    ) -> None:
        super().__init__(place, cause, round_label)
        self.place, self.cause, self.round_label = place, cause, round_label
