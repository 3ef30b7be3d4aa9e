"""Progress and other messages, which stay out of standard output."""

import sys
from time import monotonic

from inducement.report.cells import printable

SECONDS_BETWEEN_LINES = 5


def say(message: str) -> None:
    """Tell the user something, on standard error."""
    print(printable(message), file=sys.stderr, flush=True)


class OccasionalLines:
    """Passes on a line of progress every few seconds, so that quick work says nothing."""

    def __init__(self) -> None:
        self._spoke_at = monotonic()

    def __call__(self, line: str) -> None:
        if monotonic() > self._spoke_at + SECONDS_BETWEEN_LINES:
            self._spoke_at = monotonic()
            say(line)
