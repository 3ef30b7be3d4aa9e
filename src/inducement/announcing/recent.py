"""What an `Announcer` remembers, so that it can screen a new record as `next` screens a log."""

from collections import deque

import numpy as np

from inducement.announcing.expectation import Expectation, Rows
from inducement.announcing.screening import Suspects, screen, surprises_model
from inducement.announcing.units import WrongUnits, wrong_units
from inducement.model.quadratic.game import QuadraticGame

_REMEMBERED = 1000
_PER_AGENT = 2
"""Two earlier records tell a return from a spike apart from a new jump."""


class RecentRecords:
    """Each agent's last records of each signal, and the latest spells of any agents.

    A spell is a record, after its agent's last ones.
    """

    def __init__(self) -> None:
        self._last: dict[str, Rows] = {}
        self._spells: deque[Rows] = deque(maxlen=_REMEMBERED)

    def copy(self) -> "RecentRecords":
        other = RecentRecords()
        other._last, other._spells = dict(self._last), self._spells.copy()
        return other

    def fill(self, agent_ids: np.ndarray, rows: Rows) -> None:
        """Start from a log."""
        seen = np.flatnonzero(~np.isnan(rows.signals).all(axis=1))
        for place in np.argsort(rows.rounds[seen], kind="stable")[-_REMEMBERED:]:
            spell = seen[max(place - _PER_AGENT, 0) : place + 1]
            self._spells.append(rows.take(spell[rows.agents[spell] == rows.agents[seen[place]]]))
        lasts = _last_records(rows)
        agents, starts = np.unique(lasts.agents, return_index=True)
        for agent, start, end in zip(agents, starts, [*starts[1:], None], strict=False):
            self._last[agent_ids[agent]] = lasts.take(slice(start, end))

    def spell(self, agent: str, record: Rows) -> Rows:
        spell = _joined([self._last[agent], record]) if agent in self._last else record
        return spell._replace(agents=np.zeros(len(spell.rounds), int))

    def add(self, agent: str, spell: Rows) -> None:
        if not np.isnan(spell.signals[-1]).all():
            self._spells.append(spell)
            self._last[agent] = _last_records(spell)

    def wrong_units(self, game: QuadraticGame, spell: Rows) -> WrongUnits | None:
        """Only the first record is judged so. Later ones have others to be compared with."""
        return None if self._spells else wrong_units(Expectation(game, spell), spell.rounds)

    def suspects(self, game: QuadraticGame, spell: Rows, uses_cost: bool) -> Suspects | None:
        """The spell's suspect rows, if it has any."""
        # Nearly every record is one that the model finds ordinary, and needs no comparing.
        if not (uses_cost or surprises_model(Expectation(game, spell))):
            return None
        rows = _joined([*self._spells, spell])
        found = screen(Expectation(game, rows), uses_cost=uses_cost)
        found = found._replace(rows=found.rows - len(rows.rounds) + len(spell.rounds))
        return found.take(found.rows >= 0) if (found.rows >= 0).any() else None


def _joined(spells: list[Rows]) -> Rows:
    """As one log, in which each spell is an agent of its own."""
    agents = np.repeat(np.arange(len(spells)), [len(spell.rounds) for spell in spells])
    return Rows(*map(np.concatenate, zip(*spells, strict=True)))._replace(agents=agents)


def _last_records(rows: Rows) -> Rows:
    marks = np.zeros(len(rows.agents), bool)
    for column in rows.signals.T:
        seen = np.flatnonzero(~np.isnan(column))
        ahead = np.r_[rows.agents[seen], [-1] * _PER_AGENT][_PER_AGENT:]
        marks[seen[ahead != rows.agents[seen]]] = True
    return rows.take(marks)
