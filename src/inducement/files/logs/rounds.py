"""Which round each label names, whether it is a number or a date."""

from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from inducement.files.logs.cells import SourceColumn, matches, option, pc, to_numpy
from inducement.files.logs.date_rounds import date_calendar
from inducement.files.logs.dates import COUNTED_DATES, read_dates
from inducement.files.logs.numbers import WHOLE_NUMBER, read_whole_numbers
from inducement.files.logs.round_calendar import (
    RoundCalendar,
    numbered_weeks,
    on_grid,
    ranked,
    unclear_step,
)

_YEAR, _MONTH = r"(19|20)\d\d", "(0[1-9]|1[0-2])"
ROUND_WORD = r"(round|period|wave|session|week|month|year|day|fy|py|cy|yr|[rtpwqmxyf])[ _]?"


def read_rounds(
    column: SourceColumn, step: int | str | None, date_format: str | None, zone: ZoneInfo | None
) -> tuple[RoundCalendar, np.ndarray]:
    """The calendar of a column of distinct labels, and each label's round index on it."""
    if step in (None, "week") and matches(column.cells, r"^\d{4}w(0?[1-9]|[1-4]\d|5[0-2])$").all():
        years, weeks = np.array([text.split("w") for text in column.cells.to_pylist()], int).T
        return numbered_weeks(column, years, weeks - 1)
    text = _opening_years(without_round_word(column.cells))
    whole = matches(text, WHOLE_NUMBER)
    if date_format is None and whole.mean() >= 0.5:
        if not whole.all():
            raise column.fault(
                int(whole.argmin()), "is not a whole number as other rounds are. Mend it."
            )
        date_format = None if isinstance(step, int) else _packed_format(column, text)
        column = replace(column, cells=pa.chunked_array([text]))
        if date_format is None:
            return _number_calendar(column, read_whole_numbers(column), step)
    return date_calendar(column, read_dates(column, date_format, zone), step)


def without_round_word(text: pa.Array) -> pa.Array:
    """`Round 5` and `FY2024` as bare numbers."""
    return pc.replace_substring_regex(text, rf"(?i)^{ROUND_WORD}(\d)", r"\2")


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


def _number_calendar(
    column: SourceColumn, numbers: np.ndarray, step: int | str | None
) -> tuple[RoundCalendar, np.ndarray]:
    if step == "rank":
        return ranked(column, numbers)
    if isinstance(step, str):
        raise column.fault(
            0,
            f"is a number, so a round cannot be a {step}. Give a number as the step, or if these "
            "are dates, give --date-format excel for a spreadsheet's or %s for Unix's.",
        )
    gaps = np.diff(np.unique(numbers))
    for form, (*_, (least, most)) in COUNTED_DATES.items():
        if step is None and least <= numbers.min() <= numbers.max() <= most and (gaps > 1).any():
            raise column.fault(
                0,
                f"may be a date that is written as a count. If so, give "
                f"{option('date_format', form)}. For plain numbers, give --round-step 1.",
            )
    if step is None and ((len(gaps) > 1 and gaps.min() > 1) or gaps.sum() > 100 * len(numbers)):
        common = int(np.gcd.reduce(gaps))
        steps = f"{common} if that is one round, or 1" if common > 1 else "1"
        advice = f"{steps} if the numbers between are rounds with no records"
        raise unclear_step(column, numbers, advice)
    return on_grid(column, numbers, RoundCalendar("number", int(numbers.min()), step or 1))
