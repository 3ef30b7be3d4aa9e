"""Writing a tidy table in the format that a file's suffix names."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from inducement.files.guard import Guard
from inducement.spec.errors import InputError, located

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray

Columns: TypeAlias = Mapping[str, "Sequence[Any] | NDArray[Any]"]

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_TEXT = 1_048_575, 16_384, 32_767


def write_table(columns: Columns, path: str | Path, guard: Guard | None = None) -> None:
    """Write columns atomically as .csv, .tsv, .parquet, .xlsx or .dta.

    None and NaN become blanks. Text that a spreadsheet would run as a formula stays text: it gets
    a leading single quote in CSV and TSV, and a string cell in Excel.
    """
    writer = _writer_for(path)
    with located(str(path)), (guard or Guard("table")).writing(path) as scratch:
        writer(columns, scratch)


def check_outputs(guard: Guard, table: Path | None, folder: Path | None) -> None:
    """As `Guard.check`, for a file that is a table."""
    guard.check(table, folder)
    if table is not None:
        _writer_for(table)


def _writer_for(path: str | Path) -> Callable[[Columns, Path], None]:
    """The function that writes the format that this name asks for."""
    writer = _WRITERS.get(Path(path).suffix.lower())
    if writer is None:
        raise InputError(
            f"{path}: cannot tell the table's format. End the name in one of {', '.join(_WRITERS)}."
        )
    return writer


def write_csv(columns: Columns, path: Path, delimiter: str = ",") -> None:
    """Write delimited text straight to `path`, for a caller who sees to atomicity."""
    write_csv_pieces([arrow_table(columns)], path, delimiter)


def write_csv_pieces(pieces: Iterable[pa.Table], path: Path, delimiter: str = ",") -> None:
    """As `write_csv`, for a table that comes a piece at a time."""
    import pyarrow as pa
    from pyarrow import csv

    with path.open("wb") as file:
        for number, table in enumerate(pieces):
            names = _defused(pa.array(table.column_names, pa.string())).to_pylist()
            safe = pa.table([_defused(column) for column in table.columns], names=names)
            options = csv.WriteOptions(include_header=number == 0, delimiter=delimiter)
            csv.write_csv(safe, file, options)


def arrow_table(columns: Columns) -> pa.Table:
    """The columns in Arrow's form, with None and NaN as blanks."""
    import pyarrow as pa

    return pa.table({name: pa.array(cells, from_pandas=True) for name, cells in columns.items()})


def _defused(column: pa.Array) -> pa.Array:
    import pyarrow as pa
    from pyarrow import compute

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type not in (pa.string(), pa.large_string()):
        return column
    return compute.replace_substring_regex(column, r"^[=+\-@\t\r]", r"'\0")


def _write_parquet(columns: Columns, path: Path) -> None:
    from pyarrow import parquet

    parquet.write_table(arrow_table(columns), path)


def _write_excel(columns: Columns, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    table = arrow_table(columns)
    if table.num_rows > _EXCEL_ROWS or table.num_columns > _EXCEL_COLUMNS:
        raise InputError(
            f"Excel holds {_EXCEL_ROWS:,} rows of {_EXCEL_COLUMNS:,} columns, and this table has "
            f"{table.num_rows:,} of {table.num_columns:,}. Write .csv or .parquet instead."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: object) -> object:
        if isinstance(value, float) and math.isinf(value):
            value = str(value)
        if not isinstance(value, str):
            return value
        if len(value) > _EXCEL_TEXT or ILLEGAL_CHARACTERS_RE.search(value):
            raise InputError(
                f"Excel cannot hold the text {value[:40]!r}, which is too long or has a control "
                "character. Write .csv or .parquet instead."
            )
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"
        return text

    try:
        sheet.append([cell(name) for name in table.column_names])
        for batch in table.to_batches(max_chunksize=10_000):
            for row in zip(*batch.to_pydict().values(), strict=True):
                sheet.append([cell(value) for value in row])
    finally:
        sheet.close()
    book.save(path)


def _write_stata(columns: Columns, path: Path) -> None:
    import pyarrow as pa

    table = arrow_table(columns)
    # Stata has no type for a column of nothing but blanks.
    fields = [
        field.with_type(pa.float64()) if pa.types.is_null(field.type) else field
        for field in table.schema
    ]
    frame = table.cast(pa.schema(fields)).to_pandas(date_as_object=False)
    try:
        frame.to_stata(path, write_index=False, version=118)
    except (ValueError, NotImplementedError) as error:
        raise InputError(
            f"Stata cannot hold this table ({' '.join(str(error).split())}). "
            "Write .csv or .parquet instead."
        ) from error


_WRITERS: dict[str, Callable[[Columns, Path], None]] = {
    ".csv": write_csv,
    ".tsv": partial(write_csv, delimiter="\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
    ".dta": _write_stata,
}
