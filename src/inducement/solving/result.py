"""The solution of the one-round game."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from inducement.cases.case import Case
from inducement.files.tables import Columns
from inducement.numerics.arrays import Array
from inducement.numerics.steps import Moments
from inducement.report.content import Figure, Report
from inducement.report.formulas import CONSTANT
from inducement.report.result import Result, data_frame
from inducement.report.style import axes_or_new
from inducement.solving import figures
from inducement.solving.findings import solution_report
from inducement.solving.plays import Offer, Play, extra_cost
from inducement.solving.team import Basar, Team

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_COMPARED = ("team_optimum", "known_type", "mean_feedback", "best_fixed")


@dataclass(frozen=True, eq=False)
class Solution(Result):
    """The best one-round contracts. A part that does not exist is None; `missing` says why."""

    command = "solve"

    case: Case
    chosen_type: Array
    team: Team | None
    basar_solution: Basar | None
    known_type: Offer | None
    """The scenario's contract for the true type."""
    mean_feedback: Offer | None
    """Its contract for the prior mean, which the `fixed` rule announces."""
    best_fixed: Offer | None
    missing: dict[str, str]
    tied: frozenset[str]
    """The contracts for which other slopes do as well."""
    unproved: frozenset[str]
    """The missing parts that were only not found, and may exist."""

    @property
    def team_optimum(self) -> Play | None:
        """Both actions, if she chose them knowing the type."""
        return self.team.play if self.team else None

    @property
    def basar(self) -> Offer | None:
        """The contract that leads the chosen type to the team optimum."""
        return self.basar_solution.offer if self.basar_solution else None

    @property
    def first_best(self) -> float | None:
        """Her cost at the team optimum; None if unbounded."""
        return self.team.play.principal_cost if self.team else None

    @property
    def known_type_cost(self) -> float | None:
        return self.known_type.principal_cost if self.known_type else None

    @property
    def information_rent(self) -> float | None:
        """Her cost under the mean-feedback contract, less the known-type cost."""
        if self.known_type is None or self.mean_feedback is None:
            return None
        return extra_cost(self.mean_feedback, self.known_type)

    @property
    def plays(self) -> dict[str, Play]:
        """Those that exist and apply to every type, by their keys in JSON."""
        return {key: play for key in _COMPARED if (play := getattr(self, key))}

    @property
    def type(self) -> dict[str, float]:
        """The type that `basar` and `at_type` are for."""
        return dict(zip(self.case.game.names.types, self.chosen_type.tolist(), strict=True))

    @property
    def at_type(self) -> dict[str, dict[str, float]]:
        """Both costs and each outcome under each play, for the chosen type alone."""
        point = Moments(self.chosen_type, np.zeros((len(self.chosen_type),) * 2))
        plays = self.plays | ({"basar": self.basar} if self.basar else {})
        return {key: play.costs(point) for key, play in plays.items()}

    @property
    def table(self) -> pd.DataFrame:
        """A row for each play, with its costs over the prior. NaN marks what does not exist."""
        return data_frame(self.datasets()["summary"])

    def to_dict(self) -> dict[str, Any]:
        parts: dict[str, Any] = dict.fromkeys((*_COMPARED, "basar"))
        parts |= {key: play.record() for key, play in self.plays.items()}
        if self.team:
            parts["team_optimum"]["unique"] = self.team.choice == "only"
        if self.mean_feedback:
            parts["mean_feedback"]["unique"] = "mean_feedback" not in self.tied
        if self.best_fixed:
            parts["best_fixed"] |= {"unique": "best_fixed" not in self.tied, "method": "searched"}
        if basar := self.basar_solution:
            flags = {"unique": basar.unique, "one_slope_for_every_type": basar.every_type}
            parts["basar"] = basar.offer.record() | flags
        return {
            "scenario": self.case.name,
            "first_best": self.first_best,
            "known_type_cost": self.known_type_cost,
            "information_rent": self.information_rent,
            "slope": self.mean_feedback.slope if self.mean_feedback else None,
            **parts,
            "type": self.type,
            "at_type": self.at_type,
            "missing": self.missing,
            "notes": self.report().notes,
        }

    def report(self) -> Report:
        return solution_report(self)

    def datasets(self) -> Mapping[str, Columns]:
        costs = {key: play.costs(play.game.prior) for key, play in self.plays.items()}
        measures = ("principal_cost", "agent_cost", *self.case.game.names.outcomes)
        summary: dict[str, list[Any]] = {"play": list(_COMPARED)}
        for name in measures:
            column = [costs[key][name] if key in costs else np.nan for key in _COMPARED]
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

    def figures(self) -> Sequence[Figure]:
        return figures.solution_figures(self)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Her mean cost under each play."""
        return figures.draw_costs(axes_or_new(ax), self)

    def provenance(self) -> Mapping[str, str]:
        facts = self.case.provenance()
        return {label: facts[label] for label in ("Scenario", "Type") if label in facts}
