"""Replaying every round of a log for every agent."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from inducement.model.names import Variables
from inducement.numerics.arrays import Tree
from inducement.numerics.machine import require_memory
from inducement.numerics.programs import Clock
from inducement.replay.groups import PeerTable, peer_variables, peers_by_row
from inducement.replay.recorded_rule import states_in_play, taker_of_estimates
from inducement.replay.records import Records
from inducement.replay.replayer import Replayer, agent_keys
from inducement.replay.rounds import (
    AgentState,
    Announced,
    Logged,
    announce_to,
    implied_offsets,
    play_rounds,
    start_agents,
)
from inducement.spec.errors import InputError, listed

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
    estimates: np.ndarray | None
    """`[rows, types]`, as published. It may be None if the contract is affine."""
    stocks: np.ndarray | None
    """`[rows, stocks]`, with NaN for what the principal cannot compute. None as for `estimates`."""
    rule_states: Tree
    """By row, what the agent sees of the rule as `View.principal_state`, if asked for."""
    states: AgentState
    """By agent, after the log's last round."""
    coming: Announced | None
    """By agent, the contract for the round that follows, if asked for."""
    peers: Variables | None = None
    """In a game with peers, their means. Each vector has a last axis of rows."""


def replay(
    replayer: Replayer,
    records: Records,
    *,
    announce: bool = False,
    memories: bool = False,
    in_full: bool = False,
) -> Replay:
    """Play the log in blocks of a few fixed shapes, so that any log can reuse the programs.

    With `in_full`, each row has its estimate, stocks and rule's state.
    """
    wants = announce, memories, in_full
    if replayer.game.peers is None:
        return _replay(replayer, records, None, *wants)
    # Peers' estimates and stocks come from the replay itself. Each pass settles one more round.
    log, names = records.log, replayer.game.names
    if log.actions is None and replayer.uses_peers_actions:
        raise InputError(
            f"{log.source}: '{replayer.name}' reads the peers' pay. Add a column for "
            f"{listed(names.principal_actions)}."
        )
    no_pay = np.full((len(log), len(names.principal_actions)), np.nan)
    seen = np.c_[records.signals, no_pay if log.actions is None else log.actions]
    guess = np.full((len(log), len(names.types) + len(names.stocks)), np.nan)
    for _ in range(log.round_count + 2):
        played = _replay(replayer, records, PeerTable(log, np.c_[seen, guess]), *wants)
        earlier, guess = guess, np.c_[played.estimates, played.stocks]
        if np.allclose(earlier, guess, rtol=1e-13, atol=0, equal_nan=True):
            break
    means = peers_by_row(log, np.c_[seen, guess])
    return replace(played, peers=peer_variables(replayer.game, means.T))


