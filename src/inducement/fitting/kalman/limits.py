"""How large a scenario's mistakes may be, in the test for gaming."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class MistakeLimits(NamedTuple):
    """Noise has no limit."""

    response: float
    """The factor, either way, by which the mean response to an offset may be off."""
    cost_spread: float
    """The sd of that response among agents, as a share of its mean."""
    kept_variance: float
    """If types revert, drift must keep up this share of their variance in the long run."""
    types_move: bool = True
    """If not, persistence is the scenario's, and no drift is added to a type that has none."""


ANY_SIZE = MistakeLimits(response=np.inf, cost_spread=0.5, kept_variance=0.0)
ORDINARY = MistakeLimits(response=1.5, cost_spread=0.3, kept_variance=0.3)
STEADY_TYPES = ORDINARY._replace(kept_variance=0.0, types_move=False)


class ArmGaps(IntEnum):
    """How arms may differ for reasons of their own. Mistakes of any size include both."""

    NONE = 0
    LEVELS = 1
    LEVELS_AND_TRENDS = 2


class BoundedStart(NamedTuple):
    """Where a search starts, and its bounds."""

    start: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
