"""Which parameters each part of a scenario depends on."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from inducement.spec.errors import InputError
from inducement.spec.formulas import Scope

CIRCUMSTANCES = (
    *("horizon", "history", "types", "conditions", "signals", "correlations", "plausible"),
    *("peers", "principal.discount", "principal.outside_cost"),
    *("agent.outside_cost", "agent.risk_aversion", "agent.bounds", "agent.strategies"),
)
"""The parts that are the same whatever the agent is offered."""

_NOT_FORMULAS = {"kind", "path", "distribution", "rule"}


def parameters_in(document: Mapping[str, Any], *keys: str) -> set[str]:
    """Those that a sound scenario reads under some dotted keys, directly or through others."""
    tables = (document.get(key, {}) for key in ("types", "signals", "conditions", "stocks"))
    variables = [name for table in tables for name in table]
    for player in ("principal", "agent"):
        actions = document[player]["actions"]
        variables += [actions] if isinstance(actions, str) else actions
    for rule in document["principal"]["rules"].values():
        variables += rule.get("memory", ()) if isinstance(rule, Mapping) else ()
    scope = Scope(
        document.get("parameters"),
        variables,
        document.get("types", ()),
        definitions=document.get("definitions"),
        has_peers=True,
    )
    for key in keys:
        node: Any = document
        for step in key.split("."):
            node = node.get(step) if isinstance(node, Mapping) else None
        for text in _texts(node):
            with contextlib.suppress(InputError):  # A user's own rule may hold any text.
                scope.formula(text)
    return set(scope.values)


def _texts(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, Mapping):
        is_entry = not all(isinstance(value, Mapping) for value in node.values())
        skipped = _NOT_FORMULAS if is_entry else ()
        yield from _texts([value for key, value in node.items() if key not in skipped])
    elif isinstance(node, list | tuple):
        for each in node:
            yield from _texts(each)
