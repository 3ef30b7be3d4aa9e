"""Dates as people write them. A column is read by the one format that fits all of it."""

import re
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from inducement.files.logs.cells import SourceColumn, option, shown
from inducement.files.logs.times import local_times, split_times

_NUMERIC = ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%Y-%m", "%m/%Y")
_NAMED = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %Y", "%Y %b", "%b %y")
_CODED = ("%YQ%q", "Q%q %Y", "Q%q %y", "%qQ%Y", "%YM%m", "%G-W%V")
_DOTTED = re.compile(r"\d\d?\. ?\d\d?\.")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTH_NAME = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)


@dataclass(frozen=True)
class Dates:
    """Local days and times, the instants that order them, and the period that each names."""

    days: np.ndarray
    times: np.ndarray
    instants: np.ndarray
    period: str  # day, week, month or quarter
    zone: ZoneInfo | None  # That in which to show the instants, if they are in UTC.


def read_dates(column: SourceColumn, date_format: str | None, zone: ZoneInfo | None) -> Dates:
    """Read a column of distinct labels, by `date_format` or by the only format that fits."""
    texts, text_of, stamps = split_times(column.cells)
    firsts = np.unique(text_of, return_index=True)[1]
    dated = SourceColumn(texts, column.header, lambda index: column.row_of(firsts[index]))
    written, period = _read_days(dated, date_format)
    days, times, instants = local_times(column, written[text_of], stamps, zone)
    shown_in = zone or (ZoneInfo("UTC") if stamps.zoned.all() else None)
    return Dates(days, times, instants, period, shown_in)


def _read_days(column: SourceColumn, date_format: str | None) -> tuple[np.ndarray, str]:
    labels = column.cells.to_pylist()
    texts = [_simplified(label) for label in labels]
    formats = [*_NUMERIC, *_NAMED, *_CODED, *["%y-%m-%d"] * ("-" in labels[0][:3])]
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
    periods = {"%d": "day", "%j": "day", "%V": "week", "%q": "quarter"}
    period = next((period for code, period in periods.items() if code in form), "month")
    return dates, period


def _spaced(text: str) -> str:
    """Dates and their formats alike, with any punctuation made a single space."""
    text = re.sub(r"(?<![%a-zA-Z])[a-zA-Z]+|(?<=%.)[a-zA-Z]+", lambda word: f" {word[0]} ", text)
    return re.sub(r"[^\w%]+|_", " ", text).strip()


def _simplified(label: str) -> str:
    """A date without its weekday and ordinal endings, and with its month's name cut short."""
    text = re.sub(rf"(?<=\d)(st|nd|rd|th)\b|^({'|'.join(WEEKDAYS)})[a-z]*", "", label.lower())
    return _spaced(re.sub(f"({'|'.join(MONTHS)})[a-z]*", r"\1", text))


def _parse(text: str, pattern: str) -> datetime:
    """`strptime`, with %q for a quarter, and with weeks that need no weekday."""
    if "%V" in pattern:
        return datetime.strptime(f"{text} 1", f"{pattern} %u")
    date = datetime.strptime(text, pattern.replace("%q", "%m"))
    return date.replace(month=3 * date.month - 2) if "%q" in pattern else date
