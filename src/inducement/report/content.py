"""What a result has to say, as plain data that the terminal, Jupyter and HTML all render."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import matplotlib.figure


@dataclass(frozen=True)
class Estimate:
    """A number that was sampled ("1.234 ± 0.005") or is only a lower bound ("≥ 0.45")."""

    value: float
    stderr: float | None = None
    at_least: bool = False


@dataclass(frozen=True)
class Table:
    """A table for people: each header maps to its cells, which are text, numbers or None."""

    title: str
    columns: Mapping[str, Sequence[object]]
    note: str = ""
    naming_columns: int | None = None
    """How many of the first columns name a row. By default, those before the first number."""


@dataclass(frozen=True)
class Figure:
    """A figure that is drawn only when needed. `name` is its file stem; `size` is in inches."""

    name: str
    caption: str
    draw: Callable[[matplotlib.figure.Figure], object]
    size: tuple[float, float] = (6.4, 4.0)


@dataclass(frozen=True)
class Report:
    """The findings in plain sentences, and the tables and notes behind them."""

    title: str
    findings: Sequence[str]
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()
    subtitle: str = ""
