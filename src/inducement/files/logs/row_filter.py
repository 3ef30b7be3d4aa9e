"""The clauses of `where`, which keep some of a log's rows."""

import operator
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from inducement.files.logs.cells import (
    Cells,
    SourceColumn,
    composed,
    distinct,
    from_texts,
    matches,
    pc,
    shown,
    take,
    to_numpy,
)
from inducement.files.logs.dates import read_dates
from inducement.files.logs.numbers import read_numbers
from inducement.files.logs.round_calendar import STEPS
from inducement.files.logs.rounds import without_round_word
from inducement.spec.errors import InputError, suggest

Where: TypeAlias = str | Sequence[str] | Mapping[str, Any]

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CLAUSE = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*?)\s*", re.DOTALL)
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class WhereClause:
    """A test of one column, such as `year>=2015`."""

    header: str
    relation: str
    value: str  # Empty for a blank.

    def __str__(self) -> str:
        return f"--where {shown(self.header + self.relation + self.value)}"


def parse_where(where: Where) -> list[WhereClause]:
    if isinstance(where, Mapping):
        return [
            WhereClause(composed(header), "=", "" if value is None else composed(value).strip())
            for header, values in where.items()
            for value in _alternatives(header, values)
        ]
    clauses = []
    for text in [where] if isinstance(where, str) else where:
        match = _CLAUSE.fullmatch(composed(text))
        if not match or (match[2] in _ORDERS and not match[3]):
            raise InputError(
                f"--where {shown(text)}: write it as HEADER=VALUE, or with !=, <, <=, > or >=."
            )
        clauses.append(WhereClause(match[1], match[2].replace("==", "="), match[3]))
    return clauses


def _alternatives(header: str, values: Any) -> list[Any]:
    alternatives = list(values) if isinstance(values, list | tuple | set | range) else [values]
    if not alternatives:
        raise InputError(f"`where` gives {shown(header)} no values, so no row would be left.")
    return alternatives


