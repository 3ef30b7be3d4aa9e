"""Numbers as people write them. Each column is read by the one decimal mark that fits all of it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from inducement.files.logs.cells import SourceColumn, all_bytes, flat, matches, option, pc, to_numpy

# A dash is not here, because accountants write it for zero.
_BLANKS = ("", ".", "..", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "none")
_OTHER_MARK = {".": ",", ",": "."}
WHOLE_NUMBER = r"^[-+]?\d{1,15}([.,]0+|([.,\pZ]\d{3})+|(\.\d+)?[eE]\+\d+)?$"
# Spreadsheets save true and false in the language that they run in.
_TRUTHS = (
    ("y|yes|t|true|ja|oui|s[iíì]|sim|wahr|waar|vrai|vero|verdadero|verdadeiro", "1"),
    ("n|no|f|false|nein|nee|non|não|falsch|onwaar|faux|falso", "0"),
)
_BLOCK = 1 << 15
_UNIT = r"[\p{Sc}%％﹪]"
_TO_PLAIN_NUMERAL = (
    (r"[−–]", "-"),
    (rf"^([-+(]?) *{_UNIT} *| *{_UNIT}(\)?)$", r"\1\2"),
    (r"^\( *([\d.,].*?) *\)$|^([\d.,].*)-$", r"-\1\2"),
)


def read_numbers(
    columns: Mapping[int, SourceColumn], decimal: str | None, missing: Sequence[str], separator: str
) -> dict[int, np.ndarray]:
    """Each column as floats, with NaN for blanks.

    Where both marks fit a column and give different numbers (1.234), the other columns decide.
    Failing that, a point in a comma-separated file is a decimal point.
    """
    readings = {name: _readings(column, decimal, missing) for name, column in columns.items()}
    decided = {mark for reading in readings.values() if len(reading) == 1 for mark in reading}
    numbers = {}
    for name, reading in readings.items():
        if len(reading) == 1:
            (numbers[name],) = reading.values()
            continue
        differ = np.flatnonzero(abs(reading["."] - reading[","]) > 0)
        if len(decided) == 1:
            numbers[name] = reading[min(decided)]
        elif not differ.size or (separator == "," and not matches(columns[name].cells, ",").any()):
            numbers[name] = reading["."]
        else:
            raise columns[name].fault(
                differ[0],
                f"could be {reading['.'][differ[0]]:g} or {reading[','][differ[0]]:g}. Give the "
                f"decimal mark: {option('decimal', '.')} for the first, ',' for the second.",
            )
    return numbers


def with_yes_as_one(column: SourceColumn) -> SourceColumn:
    """The same cells, with 1 for yes or true and 0 for no or false."""
    cells = column.cells
    if cells.type == pa.string() and (text := all_bytes(cells)).lower() != text.upper():
        for words, number in _TRUTHS:
            cells = pc.replace_substring_regex(cells, rf"(?i)^[\s\pZ]*({words})[\s\pZ]*$", number)
    return replace(column, cells=cells)


def read_counts(column: SourceColumn) -> np.ndarray:
    """Numbers that are mostly whole. Of the two readings of 1.000, the nearer to the rest wins."""
    readings = _readings(
        replace(column, cells=pa.chunked_array([flat(column.cells)])), None, ()
    ).values()
    return min(readings, key=lambda values: (bool((values % 1).any()), np.ptp(values)))


def read_whole_numbers(column: SourceColumn) -> np.ndarray:
    """Counts that must be whole, such as round numbers."""
    values = read_counts(column)
    if (odd := (values % 1 != 0) | (abs(values) > 2**53)).any():
        raise column.fault(
            int(odd.argmax()), "is not a whole number of at most 15 digits. Mend it."
        )
    return values.astype(np.int64)


def _readings(
    column: SourceColumn, decimal: str | None, missing: Sequence[str]
) -> dict[str, np.ndarray]:
    """The column's numbers under each decimal mark that fits all of it."""
    if column.cells.type != pa.string():
        values = to_numpy(column.cells, np.float64, np.nan)
        if np.isinf(values).any():
            raise column.fault(
                int(np.isinf(values).argmax()), "is infinite. Correct it or blank it."
            )
        return dict.fromkeys(_OTHER_MARK, _blanked(values, missing))
    readings, misfits = {}, {}
    for mark in decimal or _OTHER_MARK:
        values, has_units = np.empty(len(column.cells)), False
        # Blocks bound the memory, end a wrong mark early, and keep clean stretches fast.
        for start in range(0, len(values), _BLOCK):
            text = flat(column.cells[start : start + _BLOCK])
            block, had_units = _read_block(text, mark, missing)
            values[start : start + _BLOCK] = block
            has_units |= had_units
            if np.isinf(block).any():
                misfits[mark] = start + int(np.isinf(block).argmax())
                break
        else:
            values = _blanked(values, missing)
            readings[mark] = _in_one_unit(column, values) if has_units else values
    if not readings:
        mark = max(misfits, key=misfits.__getitem__)
        cell = column.cells[misfits[mark]].as_py().strip()
        raise column.fault(
            misfits[mark],
            f"is not a finite number written like 1{_OTHER_MARK[mark]}234{mark}5. Correct it, or "
            f"if it stands for a blank, say so with {option('missing', cell[:60])}.",
        )
    return readings


