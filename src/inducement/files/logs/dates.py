"""Dates as people write them. A column is read by the one format that fits all of it."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from inducement.files.logs.cells import Column, option, shown

_NUMERIC = ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%Y-%m", "%m/%Y")
_NAMED = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %Y", "%Y %b", "%b %y")
_CODED = ("%YQ%q", "Q%q %Y", "%qQ%Y", "%YM%m", "%G-W%V")
_TIME = re.compile(
    r"(?:t|,? +)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? *([ap]m)? *(?:z|utc|gmt)?"
    r"(?:([-+])(\d\d):?(\d\d)?)?$"
)
_DOTTED = re.compile(r"\d\d?\. ?\d\d?\.")
_MONTH_NAME = re.compile(r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")


@dataclass(frozen=True)
class Dates:
    """Days as they are written, the instants that order them, and the period that each names."""

    days: np.ndarray
    instants: np.ndarray
    period: str  # day, week, month or quarter


def read_dates(column: Column, date_format: str | None) -> Dates:
    """Read a column of distinct labels, by `date_format` or by the only format that fits."""
    labels = column.cells.to_pylist()
    texts, seconds = zip(*map(_split_time, labels), strict=True)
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
    return Dates(dates, dates + (1e6 * np.array(seconds)).astype("timedelta64[us]"), period)


def _spaced(text: str) -> str:
    """Dates and their formats alike, with any punctuation made a single space."""
    text = re.sub(r"(?<![%a-zA-Z])[a-zA-Z]+|(?<=%.)[a-zA-Z]+", lambda word: f" {word[0]} ", text)
    return re.sub(r"[^\w%]+|_", " ", text).strip()


def _split_time(label: str) -> tuple[str, float]:
    """The date's text, and the seconds from its midnight in UTC."""
    text, seconds = unicodedata.normalize("NFKC", label).lower(), 0.0
    if time := _TIME.search(text):
        hour, minute, second, half, sign, zone_hour, zone_minute = time.groups("0")
        hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half == "pm")
        zone = int(sign + "1") * (60 * int(zone_hour) + int(zone_minute))
        seconds = 3600 * hours + 60 * (int(minute) - zone) + float(second)
        text = text[: time.start()]
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "", text)
    return _spaced(_MONTH_NAME.sub(r"\1", text)), seconds


def _parse(text: str, pattern: str) -> datetime:
    """`strptime`, with %q for a quarter, and with weeks that need no weekday."""
    if "%V" in pattern:
        return datetime.strptime(f"{text} 1", f"{pattern} %u")
    date = datetime.strptime(text, pattern.replace("%q", "%m"))
    return date.replace(month=3 * date.month - 2) if "%q" in pattern else date
