"""Whose contracts are held back, once the user has accepted what is true."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from inducement.announcing.screening import Suspects
from inducement.files.logs import Log
from inducement.spec.errors import InputError, suggest

Accept: TypeAlias = Iterable[object] | str | int
"""Agents, and single records as "AGENT@ROUND"; or True for the whole log."""

PEER = "peer"
"""The kind of hold on an agent whose contract rests on a peer's wild record."""
UNREAD = "unread"
"""The kind of hold on a late entrant who has no reading yet to start from."""
STOCK = "stock"
"""The kind of hold on an agent whose contract reads a stock that a gap has left unknown."""


class Hold(NamedTuple):
    """One reason why an agent gets no contract."""

    agent: str
    round: str
    """What the log calls the record's round."""
    row: int | None
    """The record's row, as the user would find it. None if it was not in a log."""
    kind: str
    """`level`, `change`, `range`, `unread` or `stock`."""
    name: str
    """The column, plausible range, type or stock."""
    value: float
    reference: float
    """The log's usual value, the agent's neighbouring record, or the end of the range."""


def accepted_texts(accept: Accept) -> list[str] | bool:
    """What the user accepts, as text."""
    if isinstance(accept, bool | np.bool_):
        return bool(accept)
    if isinstance(accept, str) or not isinstance(accept, Iterable):
        accept = [accept]
    return [str(each).strip() for each in accept]


def accepted_rows(log: Log, accept: list[str] | bool) -> np.ndarray:
    """The rows that the user vouches for."""
    if isinstance(accept, bool):
        return np.full(len(log), accept)
    accepted = np.zeros(len(log), bool)
    agents = {agent: index for index, agent in enumerate(log.agent_ids)} if accept else {}
    for text in accept:
        agent, label = (text, None) if text in agents or "@" not in text else text.rsplit("@", 1)
        if agent not in agents:
            raise InputError(f"accept {text}: the log has no such agent. {suggest(agent, agents)}")
        rows = np.arange(*np.searchsorted(log.agents, [agents[agent], agents[agent] + 1]))
        if label is not None:
            by_label = {log.round_label(log.rounds[row]): row for row in rows}
            if label not in by_label:
                advice = suggest(label, by_label)
                raise InputError(f"accept {text}: the agent has no row in that round. {advice}")
            rows = np.array([by_label[label]])
        accepted[rows] = True
    return accepted


def holds_for(log: Log, suspects: Suspects) -> list[Hold]:
    """The suspect rows, by the names that the user knows."""
    rows = suspects.rows
    labels = log.round_labels(log.rounds[rows])
    columns = (log.agent_ids[log.agents[rows]], labels, log.source_rows[rows], *suspects[1:])
    return list(map(Hold, *(column.tolist() for column in columns)))


def held_agents(log: Log, holds: Iterable[Hold]) -> np.ndarray:
    """For each of the log's agents, whether there is any hold on it."""
    held = {hold.agent for hold in holds}
    if not held:
        return np.zeros(len(log.agent_ids), bool)
    return np.array([agent in held for agent in log.agent_ids])


def last_rows_lacking(
    edges: np.ndarray, lacks: np.ndarray, kind: str, names: tuple[str, ...]
) -> Suspects:
    """The last row of each agent for whom `lacks[agent, name]` marks any name."""
    agents, lacking = np.nonzero(lacks & (lacks.cumsum(axis=1) == 1))
    rows, blank = edges[agents + 1] - 1, np.full(len(agents), np.nan)
    kinds = np.full(len(rows), kind, object)
    return Suspects(rows, kinds, np.array(names, object)[lacking], blank, blank)
