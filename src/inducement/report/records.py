"""What `next` and `fit` both say about a log."""

import numpy as np

from inducement.model.names import Names
from inducement.replay.records import MarkedRows, Records
from inducement.report.wording import counted, listed


def log_provenance(records: Records) -> dict[str, str]:
    """The log, and the options that it was read with."""
    # A slope of zero is a choice, unlike False or an empty list.
    given = {name: x for name, x in records.options.items() if x or type(x) in (int, float)}
    options = [f"{name} = {value!r}" for name, value in given.items()]
    return {"Log": records.log.summary, "Read with": "\n".join(options)}


def clock_notes(records: Records) -> list[str]:
    """On rounds of the game that passed before the log, or an agent's first row."""
    notes, start = [], int(records.starts.max())
    if start > 0:
        notes.append(
            f"The log starts in round {start + 1:,} of the game, and the rounds before it count "
            "as gaps. If play began with the log, give --first-round 1."
        )
    late = int(np.count_nonzero(records.log.rounds[records.edges[:-1]]))
    if late and records.clock == "shared":
        notes.append(
            f"{counted(late, 'agent')} joined after the log's first round, and the rounds "
            "before that count as gaps. To start each agent at round 1, give --clock own."
        )
    return notes


def left_out_note(records: Records, lost: MarkedRows) -> str:
    """For rows whose signals cannot be read without their contract."""
    return (
        f"{counted(lost.total, 'row')} with a signal had to be left out, because a blank hides "
        f"the contract. The first is {records.log.where(lost.first)}."
    )


def absence_note(rule: str, names: Names) -> str:
    """For a log with no action columns. They may only have other headers."""
    actions = names.principal_actions
    return (
        f"The log has no column for {listed(actions)}, so the contracts of '{rule}' are taken to "
        f"have applied. If it has one under another header, give --column {actions[0]}=HEADER."
    )


def departure_note(rule: str, records: Records, departing: MarkedRows) -> str:
    """For logged actions that the rule would not have taken."""
    return (
        f"In {departing.total:,} of {len(records.log):,} rows, the logged action is not what "
        f"'{rule}' would have set from the rows before it. The first is "
        f"{records.log.where(departing.first)}. The logged action is taken as the one that applied."
    )
