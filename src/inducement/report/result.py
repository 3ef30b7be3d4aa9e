"""The base of every result: it says what it found once, and gets each kind of output from that."""

from __future__ import annotations

import dataclasses
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from inducement.files.guard import Guard
from inducement.files.tables import Columns, write_csv
from inducement.report.content import Figure, Report
from inducement.report.glossary import Glossary
from inducement.report.html import render_fragment, render_page
from inducement.report.latex import render_latex
from inducement.report.style import axes_or_new, render_figure, reword_axes, reworded_figure
from inducement.report.terminal import render_text
from inducement.spec.errors import InputError, listed
from inducement.spec.version import __version__

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Result(ABC):
    """What a command found. Each subclass also subclasses that command's frozen data."""

    command: ClassVar[str]
    """The command that gives this result."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # The data class's own repr, which comes first, would list every array in the result.
        if "__repr__" not in vars(cls):
            cls.__repr__ = Result.__repr__  # type: ignore[method-assign]

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result as nested dictionaries and lists."""

    @abstractmethod
    def _report(self) -> Report:
        """The findings and tables, in the model's nouns."""

    @property
    def _glossary(self) -> Glossary:
        return Glossary({})

    def report(self) -> Report:
        """The findings and tables, for people."""
        return self._report().reworded(self._glossary)

    @abstractmethod
    def datasets(self) -> Mapping[str, Columns]:
        """Tidy tables, by file stem."""

    @abstractmethod
    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the main figure on `ax`, or on new axes, and return the axes."""

    def _figures(self) -> Sequence[Figure]:
        return ()

    def figures(self) -> Sequence[Figure]:
        """The figures that `save` writes."""
        return [reworded_figure(figure, self._glossary) for figure in self._figures()]

    def _plotted(self, ax: Axes | None, draw: Callable[[Axes], object]) -> Axes:
        """What each `plot` does: draw on the given axes or on new ones, in the reader's words."""
        draw(ax := axes_or_new(ax))
        reword_axes(ax, self._glossary)
        return ax

    def to_latex(self, title: str | None = None) -> str:
        """One of the report's tables as a LaTeX `tabular`, which needs the package `booktabs`.

        Args:
            title: The start of the table's title. The default is the main table.

        Returns:
            The table, with the report's headers and rounding.

        Example:
            >>> result = inducement.audit("prototype", rules=["bayes"], strategies=["myopic"])
            >>> print(result.to_latex().splitlines()[-3])
            bayes & myopic & 1.2663 & 0.7364 & 9.8930 & 0.0000 \\\\
        """
        report = self.report()
        tables = [*report.tables, *filter(None, [report.listing])]
        named = (each for each in tables if each.title.startswith(title or ""))
        if (table := report.main_table if title is None else next(named, None)) is None:
            titles = [repr(each.title) for each in tables if each.title]
            advice = f" The titles are {listed(titles)}." if titles else ""
            raise InputError(f"this result has no {'such ' * bool(title)}table.{advice}")
        return render_latex(table)

    def provenance(self) -> Mapping[str, str]:
        """What it takes to reproduce the result, by label. `save` adds the version."""
        return {}

    def to_json(self) -> str:
        """The result as strict JSON, in which a number that is not finite is null."""
        return json.dumps(_jsonable(self.to_dict()), indent=2, allow_nan=False)

    @classmethod
    def of(cls, data: Any) -> Self:
        """The result that shows a command's data. It subclasses that data's class."""
        return cls(**{field.name: getattr(data, field.name) for field in dataclasses.fields(data)})

    def inputs(self) -> Mapping[Path, str]:
        """Files that were read to get the result, which saving must not replace. See `Guard`."""
        return {}

    def guard(self, force: bool) -> Guard:
        """What decides which files this result may replace."""
        return Guard(self.command, self.inputs(), force)

    def save(self, directory: str | Path, *, force: bool = False) -> list[Path]:
        """Write the datasets, figures, result.json and report.html, and return their paths.

        They replace this command's earlier results there, once all are complete. Anything else
        that is in the way is an error, unless `force` is true.
        """
        return self.write(directory, self.guard(force))

    def write(self, directory: str | Path, guard: Guard) -> list[Path]:
        """As `save`, for a caller who has checked the folder with this guard already."""
        paths: list[Path] = []
        with guard.writing_results(directory) as scratch_for:

            def stage(name: str) -> Path:
                paths.append(Path(directory, name))
                return scratch_for(name)

            for stem, columns in self.datasets().items():
                write_csv(columns, stage(f"{stem}.csv"))
            pictures = []
            for figure in self.figures():
                images = render_figure(figure, ("png", "pdf"))
                for suffix, image in images.items():
                    stage(f"{figure.name}.{suffix}").write_bytes(image)
                pictures.append((figure, images["png"]))
            stage("result.json").write_text(self.to_json() + "\n", encoding="utf-8")
            provenance = {**self.provenance(), "Version": f"Inducement {__version__}"}
            page = render_page(self.report(), pictures, provenance)
            stage("report.html").write_text(page, encoding="utf-8")
        return paths

    def __repr__(self) -> str:
        return render_text(self.report())

    def _repr_html_(self) -> str:
        return render_fragment(self.report())


def data_frame(columns: Columns) -> pd.DataFrame:
    """A tidy table for Python users. pandas is slow to import, so nothing else does it."""
    import pandas as pd

    return pd.DataFrame(dict(columns))


def _jsonable(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {_jsonable(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
