"""How far a sweep has got, and the time left, on standard error."""

import sys
from collections.abc import Iterable
from datetime import timedelta
from time import monotonic
from typing import Any, Self

from inducement.files.sweeps import Span
from inducement.report.messages import SECONDS_BETWEEN_LINES, say
from inducement.sweeping.grid import SweepGrid

_POINTS_AT_ONCE = 2**16


class Progress:
    """A bar in a terminal. In a log or a notebook, a line now and then."""

    def __init__(self, grid: SweepGrid, left: Iterable[Span], shown: bool) -> None:
        self._grid, self._shown, self._bar = grid, shown, None
        self._points, self._effort_left = grid.size, 0.0
        for start, stop in left:
            self._points -= stop - start
            for first in range(start, stop, _POINTS_AT_ONCE):
                self._effort_left += grid.efforts(first, min(first + _POINTS_AT_ONCE, stop)).sum()
        self._began = self._spoke_at = monotonic()
        self._since: tuple[float, float] | None = None
        self._has_spoken = False

    def __enter__(self) -> Self:
        if self._shown and 0 < self._points < self._grid.size:
            say(f"Resuming: {self._points:,} of {self._grid.size:,} points are already done.")
        if self._shown and sys.stderr.isatty():
            self._bar = _bar(self._grid.size, self._points, self._text("starting"))
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def advance(self, span: Span) -> None:
        now = monotonic()
        self._points += span.stop - span.start
        self._effort_left -= self._grid.efforts(*span).sum()
        # The first task includes compiling, so the pace is measured from its end.
        self._since = self._since or (now, self._effort_left)
        seconds, effort = now - self._since[0], self._since[1] - self._effort_left
        is_over = self._points == self._grid.size
        if is_over:
            text = self._text(f"done in {_duration(now - self._began)}")
        elif seconds < 0.5:
            text = self._text("estimating the time left")
        else:
            text = self._text(f"{_duration(self._effort_left * seconds / effort)} left")
        # Lines thin out as a sweep goes on, so that a long one does not flood its log.
        pause = max(SECONDS_BETWEEN_LINES, min((now - self._began) / 10, 600))
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self._points, description=text)
        elif self._shown and (now > self._spoke_at + pause or (is_over and self._has_spoken)):
            self._spoke_at, self._has_spoken = now, True
            say(text)

    def _text(self, timing: str) -> str:
        return f"{self._points:,} of {self._grid.size:,} points, {timing}"


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _bar(total: int, done: int, text: str) -> Any:
    from rich import console, progress

    columns = progress.SpinnerColumn(), progress.BarColumn(), "{task.description}"
    bar = progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    )
    bar.add_task(text, total=total, completed=done)
    bar.start()
    return bar
