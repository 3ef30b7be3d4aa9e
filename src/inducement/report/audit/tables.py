"""An audit's tables, for people."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

from inducement.auditing.data import AuditData
from inducement.cases.rows import Row
from inducement.report.audit.choices import choice_tables
from inducement.report.audit.leaving import leaving_note, presence_columns
from inducement.report.audit.no_end import (
    meaning_of_figures,
)
from inducement.report.audit.peers import peer_tables
from inducement.report.content import Estimate, Table
from inducement.report.voice import Voice, voice_of
from inducement.report.wording import percent
from inducement.solvers.costs import MEASURES
from inducement.solvers.traces import LIKELY


def audit_tables(audit: AuditData) -> list[Table]:
    return [_table(audit), *peer_tables(audit), *choice_tables(audit), *_breaches(audit)]


def cell_of(row: Row, name: str) -> object:
    """One figure of a row, with its error, as a table shows it."""
    if not row.is_bounded:
        return row.status.replace("-", " ") if name == "agent_gain" else None
    if math.isnan(row.values[name]):
        return "unsettled" if name in row.unsettled else None
    if (error := row.shown_error(name)) is None:
        return row.values[name]
    at_least = row.method == "searched" and name == "agent_gain"
    return Estimate(row.values[name], error, at_least)


def figure_columns(voice: Voice, rows: Sequence[Row], names: Iterable[str]) -> dict[str, list]:
    """Measures and outcomes by header, less any outcome that repeats the principal's payoff."""
    columns: dict[str, list] = {}
    for name in names:
        repeats = name == voice.principal.payoff and all(
            math.isclose(row.values[name], -row.principal_cost) for row in rows if row.is_bounded
        )
        columns |= {} if repeats else voice.column(name, (cell_of(row, name) for row in rows))
    return columns


def _table(audit: AuditData) -> Table:
    rows, game, voice = audit.rows, audit.case.game, voice_of(audit.case)
    marked = {rule for rule, mismatch in audit.mismatches.items() if mismatch.is_certain}
    columns: dict[str, list[object]] = {
        "rule": [row.rule + "*" * (row.rule in marked) for row in rows],
        "strategy": [row.strategy for row in rows],
    }
    if len({row.method for row in rows if row.is_bounded}) > 1:
        columns["method"] = [row.method for row in rows]
    measures = [x for x in MEASURES if x != "regret" or any(row.has_regret for row in rows)]
    columns |= figure_columns(voice, rows, [*measures, *game.names.outcomes])
    if any((row.equilibria_found or 0) > 1 for row in rows):
        columns["equilibria"] = [row.equilibria_found for row in rows]
    columns |= presence_columns(game, rows)
    note = (
        f"{voice.which_is_better} {meaning_of_figures(game)}{voice.unit_note}{leaving_note(game)}"
    )
    if game.risk_aversion is not None:
        note += f" The gain allows for dislike of risk, and the {voice.agent.owned} does not."
    patiences = {float(each.patience()) for each in audit.case.strategies.values()}
    if len(patiences) > 1 and any(row.method == "searched" for row in rows):
        note += " Each gain is weighted by that strategy's own discount."
    return Table("", columns, note + " * Designed for other numbers." * bool(marked))


def _breaches(audit: AuditData) -> Iterator[Table]:
    found = [(row, breach) for row in audit.rows for breach in row.breaches]
    if found:
        columns: dict[str, list[object]] = {
            "rule": [row.rule for row, _ in found],
            "strategy": [row.strategy for row, _ in found],
            "variable": [breach.variable for _, breach in found],
            "from round": [breach.first_round for _, breach in found],
            "worst round": [breach.round for _, breach in found],
            "chance then %": [round(100 * breach.probability) for _, breach in found],
        }
        chance = f"has a chance of {percent(LIKELY)} or more of leaving"
        if all(breach.probability >= 0.5 for _, breach in found):
            chance = "is likely to leave"
        how = " (simulated)" if any(breach.stderr is not None for _, breach in found) else ""
        yield Table(f"Play {chance} a plausible range{how}, so trust these rows less:", columns)