def _blanked(values: np.ndarray, missing: Sequence[str]) -> np.ndarray:
    """A marker that is a number stands for it in any spelling: -999 covers -999.00."""
    for marker in missing:
        with suppress(ValueError):
            values[values == float(marker)] = np.nan
    return values


def _read_block(text: pa.Array, mark: str, missing: Sequence[str]) -> tuple[np.ndarray, bool]:
    """The numbers, infinite where a cell is no number, and whether any cell has a unit."""
    if not missing and (values := _read_bare(text, mark)) is not None:
        return values, False
    nulls = pa.nulls(len(text), pa.string())
    blanks = "|".join(re.escape(marker.strip()) for marker in (*_BLANKS, *missing))
    text = pc.utf8_trim_whitespace(text)
    text = pc.if_else(pc.match_substring_regex(text, f"(?i)^({blanks})$"), nulls, text)
    if (values := _read_bare(text, mark)) is not None:
        return values, False
    text = pc.utf8_normalize(text, "NFKC")
    had_units = bool(matches(text, _UNIT).any())
    for pattern, replacement in _TO_PLAIN_NUMERAL:
        if matches(text, pattern).any():  # Matching is far quicker than replacing.
            text = pc.replace_substring_regex(text, pattern, replacement)
    group = f"[{_OTHER_MARK[mark]} '’]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}})"
    fits = pc.match_substring_regex(
        text, rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    )
    bare = pc.replace_substring_regex(pc.if_else(fits, text, nulls), group, "")
    values = to_numpy(pc.replace_substring(bare, mark, "."), np.float64, np.nan)
    values[to_numpy(pc.invert(fits), bool)] = np.inf
    return values, had_units


def _read_bare(text: pa.Array, mark: str) -> np.ndarray | None:
    """The quick way, for numerals with no grouping or ornament."""
    if mark == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    try:
        return to_numpy(text, np.float64, np.nan)
    except pa.ArrowInvalid:
        return None


def _in_one_unit(column: SourceColumn, values: np.ndarray) -> np.ndarray:
    """Turn percentages into fractions, and refuse a mix of units."""
    any_unit = matches(column.cells, _UNIT)
    first = int(any_unit.argmax())
    unit = pc.extract_regex(column.cells[first], f"(?P<unit>{_UNIT})").as_py()["unit"]
    percent = unit in "%％﹪"
    # A bare 12 is plainly $12 among dollars, but might be 12% or 1200% among percentages.
    odd = ~matches(column.cells, re.escape(unit)) & (abs(values) > 0 if percent else any_unit)
    if odd.any():
        raise column.fault(
            int(odd.argmax()),
            f"is not in {unit}, as row {column.row_of(first)} is. "
            "Use one unit for the whole column.",
        )
    return values / 100 if percent else values
