"""Rounds that are dates: which step of the calendar they keep to."""

from dataclasses import replace

import numpy as np

from inducement.files.logs.cells import SourceColumn, option
from inducement.files.logs.dates import Dates
from inducement.files.logs.round_calendar import (
    MONDAY,
    STEPS,
    WEEKS_A_YEAR,
    RoundCalendar,
    numbered_weeks,
    on_grid,
    ranked,
    unclear_step,
)
from inducement.files.logs.times import ONE_DAY


def date_calendar(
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
        return numbered_weeks(column, years.astype(int) + 1970, weeks)
    months = days.astype("M8[M]")
    last = (days + ONE_DAY).astype("M8[M]") != months
    day = 31 if last.all() else int((days - months).astype(int).max()) + 1
    if isinstance(step, int):
        unit, count = "day", step
    elif step is None:
        unit, count = _natural_step(column, dates)
    else:
        unit, count = STEPS.get(step) or ("minute", int(step.removesuffix("min")))
    if unit == "weekday" and not np.is_busday(days).all():
        raise column.fault(int(np.is_busday(days).argmin()), "is on a weekend. Use the step 'day'.")
    if unit == "minute" and dates.unsure.any():
        raise column.fault(
            int(dates.unsure.argmax()),
            "may lie on either side of a change of the clocks. Write the times with offsets, as in "
            f"01:30-05:00, or with names such as EST and {option('timezone', 'America/New_York')}.",
        )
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
    return np.busday_count(MONDAY, days) if unit == "weekday" else (days - MONDAY).astype(int)


def _restart_each_january(days: np.ndarray, weeks: np.ndarray, spare: np.ndarray) -> bool:
    """Whether these are weeks counted from 1 January, across a new year, as Stata dates them."""
    return bool(
        not spare.any()
        and weeks.max() < WEEKS_A_YEAR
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
    raise unclear_step(column, dates.days, advice)
