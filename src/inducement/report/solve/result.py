"""The solution of the one-round game."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from inducement.files.tables import Columns
from inducement.report.content import Figure, Report
from inducement.report.formulas import CONSTANT
from inducement.report.glossary import Glossary
from inducement.report.result import Result, data_frame
from inducement.report.solve import figures
from inducement.report.solve.absences import reasons
from inducement.report.solve.findings import solution_report
from inducement.report.solve.plays import NamedContract, NamedPlay, named_contract
from inducement.report.voice import glossary_of
from inducement.solving.data import COMPARED, SolveData

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Solution(SolveData, Result):
    """The best one-round contracts. A part that does not exist is None; `missing` says why."""

    command = "solve"

    @property
    def team_optimum(self) -> NamedPlay | None:
        """Both actions, if the principal chose them knowing the type."""
        return NamedPlay.of(self.team.play) if self.team else None

    @property
    def known_type(self) -> NamedContract | None:
        """The scenario's contract for the true type."""
        return self._contract("known_type")

    @property
    def mean_feedback(self) -> NamedContract | None:
        """The scenario's contract for the prior mean, which the `fixed` rule announces."""
        return self._contract("mean_feedback")

    @property
    def best_fixed(self) -> NamedContract | None:
        """The best affine contract found that does not depend on the type, and keeps the agents."""
        return self._contract("best_fixed")

    @property
    def basar(self) -> NamedContract | None:
        """The contract that leads the chosen type to the team optimum."""
        return NamedContract.of(self.basar_solution.play) if self.basar_solution else None

    def _contract(self, key: str) -> NamedContract | None:
        return (
            named_contract(self.plays[key], key in self.constrained) if key in self.plays else None
        )

    @property
    def _leading(self) -> NamedContract | None:
        """The scenario's contract or, where only the outside cost yields one, the best fixed."""
        return self.mean_feedback or (
            self.best_fixed if "mean_feedback" in self.constrained else None
        )

    @property
    def slope(self) -> dict[str, dict[str, float]] | None:
        """The scenario's slope by action and signal; or the best one, if it has none of its own."""
        return self._leading.slope if self._leading else None

    @property
    def principal_cost(self) -> float | None:
        """The principal's mean cost under the fixed contract with that slope."""
        return self._leading.principal_cost if self._leading else None

    @property
    def missing(self) -> dict[str, str]:
        """The reason for each part that is None."""
        return reasons(self)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each play, with its costs over the prior. NaN marks what does not exist."""
        return data_frame(self.datasets()["summary"])

    def to_dict(self) -> dict[str, Any]:
        parts: dict[str, Any] = dict.fromkeys((*COMPARED, "basar"))
        parts |= {key: getattr(self, key).record() for key in self.plays}
        if self.team:
            parts["team_optimum"]["unique"] = self.team.choice == "only"
        if self.mean_feedback:
            parts["mean_feedback"]["unique"] = "mean_feedback" not in self.tied
        if self.best_fixed:
            parts["best_fixed"] |= {"unique": "best_fixed" not in self.tied, "method": "searched"}
            if self.demand:
                parts["best_fixed"]["binds"] = "best_fixed" in self.constrained
        if basar := self.basar_solution:
            flags = {"unique": basar.unique, "one_slope_for_every_type": basar.every_type}
            parts["basar"] = NamedContract.of(basar.play).record() | flags
        return {
            "scenario": self.case.name,
            "first_best": self.first_best,
            "known_type_cost": self.known_type_cost,
            "information_rent": self.information_rent,
            "slope": self.slope,
            "principal_cost": self.principal_cost,
            "keep": self.demand.keep if self.demand else None,
            **parts,
            "type": self.type,
            "at_type": self.at_type,
            "missing": self.missing,
            "notes": self.report().notes,
        }

    @property
    def _glossary(self) -> Glossary:
        return glossary_of(self.case)

    def _report(self) -> Report:
        return solution_report(self)

    def datasets(self) -> Mapping[str, Columns]:
        costs = self.mean_costs
        summary: dict[str, list[Any]] = {"play": list(COMPARED)}
        for name in next(iter(costs.values()), self.case.game.names.costs):
            column = [costs[key][name] if key in costs else np.nan for key in COMPARED]
            summary[name + "_" * (name == "play")] = column
        fixed = {key: getattr(self, key) for key in ("mean_feedback", "best_fixed", "basar")}
        terms = [
            (key, action, term, value)
            for key, contract in fixed.items()
            if contract
            for action, slopes in contract.slope.items()
            for term, value in {CONSTANT: contract.offset[action], **slopes}.items()
        ]
        headers = ("contract", "action", "term", "coefficient")
        contracts = dict(zip(headers, map(list, zip(*terms, strict=True)), strict=False))
        return {"summary": summary} | ({"contracts": contracts} if terms else {})

    def _figures(self) -> Sequence[Figure]:
        return figures.solution_figures(self)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The principal's mean cost under each play."""
        return self._plotted(ax, lambda own: figures.draw_costs(own, self))

    def provenance(self) -> Mapping[str, str]:
        facts = self.case.provenance()
        return {label: facts[label] for label in ("Scenario", "Type") if label in facts}
