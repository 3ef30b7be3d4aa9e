"""Rounds that are spread over several columns, such as a year and a month."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from zoneinfo import ZoneInfo

import numpy as np

from inducement.files.logs.cells import SourceColumn, composed, from_texts, matches, option, shown
from inducement.files.logs.dates import WEEKDAYS
from inducement.files.logs.months import MONTH_NAME, MONTHS, with_short_months
from inducement.files.logs.numbers import WHOLE_NUMBER, read_whole_numbers
from inducement.files.logs.round_calendar import RoundCalendar, on_grid, ranked
from inducement.files.logs.rounds import read_rounds
from inducement.spec.errors import InputError

NAMED_MONTH = rf"({MONTH_NAME})\.?"
_HEADER_WORDS = {
    "year": "year|yr|fy|jahr|année|annee|año|ano|anno|jaar|år|rok|год|年",
    "half": "half|halfyear|semester|semestre|halbjahr",
    "quarter": "quarter|qtr|q|quartal|trimestre|kwartaal|квартал",
    "month": "month|mon|mo|mth|monat|mois|mes|mês|mese|maand|месяц|月",
    "week": "week|wk|isoweek|woche|kw|semaine|semana|settimana|неделя",
    "day": "day|dayofmonth|tag|jour|día|dia|giorno|dag|день|日",
    "hour": "hour|hr|stunde|heure|hora",
    "minute": "minute|min",
}
_QUALIFIER = "fiscal|financial|calendar|performance|reporting|report|sales|order|pay|iso"
# Values that say what they are, whatever their header.
_VALUE_FORMS = {
    "year": r"(fy|py|cy)? ?(19|2\d)\d\d",
    "month": rf"{NAMED_MONTH}|m\d\d?|\d\d?\W+({MONTH_NAME})",
    "quarter": r"(q|qtr|quarter)\.? ?0?[1-4]|[1-4]q",
    "half": r"[hs][12]",
    "week": r"(w|wk|week|kw) ?\d\d?",
    "time": r"\d\d?:\d\d.*",
    "date": r".*\d{4}.*|\d\d?[-/.]\w+[-/.]\d\d",
}
PARTS_OF_A_YEAR = {"half": 2, "quarter": 4, "month": 12, "week": 53}
_YEAR_SPAN = r"(fy ?)?\d{4}[-/–](\d\d|\d{4})"


@dataclass(frozen=True)
class RoundPart:
    """One column's share of each distinct round."""

    header: str  # Empty for the periods in a wide file's headers.
    values: list[str]

    @classmethod
    def from_column(cls, column: SourceColumn) -> "RoundPart":
        """Whole numbers lose the marks that some programs write: 11.0, 1.1E+01 and 2,024."""
        if matches(column.cells, WHOLE_NUMBER).all() and matches(column.cells, r"\D").any():
            return cls(column.header, [str(number) for number in read_whole_numbers(column)])
        return cls(column.header, [composed(value) for value in column.cells.to_pylist()])

    @property
    def unit(self) -> str | None:
        named = unit_named_by(self.header)
        if named in ("year", None) and self.all_are(_YEAR_SPAN) and self._spans_two_years:
            return "year"
        if named == "year" and self.all_are(r"(fy)? ?\d{1,4}"):
            return "year"
        return next((unit for unit, form in _VALUE_FORMS.items() if self.all_are(form)), named)

    @property
    def _spans_two_years(self) -> bool:
        pairs = (re.findall(r"\d+", value) for value in set(self.values))
        return all((int(first) + 1) % 100 == int(second) % 100 for first, second in pairs)

    @property
    def is_fiscal(self) -> bool:
        return bool(re.search("(?i)fiscal|financial|^fy", self.header)) or self.all_are(
            f"fy.*|{_YEAR_SPAN}"
        )

    def all_are(self, form: str) -> bool:
        return all(re.fullmatch(form, value, re.IGNORECASE) for value in set(self.values))

    def numbers(self, row_of: Callable[[int], int]) -> np.ndarray:
        """Each value as a count: March, Q3 and Wednesday are all 3."""
        numbers = [_number(with_short_months(value)) for value in self.values]
        if None in numbers:
            raise SourceColumn(from_texts(self.values), self.header, row_of).fault(
                numbers.index(None),
                "is not a number, or a known name of a month or weekday, so it cannot be put "
                "in order. Number it. If the row is a total, leave it out with --where.",
            )
        return np.array(numbers)


