"""The lines of delimited text that are not plain records: comments, and lines inside quotes."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from inducement.files.logs.cells import SPREADSHEET_ERROR, Cells, distinct, matches, pc, to_numpy
from inducement.files.logs.header import Header
from inducement.spec.errors import InputError

COMMENTED_OUT = "commented out with #"
_HASH_LINE = re.compile(r"^#(?!\d).*", re.MULTILINE)


@dataclass(frozen=True)
class RecordShape:
    """What tells a record's line from a line of prose."""

    header: Header
    separator: str

    def fits(self, line: str) -> bool:
        """Whether there are enough cells, with a digit where a round or a measure belongs."""
        width = max(at for at, title in enumerate(self.header.titles) if title) + 1
        quoted = next(csv.reader([line[: csv.field_size_limit()]], delimiter=self.separator), [])
        return any(
            len(cells) >= width
            and any(
                re.search(r"\d", cells[at]) for at in (*self.header.round, *self.header.numeric)
            )
            for cells in (line.split(self.separator), quoted)
        )


class CommentRemover:
    """Decodes a file block by block, counting its lines and emptying those that are comments."""

    def __init__(self, shape: RecordShape, encoding: str, header_lines: int) -> None:
        # A stray byte in a column that we do not use should not stop anyone.
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._shape, self._header_lines = shape, header_lines
        self._unfinished_line, self._quotes = "", 0
        self.lines = 0
        self.commented_rows = 0
        self.kept_hash = False  # Whether a line that starts with # may be a record.

    def __call__(self, block: bytes | pa.Buffer) -> bytes:
        text = self._unfinished_line + self._decoder.decode(bytes(block), final=not block)
        if not block and text and not text.endswith("\n"):
            text += "\n"
        end = text.rfind("\n") + 1
        text, self._unfinished_line = text[:end], text[end:]
        pieces, done = [], 0
        for match in _HASH_LINE.finditer(text) if "#" in text else ():
            pieces.append(self._passed(text[done : match.start()]))
            pieces.append(self._passed("" if self._is_comment(match[0]) else match[0]))
            done = match.end()
        text = "".join([*pieces, self._passed(text[done:])])
        self.kept_hash |= "#" in text and (text.startswith("#") or "\n#" in text)
        return text.encode()

    def _passed(self, text: str) -> str:
        # NumPy counts several times as quickly as `str.count`.
        self.lines += int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))
        self._quotes += text.count('"') if '"' in text else 0
        return text

    def _is_comment(self, line: str) -> bool:
        if self._quotes % 2 and self.lines >= self._header_lines:
            return False  # The line is inside a quoted cell.
        if self.lines < self._header_lines or not self._shape.fits(line):
            return True
        spaced = line.lstrip("#").startswith(" ")
        self.commented_rows += spaced
        return spaced


def without_commented_rows(cells: Cells) -> Cells:
    """A full row that starts with # is commented out, or else has an id such as `#12`."""
    values, value_of = distinct(cells.columns[0])
    hashed = matches(values, "^#") & ~matches(values, SPREADSHEET_ERROR)
    if 0 not in cells.header.agent and not (hashed.all() and len(values)):
        comments = hashed & (~matches(values, r"^#\d+$") | matches(values, r"^\d+$").any())
        return cells.only(~np.append(comments, False)[value_of], COMMENTED_OUT)
    bare = pc.utf8_ltrim(values, "# ")
    comments = hashed & to_numpy(pc.is_in(bare, values), bool)
    numbered = matches(values, r"^#\d") & ~matches(values, r"^\d").any()
    if not hashed.all() and (unclear := hashed & ~comments & ~numbered).any():
        raise cells.column(0).fault(
            int(np.argmax(value_of == unclear.argmax())),
            "may be an id or a row that is commented out. Put quotes around an id, or a space "
            "after the # of a comment.",
        )
    return cells.only(~np.append(comments, False)[value_of], COMMENTED_OUT)


def refuse_stray_quotes(lines: Iterable[str], shape: RecordShape, first_row: int) -> None:
    """A quote that opens by accident makes one cell of all the rows up to the next quote."""
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            pending.append(line.rstrip("\n"))
            yield line

    row = first_row
    try:
        for _ in csv.reader(remembered(), delimiter=shape.separator):
            if len(pending) > 1 and _hides_records(pending, shape):
                break
            pending.clear()
            row += 1
        else:
            return
    except csv.Error:  # A cell has outgrown the parser's limit.
        if len(pending) == 1:
            return
    raise InputError(
        f"row {row} opens a quote that does not close on its line, and so takes in the rows below "
        "it. Close or delete the quote."
    )


def _hides_records(lines: list[str], shape: RecordShape) -> bool:
    """A true cell of several lines closes properly, and its row has only one set of cells."""
    try:
        next(csv.reader(lines, delimiter=shape.separator, strict=True))
    except csv.Error:
        return any(line.strip() for line in lines[1:])
    return sum(map(shape.fits, lines)) + lines[0].startswith("#") > 1
