"""Naming a formula that has no value. Compiled code cannot raise, so it only passes on a NaN."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from inducement.numerics.arrays import Array
from inducement.spec.errors import InputError
from inducement.spec.syntax import Expression, excerpt

_RUNAWAY = 1e100
"""A formula of numbers this large is not at fault: play has diverged."""
_place: ContextVar[str | None] = ContextVar("place", default=None)


@contextmanager
def refusing_undefined(place: str) -> Iterator[None]:
    """Inside, a formula that is given plain numbers and has no value raises `InputError`."""
    token = _place.set(place)
    try:
        yield
    finally:
        _place.reset(token)


def is_refusing() -> bool:
    return _place.get() is not None


def refuse_if_undefined(
    key: str, tree: Expression, values: Mapping[str, Array], value_of: Callable[[Expression], Array]
) -> None:
    """Name the innermost part of a formula that has no value although its own parts do."""
    if np.isfinite(value_of(tree)):
        return
    parts = tree.parts
    if tree.word == "if" and np.isfinite(test := value_of(parts[0])):
        parts = (parts[1 if test else 2],)
    for part in parts:
        refuse_if_undefined(key, part, values, value_of)
    if parts and all(abs(value_of(part)) < _RUNAWAY for part in parts):
        given = ", ".join(f"{name} = {values[name]:.6g}" for name in sorted(tree.names()))
        raise InputError(
            f"{key}: {excerpt(tree.text)} has no value {_place.get()}{', where ' * bool(given)}"
            f"{given}. {_remedy(tree)}"
        )


def _remedy(tree: Expression) -> str:
    if tree.word == "exp":
        return "It is too large to compute. Cap it with min, or bound the agent's actions."
    if tree.kind == "product":
        return "It divides by zero. Guard it with if, or bound the agent's actions."
    return "Guard it with max or if, or bound the agent's actions."
