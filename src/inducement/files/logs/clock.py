"""The clock that all agents share: which round a label is, and what any round is called."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from inducement.files.logs.cells import (
    SourceColumn,
    from_texts,
    matches,
    option,
    pc,
    shown,
    to_numpy,
)
from inducement.files.logs.dates import MONTHS, Dates, read_dates
from inducement.files.logs.numbers import read_whole_numbers
from inducement.spec.errors import InputError, suggest

# Each named step as a count of the unit that the clock ticks in.
STEPS = {
    "hour": ("minute", 60),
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
ROUND_WORD = r"(round|period|wave|session|week|month|year|day|fy|py|cy|yr|[rtpwqmxyf])[ _]?"
_MINUTES = r"([1-9]\d{0,3})min"
_WEEKS_A_YEAR = 52  # In Stata's calendar, whose last week takes in the spare days.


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
            return f"{tick // _WEEKS_A_YEAR}w{tick % _WEEKS_A_YEAR + 1}"
        if self.unit == "named month":
            return MONTHS[tick % 12].title()
        if self.unit == "minute" and self.zone:
            moment = datetime.fromtimestamp(60 * tick, UTC).astimezone(self.zone)
            return moment.isoformat(timespec="minutes")
        if self.unit == "minute":
            return str(np.datetime64(tick, "m"))
        if self.unit == "month":
            month = np.datetime64(tick, "M")
            day: Any = min(month + (self.day - 1) * _ONE_DAY, month + _ONE_MONTH - _ONE_DAY)
        elif self.unit == "weekday":
            day = np.busday_offset(_MONDAY, tick)
        else:
            day = _MONDAY + tick * _ONE_DAY
        if self.spelling == "quarter":
            return f"{day.astype('M8[Y]')}Q{day.astype('M8[M]').astype(int) % 12 // 3 + 1}"
        if self.spelling == "year":
            return str(day.astype("M8[Y]"))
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


def read_rounds(
    column: SourceColumn, step: int | str | None, date_format: str | None, zone: ZoneInfo | None
) -> tuple[RoundCalendar, np.ndarray]:
    """The calendar of a column of distinct labels, and each label's round index on it."""
    if date_format in ("%s", "excel"):
        column, date_format = _counts_as_dates(column, date_format), None
    if step in (None, "week") and matches(column.cells, r"^\d{4}w(0?[1-9]|[1-4]\d|5[0-2])$").all():
        years, weeks = np.array([text.split("w") for text in column.cells.to_pylist()], int).T
        return _numbered_weeks(column, years, weeks - 1)
    text = _opening_years(
        pc.replace_substring_regex(column.cells, rf"(?i)^{ROUND_WORD}(\d)", r"\2")
    )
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
    return _date_clock(column, read_dates(column, date_format, zone), step)


def _counts_as_dates(column: SourceColumn, date_format: str) -> SourceColumn:
    """Unix counts seconds from 1970 in UTC, and spreadsheets count days from the end of 1899."""
    counts = read_whole_numbers(replace(column, cells=pa.chunked_array([column.cells])))
    if date_format == "excel":
        dates = np.datetime_as_string(np.datetime64("1899-12-30") + counts * _ONE_DAY)
    else:
        dates = np.datetime_as_string(counts.astype("M8[s]"), timezone="UTC")
    return replace(column, cells=from_texts(dates.tolist()))


def _numbered_weeks(
    column: SourceColumn, years: np.ndarray, weeks: np.ndarray
) -> tuple[RoundCalendar, np.ndarray]:
    ticks = _WEEKS_A_YEAR * years + weeks
    return on_grid(column, ticks, RoundCalendar("numbered week", int(ticks.min())))


def _opening_years(text: pa.Array) -> pa.Array:
    """School and financial years, such as 2014-15, go by the year in which they open."""
    if len(text) > 1 and matches(text, f"^{_YEAR}[-/–](19|20)?\\d\\d$").all():
        opening = pc.utf8_slice_codeunits(text, 0, 4)
        closing = to_numpy(pc.utf8_slice_codeunits(text, -2), np.int64)
        if np.all((to_numpy(opening, np.int64) + 1) % 100 == closing):
            return opening
    return text


def _packed_format(column: SourceColumn, text: pa.Array) -> str | None:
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
    column: SourceColumn, numbers: np.ndarray, step: int | str | None
) -> tuple[RoundCalendar, np.ndarray]:
    if step == "rank":
        return ranked(column, numbers)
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
    return on_grid(column, numbers, RoundCalendar("number", int(numbers.min()), step or 1))


