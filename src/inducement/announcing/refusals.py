"""Why a log, or one record, is refused. `report.next.refusals` puts these into words."""

from typing import NamedTuple

import numpy as np

from inducement.announcing.holding import Hold
from inducement.announcing.units import WrongUnits
from inducement.model.game import Game
from inducement.spec.errors import InputError


class SlopeConflict(NamedTuple):
    """A round's actions contradict the past slope that the user gave."""

    shown: np.ndarray
    given: np.ndarray


class UnknownSlope(NamedTuple):
    """The estimates depend on a round's slope, and nothing shows it."""

    rule: str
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


def require_replayable(game: Game, job: str) -> None:
    """Refuse a game in which no record could change any contract."""
    if game.contract_is_affine:
        game.require_types(job, "get the one contract for every round from `solve`")


def require_slopes_apply(game: Game, *slopes: object) -> None:
    """Refuse a past slope, in a game whose records are not read under one."""
    if any(not (slope is None or slope in ("rule", "scenario")) for slope in slopes):
        raise InputError(
            f"a past slope needs a quadratic game, but {game.why_not_quadratic}. For a term that "
            "changed over the log, make it a condition, with a column."
        )
