"""What a sweep computes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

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
        outcomes = self.manifest["scenario"].get("outcomes", ())
        return [name for name in (*MEASURES, *outcomes, "quit_share") if name in self.columns]

    def pieces(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """The table as Arrow tables of whole points, for when it is too large to hold at once."""
        if isinstance(self.source, Path):
            return read_parquet(self.source, columns)
        return (piece.select(columns or piece.column_names) for piece in self.source)

    @cached_property
    def summary(self) -> Summary:
        summary = Summary(self.rules, self.strategies)
        for piece in self.pieces():
            summary.add(piece)
        return summary
