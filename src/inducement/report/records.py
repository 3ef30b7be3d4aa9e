"""What `next` and `fit` both say about a log."""

import numpy as np

from inducement.model.names import Names
from inducement.replay.pay import RELATIVE, PayCheck
from inducement.replay.records import MarkedRows, Records
from inducement.report.content import Table
from inducement.report.wording import counted, listed

_MOST_LISTED = 10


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
        remedy = " To start each agent at round 1, give --clock own." * (records.log.groups is None)
        notes.append(
            f"{counted(late, 'agent')} joined after the log's first round, and the rounds "
            f"before that count as gaps.{remedy}"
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


def pay_finding(records: Records, check: PayCheck) -> str:
    """Whether the logged pay is the contract's."""
    total, differing = check.checked, len(check.rows)
    if not total:
        return "No row has both a logged pay and all that the contract needs to check it."
    found = (
        f"The logged pay is the contract's, to {RELATIVE:.1%} or rounding, in "
        f"{f'{total - differing:,} of' if differing else 'all'} {counted(total, 'row')}."
    )
    if not differing:
        return found
    advice = (
        " Check the contract and the rule, or give the estimates that were really published with "
        "--column estimate.TYPE=HEADER or start.TYPE=HEADER."
    )
    is_common = check.is_often_off and records.log.estimates is None
    return f"{found} The first that differs is {records.log.where(check.rows[0])}." + (
        advice * is_common
    )


def pay_columns(names: Names, records: Records, check: PayCheck) -> dict[str, np.ndarray]:
    """The rows whose pay differs, as a tidy table."""
    columns = row_names(records, check.rows)
    for i, action in enumerate(names.principal_actions):
        columns[f"{action}_logged"] = check.logged[:, i]
        columns[f"{action}_owed"] = check.computed[:, i]
    return columns


def pay_record(names: Names, records: Records, check: PayCheck) -> dict[str, object]:
    """The check, for JSON."""
    columns = {name: x.tolist() for name, x in pay_columns(names, records, check).items()}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return {"checked": check.checked, "matching": check.checked - len(rows), "differing": rows}


def row_names(records: Records, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The agent, round and row of some of a log's rows, as the user knows them."""
    log = records.log
    return {
        "agent": log.agent_ids[log.agents[rows]],
        "round": log.round_labels(log.rounds[rows]),
        "row": log.source_rows[rows],
    }


def pay_table(names: Names, records: Records, check: PayCheck) -> Table:
    """The same for people, with the largest differences first."""
    order = np.argsort(-np.nansum(abs(check.logged - check.computed), axis=1), kind="stable")
    agents, rounds, rows = row_names(records, check.rows[order[:_MOST_LISTED]]).values()
    columns = {"Agent": agents, "Round": rounds, "Row": rows.astype(str)}
    for i, action in enumerate(names.principal_actions):
        columns[f"Logged {action}"] = check.logged[order[:_MOST_LISTED], i]
        columns[f"Owed {action}"] = check.computed[order[:_MOST_LISTED], i]
    note = f"These are the {len(rows)} largest differences." if len(order) > len(rows) else ""
    title = f"Pay that differs from the contract: {counted(len(order), 'row')}"
    return Table(title, {header: x.tolist() for header, x in columns.items()}, note)