def _replay(
    replayer: Replayer,
    records: Records,
    peers: PeerTable | None,
    announce: bool,
    memories: bool,
    in_full: bool,
) -> Replay:
    log, edges, program, game = records.log, records.edges, replayer.program, replayer.game
    count, longest = len(log.agent_ids), int(records.coming.max())
    if count * longest > _MOST_CELLS:
        raise InputError(
            f"{log.source}: replaying {count:,} agents over {longest:,} rounds is past the limit "
            f"of {_MOST_CELLS:,} agent-rounds. Split the log by agent, or give a longer "
            "--round-step."
        )
    width = next(size for size in (4, 64, 1024) if count <= 4 * size or size == 1024)
    span, keys = min(_CELLS // width, 1024), agent_keys(log.agent_ids)
    wanted = ("memory",) * memories + ("state",) * in_full
    wanted += ("estimate", "stocks") * (
        in_full or not game.contract_is_affine or bool(game.names.stocks or peers)
    )
    by_row, last = _by_row(replayer, records), int(records.ends_in_coming)
    by_row = by_row._replace(peers=peers.values if peers else None)
    kept: Any = None
    finals = []
    for start in range(0, count, width):
        agents = np.minimum(np.arange(start, start + width), count - 1)
        block = np.arange(edges[start], edges[agents[-1] + 1])
        block = block[np.argsort(records.rounds[block] // span, kind="stable")]
        stretches, ends = records.rounds[block] // span, records.coming[agents]
        states = start_agents(program, keys[agents], records.entrants[agents])
        for number, first in enumerate(range(0, ends.max() + last, span)):
            rows = block[slice(*np.searchsorted(stretches, [number, number + 1]))]
            at = (records.rounds[rows] - first, log.agents[rows] - start)
            cells = _laid_out(replayer, records, by_row, rows, at, (span, width))
            stretch = Clock(min(span, int(ends.max()) + last - first), 0, span)
            rounds = np.arange(first, first + stretch.rounds)[:, None] - records.starts[agents]
            if peers and cells.peers is not None:
                own = cells.peers[: stretch.rounds]
                own[:] = peers.around(agents, rounds, own)
            if cells.conditions is not None:  # An agent's gap has the conditions that all shared.
                own = cells.conditions[: stretch.rounds]
                np.copyto(own, records.conditions.in_rounds(rounds), where=np.isnan(own))
            states, played = play_rounds(
                program, states, keys[agents], ends, first, stretch, cells, kept=wanted
            )
            kept = kept or _room_for(played, len(log))
            for whole, part in zip(*map(jax.tree.leaves, (kept, played)), strict=True):
                whole[rows] = part[at]
        coming = announce_to(program.rule, states, ends, keys[agents]) if announce else None
        finals.append((states, coming))
    if not (has_slope := np.isfinite(kept.slope).all(axis=(1, 2))).all():
        raise replayer.no_contract(log.where(int(has_slope.argmin())))
    kept.offset[np.isinf(kept.offset)] = np.nan
    states, coming = jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *finals)
    if kept.estimate is not None and kept.stocks is None:
        kept = kept._replace(stocks=np.zeros((len(log), 0)))
    if in_full:
        kept = kept._replace(state=states_in_play(replayer.principal, kept.state, records.rounds))
    return Replay(*kept, states, coming)  # type: ignore[call-arg]


def _room_for(played: Tree, rows: int) -> Tree:
    """Arrays by row, like those by `[round, agent]`."""
    size = sum(leaf[0, 0].size for leaf in jax.tree.leaves(played))
    require_memory(8.0 * size * rows, "replaying this log", "Split it by agent.")
    return jax.tree.map(lambda leaf: np.empty((rows, *leaf.shape[2:]), leaf.dtype), played)


def _by_row(replayer: Replayer, records: Records) -> Logged:
    """The log's conditions, stocks, estimates and starts, each with an entry for every row.

    The first row's estimate is the start of an agent who has no other.
    """
    log, firsts = records.log, records.edges[:-1]
    logged = Logged(None, None, log.conditions, records.stocks)
    if log.starts is None and log.estimates is None:
        return logged
    starts = np.full((len(log), len(replayer.game.names.types)), np.nan)
    if log.starts is not None:
        replayer.require_starts(log.source)
        starts[firsts] = log.starts
    estimates = starts if log.estimates is None else log.estimates
    estimates = np.where(np.isnan(estimates), starts, estimates)
    if taker_of_estimates(replayer.program.rule.principal):
        starts[firsts] = np.where(np.isnan(starts), estimates, starts)[firsts]
    return logged._replace(estimate=estimates, start=starts)


def _laid_out(
    replayer: Replayer,
    records: Records,
    by_row: Logged,
    rows: np.ndarray,
    at: tuple[np.ndarray, np.ndarray],
    shape: tuple[int, int],
) -> Logged:
    """Some rows at `[round, agent]`, with NaN elsewhere."""
    log, signals = records.log, records.signals.shape[1]
    cells = np.full((*shape, signals + len(replayer.game.names.principal_actions) + 1), np.nan)
    cells[*at, :signals] = records.signals[rows]
    if log.actions is not None:
        cells[*at, signals:-1] = log.actions[rows]
    if records.costs is not None:
        cells[*at, -1] = records.costs[rows]

    def placed(values: np.ndarray) -> np.ndarray:
        table = np.full((*shape, *values.shape[1:]), np.nan)
        table[at] = values
        return table

    past = records.past_slopes
    slopes = None if past is None else placed(past[log.rounds[rows]])
    return jax.tree.map(lambda x: placed(x[rows]), by_row)._replace(row=cells, slope=slopes)


def require_contracts(
    replayer: Replayer, records: Records, played: Replay, excused: np.ndarray | None = None
) -> None:
    """Refuse a log that leaves the rule with no finite contract, unless for an `excused` agent."""
    is_missing = ~np.isfinite(played.offsets).all(axis=1)
    if played.estimates is not None:
        is_missing |= ~np.isfinite(played.estimates).all(axis=1)
    if played.coming is not None:
        offsets, _, estimates = played.coming.contract
        is_missing[records.edges[1:] - 1] |= ~np.isfinite(np.c_[offsets, estimates]).all(axis=1)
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
    compared = ("offsets", "slopes") if again.estimates is None else ("offsets", "estimates")
    return not all(
        np.array_equal(getattr(again, name), getattr(played, name), equal_nan=True)
        for name in compared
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
