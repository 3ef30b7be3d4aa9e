"""The option that says how many agents a contract must keep."""

from numbers import Real
from typing import Any, Literal, TypeAlias

from inducement.spec.errors import InputError

Keep: TypeAlias = float | Literal["average"]
"""A share of the types, or `average` for agents who sign before they know their type."""

DEFAULT_KEEP = 0.95


def parse_keep(given: Any) -> Keep | None:
    """The option as the user gave it, in Python or as text. None means that it was left out."""
    if given is None:
        return None
    share = given
    if isinstance(given, str):
        if given.strip().casefold() == "average":
            return "average"
        try:
            share = float(given)
        except ValueError:
            share = None
    if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= float(share) <= 1:
        raise InputError(
            f"keep: give a share from 0 to 1, such as 0.95, or average; not {given!r}."
        )
    return float(share)
