"""Dates as people write them. A column is read by the one format that fits all of it."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from inducement.files.logs.cells import SourceColumn, composed, from_texts, option, shown
from inducement.files.logs.months import with_short_months
from inducement.files.logs.numbers import read_counts
from inducement.files.logs.times import local_times, split_times

_NUMERIC = ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%Y-%m", "%m/%Y")
_NAMED = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %Y", "%Y %b", "%b %y")
_CODED = ("%YQ%q", "Q%q %Y", "Q%q %y", "%qQ%Y", "%YM%m", "%G-W%V", "%YH%h", "%YS%h", "H%h %Y")
_FISCAL = ("FY%YQ%q", "FY%yQ%q", "Q%q FY%Y", "Q%q FY%y")
_MONTHS_IN = {"%q": 3, "%h": 6}  # Our own codes, for a quarter and a half of a year.
_PERIODS = {"%d": "day", "%j": "day", "%V": "week", "%q": "quarter", "%h": "half"}
_DOTTED = re.compile(r"\d\d?\. ?\d\d?\.")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
# Dates that are counts: each format's start, its unit in seconds, and its range from 1980 to 2100.
COUNTED_DATES = {
    "excel": ("1899-12-30", 86400, (29_221, 73_051)),
    "%s": ("1970-01-01", 1, (315_532_800, 4_102_444_800)),
}
_MOST_SECONDS = 5e10  # Some 1,600 years.


@dataclass(frozen=True)
class Dates:
    """Local days and times, the instants that order them, and the period that each names."""

    days: np.ndarray
    times: np.ndarray
    instants: np.ndarray
    period: str  # day, week, month, quarter, half or year
    zone: ZoneInfo | None  # That in which to show the instants, if they are in UTC.
    unsure: np.ndarray  # Which instants a change of the clocks leaves in doubt.


def read_dates(column: SourceColumn, date_format: str | None, zone: ZoneInfo | None) -> Dates:
    """Read a column of distinct labels, by `date_format` or by the only format that fits."""
    if date_format in COUNTED_DATES:
        column, date_format = _counts_as_dates(column, date_format), None
    texts, text_of, stamps = split_times(column.cells)
    firsts = np.unique(text_of, return_index=True)[1]
    dated = SourceColumn(texts, column.header, lambda index: column.row_of(firsts[index]))
    written, period = _read_days(dated, date_format)
    days, times, instants, unsure = local_times(column, written[text_of], stamps, zone)
    shown_in = zone or (ZoneInfo("UTC") if stamps.zoned.all() else None)
    return Dates(days, times, instants, period, shown_in, unsure)


def _counts_as_dates(column: SourceColumn, date_format: str) -> SourceColumn:
    """Unix counts seconds from 1970 in UTC, and spreadsheets count days from the end of 1899."""
    start, unit, _ = COUNTED_DATES[date_format]
    seconds = unit * read_counts(column)
    if date_format == "%s" and seconds.min() > _MOST_SECONDS:
        seconds /= 1000  # JavaScript and Java count milliseconds.
    if (odd := ~(abs(seconds) < _MOST_SECONDS)).any():
        raise column.fault(int(odd.argmax()), f"is not a date of the form {date_format}. Mend it.")
    moments = np.datetime64(start) + seconds.round().astype(np.int64).astype("m8[s]")
    dates = np.datetime_as_string(moments, timezone="UTC" if date_format == "%s" else "naive")
    return replace(column, cells=from_texts(dates.tolist()))


def _read_days(column: SourceColumn, date_format: str | None) -> tuple[np.ndarray, str]:
    labels = column.cells.to_pylist()
    texts = [_simplified(label) for label in labels]
    formats = [*_NUMERIC, *_NAMED, *_CODED, *_FISCAL, *["%y-%m-%d"] * ("-" in labels[0][:3])]
    readings, misfits = {}, {}
    for form in [date_format] if date_format else formats:
        pattern = _spaced(re.split("[T ]%[HI]", form)[0]).replace("%B", "%b")
        days = []
        try:
            for text in texts:
                days.append(_parse(text, pattern))
        except (ValueError, re.error):
            misfits[form] = len(days)
        else:
            readings[form] = np.array(days, "datetime64[D]")
    if not readings:
        form = max(misfits, key=misfits.__getitem__)
        raise column.fault(
            misfits[form],
            f"is not a date of the form {form}. Write every round the same way."
            if misfits[form] or date_format
            else "is neither a whole number nor a date that we know. Number the rounds, or give "
            f"the form of the dates, as in {option('date_format', '%d/%m/%Y')}.",
        )
    (form, dates), *rivals = readings.items()
    if form.startswith("%d") and all(map(_DOTTED.match, labels)):
        rivals = []  # Wherever dates are written with points, the day comes before the month.
    for rival, others in rivals:
        if (dates != others).any():
            index = int((dates != others).argmax())
            raise column.fault(
                index,
                f"could be {dates[index]} or {others[index]}, and no other row decides. Give "
                f"{option('date_format', form)} for the first, {shown(rival)} for the second.",
            )
    period = next((period for code, period in _PERIODS.items() if code in form), "month")
    return dates, "year" if form == "%Y" else period


def _spaced(text: str) -> str:
    """Dates and their formats alike, with any punctuation made a single space."""
    text = re.sub(r"(?<![%a-zA-Z])[a-zA-Z]+|(?<=%.)[a-zA-Z]+", lambda word: f" {word[0]} ", text)
    return re.sub(r"[^\w%]+|_", " ", text).strip()


def _simplified(label: str) -> str:
    """A date without its weekday and ordinal endings, and with its month's name cut short."""
    if re.fullmatch(r"[\d./-]+", label):
        return re.sub(r"\D+", " ", label).strip()
    text = with_short_months(composed(label))
    return _spaced(re.sub(rf"(?<=\d)(st|nd|rd|th)\b|^({'|'.join(WEEKDAYS)})[a-z]*", "", text))


def _parse(text: str, pattern: str) -> datetime:
    """`strptime`, with %q for a quarter, %h for half a year, and weeks that need no weekday."""
    if "%V" in pattern:
        return datetime.strptime(f"{text} 1", f"{pattern} %u")
    for code, months in _MONTHS_IN.items():
        if code in pattern:
            date = datetime.strptime(text, pattern.replace(code, "%m"))
            return date.replace(month=months * (date.month - 1) + 1)
    return datetime.strptime(text, pattern)
