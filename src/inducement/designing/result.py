"""The result of a design."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from inducement.cases.case import Case
from inducement.cases.designed_for import design_record
from inducement.cases.rows import Row
from inducement.designing import datasets, figures
from inducement.designing.findings import design_report
from inducement.designing.floors import Floors
from inducement.designing.goal import Goal, Score
from inducement.designing.tuning import Tuned
from inducement.files.guard import Guard
from inducement.files.saved_rules import SavedRule, write_rule
from inducement.files.tables import Columns
from inducement.model.protocol import Rule
from inducement.report.content import Figure, Report
from inducement.report.result import Result, data_frame
from inducement.report.style import axes_or_new
from inducement.rules.tabulated import Tabulated
from inducement.spec.version import __version__

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

DESIGNED = "designed"


class Rival(NamedTuple):
    """One of the scenario's rules, measured as the design is."""

    name: str
    rule: Rule
    score: Score
    method: str
    stderr: float = 0.0
    """Of the principal's cost, or a bound on it where several strategies are combined."""

    @property
    def is_exact(self) -> bool:
        return self.method == "exact"


@dataclass(frozen=True, eq=False)
class Design(Result):
    """The best linear rule that was found, and how it compares."""

    command = "design"

    case: Case
    goal: Goal
    rule: Tabulated
    """The designed rule, to use wherever a rule is wanted."""
    rows: list[Row]
    """Its exact audit against each linear strategy of the scenario."""
    rivals: list[Rival]
    tuned: list[Tuned]
    floors: Floors
    steps: int
    converged: bool
    origin: str | None
    """The name of the simple rule that this is, if no search improved on it."""

    @property
    def targeted_rows(self) -> list[Row]:
        return [row for row in self.rows if row.strategy in self.goal.strategies]

    @property
    def principal_cost(self) -> float:
        """Her cost per round against the agents that it was designed for."""
        return self.goal.combined({row.strategy: row.principal_cost for row in self.targeted_rows})

    @property
    def agent_cost(self) -> float:
        """The highest cost per round among those agents."""
        return max(row.values["agent_cost"] for row in self.targeted_rows)

    @property
    def floor(self) -> float | None:
        """The least cost against a patient agent of any rule that sees only the signals."""
        return self.floors.any_rule.cost if self.floors.any_rule else None

    @property
    def linear_floor(self) -> float | None:
        """The least cost that any linear rule can reach against a patient agent."""
        return self.floors.linear.cost if self.floors.linear else None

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
        """How her first action's offset answers each earlier round's first signal."""
        return figures.draw_response(axes_or_new(ax), self.rule.table, 0, 0)

    def provenance(self) -> Mapping[str, str]:
        return self.case.provenance() | {"Designed for": repr(self._aim())}
