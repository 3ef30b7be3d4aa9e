"""The result of a design."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inducement.cases.designed_for import design_record
from inducement.designing.data import DesignData
from inducement.files.guard import Guard
from inducement.files.saved_rules import SavedRule, write_rule
from inducement.files.tables import Columns
from inducement.report.content import Figure, Report
from inducement.report.design import datasets, figures
from inducement.report.design.findings import design_report
from inducement.report.result import Result, data_frame
from inducement.report.style import axes_or_new
from inducement.spec.version import __version__

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Design(DesignData, Result):
    """The best linear rule that was found, and how it compares."""

    command = "design"

    @property
    def table(self) -> pd.DataFrame:
        """A row for the design, each of the scenario's rules, and each tuned rule."""
        return data_frame(datasets.summary(self))

    @property
    def menu(self) -> pd.DataFrame | None:
        """Each type's actions and costs under the best menu. With two types its grid is coarse."""
        menu = self.floors.menu
        return None if menu is None else data_frame(datasets.menu(self.case.game, menu))

    def inputs(self) -> Mapping[Path, str]:
        saved = [rule for rule in self.case.rules.values() if isinstance(rule, SavedRule)]
        return {rule.path: "a rule that it was compared with" for rule in saved}

    def save_rule(self, path: str | Path, *, force: bool = False) -> None:
        """Write the rule as a file that a scenario can use as `{ kind = "saved", path = ... }`."""
        self.write_rule(path, self.guard(force))

    def write_rule(self, path: str | Path, guard: Guard) -> None:
        """As `save_rule`, for a caller who has checked the path with this guard already."""
        about = {
            "scenario": Path(self.case.name).name,
            **self._aim(),
            "principal_cost": self.principal_cost,
            "converged": self.converged,
            "version": __version__,
            **design_record(self.case, self.goal.strategies),
        }
        write_rule(self.rule.table, path, about, guard)

    def _aim(self) -> dict[str, Any]:
        shares = self.goal.shares
        return {"against": shares or dict.fromkeys(self.goal.strategies), "worst_case": not shares}

    def to_dict(self) -> dict[str, Any]:
        game, cost, menu = self.case.game, self.principal_cost, self.floors.menu
        return {
            "scenario": self.case.name,
            "horizon": game.horizon,
            **self._aim(),
            "principal_cost": cost,
            "agent_cost": self.agent_cost,
            "floor": self.floor,
            "linear_floor": self.linear_floor,
            "gap_to_floor": None if self.floor is None else cost - self.floor,
            "gap_to_linear_floor": None if self.linear_floor is None else cost - self.linear_floor,
            "converged": self.converged,
            "steps": self.steps,
            "results": [row.record(game) for row in self.rows],
            "rules": [datasets.record(self, each) for each in self.rivals],
            "tuned": [datasets.record(self, each) for each in self.tuned],
            "menu": None if menu is None else datasets.menu(game, menu),
            "notes": self.report().notes,
        }

    def report(self) -> Report:
        return design_report(self)

    def datasets(self) -> Mapping[str, Columns]:
        tables = {"summary": datasets.summary(self), "response": datasets.response(self.rule.table)}
        if self.floors.menu is not None:
            tables["menu"] = datasets.menu(self.case.game, self.floors.menu)
        return tables

    def figures(self) -> Sequence[Figure]:
        return figures.design_figures(self)

    def plot(self, ax: Axes | None = None) -> Axes:
        """How the first offset answers each earlier round's first signal."""
        return figures.draw_response(axes_or_new(ax), self.rule.table, 0, 0)

    def provenance(self) -> Mapping[str, str]:
        return self.case.provenance() | {"Designed for": repr(self._aim())}
