"""A log's cells before they are interpreted, and passage between Arrow and NumPy.

Arrow's own `array`, `scalar` and `to_numpy` import pandas, which takes longer than reading
most logs. The helpers here share buffers instead.
"""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from inducement.files.logs.header import Header
from inducement.spec.errors import InputError

# Arrow generates its compute functions at import, so type checkers cannot see them.
pc: Any = pyarrow.compute

REPLACEMENT = "\ufffd"  # What decoding leaves for a byte that it cannot read.
GARBLED = "is garbled. Save the file as CSV UTF-8, or give its --encoding (cp1252, utf-16, ...)."
SPREADSHEET_ERROR = r"^(#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|CALC!)|#{3,})$"


@dataclass(frozen=True)
class Cells:
    """The wanted columns of a source, by position, as text or as the source typed them."""

    columns: dict[int, pa.ChunkedArray]
    header: Header
    rows: np.ndarray  # The number by which the user knows each row.
    separator: str = ""  # Empty unless the source is delimited text.
    sheet: str = ""
    left_out: tuple[str, ...] = ()  # Phrases that count the rows that were not read, and say why.

    def column(self, position: int) -> "SourceColumn":
        return SourceColumn(self.columns[position], self.header.titles[position], self.rows.item)

    def only(self, kept: np.ndarray, reason: str) -> "Cells":
        """The rows that `kept` marks, with a count of the others."""
        if kept.all():
            return self
        indices = np.flatnonzero(kept)
        return replace(
            self,
            columns={position: take(cells, indices) for position, cells in self.columns.items()},
            rows=self.rows[indices],
            left_out=(*self.left_out, f"{len(kept) - len(indices):,} {reason}"),
        )


@dataclass(frozen=True)
class SourceColumn:
    """One column's cells, with enough about their source to complain of any of them."""

    cells: pa.ChunkedArray
    header: str  # Empty if the cells are the periods that headers name.
    row_of: Callable[[int], int]

    def fault(self, index: int, problem: str) -> InputError:
        cell = self.cells[index].as_py()
        place = f"row {self.row_of(index)}, column {shown(self.header)}:"
        return InputError(
            f"{place if self.header else 'the period'} {shown(cell)} "
            f"{GARBLED if REPLACEMENT in str(cell) else problem}"
        )


def shown(value: object) -> str:
    """A cell as a message quotes it: short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def composed(text: object) -> str:
    """Text with each accent joined to its letter, as in a scenario's names."""
    return unicodedata.normalize("NFC", str(text))


def option(name: str, value: object) -> str:
    """An option as both the command line and Python spell it."""
    return f"--{name.replace('_', '-')} {value!r} ({name}={value!r} in Python)"


def flat(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The cells in one piece."""
    return pa.concat_arrays(array.chunks) if isinstance(array, pa.ChunkedArray) else array


def to_numpy(array: pa.Array | pa.ChunkedArray, dtype: type, null: float = 0) -> np.ndarray:
    """Numbers, truth values or numerals as a NumPy array, with `null` where there is none."""
    stored = np.dtype(np.uint8 if dtype is bool else dtype)
    cast = flat(array.cast(pa.from_numpy_dtype(stored), safe=False))
    values = np.frombuffer(
        cast.buffers()[1] or b"", stored, len(cast), cast.offset * stored.itemsize
    )
    if cast.null_count:
        values = np.where(to_numpy(cast.is_null(), bool), null, values)
    return values.astype(dtype, copy=not values.flags.owndata)


def from_indices(indices: np.ndarray) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(indices, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(indices), [None, buffer])


def from_texts(texts: Iterable[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def take(array: pa.Array | pa.ChunkedArray, indices: np.ndarray) -> Any:
    """The cells at the given positions."""
    return array.take(from_indices(indices))


def all_bytes(text: pa.Array | pa.ChunkedArray) -> bytes:
    """The cells' text end to end, with that of the rest of any array that they are a slice of.

    A search of this costs next to nothing, and spares a clean log most regular expressions.
    """
    chunks = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
    return b"".join(chunk.buffers()[2] or b"" for chunk in chunks)


def matches(text: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which cells hold a match of a regular expression."""
    return to_numpy(pc.match_substring_regex(text, pattern), bool)


def distinct(cells: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct cells as trimmed text, and each row's index among them, or -1 if blank."""
    if pa.types.is_dictionary(cells.type):  # Its entries may include some that no row has.
        chunks = cells.unify_dictionaries().chunks
        encoded = pa.chunked_array([chunk.indices for chunk in chunks]).dictionary_encode()
        values = chunks[0].dictionary.take(encoded.chunks[-1].dictionary)
    else:
        encoded = cells.dictionary_encode()
        values = encoded.chunks[-1].dictionary
    rows = to_numpy(pa.chunked_array([chunk.indices for chunk in encoded.chunks]), np.int64, -1)
    if pa.types.is_floating(values.type):
        numbers = to_numpy(values, np.float64)
        if np.all((numbers == np.round(numbers)) & (abs(numbers) < 2.0**63)):
            values = values.cast(pa.int64(), safe=False)
    if pa.types.is_integer(cells.type) and not values.null_count:
        return values.cast(pa.string()), rows
    text = pc.utf8_trim_whitespace(values.cast(pa.string()))
    # Among numbers a blank is spelt "nan". Among text that could be somebody's id.
    filled = pc.match_substring_regex(text, "." if values.type == pa.string() else "[^na]")
    merged = pc.if_else(filled, text, pa.nulls(len(text), pa.string())).dictionary_encode()
    if len(merged.dictionary) == len(values):  # Nothing was blank or merged.
        return merged.dictionary, rows
    return merged.dictionary, np.append(to_numpy(merged.indices, np.int64, -1), -1)[rows]


def combinations(parts: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """The distinct rows of some columns of indices, in order of appearance, and each row's one."""
    members: list[np.ndarray] = []
    combination_of = np.zeros(len(parts[0]), np.int64)
    for indices in parts:
        size = int(indices.max()) + 1
        encoded = from_indices(combination_of * size + indices).dictionary_encode()
        earlier, own = np.divmod(to_numpy(encoded.dictionary, np.int64), size)
        members = [*(member[earlier] for member in members), own]
        combination_of = to_numpy(encoded.indices, np.int64)
    return members, combination_of


def require_filled(column: SourceColumn, blank: np.ndarray, name: str) -> None:
    """A row with anything in it must say whose it is, and when."""
    if blank.any():
        raise InputError(
            f"row {column.row_of(int(blank.argmax()))}, column {shown(column.header)}: the {name} "
            "is blank. Fill it in. If the row is a total or a note, delete it, or leave it out "
            f"with {option('where', column.header + '!=')}."
        )
