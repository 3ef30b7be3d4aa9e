"""What `next` says about held contracts, and about how it read the log."""

from collections.abc import Sequence

import numpy as np

from inducement.announcing.data import NextData
from inducement.announcing.holding import UNREAD, Hold
from inducement.announcing.screening import CHANGE, RANGE
from inducement.files.logs import Log
from inducement.model.names import Names
from inducement.report.formulas import formula
from inducement.report.numbers import format_number
from inducement.report.records import absence_note, clock_notes, departure_note, left_out_note
from inducement.report.wording import counted, listed, other_numbers

_MOST_NAMED = 5


def reason(hold: Hold) -> str:
    """What is wrong with one record."""
    if hold.kind == UNREAD:
        return f"there is no reading of {hold.name} yet for the rule to start from"
    value, reference = f"{hold.value:,.10g}", format_number(hold.reference)
    if hold.kind == RANGE:
        is_low = hold.value < hold.reference
        side = "below its plausible minimum" if is_low else "above its plausible maximum"
        return f"the record puts {hold.name} at {value}, {side} of {hold.reference:,.10g}"
    if hold.kind == CHANGE:
        return (
            f"{hold.name} is {value}, and the agent's neighbouring record is "
            f"{hold.reference:,.10g}: a change far beyond the model's and the log's others"
        )
    return f"{hold.name} is {value}, far from both the model and the log's usual {reference}"


def placed_reason(hold: Hold) -> str:
    """The same, after the record's row and round."""
    place = f"round {hold.round}" if hold.row is None else f"row {hold.row}, round {hold.round}"
    return f"{place}: {reason(hold)}"


def _no_contract_for(holds: Sequence[Hold]) -> str:
    agents = list(dict.fromkeys(hold.agent for hold in holds))
    named = agents[:_MOST_NAMED]
    if len(agents) > len(named):
        named.append(f"{len(agents) - len(named):,} more")
    return f"No contract for {listed(named)}"


def _held_finding(holds: Sequence[Hold]) -> str:
    first = holds[0]
    remedy = (
        "Add a reading. To start from the scenario's mean instead"
        if first.kind == UNREAD
        else "Correct the record or leave it blank. If it is true"
    )
    return (
        f"{_no_contract_for(holds)}. See {first.agent}'s {placed_reason(first)}. {remedy}, give "
        f'--accept "{first.agent}@{first.round}".'
    )


def slope_text(names: Names, slope: np.ndarray) -> str:
    """Such as `bonus = (offset) - 0.5*spend`."""
    return "; ".join(
        f"{action} = {formula({'(offset)': 1} | dict(zip(names.signals, row, strict=True)))}"
        for action, row in zip(names.principal_actions, slope, strict=True)
    )


def _slopes_note(rule: str, names: Names, log: Log, slopes: np.ndarray) -> str:
    """For `Records.past_slopes`."""
    rounds = np.flatnonzero(~np.isnan(slopes).any(axis=(1, 2)))
    first, last = (slope_text(names, slopes[rounds[end]]) for end in (0, -1))
    labels = [log.round_label(rounds[end]) for end in (0, -1)]
    under = f"{first} in round {labels[0]}"
    if len(rounds) > 1:
        under += f", and {'the same' if last == first else last} in round {labels[1]}"
    return (
        f"In {counted(len(rounds), 'round')}, the slope was not that of '{rule}', and the records "
        f"are read under the one that applied: {under}."
    )


def next_warnings(data: NextData) -> list[str]:
    """What to see before any contract goes out."""
    found = [_held_finding(data.held_back)] if data.held_back else []
    if data.mismatch is not None:
        found.append(other_numbers(data.rule, data.mismatch))
    return found


def next_notes(data: NextData) -> list[str]:
    """How the log was read."""
    records, game, rule = data.records, data.case.game, data.rule
    notes = [*data.case.notes, *records.log.warnings, *clock_notes(records)]
    if records.own_start and data.raw_types.any():
        notes.append(f"Under '{rule}', each agent starts from the agent's own first reading.")
    elif records.entrants.any() and data.raw_types.any():
        notes.append(
            f"Under '{rule}', a late entrant starts from the entrant's own first reading. Agents "
            "of the first round start from the scenario's mean, as in an audit, unless given "
            "--own-start."
        )
    if not game.is_endless and (last := int(records.coming.max())) >= game.clock.rounds:
        notes.append(
            f"The scenario ends after {counted(game.clock.rounds, 'round')}, and this is round "
            f"{last + 1:,}. The rule is carried on; set `horizon` to the real length."
        )
    return notes + _past_contract_notes(data)


def _past_contract_notes(data: NextData) -> list[str]:
    records, names, rule, notes = data.records, data.case.game.names, data.rule, []
    if data.past.assumes_draws:
        notes.append(
            f"'{rule}' draws at random. Its earlier draws are taken to be those of seed "
            f"{data.seed}, which is right only if they came from `next` with that seed."
        )
    if data.past.departing:
        notes.append(departure_note(rule, records, data.past.departing))
    if records.past_slopes is not None:
        notes.append(_slopes_note(rule, names, records.log, records.past_slopes))
    elif records.log.actions is None:
        advice = "" if data.raw_types.all() else " If their slope was another, give --past-slope."
        notes.append(absence_note(rule, names) + advice)
    if data.past.left_out:
        notes.append(left_out_note(records, data.past.left_out))
    return notes
