"""Progress and other messages, which stay out of standard output."""

import sys

from inducement.report.cells import printable


def say(message: str) -> None:
    """Tell the user something, on standard error."""
    print(printable(message), file=sys.stderr, flush=True)
