"""What a log's header says about its columns."""

from dataclasses import dataclass

from inducement.spec.syntax import Expression


def input_key(name: str) -> str:
    """The key, among the measures, of a column that a formula reads."""
    return f"={name}"


@dataclass(frozen=True)
class Header:
    """Which of a source's columns holds what, by position."""

    titles: tuple[str, ...]
    agent: tuple[int, ...]
    round: tuple[int, ...]  # Empty if the periods say it all.
    periods: tuple[str, ...]  # Empty unless there is a column per period.
    measures: dict[str, tuple[int | None, ...]]  # Each number's column, by period.
    formulas: dict[str, Expression]  # The measures that are computed. Their inputs are measures.
    labels: dict[str, int]  # The columns of rules and groups.
    filters: dict[str, int]  # The columns that `where` names.
    unused_year: int | None  # A column of years, beside rounds that are only parts of a year.

    @property
    def numeric(self) -> list[int]:
        return sorted({at for each in self.measures.values() for at in each if at is not None})

    @property
    def positions(self) -> list[int]:
        year = () if self.unused_year is None else (self.unused_year,)
        named = (*self.filters.values(), *self.labels.values())
        return sorted({*self.agent, *self.round, *self.numeric, *named, *year})

    def behind(self, name: str) -> list[int]:
        """The columns that a measure is read or computed from."""
        keys = map(input_key, self.formulas[name].names()) if name in self.formulas else [name]
        return sorted(at for key in keys for at in self.measures.get(key, ()) if at is not None)

    @property
    def unread(self) -> set[int]:
        return set(range(len(self.titles))) - set(self.positions)
