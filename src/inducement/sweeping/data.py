"""What a sweep computes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from inducement.cases.rows import EQUILIBRIA_FOUND, PRESENCE, QUIT_SHARE, SHARE_OF, own_column
from inducement.files.sweeps import SweepFolder, read_parquet
from inducement.solvers.costs import MEASURES
from inducement.spec.errors import InputError
from inducement.sweeping.grid import Axis, SweepGrid
from inducement.sweeping.summary import Summary


@dataclass(frozen=True, eq=False)
class SweepData:
    """A row for each point of a grid, rule and strategy."""

    manifest: dict[str, Any]
    """What was asked, as a folder's sweep.json holds it."""
    grid: SweepGrid
    source: Path | list[pa.Table]
    """The table's file, or its pieces."""
    notes: tuple[str, ...] = ()

    @classmethod
    def open(cls, directory: str | Path) -> Self:
        """The finished sweep in a folder."""
        folder = SweepFolder(directory)
        manifest = folder.manifest()
        axes = map(Axis.from_record, manifest["vary"])
        sweep = cls(manifest, SweepGrid(tuple(axes)), folder.results.absolute())
        if not folder.is_finished(sweep.row_count):
            raise InputError(f"{directory}: this sweep is unfinished. Run it again to resume it.")
        return sweep

    @property
    def rules(self) -> list[str]:
        return [rule["name"] for rule in self.manifest["rules"]]

    @property
    def strategies(self) -> list[str]:
        return [strategy["name"] for strategy in self.manifest["strategies"]]

    @property
    def row_count(self) -> int:
        return self.grid.size * len(self.rules) * len(self.strategies)

    @cached_property
    def columns(self) -> list[str]:
        return next(self.pieces()).column_names

    @property
    def measures(self) -> list[str]:
        """The columns that can be plotted."""
        return [*MEASURES, *self._outcomes, *self.shares.values()]

    @property
    def _outcomes(self) -> list[str]:
        return [x for x in self.manifest["scenario"].get("outcomes", ()) if x in self.columns]

    @cached_property
    def shares(self) -> dict[str, str]:
        """The columns of who stays and who takes each offer, by their usual names."""
        menus = [
            (x["settings"] if x["kind"] == "menu" else x).get("offers", ())
            for x in self.manifest["rules"]
        ]
        names = [*PRESENCE, *(SHARE_OF + offer for offers in menus for offer in offers)]
        columns = {name: own_column(name, self._outcomes) for name in names}
        return {name: column for name, column in columns.items() if column in self.columns}

    @property
    def prices_leaving(self) -> bool:
        """Whether costs count the agents who leave at the outside costs."""
        is_varied = any(axis.name == "principal.outside_cost" for axis in self.grid.axes)
        return is_varied or "outside_cost" in self.manifest["scenario"]["principal"]

    @property
    def unpriced_quits(self) -> str | None:
        """The column of the share who would quit, if costs assume that all stay."""
        return None if self.prices_leaving else self.shares.get(QUIT_SHARE)

    def pieces(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """The table as Arrow tables of whole points, for when it is too large to hold at once."""
        if isinstance(self.source, Path):
            return read_parquet(self.source, columns)
        return (piece.select(columns or piece.column_names) for piece in self.source)

    @cached_property
    def summary(self) -> Summary:
        equilibria = own_column(EQUILIBRIA_FOUND, self._outcomes)
        summary = Summary(self.rules, self.strategies, self.unpriced_quits, equilibria)
        for piece in self.pieces():
            summary.add(piece)
        return summary
