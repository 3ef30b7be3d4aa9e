"""Writing a scenario's tables as TOML."""

from collections.abc import Mapping
from typing import Any

import tomli_w

from inducement.spec import kinds
from inducement.spec.settings import Settings


def to_toml(document: Mapping[str, Any]) -> str:
    """The text of a scenario file."""
    return tomli_w.dumps(_plain(document))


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
