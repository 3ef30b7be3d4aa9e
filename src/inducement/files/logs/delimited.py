"""The cells of a CSV or TSV file, as text."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from inducement.files.logs.cells import Cells, shown
from inducement.files.logs.header_search import SEARCHED_ROWS, WantedColumns
from inducement.files.logs.text_lines import (
    COMMENTED_OUT,
    CommentRemover,
    RecordShape,
    refuse_stray_quotes,
    without_commented_rows,
)
from inducement.files.logs.ztree import is_ztree, read_ztree
from inducement.spec.errors import InputError

_SEPARATORS = ",;\t|"


def _refuse_unheaded_column(header: list[str], first: list[str], rest: Iterable[list[str]]) -> None:
    """R writes no header over its row names. Which column lacks one is not ours to guess."""
    rows = [first, *(row for row in rest if "".join(row).strip())]
    if {len(row) for row in rows} == {len(header) + 1} and any(row[-1].strip() for row in rows):
        raise InputError(
            f"the header has {len(header)} cells, and the rows below it have {len(first)}. Give "
            "every column a header: the first lacks one if it holds row names, as R writes them. "
            "Or else put quotes around any cell that holds the separator."
        )


def read_delimited(path: Path, wanted: WantedColumns, encoding: str) -> Cells:
    """The separator is the one under which some row holds the wanted headers."""
    with path.open(encoding=encoding, errors="replace") as file:
        lines = [line.lstrip("\ufeff") for line in islice(file, 2 * SEARCHED_ROWS)]
        if lines and is_ztree(lines[0]):
            return read_ztree(chain(lines, file), wanted)
    # A quote in a comment opens no cell.
    lines = [line.replace('"', "") if line.startswith("#") else line for line in lines]
    candidates = []
    for separator in _SEPARATORS:
        reader = csv.reader((line[: csv.field_size_limit()] for line in lines), delimiter=separator)
        for number, row in enumerate(islice(reader, SEARCHED_ROWS), start=1):
            candidates.append((row, separator, number, reader.line_num))
    index, header = wanted.find([row for row, *_ in candidates])
    titles, separator, header_row, header_lines = candidates[index]

    # Some programs end the header, or every row but the header, with a separator.
    records = (line for line in lines[header_lines:] if not line.startswith("#"))
    below = csv.reader(records, delimiter=separator)
    first = next((row for row in below if "".join(row).strip()), titles)
    _refuse_unheaded_column(titles, first, below)
    shorter, longer = sorted([titles, first], key=len)
    padded = not "".join(longer[len(shorter) :]).strip()
    names = [str(position) for position in range(len(first if padded else titles))]
    skipped: list[int] = []
    ragged: list[str] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        index = row.number - header_lines - 1
        if row.text.strip(f' \t"{separator}') and not re.match(r"#(?!\d)", row.text):
            ragged.append(
                f"row {header_row + 1 + index} has {row.actual_columns} cells where "
                f"{len(names)} are expected: {shown(row.text)}. Delete it if it is a note, or else "
                f"give it every cell and put quotes around any that holds {separator!r}."
            )
            return "error"
        skipped.append(index)
        return "skip"

    shape = RecordShape(header, separator)
    remover = CommentRemover(shape, encoding, header_lines)

    def check_quotes() -> None:
        with pa.OSFile(str(path)) as stream:
            cleaned = pa.TransformInputStream(stream, CommentRemover(shape, encoding, header_lines))
            text = io.TextIOWrapper(pa.BufferedInputStream(cleaned, 1 << 20), "utf-8")
            refuse_stray_quotes(islice(text, header_lines, None), shape, header_row + 1)

    if not any(line.strip() for line in lines[header_lines:]) and len(lines) < 2 * SEARCHED_ROWS:
        return Cells({}, header, np.arange(0))
    # The first column shows which rows are commented out.
    positions = [at for at in sorted({0, *header.positions}) if at < len(names)]
    types = {names[position]: pa.string() for position in positions}
    try:
        with pa.OSFile(str(path)) as stream:
            table = pyarrow.csv.read_csv(
                pa.TransformInputStream(stream, remover),
                # Only a single thread knows the number of a ragged row.
                pyarrow.csv.ReadOptions(
                    use_threads=False, skip_rows=header_lines, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_ragged,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
    except pa.ArrowInvalid as error:
        check_quotes()
        raise InputError(
            ragged[0] if ragged else f"it is not well-formed text ({error})."
        ) from error
    if remover.lines - header_lines != len(table) + len(skipped):
        check_quotes()
    rows = np.delete(np.arange(len(table) + len(skipped)), skipped) + header_row + 1
    blank = pa.chunked_array([pa.nulls(len(table), pa.string())])
    columns = dict.fromkeys(header.positions, blank) | {at: table[names[at]] for at in positions}
    cells = Cells(columns, header, rows, separator)
    if remover.commented_rows:
        cells = replace(cells, left_out=(f"{remover.commented_rows:,} {COMMENTED_OUT}",))
    return without_commented_rows(cells) if remover.kept_hash else cells
