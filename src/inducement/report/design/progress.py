"""A design's progress, as lines of text."""

import math
import time
from collections.abc import Callable

from inducement.designing.progress import DesignProgress, Listener
from inducement.report.numbers import format_number

_SECONDS_BETWEEN_STEPS = 2
_LINES = {
    "evaluating": "Evaluating {rule}, which is not linear.",
    "tuning": "Tuning the simple rules.",
    "searching": "Searching for the best linear rule.",
    "searching again": "Searching again, from {rule}.",
}


def in_lines(say: Callable[[str], None]) -> Listener:
    """A listener that passes a line to `say` for each activity, and for a step now and then."""
    due = -math.inf

    def listen(progress: DesignProgress) -> None:
        nonlocal due
        if progress.activity != "stepping":
            say(_LINES[progress.activity].format(rule=progress.rule))
        elif time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_STEPS
            say(f"  step {progress.steps:,}: cost {format_number(progress.cost, 6)}")

    return listen
