"""The sentences about held contracts, units and past slopes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from inducement.announcing.holding import UNREAD, Hold
from inducement.announcing.screening import CHANGE, RANGE
from inducement.report.formulas import formula
from inducement.report.numbers import format_number
from inducement.report.wording import counted, listed

if TYPE_CHECKING:
    from inducement.announcing.units import WrongUnits
    from inducement.files.logs import Log
    from inducement.model.names import Names

_MOST_NAMED = 5


def reason(hold: Hold) -> str:
    """What is wrong with one record."""
    if hold.kind == UNREAD:
        return f"there is no reading of {hold.name} yet for the rule to start from"
    value, reference = f"{hold.value:,.10g}", format_number(hold.reference)
    if hold.kind == RANGE:
        side = (
            "below its plausible minimum"
            if hold.value < hold.reference
            else ("above its plausible maximum")
        )
        return f"the record puts {hold.name} at {value}, {side} of {hold.reference:,.10g}"
    if hold.kind == CHANGE:
        return (
            f"{hold.name} is {value}, and the agent's neighbouring record is "
            f"{hold.reference:,.10g}: a change far beyond the model's and the log's others"
        )
    return f"{hold.name} is {value}, far from both the model and the log's usual {reference}"


def placed_reason(hold: Hold) -> str:
    place = f"round {hold.round}" if hold.row is None else f"row {hold.row}, round {hold.round}"
    return f"{place}: {reason(hold)}"


def held_agents(holds: Sequence[Hold]) -> str:
    agents = list(dict.fromkeys(hold.agent for hold in holds))
    named = agents[:_MOST_NAMED]
    if len(agents) > len(named):
        named.append(f"{len(agents) - len(named):,} more")
    return f"No contract for {listed(named)}"


def held_finding(holds: Sequence[Hold]) -> str:
    first = holds[0]
    return (
        f"{held_agents(holds)}. See {first.agent}'s {placed_reason(first)}. Correct the record or "
        f'leave it blank. If it is true, give --accept "{first.agent}@{first.round}".'
    )


def units_problem(names: Names, found: WrongUnits, scope: str) -> str:
    return (
        f"{names.signals[found.signal]} seems to be in other units than the scenario's. {scope} "
        f"about {format_number(found.recorded)}, where the model expects "
        f"{format_number(found.expected)} with an sd of {format_number(found.sd)}."
    )


def wrong_units(names: Names, log: Log, found: WrongUnits) -> str:
    scope = "Most records are"
    if found.round is not None:
        scope = f"Most records of round {log.round_label(found.round)} are"
    advice = "Check the units of the signals and actions, or fit the scenario to the log first."
    return (
        f"{log.source}: {units_problem(names, found, scope)} {advice} To take the whole log as it "
        "stands, give --accept-all (accept=True in Python)."
    )


def slope_text(names: Names, slope: np.ndarray) -> str:
    return "; ".join(
        f"{action} = {formula({'(offset)': 1} | dict(zip(names.signals, row, strict=True)))}"
        for action, row in zip(names.principal_actions, slope, strict=True)
    )


def slope_conflict(names: Names, log: Log, at: int, shown: np.ndarray, given: np.ndarray) -> str:
    return (
        f"{log.source}: the actions of round {log.round_label(at)} follow "
        f"{slope_text(names, shown)}, but the past slope that you give means "
        f"{slope_text(names, given)}. Check its sign, and give --past-slope-from ROUND=SLOPE if it "
        "changed."
    )


def slope_question(rule: str, names: Names, log: Log, at: int, usual: np.ndarray) -> str:
    cause = (
        f"the logged actions are not those of '{rule}', and they do not show"
        if log.actions is not None and not np.isnan(log.actions).all()
        else f"the slope of '{rule}' may be new, and the log has no actions to show"
    )
    return (
        f"{log.source}: {cause} which slope applied in round {log.round_label(at)}. The estimates "
        "depend on it, so give the old slope: --past-slope NUMBER, --past-slope scenario for "
        f"{slope_text(names, usual)}, or --past-slope rule for the rule's own (past_slope= in "
        "Python). If it changed, add --past-slope-from ROUND=SLOPE."
    )


def slopes_note(rule: str, names: Names, log: Log, slopes: np.ndarray) -> str:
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


def entrants_note(rule: str, own_start: bool) -> str:
    if own_start:
        return f"Under '{rule}', each agent starts from the agent's own first reading."
    return (
        f"Under '{rule}', a late entrant starts from the entrant's own first reading. Agents of "
        "the first round start from the scenario's mean, as in an audit, unless given --own-start."
    )


def hidden_offsets(rule: str, names: Names, log: Log) -> str:
    return (
        f"{log.source}: the past contracts were not those of '{rule}', and the signals depend on "
        f"their offsets. Add a column for {listed(names.principal_actions)}, or name its header "
        "with --column."
    )


def refused_record(hold: Hold) -> str:
    return (
        f"agent '{hold.agent}', {placed_reason(hold)}. Nothing was recorded. Correct the record, "
        "or if it is true, give accept=True."
    )


def refused_units(agent: str, names: Names, found: WrongUnits) -> str:
    return (
        f"agent '{agent}': {units_problem(names, found, 'This record is')} Nothing was recorded. "
        "Convert it, or if it is true, give accept=True."
    )


def held_in_service(hold: Hold) -> str:
    remedy = (
        "Observe one, or observe the blank round with accept=True to start from the scenario's mean"
        if hold.kind == UNREAD
        else f'Mend the log, or give accept="{hold.agent}@{hold.round}" to `Announcer.from_log`'
    )
    return f"agent '{hold.agent}' is held back. See {placed_reason(hold)}. {remedy}."


def slope_question_in_service(rule: str) -> str:
    return (
        f"the actions are not those of '{rule}', and the estimate depends on which slope applied. "
        'Give the old slope as slope=NUMBER, or slope="rule" if only the offset differed.'
    )
