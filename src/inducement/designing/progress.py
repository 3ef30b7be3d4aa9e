"""What a design is doing, for whoever wants to show it."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias


class DesignProgress(NamedTuple):
    activity: Literal[
        "evaluating",
        "planning",
        "trying",
        "adding an offer",
        "tuning",
        "searching",
        "searching again",
        "stepping",
        "stressing",
    ]
    rule: str = ""
    """The rule that is being evaluated or planned, or from which a second search starts."""
    steps: int = 0
    cost: float = 0.0
    """The principal's cost after that many steps."""


Listener: TypeAlias = Callable[[DesignProgress], None]
