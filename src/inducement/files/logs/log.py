"""A log once it has been read."""

import unicodedata
from dataclasses import dataclass

import numpy as np

from inducement.files.logs.cells import shown
from inducement.files.logs.clock import Clock


@dataclass(frozen=True, eq=False)
class Log:
    """Records with one row per agent and round, sorted by agent and then by round."""

    source: str
    agent_ids: np.ndarray  # [agents] Text, as typed.
    agents: np.ndarray  # [rows] Indices into `agent_ids`.
    rounds: np.ndarray  # [rows] Indices on `clock`, from 0, with gaps kept.
    signals: np.ndarray  # [rows, signals] NaN where blank.
    actions: np.ndarray | None  # [rows, actions] NaN where blank; None if the log has none.
    clock: Clock
    source_rows: np.ndarray  # [rows] The number by which the user knows each row.

    def __len__(self) -> int:
        return len(self.rounds)

    @property
    def round_count(self) -> int:
        """How many rounds the log spans, which is also the index of the coming round."""
        return int(self.rounds.max()) + 1

    @property
    def first_round_number(self) -> int | None:
        """The number of the first round, if rounds are numbered in steps of one."""
        return self.clock.origin if (self.clock.unit, self.clock.step) == ("number", 1) else None

    @property
    def summary(self) -> str:
        """What was read and how its rounds were counted, for showing to the user."""
        empty = self.round_count - len(np.unique(self.rounds))
        return (
            f"{self.source}: {len(self):,} rows, {len(self.agent_ids):,} agents, "
            f"{self.round_count:,} rounds ({self.clock}{f'; {empty:,} empty' if empty else ''})"
        )

    @property
    def warnings(self) -> list[str]:
        """What was taken as written but may be a slip."""
        found = []
        seen: dict[str, str] = {}
        for name in self.agent_ids:
            alike = seen.setdefault(
                unicodedata.normalize("NFKC", name).casefold().rstrip("."), name
            )
            if alike != name:
                found.append(
                    f"{self.source}: {shown(alike)} and {shown(name)} count as different agents. "
                    "If they are one, spell them alike."
                )
        present = np.unique(self.rounds)
        if len(present) > 1 and np.diff(present).min() > 1:
            found.append(
                f"{self.source}: no two rounds with records are consecutive ({self.clock}). "
                "If rounds are longer than that, give --round-step."
            )
        return found[-10:]

    def round_label(self, index: int) -> str:
        """What a round is called, even one that is still to come."""
        return self.clock.label(index)

    def where(self, row: int) -> str:
        """A row as the user would find it, to begin a message with."""
        return (
            f"{self.source}: row {self.source_rows[row]} "
            f"(agent {shown(self.agent_ids[self.agents[row]])}, "
            f"round {self.round_label(self.rounds[row])})"
        )
