"""Ranges of numbers, as they are given for a design: `400:900`, `[400, 900]` or `{ min, max }`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from inducement.spec.errors import InputError, located
from inducement.spec.settings import current_scope


class Interval(NamedTuple):
    low: float
    high: float


def span_from(given: Any) -> Interval:
    """Each end may be a formula of the current scope's parameters."""
    ends = given.split(":") if isinstance(given, str) else given
    if isinstance(given, Mapping) and given.keys() == {"min", "max"}:
        ends = given["min"], given["max"]
    if not isinstance(ends, Sequence) or len(ends) != 2:
        raise InputError(f"give a range as LOW:HIGH, or as [LOW, HIGH]; not {given!r}.")
    low, high = map(current_scope().number, ends)
    if not low < high:
        raise InputError(
            f"the low end must be below the high one, but they are {low:g} and {high:g}."
        )
    return Interval(low, high)


def spans_from(given: Any) -> dict[str, Interval]:
    """A range for each name. TOML nests a dotted name, so nested tables are joined up again."""
    if not isinstance(given, Mapping):
        raise InputError(f"give a table from names to ranges, not {given!r}.")
    spans = {}
    for name, each in _flattened(given):
        with located(name):
            spans[name] = span_from(each)
    return spans


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and not value.keys() <= {"min", "max"}:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