@dataclass(frozen=True)
class RowFilter:
    """A row is kept if it has one of the values given for a column, and meets all the rest."""

    clauses: Sequence[WhereClause]
    decimal: str | None
    date_format: str | None
    missing: Sequence[str]
    zone: ZoneInfo | None

    def apply(self, cells: Cells) -> Cells:
        by_column: dict[int | None, list[WhereClause]] = {}
        for clause in self.clauses:
            by_column.setdefault(cells.header.filters.get(clause.header), []).append(clause)
        kept = np.ones(len(cells.rows), bool)
        # Equalities go first, so that rows which they leave out need not be numbers or dates.
        for ordering in (False, True):
            for position, clauses in by_column.items():
                own = [each for each in clauses if (each.relation in _ORDERS) == ordering]
                if position is not None and own:
                    kept &= self._meets(cells.column(position), own, kept, cells)
        if not kept.any():
            raise InputError(f"no row meets {' and '.join(map(str, self.clauses))}.")
        cells = cells.only(kept, "left out by --where")
        return self._on_periods(cells, by_column[None]) if None in by_column else cells

    def _on_periods(self, cells: Cells, clauses: list[WhereClause]) -> Cells:
        """In a file with a column per period, clauses on the round choose among columns."""
        header = cells.header
        periods = pa.chunked_array([from_texts(header.periods)])
        column = SourceColumn(periods, "", cells.rows.item)
        kept = np.flatnonzero(self._meets(column, clauses, np.ones(len(periods), bool), cells))
        if not kept.size:
            raise InputError(f"no period meets {' and '.join(map(str, clauses))}.")
        measures = {name: tuple(own[at] for at in kept) for name, own in header.measures.items()}
        header = replace(
            header, periods=tuple(header.periods[at] for at in kept), measures=measures
        )
        return replace(cells, header=header)

    def _meets(
        self, column: SourceColumn, clauses: list[WhereClause], among: np.ndarray, cells: Cells
    ) -> np.ndarray:
        values, value_of = distinct(column.cells)
        # Each mask has a last place for blanks, whose index is -1.
        equal, others = [], [np.ones(len(values) + 1, bool)]
        for clause in clauses:
            if clause.relation in _ORDERS:
                used = np.unique(value_of[among & (value_of >= 0)])
                compared = SourceColumn(
                    pa.chunked_array([take(values, used)]),
                    column.header,
                    lambda at, used=used: column.row_of(int(np.argmax(value_of == used[at]))),  # type: ignore[misc]
                )
                holds = np.zeros(len(values) + 1, bool)
                if used.size:
                    typed = column.cells.type != pa.string()
                    holds[used] = self._in_order(compared, clause, cells.separator, typed)
                others.append(holds)
            elif clause.relation == "=":
                equal.append(_equal(values, clause))
            else:
                others.append(~_equal(values, clause))
        return (np.all(others, axis=0) & (np.any(equal, axis=0) if equal else True))[value_of]

    def _in_order(
        self, column: SourceColumn, clause: WhereClause, separator: str, typed: bool
    ) -> np.ndarray:
        compare = _ORDERS[clause.relation]
        is_year = re.fullmatch(r"(19|20)\d\d", clause.value)
        if re.match(_NUMBER, clause.value) and not (is_year and self._holds_dates(column)):
            column = replace(column, cells=without_round_word(column.cells))
            numbers = read_numbers(
                {0: column}, "." if typed else self.decimal, self.missing, separator
            )
            return compare(numbers[0], float(clause.value))
        try:
            bound = SourceColumn(from_texts([clause.value]), "", int)
            limit = read_dates(bound, "%Y" if is_year else None, self.zone)
        except InputError as error:
            raise InputError(
                f"{clause}: compare with a number, or with a date such as 2024-03-31."
            ) from error
        dates = read_dates(column, self.date_format, self.zone)
        if ":" in clause.value:
            return compare(dates.times, limit.times[0])
        # A month, a quarter or a year stands for all of its days.
        unit, count = STEPS[limit.period]
        days = dates.days.astype(f"M8[{count}M]").astype("M8[D]") if unit == "month" else dates.days
        return compare(days, limit.days[0])

    def _holds_dates(self, column: SourceColumn) -> bool:
        try:
            read_dates(column, self.date_format, self.zone)
        except InputError:
            return False
        return True


def _equal(values: pa.Array, clause: WhereClause) -> np.ndarray:
    """Text must match exactly. Failing that, 1 matches 1.0, and 2024-03 matches 2024-03-31."""
    if not clause.value:
        return np.arange(len(values) + 1) == len(values)
    exact = re.escape(unicodedata.normalize("NFD", clause.value))
    decomposed = pc.utf8_normalize(values, "NFD")
    found = matches(decomposed, f"^{exact}$")
    if not found.any() and clause.value.lower() in ("true", "false"):
        exact += "|1" if clause.value.lower() == "true" else "|0"  # As typed sources spell them.
    if not found.any():
        found = matches(decomposed, f"(?i)^({exact})$")
    if not found.any() and re.fullmatch(r"\d{4}(-\d\d){0,2}", clause.value):
        found |= matches(values, f"^{exact}") & matches(values, r"^\d{4}-\d\d-\d\d($|[ T])")
    if re.match(_NUMBER, clause.value):
        # Whole numerals are codes, so 007 is not 7.
        is_number = matches(values, _NUMBER) & (
            matches(values, "[.eE]") | (not clause.value.lstrip("+-").isdecimal())
        )
        numerals = pc.replace_substring_regex(take(values, np.flatnonzero(is_number)), r"^\+", "")
        found[is_number] |= to_numpy(numerals, np.float64) == float(clause.value)
    if not found.any():
        raise InputError(
            f"{clause}: no row has the value {shown(clause.value)}. "
            + suggest(clause.value, values[:1000].to_pylist())
        )
    return np.append(found, False)