def unit_named_by(header: str) -> str | None:
    """The unit of time that a header such as `Fiscal Year` or `month_no` names, if any."""
    squeezed = re.sub(r"[\W_]+", "", header.casefold())
    for unit, words in _HEADER_WORDS.items():
        if re.fullmatch(f"({_QUALIFIER})?({words})(no|num|number|name|id|ofyear)?", squeezed):
            return unit
    return None


def read_round_parts(
    parts: Sequence[RoundPart],
    row_of: Callable[[int], int],
    step: int | str | None,
    date_format: str | None,
    zone: ZoneInfo | None,
) -> tuple[RoundCalendar, np.ndarray]:
    """The calendar of distinct rounds that are given in parts, and each one's index on it."""
    header = " + ".join(part.header for part in parts if part.header)
    joined = map(" ".join, zip(*(part.values for part in parts), strict=True))
    column = SourceColumn(from_texts(joined), header, row_of)
    if date_format is None and len(parts) == 1 and parts[0].all_are(NAMED_MONTH):
        return _months_without_year(column, parts[0], step)
    if len(parts) > 1:
        labels = _calendar_labels(column, parts, date_format)
        if labels is not None:
            column = SourceColumn(from_texts(labels), header, row_of)
        elif date_format is None:
            return _nested(column, parts, step)
    return read_rounds(column, step, date_format, zone)


