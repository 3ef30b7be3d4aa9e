"""The cells of a workbook.

openpyxl reads `.xlsx`, because it alone shows the format that makes the number 7 the id 007, and
the formulas that have no saved value. Calamine reads the other kinds.
"""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from inducement.files.logs.cell_text import as_text, spelt
from inducement.files.logs.cells import Cells, shown
from inducement.files.logs.header import Header
from inducement.files.logs.header_search import SEARCHED_ROWS, WantedColumns
from inducement.spec.errors import InputError, suggest

_KEPT_DIGITS = 15  # A spreadsheet turns any further digits of a number into zeros.


def read_xlsx(path: Path, wanted: WantedColumns, sheet: str | None) -> Cells:
    with _opened(path, formulas=False) as book:
        names = _chosen_sheets([page.title for page in book.worksheets], sheet)
        name, header_row, header = _find_header({name: book[name].values for name in names}, wanted)
        values: dict[int, list[object]] = {position: [] for position in header.positions}
        unsaved: set[tuple[int, int]] = set()
        for row in book[name].iter_rows(min_row=header_row + 1, max_col=len(header.titles)):
            for position, column in values.items():
                cell = row[position]
                column.append(_as_displayed(cell) if position in header.agent else cell.value)
                if cell.value is None and cell.data_type == "n" and hasattr(cell, "row"):
                    unsaved.add((cell.row, position))
    for position in header.numeric:
        # Some libraries save 0 as the value of every formula.
        if not any(values[position]):
            unsaved |= {
                (header_row + 1 + at, position)
                for at, value in enumerate(values[position])
                if value == 0
            }
    if header.periods:  # A year's header may be the one before it, plus one.
        unsaved |= {(header_row, at) for at, title in enumerate(header.titles) if not title}
    if unsaved:
        _refuse_formulas(path, name, header, unsaved)
    return _cells(values, header, header_row, name)


def read_other_workbook(path: Path, wanted: WantedColumns, sheet: str | None) -> Cells:
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True, empty_as_none=True
                )
                for name in _chosen_sheets(book.sheet_names, sheet)
            }
    except CalamineError as error:
        raise ValueError(str(error)) from error
    name, header_row, header = _find_header(sheets, wanted)
    values: dict[int, list[object]] = {}
    for position in header.positions:
        column = (row[position] for row in sheets[name][header_row:])
        values[position] = [cell.value if isinstance(cell, CellError) else cell for cell in column]
    return _cells(values, header, header_row, name)


@contextmanager
def _opened(path: Path, formulas: bool) -> Iterator[Any]:
    import openpyxl

    with (
        # Styles and extensions that openpyxl warns of do not touch the values.
        warnings.catch_warnings(action="ignore", category=UserWarning),
        path.open("rb") as file,
        closing(openpyxl.load_workbook(file, read_only=True, data_only=not formulas)) as book,
    ):
        for page in book.worksheets:
            page.reset_dimensions()  # Some programs record too small a size.
        yield book


def _chosen_sheets(names: list[str], sheet: str | None) -> list[str]:
    if sheet is not None and sheet not in names:
        raise InputError(f"there is no sheet {shown(sheet)}. {suggest(sheet, names)}")
    return names if sheet is None else [sheet]


def _find_header(
    sheets: Mapping[str, Iterable[Sequence[object]]], wanted: WantedColumns
) -> tuple[str, int, Header]:
    """The one sheet that has the columns, and the number of its header's row."""
    candidates = [
        ([spelt(cell) or "" for cell in row], name, number)
        for name, rows in sheets.items()
        for number, row in enumerate(islice(rows, SEARCHED_ROWS), start=1)
    ]
    index, header = wanted.find([row for row, *_ in candidates])
    _, name, header_row = candidates[index]
    for row, other, _ in candidates[index:]:
        if other != name and wanted.is_header(row, wide=bool(header.periods)):
            raise InputError(
                f"sheets {shown(name)} and {shown(other)} both have the columns. "
                "Choose one with --sheet (sheet= in Python)."
            )
    return name, header_row, header


def _as_displayed(cell: Any) -> object:
    """Spreadsheets keep the id 007 as the number 7 with the format 000."""
    if isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _refuse_formulas(path: Path, name: str, header: Header, unsaved: set[tuple[int, int]]) -> None:
    with _opened(path, formulas=True) as book:
        for number, row in enumerate(book[name].iter_rows(max_col=len(header.titles)), start=1):
            for position, cell in enumerate(row):
                if (number, position) in unsaved and cell.data_type == "f":
                    title = shown(header.titles[position]) if header.titles[position] else None
                    raise InputError(
                        f"row {number}, column {title or position + 1}: the formula has no saved "
                        "value. Open the workbook in a spreadsheet, and save it again."
                    )


def _cells(values: dict[int, list[object]], header: Header, header_row: int, name: str) -> Cells:
    for position in header.agent:
        values[position] = [
            f"{value:.14e}"
            if isinstance(value, int | float) and value >= 10**_KEPT_DIGITS
            else value
            for value in values[position]
        ]
    numeric = header.numeric
    columns = {at: as_text(column, at in numeric) for at, column in values.items()}
    rows = np.arange(len(values[header.agent[0]])) + header_row + 1
    return Cells(columns, header, rows, sheet=name)
