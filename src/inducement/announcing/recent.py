"""What an `Announcer` remembers, so that it can screen a new record as `next` screens a log."""

from collections import deque

import numpy as np

from inducement.announcing.expected_signals import RecordedRounds
from inducement.announcing.screening import Suspects, screen, surprises_model
from inducement.announcing.units import WrongUnits, wrong_units
from inducement.announcing.usual_signals import ScreeningModels

_REMEMBERED = 1000
_PER_AGENT = 2
"""Two earlier records tell a return from a spike apart from a new jump."""


class RecentRecords:
    """Each agent's last records of each signal, and the latest sequences of any agents.

    A sequence is a record, preceded by its agent's last ones.
    """

    def __init__(self) -> None:
        self._last: dict[str, RecordedRounds] = {}
        self._sequences: deque[RecordedRounds] = deque(maxlen=_REMEMBERED)

    def copy(self) -> "RecentRecords":
        other = RecentRecords()
        other._last, other._sequences = dict(self._last), self._sequences.copy()
        return other

    def fill(self, agent_ids: np.ndarray, rows: RecordedRounds) -> None:
        """Start from a log."""
        seen = np.flatnonzero(~np.isnan(rows.signals).all(axis=1))
        for place in np.argsort(rows.rounds[seen], kind="stable")[-_REMEMBERED:]:
            sequence = seen[max(place - _PER_AGENT, 0) : place + 1]
            self._sequences.append(
                rows.take(sequence[rows.agents[sequence] == rows.agents[seen[place]]])
            )
        lasts = _last_records(rows)
        agents, starts = np.unique(lasts.agents, return_index=True)
        for agent, start, end in zip(agents, starts, [*starts[1:], None], strict=False):
            self._last[agent_ids[agent]] = lasts.take(slice(start, end))

    def sequence(self, agent: str, record: RecordedRounds) -> RecordedRounds:
        sequence = _joined([self._last[agent], record]) if agent in self._last else record
        return sequence._replace(agents=np.zeros(len(sequence.rounds), int))

    def add(self, agent: str, sequence: RecordedRounds) -> None:
        if not np.isnan(sequence.signals[-1]).all():
            self._sequences.append(sequence)
            self._last[agent] = _last_records(sequence)

    def wrong_units(self, model_of: ScreeningModels, sequence: RecordedRounds) -> WrongUnits | None:
        """Only the first record is judged so. Later ones have others to be compared with."""
        return None if self._sequences else wrong_units(model_of(sequence), sequence.rounds)

    def suspects(
        self, model_of: ScreeningModels, sequence: RecordedRounds, uses_actions: bool
    ) -> Suspects | None:
        """The sequence's suspect rows, if it has any."""
        # Nearly every record is one that the model finds ordinary, and needs no comparing.
        if not (uses_actions or surprises_model(model_of(sequence))):
            return None
        rows = _joined([*self._sequences, sequence])
        found = screen(model_of(rows), uses_actions=uses_actions)
        found = found._replace(rows=found.rows - len(rows.rounds) + len(sequence.rounds))
        return found.take(found.rows >= 0) if (found.rows >= 0).any() else None


def _joined(sequences: list[RecordedRounds]) -> RecordedRounds:
    """As one log, in which each sequence is an agent of its own."""
    agents = np.repeat(np.arange(len(sequences)), [len(sequence.rounds) for sequence in sequences])
    return RecordedRounds(*map(np.concatenate, zip(*sequences, strict=True)))._replace(
        agents=agents
    )


def _last_records(rows: RecordedRounds) -> RecordedRounds:
    marks = np.zeros(len(rows.agents), bool)
    for column in rows.signals.T:
        seen = np.flatnonzero(~np.isnan(column))
        ahead = np.r_[rows.agents[seen], [-1] * _PER_AGENT][_PER_AGENT:]
        marks[seen[ahead != rows.agents[seen]]] = True
    return rows.take(marks)