def _number(text: str) -> int | None:
    for names, form in (
        (MONTHS, "|".join(MONTHS)),
        (WEEKDAYS, r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*"),
    ):
        if match := re.fullmatch(rf"(?:\d\d?\W+)?({form})\.?", text):
            return names.index(match[1][:3]) + 1
    match = re.fullmatch(r"[a-z]*[ ._]*(\d{1,15})(q|(?<=\d{4})[-/–]\d+)?", text)
    return int(match[1]) if match else None


def _calendar_labels(
    column: SourceColumn, parts: Sequence[RoundPart], date_format: str | None
) -> list[str] | None:
    """The rounds as dates, if the parts are units of the calendar that make up one."""
    units = {part.unit: part for part in parts}
    if None in units or len(units) < len(parts) or (date_format and "date" not in units):
        return None

    def numbers(unit: str) -> np.ndarray:
        return units[unit].numbers(column.row_of)

    times = [""] * len(column.cells)
    if "time" in units:
        times = [f" {time}" for time in units["time"].values]
    elif "hour" in units:
        minutes = numbers("minute") if "minute" in units else np.zeros(len(times), int)
        times = [f" {h}:{m:02d}" for h, m in zip(numbers("hour"), minutes, strict=True)]
    dated = set(units) - {"time", "hour", "minute"}
    if dated in ({"date"}, {"date", "year"}) and (any(times) or "year" in dated):
        return [day + time for day, time in zip(units["date"].values, times, strict=True)]
    if "year" not in dated or "date" in dated:
        return None
    years = numbers("year")
    if units["year"].all_are(r"(fy)? ?\d\d"):
        years = years + np.where(years < 69, 2000, 1900)  # As `strptime` reads %y.
    if years.min() < 1000 or years.max() > 9999:
        return None
    if "month" in dated and units["year"].is_fiscal:
        if units["month"].is_fiscal and units["month"].all_are(r"\d+"):
            return None
        raise column.fault(
            0,
            "has a financial year, which does not say in which calendar year the month falls. Use "
            "a column of calendar years or dates, or one headed 'fiscal month' that counts from 1.",
        )
    if dated - {"quarter", "half"} == {"year", "month", "day"}:
        days = zip(years, numbers("month"), numbers("day"), times, strict=True)
        return [f"{year}-{month:02d}-{day:02d}{time}" for year, month, day, time in days]
    if any(times):
        return None
    if dated - {"quarter", "half"} == {"year", "month"}:
        return [f"{y}M{month:02d}" for y, month in zip(years, numbers("month"), strict=True)]
    for unit, letter in (("quarter", "Q"), ("half", "H")):
        if dated == {"year", unit}:
            return [f"{y}{letter}{part}" for y, part in zip(years, numbers(unit), strict=True)]
    if dated == {"year", "week"}:
        return _week_labels(list(zip(years.tolist(), numbers("week").tolist(), strict=True)))
    return None


def _week_labels(weeks: list[tuple[int, int]]) -> list[str] | None:
    """Years have 52 weeks, unless a 53rd shows that the weeks are ISO's."""
    if all(1 <= week <= 52 for _, week in weeks):
        return [f"{year}w{week}" for year, week in weeks]
    if all(1 <= week <= date(year, 12, 28).isocalendar().week for year, week in weeks):
        return [f"{year}-W{week:02d}" for year, week in weeks]
    return None


def _nested(
    column: SourceColumn, parts: Sequence[RoundPart], step: int | str | None
) -> tuple[RoundCalendar, np.ndarray]:
    """Counts within counts, such as the periods of each treatment, follow one another."""
    if step not in (None, "rank"):
        raise column.fault(0, f"is not a date, so the step cannot be {step}. Leave the step out.")
    counts = []
    parts = sorted(parts, key=lambda part: part.unit not in ("year", "date"))
    for part in parts:
        own = SourceColumn(from_texts(part.values), part.header, column.row_of)
        is_date = part.unit == "date"
        counts.append(
            read_rounds(own, None, None, None)[1] if is_date else part.numbers(own.row_of)
        )
    table, firsts, ranks = np.unique(
        np.column_stack(counts), axis=0, return_index=True, return_inverse=True
    )
    moves = np.diff(table, axis=0)
    moved = (moves != 0).argmax(axis=1)
    restarted = (table[1:] <= np.maximum(table.min(axis=0), 1)) | (
        np.arange(len(parts)) <= moved[:, None]
    )
    jumps = (moves[np.arange(len(moves)), moved] != 1) | ~restarted.all(axis=1)
    if parts[0].unit == "year":  # Every year has as many parts.
        usual = PARTS_OF_A_YEAR.get(str(parts[1].unit), table[:, 1].max())
        jumps |= (moved == 0) & (table[:-1, 1] < (52 if parts[1].unit == "week" else usual))
    elif step is None and parts[0].unit != "date":
        _refuse_inner_count_first(column, parts, counts)
    if step is None and jumps.any():
        before, after = firsts[jumps.argmax() :][:2]
        raise column.fault(
            after,
            f"comes next after {shown(column.cells[before].as_py())}, and it is unclear how many "
            f"rounds lie between. Mend it, or give the form, as in {option('date_format', '%Y %m')}"
            ", or give --round-step rank to make each distinct value the next round.",
        )
    return ranked(column, ranks.ravel())


def _refuse_inner_count_first(
    column: SourceColumn, parts: Sequence[RoundPart], counts: Sequence[np.ndarray]
) -> None:
    """The rounds come in the order of their first rows, which shows which count runs fastest."""
    in_file = np.arange(len(column.cells))
    if (np.lexsort(counts) == in_file).all() and (np.lexsort(counts[::-1]) != in_file).any():
        raise InputError(
            f"the rows count {shown(parts[0].header)} within each {shown(parts[-1].header)}. Name "
            "the round's columns from the longest period to the shortest, or if they are so "
            "already, give --round-step rank."
        )


def _months_without_year(
    column: SourceColumn, part: RoundPart, step: int | str | None
) -> tuple[RoundCalendar, np.ndarray]:
    """Months run from the first column, or from the end of the longest stretch without one."""
    months = part.numbers(column.row_of) - 1
    present = np.unique(months)
    stretches = np.diff(present, prepend=present[-1] - 12)
    first = present[stretches.argmax()]
    in_order = np.all(np.diff((months - months[0]) % 12) > 0)
    if in_order and (not part.header or months[0] == 0):
        first = months[0]
    elif np.sum(stretches == stretches.max()) > 1 or step not in (None, "month", "rank"):
        raise column.fault(
            0, "has no year, so the order of the months is unclear. Add a column of years."
        )
    ticks = first + (months - first) % 12
    if step == "rank":
        return ranked(column, ticks)
    return on_grid(column, ticks, RoundCalendar("named month", int(first)))
