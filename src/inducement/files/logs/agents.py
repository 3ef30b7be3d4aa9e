"""Who each row is about."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from inducement.files.logs.cells import (
    GARBLED,
    REPLACEMENT,
    SPREADSHEET_ERROR,
    Cells,
    SourceColumn,
    all_bytes,
    combinations,
    composed,
    distinct,
    from_texts,
    matches,
    option,
    pc,
    require_filled,
    shown,
    take,
    to_numpy,
)
from inducement.files.logs.log import Log
from inducement.spec.errors import InputError

JOINER = " / "  # Between the parts of an id that has several columns.


def read_agents(cells: Cells, filled: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """The ids in order, and each row's index among them. Only `filled` rows need one."""
    columns = [cells.column(position) for position in cells.header.agent]
    parts = [_read_ids(column, bool(cells.separator)) for column in columns]
    for _, indices in parts:
        filled = filled | (indices >= 0)
    for column, (_, indices) in zip(columns, parts, strict=True):
        require_filled(column, filled & (indices < 0), "agent")
    if len(parts) == 1 or not filled.any():
        return parts[0]
    members, combination_of = combinations([indices[filled] for _, indices in parts])
    order = np.lexsort(members[::-1])
    texts = [take(ids, member[order]) for (ids, _), member in zip(parts, members, strict=True)]
    ids = pc.binary_join_element_wise(*texts, from_texts([JOINER])[0])
    if len(ids.unique()) < len(ids):
        raise InputError(
            f"two agents get the same id when their columns are joined by {JOINER!r}. Take that "
            "text out of the ids."
        )
    agents = np.full(len(filled), -1)
    agents[filled] = np.argsort(order)[combination_of]
    return ids, agents


def _read_ids(column: SourceColumn, from_text: bool) -> tuple[pa.Array, np.ndarray]:
    """One column's ids in order (by value if all are digits), and each row's index, or -1."""
    ids, indices = distinct(column.cells)
    rounded = (
        "is a number too long to be kept exactly, so agents may have merged. Save ids as text."
    )
    text = all_bytes(ids)
    faults = {
        "#": (SPREADSHEET_ERROR, "is a spreadsheet's error, not an id. Mend the formula."),
        "+": (r"^\d(\.\d+)?[eE]\+(1[1-9]|[2-9]\d)$", rounded),
    }
    if from_text:
        faults[REPLACEMENT] = (REPLACEMENT, GARBLED)
    for sign, (pattern, problem) in faults.items():
        if sign.encode() in text and (faulty := matches(ids, pattern)).any():
            raise column.fault(int(np.argmax(indices == faulty.argmax())), problem)
    if pa.types.is_floating(column.cells.type):
        exact_below = 2.0 ** (np.finfo(f"f{column.cells.type.bit_width // 8}").nmant + 1)
        if (inexact := abs(to_numpy(column.cells, np.float64)) >= exact_below).any():
            raise column.fault(int(inexact.argmax()), rounded)
    if not text.isascii() or b"\0" in text:
        ids, indices = _merged_lookalikes(ids, indices)
    if from_text and b"'" in text:
        # Undo the quote that keeps a spreadsheet from running an id as a formula.
        bare = pc.replace_substring_regex(ids, r"^'([-=+@\t\r])", r"\1").dictionary_encode()
        ids, indices = bare.dictionary, np.append(to_numpy(bare.indices, np.int64), -1)[indices]
    order = _id_order(ids)
    ranks = np.full(len(ids) + 1, -1)
    ranks[order] = np.arange(len(ids))
    return take(ids, order), ranks[indices]


def _id_order(ids: pa.Array) -> np.ndarray:
    keys = {"id": ids}
    if all_bytes(ids).isdigit():
        lengths = to_numpy(pc.binary_length(ids), np.int32)
        if lengths.max() < 19:  # They fit in 64 bits.
            return np.lexsort((-lengths, to_numpy(ids, np.int64)))
        digits = pc.utf8_ltrim(ids, "0")
        keys = {"length": pc.utf8_length(digits), "digits": digits, "id": ids}
    table = pa.Table.from_arrays(list(keys.values()), list(keys))
    return to_numpy(pc.sort_indices(table, [(key, "ascending") for key in keys]), np.int64)


def _merged_lookalikes(ids: pa.Array, indices: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """Ids that look the same are the same, however accents are encoded or the text is padded."""
    visible = pc.replace_substring_regex(ids, "^[\0\u200b\ufeff]+|[\0\u200b\ufeff]+$", "")
    groups = to_numpy(pc.utf8_normalize(visible, "NFD").dictionary_encode().indices, np.int64)
    return take(visible, np.unique(groups, return_index=True)[1]), np.append(groups, -1)[indices]


def _spelt_alike(ids: pa.Array) -> np.ndarray:
    """A number for each id, which is the same whatever its case, spacing or final point."""
    text = all_bytes(ids)
    folded = pc.utf8_lower(ids if text.isascii() else pc.utf8_normalize(ids, "NFKC"))
    if b"." in (text := all_bytes(folded)):
        folded = pc.replace_substring_regex(folded, r"^(\d+)\.0+$|\.+$", r"\1")
    if any(space in text for space in (b"  ", b"\t", b"\n", b"\r")):
        folded = pc.replace_substring_regex(folded, r"\s+", " ")
    return to_numpy(folded.dictionary_encode().indices, np.int64)


def read_labels(column: SourceColumn, from_text: bool) -> tuple[list[str], np.ndarray]:
    """The names of rules or groups, each in its commonest spelling, and each row's index or NaN."""
    texts, indices = _read_ids(column, from_text)
    counts, groups = np.bincount(indices + 1, minlength=len(texts) + 1)[1:], _spelt_alike(texts)
    order = np.lexsort((-counts, groups))
    commonest = order[np.unique(groups[order], return_index=True)[1]]
    return take(texts, commonest).to_pylist(), np.append(groups, np.nan)[indices]


def refuse_respelt_ids(log: Log, ids: pa.Array, as_written: Collection[str]) -> None:
    """`North` and `north.`, or 1 and 1.0, are one agent spelt twice, unless they share a round."""
    text = all_bytes(ids)
    if text.isalnum() and text in (text.lower(), text.upper()):
        return
    groups = _spelt_alike(ids)
    alike = np.bincount(groups)[groups] > 1
    if not alike.any() or not set(as_written).isdisjoint(map(composed, log.agent_ids[alike])):
        return
    rows = np.flatnonzero(alike[log.agents])
    if len(np.unique((groups[log.agents[rows]] << 31) + log.rounds[rows])) < len(rows):
        return
    pair = np.flatnonzero(groups == groups[alike.argmax()])[:2]
    first, second = sorted(np.searchsorted(log.agents, pair), key=log.source_rows.item)
    raise InputError(
        f"{log.where(second)} has nearly the id of row {log.source_rows[first]} "
        f"({shown(log.agent_ids[log.agents[first]])}), and they share no round. Spell them alike "
        "if they are one agent. If not, give "
        f"{option('as_written', log.agent_ids[log.agents[second]])}."
    )
