"""Replaying every round of a log for every agent."""

from dataclasses import dataclass, replace

import jax
import numpy as np

from inducement.numerics.machine import require_memory
from inducement.numerics.programs import Clock
from inducement.replay.records import Records
from inducement.replay.replayer import Replayer, agent_keys
from inducement.replay.rounds import (
    AgentState,
    Announced,
    announce_to,
    implied_offsets,
    play_rounds,
    start_agents,
)
from inducement.spec.errors import InputError

_CELLS = 2**16
"""Agents times rounds in one call."""
_MOST_CELLS = 2 * 10**9


@dataclass(frozen=True, eq=False)
class Replay:
    """What the rule did in each row of a log, and where each agent ended up."""

    offsets: np.ndarray
    """`[rows, actions]`: the rule's own; NaN where it had no finite one."""
    slopes: np.ndarray
    """`[rows, actions, signals]`: those that applied."""
    memories: np.ndarray | None
    """`[rows, memory]`: a linear rule's as the round began, if asked for."""
    states: AgentState
    """By agent, after the log's last round."""
    coming: Announced | None
    """By agent, the contract for the round that follows, if asked for."""


def replay(
    replayer: Replayer, records: Records, *, announce: bool = False, memories: bool = False
) -> Replay:
    """Play the log in blocks of a few fixed shapes, so that any log can reuse the programs."""
    log, edges, program = records.log, records.edges, replayer.program
    count, longest = len(log.agent_ids), int(records.coming.max())
    if count * longest > _MOST_CELLS:
        raise InputError(
            f"{log.source}: replaying {count:,} agents over {longest:,} rounds is past the limit "
            f"of {_MOST_CELLS:,} agent-rounds. Split the log by agent, or give a longer "
            "--round-step."
        )
    width = next(size for size in (4, 64, 1024) if count <= 4 * size or size == 1024)
    span, keys = min(_CELLS // width, 1024), agent_keys(log.agent_ids)
    kept: list[np.ndarray] = []
    finals = []
    for start in range(0, count, width):
        agents = np.minimum(np.arange(start, start + width), count - 1)
        block = np.arange(edges[start], edges[agents[-1] + 1])
        block = block[np.argsort(records.rounds[block] // span, kind="stable")]
        stretches, ends = records.rounds[block] // span, records.coming[agents]
        states = start_agents(program, keys[agents], records.entrants[agents])
        for number, first in enumerate(range(0, ends.max(), span)):
            rows = block[slice(*np.searchsorted(stretches, [number, number + 1]))]
            at = (records.rounds[rows] - first, log.agents[rows] - start)
            cells = _laid_out(replayer, records, rows, at, (span, width))
            stretch = Clock(min(span, int(ends.max()) - first), 0, span)
            states, played = play_rounds(
                program, states, keys[agents], ends, first, stretch, *cells
            )
            played = played[: 2 + memories]
            if not kept:
                size = sum(each[0, 0].size for each in played)
                require_memory(8.0 * size * len(log), "replaying this log", "Split it by agent.")
                kept = [np.empty((len(log), *each.shape[2:])) for each in played]
            for whole, part in zip(kept, played, strict=True):
                whole[rows] = part[at]
        coming = announce_to(program.rule, states, ends, keys[agents]) if announce else None
        finals.append((states, coming))
    if not (has_slope := np.isfinite(kept[1]).all(axis=(1, 2))).all():
        raise replayer.no_contract(log.where(int(has_slope.argmin())))
    kept[0][np.isinf(kept[0])] = np.nan
    states, coming = jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *finals)
    return Replay(kept[0], kept[1], kept[2] if memories else None, states, coming)


def _laid_out(
    replayer: Replayer,
    records: Records,
    rows: np.ndarray,
    at: tuple[np.ndarray, np.ndarray],
    shape: tuple[int, int],
) -> tuple[np.ndarray, np.ndarray | None]:
    """Some rows and their past slopes at `[round, agent]`, with NaN elsewhere."""
    log, signals = records.log, records.signals.shape[1]
    cells = np.full((*shape, signals + len(replayer.game.names.principal_actions) + 1), np.nan)
    cells[*at, :signals] = records.signals[rows]
    if log.actions is not None:
        cells[*at, signals:-1] = log.actions[rows]
    if records.costs is not None:
        cells[*at, -1] = records.costs[rows]
    if records.past_slopes is None:
        return cells, None
    slopes = np.full((*shape, *records.past_slopes.shape[1:]), np.nan)
    slopes[at] = records.past_slopes[log.rounds[rows]]
    return cells, slopes


def require_contracts(
    replayer: Replayer, records: Records, played: Replay, excused: np.ndarray | None = None
) -> None:
    """Refuse a log that leaves the rule with no finite contract, unless for an `excused` agent."""
    is_missing = ~np.isfinite(played.offsets).all(axis=1)
    if played.coming is not None:
        is_missing[records.edges[1:] - 1] |= ~np.isfinite(played.coming.contract.offset).all(axis=1)
    if excused is not None:
        is_missing &= ~excused[records.log.agents]
    if is_missing.any():
        raise replayer.no_contract(records.log.where(int(is_missing.argmax())))


def is_random(replayer: Replayer, records: Records, played: Replay) -> bool:
    """Whether another seed would have given other contracts."""
    if replayer.principal.has_plain_memory or replayer.principal.is_linear:
        return False
    rule = replayer.program.rule
    reseeded = replace(rule, seed=np.int64(int(rule.seed) ^ 1))
    again = replay(replayer.changed(rule=reseeded), records)
    return not (
        np.array_equal(again.offsets, played.offsets, equal_nan=True)
        and np.array_equal(again.slopes, played.slopes, equal_nan=True)
    )


def guessed_rows(replayer: Replayer, records: Records, played: Replay) -> np.ndarray:
    """The rows with a signal but a hidden offset, of agents whose next contract depends on it."""
    log, hidden = records.log, records.has_signal
    if log.actions is not None:
        logged = implied_offsets(played.slopes, records.signals, log.actions)
        hidden = hidden & np.isnan(logged).any(axis=1)
    if not hidden.any():
        return hidden
    sizes = np.fmax.reduce(abs(played.offsets), initial=0.0)
    again = replay(
        replayer.changed(guess_shift=np.where(sizes > 0, sizes, 1.0)), records, announce=True
    )
    assert played.coming is not None and again.coming is not None
    moved = abs(again.coming.contract.offset - played.coming.contract.offset) > 1e-9 * sizes
    return hidden & moved.any(axis=1)[log.agents]
