"""The entry point of `next`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from inducement.announcing import wording
from inducement.announcing.expectation import Expectation, rows_of
from inducement.announcing.holding import Accept, accepted_rows, holds_for, unread_entrants
from inducement.announcing.past_slopes import Slope, given_slopes, slopes_that_applied
from inducement.announcing.records import LogSource, Records, read_records, replayable
from inducement.announcing.replay import (
    Player,
    Replay,
    absence_note,
    built_for,
    chosen_rule,
    departure_note,
    guessed_rows,
    is_random,
    no_contract,
    player_for,
    replay,
)
from inducement.announcing.result import NextContracts
from inducement.announcing.screening import screen
from inducement.announcing.units import wrong_units
from inducement.cases.case import Source, case_of
from inducement.model.protocol import Rule
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.records import RecordedRule, raw_types
from inducement.report.wording import counted
from inducement.spec.checking import require_whole
from inducement.spec.errors import InputError, located


def next_contracts(
    scenario: Source,
    log: LogSource,
    *,
    rule: str | Rule | None = None,
    seed: int = 0,
    accept: Accept = False,
    past_slope: Slope | None = None,
    past_slope_from: Mapping[Any, Slope] | None = None,
    slope_is_new: bool = False,
    own_start: bool = False,
    **log_options: Any,
) -> NextContracts:
    """The contract to announce to each agent in the round after the log ends.

    An agent with a wild or implausible record gets none, and is listed in `held_back`.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        log: A file or DataFrame with a row for each agent and round.
        rule: A rule, or the name of one of the scenario's. It is needed if there are several.
        seed: With each agent's id and the round, it fixes the draws of a random rule.
        accept: Agents, and records as "AGENT@ROUND", to take as true. True takes the whole log.
        past_slope: The slope under which the log was made, where the log does not show it: a
            number, a table `{action: {signal: number}}`, "scenario" or "rule".
        past_slope_from: The same by round, for a slope that applied from that round on.
        slope_is_new: The scenario's slope may have changed since the log was made. Ask for the
            old one, if the log does not show it.
        own_start: Start every agent's average of a raw signal from the agent's own first reading,
            as a late entrant's is.
        log_options: `clock`, `first_round`, and the options of `read_log`.
    """
    require_whole("seed", seed, 0, 2**63 - 1)
    name, chosen = chosen_rule(scenario, rule)
    case = case_of(scenario, {name: chosen})
    with located(case.name):
        game = replayable(case.game, "`next`")
    records = read_records(game, log, with_cost=chosen.needs_cost, **log_options)
    accept = accept if isinstance(accept, bool | str) else list(accept)
    accepted = accepted_rows(records.log, accept)
    given = given_slopes(game, records, past_slope, past_slope_from or {})
    choices = {"accept": accept, "past_slope": past_slope, "past_slope_from": past_slope_from}
    options = records.options | choices | {"own_start": own_start}
    records = replace(records, own_start=own_start, options=options)
    last = int(records.coming.max())
    with located(case.name):
        player = player_for(case.game, built_for(case.game, name, chosen, last + 1), seed)

    played = replay(player, game, records, announce=True)
    try:
        slopes = slopes_that_applied(
            name, player, game, records, played, given, slope_is_new=slope_is_new
        )
    except InputError:
        if accept is not True:  # Wrong units hide the slope, and are the cause to name.
            _require_right_units(Expectation(game, rows_of(records, played, accepted)), records)
        raise
    if slopes is not None:
        records = replace(records, past_slopes=slopes)
        played = replay(player, game, records, announce=True)

    notes = [*case.notes, *records.log.warnings, *records.clock_notes]
    if records.entrants.any() and raw_types(game, player.principal).any():
        notes.append(wording.entrants_note(name, records.own_start))
    if last >= game.clock.rounds:
        notes.append(
            f"The scenario ends after {counted(game.clock.rounds, 'round')}, and this is round "
            f"{last + 1:,}. The rule is carried on; set `horizon` to the real length."
        )
    records, played, found = _without_unreadable_rows(name, player, game, records, played)
    assert played.coming is not None

    expectation = Expectation(game, rows_of(records, played, accepted))
    if accept is not True:
        _require_right_units(expectation, records)
    unread = unread_entrants(records.edges, played.states.unread, game.names.types)
    holds = holds_for(records.log, screen(expectation, uses_cost=chosen.needs_cost))
    holds += holds_for(records.log, unread.take(~accepted[unread.rows]))
    finite = np.isfinite(played.coming.contract.offset).all(axis=1)
    if not finite.all():
        raise no_contract(records.log.where(records.edges[finite.argmin() + 1] - 1))
    return NextContracts(case, name, seed, records, played, accepted, holds, notes + found)


def _require_right_units(expectation: Expectation, records: Records) -> None:
    if found := wrong_units(expectation, records.log.rounds):
        raise InputError(wording.wrong_units(expectation.game.names, records.log, found))


def _without_unreadable_rows(
    name: str, player: Player, game: QuadraticGame, records: Records, played: Replay
) -> tuple[Records, Replay, list[str]]:
    """Blank the rows whose contract is not known, and say how the past contracts were taken."""
    log, departed = records.log, departure_note(name, records, played)
    if records.past_slopes is not None:
        notes = [wording.slopes_note(name, game.names, log, records.past_slopes)]
    elif (departed or log.actions is None) and is_random(player, game, records, played):
        notes = absence_note(name, game, records)
        # A linear rule learns from the logged actions, whichever draws produced them.
        if log.actions is None or not isinstance(player.principal, RecordedRule):
            notes.insert(
                0,
                f"'{name}' draws at random. Its earlier draws are taken to be those of seed "
                f"{int(player.seed)}, which is right only if they came from `next` with that seed.",
            )
    else:
        notes = departed + absence_note(name, game, records)
    # Once the log departs from the rule, the rule cannot stand in for a blank action.
    if not departed and records.past_slopes is None:
        return records, played, notes
    if (lost := guessed_rows(player, game, records, played)).any():
        if log.actions is None:
            raise InputError(wording.hidden_offsets(name, game.names, log))
        notes.append(records.left_out_note(lost))
        records = replace(records, signals=np.where(lost[:, None], np.nan, records.signals))
        played = replay(player, game, records, announce=True)
    return records, played, notes
