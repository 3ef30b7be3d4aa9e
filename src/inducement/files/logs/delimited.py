"""The cells of a CSV or TSV file, as text."""

import codecs
import csv
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from inducement.files.logs.cells import Cells, shown
from inducement.files.logs.header import SEARCHED_ROWS, Wanted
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


def read_delimited(path: Path, wanted: Wanted, encoding: str) -> Cells:
    """The separator is the one under which some row holds the wanted headers."""
    with path.open(encoding=encoding, errors="replace", newline="") as file:
        lines = [line.lstrip("\ufeff") for line in islice(file, 2 * SEARCHED_ROWS)]
    candidates = []
    for separator in _SEPARATORS:
        reader = csv.reader((line[: csv.field_size_limit()] for line in lines), delimiter=separator)
        for number, row in enumerate(islice(reader, SEARCHED_ROWS), start=1):
            candidates.append((row, separator, number, reader.line_num))
    index, positions = wanted.find(row for row, *_ in candidates)
    header, separator, header_row, header_lines = candidates[index]

    # Some programs end the header, or every row but the header, with a separator.
    below = csv.reader(lines[header_lines:], delimiter=separator)
    first = next((row for row in below if "".join(row).strip()), None)
    if first is None:
        return Cells({}, {}, np.arange(0))
    _refuse_unheaded_column(header, first, below)
    shorter, longer = sorted([header, first], key=len)
    padded = not "".join(longer[len(shorter) :]).strip()
    names = [str(position) for position in range(len(first if padded else header))]
    skipped: list[int] = []
    ragged: list[str] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        index = row.number - header_lines - 1
        if row.text.strip(f' \t"{separator}') and not row.text.startswith("#"):
            ragged.append(
                f"row {header_row + 1 + index} has {row.actual_columns} cells where "
                f"{len(names)} are expected: {shown(row.text)}. Delete it if it is a note, or else "
                f"give it every cell and put quotes around any that holds {separator!r}."
            )
            return "error"
        skipped.append(index)
        return "skip"

    # A stray byte in a column that we do not use should not stop anyone.
    decode = codecs.getincrementaldecoder(encoding)("replace").decode
    types = {names[position]: pa.string() for position in (*positions.values(), -1)}
    try:
        with pa.OSFile(str(path)) as stream:
            table = pyarrow.csv.read_csv(
                pa.TransformInputStream(stream, lambda block: decode(block, not block).encode()),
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
        unclosed = f"it is not well-formed text ({error}). Look for a quote that never closes."
        raise InputError(ragged[0] if ragged else unclosed) from error
    rows = np.delete(np.arange(len(table) + len(skipped)), skipped) + header_row + 1
    # A quote left open in the last column would silently swallow every later row.
    for cell in table[names[-1]][-1:].to_pylist():
        if cell and "".join(cell.splitlines()[1:]).count(separator) >= len(names) - 1:
            raise InputError(f"row {rows[-1]} opens a quote that never closes. Close or delete it.")
    return Cells(
        {name: table[names[position]] for name, position in positions.items()},
        {name: header[position].strip() for name, position in positions.items()},
        rows,
        separator,
    )
