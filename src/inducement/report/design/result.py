"""The result of a design."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inducement.cases.designed_for import design_record
from inducement.designing.data import DesignData
from inducement.designing.menus.run import MenuDesign
from inducement.files.guard import Guard
from inducement.files.saved_rules import SavedRule, write_menu, write_rule
from inducement.files.scenario import Scenario
from inducement.files.tables import Columns
from inducement.report.content import Figure, Report
from inducement.report.design import datasets, figures
from inducement.report.design.advice import advice
from inducement.report.design.findings import design_notes, design_report
from inducement.report.design.opening import design_opening
from inducement.report.design.saving import planned_scenario, unused
from inducement.report.glossary import Glossary
from inducement.report.result import Result, data_frame
from inducement.report.voice import glossary_of
from inducement.spec.errors import InputError
from inducement.spec.version import __version__

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Design(DesignData, Result):
    """What a design recommends, and the candidates that it was chosen from."""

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

    @property
    def scenario(self) -> Scenario:
        """The scenario with the plan's numbers in it, and any menu of plans as a further rule."""
        return planned_scenario(self)

    def save_scenario(self, path: str | Path, *, force: bool = False) -> None:
        """Write that scenario, with the comments and layout of the file that it came from."""
        self.write_scenario(path, self.guard(force))

    def write_scenario(self, path: str | Path, guard: Guard) -> None:
        """As `save_scenario`, for a caller who has checked the path with this guard already."""
        scenario = self.case.scenario
        if scenario is None or not isinstance(self.offers, MenuDesign):
            self.scenario.write(path, guard)
            return
        # Linear offers were designed for today's contract, and need a file of their own.
        beside = Path(path).with_suffix(".menu.json")
        guard.check(path)
        self.write_rule(beside, guard)
        entry = {"kind": "saved", "path": os.path.relpath(beside, scenario.folder)}
        scenario = scenario if self.case.game.contract or not self.plan else self.scenario
        scenario.set({f"principal.rules.{unused('menu', scenario.rules)}": entry}).write(
            path, guard
        )

    def inputs(self) -> Mapping[Path, str]:
        saved = [rule for rule in self.case.rules.values() if isinstance(rule, SavedRule)]
        compared = {rule.path: "a rule that it was compared with" for rule in saved}
        return (self.case.scenario.files if self.case.scenario else {}) | compared

    def save_rule(self, path: str | Path, *, force: bool = False) -> None:
        """Write the linear rule, or a menu of them, for a scenario to use as a `saved` rule."""
        self.write_rule(path, self.guard(force))

    def write_rule(self, path: str | Path, guard: Guard) -> None:
        """As `save_rule`, for a caller who has checked the path with this guard already."""
        search = self.offers if isinstance(self.offers, MenuDesign) else self.linear
        if search is None:
            reason = self.obstacles.get("linear", "the linear rule is turned off")
            raise InputError(f"{path}: {reason}. Save the plan as a .toml file instead.")
        saved = self.candidates["linear" if search is self.linear else "menu"]
        about = {
            "scenario": Path(self.case.name).name,
            **self._aim(),
            "principal_cost": saved.stated.principal_cost,
            "converged": search.converged,
            "version": __version__,
            **design_record(self.case, self.brief.strategies),
        }
        if isinstance(search, MenuDesign):
            write_menu(search.rule, path, about, guard)
        else:
            write_rule(search.rule.table, path, about, guard)

    def _aim(self) -> dict[str, Any]:
        shares = self.brief.shares
        return {"against": shares or dict.fromkeys(self.brief.names), "worst_case": not shares}

    def to_dict(self) -> dict[str, Any]:
        game, cost, menu = self.case.game, self.principal_cost, self.floors.menu
        return {
            "scenario": self.case.name,
            "horizon": game.stated_horizon,
            **self._aim(),
            "principal_cost": cost,
            "agent_cost": self.agent_cost,
            "floor": self.floor,
            "linear_floor": self.linear_floor,
            "gap_to_floor": None if self.floor is None else cost - self.floor,
            "gap_to_linear_floor": None if self.linear_floor is None else cost - self.linear_floor,
            "converged": self.converged,
            "steps": self.linear.steps if self.linear else None,
            **self._advice(),
            "results": [row.record(game) for row in self.rows],
            "rules": [datasets.record(self, each) for each in self.rivals],
            "tuned": [datasets.tuned_record(self, each) for each in self.tuned],
            "menu": None if menu is None else datasets.menu(game, menu),
            "notes": self._glossary.each(design_notes(self)),
        }

    def _advice(self) -> dict[str, Any]:
        brief, plan = self.brief, self.plan
        found = {kind: datasets.record(self, each) for kind, each in self.candidates.items()}
        if plan:
            found["plan"] |= {
                "rule": plan.rule,
                "settings": plan.settings,
                "at_edge": [knob.name for knob in plan.at_edge],
                "converged": plan.converged,
            }
        if "menu" in found:
            found["menu"]["offers"] = datasets.offers(self)
        return {
            "recommended": self.recommended.kind,
            "advice": self._glossary.each([" ".join(design_opening(self)), *advice(self)]),
            "today": self.today.name,
            "plan": found.get("plan"),
            "linear": found.get("linear"),
            "designed_menu": found.get("menu"),
            "keep": brief.keep,
            "uncertain": brief.uncertain,
            "stress": datasets.stress_records(self),
        }

    @property
    def _glossary(self) -> Glossary:
        return glossary_of(self.case)

    def _report(self) -> Report:
        return design_report(self)

    def datasets(self) -> Mapping[str, Columns]:
        tables = {"summary": datasets.summary(self)}
        if self.linear:
            tables["response"] = datasets.response(self.linear.rule.table)
        if any(each.along for each in self.impacts):
            tables["impact"] = datasets.impact(self)
        if records := datasets.stress_records(self):
            tables["stress"] = {key: [each[key] for each in records] for key in records[0]}
        if "menu" in self.candidates:
            tables["offers"] = datasets.offers(self)
        if self.floors.menu is not None:
            tables["menu"] = datasets.menu(self.case.game, self.floors.menu)
        return tables

    def _figures(self) -> Sequence[Figure]:
        return figures.design_figures(self)

    def plot(self, ax: Axes | None = None) -> Axes:
        """How the linear rule's first offset answers each earlier signal; or else the costs."""
        if self.linear is None:
            return self._plotted(ax, lambda own: figures.draw_costs(own, self))
        table = self.linear.rule.table
        return self._plotted(ax, lambda own: figures.draw_response(own, table, 0, 0))

    def provenance(self) -> Mapping[str, str]:
        return self.case.provenance() | {"Designed for": repr(self._aim())}
