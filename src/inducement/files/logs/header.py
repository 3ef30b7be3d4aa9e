"""What a log's header says about its columns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Header:
    """Which of a source's columns holds what, by position."""

    titles: tuple[str, ...]
    agent: tuple[int, ...]
    round: tuple[int, ...]  # Empty if the periods say it all.
    periods: tuple[str, ...]  # Empty unless there is a column per period.
    measures: dict[str, tuple[int | None, ...]]  # Each signal's and action's column, by period.
    filters: dict[str, int]  # The columns that `where` names.
    unused_year: int | None  # A column of years, beside rounds that are only parts of a year.

    @property
    def numeric(self) -> list[int]:
        return sorted({at for each in self.measures.values() for at in each if at is not None})

    @property
    def positions(self) -> list[int]:
        year = () if self.unused_year is None else (self.unused_year,)
        return sorted({*self.agent, *self.round, *self.numeric, *self.filters.values(), *year})

    @property
    def unread(self) -> set[int]:
        return set(range(len(self.titles))) - set(self.positions)
