"""A log once it has been read."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inducement.files.logs.cells import shown
from inducement.files.logs.round_calendar import RoundCalendar

_BY_ROW = ("rounds", "signals", "actions", "source_rows", "conditions", "estimates", "weights")
_BY_AGENT = ("agent_ids", "starts", "arms", "groups")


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
    # Each of the rest is None, or empty, unless the log has the column. NaN is a blank.
    conditions: np.ndarray | None = None  # [rows, conditions]
    starts: np.ndarray | None = None  # [agents, types] The estimate at the agent's first row.
    estimates: np.ndarray | None = None  # [rows, types] The estimate that was published.
    weights: np.ndarray | None = None  # [rows] The agent's size. Every row with a signal has one.
    mean_weight: float = 1.0  # Over the rows with a signal, of the whole log.
    arms: np.ndarray | None = None  # [agents] Indices into `arm_names`.
    arm_names: tuple[str, ...] = ()  # The rules that agents were under, as typed.
    groups: np.ndarray | None = None  # [agents] Indices into `group_names`.
    group_names: tuple[str, ...] = ()
    least_round_count: int = 0  # A part of a log spans the rounds of the whole.

    def __len__(self) -> int:
        return len(self.rounds)

    @cached_property
    def round_count(self) -> int:
        """How many rounds the log spans, which is also the index of the coming round."""
        return max(int(self.rounds.max()) + 1, self.least_round_count)

    @cached_property
    def noise_scales(self) -> np.ndarray:
        """`[rows]`: √(mean weight / weight), by which a row's size multiplies the noise's sd."""
        if self.weights is None:
            return np.ones(len(self))
        return np.sqrt(np.nan_to_num(self.mean_weight / self.weights, nan=1.0))

    @property
    def given_estimates(self) -> np.ndarray | None:
        """`[rows, types]`: each row's published estimate, or else its agent's start."""
        if self.starts is None or self.estimates is None:
            return self.estimates if self.starts is None else self.starts[self.agents]
        return np.where(np.isnan(self.estimates), self.starts[self.agents], self.estimates)

    def of_agents(self, agents: np.ndarray) -> "Log":
        """The rows of these agents, whose indices are in order, on the same calendar."""
        places = np.full(len(self.agent_ids), -1)
        places[agents] = np.arange(len(agents))
        rows = np.flatnonzero(places[self.agents] >= 0)
        picks = dict.fromkeys(_BY_ROW, rows) | dict.fromkeys(_BY_AGENT, agents)
        parts = {k: x[at] for k, at in picks.items() if (x := getattr(self, k)) is not None}
        return replace(
            self, agents=places[self.agents[rows]], least_round_count=self.round_count, **parts
        )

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

    def round_labels(self, indices: np.ndarray) -> np.ndarray:
        """The same for many rounds."""
        distinct, places = np.unique(indices, return_inverse=True)
        return np.array([self.round_label(index) for index in distinct], object)[places]

    def where(self, row: int) -> str:
        """A row as the user would find it, to begin a message with."""
        return (
            f"{self.source}: row {self.source_rows[row]} "
            f"(agent {shown(self.agent_ids[self.agents[row]])}, "
            f"round {self.round_label(self.rounds[row])})"
        )
