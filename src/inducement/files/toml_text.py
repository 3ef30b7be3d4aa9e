"""Writing a scenario's tables as TOML."""

from collections.abc import Mapping, MutableMapping
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from inducement.spec import kinds
from inducement.spec.documents import LINE_UPS, parse_document
from inducement.spec.settings import Settings

_SECTIONS = {("principal", "contract"), *LINE_UPS}
"""Below the top level, these get a [heading], and other tables are written on one line."""


def to_toml(document: Mapping[str, Any], like: str = "") -> str:
    """The text of a scenario file. It keeps the comments, order and layout of the text `like`."""
    edited = tomlkit.parse(like)
    old, new = parse_document(like), _plain(document)
    for (player, key), line_up in LINE_UPS.items():
        if player in old and key not in old[player] and new[player].get(key) == line_up:
            del new[player][key]
    _update(edited, old, new, ())
    return tomlkit.dumps(edited)


def _update(
    table: MutableMapping[str, Any],
    old: Mapping[str, Any],
    new: Mapping[str, Any],
    path: tuple[str, ...],
) -> None:
    for key in old.keys() - new.keys():
        del table[key]
    for key, value in new.items():
        if isinstance(old.get(key), dict) and isinstance(value, dict):
            _update(table[key], old[key], value, (*path, key))
        elif old.get(key) != value:
            table[key] = _item(value, (*path, key), key in old or isinstance(table, InlineTable))


def _item(value: Any, path: tuple[str, ...], inline: bool) -> Any:
    if not isinstance(value, dict):
        return value
    inline = inline or (len(path) > 1 and path not in _SECTIONS)
    table = tomlkit.inline_table() if inline else tomlkit.table()
    for key, entry in value.items():
        table[key] = _item(entry, (*path, key), inline)
    return table


def _plain(node: Any) -> Any:
    if isinstance(node, Settings):
        return _plain({"kind": kinds.kind_of(node), **node.given()})
    if isinstance(node, Mapping):
        return {key: _plain(value) for key, value in node.items() if value is not None}
    if isinstance(node, list | tuple):
        return [_plain(value) for value in node]
    if hasattr(node, "tolist"):
        return node.tolist()
    return node if isinstance(node, int | float | str) else str(node)
