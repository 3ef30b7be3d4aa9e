"""The result of `next`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from inducement.analysis.case import Case
from inducement.analysis.next.announcement import Announcement, announcement_at
from inducement.analysis.next.records import Records
from inducement.analysis.next.replay import Announced
from inducement.analysis.wording import counted
from inducement.files.tables import Columns
from inducement.numerics.arrays import Tree
from inducement.report.content import Figure, Report, Table
from inducement.report.formulas import formula
from inducement.report.numbers import format_number
from inducement.report.result import Result, data_frame
from inducement.report.style import axes_or_new, panels, plain, series_style

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_MOST_DRAWN, _MOST_NAMED = 400, 25


@dataclass(frozen=True, eq=False)
class NextContracts(Result):
    """For each agent in a log, the estimate of his type and the contract to announce next."""

    case: Case
    rule: str
    seed: int
    records: Records
    announced: Announced
    states: Tree
    """The rule's state for each agent, from which an `Announcer` can go on."""
    notes: list[str]

    @property
    def round(self) -> str:
        """What the log would call the coming round."""
        return self.records.log.round_label(self.records.log.round_count)

    @cached_property
    def contracts(self) -> dict[str, Announcement]:
        """By agent."""
        names, coming = self.case.game.names, self.records.coming.tolist()
        return {
            agent: announcement_at(names, self.announced, i, agent, coming[i])
            for i, agent in enumerate(self.records.log.agent_ids)
        }

    @property
    def table(self) -> pd.DataFrame:
        """A row for each agent."""
        return data_frame(self.columns)

    @cached_property
    def _rounds_seen(self) -> np.ndarray:
        seen = ~np.isnan(self.records.signals).all(axis=1)
        return np.add.reduceat(seen.astype(int), self.records.edges[:-1])

    @cached_property
    def _last_rounds(self) -> np.ndarray:
        return self.records.log.rounds[self.records.edges[1:] - 1]

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """`table`, without pandas."""
        names, log = self.case.game.names, self.records.log
        contract, sd = self.announced
        distinct, index = np.unique(self._last_rounds, return_inverse=True)
        columns = {
            "agent": log.agent_ids,
            "round": np.full(len(log.agent_ids), self.round, object),
            "rounds_seen": self._rounds_seen,
            "last_round": np.array([log.round_label(t) for t in distinct], object)[index],
        }
        for i, name in enumerate(names.types):
            columns[f"{name}_estimate"] = contract.estimate[:, i]
            if sd is not None:
                columns[f"{name}_sd"] = sd[:, i]
        for i, action in enumerate(names.principal_actions):
            columns[f"{action}_offset"] = contract.offset[:, i]
            for j, signal in enumerate(names.signals):
                columns[f"{action}_slope_{signal}"] = contract.slope[:, i, j] + 0.0
        return columns

    def to_dict(self) -> dict[str, Any]:
        seen, last = self._rounds_seen.tolist(), self.columns["last_round"]
        return {
            "scenario": self.case.name,
            "log": self.records.log.summary,
            "rule": self.rule,
            "round": self.round,
            "contracts": [
                each._asdict() | {"rounds_seen": seen[i], "last_round": last[i]}
                for i, each in enumerate(self.contracts.values())
            ],
            "notes": self.notes,
        }

    def report(self) -> Report:
        names, log = self.case.game.names, self.records.log
        contract, sd = self.announced
        shown: dict[str, Any] = {"Agent": log.agent_ids, "Rounds seen": self._rounds_seen}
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
        if absent := int((self._last_rounds < log.round_count - 1).sum()):
            findings.append(
                f"{counted(absent, 'agent')} had no row in the log's last round and may have "
                "left. Their contracts allow for the gap."
            )
        return Report(
            f"Contracts for round {self.round} under '{self.rule}'",
            findings,
            [Table("", shown)],
            self.notes,
            log.summary,
        )

    def datasets(self) -> Mapping[str, Columns]:
        return {"contracts": self.columns}

    def figures(self) -> Sequence[Figure]:
        types = range(min(len(self.case.game.names.types), 4))
        band = "" if self.announced.sd is None else " Bars reach two sds either way."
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
        contract, sd = self.announced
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
            labels = [plain(agent[:16]) for agent in self.records.log.agent_ids[drawn]]
            ax.set_xticks(ranks + 1, labels, rotation=90)
        ax.set_xlabel("Agents, in order of their estimates")
        ax.set_ylabel(plain(f"Estimate of {self.case.game.names.types[index]}"))
        return ax

    def provenance(self) -> Mapping[str, str]:
        return self.case.provenance() | self.records.provenance() | {"Seed": str(self.seed)}
