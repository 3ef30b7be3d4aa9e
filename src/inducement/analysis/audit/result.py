"""The result of an audit."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from inducement.analysis.audit import datasets, figures
from inducement.analysis.audit.auditor import Auditor, Match
from inducement.analysis.audit.endgame import EXTRA_ROUNDS, Ending, check_ending
from inducement.analysis.audit.findings import audit_notes, audit_report
from inducement.analysis.audit.myopic_play import MyopicPlay, myopic_play
from inducement.analysis.audit.rows import Row
from inducement.analysis.case import Case
from inducement.analysis.designed_for import Mismatch, mismatches
from inducement.engine.simulation import Sampling
from inducement.files.tables import Columns
from inducement.model.benchmarks import first_best
from inducement.model.protocol import Agent, Rule
from inducement.report.content import Figure, Report
from inducement.report.formulas import by_names
from inducement.report.result import Result, data_frame
from inducement.report.style import axes_or_new
from inducement.spec.errors import InputError
from inducement.spec.kinds import kind_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Audit(Result):
    """What each rule costs against each kind of agent."""

    case: Case
    rules: dict[str, Rule]
    """The rules, with their defaults filled in."""
    rows: list[Row]
    known_type_cost: float
    method: str
    sampling: Sampling
    found: dict[Match, Agent | None]
    """What each search found, so that none is repeated."""

    @cached_property
    def first_best(self) -> float | None:
        """Her cost per round if she chose both actions knowing the type; None if unbounded."""
        cost = float(first_best(self.case.game))
        return cost if np.isfinite(cost) else None

    @property
    def slope(self) -> dict[str, dict[str, float]]:
        """The contract's slope, by her action and then by signal."""
        game = self.case.game
        return by_names(game.family.slope, game.names.principal_actions, game.names.signals)

    @property
    def is_sampled(self) -> bool:
        return any(row.method != "exact" for row in self.rows)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each rule and strategy."""
        return data_frame(self._summary())

    @property
    def curves(self) -> pd.DataFrame:
        """By round: the costs and regret, and the mean and sd of every variable and estimate."""
        return data_frame(datasets.curves(self.case.game, self.traced_rows))

    @property
    def paths(self) -> pd.DataFrame:
        """The simulated runs that were kept, round by round. Rounds of history are 0 and below."""
        return data_frame(datasets.paths(self.case.game, self._rows_with_paths()))

    def log(self) -> pd.DataFrame:
        """The kept runs as the principal would record them, in the form that `fit` reads."""
        return data_frame(self.log_columns())

    def log_columns(self) -> Columns:
        """`log`, without pandas."""
        rows = self._rows_with_paths()
        if len(rows) > 1:
            raise InputError("a log records one pairing. Audit one rule against one strategy.")
        return datasets.log(self.case.game, rows[0], self.rules[rows[0].rule].needs_cost)

    def _rows_with_paths(self) -> list[Row]:
        rows = [row for row in self.rows if row.paths is not None]
        if not rows:
            raise InputError("no runs were kept. Audit with the method simulate and some paths.")
        return rows

    @cached_property
    def traced_rows(self) -> list[Row]:
        """The bounded rows, each with its `trace`."""
        rows = self.rows
        if any(row.is_bounded and row.trace is None for row in rows):
            sampling = dataclasses.replace(self.sampling, curves=True, paths=0)
            rows = Auditor(self.case, self.method, sampling, self.found).rows()
        return [row for row in rows if row.is_bounded]

    @cached_property
    def ending(self) -> Ending:
        """By rule and strategy, play if a forward-looking agent did not see the end coming."""
        return check_ending(self.case, self.rules, self.rows, self.sampling.curves)

    @cached_property
    def mismatches(self) -> dict[str, Mismatch]:
        """The saved rules that were, or may have been, designed for other numbers."""
        return mismatches(self.case)

    def myopic_play(self, rule: str) -> MyopicPlay | None:
        """What a myopic agent does under one of the rules; None if that play diverges."""
        return myopic_play(self.case, rule, self.sampling)

    def _other_numbers(self, row: Row) -> dict[str, bool]:
        marked = [rule for rule, mismatch in self.mismatches.items() if mismatch.is_certain]
        return {"designed_for_other_numbers": row.rule in marked} if marked else {}

    def _summary(self) -> Columns:
        marks = [self._other_numbers(row) for row in self.rows]
        marked = {name: [mark[name] for mark in marks] for name in marks[0]}
        return {**datasets.summary(self.case.game, self.rows), **marked}

    def to_dict(self) -> dict[str, Any]:
        game = self.case.game
        rules = {name: {"kind": kind_of(rule), **dict(rule)} for name, rule in self.rules.items()}
        unending = [
            {"rule": rule, "strategy": strategy, "principal_cost": each.principal_cost}
            for (rule, strategy), each in self.ending.checked.items()
        ]
        unchecked = [
            {"rule": rule, "strategy": strategy, "reason": str(reason)}
            for (rule, strategy), reason in self.ending.unchecked.items()
        ]
        continuing = {"extra_rounds": EXTRA_ROUNDS, "results": unending, "unchecked": unchecked}
        return {
            "scenario": self.case.name,
            "horizon": game.horizon,
            **({"type": self.case.given_type} if self.case.given_type else {}),
            **({"runs": self.sampling.runs, "seed": self.sampling.seed} if self.is_sampled else {}),
            "known_type_cost": self.known_type_cost,
            "first_best": self.first_best,
            "slope": self.slope,
            "rules": rules,
            "results": [row.record(game) | self._other_numbers(row) for row in self.rows],
            **({"continuing": continuing} if unending or unchecked else {}),
            "notes": audit_notes(self),
        }

    def report(self) -> Report:
        return audit_report(self)

    def datasets(self) -> Mapping[str, Columns]:
        game = self.case.game
        tables = {"summary": self._summary()}
        if self.traced_rows:
            tables["curves"] = datasets.curves(game, self.traced_rows)
        if kept := [row for row in self.rows if row.paths is not None]:
            tables["paths"] = datasets.paths(game, kept)
        return tables

    def figures(self) -> Sequence[Figure]:
        ending = self.ending
        if not self.sampling.curves:
            ending = check_ending(self.case, self.rules, self.rows, curves=True)
        return figures.audit_figures(self, ending)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Her cost under each rule, with a mark for each strategy."""
        return figures.draw_costs(axes_or_new(ax), self)

    def provenance(self) -> Mapping[str, str]:
        facts = self.case.provenance() | {"Method": self.method}
        if self.is_sampled:
            facts |= {"Runs": str(self.sampling.runs), "Seed": str(self.sampling.seed)}
        return facts
