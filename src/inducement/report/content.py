"""What a result has to say, as plain data that the terminal, Jupyter and HTML all render."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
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
    phrases: Collection[str] = ()
    """The headers of the columns that hold our own words, and not the user's."""

    def reworded(self, reword: Callable[[str], str]) -> Table:
        """The same, with the title, note, headers and phrases changed."""
        columns: dict[str, Sequence[object]] = {}
        for header, cells in self.columns.items():
            is_taken = reword(header) in (*self.columns, *columns)
            own = [x and reword(str(x)) for x in cells] if header in self.phrases else cells
            columns[header if is_taken else reword(header)] = own
        return Table(reword(self.title), columns, reword(self.note), self.naming_columns)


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
    opening: Sequence[str] = ()
    """The decision, its size and its main risk: a sentence each, for any reader."""
    listing: Table | None = None
    """A table that may be long, and so comes after all that needs attention."""

    @property
    def main_table(self) -> Table | None:
        return self.listing or next(iter(self.tables), None)

    def reworded(self, reword: Callable[[str], str]) -> Report:
        """The same, with each sentence and heading changed. Cells stay as they are."""
        return Report(
            reword(self.title),
            [reword(text) for text in self.findings],
            [table.reworded(reword) for table in self.tables],
            [reword(text) for text in self.notes],
            reword(self.subtitle),
            [reword(text) for text in self.opening],
            self.listing and self.listing.reworded(reword),
        )
