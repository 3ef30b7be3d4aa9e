"""A scenario as nested dictionaries: reading it from TOML, and overriding its values."""

import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from inducement.spec.errors import InputError, suggest
from inducement.spec.formulas import Scope
from inducement.spec.payoffs import SIDES, TWINS
from inducement.spec.schema import ScenarioSpec, default_rules, default_strategies
from inducement.spec.settings import KeyedError

Document: TypeAlias = dict[str, Any]

LINE_UPS = (("principal", "rules"), ("agent", "strategies"))
_NAMED_TABLES = ("parameters", "definitions", "types", "conditions", "stocks", "signals")
_NAMED_ENTRIES = {*((table,) for table in _NAMED_TABLES), *LINE_UPS}


def parse_document(text: str) -> Document:
    """The tables of a TOML text."""
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        advice = (
            "Formulas and names need straight double quotes, numbers a decimal point, and each key "
            "may appear once."
        )
        if "\N{NO-BREAK SPACE}" in text:
            advice += " The file has no-break spaces, as pasted text often does: retype them."
        raise InputError(f"this is not valid TOML: {error}. {advice}") from None


def parse_assignments(assignments: Iterable[str], option: str) -> dict[str, Any]:
    """`NAME=VALUE` texts as a mapping. A value that is not TOML is taken as a formula or name."""
    values = []
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals and text):
            raise InputError(f"{option} {assignment}: write it as NAME=VALUE.")
        try:
            values.append((name, parse_document(f"value = {text}")["value"]))
        except InputError:
            values.append((name, text))
    require_distinct(values, option)
    return dict(values)


def require_distinct(assignments: Iterable[tuple[str, Any]], option: str) -> None:
    """Refuse an assignment that would undo an earlier one. It may add a key to an earlier table."""
    given: dict[tuple[str, ...], str] = {}
    for name, value in assignments:
        path = tuple(unicodedata.normalize("NFC", name).split("."))
        path = path if path[0] in ScenarioSpec.model_fields else ("parameters", *path)
        for earlier_path, earlier in given.items():
            if earlier_path[: len(path)] == path:
                how = "" if earlier == name else f", by {earlier}"
                raise InputError(f"{option} {name}: this is already given{how}. Give it once.")
        inner = _leaf_paths(value) if isinstance(value, Mapping) else ()
        given |= dict.fromkeys([path, *((*path, *each.split(".")) for each in inner)], name)


def path_of(document: Mapping[str, Any], name: str) -> tuple[str, ...]:
    """Where an override's name points: at a parameter, a top-level key or a dotted path."""
    parameters = document.get("parameters")
    parameters = parameters if isinstance(parameters, Mapping) else {}
    if name in parameters:
        return ("parameters", name)
    path = tuple(name.split("."))
    if path[0] not in ScenarioSpec.model_fields:
        known = [*parameters, "horizon", "history", *_leaf_paths(document)]
        same_ending = [other for other in known if other.endswith(f".{name}")]
        advice = f"Did you mean '{same_ending[0]}'?" if same_ending else suggest(name, known)
        raise InputError(f"cannot set '{name}': there is no such parameter or setting. {advice}")
    return path


def default_line_ups(document: Mapping[str, Any]) -> dict[tuple[str, str], Any]:
    """The rules and the strategies that stand in for a table that is left out, by its keys."""
    has_peers = "peers" in document
    defaults = default_rules(bool(document.get("types")), has_peers), default_strategies(has_peers)
    return dict(zip(LINE_UPS, defaults, strict=True))


def value_at(document: Mapping[str, Any], name: str) -> Any:
    """What an override of this name would replace; None if the document leaves it out."""
    node: Any = document
    for key in path_of(document, name):
        node = node.get(key) if isinstance(node, Mapping) else None
    return node


def number_at(document: Mapping[str, Any], name: str, scope: Scope) -> float | None:
    """The same as a number; None if it is none."""
    try:
        return scope.number(value_at(document, name))
    except InputError:
        return None


def overridden(document: Mapping[str, Any], overrides: Mapping[str, Any]) -> Document:
    """A copy with the default line-ups filled in and the overrides applied."""
    result = _copied(document)
    is_grouped = any(path_of(result, name)[0] == "peers" for name in overrides if "peers" in name)
    defaults = default_line_ups({**document, "peers": {}} if is_grouped else document)
    for (player, key), line_up in defaults.items():
        if isinstance(result.get(player), dict):
            result[player].setdefault(key, _copied(line_up))
    for name, value in overrides.items():
        path, table = path_of(result, name), result
        for depth, key in enumerate(path):
            is_last = depth == len(path) - 1
            adds_entry = is_last and isinstance(value, Mapping)
            if path[:depth] in _NAMED_ENTRIES and key not in table and not adds_entry:
                raise KeyedError(
                    name, f"cannot set this: there is no '{key}'. {suggest(key, table)}"
                )
            if is_last:
                table[key] = _copied(value)
                if depth == 1 and path[0] in SIDES and key in TWINS:
                    table.pop(TWINS[key], None)  # A cost replaces a payoff, and the reverse.
            else:
                if not isinstance(table.get(key), dict):
                    table[key] = {}
                table = table[key]
    return result


def _copied(node: Any) -> Any:
    if isinstance(node, Mapping):
        return {str(key): _copied(value) for key, value in node.items()}
    return node


def _leaf_paths(table: Mapping[str, Any], prefix: str = "") -> Iterable[str]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _leaf_paths(value, f"{prefix}{key}.")
        elif prefix != "parameters.":
            yield f"{prefix}{key}"
