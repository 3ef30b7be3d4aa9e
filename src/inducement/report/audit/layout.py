"""The arrangement that an audit's figures share: titled panels in two columns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from inducement.report.style import panels, plain

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes


def panel_size(count: int) -> tuple[float, float]:
    """The size in inches of a figure with this many panels."""
    return 7.2, 1.0 + 2.4 * math.ceil(count / 2)


def titled_panels(
    figure: matplotlib.figure.Figure, titles: Sequence[str], across: str, up: str, shared: bool
) -> dict[str, Axes]:
    """A panel for each title. With `shared`, they have one vertical scale."""
    axes = panels(figure, len(titles), columns=2, sharex=True, sharey=shared)
    for i, (ax, title) in enumerate(zip(axes, titles, strict=True)):
        ax.set_title(plain(title))
        if i % 2 == 0:
            ax.set_ylabel(plain(up))
        if i >= len(axes) - 2:
            ax.set_xlabel(plain(across))
    return dict(zip(titles, axes, strict=True))


def legend_above(figure: matplotlib.figure.Figure) -> None:
    """One legend for all panels."""
    lines = {
        label: line
        for ax in figure.axes
        for line, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        lines.values(), lines.keys(), loc="outside upper center", ncols=min(len(lines), 4)
    )
