"""Writing a scenario's tables as TOML."""

import functools
import operator
import re
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from inducement.spec import kinds
from inducement.spec.documents import LINE_UPS, default_line_ups, parse_document
from inducement.spec.errors import InputError
from inducement.spec.settings import Settings

_SECTIONS = {("principal", "contract"), *LINE_UPS}
"""Below the top level, these get a [heading], and other tables are written on one line."""
_ORDERED = {("outcomes",), *LINE_UPS}
"""The tables whose order is that of a report's rows or columns."""
_SECTION_END = re.compile(r"\n\s*\[|\n?\Z")


def to_toml(document: Mapping[str, Any], like: str = "") -> str:
    """The text of a scenario file. It keeps the comments, order and layout of the text `like`.

    TOML Kit cannot edit every layout: a new heading, for one, captures the dotted keys that follow
    it. So the edit is read back. If it is wrong, new entries are written as dotted keys instead,
    and as a last resort the comments go above a fresh layout.
    """
    old, new = parse_document(like), plain(document)
    for (player, key), line_up in default_line_ups(new).items():
        is_implied = player in old and key not in old[player]
        if is_implied and _is_same(new[player].get(key), line_up, (player, key)):
            del new[player][key]
    for dotted in (False, True) if like else ():
        with suppress(Exception):  # It fails in many ways on tables that are written in pieces.
            text = _edited(_with_new_keys(like, new) if dotted else like, new, inline=dotted)
            if _is_same(parse_document(text), new, ()):
                return text
    return "".join(_comments(like)) + _edited("", new, inline=False)


def _with_new_keys(text: str, new: Mapping[str, Any], path: tuple[str, ...] = ()) -> str:
    """The text with a dotted key for each new entry, where some section can take it."""
    old = functools.reduce(operator.getitem, path, parse_document(text))
    for key, value in new.items():
        if key not in old:
            text = _with_key(text, (*path, key), value)
        elif isinstance(old[key], dict) and isinstance(value, dict):
            text = _with_new_keys(text, value, (*path, key))
    return text


def _with_key(text: str, path: tuple[str, ...], value: Any) -> str:
    wanted = parse_document(text)
    functools.reduce(operator.getitem, path[:-1], wanted)[path[-1]] = value
    written = tomlkit.item(_item(value, path, inline=True)).as_string()
    for section_end in _SECTION_END.finditer(text):
        before, after = text[: section_end.start()], text[section_end.start() :]
        for depth in range(len(path)):
            tried = f"{before}\n{tomlkit.key(path[depth:]).as_string()} = {written}{after}"
            with suppress(InputError):
                if parse_document(tried) == wanted:
                    return tried
    return text


def _edited(text: str, new: Mapping[str, Any], inline: bool) -> str:
    """The text with its values changed. If `inline`, no new table gets a heading."""

    def update(
        table: MutableMapping[str, Any],
        old: Mapping[str, Any],
        new: Mapping[str, Any],
        path: tuple[str, ...],
    ) -> None:
        kept = [key for key in old if key in new]
        while path in _ORDERED and kept != list(new)[: len(kept)]:
            kept.pop()  # It is out of order, so it is added again at the end.
        for key in old.keys() - kept:
            del table[key]
        for key, value in new.items():
            place = (*path, key)
            if key in kept and isinstance(old[key], dict) and isinstance(value, dict):
                update(table[key], old[key], value, place)
            elif key not in kept or old[key] != value:
                on_one_line = inline or key in kept or isinstance(table, InlineTable)
                table[key] = _item(value, place, on_one_line)

    edited = tomlkit.parse(text)
    update(edited, parse_document(text), new, ())
    return tomlkit.dumps(edited)


def _item(value: Any, path: tuple[str, ...], inline: bool) -> Any:
    if not isinstance(value, dict):
        return value
    inline = inline or (len(path) > 1 and path not in _SECTIONS)
    table = tomlkit.inline_table() if inline else tomlkit.table()
    for key, entry in value.items():
        table[key] = _item(entry, (*path, key), inline)
    return table


def _is_same(one: Any, other: Any, path: tuple[str, ...]) -> bool:
    if not (isinstance(one, Mapping) and isinstance(other, Mapping)):
        return bool(one == other)
    arranged = list if path in _ORDERED else sorted
    return arranged(one) == arranged(other) and all(
        _is_same(one[key], other[key], (*path, key)) for key in one
    )


def _comments(text: str) -> Iterator[str]:
    """Each line that may have a comment, as a comment, so that its subject stays with it."""
    for line in map(str.strip, text.split("\n")):
        if "#" in line:
            yield f"{line}\n" if line.startswith("#") else f"# Was: {line}\n"


def plain(node: Any) -> Any:
    """A copy made only of what TOML can hold."""
    if isinstance(node, Settings):
        return plain({"kind": kinds.kind_of(node), **node.given()})
    if isinstance(node, Mapping):
        return {key: plain(value) for key, value in node.items() if value is not None}
    if isinstance(node, list | tuple):
        return [plain(value) for value in node]
    if hasattr(node, "tolist"):
        return node.tolist()
    return node if isinstance(node, int | float | str) else str(node)
