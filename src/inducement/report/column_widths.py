"""How a table's columns share the width of a terminal.

Rich can only narrow a table that is too wide, by cutting or folding its numbers. Here it is split
into several tables instead, and only headers and text are wrapped.
"""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from inducement.report.cells import FormattedColumn

GAP = 2  # Spaces between columns.
_NARROW_TEXT = 24  # Text is wrapped down to this width before a table is split.


def widest(texts: Sequence[str]) -> int:
    return max([1, *map(cell_len, texts)])


def split_columns(
    columns: list[FormattedColumn], width: int, naming: int | None
) -> Iterator[list[FormattedColumn]]:
    """Groups of columns that fit, each starting with the columns that name the rows."""
    least = [_width_with_text_wrapped(column) for column in columns]

    def fits(part: list[int]) -> bool:
        return _span([least[at] for at in part]) <= width

    every = list(range(len(columns)))
    count = naming or next((at for at in every if columns[at].numeric), 1) or 1
    while count > 1 and not all(fits([*every[:count], other]) for other in every[count:]):
        count -= 1
    part = every[: count + 1]
    for other in every[count + 1 :]:
        if not fits([*part, other]):
            yield [columns[at] for at in part]
            part = every[:count]
        part.append(other)
    if part:
        yield [columns[at] for at in part]


def fitted_widths(columns: Sequence[FormattedColumn], width: int) -> list[int]:
    """Each column's room. Headers are wrapped first, then text between words, then long names."""
    widths = [widest([column.header, *column.cells]) for column in columns]
    for least in (_width_with_header_wrapped, _width_with_text_wrapped, _width_with_words_folded):
        if _span(widths) <= width:
            break
        floors = [least(column) for column in columns]
        while _span(widths) > width:
            slack = [now - floor for now, floor in zip(widths, floors, strict=True)]
            if max(slack) <= 0:
                break
            widths[slack.index(max(slack))] -= 1
    return widths


def _width_with_header_wrapped(column: FormattedColumn) -> int:
    return widest([*column.header.split(), *column.cells])


def _width_with_text_wrapped(column: FormattedColumn) -> int:
    if column.numeric:
        return _width_with_header_wrapped(column)
    words = " ".join([column.header, *column.cells]).split()
    return max(widest(words), min(_width_with_header_wrapped(column), _NARROW_TEXT))


def _width_with_words_folded(column: FormattedColumn) -> int:
    return widest(column.cells) if column.numeric else 2  # An East Asian character takes two.


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)