def _date_clock(
    column: SourceColumn, dates: Dates, step: int | str | None
) -> tuple[RoundCalendar, np.ndarray]:
    days = dates.days
    if step == "rank":
        return ranked(column, dates.instants)
    if step is None and dates.period == "day" and days.min() == days.max():
        return ranked(column, days)  # One date gives no clue to the next.
    years = days.astype("M8[Y]")
    weeks, spare = np.divmod((days - years).astype(int), 7)
    if step in (None, "week") and _restart_each_january(days, weeks, spare):
        return _numbered_weeks(column, years.astype(int) + 1970, weeks)
    months = days.astype("M8[M]")
    last = (days + _ONE_DAY).astype("M8[M]") != months
    day = 31 if last.all() else int((days - months).astype(int).max()) + 1
    if isinstance(step, int):
        unit, count = "day", step
    elif step is None:
        unit, count = _natural_step(column, dates)
    else:
        unit, count = STEPS.get(step) or ("minute", int(step.removesuffix("min")))
    if unit == "weekday" and not np.is_busday(days).all():
        raise column.fault(int(np.is_busday(days).argmin()), "is on a weekend. Use the step 'day'.")
    tick, spelling = _ticks(dates.instants if unit == "minute" else days, unit), dates.period
    if isinstance(step, str) and np.ptp(tick % count):
        # Scattered dates go to the hour, calendar week, quarter or year that holds them.
        tick, day, spelling = tick - tick % count, 1, step
    elif unit == "month" and (~last & ((days - months).astype(int) + 1 != day)).any():
        spelling = "month"
    calendar = RoundCalendar(unit, int(tick.min()), count, spelling, day, zone=dates.zone)
    calendar, indices = on_grid(column, tick, calendar)
    return replace(calendar, partial=_partial_rounds(calendar, dates, indices)), indices


def _ticks(times: np.ndarray, unit: str) -> np.ndarray:
    if unit in ("minute", "month"):
        return times.astype("M8[m]" if unit == "minute" else "M8[M]").astype(int)
    days = times.astype("M8[D]")
    return np.busday_count(_MONDAY, days) if unit == "weekday" else (days - _MONDAY).astype(int)


def _restart_each_january(days: np.ndarray, weeks: np.ndarray, spare: np.ndarray) -> bool:
    """Whether these are weeks counted from 1 January, across a new year, as Stata dates them."""
    return bool(
        not spare.any()
        and weeks.max() < _WEEKS_A_YEAR
        and np.ptp(_ticks(days, "day") % 7)
        and np.diff(np.unique(_ticks(days, "day"))).min() <= 9
    )


def _partial_rounds(calendar: RoundCalendar, dates: Dates, indices: np.ndarray) -> tuple[int, ...]:
    """The rounds at either end with a stretch of no dates that is twice as long as any other."""
    times = np.unique(dates.times).astype("M8[us]")
    if len(times) < 10 or calendar.unit == "minute" or not indices.any():
        return ()
    slack = 2 * np.diff(times).max()
    beyond = _ticks(np.array([times[0] - slack, times[-1] + slack]), calendar.unit)
    ends = np.array([0, indices.max()])
    return tuple(ends[(beyond - calendar.origin) // calendar.step == ends].tolist())


def _natural_step(column: SourceColumn, dates: Dates) -> tuple[str, int]:
    """The calendar's step between the dates, if they plainly keep to one."""
    ticks = {unit: _ticks(dates.days, unit) for unit in ("day", "month")}
    days, months = np.diff(np.unique(ticks["day"])), np.diff(np.unique(ticks["month"]))
    if len(days) < 2 and dates.period != "day":
        return STEPS[dates.period]  # One gap is too little to overrule the period that is named.
    every_days, every_months = int(np.gcd.reduce(days)), int(np.gcd.reduce(months))
    one_a_month = len(days) == len(months) and days.min() >= 25
    same_day = not np.ptp((dates.days - dates.days.astype("M8[M]")).astype(int))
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


def _unclear_step(column: SourceColumn, values: np.ndarray, advice: str) -> InputError:
    order = np.argsort(values)
    widest = np.diff(values[order]).argmax()
    return column.fault(
        order[widest + 1],
        f"comes next after {shown(column.cells[order[widest]].as_py())}, so the length of a round "
        f"is unclear. Give --round-step (round_step= in Python): {advice}. Or give rank to make "
        "each distinct value the next round.",
    )


def on_grid(
    column: SourceColumn, ticks: np.ndarray, clock: RoundCalendar
) -> tuple[RoundCalendar, np.ndarray]:
    indices, remainders = np.divmod(ticks - clock.origin, clock.step)
    if remainders.any():
        raise column.fault(
            int(remainders.argmax()), f"falls between rounds ({clock}). Mend it or the step."
        )
    if indices.max() >= 2**31:
        raise column.fault(int(indices.argmax()), "is billions of rounds on. Give a longer step.")
    return clock, indices


def ranked(column: SourceColumn, values: np.ndarray) -> tuple[RoundCalendar, np.ndarray]:
    _, firsts, indices = np.unique(values, return_index=True, return_inverse=True)
    labels = column.cells.to_pylist()
    return RoundCalendar("rank", labels=tuple(labels[first] for first in firsts)), indices
