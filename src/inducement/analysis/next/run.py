"""The entry point of `next`."""

from dataclasses import replace
from typing import Any

import numpy as np

from inducement.analysis.case import Source, case_of
from inducement.analysis.next.records import LogSource, read_records
from inducement.analysis.next.replay import (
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
from inducement.analysis.next.result import NextContracts
from inducement.analysis.wording import counted
from inducement.model.linear import LinearRule
from inducement.model.protocol import Rule
from inducement.spec.checking import require_whole
from inducement.spec.errors import located


def next_contracts(
    scenario: Source,
    log: LogSource,
    *,
    rule: str | Rule | None = None,
    seed: int = 0,
    **log_options: Any,
) -> NextContracts:
    """The contract to announce to each agent in the round after the log ends.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        log: A file or DataFrame with a row for each agent and round.
        rule: A rule, or the name of one of the scenario's. It is needed if there are several.
        seed: With each agent's id and the round, it fixes the draws of a random rule.
        log_options: `clock`, `first_round`, and the options of `read_log`.
    """
    require_whole("seed", seed, 0, 2**63 - 1)
    name, chosen = chosen_rule(scenario, rule)
    case = case_of(scenario, {name: chosen})
    game = case.game
    records = read_records(game, log, with_cost=chosen.needs_cost, **log_options)
    last = int(records.coming.max())
    with located(case.name):
        principal = built_for(game, name, chosen, last + 1)
    player = player_for(game, principal, seed)
    played = replay(player, game, records, announce=True)
    assert played.coming is not None
    finite = np.isfinite(played.coming.contract.offset).all(axis=1)
    if not finite.all():
        raise no_contract(records.log.where(records.edges[finite.argmin() + 1] - 1))

    notes = [*case.notes, *records.log.warnings, *records.clock_notes]
    if last >= game.clock.rounds:
        notes.append(
            f"The scenario ends after {counted(game.clock.rounds, 'round')}, and this is round "
            f"{last + 1:,}. The rule is carried on; set `horizon` to the real length."
        )
    departures = departure_note(name, records, played)
    if (departures or records.log.actions is None) and is_random(player, game, records, played):
        # A linear rule learns from the logged actions, whichever draws produced them.
        if records.log.actions is None or not isinstance(principal, LinearRule):
            notes.append(
                f"'{name}' draws at random. Its earlier draws are taken to be those of seed "
                f"{seed}, which is right only if they came from `next` with that seed."
            )
    else:
        notes += departures
    notes += absence_note(name, game, records)
    # Once the log departs from the rule, the rule cannot stand in for a blank action.
    if departures and (lost := guessed_rows(player, game, records, played)).any():
        notes.append(records.left_out_note(lost))
        records = replace(records, signals=np.where(lost[:, None], np.nan, records.signals))
        played = replay(player, game, records, announce=True)
    assert played.coming is not None
    return NextContracts(case, name, seed, records, played.coming, played.states, notes)
