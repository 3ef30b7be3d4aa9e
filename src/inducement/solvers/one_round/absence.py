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
    RISK_MOVES_RESPONSE = auto()
    """The slope would reach the team optimum, if the agent were neutral to risk."""
    INFINITE_RISK = auto()
    UNBOUNDED_PAY = auto()
    """The principal's cost has no floor, even among contracts that the agent accepts."""
    BURDEN_TOO_HIGH = auto()
    """`amount` is the least mean burden found, which is above the agent's outside cost."""
    TOO_FEW_STAY = auto()
    """`amount` is the largest share of types that was found to stay."""
    BETTER_WITHOUT = auto()
    """No contract found beats the principal's mean outside cost, which is `amount`."""
    NO_ACCEPTED_CONTRACT = auto()
    ONLY_BY_TYPE = auto()
    """Only the outside cost bounds the cost, and it would take pay that is fitted to each type."""


class Absence(NamedTuple):
    cause: Cause
    is_proved: bool = True
    """False if what was tried failed, but an answer may still exist."""
    detail: str = ""
    """The message of the error behind it, if there was one."""
    amount: float = 0.0
