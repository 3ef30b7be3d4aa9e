"""The clock that all agents share: which round a label is, and what any round is called."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from inducement.files.logs.cells import Column, matches, option, pc, shown, to_numpy
from inducement.files.logs.dates import Dates, read_dates
from inducement.files.logs.numbers import read_whole_numbers
from inducement.spec.errors import InputError

# Each named step as a count of the unit that the clock ticks in.
STEPS = {
    "day": ("day", 1),
    "weekday": ("weekday", 1),
    "week": ("day", 7),
    "month": ("month", 1),
    "quarter": ("month", 3),
    "year": ("month", 12),
    "rank": ("rank", 1),
}
_MONDAY = np.datetime64("1970-01-05")
_ONE_DAY, _ONE_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
_YEAR, _MONTH = r"(19|20)\d\d", "(0[1-9]|1[0-2])"
_WHOLE = r"^[-+]?\d{1,15}([.,]0+|([.,\pZ]\d{3})+|\.\d+[eE]\+\d+)?$"
_WORD = r"(?i)^(round|period|wave|session|week|month|year|day|fy|py|[rtpwq])[ _]?"


@dataclass(frozen=True)
class Clock:
    """Round `index` is `origin + step * index` units: numbers, days, weekdays, months or ranks."""

    unit: str
    origin: int = 0
    step: int = 1
    spelling: str = "day"  # The period that a date's label names.
    day: int = 1  # The day of the month, where 31 is always the last.
    labels: tuple[str, ...] = ()  # Those of ranked rounds.

    def label(self, index: int) -> str:
        """What a round is called, even one that is still to come."""
        tick = self.origin + self.step * int(index)
        if self.unit == "number":
            return str(tick)
        if self.unit == "rank":
            known = min(max(tick, 0), len(self.labels) - 1)
            return self.labels[known] + (f" {tick - known:+d}" if tick != known else "")
        if self.unit == "month":
            month = np.datetime64(tick, "M")
            day: Any = min(month + (self.day - 1) * _ONE_DAY, month + _ONE_MONTH - _ONE_DAY)
        elif self.unit == "weekday":
            day = np.busday_offset(_MONDAY, tick)
        else:
            day = _MONDAY + tick * _ONE_DAY
        if self.spelling == "quarter":
            return f"{day.astype('M8[Y]')}Q{day.astype('M8[M]').astype(int) % 12 // 3 + 1}"
        if self.spelling == "week":
            weekday = (day - _MONDAY).astype(int) % 7
            thursday = day + (3 - weekday) * _ONE_DAY  # It decides the week's year.
            year = thursday.astype("M8[Y]")
            return f"{year}-W{(thursday - year).astype(int) // 7 + 1:02d}"
        return str(day.astype("M8[M]") if self.spelling == "month" else day)

    def __str__(self) -> str:
        if self.unit == "rank":
            return "one for each distinct label, in order"
        if self.unit == "number":
            return f"numbered {self.label(0)}, {self.label(1)}, ..."
        unit = f"{self.step} {self.unit}s" if self.step > 1 else self.unit
        return f"one every {unit} from {self.label(0)}"


def read_rounds(
    column: Column, step: int | str | None, date_format: str | None
) -> tuple[Clock, np.ndarray]:
    """The clock of a column of distinct labels, and each label's round index on it."""
    text = _opening_years(pc.replace_substring_regex(column.cells, _WORD + r"(\d)", r"\2"))
    whole = matches(text, _WHOLE)
    if date_format is None and whole.mean() >= 0.5:
        if not whole.all():
            raise column.fault(
                int(whole.argmin()), "is not a whole number as other rounds are. Mend it."
            )
        date_format = None if isinstance(step, int) else _packed_format(column, text)
        column = replace(column, cells=pa.chunked_array([text]))
        if date_format is None:
            return _number_clock(column, read_whole_numbers(column), step)
    return _date_clock(column, read_dates(column, date_format), step)


def _opening_years(text: pa.Array) -> pa.Array:
    """School and financial years, such as 2014-15, go by the year in which they open."""
    if len(text) > 1 and matches(text, f"^{_YEAR}[-/–](19|20)?\\d\\d$").all():
        opening = pc.utf8_slice_codeunits(text, 0, 4)
        closing = to_numpy(pc.utf8_slice_codeunits(text, -2), np.int64)
        if np.all((to_numpy(opening, np.int64) + 1) % 100 == closing):
            return opening
    return text


def _packed_format(column: Column, text: pa.Array) -> str | None:
    """The format of numbers that are really dates, such as 202412 and 20241231."""

    def all_are(pattern: str) -> bool:
        return bool(matches(text, f"^{_YEAR}{pattern}$").all())

    if all_are(_MONTH + "[0-3][0-9]"):
        return "%Y%m%d"
    several_years = len(pc.utf8_slice_codeunits(text, 0, 4).unique()) > 1
    if all_are(_MONTH) and not (several_years and all_are("0[1-4]")):
        return "%Y%m"
    if several_years and (all_are("[1-4]") or all_are("(0[1-9]|[1-4][0-9]|5[0-3])")):
        raise column.fault(
            0,
            f"may be a year and a part of it. Give {option('date_format', '%Y%q')} for quarters, "
            "'%Y%m' for months or '%G%V' for weeks, or --round-step 1 for plain numbers.",
        )
    return None


