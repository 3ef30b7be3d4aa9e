"""The files of z-Tree, in which the rows of several tables take turns, each below its header."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from inducement.files.logs.cells import Cells, from_texts
from inducement.files.logs.header import Header
from inducement.files.logs.header_search import WantedColumns

_UNHEADED = ("session", "treatment", "table")  # What the first three cells of any row hold.


def is_ztree(first_line: str) -> bool:
    return bool(re.match(r"\w+\t\d+\tglobals\tPeriod\t", first_line))


def read_ztree(lines: Iterable[str], wanted: WantedColumns) -> Cells:
    """The rows of the first table that has the wanted columns, in each treatment that has them."""
    tables: dict[tuple[str, ...], list[tuple[int, list[str]]]] = {}
    current: dict[tuple[str, ...], list[tuple[int, list[str]]]] = {}
    others = 0
    for number, line in enumerate(lines, start=1):
        row = line.rstrip("\r\n").split("\t")
        if row[3:4] == ["Period"]:
            current[tuple(row[:3])] = tables.setdefault((row[2], *_UNHEADED, *row[3:]), [])
        elif tuple(row[:3]) in current:
            current[tuple(row[:3])].append((number, row))
        else:
            others += bool(line.strip())
    # Other tables, such as `contracts`, may have the same columns.
    keys = sorted(tables, key=lambda key: key[0] != "subjects")
    index, header = wanted.find([key[1:] for key in keys])
    records = []
    for key, rows in tables.items():
        if key[0] == keys[index][0] and wanted.is_header(key[1:], wide=bool(header.periods)):
            records += [(number, _aligned(row, key[1:], header)) for number, row in rows]
        else:
            others += len(rows)
    records.sort()
    columns = {
        position: pa.chunked_array([from_texts(row[at] for _, row in records)])
        for at, position in enumerate(header.positions)
    }
    numbers = np.array([number for number, _ in records], int)
    left_out = (f"{others:,} left out in z-Tree's other tables",)
    return Cells(columns, header, numbers, separator="\t", left_out=left_out)


def _aligned(row: list[str], titles: Sequence[str], header: Header) -> list[str]:
    """Treatments may order their variables differently. A dash is a variable with no value."""
    cells = dict(zip(titles, row, strict=False))
    wanted = (cells.get(header.titles[position], "") for position in header.positions)
    return ["" if cell == "-" else cell for cell in wanted]
