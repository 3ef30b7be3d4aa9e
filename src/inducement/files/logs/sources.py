"""The cells of a log, whatever holds it."""

import csv
import struct
import zlib
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa

from inducement.files.logs.cell_text import as_text
from inducement.files.logs.cells import Cells, pc, shown
from inducement.files.logs.delimited import read_delimited
from inducement.files.logs.header_search import WantedColumns
from inducement.files.logs.workbooks import read_other_workbook, read_xlsx
from inducement.spec.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# What the libraries raise on a damaged file. A fault in a workbook's XML is a SyntaxError.
_DAMAGE = (ValueError, LookupError, SyntaxError, BadZipFile, csv.Error, struct.error, zlib.error)


def read_file(path: Path, wanted: WantedColumns, encoding: str, sheet: str | None) -> Cells:
    """Read a file in the format that its extension names, or else as delimited text."""
    try:
        match path.suffix.lower():
            case ".xlsx" | ".xlsm":
                return read_xlsx(path, wanted, sheet)
            case ".xlsb" | ".ods":
                return read_other_workbook(path, wanted, sheet)
            case ".xls":
                return _read_xls(path, wanted, encoding, sheet)
            case ".parquet" | ".pq":
                return _read_parquet(path, wanted)
            case ".dta":
                import pandas as pd

                return read_frame(pd.read_stata(path, convert_categoricals=False), wanted, first=1)
            case ".numbers" | ".sav" | ".json" | ".zip" | ".gz":
                raise InputError("this format is not read. Use CSV, TSV, Excel, Parquet or Stata.")
        return read_delimited(path, wanted, encoding)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read it ({error.strerror or error}). Check the path.") from error
    except _DAMAGE as error:
        raise InputError(
            f"cannot read it ({error}). Check that it is what its extension says, or save it again."
        ) from error


def _read_xls(path: Path, wanted: WantedColumns, encoding: str, sheet: str | None) -> Cells:
    """Programs give this extension to whatever Excel will open. z-Tree's is tab-separated text."""
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return read_other_workbook(path, wanted, sheet)
    if start.startswith(b"PK\x03\x04"):
        return read_xlsx(path, wanted, sheet)
    if start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
        raise InputError("it is a web page or XML. Open it in a spreadsheet, and save it as .xlsx.")
    return read_delimited(path, wanted, encoding)


def read_frame(frame: "pd.DataFrame", wanted: WantedColumns, first: int = 0) -> Cells:
    """The named levels of a DataFrame's index count as columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    # The columns of a pivot table are pairs, such as ("sales", 2021).
    labels = (label if isinstance(label, tuple) else (label,) for label in frame.columns)
    _, header = wanted.find([[" ".join(map(str, label)) for label in labels]])
    columns = {}
    for position in header.positions:
        series, is_measure = frame.iloc[:, position], position in header.numeric
        if series.dtype.name.startswith(("category", "Sparse", "complex")):
            series = series.astype(object)
        if series.dtype.name.startswith("period"):
            series = series.dt.start_time if "[W" in series.dtype.name else series.astype("string")
        if series.dtype == object:
            columns[position] = as_text(series.where(series.notna(), None), is_measure)
        else:
            cells = pa.table({"cells": series})["cells"]
            columns[position] = _plain(cells, header.titles[position], is_measure)
    return Cells(columns, header, np.arange(len(frame)) + first)


def _read_parquet(path: Path, wanted: WantedColumns) -> Cells:
    import pyarrow.parquet

    with path.open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        titles = file.schema_arrow.names
        _, header = wanted.find([titles])
        names = [titles[position] for position in header.positions]
        typed = (file.schema_arrow.pandas_metadata or {}).get("columns", ())
        if any(str(column.get("numpy_type")).startswith("period[") for column in typed):
            import pandas as pd  # A Period is stored as a bare count, which pandas can read.

            return read_frame(pd.read_parquet(stream, columns=names), wanted, first=1)
        # Parquet keeps each distinct id once, and spelling them out row by row takes long.
        only_ids = {*header.agent} - {*header.filters.values(), *header.numeric}
        ids = [titles[at] for at in only_ids if not pa.types.is_nested(file.schema_arrow[at].type)]
        table = pyarrow.parquet.ParquetFile(stream, read_dictionary=ids).read(names)
    columns = {}
    for position, name in zip(header.positions, names, strict=True):
        cells = table[name]
        is_coded = name in ids and cells.type == pa.dictionary(pa.int32(), pa.string())
        columns[position] = cells if is_coded else _plain(cells, name, position in header.numeric)
    return Cells(columns, header, np.arange(len(table)) + 1)


def _plain(cells: pa.ChunkedArray, title: str, is_measure: bool) -> pa.ChunkedArray:
    """Keep numbers as they are, and make anything else text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells
    if pa.types.is_duration(cells.type):
        raise InputError(
            f"column {shown(title)} holds lengths of time, which have no one unit. Make them "
            "numbers, as in column / pd.Timedelta(hours=1)."
        )
    if is_measure and (pa.types.is_decimal(cells.type) or pa.types.is_boolean(cells.type)):
        return cells.cast(pa.float64())
    if pa.types.is_boolean(cells.type):
        return cells.cast(pa.int64())
    if pa.types.is_decimal(cells.type):  # A float would lose the last digits of a long id.
        return pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+$", "")
    try:
        return cells.cast(pa.string())
    except pa.ArrowNotImplementedError as error:
        raise InputError(
            f"column {shown(title)} holds {cells.type}. Give each cell one number, date or text."
        ) from error
