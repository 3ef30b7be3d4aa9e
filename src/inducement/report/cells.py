"""A table's cells as text, ready to be laid out in a terminal or on a page."""

import re
from typing import NamedTuple

from inducement.report.content import Table
from inducement.report.numbers import format_column, is_number

# Control codes, overrides of the writing direction, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class FormattedColumn(NamedTuple):
    """Formatted cells under their header. Numeric ones are to be aligned on the right."""

    header: str
    cells: list[str]
    numeric: bool


def printable(text: str) -> str:
    """One line of text in which nothing can act on a terminal: such characters are spelt out."""
    return _UNPRINTABLE.sub(
        lambda found: " " if found[0].isspace() else ascii(found[0])[1:-1], text
    )


def format_table(table: Table, most_rows: int) -> tuple[list[FormattedColumn], str]:
    """The first rows of a table, and a line that counts the rest (empty if there are none)."""
    columns = []
    for header, cells in table.columns.items():
        shown = list(cells[:most_rows])
        texts = [printable(text) for text in format_column(shown)]
        numeric = any(map(is_number, shown)) or all(cell is None for cell in shown)
        columns.append(FormattedColumn(printable(header), texts, numeric))
    if len(columns) > 1:
        first = next(iter(table.columns.values()))
        for row in range(1, len(columns[0].cells)):
            if first[row] == first[row - 1]:
                columns[0].cells[row] = ""
    hidden = max(map(len, table.columns.values()), default=0) - most_rows
    return columns, f"... {hidden:,} more row{'s' * (hidden > 1)}" if hidden > 0 else ""
