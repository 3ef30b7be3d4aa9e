"""Which of a log's rows the test for gaming reads."""

import numpy as np

from inducement.fitting.kalman.panel import Panel, only_rows, patterns_of

_MOST_ROWS = 2_000_000
_MOST_UNSHARED_ROWS = 50_000
"""Agents who have the same gaps share most of the work, so it grows with the rows of the others."""
_SMALLEST_SAMPLE = 500


def before_hidden_records(panel: Panel, departs: np.ndarray) -> np.ndarray:
    """Each agent's rows, up to the first contract that departs from the rule after a gap.

    Such a contract may rest on signals that the log lacks. It then says something about the type,
    which would pass for a response to the contract.
    """
    agent_of, starts = np.cumsum(panel.firsts) - 1, np.flatnonzero(panel.firsts)

    def so_far(marked: np.ndarray) -> np.ndarray:
        totals = np.cumsum(marked)
        return totals - (totals - marked)[starts][agent_of]

    whole, rounds = np.asarray(panel.seen.all(axis=1)), panel.rounds[panel.situations]
    follows_gap = so_far(whole) - whole < rounds - rounds.min()
    return so_far(follows_gap & departs) == 0


def tested_panel(panel: Panel, departs: np.ndarray) -> Panel:
    """The rows that can serve as evidence. Of a very large log, a seeded sample of the agents."""
    panel = only_rows(panel, before_hidden_records(panel, departs))
    starts = np.flatnonzero(panel.firsts)
    _, examples = np.unique(patterns_of(panel, starts), return_index=True)
    unshared = np.diff(starts, append=len(panel))[examples].sum()
    share = min(_MOST_ROWS / len(panel), _MOST_UNSHARED_ROWS / unshared)
    places = np.random.default_rng(0).permutation(len(starts))
    chosen = places < max(share * len(starts), _SMALLEST_SAMPLE)
    return only_rows(panel, chosen[np.cumsum(panel.firsts) - 1])
