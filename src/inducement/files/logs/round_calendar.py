"""The calendar that all agents share: how long a round is, and what any round is called."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from inducement.files.logs.cells import SourceColumn, shown
from inducement.files.logs.months import MONTHS
from inducement.files.logs.times import ONE_DAY
from inducement.spec.errors import InputError, suggest

# Each named step as a count of the unit that the calendar counts in.
STEPS = {
    "hour": ("minute", 60),
    "day": ("day", 1),
    "weekday": ("weekday", 1),
    "week": ("day", 7),
    "month": ("month", 1),
    "quarter": ("month", 3),
    "half": ("month", 6),
    "year": ("month", 12),
    "rank": ("rank", 1),
}
MONDAY = np.datetime64("1970-01-05")
_ONE_MONTH = np.timedelta64(1, "M")
_MINUTES = r"([1-9]\d{0,3})min"
WEEKS_A_YEAR = 52  # In Stata's calendar, whose last week takes in the spare days.


@dataclass(frozen=True)
class RoundCalendar:
    """Round `index` is `origin + step * index` units.

    A unit is a number, minute, day, weekday, month or rank; a "numbered week", of which every
    year has 52; or a "named month", which has no year.
    """

    unit: str
    origin: int = 0
    step: int = 1
    spelling: str = "day"  # The period that a date's label names.
    day: int = 1  # The day of the month, where 31 is always the last.
    labels: tuple[str, ...] = ()  # Those of ranked rounds.
    zone: ZoneInfo | None = None  # That of minutes, where it is known.
    partial: tuple[int, ...] = ()  # The first or last round, if the dates cover only part of it.

    def label(self, index: int) -> str:
        """What a round is called, even one that is still to come."""
        tick = self.origin + self.step * int(index)
        if self.unit == "number":
            return str(tick)
        if self.unit == "rank":
            known = min(max(tick, 0), len(self.labels) - 1)
            return self.labels[known] + (f" {tick - known:+d}" if tick != known else "")
        if self.unit == "numbered week":
            return f"{tick // WEEKS_A_YEAR}w{tick % WEEKS_A_YEAR + 1}"
        if self.unit == "named month":
            return MONTHS[tick % 12].title()
        if self.unit == "minute" and self.zone:
            moment = datetime.fromtimestamp(60 * tick, UTC).astimezone(self.zone)
            return moment.isoformat(timespec="minutes")
        if self.unit == "minute":
            return str(np.datetime64(tick, "m"))
        if self.unit == "month":
            month = np.datetime64(tick, "M")
            day: Any = min(month + (self.day - 1) * ONE_DAY, month + _ONE_MONTH - ONE_DAY)
        elif self.unit == "weekday":
            day = np.busday_offset(MONDAY, tick)
        else:
            day = MONDAY + tick * ONE_DAY
        if self.spelling in ("quarter", "half"):
            part = day.astype("M8[M]").astype(int) % 12 // STEPS[self.spelling][1] + 1
            return f"{day.astype('M8[Y]')}{self.spelling[0].upper()}{part}"
        if self.spelling == "year":
            return str(day.astype("M8[Y]"))
        if self.spelling == "week":
            weekday = (day - MONDAY).astype(int) % 7
            thursday = day + (3 - weekday) * ONE_DAY  # It decides the week's year.
            year = thursday.astype("M8[Y]")
            return f"{year}-W{(thursday - year).astype(int) // 7 + 1:02d}"
        return str(day.astype("M8[M]") if self.spelling == "month" else day)

    def __str__(self) -> str:
        if self.unit == "rank":
            return "one for each distinct label, in order"
        if self.unit == "number":
            return f"numbered {self.label(0)}, {self.label(1)}, ..."
        unit = self.unit.split()[-1]
        unit = f"{self.step} {unit}s" if self.step > 1 else unit
        return f"one every {unit} from {self.label(0)}"


def checked_step(step: int | str | None) -> int | str | None:
    if step is None or step in STEPS or re.fullmatch(_MINUTES, str(step)):
        return step
    if str(step).isdecimal() and 0 < int(step) < 10**15:
        return int(step)
    raise InputError(
        f"the round step {shown(step)} is neither a positive whole number nor a known name. "
        + suggest(str(step), [*STEPS, "30min"])
    )


def unclear_step(column: SourceColumn, values: np.ndarray, advice: str) -> InputError:
    """An error that shows the widest gap between rounds, and asks for the step."""
    order = np.argsort(values)
    widest = np.diff(values[order]).argmax()
    return column.fault(
        order[widest + 1],
        f"comes next after {shown(column.cells[order[widest]].as_py())}, so the length of a round "
        f"is unclear. Give --round-step (round_step= in Python): {advice}. Or give rank to make "
        "each distinct value the next round.",
    )


def on_grid(
    column: SourceColumn, ticks: np.ndarray, calendar: RoundCalendar
) -> tuple[RoundCalendar, np.ndarray]:
    """The calendar, and the round of each tick, which must fall on one."""
    indices, remainders = np.divmod(ticks - calendar.origin, calendar.step)
    if remainders.any():
        raise column.fault(
            int(remainders.argmax()), f"falls between rounds ({calendar}). Mend it or the step."
        )
    if indices.max() >= 2**31:
        raise column.fault(int(indices.argmax()), "is billions of rounds on. Give a longer step.")
    return calendar, indices


def ranked(column: SourceColumn, values: np.ndarray) -> tuple[RoundCalendar, np.ndarray]:
    """A calendar with a round for each distinct value, and the round of each."""
    _, firsts, indices = np.unique(values, return_index=True, return_inverse=True)
    labels = column.cells.to_pylist()
    return RoundCalendar("rank", labels=tuple(labels[first] for first in firsts)), indices


def numbered_weeks(
    column: SourceColumn, years: np.ndarray, weeks: np.ndarray
) -> tuple[RoundCalendar, np.ndarray]:
    """A calendar of years with 52 weeks, counted from 0, and the round of each week."""
    ticks = WEEKS_A_YEAR * years + weeks
    return on_grid(column, ticks, RoundCalendar("numbered week", int(ticks.min())))
