"""The conditions of `where`, which keep some of a log's rows."""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from inducement.files.logs.cells import (
    Cells,
    SourceColumn,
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
from inducement.spec.errors import InputError, suggest

Where: TypeAlias = str | Sequence[str] | Mapping[str, Any]

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class Condition:
    header: str
    relation: str
    value: str  # Empty for a blank.

    def __str__(self) -> str:
        return f"--where {shown(self.header + self.relation + self.value)}"


def parse_conditions(where: Where) -> list[Condition]:
    if isinstance(where, Mapping):
        return [
            Condition(str(header), "=", "" if value is None else str(value).strip())
            for header, values in where.items()
            for value in _alternatives(header, values)
        ]
    conditions = []
    for text in [where] if isinstance(where, str) else where:
        match = re.fullmatch(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*?)\s*", str(text), re.DOTALL)
        if not match or (match[2] in _ORDERS and not match[3]):
            raise InputError(
                f"--where {shown(text)}: write it as HEADER=VALUE, or with !=, <, <=, > or >=."
            )
        conditions.append(Condition(match[1], match[2].replace("==", "="), match[3]))
    return conditions


def _alternatives(header: str, values: Any) -> list[Any]:
    alternatives = list(values) if isinstance(values, list | tuple | set | range) else [values]
    if not alternatives:
        raise InputError(f"`where` gives {shown(header)} no values, so no row would be left.")
    return alternatives


@dataclass(frozen=True)
class RowFilter:
    """A row is kept if it has one of the values given for a column, and meets all the rest."""

    conditions: Sequence[Condition]
    decimal: str | None
    date_format: str | None
    missing: Sequence[str]
    zone: ZoneInfo | None

    def apply(self, cells: Cells) -> Cells:
        by_column: dict[int | None, list[Condition]] = {}
        for condition in self.conditions:
            by_column.setdefault(cells.header.filters.get(condition.header), []).append(condition)
        kept = np.ones(len(cells.rows), bool)
        # Equalities go first, so that rows which they leave out need not be numbers or dates.
        for ordering in (False, True):
            for position, conditions in by_column.items():
                own = [each for each in conditions if (each.relation in _ORDERS) == ordering]
                if position is not None and own:
                    kept &= self._meets(cells.column(position), own, kept, cells)
        if not kept.any():
            raise InputError(f"no row meets {' and '.join(map(str, self.conditions))}.")
        cells = cells.only(kept, "left out by --where")
        return self._on_periods(cells, by_column[None]) if None in by_column else cells

    def _on_periods(self, cells: Cells, conditions: list[Condition]) -> Cells:
        """In a file with a column per period, conditions on the round choose among columns."""
        header = cells.header
        periods = pa.chunked_array([from_texts(header.periods)])
        column = SourceColumn(periods, "round", lambda _: cells.rows[0] - 1)
        kept = np.flatnonzero(self._meets(column, conditions, np.ones(len(periods), bool), cells))
        if not kept.size:
            raise InputError(f"no period meets {' and '.join(map(str, conditions))}.")
        measures = {name: tuple(own[at] for at in kept) for name, own in header.measures.items()}
        header = replace(
            header, periods=tuple(header.periods[at] for at in kept), measures=measures
        )
        return replace(cells, header=header)

    def _meets(
        self, column: SourceColumn, conditions: list[Condition], among: np.ndarray, cells: Cells
    ) -> np.ndarray:
        values, value_of = distinct(column.cells)
        # Each mask has a last place for blanks, whose index is -1.
        equal, others = [], [np.ones(len(values) + 1, bool)]
        for condition in conditions:
            if condition.relation in _ORDERS:
                used = np.unique(value_of[among & (value_of >= 0)])
                compared = SourceColumn(
                    pa.chunked_array([take(values, used)]),
                    column.header,
                    lambda at, used=used: column.row_of(int(np.argmax(value_of == used[at]))),  # type: ignore[misc]
                )
                holds = np.zeros(len(values) + 1, bool)
                if used.size:
                    typed = column.cells.type != pa.string()
                    holds[used] = self._in_order(compared, condition, cells.separator, typed)
                others.append(holds)
            elif condition.relation == "=":
                equal.append(_equal(values, condition))
            else:
                others.append(~_equal(values, condition))
        return (np.all(others, axis=0) & (np.any(equal, axis=0) if equal else True))[value_of]

    def _in_order(
        self, column: SourceColumn, condition: Condition, separator: str, typed: bool
    ) -> np.ndarray:
        compare = _ORDERS[condition.relation]
        if re.match(_NUMBER, condition.value):
            numbers = read_numbers(
                {0: column}, "." if typed else self.decimal, self.missing, separator
            )
            return compare(numbers[0], float(condition.value))
        try:
            bound = SourceColumn(from_texts([condition.value]), "", int)
            limit = read_dates(bound, None, self.zone)
        except InputError as error:
            raise InputError(
                f"{condition}: compare with a number, or with a date such as 2024-03-31."
            ) from error
        dates = read_dates(column, self.date_format, self.zone)
        if ":" in condition.value:
            return compare(dates.times, limit.times[0])
        # A month or a quarter stands for all of its days.
        months = {"month": 1, "quarter": 3}.get(limit.period)
        days = dates.days.astype(f"M8[{months}M]").astype("M8[D]") if months else dates.days
        return compare(days, limit.days[0])


def _equal(values: pa.Array, condition: Condition) -> np.ndarray:
    """Text must match exactly. Failing that, 1 matches 1.0, and a date matches its midnight."""
    if not condition.value:
        return np.arange(len(values) + 1) == len(values)
    exact = re.escape(condition.value)
    found = matches(values, f"^{exact}$")
    if not found.any() and condition.value.lower() in ("true", "false"):
        exact += "|1" if condition.value.lower() == "true" else "|0"  # As typed sources spell them.
    if not found.any():
        found = matches(values, f"(?i)^({exact})([ T]00:00:00(\\.0+)?)?$")
    if re.match(_NUMBER, condition.value):
        # Whole numerals are codes, so 007 is not 7.
        is_number = matches(values, _NUMBER) & (
            matches(values, "[.eE]") | (not condition.value.lstrip("+-").isdecimal())
        )
        numerals = pc.replace_substring_regex(take(values, np.flatnonzero(is_number)), r"^\+", "")
        found[is_number] |= to_numpy(numerals, np.float64) == float(condition.value)
    if not found.any():
        raise InputError(
            f"{condition}: no row has the value {shown(condition.value)}. "
            + suggest(condition.value, values[:1000].to_pylist())
        )
    return np.append(found, False)
