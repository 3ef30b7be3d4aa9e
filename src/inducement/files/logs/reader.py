"""From a log's cells to arrays that are sorted by agent and round."""

import codecs
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from inducement.files.logs.cells import (
    GARBLED,
    REPLACEMENT,
    Cells,
    Column,
    distinct,
    matches,
    pc,
    shown,
    take,
    to_numpy,
)
from inducement.files.logs.clock import STEPS, read_rounds
from inducement.files.logs.header import Wanted
from inducement.files.logs.log import Log
from inducement.files.logs.numbers import read_numbers
from inducement.files.logs.sources import read_file, read_frame
from inducement.spec.errors import InputError, located, suggest

if TYPE_CHECKING:
    import pandas as pd


def read_log(
    source: "str | Path | pd.DataFrame",
    *,
    signals: Sequence[str],
    actions: Sequence[str],
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    round_step: int | str | None = None,
    missing: str | Sequence[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> Log:
    """Read a CSV, TSV, Excel, Parquet or Stata file, or a DataFrame.

    `columns` maps `agent`, `round`, a signal or an action to its header. `missing` adds markers
    of a blank number. The others settle what a log leaves open: the `decimal` mark, a `strptime`
    `date_format`, the length of a round (a number, day, weekday, week, month, quarter, year or
    rank), a workbook's `sheet`, and the `encoding` of text.
    """
    name = str(source) if isinstance(source, str | os.PathLike) else "DataFrame"
    with located(name):
        wanted = _wanted(signals, actions, columns or {})
        step = _checked_step(round_step)
        if decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be '.' or ',', not {shown(decimal)}.")
        if isinstance(source, str | os.PathLike):
            cells = read_file(Path(source), wanted, _checked_encoding(encoding), sheet)
        elif hasattr(source, "iloc") and source.ndim == 2:
            cells = read_frame(source, wanted)
        else:
            raise InputError(f"a log is a path or a pandas DataFrame, not {type(source).__name__}.")
    name += f", sheet {shown(cells.sheet)}" if cells.sheet else ""
    with located(name):
        if not len(cells.rows):
            raise InputError(
                "there are no records below the header. Add a row per agent and round."
            )
        ids, agents = _read_agents(cells)
        labels, label_of = distinct(cells.columns["round"])
        markers = [missing] if isinstance(missing, str) else [str(marker) for marker in missing]
        measures = {key: cells.column(key) for key in (*signals, *actions) if key in cells.columns}
        numbers = read_numbers(measures, decimal, markers, cells.separator)
        kept = _records(cells, agents, label_of, numbers, signals)
        _refuse_total(cells, ids, agents, kept[-1])

        def first_row(label: int) -> int:
            return cells.rows[np.argmax(label_of == label)]

        column = Column(labels, cells.headers["round"], first_row)
        clock, index_of = read_rounds(column, step, date_format)
        rounds = index_of[label_of]
        kept = kept[np.argsort((agents[kept] << 31) + rounds[kept])]

        def stacked(names: Sequence[str]) -> np.ndarray:
            return np.stack([numbers.pop(name)[kept] for name in names], axis=1)

        log = Log(
            source=name,
            agent_ids=ids,
            agents=agents[kept],
            rounds=rounds[kept],
            signals=stacked(signals),
            actions=stacked(actions) if actions and actions[0] in numbers else None,
            clock=clock,
            source_rows=cells.rows[kept],
        )
        _refuse_repeats(log, label_of[kept])
    return log


def _refuse_repeats(log: Log, labels: np.ndarray) -> None:
    repeats = np.flatnonzero((np.diff(log.agents) == 0) & (np.diff(log.rounds) == 0))
    if repeats.size:
        at = repeats[log.source_rows[repeats].argmin()]
        first, second = sorted([at, at + 1], key=log.source_rows.item)
        respelt = labels[first] != labels[second] and log.clock.unit != "number"
        raise InputError(
            f"{log.where(second)} repeats the agent and round of row {log.source_rows[first]}. "
            "Delete or merge one of them"
            + (", or make each distinct time a round with --round-step rank." if respelt else ".")
        )


def _wanted(signals: Sequence[str], actions: Sequence[str], columns: Mapping[str, str]) -> Wanted:
    names = ["agent", "round", *signals, *actions]
    if not signals or len(set(names)) < len(names):
        raise InputError(
            "a log needs a signal, and 'agent', 'round', the signals and the actions need "
            f"different names, but they are: {', '.join(names)}. Rename or add one."
        )
    for name in columns:
        if name not in names:
            raise InputError(
                f"--column names {shown(name)}, which is unknown. {suggest(name, names)}"
            )
    headers = {name: str(columns.get(name, name)).strip() for name in names}
    # Naming an action's column says that the log has actions.
    return Wanted(headers, frozenset(() if columns.keys() & actions else actions))


def _checked_step(step: int | str | None) -> int | str | None:
    if step is None or step in STEPS:
        return step
    if str(step).isdecimal() and 0 < int(step) < 10**15:
        return int(step)
    raise InputError(
        f"the round step {shown(step)} is neither a positive whole number nor a known name. "
        + suggest(str(step), STEPS)
    )


def _checked_encoding(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError as error:
        raise InputError(f"the encoding {shown(encoding)} is unknown. Try cp1252.") from error


def _read_agents(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The ids in order (by value if all are digits), and each row's index in them, or -1."""
    ids, indices = distinct(cells.columns["agent"])
    if cells.separator:
        if (garbled := matches(ids, REPLACEMENT)).any():
            column = cells.column("agent")
            raise column.fault(int(np.argmax(indices == garbled.argmax())), GARBLED)
        # Undo the quote that keeps a spreadsheet from running an id as a formula.
        bare = pc.replace_substring_regex(ids, r"^'([-=+@\t\r])", r"\1").dictionary_encode()
        ids, indices = bare.dictionary, np.append(to_numpy(bare.indices, np.int32), -1)[indices]
    keys = {"id": ids}
    if matches(ids, r"^\d+$").all():
        digits = pc.utf8_ltrim(ids, "0")
        keys = {"length": pc.utf8_length(digits), "digits": digits, "id": ids}
    table = pa.Table.from_arrays(list(keys.values()), list(keys))
    order = to_numpy(pc.sort_indices(table, [(key, "ascending") for key in keys]), np.int64)
    ranks = np.full(len(ids) + 1, -1)
    ranks[order] = np.arange(len(ids))
    return np.array(take(ids, order).to_pylist(), dtype=object), ranks[indices]


def _records(
    cells: Cells,
    agents: np.ndarray,
    labels: np.ndarray,
    numbers: Mapping[str, np.ndarray],
    signals: Sequence[str],
) -> np.ndarray:
    """The positions of the rows that are not empty. Each must have an agent and a round."""
    filled = (agents >= 0) | (labels >= 0)
    for values in numbers.values():
        filled |= ~np.isnan(values)
    for name, indices in (("agent", agents), ("round", labels)):
        if (blank := filled & (indices < 0)).any():
            raise InputError(
                f"row {cells.rows[blank.argmax()]}, column {shown(cells.headers[name])}: the "
                f"{name} is blank. Fill it in, or delete the row if it is a total or a note."
            )
    if all(np.isnan(numbers[name]).all() for name in signals):
        raise InputError(
            f"column {shown(cells.headers[signals[0]])} has no numbers. Fill it in, or name "
            "another with --column. If it holds formulas, open the workbook and save it again."
        )
    return np.flatnonzero(filled)


def _refuse_total(cells: Cells, ids: np.ndarray, agents: np.ndarray, last: int) -> None:
    """A closing row of totals would otherwise pass for one more agent."""
    name = ids[agents[last]]
    if re.fullmatch("(?i)(grand )?totals?:?", name) and np.sum(agents == agents[last]) == 1:
        raise InputError(
            f"row {cells.rows[last]} looks like a row of totals. Delete it, "
            f"or move it up if {shown(name)} is an agent."
        )
