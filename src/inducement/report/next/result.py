"""The result of `next`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from inducement.announcing.coming import ByAgent, last_values, priced_results
from inducement.announcing.data import NextData
from inducement.announcing.holding import held_agents
from inducement.files.tables import Columns
from inducement.report.content import Figure, Report, Table
from inducement.report.glossary import Glossary
from inducement.report.next import columns as tidy
from inducement.report.next import figures, offers
from inducement.report.next.announcement import Announcement, announcements
from inducement.report.next.findings import (
    next_notes,
    next_opening,
    next_warnings,
    placed_reason,
    reason,
)
from inducement.report.records import (
    log_provenance,
    pay_columns,
    pay_finding,
    pay_record,
    pay_table,
)
from inducement.report.result import Result, data_frame
from inducement.report.voice import glossary_of
from inducement.report.wording import counted, listed
from inducement.spec.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_MOST_SHOWN = 500
"""Rows of a table, on a page."""


class NextContracts(NextData, Result):
    """For each agent in a log, the estimate of the type and the contract to announce next."""

    command = "next"

    def inputs(self) -> Mapping[Path, str]:
        files = self.case.scenario.files if self.case.scenario else {}
        return files | {Path(self.records.log.source): "the log"}

    @cached_property
    def _is_held(self) -> np.ndarray:
        return held_agents(self.records.log, self.held_back)

    @cached_property
    def warnings(self) -> list[str]:
        """Who is held back, and whether a saved rule was designed for other numbers."""
        return next_warnings(self)

    @cached_property
    def notes(self) -> list[str]:
        """How the log was read."""
        return next_notes(self)

    @property
    def rule(self) -> str:
        """The rule's name, or the names of all that the log's agents are under."""
        return ", ".join(dict.fromkeys(each.arm.name for each in self.arms))

    @property
    def round(self) -> str:
        """What the log would call the coming round."""
        log = self.records.log
        return log.round_label(log.round_count - self.records.ends_in_coming)

    @cached_property
    def contracts(self) -> dict[str, Announcement]:
        """By agent. One who is held back has none."""
        ids = self.records.log.agent_ids
        found: dict[str, Announcement] = {}
        for rule, served, contracts in self.batches:
            whom = (ids[served].tolist(), self.records.coming[served].tolist())
            found |= {each.agent: each for each in announcements(contracts, rule, *whom)}
        return {agent: found[agent] for agent in ids[~self._is_held]}

    @property
    def table(self) -> pd.DataFrame:
        """A row for each agent. Those held back come first, with blanks for a contract."""
        return data_frame(self.columns)

    def owed(self, results: ByAgent) -> pd.DataFrame:
        """What each new contract would pay for some results.

        Args:
            results: For each signal that is paid on: a number, or a mapping from agents to numbers.

        Returns:
            The columns `agent` and `ACTION_owed`. An agent with no result or contract has a blank.

        Example:
            >>> import pandas as pd
            >>> log = pd.DataFrame({"agent": ["north"], "round": [2024], "spend": [10_100]})
            >>> result = inducement.next_contracts("shared-savings", log, rule="slow")
            >>> result.owed({"spend": 10_000}).bonus_owed.tolist()
            [255.0]
        """
        contracts = [each.contracts for each in self.batches]
        table = replace(self, results=priced_results(results, self.records, contracts)).table
        return table[["agent", *(f"{x}_owed" for x in self.case.game.names.principal_actions)]]

    @property
    def payments(self) -> pd.DataFrame:
        """What the contracts owe for each of the log's rows, beside what was logged."""
        return data_frame(self.payment_columns)

    @property
    def payment_columns(self) -> Columns:
        """`payments`, without pandas."""
        return tidy.payment_columns(self, self._amounts)

    @cached_property
    def _amounts(self) -> np.ndarray:
        return tidy.amounts_owed(self)

    @cached_property
    def totals(self) -> dict[str, Any]:
        """Sums of the estimates and of what is owed, with each agent weighted by size."""
        return offers.totals(self, self._amounts)

    @cached_property
    def _last_rounds(self) -> np.ndarray:
        return self.records.log.rounds[self.records.edges[1:] - 1]

    @cached_property
    def _by_agent(self) -> list[tidy.ContractColumn]:
        """In the order of the log's agents."""
        records, log, column = self.records, self.records.log, tidy.ContractColumn
        count = len(log.agent_ids)
        seen, rules = np.zeros(count, int), np.full(count, "", object)
        for each in self.arms:
            own, agents = each.records, each.arm.agents
            seen[agents] = np.add.reduceat(own.has_signal.astype(int), own.edges[:-1])
            rules[agents] = each.arm.name
        found = [
            column("agent", "Agent", log.agent_ids),
            column("round", "", np.full(count, self.round, object)),
            column("rounds_seen", "Rounds seen", seen),
            column("last_round", "", log.round_labels(self._last_rounds)),
        ]
        if log.arms is not None:
            found.insert(2, column("rule", "Rule", rules))
        if log.weights is not None:
            sizes = last_values(records, log.weights)
            found.append(
                column("weight", "Size", sizes if (sizes % 1).any() else sizes.astype(int))
            )
        parts = [(each.served, list(tidy.contract_columns(self, each))) for each in self.batches]
        return found + tidy.merged(parts, count, ["held_back", *(each.name for each in found)])

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """`table`, without pandas."""
        ids, held = self.records.log.agent_ids, np.flatnonzero(self._is_held)
        order = np.r_[held, np.flatnonzero(~self._is_held)]
        first_holds = {hold.agent: hold for hold in reversed(self.held_back)}
        reasons = np.full(len(ids), "", object)
        reasons[: len(held)] = [placed_reason(first_holds[agent]) for agent in ids[held]]
        return {each.name: each.values[order] for each in self._by_agent} | {"held_back": reasons}

    def to_dict(self) -> dict[str, Any]:
        held, names = int(self._is_held.sum()), self.case.game.names
        kept = ["rounds_seen", "last_round", *["weight"] * (self.records.log.weights is not None)]
        cells = {name: self.columns[name][held:].tolist() for name in kept}
        actions = names.principal_actions if self.results is not None else ()
        owed = {action: self.columns[f"{action}_owed"][held:] for action in actions}
        found = {
            "held_back": [hold._asdict() | {"reason": reason(hold)} for hold in self.held_back],
            "scenario": self.case.name,
            "log": self.records.log.summary,
            "rule": self.rule,
            "round": self.round,
            "contracts": [
                each.to_dict()
                | {name: column[i] for name, column in cells.items()}
                | ({"owed": {action: x[i] for action, x in owed.items()}} if owed else {})
                for i, each in enumerate(self.contracts.values())
            ],
            "totals": self.totals,
        }
        if self.pay is not None:
            found["pay_check"] = pay_record(names, self.records, self.pay)
        return found | {"warnings": self.warnings, "notes": self.notes}

    @property
    def _glossary(self) -> Glossary:
        named = [x for hold in self.held_back[:_MOST_SHOWN] for x in (hold.agent, hold.name)]
        return glossary_of(self.case, self.records.log.source, *named)

    def _report(self) -> Report:
        log, findings, tables, listing = self.records.log, list(self.warnings), [], None
        if holds := self.held_back:
            held: dict[str, Any] = {
                "Agent": [hold.agent for hold in holds],
                "Round": [hold.round for hold in holds],
                "Row": [str(hold.row) for hold in holds],
                "Why": [reason(hold) for hold in holds],
            }
            title = f"Held back: {counted(int(self._is_held.sum()), 'agent')}"
            tables.append(Table(title, held, phrases=["Why"]))
        differs = self.pay is not None and len(self.pay.rows) > 0
        if self.pay is not None and (differs or not self.case.game.contract_is_affine):
            findings.append(pay_finding(self.records, self.pay))
            tables += [pay_table(self.case.game.names, self.records, self.pay)] * differs
        if not self._is_held.all():
            findings += self._contract_findings()
            shown = {x.header: x.values[~self._is_held] for x in self._by_agent if x.header}
            listing = Table("Contracts", shown)
        rules = listed(dict.fromkeys(f"'{each.arm.name}'" for each in self.arms))
        title = f"Contracts for round {self.round} under {rules}"
        opening = next_opening(self, int(self._is_held.sum()), len(self.notes))
        return Report(title, findings, tables, self.notes, log.summary, opening, listing)

    def _contract_findings(self) -> list[str]:
        log, findings = self.records.log, offers.offer_findings(self)
        findings += offers.open_condition_findings(self)
        is_weighted = log.weights is not None
        if is_weighted or self.results is not None or not self.case.game.contract_is_affine:
            findings += offers.total_findings(self.totals, is_weighted)
        if absent := int((self._last_rounds[~self._is_held] < log.round_count - 1).sum()):
            findings.append(
                f"{counted(absent, 'agent')} had no row in the log's last round and may have "
                "left. Their contracts allow for the gap."
            )
        return findings

    def datasets(self) -> Mapping[str, Columns]:
        tables: dict[str, Columns] = {"contracts": self.columns}
        if self.pay is not None and len(self.pay.rows):
            tables["pay-differences"] = pay_columns(self.case.game.names, self.records, self.pay)
        return tables

    def _figures(self) -> Sequence[Figure]:
        return figures.next_figures(self)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each agent's estimate of the first type, in order. With no type, some agents' pay."""
        if self.case.game.names.types:
            return self._plotted(ax, lambda own: figures.draw_estimates(own, self, 0))
        if batch := next((each for each in self.batches if each.contracts.curves), None):
            return self._plotted(ax, lambda own: figures.draw_pay(own, self, batch))
        raise InputError("these contracts have no estimate and no threshold to draw.")

    def provenance(self) -> Mapping[str, str]:
        return self.case.provenance() | log_provenance(self.records) | {"Seed": str(self.seed)}
