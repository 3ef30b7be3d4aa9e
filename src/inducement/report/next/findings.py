"""What `next` says about held contracts, and about how it read the log."""

from collections.abc import Sequence

import numpy as np

from inducement.announcing.data import NextData, ReplayedArm
from inducement.announcing.holding import PEER, STOCK, UNREAD, Hold
from inducement.announcing.screening import CHANGE, RANGE
from inducement.announcing.usual_signals import has_linear_signals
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
    if hold.kind == PEER:
        return f"the contract rests on this record of {hold.name}, a peer, which is in doubt"
    if hold.kind == STOCK:
        return f"the contract needs {hold.name}, which a missing record leaves unknown"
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
    place = f"{_no_contract_for(holds)}. See {first.agent}'s {placed_reason(first)}."
    if first.kind == STOCK:
        return (
            f"{place} Add the missing rows, with 0 if nothing happened, or give each round's "
            f"opening value with --column {first.name}=HEADER."
        )
    remedy = (
        "Add a reading. To start from the scenario's mean instead"
        if first.kind == UNREAD
        else "Correct the record or leave it blank. If it is true"
    )
    return f'{place} {remedy}, give --accept "{first.agent}@{first.round}".'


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


def next_opening(data: NextData, held: int, notes: int) -> list[str]:
    """Whether the contracts can go out, how many there are, and what to look at first."""
    ready = len(data.records.log.agent_ids) - held
    differing = 0 if data.pay is None else len(data.pay.rows)
    faults = [f"the records that hold back {counted(held, 'agent')}"] * bool(held)
    faults += [f"{counted(differing, 'row')} whose pay is not the contract's"] * bool(differing)
    faults += ["a rule that may have been designed for other numbers"] * bool(data.mismatches)
    decision = (
        f"Before announcing, look at {listed(faults)}." if faults else "No record is in doubt."
    )
    size = f"There {'is' if ready == 1 else 'are'} {counted(ready, 'contract')}"
    risk = "a misread log, so check the notes on how it was read" if notes else ""
    risk = risk or "a scenario that differs from the real scheme, so check one contract by hand"
    return [decision, f"{size}, listed last.", f"The main risk is {risk}."] if ready else [decision]


def next_warnings(data: NextData) -> list[str]:
    """What to see before any contract goes out."""
    found = [_held_finding(data.held_back)] if data.held_back else []
    return found + [other_numbers(*each) for each in data.mismatches.items()]


def next_notes(data: NextData) -> list[str]:
    """How the log was read."""
    records, game = data.records, data.case.game
    notes = [*data.case.notes, *records.log.warnings, *clock_notes(records)]
    if records.ends_in_coming:
        notes.append(
            f"Round {records.log.round_label(records.log.round_count - 1)} has no signals, so it "
            "is taken to be the coming round, and its rows to give what is known of it."
        )
    if not game.is_endless and (last := int(records.coming.max())) >= game.clock.rounds:
        notes.append(
            f"The scenario ends after {counted(game.clock.rounds, 'round')}, and this is round "
            f"{last + 1:,}. The rule is carried on; set `horizon` to the real length."
        )
    if records.log.actions is None and all(each.records.past_slopes is None for each in data.arms):
        matters = has_linear_signals(game) and not all(each.raw_types.all() for each in data.arms)
        advice = " If their slope was another, give --past-slope." * matters
        notes.append(
            absence_note("' and '".join(x.arm.name for x in data.arms), game.names) + advice
        )
    stocks = [x for x in game.names.stocks if any(x in each.contracts.reads for each in data.arms)]
    if stocks and records.stocks is None and records.rounds[records.edges[:-1]].any():
        notes.append(
            f"An agent whose first row is after the game's first round has the stated start of "
            f"{listed(stocks)} in it. If that is wrong, give each round's opening value with "
            f"--column {stocks[0]}=HEADER."
        )
    for arm in data.arms:
        notes += _start_notes(arm) + _past_contract_notes(arm, data.seed)
    return list(dict.fromkeys(notes))


def _start_notes(arm: ReplayedArm) -> list[str]:
    records, rule = arm.records, arm.arm.name
    log, is_unstarted = records.log, np.tile(arm.raw_types, (len(records.entrants), 1))
    for given in (log.starts, None if log.estimates is None else log.estimates[records.edges[:-1]]):
        is_unstarted &= True if given is None else np.isnan(given)
    if records.own_start and is_unstarted.any():
        return [f"Under '{rule}', each agent starts from the agent's own first reading."]
    if is_unstarted[records.entrants].any():
        return [
            f"Under '{rule}', a late entrant starts from the entrant's own first reading. Agents "
            "of the first round start from the scenario's mean, as in an audit, unless given "
            "--own-start."
        ]
    return []


def _past_contract_notes(arm: ReplayedArm, seed: int) -> list[str]:
    records, names, rule, notes = arm.records, arm.arm.game.names, arm.arm.name, []
    if arm.past.assumes_draws:
        notes.append(
            f"'{rule}' draws at random. Its earlier draws are taken to be those of seed "
            f"{seed}, which is right only if they came from `next` with that seed."
        )
    if arm.past.departing:
        notes.append(departure_note(rule, records, arm.past.departing))
    if records.past_slopes is not None:
        notes.append(_slopes_note(rule, names, records.log, records.past_slopes))
    if arm.past.left_out:
        notes.append(left_out_note(records, arm.past.left_out))
    return notes
