"""From a log's cells to arrays that are sorted by agent and round."""

import codecs
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from inducement.files.logs.agents import read_agents, read_labels, refuse_respelt_ids
from inducement.files.logs.cells import Cells, composed, distinct, require_filled, shown, take
from inducement.files.logs.further_columns import FurtherColumns, with_further_columns
from inducement.files.logs.header import Header
from inducement.files.logs.header_search import WantedColumns
from inducement.files.logs.log import Log
from inducement.files.logs.numbers import read_numbers, with_yes_as_one
from inducement.files.logs.records import list_records, place_records, without_repeated_headers
from inducement.files.logs.repeats import refuse_repeats, summed
from inducement.files.logs.round_calendar import checked_step
from inducement.files.logs.row_filter import RowFilter, Where, parse_where
from inducement.files.logs.sources import read_file, read_frame
from inducement.files.logs.strays import refuse_stray_rounds
from inducement.files.logs.times import checked_zone
from inducement.files.logs.totals import refuse_totals
from inducement.files.logs.wide import periods_read, refuse_skipped_columns, unread_periods
from inducement.spec.errors import InputError, located, suggest

if TYPE_CHECKING:
    import pandas as pd

_NO_RECORDS = "there are no records below the header. Add a row per agent and round."


def read_log(
    source: "str | Path | pd.DataFrame",
    *,
    signals: Sequence[str],
    actions: Sequence[str],
    conditions: Sequence[str] = (),
    optional_conditions: Sequence[str] = (),
    types: Sequence[str] = (),
    grouped: bool = False,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    where: Where = (),
    sum_rows: str | Sequence[str] = (),
    as_written: str | Sequence[str] = (),
    decimal: str | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    round_step: int | str | None = None,
    missing: str | Sequence[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> Log:
    """Read a CSV, TSV, Excel, Parquet or Stata file, or a DataFrame.

    Args:
        source: The file's path, or the DataFrame.
        signals: The names of the signals.
        actions: The names of the principal's actions, which the log may leave out.
        conditions: The names of the conditions.
        optional_conditions: Those of them that the log may leave out.
        types: The names that `start.NAME` and `estimate.NAME` may have in `columns`.
        grouped: Whether the log must have a column `group`.
        columns: The header of `agent`, `round`, a signal, an action, a condition, `rule`, `group`,
            `weight`, `start.TYPE` or `estimate.TYPE`. The agent and the round may have a list. A
            number may have a pattern, such as `"Sales {round}"`, or a formula of columns.
        where: Clauses that keep some rows, such as `"year>=2015"` or `{"track": [1, 2]}`.
        sum_rows: The signals and actions to add up within each agent and round.
        as_written: Ids, rounds and headers that are right, although they look like totals or slips.
        decimal: The decimal mark.
        date_format: The form of the dates, in `strptime` codes.
        timezone: The zone whose days the timestamps belong to, such as `"Europe/London"`.
        round_step: The length of a round: a number, `30min`, hour, day, weekday, week, month,
            quarter, half, year or rank.
        missing: Further markers of a blank number.
        sheet: The workbook's sheet.
        encoding: The encoding of text.
    """
    name = str(source) if isinstance(source, str | os.PathLike) else "DataFrame"
    markers, accepted = _texts(missing), [composed(text) for text in _texts(as_written)]
    further = FurtherColumns(conditions, optional_conditions, types, (*signals, *actions), grouped)
    summable = [*signals, *actions, *conditions, further.name_of("weight")]
    spellings = {composed(measure): measure for measure in summable}
    to_sum = [spellings.get(composed(text), text) for text in _texts(sum_rows)]
    with located(name):
        clauses = parse_where(where or ())
        filters = [clause.header for clause in clauses]
        wanted = WantedColumns.from_options(signals, actions, further, columns or {}, filters)
        step, zone = checked_step(round_step), checked_zone(timezone)
        if decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be '.' or ',', not {shown(decimal)}.")
        for measure in to_sum:
            if measure not in summable:
                raise InputError(
                    f"--sum-rows names {shown(measure)}, which is not a signal or an action. "
                    + suggest(measure, summable)
                )
        codec = _checked_encoding(encoding)
        cells = _read_cells(source, wanted, codec, sheet)

    def every_column() -> Cells | None:
        titles = [title for title in header.titles if title and header.titles.count(title) == 1]
        with suppress(InputError):  # Columns that nobody asked for may hold anything.
            return _read_cells(source, replace(wanted, filters=titles), codec, sheet)
        return None

    header = cells.header
    name += f", sheet {shown(cells.sheet)}" if cells.sheet else ""
    with located(name):
        if len(cells.rows):
            cells = without_repeated_headers(cells)
        if not len(cells.rows):
            raise InputError(_NO_RECORDS)
        cells = RowFilter(clauses, decimal, date_format, markers, zone).apply(cells)
        measures = {position: cells.column(position) for position in cells.header.numeric}
        for measure in (*conditions, *header.formulas):
            measures |= {at: with_yes_as_one(measures[at]) for at in cells.header.behind(measure)}
        numbers = read_numbers(measures, decimal, markers, cells.separator)
        ids, agents = read_agents(cells, np.any([~np.isnan(own) for own in numbers.values()], 0))
        _require_records(cells, agents, numbers, signals)
        records = list_records(cells, numbers, np.flatnonzero(agents >= 0))
        del numbers
        calendar, rounds, labels = place_records(cells, records, step, date_format, zone)
        if records.periods is not None and not header.round:
            refuse_skipped_columns(cells.header, header.unread, records.periods, rounds, accepted)
        order, agents, rounds = _sorted(records.of(agents), rounds, stable=bool(to_sum))

        def stacked(names: Sequence[str]) -> np.ndarray:
            own = [records.measures.pop(name)[order] for name in names]
            return np.stack(own, axis=1) if own[1:] else own[0][:, None]

        log = Log(
            source=name,
            agent_ids=np.array(ids.to_pylist(), dtype=object),
            agents=agents,
            rounds=rounds,
            signals=stacked(signals),
            actions=stacked(actions) if actions and actions[0] in records.measures else None,
            calendar=calendar,
            source_rows=records.of(cells.rows)[order],
            reading=(*periods_read(cells.header), *cells.left_out, *_formulas_read(header)),
            doubts=unread_periods(header, accepted),
        )
        values = {measure: own[order] for measure, own in records.measures.items()}
        texts = {}
        for label, position in header.labels.items():
            texts[label], codes = read_labels(cells.column(position), bool(cells.separator))
            values[label] = records.of(codes)[order]
        if to_sum:
            log, values = summed(log, [*signals, *actions], values, to_sum, accepted, every_column)
        else:
            refuse_repeats(log, lambda: labels[order], signals[0])
        refuse_totals(log, ids, accepted)
        refuse_respelt_ids(log, ids, accepted)
        refuse_stray_rounds(log, accepted)
    return with_further_columns(log, further, values, texts) if values else log


def _formulas_read(header: Header) -> list[str]:
    return [f"{name} = {formula.text}" for name, formula in header.formulas.items()]


def _sorted(
    agents: np.ndarray, rounds: np.ndarray, stable: bool
) -> tuple[np.ndarray | slice, np.ndarray, np.ndarray]:
    """The order of the records by agent and then by round, and their agents and rounds in it."""
    keys = agents << 31
    keys += rounds
    runs = 1 + np.count_nonzero(keys[1:] < keys[:-1])
    if runs == 1:
        return slice(None), agents, rounds
    # The stable sort merges runs, so it is the quicker one where they are long.
    order = np.argsort(keys, kind="stable" if stable or 10 * runs < len(keys) else None)
    counts = np.bincount(agents)
    return order, np.repeat(np.arange(len(counts)), counts), rounds[order]


def _texts(given: object) -> list[str]:
    """An option that takes one value or several."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [str(each) for each in given]
    return [] if given is None else [str(given)]


def _read_cells(source: object, wanted: WantedColumns, encoding: str, sheet: str | None) -> Cells:
    if isinstance(source, str | os.PathLike):
        return read_file(Path(source), wanted, encoding, sheet)
    if hasattr(source, "iloc") and getattr(source, "ndim", 0) == 2:
        return read_frame(source, wanted)
    raise InputError(f"a log is a path or a pandas DataFrame, not {type(source).__name__}.")


def _checked_encoding(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError as error:
        raise InputError(f"the encoding {shown(encoding)} is unknown. Try cp1252.") from error


def _require_records(
    cells: Cells, agents: np.ndarray, numbers: Mapping[int, np.ndarray], signals: Sequence[str]
) -> None:
    """A row with no agent is skipped only if it has no round either, and so is empty."""
    header, nameless = cells.header, np.flatnonzero(agents < 0)
    for position in header.round if nameless.size else ():
        dated = np.zeros(len(agents), bool)
        dated[nameless] = distinct(take(cells.columns[position], nameless))[1] >= 0
        require_filled(cells.column(header.agent[0]), dated, "agent")
    if len(nameless) == len(agents):
        raise InputError(_NO_RECORDS)
    positions = [at for name in signals for at in header.behind(name)]
    if all(np.isnan(numbers[position]).all() for position in positions):
        raise InputError(
            f"column {shown(header.titles[positions[0]])} has no numbers. Fill it in, or name "
            "another with --column."
        )
