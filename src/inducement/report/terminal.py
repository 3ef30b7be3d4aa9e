"""A report as plain text. This runs on every command, so it imports nothing heavy."""

import sys
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from inducement.report.cells import Column, format_table, printable
from inducement.report.content import Report, Table

_MOST_ROWS = 100
_GAP = "  "
_NARROW_TEXT = 24  # Text is wrapped down to this width before a table is split.
_ASCII = {"±": "+/-", "≥": ">=", "≤": "<=", "–": "-", "−": "-", "×": "x", "∞": "inf", "’": "'"}


def render_text(report: Report, width: int = 80) -> str:
    """The title, tables, notes and, last of all, the findings, in at most `width` columns."""
    return _Layout(width, "utf-8").report(report)


def print_report(report: Report) -> None:
    """Print a report in characters that standard output can carry."""
    print(_Layout(80, sys.stdout.encoding or "utf-8").report(report))


class _Layout:
    def __init__(self, width: int, encoding: str) -> None:
        self.width = width
        self.encoding = encoding
        self.spellings = {
            ord(sign): spelling
            for sign, spelling in _ASCII.items()
            if not sign.encode(encoding, "ignore")
        }

    def report(self, report: Report) -> str:
        title = self.prose(report.title)
        underline = "=" * max(map(cell_len, title), default=0)
        blocks = [[*title, underline, *self.prose(report.subtitle)]]
        blocks += [self.table(table) for table in report.tables]
        blocks += [self.prose(text) for text in (*report.notes, *report.findings)]
        return "\n\n".join("\n".join(block) for block in blocks if any(block))

    def encodable(self, text: str) -> str:
        """Done before measuring, since a substitute may be wider than its character."""
        spelt = text.translate(self.spellings)
        return spelt.encode(self.encoding, "backslashreplace").decode(self.encoding)

    def prose(self, text: str) -> list[str]:
        return _wrap(self.encodable(printable(text)), self.width)

    def table(self, table: Table) -> list[str]:
        formatted, more = format_table(table, _MOST_ROWS)
        columns = [
            Column(self.encodable(header), [self.encodable(cell) for cell in cells], numeric)
            for header, cells, numeric in formatted
        ]
        lines = self.prose(table.title)
        for part in _split(columns, self.width):
            lines += ["", *_grid(part, _fit(part, self.width))]
        if not table.title:
            del lines[:1]
        return [*lines, *self.prose(more), *self.prose(table.note)]


def _wrap(text: str, width: int) -> list[str]:
    """Break at spaces, and inside a word only if it is longer than a line."""
    if cell_len(text) <= width:
        return [text] if text else []
    lines: list[str] = []
    for word in filter(None, text.split(" ")):
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines += chop_cells(word, width)
    return lines


def _widest(texts: Sequence[str]) -> int:
    return max([1, *map(cell_len, texts)])


def _snug(column: Column) -> int:
    """The width of a column whose header is wrapped."""
    return _widest([*column.header.split(), *column.cells])


def _least(column: Column) -> int:
    """The width of a column whose header and long text are both wrapped."""
    if column.numeric:
        return _snug(column)
    words = " ".join([column.header, *column.cells]).split()
    return max(_widest(words), min(_snug(column), _NARROW_TEXT))


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _split(columns: list[Column], width: int) -> Iterator[list[Column]]:
    """Groups of columns that fit, each starting with the columns that name the rows."""

    def fits(part: list[Column]) -> bool:
        return _span([_least(column) for column in part]) <= width

    count = next((index for index, column in enumerate(columns) if column.numeric), 1) or 1
    while count > 1 and not all(fits([*columns[:count], other]) for other in columns[count:]):
        count -= 1
    part = columns[: count + 1]
    for column in columns[count + 1 :]:
        if not fits([*part, column]):
            yield part
            part = columns[:count]
        part.append(column)
    if part:
        yield part


def _fit(columns: list[Column], width: int) -> list[int]:
    """Column widths. Headers give way first, then text between words, then overlong names."""
    widths = [_widest([column.header, *column.cells]) for column in columns]
    last_resort = [_widest(column.cells) if column.numeric else 2 for column in columns]
    for floors in (list(map(_snug, columns)), list(map(_least, columns)), last_resort):
        while _span(widths) > width:
            slack = [now - floor for now, floor in zip(widths, floors, strict=True)]
            if max(slack) <= 0:
                break
            widths[slack.index(max(slack))] -= 1
    return [
        _widest([line for text in (column.header, *column.cells) for line in _wrap(text, room)])
        for column, room in zip(columns, widths, strict=True)
    ]


def _grid(columns: list[Column], widths: list[int]) -> list[str]:
    def row(texts: Sequence[str], step: int = 1) -> list[str]:
        """The lines of one row. A step of -1 rests short cells on the bottom line."""
        wrapped = [_wrap(text, room)[::step] for text, room in zip(texts, widths, strict=True)]
        return [
            _GAP.join(map(_pad, parts, widths, columns)).rstrip()
            for parts in zip_longest(*wrapped, fillvalue="")
        ][::step]

    lines = row([column.header for column in columns], step=-1)
    lines += row(["-" * room for room in widths])
    for texts in zip(*(column.cells for column in columns), strict=True):
        lines += row(texts)
    return lines


def _pad(text: str, width: int, column: Column) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if column.numeric else text + padding
