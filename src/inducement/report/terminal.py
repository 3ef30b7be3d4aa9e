"""A report as plain text, which Rich wraps and draws.

Every text reaches Rich as a `Text`, so nothing in it is read as markup.
"""

import io
import sys
from collections.abc import Sequence
from itertools import chain, groupby

import rich.table
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.text import Text

from inducement.report.cells import FormattedColumn, format_table, printable
from inducement.report.column_widths import GAP, fitted_widths, split_columns, widest
from inducement.report.content import Report, Table

_MOST_ROWS = 100
_ASCII = {"±": "+/-", "≥": ">=", "≤": "<=", "–": "-", "−": "-", "×": "x", "∞": "inf", "’": "'"}


def render_text(report: Report, width: int = 80) -> str:
    """The title, opening, tables, notes, findings and listing, in at most `width` columns."""
    return _TextRenderer(width, "utf-8").report(report)


def print_report(report: Report) -> None:
    """Print a report in characters that standard output can carry."""
    print(_TextRenderer(80, sys.stdout.encoding or "utf-8").report(report))


class _TextRenderer:
    """Turns each part of a report into lines of one width and encoding."""

    def __init__(self, width: int, encoding: str) -> None:
        self.width = width
        self.encoding = encoding
        self.spellings = {
            ord(sign): spelling
            for sign, spelling in _ASCII.items()
            if not sign.encode(encoding, "ignore")
        }
        # The text must not depend on the terminal, the notebook or the platform.
        self.console = Console(
            file=io.StringIO(), color_system=None, force_jupyter=False, legacy_windows=False
        )

    def report(self, report: Report) -> str:
        title = self.prose(report.title)
        underline = "=" * max(map(cell_len, title), default=0)
        blocks = [[*title, underline, *self.prose(" ".join(report.opening))]]
        blocks += [self.prose(report.subtitle)]
        blocks += [self.table(table) for table in report.tables]
        blocks += [self.prose(text) for text in (*report.notes, *report.findings)]
        blocks += [self.table(report.listing)] if report.listing else []
        return "\n\n".join("\n".join(block) for block in blocks if any(block))

    def encodable(self, text: str) -> str:
        """Done before measuring, since a substitute may be wider than its character."""
        spelt = text.translate(self.spellings)
        return spelt.encode(self.encoding, "backslashreplace").decode(self.encoding)

    def prose(self, text: str) -> list[str]:
        return self.wrapped(self.encodable(printable(text)), self.width) if text else []

    def wrapped(self, text: str, width: int) -> list[str]:
        """Break at spaces, and inside a word only if it is longer than a line."""
        if cell_len(text) <= width:
            return [text]
        return [line.plain.strip() for line in Text(text).wrap(self.console, width)]

    def table(self, table: Table) -> list[str]:
        formatted, more = format_table(table, _MOST_ROWS)
        columns = [
            FormattedColumn(self.encodable(header), list(map(self.encodable, cells)), numeric)
            for header, cells, numeric in formatted
        ]
        lines = self.prose(table.title)
        for part in split_columns(columns, self.width, table.naming_columns):
            lines += ["", *self.drawn(part)]
        if not table.title:
            del lines[:1]
        return [*lines, *self.prose(more), *self.prose(table.note)]

    def drawn(self, columns: Sequence[FormattedColumn]) -> list[str]:
        """The lines of a table whose columns fit side by side."""
        table = rich.table.Table(box=None, padding=(0, GAP, 0, 0))
        cells, span = [], 0
        for column, room in zip(columns, fitted_widths(columns, self.width), strict=True):
            header, *own = (self.wrapped(text, room) for text in (column.header, *column.cells))
            width = widest([line for lines in (header, *own) for line in lines])
            if column.numeric:
                # Rich's own alignment would drop the spaces that line up decimal points.
                own = [[" " * (width - cell_len(line)) + line for line in lines] for lines in own]
            side: JustifyMethod = "right" if column.numeric else "left"
            heading = Text("\n".join([*header, "-" * width]), justify=side)
            table.add_column(heading, width=width, overflow="fold", no_wrap=True)
            cells.append(own)
            span += width + GAP
        for _, rows in groupby(zip(*cells, strict=True), key=_unless_one_line):
            table.add_row(*(Text("\n".join(chain(*own))) for own in zip(*rows, strict=True)))
        lines = self.console.render_lines(table, self.console.options.update_width(span))
        return ["".join(segment.text for segment in line).rstrip() for line in lines]


def _unless_one_line(row: Sequence[list[str]]) -> object:
    """A key that groups rows of one line, as Rich draws them twice as quickly in one piece."""
    return object() if any(len(lines) > 1 for lines in row) else None
