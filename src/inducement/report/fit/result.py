"""The result of a fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from inducement.cases.case import case_of
from inducement.files.tables import Columns
from inducement.fitting.data import FitData
from inducement.fitting.estimates import Fitted
from inducement.fitting.unknowns import DISCOUNT
from inducement.report.content import Figure, Report
from inducement.report.fit import figures
from inducement.report.fit.advice import advice_record, guess_columns
from inducement.report.fit.comparison import comparison_figures, comparison_tables
from inducement.report.fit.findings import fit_notes, fit_report, reason_for, remarks
from inducement.report.fit.misfits import Misfit, misfits
from inducement.report.fit.pilots import pilot_record
from inducement.report.glossary import Glossary
from inducement.report.records import log_provenance, pay_columns, pay_record
from inducement.report.result import Result, data_frame
from inducement.report.voice import glossary_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Fit(FitData, Result):
    """What a log says about the agents in it."""

    command = "fit"

    @cached_property
    def estimates(self) -> dict[str, Fitted]:
        """By the name that `Scenario.set` takes."""
        reasons = {name: reason_for(why) for name, why in self.unidentified.items()}
        return {name: each._replace(reason=reasons.get(name)) for name, each in self.found.items()}

    @cached_property
    def misfits(self) -> list[Misfit]:
        """The checks of the fit that failed."""
        return misfits(self)

    @property
    def remarks(self) -> list[str]:
        """How the log and its contracts were read."""
        return remarks(self)

    def inputs(self) -> Mapping[Path, str]:
        return self.stated.files | {Path(self.errors.records.log.source): "the log"}

    def save_scenario(self, path: str | Path, *, force: bool = False) -> None:
        """Write the fitted scenario, with the comments and layout of the file that it came from."""
        self.scenario.write(path, self.guard(force))

    @property
    def table(self) -> pd.DataFrame:
        """A row for each estimate."""
        return data_frame(self._estimate_columns())

    @property
    def residuals(self) -> pd.DataFrame:
        """By row used: each signal, its prediction from earlier ones, and the error in sds."""
        return data_frame(self._residual_columns())

    @property
    def pay_differences(self) -> pd.DataFrame | None:
        """The rows whose logged pay is not what the contract owes; None if it was not checked."""
        names, pay = self.stated.game.names, self.pay_check
        return None if pay is None else data_frame(pay_columns(names, self.request.records, pay))

    @property
    def round_effects(self) -> dict[str, dict[str, float]] | None:
        """By signal and round, the shift that all agents share; None if there are none."""
        if self.effects is None:
            return None
        labels, signals = self.errors.round_labels, self.stated.game.names.signals
        rows = [dict(zip(labels, each, strict=True)) for each in self.effects.T.tolist()]
        return dict(zip(signals, rows, strict=True))

    def _estimate_columns(self) -> Columns:
        numbers = np.array(
            [(x.value, x.stderr, *(x.interval or (None, None))) for x in self.estimates.values()],
            float,
        ).reshape(-1, 4)
        return {
            "name": list(self.estimates),
            **dict(zip(("value", "stderr", "low", "high"), numbers.T, strict=True)),
            "status": [each.status for each in self.estimates.values()],
        }

    def _residual_columns(self) -> Columns:
        log, rows = self.errors.records.log, self.errors.rows
        labels = np.array([log.round_label(t) for t in np.unique(log.rounds[rows])], object)
        columns = {
            "agent": log.agent_ids[log.agents[rows]],
            "round": labels[np.unique(log.rounds[rows], return_inverse=True)[1]],
        }
        for i, name in enumerate(self.stated.game.names.signals):
            names = (name, f"{name}_predicted", f"{name}_residual")
            columns |= dict(zip(names, self.errors.of(i), strict=True))
        return columns

    def to_dict(self) -> dict[str, Any]:
        gaming, pay = {}, self.pay_check
        if self.gaming is not None:
            found = asdict(self.gaming)
            del found["profile"]
            if reason := self.estimates[DISCOUNT].reason:
                found |= {"discount": None, "interval": None, "reason": reason}
            gaming = {"gaming": {"identified": not reason, **found}}
        elif DISCOUNT in self.estimates:
            blanks = dict.fromkeys(
                ("detected", "discount", "interval", "likelihood_ratio", "p_value")
            )
            reason = self.estimates[DISCOUNT].reason
            gaming = {"gaming": {"identified": False, **blanks, "reason": reason}}
        return {
            "scenario": self.stated.name,
            "log": self.errors.records.log.summary,
            "rule": self.rule,
            "rules": list(self.request.rules),
            "method": self.method,
            "agents": int(self.errors.firsts.sum()),
            "rows": len(self.errors),
            "log_likelihood": self.log_likelihood,
            "converged": self.converged,
            "estimates": {name: each._asdict() for name, each in self.estimates.items()},
            **gaming,
            **({} if self.effects is None else {"round_effects": self.round_effects}),
            "pay": pay and pay_record(self.stated.game.names, self.request.records, pay),
            **advice_record(self),
            "pilots": {name: pilot_record(each) for name, each in self.pilots.items()},
            "warnings": [each._asdict() for each in self.misfits],
            "notes": self._glossary.each(fit_notes(self)),
        }

    @property
    def _glossary(self) -> Glossary:
        return glossary_of(case_of(self.stated), self.errors.records.log.source)

    def _report(self) -> Report:
        return fit_report(self)

    def datasets(self) -> Mapping[str, Columns]:
        tables = {"estimates": self._estimate_columns(), "residuals": self._residual_columns()}
        if self.effects is not None:
            effects = dict(zip(self.stated.game.names.signals, self.effects.T, strict=True))
            tables["round_effects"] = {"round": self.errors.round_labels, **effects}
        if self.gaming is not None:
            profile = self.gaming.profile
            tables["profile"] = {"discount": [*profile], "log_likelihood": [*profile.values()]}
        if (pay := self.pay_check) is not None:
            tables["pay_differences"] = pay_columns(
                self.stated.game.names, self.request.records, pay
            )
        if self.best_rule is not None and self.best_rule.moved:
            tables["guesses"] = guess_columns(self.best_rule.moved)
        return tables | comparison_tables(self)

    def _figures(self) -> Sequence[Figure]:
        return [*comparison_figures(self), *figures.fit_figures(self)]

    def plot(self, ax: Axes | None = None) -> Axes:
        """The first signal's mean error in each round."""
        return self._plotted(ax, lambda own: figures.draw_by_round(own, self, 0))

    def provenance(self) -> Mapping[str, str]:
        return {
            "Scenario": self.stated.to_toml(),
            **log_provenance(self.errors.records),
            "Estimated": ", ".join(self.estimates),
            **({"Rule": ", ".join(self.request.rules)} if self.request.rules else {}),
        }
