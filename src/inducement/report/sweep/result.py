"""The result of a sweep."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from inducement.files.guard import Guard, is_among
from inducement.files.renamed_kind import in_todays_words
from inducement.files.sweeps import RESULTS, SweepFolder
from inducement.files.tables import Columns, write_csv_pieces
from inducement.files.toml_text import to_toml
from inducement.report.content import Figure, Report
from inducement.report.glossary import Glossary
from inducement.report.result import Result
from inducement.report.sweep import figures
from inducement.report.sweep.findings import sweep_report
from inducement.report.voice import Voice
from inducement.spec.checking import require_known
from inducement.sweeping.data import SweepData
from inducement.sweeping.values import recorded

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MOST_JSON_ROWS = 10_000


class Sweep(SweepData, Result):
    """An audit at every point of a grid."""

    command = "sweep"

    @property
    def table(self) -> pd.DataFrame:
        """A row for each point, rule and strategy."""
        return pa.concat_tables(self.pieces()).to_pandas()

    def to_csv(self, path: str | Path, *, force: bool = False) -> None:
        """Write the whole table, a piece at a time."""
        with self.guard(force).writing(path) as scratch:
            write_csv_pieces(self.pieces(), scratch)

    def write(self, directory: str | Path, guard: Guard) -> list[Path]:
        """Write the table, as results.parquet, with the summary, figures and report."""
        guard.check(folder=directory)
        folder = SweepFolder(directory, guard)
        with folder.claimed(self.manifest):
            if not (isinstance(self.source, Path) and is_among(folder.results, [self.source])):
                folder.check_table()
                folder.update_meanings(self.manifest)
                folder.write_table(self.pieces())
            return [Path(directory, RESULTS), *super().write(directory, guard)]

    def to_dict(self) -> dict[str, Any]:
        summary, is_listed = self.summary, self.row_count <= MOST_JSON_ROWS
        sampling = {key: self.manifest[key] for key in ("runs", "seed") if summary.is_sampled}
        columns = summary.columns()
        return {
            "scenario": self.manifest["name"],
            "vary": {axis.name: axis.record()["values"] for axis in self.grid.axes},
            **sampling,
            "points": self.grid.size,
            "failed_points": summary.failed,
            "summary": pa.table(columns).to_pylist(),
            "results": self._records() if is_listed else None,
            "notes": self.report().notes,
        }

    def _records(self) -> list[dict[str, Any]]:
        rows = pa.concat_tables(self.pieces()).to_pylist()
        for axis, name in zip(self.grid.axes, self.columns, strict=False):
            for row in () if axis.has_scale else rows:
                row[name] = recorded(row[name])
        return rows

    @property
    def _glossary(self) -> Glossary:
        names = [*self.rules, *self.strategies, *self.columns, self.manifest["name"]]
        return Glossary(Voice(self.manifest["wording"]).labels, names)

    def _report(self) -> Report:
        return sweep_report(self)

    def datasets(self) -> Mapping[str, Columns]:
        return {"summary": self.summary.columns()}

    def _figures(self) -> Sequence[Figure]:
        return figures.sweep_figures(self)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        measure: str = "principal_cost",
        rule: str | None = None,
        strategy: str | None = None,
    ) -> Axes:
        """A measure against one strategy, by default the last.

        It is a line for each rule along the longest axis, with any other axis at its middle. If a
        `rule` is named and two names were varied, it is that rule's heat map.
        """
        strategy = self.strategies[-1] if strategy is None else strategy
        require_known("measure", [measure], self.measures, "a measure")
        require_known("strategy", [strategy], self.strategies, "a strategy of this sweep")
        require_known("rule", [] if rule is None else [rule], self.rules, "a rule of this sweep")
        return self._plotted(ax, lambda own: figures.draw_one(own, self, measure, rule, strategy))

    def provenance(self) -> Mapping[str, str]:
        asked = in_todays_words(self.manifest)
        facts = {"Scenario": to_toml(asked["scenario"])}
        for key in ("rules", "strategies"):
            lines = (f"{each['name']} = {each['kind']} {each['settings']}" for each in asked[key])
            facts[key.capitalize()] = "\n".join(lines)
        shown = ["type"] * bool(asked["type"]) + ["method"]
        shown += ["runs", "seed"] * self.summary.is_sampled
        shown += ["tolerance"] * ("grid" in self.summary.methods)
        return facts | {key.capitalize(): str(asked[key]) for key in shown}
