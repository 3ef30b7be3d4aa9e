"""Why a one-round play has no answer."""

from enum import Enum, auto
from typing import NamedTuple


class Cause(Enum):
    UNBOUNDED_TEAM_COST = auto()
    NO_TEAM_OPTIMUM = auto()
    UNSEEN_DEVIATION = auto()
    """The agent would leave the team optimum in a way that no signal shows."""
    INDIFFERENT_AGENT = auto()
    """The agent's cost is level in the principal's actions at the team optimum."""
    NOT_A_MINIMUM = auto()
    """The slope makes the team optimum a stationary point of the agent's cost, but no more."""
    NO_CONTRACT_FAMILY = auto()
    UNBOUNDED_OFFSET = auto()
    NO_RESPONSE = auto()
    """The agent's cost has no single minimum under any slope that was tried."""
    SEARCH_UNSETTLED = auto()


class Absence(NamedTuple):
    cause: Cause
    is_proved: bool = True
    """False if what was tried failed, but an answer may still exist."""
    detail: str = ""
    """The message of the error behind it, if there was one."""
