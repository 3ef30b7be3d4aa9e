"""A log once it has been read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inducement.files.logs.cells import shown
from inducement.files.logs.round_calendar import RoundCalendar


@dataclass(frozen=True, eq=False)
class Log:
    """Records with one row per agent and round, sorted by agent and then by round."""

    source: str
    agent_ids: np.ndarray  # [agents] Text, as typed.
    agents: np.ndarray  # [rows] Indices into `agent_ids`.
    rounds: np.ndarray  # [rows] Indices on `calendar`, from 0, with gaps kept.
    signals: np.ndarray  # [rows, signals] NaN where blank.
    actions: np.ndarray | None  # [rows, actions] NaN where blank; None if the log has none.
    calendar: RoundCalendar
    source_rows: np.ndarray  # [rows] The number by which the user knows each row.
    reading: tuple[str, ...] = ()  # Phrases on the rows that were left out, unstacked or summed.
    doubts: tuple[str, ...] = ()  # Sentences on what the reader took as written.

    def __len__(self) -> int:
        return len(self.rounds)

    @cached_property
    def round_count(self) -> int:
        """How many rounds the log spans, which is also the index of the coming round."""
        return int(self.rounds.max()) + 1

    @cached_property
    def rounds_present(self) -> np.ndarray:
        """The rounds that have records, in order."""
        if self.round_count > len(self):
            return np.unique(self.rounds)
        return np.flatnonzero(np.bincount(self.rounds))

    @property
    def first_round_number(self) -> int | None:
        """The number of the first round, if rounds are numbered in steps of one."""
        return (
            self.calendar.origin
            if (self.calendar.unit, self.calendar.step) == ("number", 1)
            else None
        )

    @property
    def summary(self) -> str:
        """What was read and how its rounds were counted, for showing to the user."""
        empty = self.round_count - len(self.rounds_present)
        counts = {"row": len(self), "agent": len(self.agent_ids), "round": self.round_count}
        counted = ", ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items())
        return (
            f"{self.source}: {counted} ({self.calendar}{f'; {empty:,} empty' if empty else ''})"
            + "".join(f"; {phrase}" for phrase in self.reading)
        )

    @property
    def warnings(self) -> list[str]:
        """What was taken as written but may be a slip."""
        found = [f"{self.source}: {doubt}" for doubt in self.doubts]
        present = self.rounds_present
        if len(present) > 1 and np.diff(present).min() > 1:
            found.append(
                f"{self.source}: no two rounds with records are consecutive ({self.calendar}). "
                "If rounds are longer than that, give --round-step."
            )
        return found

    def round_label(self, index: int) -> str:
        """What a round is called, even one that is still to come."""
        return self.calendar.label(index)

    def where(self, row: int) -> str:
        """A row as the user would find it, to begin a message with."""
        return (
            f"{self.source}: row {self.source_rows[row]} "
            f"(agent {shown(self.agent_ids[self.agents[row]])}, "
            f"round {self.round_label(self.rounds[row])})"
        )
