"""A design's progress, as lines of text."""

import time
from collections.abc import Callable

from inducement.designing.progress import DesignProgress, Listener
from inducement.report.numbers import format_number

_SECONDS_BETWEEN_STEPS = 3
_LINES = {
    "evaluating": "Evaluating {rule}.",
    "planning": "Searching for a plan with {rule}.",
    "adding an offer": "Searching for a menu of {steps} offers.",
    "tuning": "Tuning the simple rules.",
    "searching": "Searching for the best linear rule.",
    "searching again": "Searching again, from {rule}.",
}


def in_lines(say: Callable[[str], None]) -> Listener:
    """A listener that passes a line to `say` for each activity, and for a step now and then."""
    due, audits = 0.0, 0

    def listen(progress: DesignProgress) -> None:
        nonlocal due, audits
        audits = audits + 1 if progress.activity == "trying" else 0
        if progress.activity in _LINES:
            say(_LINES[progress.activity].format(**progress._asdict()))
        elif time.monotonic() < due:
            return
        elif progress.activity == "stressing":
            say(f"Moving {progress.rule}.")
        elif audits:
            say(f"  audit {audits:,} of {progress.rule}")
        else:
            say(f"  step {progress.steps:,}: cost {format_number(progress.cost, 6)}")
        due = time.monotonic() + _SECONDS_BETWEEN_STEPS

    return listen
