"""The result of an audit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from inducement.auditing.data import AuditData
from inducement.auditing.endgame import EXTRA_ROUNDS
from inducement.cases.rows import Row, row_columns
from inducement.files.tables import Columns
from inducement.replay.simulated_log import simulated_log
from inducement.report.audit import datasets, figures
from inducement.report.audit.choices import choice_columns
from inducement.report.audit.findings import audit_notes, audit_report
from inducement.report.audit.peers import peer_records
from inducement.report.audit.target_figures import target_tables
from inducement.report.content import Figure, Report
from inducement.report.formulas import by_names
from inducement.report.glossary import Glossary
from inducement.report.result import Result, data_frame
from inducement.report.voice import glossary_of
from inducement.spec.errors import InputError
from inducement.spec.kinds import described

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Audit(AuditData, Result):
    """What each rule costs against each kind of agent."""

    command = "audit"

    @property
    def slope(self) -> dict[str, dict[str, float]] | None:
        """The contract's slope, by action and then by signal. None if it has no one slope."""
        game = self.case.game
        if not game.has_contract or (game.contract is not None and not game.contract_is_affine):
            return None
        return by_names(game.offers.slope, game.names.principal_actions, game.names.signals)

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
        with_cost = self.rules[rows[0].rule].needs_cost
        return simulated_log(self.case.game, rows[0].paths, with_cost, rows[0].path_offers)

    def _rows_with_paths(self) -> list[Row]:
        rows = [row for row in self.rows if row.paths is not None]
        if not rows:
            raise InputError("no runs were kept. Audit with the method simulate and some paths.")
        return rows

    def _other_numbers(self, row: Row) -> dict[str, bool]:
        marked = [rule for rule, mismatch in self.mismatches.items() if mismatch.is_certain]
        return {"designed_for_other_numbers": row.rule in marked} if marked else {}

    def _summary(self) -> Columns:
        marks = [self._other_numbers(row) for row in self.rows]
        marked = {name: [mark[name] for mark in marks] for name in marks[0]}
        return {**row_columns(self.case.game, self.rows), **marked}

    def to_dict(self) -> dict[str, Any]:
        game = self.case.game
        rules = {name: described(rule) for name, rule in self.rules.items()}
        unending = [
            {"rule": rule, "strategy": strategy, "principal_cost": each.principal_cost}
            for (rule, strategy), each in self.ending.checked.items()
        ]
        unchecked = [
            {"rule": rule, "strategy": strategy, "reason": str(reason)}
            for (rule, strategy), reason in self.ending.unchecked.items()
        ]
        errors = ("stderr", self.known_type.stderr), ("error", self.known_type.error)
        continuing = {"extra_rounds": EXTRA_ROUNDS, "results": unending, "unchecked": unchecked}
        return {
            "scenario": self.case.name,
            "horizon": game.stated_horizon,
            **({"type": self.case.given_type} if self.case.given_type else {}),
            **(
                {"runs": self.accuracy.sampling.runs, "seed": self.accuracy.sampling.seed}
                if self.is_sampled
                else {}
            ),
            **({"tolerance": self.accuracy.tolerance} if self.uses_grid else {}),
            "known_type_cost": self.known_type_cost,
            **{f"known_type_cost_{kind}": x for kind, x in errors if x is not None},
            "first_best": self.first_best,
            "slope": self.slope,
            "rules": rules,
            "results": [row.record(game) | self._other_numbers(row) for row in self.rows],
            **({"peers": peer_records(self)} if game.peers else {}),
            **({"continuing": continuing} if unending or unchecked else {}),
            "notes": self._glossary.each(audit_notes(self)),
        }

    @property
    def _glossary(self) -> Glossary:
        return glossary_of(self.case)

    def _report(self) -> Report:
        return audit_report(self)

    def datasets(self) -> Mapping[str, Columns]:
        game = self.case.game
        tables = {"summary": self._summary()}
        if self.traced_rows:
            tables["curves"] = datasets.curves(game, self.traced_rows)
        if self.choices:
            tables["choices"] = choice_columns(self)
        if kept := [row for row in self.rows if row.paths is not None]:
            tables["paths"] = datasets.paths(game, kept)
        return {**tables, **target_tables(self)}

    def _figures(self) -> Sequence[Figure]:
        return figures.audit_figures(self)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The principal's cost under each rule, with a mark for each strategy."""
        return self._plotted(ax, lambda own: figures.draw_costs(own, self))

    def provenance(self) -> Mapping[str, str]:
        facts = self.case.provenance() | {"Method": self.accuracy.method}
        if self.is_sampled:
            facts |= {
                "Runs": str(self.accuracy.sampling.runs),
                "Seed": str(self.accuracy.sampling.seed),
            }
        return facts | ({"Tolerance": str(self.accuracy.tolerance)} if self.uses_grid else {})