def _number_clock(
    column: Column, numbers: np.ndarray, step: int | str | None
) -> tuple[Clock, np.ndarray]:
    if step == "rank":
        return _ranked(column, numbers)
    if isinstance(step, str):
        raise column.fault(
            0, f"is a number, so a round cannot be a {step}. Give a number as the step."
        )
    gaps = np.diff(np.unique(numbers))
    if step is None and ((len(gaps) > 1 and gaps.min() > 1) or gaps.sum() > 100 * len(numbers)):
        common = int(np.gcd.reduce(gaps))
        steps = f"{common} if that is one round, or 1" if common > 1 else "1"
        advice = f"{steps} if the numbers between are rounds with no records"
        raise _unclear_step(column, numbers, advice)
    return _on_grid(column, numbers, Clock("number", int(numbers.min()), step or 1))


def _date_clock(column: Column, dates: Dates, step: int | str | None) -> tuple[Clock, np.ndarray]:
    days = dates.days
    if step == "rank":
        return _ranked(column, dates.instants)
    if step is None and dates.period == "day" and not np.ptp(days):
        return _ranked(column, days)  # One date gives no clue to the next.
    months = days.astype("M8[M]")
    ticks = {
        "day": (days - _MONDAY).astype(int),
        "weekday": np.busday_count(_MONDAY, days),
        "month": months.astype(int),
    }
    last = (days + _ONE_DAY).astype("M8[M]") != months
    day = 31 if last.all() else int((days - months).astype(int).max()) + 1
    if isinstance(step, int):
        unit, count = "day", step
    else:
        unit, count = STEPS[step] if step else _natural_step(column, dates, ticks)
    if unit == "weekday" and not np.is_busday(days).all():
        raise column.fault(int(np.is_busday(days).argmin()), "is on a weekend. Use the step 'day'.")
    tick, spelling = ticks[unit], dates.period
    if isinstance(step, str) and np.ptp(tick % count):
        # Scattered dates go to the calendar week, quarter or year that holds them.
        tick, day = tick - tick % count, 1
        spelling = step if step in ("week", "quarter") else "month"
    elif unit == "month" and (~last & ((days - months).astype(int) + 1 != day)).any():
        spelling = "month"
    return _on_grid(column, tick, Clock(unit, int(tick.min()), count, spelling, day))


def _natural_step(column: Column, dates: Dates, ticks: dict[str, np.ndarray]) -> tuple[str, int]:
    """The calendar's step between the dates, if they plainly keep to one."""
    days, months = np.diff(np.unique(ticks["day"])), np.diff(np.unique(ticks["month"]))
    if len(days) < 2 and dates.period != "day":
        return STEPS[dates.period]  # One gap is too little to overrule the period that is named.
    every_days, every_months = int(np.gcd.reduce(days)), int(np.gcd.reduce(months))
    one_a_month = len(days) == len(months) and days.min() >= 25
    same_day = not np.ptp(dates.days - dates.days.astype("M8[M]"))
    if every_days % 7 == 0 and days.min() <= 28 and not (one_a_month and same_day):
        if every_days in days and (len(days) > 1 or every_days == 7):
            return "day", every_days
    elif one_a_month:
        if every_months % 12 == 0 and (months.min() == 12 or len(months) == 1):
            return STEPS["year"]
        if every_months in months and every_months in (1, 3, 6):
            return "month", every_months
    elif np.mean(days == 1) >= 0.5:
        weekends = np.ptp(ticks["day"] // 7)
        return STEPS["weekday" if weekends and np.is_busday(dates.days).all() else "day"]
    advice = "day, week, month, quarter, year or a number of days"
    raise _unclear_step(column, dates.days, advice)


def _unclear_step(column: Column, values: np.ndarray, advice: str) -> InputError:
    order = np.argsort(values)
    widest = np.diff(values[order]).argmax()
    return column.fault(
        order[widest + 1],
        f"comes next after {shown(column.cells[order[widest]].as_py())}, so the length of a round "
        f"is unclear. Give --round-step (round_step= in Python): {advice}. Or give rank to make "
        "each distinct value the next round.",
    )


def _on_grid(column: Column, ticks: np.ndarray, clock: Clock) -> tuple[Clock, np.ndarray]:
    indices, remainders = np.divmod(ticks - clock.origin, clock.step)
    if remainders.any():
        raise column.fault(
            int(remainders.argmax()), f"falls between rounds ({clock}). Mend it or the step."
        )
    if indices.max() >= 2**31:
        raise column.fault(int(indices.argmax()), "is billions of rounds on. Give a longer step.")
    return clock, indices


def _ranked(column: Column, values: np.ndarray) -> tuple[Clock, np.ndarray]:
    _, firsts, indices = np.unique(values, return_index=True, return_inverse=True)
    labels = column.cells.to_pylist()
    return Clock("rank", labels=tuple(labels[first] for first in firsts)), indices
