"""From a source's rows to records, each of which has an agent, a round's label and measures."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from inducement.files.logs.cells import (
    Cells,
    SourceColumn,
    all_bytes,
    combinations,
    distinct,
    from_texts,
    matches,
    require_filled,
    shown,
    take,
)
from inducement.files.logs.computed import with_formulas_applied
from inducement.files.logs.round_calendar import RoundCalendar
from inducement.files.logs.round_parts import (
    NAMED_MONTH,
    PARTS_OF_A_YEAR,
    RoundPart,
    read_round_parts,
    unit_named_by,
)
from inducement.files.logs.rounds import read_rounds
from inducement.files.logs.wide import refuse_mixed_periods
from inducement.spec.errors import InputError


@dataclass(frozen=True)
class SourceRecords:
    """Records in the source's order. A row with a column per period holds several."""

    rows: np.ndarray  # Indices into the cells.
    periods: np.ndarray | None  # Indices into the header's periods.
    measures: dict[str, np.ndarray]

    def of(self, by_row: np.ndarray) -> np.ndarray:
        """Each record's entry in an array that has one for each row."""
        one_each = self.periods is None and len(self.rows) == len(by_row)
        return by_row if one_each else by_row[self.rows]


def without_repeated_headers(cells: Cells) -> Cells:
    """Files that were joined end to end have the header again at each seam."""
    positions = (*cells.header.numeric[:1], *cells.header.round, *cells.header.agent)
    columns = [cells.column(position) for position in positions]
    for column in columns:
        start = re.split("[^ -~]", column.header)[0]  # Accents may be encoded either way.
        if column.cells.type != "string" or start.encode() not in all_bytes(column.cells):
            return cells
    repeated = np.ones(len(cells.rows), bool)
    for column in columns:
        spellings = {unicodedata.normalize(form, column.header) for form in ("NFC", "NFD")}
        repeated &= matches(column.cells, rf"^\W*({'|'.join(map(re.escape, spellings))})\s*$")
    return cells.only(~repeated, "left out as repeats of the header")


def list_records(
    cells: Cells, numbers: Mapping[int, np.ndarray], rows: np.ndarray
) -> SourceRecords:
    """The records in the given rows. A blank under a period is a gap, and no record."""
    header = cells.header
    blank = np.full(len(cells.rows) if header.periods else 0, np.nan)
    columns = {
        name: [blank if at is None else numbers[at] for at in positions]
        for name, positions in header.measures.items()
    }
    if not header.periods:
        whole = slice(None) if len(rows) == len(cells.rows) else rows
        return _computed(cells, rows, None, {name: own[0][whole] for name, own in columns.items()})
    tables = {name: np.column_stack(own)[rows] for name, own in columns.items()}
    by_period = [name for name, at in header.measures.items() if len(set(at)) > 1] or tables
    filled = np.any([~np.isnan(tables[name]) for name in by_period], axis=0)
    # An agent with no numbers at all still belongs to the log.
    filled[~filled.any(axis=1), np.flatnonzero(filled.any(axis=0))[-1]] = True
    at, periods = np.nonzero(filled)
    return _computed(cells, rows[at], periods, {name: x[filled] for name, x in tables.items()})


def _computed(
    cells: Cells, rows: np.ndarray, periods: np.ndarray | None, measures: dict[str, np.ndarray]
) -> SourceRecords:
    formulas = cells.header.formulas
    return SourceRecords(
        rows, periods, with_formulas_applied(measures, formulas, lambda at: cells.rows[rows[at]])
    )


def place_records(
    cells: Cells,
    records: SourceRecords,
    step: int | str | None,
    date_format: str | None,
    zone: ZoneInfo | None,
) -> tuple[RoundCalendar, np.ndarray, np.ndarray]:
    """The calendar, each record's round on it, and which distinct label the record had."""
    header, parts = cells.header, []
    for position in header.round:
        values, value_of = distinct(cells.columns[position])
        own = records.of(value_of)
        if own.min() < 0:
            blank = np.isin(np.arange(len(value_of)), records.rows[own < 0])
            require_filled(cells.column(position), blank, "round")
        parts.append((header.titles[position], values, own))
    if records.periods is not None:
        parts.append(("", from_texts(header.periods), records.periods))
    if len(parts) == 1:  # The labels keep the order of the columns, or of their first rows.
        used = np.bincount(parts[0][2]) > 0
        members = [np.flatnonzero(used)]
        label_of = parts[0][2] if used.all() else (np.cumsum(used) - 1)[parts[0][2]]
    else:
        members, label_of = combinations([value_of for *_, value_of in parts])

    def first_row(label: int) -> int:
        return cells.rows[records.rows[np.argmax(label_of == label)]]

    columns = [
        SourceColumn(take(values, member), title, first_row)
        for (title, values, _), member in zip(parts, members, strict=True)
    ]
    first = columns[0]
    named_months = matches(first.cells, f"(?i)^{NAMED_MONTH}$").all()
    try:
        if len(parts) == 1 and first.header and not named_months:
            calendar, index_of = read_rounds(first, step, date_format, zone)
        else:
            spread = [RoundPart.from_column(column) for column in columns]
            calendar, index_of = read_round_parts(spread, first_row, step, date_format, zone)
    except InputError:
        refuse_mixed_periods(header)
        raise
    rounds = index_of[label_of]
    _refuse_forgotten_year(cells, records, calendar, rounds)
    return calendar, rounds, label_of


def _refuse_forgotten_year(
    cells: Cells, records: SourceRecords, calendar: RoundCalendar, rounds: np.ndarray
) -> None:
    """Without its year, January 2024 would come before December 2023, or join January 2023."""
    header = cells.header
    if header.unused_year is None or calendar.unit not in ("number", "named month"):
        return
    part, year = header.titles[header.round[0]], header.titles[header.unused_year]
    last = calendar.origin + calendar.step * rounds.max()
    if calendar.unit == "number" and last > PARTS_OF_A_YEAR[str(unit_named_by(part))]:
        return
    years, year_of = distinct(cells.columns[header.unused_year])
    ranks = np.argsort(np.argsort(years.to_pylist()))
    dated = year_of[records.rows] >= 0
    pairs = np.unique(rounds[dated] * len(ranks) + ranks[year_of[records.rows][dated]])
    in_round, in_year = np.divmod(pairs, max(len(ranks), 1))
    if np.any(np.diff(in_round) == 0) or np.any(np.diff(in_year) < 0):
        raise InputError(
            f"column {shown(part)} starts again in each {shown(year)}. Name both, with "
            f"--column 'round={year}' --column 'round={part}' "
            f"(columns={{'round': {[year, part]}}} in Python)."
        )
