"""The values that one varied name takes, from a list or from text such as `0.2:3:100`."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from inducement.spec import limits
from inducement.spec.checking import require_whole
from inducement.spec.documents import parse_assignments
from inducement.spec.errors import InputError
from inducement.spec.formulas import Scope
from inducement.spec.settings import means_no_end

MOST_VALUES = 1_000_000
_FORMS = "Write a list (1,2,5), a range (START:STOP:COUNT) or a log range (START:STOP:COUNT:log)."


class AxisValues(NamedTuple):
    array: np.ndarray
    """Of floats if all are numbers; otherwise of objects."""
    is_range: bool


def values_from(given: Any, *, is_horizon: bool = False) -> AxisValues:
    """Read text, a number, or any collection of values. Only a horizon may be infinite."""
    if isinstance(given, str):
        if ":" in given:
            return AxisValues(_range(*given.split(":")), True)
        given = [parse_assignments([f"value={item}"], "")["value"] for item in _items(given)]
        if len(given) == 1 and isinstance(given[0], list):
            given = given[0]
    if _are_distinct_numbers(given):
        return AxisValues(given.astype(float), False)
    if hasattr(given, "tolist"):
        given = given.tolist()
    if isinstance(given, set | frozenset):
        given = sorted(given, key=lambda value: (isinstance(value, str), value))
    items = given if isinstance(given, Iterable) and not isinstance(given, dict) else [given]
    distinct: dict[Any, Any] = {}
    for count, item in enumerate(items, 1):
        require_whole("the number of values", count, 1, MOST_VALUES)
        value = math.inf if is_horizon and means_no_end(item) else _value(item)
        distinct.setdefault(value if isinstance(value, float) else label(value), value)
    if not distinct:
        raise InputError(f"there are no values. {_FORMS}")
    return AxisValues(as_array(list(distinct.values())), False)


def _are_distinct_numbers(given: Any) -> bool:
    """Whether this is an array that needs no check of its values one by one."""
    if not (isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind in "fi"):
        return False
    usable = np.unique(given[abs(given.astype(float)) <= limits.MAGNITUDE])
    return 0 < len(usable) == len(given) <= MOST_VALUES


def as_array(values: list[Any]) -> np.ndarray:
    """An array of numbers if that is what they all are, or else of objects."""
    if all(isinstance(value, int | float) for value in values):
        return np.array(values)
    return np.fromiter(values, object, len(values))


def recorded(value: Any) -> Any:
    """A value as JSON holds it, which has no infinity."""
    return "inf" if means_no_end(value) else value


def label(value: Any) -> str:
    """A value as it appears in a column of text."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _value(item: Any) -> Any:
    """A number where the item is one, or a formula of numbers alone; else a setting as given."""
    if isinstance(item, list | tuple | dict):
        try:
            return json.loads(json.dumps(item, allow_nan=False))
        except (TypeError, ValueError):
            raise InputError(
                "a list or table of settings may hold only numbers and text."
            ) from None
    try:
        return Scope().number(item) + 0.0
    except InputError:
        if isinstance(item, str):
            return item
        raise


def _items(text: str) -> Iterator[str]:
    """Split at the commas that are outside all brackets."""
    depth, start = 0, 0
    for end, character in enumerate(f"{text},"):
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            if not text[start:end].strip():
                raise InputError(f"a value is missing. {_FORMS}")
            yield text[start:end]
            start = end + 1
    if depth:
        raise InputError("the brackets do not match. Close each one.")


def _range(*parts: str) -> np.ndarray:
    is_log = len(parts) == 4 and parts[3].strip().casefold() == "log"
    if len(parts) != 3 + is_log:
        raise InputError(f"this is not a range. {_FORMS}")
    start, stop, count = (Scope().number(part) for part in parts[:3])
    if not (count.is_integer() and 2 <= count <= MOST_VALUES):
        raise InputError(
            f"the third number of a range says how many points it has, not how far apart they "
            f"are. Give a whole number from 2 to {MOST_VALUES:,}, not {count:g}."
        )
    if is_log and np.sign(start) * np.sign(stop) <= 0:
        raise InputError("a log range cannot reach or cross zero. Give both ends the same sign.")
    exact = (np.geomspace if is_log else np.linspace)(start, stop, int(count))
    if not is_log:
        exact[abs(exact) < 1e-14 * abs(exact).max()] = 0
    # Rounded, 0.3 can be looked up as 0.3, and is the same number on every machine.
    tidy = np.fromiter((float(f"{value:.14g}") for value in exact), float, len(exact))
    tidy[[0, -1]] = start, stop
    return without_repeats(tidy)


def without_repeats(ordered: np.ndarray) -> np.ndarray:
    """Values that rise or fall, each once."""
    return ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
