"""Affine maps as formulas that a scenario file can read back."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from inducement.report.numbers import format_number

CONSTANT = "1"
"""The key of a formula's constant term. No variable can have this name."""


def by_names(matrix: Any, rows: Sequence[str], columns: Sequence[str]) -> dict[str, dict]:
    """A matrix as {row: {column: number}}."""
    entries = [dict(zip(columns, row, strict=True)) for row in (matrix + 0.0).tolist()]
    return dict(zip(rows, entries, strict=True))


def formula(coefficients: Mapping[str, float], *, in_full: bool = False) -> str:
    """Such as `0.2176 + 0.0581*y`, or with every digit."""
    text = ""
    for name, value in coefficients.items():
        if value != 0:
            size = f"{abs(value):.15g}" if in_full else _number(abs(value))
            term = size if name == CONSTANT else name if size == "1" else f"{size}*{name}"
            sign = (" - " if value < 0 else " + ") if text else "-" * (value < 0)
            text += sign + term
    return text or "0"


def equations(formulas: Mapping[str, str]) -> list[str]:
    return [f"{name} = {text}" for name, text in formulas.items()]


def as_printed(value: float) -> float:
    """The number that `formula` shows for a coefficient."""
    return math.copysign(float(_number(abs(value))), value)


def _number(size: float) -> str:
    """Four decimals near one, and at least four digits elsewhere."""
    digits = 5 if size >= 1 else 3 if 0.01 <= size < 0.1 else 4
    return format_number(size, digits).replace(",", "")
