"""Which of a log's rows the test for gaming reads."""

from dataclasses import replace

import numpy as np

from inducement.fitting.kalman.panel import Panel, marked_so_far, only_rows, patterns_of

_MOST_ROWS = 2_000_000
_MOST_UNSHARED_ROWS = 50_000
"""Agents who have the same gaps share most of the work, so it grows with the rows of the others."""
_SMALLEST_SAMPLE = 500
_MOST_SIZES = 6


def before_hidden_records(panel: Panel, departs: np.ndarray) -> np.ndarray:
    """Each agent's rows, up to the first contract that departs from the rule after a gap.

    Such a contract may rest on signals that the log lacks. It then says something about the type,
    which would pass for a response to the contract.
    """
    agents, rounds = panel.agents, panel.rounds[panel.situations]
    whole = np.asarray(panel.seen.all(axis=1))
    follows_gap = marked_so_far(agents, whole) - whole < rounds - rounds.min()
    return marked_so_far(agents, follows_gap & departs) == 0


def with_few_sizes(panel: Panel) -> Panel:
    """Each agent gets one of a few levels of noise, so that many can share their covariances."""
    if panel.noise_scales is None:
        return panel
    agents = panel.agents
    logs = np.bincount(agents, np.log(panel.noise_scales)) / np.bincount(agents)
    step = max(np.log(2) / 2, np.ptp(logs) / _MOST_SIZES)
    return replace(panel, noise_scales=np.exp((logs / step).round() * step)[agents])


def tested_panel(panel: Panel, departs: np.ndarray) -> Panel:
    """The rows that can serve as evidence. Of a very large log, a seeded sample of the agents."""
    panel = with_few_sizes(only_rows(panel, before_hidden_records(panel, departs)))
    starts = np.flatnonzero(panel.firsts)
    _, examples = np.unique(patterns_of(panel, starts), return_index=True)
    unshared = np.diff(starts, append=len(panel))[examples].sum()
    share = min(_MOST_ROWS / len(panel), _MOST_UNSHARED_ROWS / unshared)
    places = np.random.default_rng(0).permutation(len(starts))
    chosen = places < max(share * len(starts), _SMALLEST_SAMPLE)
    return only_rows(panel, chosen[panel.agents])
