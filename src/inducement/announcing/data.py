"""What `next` computes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from inducement.announcing.expected_signals import ExpectedSignals, rows_of
from inducement.announcing.holding import (
    Hold,
    accepted_rows,
    held_agents,
    holds_for,
    unread_entrants,
)
from inducement.announcing.past_slopes import Slope, given_slopes, slopes_that_applied
from inducement.announcing.refusals import RefusedError
from inducement.announcing.screening import screen
from inducement.announcing.units import wrong_units
from inducement.cases.case import Case
from inducement.cases.designed_for import Mismatch, mismatches
from inducement.model.quadratic.linear import LinearRule
from inducement.replay.departures import departures
from inducement.replay.recorded_rule import raw_types
from inducement.replay.records import (
    LogSource,
    MarkedRows,
    Records,
    marked_rows,
    read_records,
    replayable,
)
from inducement.replay.replayer import Replayer, replayer_for
from inducement.replay.whole_log import Replay, guessed_rows, is_random, replay, require_contracts
from inducement.spec.errors import InputError, located


class NextOptions(NamedTuple):
    """The arguments of `next_contracts` that are not about reading the log."""

    seed: int
    accept: list[str] | bool
    past_slope: Slope | None
    past_slope_from: Mapping[Any, Slope] | None
    slope_is_new: bool
    own_start: bool


class PastContracts(NamedTuple):
    """How the contracts behind the log's rows were taken."""

    departing: MarkedRows | None = None
    """The rows whose actions have the rule's slope, but not its offset."""
    assumes_draws: bool = False
    """Whether a random rule's earlier draws are taken to be those of the seed."""
    left_out: MarkedRows | None = None
    """The rows that count as gaps, because a blank hides their contract."""


@dataclass(frozen=True, eq=False)
class NextData:
    """A rule replayed over a log, and the records that no contract may rest on."""

    case: Case
    rule: str
    seed: int
    records: Records
    played: Replay
    accepted: np.ndarray
    """The rows that the user vouched for."""
    held_back: list[Hold]
    """The records whose agents get no contract."""
    past: PastContracts
    raw_types: np.ndarray
    """Which types the rule estimates by averaging a raw signal."""
    mismatch: Mismatch | None
    """Set if the rule is a saved one that was, or may have been, designed for other numbers."""


def run_next(
    case: Case, source: LogSource, options: NextOptions, log_options: Mapping[str, Any]
) -> NextData:
    """Replay the case's one rule. Raises `RefusedError` for wrong units or an unknown slope."""
    ((name, rule),) = case.rules.items()
    with located(case.name):
        game = replayable(case.game, "`next`")
    records = read_records(case.game, source, with_cost=rule.needs_cost, **log_options)
    log, accepted = records.log, accepted_rows(records.log, options.accept)
    given = given_slopes(game, records, options.past_slope, options.past_slope_from or {})
    shown = {key: x for key, x in options._asdict().items() if key != "seed"}
    records = replace(records, own_start=options.own_start, options=records.options | shown)
    with located(case.name):
        replayer = replayer_for(case.game, name, rule, int(records.coming.max()) + 1, options.seed)

    def expected(records: Records, played: Replay) -> ExpectedSignals:
        model = ExpectedSignals(game, rows_of(records, played, accepted))
        if options.accept is not True and (found := wrong_units(model, log.rounds)):
            label = None if found.round is None else log.round_label(found.round)
            raise RefusedError(log.source, found, label)
        return model

    played = replay(replayer, records, announce=True)
    try:
        slopes = slopes_that_applied(
            replayer, records, played, given, slope_is_new=options.slope_is_new
        )
    except (InputError, RefusedError):
        expected(records, played)  # Wrong units hide the slope, and are the cause to name.
        raise
    if slopes is not None:
        records = replace(records, past_slopes=slopes)
        played = replay(replayer, records, announce=True)
    records, played, past = _without_unreadable_rows(replayer, records, played)

    holds = holds_for(log, screen(expected(records, played), uses_actions=replayer.uses_actions))
    unread = unread_entrants(records.edges, played.states.unread, game.names.types)
    holds += holds_for(log, unread.take(~accepted[unread.rows]))
    require_contracts(replayer, records, played, excused=held_agents(log, holds))
    raw, mismatch = np.asarray(raw_types(game, replayer.principal)), mismatches(case).get(name)
    return NextData(case, name, options.seed, records, played, accepted, holds, past, raw, mismatch)


def _without_unreadable_rows(
    replayer: Replayer, records: Records, played: Replay
) -> tuple[Records, Replay, PastContracts]:
    """Blank the rows whose contract is not known."""
    log, departing = records.log, marked_rows(departures(records, played)[0])
    if records.past_slopes is not None:
        past = PastContracts()
    elif (departing or log.actions is None) and is_random(replayer, records, played):
        # A linear rule learns from the logged actions, whichever draws produced them.
        learns_anyway = log.actions is not None and isinstance(replayer.principal, LinearRule)
        past = PastContracts(assumes_draws=not learns_anyway)
    else:
        past = PastContracts(departing)
    # Once the log departs from the rule, the rule cannot stand in for a blank action.
    if not departing and records.past_slopes is None:
        return records, played, past
    if (lost := guessed_rows(replayer, records, played)).any():
        if log.actions is None:
            raise InputError(
                f"{log.source}: the past contracts were not those of '{replayer.name}', and the "
                "signals depend on their offsets. Add a column for "
                f"{', '.join(replayer.game.names.principal_actions)}, or name its header with "
                "--column."
            )
        records = replace(records, signals=np.where(lost[:, None], np.nan, records.signals))
        played = replay(replayer, records, announce=True)
    return records, played, past._replace(left_out=marked_rows(lost))
