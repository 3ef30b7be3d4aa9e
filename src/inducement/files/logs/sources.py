"""The cells of a log, whatever holds it."""

import csv
import re
import struct
import warnings
import zlib
from collections.abc import Iterable
from contextlib import closing
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa

from inducement.files.logs.cells import Cells, shown
from inducement.files.logs.delimited import read_delimited
from inducement.files.logs.header import SEARCHED_ROWS, Wanted
from inducement.spec.errors import InputError, suggest

if TYPE_CHECKING:
    import pandas as pd

# What the libraries raise on a damaged file. A fault in a workbook's XML is a SyntaxError.
_DAMAGE = (ValueError, LookupError, SyntaxError, BadZipFile, csv.Error, struct.error, zlib.error)


def read_file(path: Path, wanted: Wanted, encoding: str, sheet: str | None) -> Cells:
    """Read a file in the format that its extension names, or else as delimited text."""
    try:
        match path.suffix.lower():
            case ".xlsx" | ".xlsm":
                return _read_workbook(path, wanted, sheet)
            case ".parquet" | ".pq":
                return _read_parquet(path, wanted)
            case ".dta":
                import pandas as pd

                return read_frame(pd.read_stata(path, convert_categoricals=False), wanted, first=1)
            case ".xls" | ".xlsb" | ".ods" | ".numbers" | ".sav" | ".json" | ".zip" | ".gz":
                raise InputError("this format is not read. Use CSV, TSV, .xlsx, Parquet or Stata.")
        return read_delimited(path, wanted, encoding)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read it ({error.strerror or error}). Check the path.") from error
    except _DAMAGE as error:
        raise InputError(
            f"cannot read it ({error}). Check that it is what its extension says, or save it again."
        ) from error


def read_frame(frame: "pd.DataFrame", wanted: Wanted, first: int = 0) -> Cells:
    """The named levels of a DataFrame's index count as columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    titles = [str(title) for title in frame.columns]
    columns, headers = {}, {}
    for name, position in wanted.find([titles])[1].items():
        series, headers[name] = frame.iloc[:, position], titles[position]
        if series.dtype.name == "category":
            series = series.astype(object)
        if series.dtype.name.startswith("period"):
            series = series.dt.start_time if "[W" in series.dtype.name else series.astype("string")
        if series.dtype == object:
            columns[name] = _as_text(series.where(series.notna(), None), name)
        else:
            columns[name] = _plain(pa.table({name: series})[name], titles[position])
    return Cells(columns, headers, np.arange(len(frame)) + first)


def _read_parquet(path: Path, wanted: Wanted) -> Cells:
    import pyarrow.parquet

    with path.open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        titles = file.schema_arrow.names
        headers = {name: titles[position] for name, position in wanted.find([titles])[1].items()}
        table = file.read(list(set(headers.values())))
    columns = {name: _plain(table[header], header) for name, header in headers.items()}
    return Cells(columns, headers, np.arange(len(table)) + 1)


def _read_workbook(path: Path, wanted: Wanted, sheet: str | None) -> Cells:
    import openpyxl

    with (
        # Styles and extensions that openpyxl warns of do not touch the values.
        warnings.catch_warnings(action="ignore", category=UserWarning),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        pages = [page for page in book.worksheets if sheet in (None, page.title)]
        if sheet is not None and not pages:
            raise InputError(f"there is no sheet {shown(sheet)}. {suggest(sheet, book.sheetnames)}")
        candidates = []
        for page in pages:
            page.reset_dimensions()  # Some programs record too small a size.
            for number, row in enumerate(islice(page.values, SEARCHED_ROWS), start=1):
                candidates.append(
                    (["" if cell is None else str(cell) for cell in row], page, number)
                )
        index, positions = wanted.find(row for row, *_ in candidates)
        header, page, header_row = candidates[index]
        for row, other, _ in candidates[index:]:
            if other is not page and wanted.is_header(row):
                raise InputError(
                    f"sheets {shown(page.title)} and {shown(other.title)} both have the columns. "
                    "Choose one with --sheet (sheet= in Python)."
                )
        values: dict[str, list[object]] = {name: [] for name in positions}
        for cells in page.iter_rows(min_row=header_row + 1, max_col=len(header)):
            for name, position in positions.items():
                cell = cells[position]
                values[name].append(_as_displayed(cell) if name == "agent" else cell.value)
    return Cells(
        {name: _as_text(column, name) for name, column in values.items()},
        {name: header[position].strip() for name, position in positions.items()},
        np.arange(len(values["agent"])) + header_row + 1,
        sheet=page.title,
    )


def _as_displayed(cell: Any) -> object:
    """Spreadsheets keep the id 007 as the number 7 with the format 000."""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _as_text(values: Iterable[object], name: str) -> pa.ChunkedArray:
    """Spell out a column of Python objects, in which numbers and text may be mixed."""

    def spell(value: object) -> str | None:
        if isinstance(value, float | np.floating | Decimal) and np.isfinite(float(value)):
            if value == int(value):
                return str(int(value))
            if name not in ("agent", "round"):
                # 1234e-3 has no decimal mark, so it reads the same however the text cells do.
                sign, digits, exponent = Decimal(str(value)).as_tuple()
                return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
        return None if value is None else str(int(value) if isinstance(value, bool) else value)

    return pa.chunked_array([[spell(value) for value in values]], pa.string())


def _plain(cells: pa.ChunkedArray, header: str) -> pa.ChunkedArray:
    """Keep numbers as they are, and make anything else text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells
    if pa.types.is_decimal(cells.type) or pa.types.is_boolean(cells.type):
        whole = pa.types.is_boolean(cells.type) or cells.type.scale == 0
        return cells.cast(pa.int64() if whole else pa.float64())
    try:
        return cells.cast(pa.string())
    except pa.ArrowNotImplementedError as error:
        raise InputError(
            f"column {shown(header)} holds {cells.type}. Give each cell one number, date or text."
        ) from error
