"""The result of `next`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from inducement.announcing.data import NextData
from inducement.announcing.holding import held_agents
from inducement.files.tables import Columns
from inducement.replay.rounds import Announced
from inducement.report.content import Figure, Report, Table
from inducement.report.formulas import formula
from inducement.report.next.announcement import Announcement, announcement_at
from inducement.report.next.findings import next_notes, next_warnings, placed_reason, reason
from inducement.report.numbers import format_number
from inducement.report.records import log_provenance
from inducement.report.result import Result, data_frame
from inducement.report.style import axes_or_new, panels, plain, series_style
from inducement.report.wording import counted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_MOST_DRAWN, _MOST_NAMED = 400, 25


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

    @cached_property
    def _served(self) -> np.ndarray:
        """The indices of the agents who get a contract."""
        return np.flatnonzero(~self._is_held)

    @cached_property
    def _announced(self) -> Announced:
        """For those agents."""
        return jax.tree.map(lambda leaf: leaf[self._served], self.played.coming)

    @property
    def round(self) -> str:
        """What the log would call the coming round."""
        return self.records.log.round_label(self.records.log.round_count)

    @cached_property
    def contracts(self) -> dict[str, Announcement]:
        """By agent. One who is held back has none."""
        names, coming = self.case.game.names, self.records.coming[self._served].tolist()
        return {
            agent: announcement_at(names, self._announced, i, agent, coming[i])
            for i, agent in enumerate(self.records.log.agent_ids[self._served])
        }

    @property
    def table(self) -> pd.DataFrame:
        """A row for each agent. Those held back come first, with blanks for a contract."""
        return data_frame(self.columns)

    @cached_property
    def _rounds_seen(self) -> np.ndarray:
        return np.add.reduceat(self.records.has_signal.astype(int), self.records.edges[:-1])

    @cached_property
    def _last_rounds(self) -> np.ndarray:
        return self.records.log.rounds[self.records.edges[1:] - 1]

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """`table`, without pandas."""
        names, log = self.case.game.names, self.records.log
        contract, sd = self._announced
        distinct, index = np.unique(self._last_rounds, return_inverse=True)
        columns = {
            "agent": log.agent_ids,
            "round": np.full(len(log.agent_ids), self.round, object),
            "rounds_seen": self._rounds_seen,
            "last_round": np.array([log.round_label(t) for t in distinct], object)[index],
        }
        held = np.flatnonzero(self._is_held)
        columns = {name: cells[np.r_[held, self._served]] for name, cells in columns.items()}
        numbers = {}
        for i, name in enumerate(names.types):
            numbers[f"{name}_estimate"] = contract.estimate[:, i]
            if sd is not None:
                numbers[f"{name}_sd"] = sd[:, i]
        for i, action in enumerate(names.principal_actions):
            numbers[f"{action}_offset"] = contract.offset[:, i]
            for j, signal in enumerate(names.signals):
                numbers[f"{action}_slope_{signal}"] = contract.slope[:, i, j] + 0.0
        columns |= {name: np.r_[held * np.nan, cells] for name, cells in numbers.items()}
        first_holds = {hold.agent: hold for hold in reversed(self.held_back)}
        reasons = np.full(len(log.agent_ids), "", object)
        reasons[: len(held)] = [placed_reason(first_holds[x]) for x in log.agent_ids[held]]
        return columns | {"held_back": reasons}

    def to_dict(self) -> dict[str, Any]:
        seen = self._rounds_seen[self._served].tolist()
        last = self.columns["last_round"][int(self._is_held.sum()) :]
        return {
            "held_back": [hold._asdict() | {"reason": reason(hold)} for hold in self.held_back],
            "scenario": self.case.name,
            "log": self.records.log.summary,
            "rule": self.rule,
            "round": self.round,
            "contracts": [
                each._asdict() | {"rounds_seen": seen[i], "last_round": last[i]}
                for i, each in enumerate(self.contracts.values())
            ],
            "warnings": self.warnings,
            "notes": self.notes,
        }

    def report(self) -> Report:
        findings, tables = list(self.warnings), []
        if holds := self.held_back:
            held: dict[str, Any] = {
                "Agent": [hold.agent for hold in holds],
                "Round": [hold.round for hold in holds],
                "Row": [str(hold.row) for hold in holds],
                "Why": [reason(hold) for hold in holds],
            }
            tables.append(Table(f"Held back: {counted(int(self._is_held.sum()), 'agent')}", held))
        if len(self._served):
            announcing, contracts = self._contracts_report()
            findings += announcing
            tables.append(Table("Contracts" if holds else "", contracts))
        title = f"Contracts for round {self.round} under '{self.rule}'"
        return Report(title, findings, tables, self.notes, self.records.log.summary)

    def _contracts_report(self) -> tuple[list[str], dict[str, Any]]:
        names, log, served = self.case.game.names, self.records.log, self._served
        contract, sd = self._announced
        shown: dict[str, Any] = {
            "Agent": log.agent_ids[served],
            "Rounds seen": self._rounds_seen[served],
        }
        for i, name in enumerate(names.types):
            shown[f"Estimate of {name}"] = contract.estimate[:, i]
            if sd is not None:
                shown[f"Its sd ({name})" if len(names.types) > 1 else "Its sd"] = sd[:, i]
        findings = []
        for i, action in enumerate(names.principal_actions):
            offsets, slopes = contract.offset[:, i], contract.slope[:, i]
            low, high = format_number(offsets.min()), format_number(offsets.max())
            if not slopes.any():
                shown[f"Next {action}"] = offsets
                posted = f"= {low}" if low == high else f"from {low} to {high}, by agent"
                findings.append(f"Announce {action} {posted}.")
                continue
            shown[f"Offset of {action}"] = offsets
            if (slopes == slopes[0]).all():
                terms = formula({"(offset)": 1} | dict(zip(names.signals, slopes[0], strict=True)))
            else:
                terms = "(offset) + (slope)*(signal)"
                for j, signal in enumerate(names.signals):
                    shown[f"Slope of {action} on {signal}"] = slopes[:, j]
            reach = f"an offset of {low}" if low == high else f"offsets from {low} to {high}"
            findings.append(f"Announce {action} = {terms}, with {reach}.")
        if absent := int((self._last_rounds[served] < log.round_count - 1).sum()):
            findings.append(
                f"{counted(absent, 'agent')} had no row in the log's last round and may have "
                "left. Their contracts allow for the gap."
            )
        return findings, shown

    def datasets(self) -> Mapping[str, Columns]:
        return {"contracts": self.columns}

    def figures(self) -> Sequence[Figure]:
        types = range(min(len(self.case.game.names.types), 4))
        band = "" if self._announced.sd is None else " Bars reach two sds either way."
        return [
            Figure(
                "estimates",
                f"Each agent's published estimate, from lowest to highest.{band}",
                lambda figure: list(map(self._draw, panels(figure, len(types), 2), types)),
                (6.4, 4.0 if len(types) < 3 else 6.4),
            )
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each agent's estimate of the first type, in order."""
        return self._draw(axes_or_new(ax), 0)

    def _draw(self, ax: Axes, index: int) -> Axes:
        contract, sd = self._announced
        order = np.argsort(contract.estimate[:, index])
        ranks = np.linspace(0, len(order) - 1, min(len(order), _MOST_DRAWN)).round().astype(int)
        drawn = order[ranks]
        ax.errorbar(
            ranks + 1,
            contract.estimate[drawn, index],
            None if sd is None else 2 * sd[drawn, index],
            fmt="o",
            markersize=2.5,
            color=series_style(0)["color"],
            ecolor="0.75",
            elinewidth=0.8,
        )
        if len(order) <= _MOST_NAMED:
            agents = self.records.log.agent_ids[self._served[drawn]]
            labels = [plain(agent[:16]) for agent in agents]
            ax.set_xticks(ranks + 1, labels, rotation=90)
        ax.set_xlabel("Agents, in order of their estimates")
        ax.set_ylabel(plain(f"Estimate of {self.case.game.names.types[index]}"))
        return ax

    def provenance(self) -> Mapping[str, str]:
        return self.case.provenance() | log_provenance(self.records) | {"Seed": str(self.seed)}
