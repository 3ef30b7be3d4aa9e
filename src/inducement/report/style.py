"""The look of every figure. The host program's Matplotlib settings are left as they were."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from inducement.report.cells import printable
from inducement.report.content import Figure

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes
    from matplotlib.text import Text

# Okabe and Ito's colours. The lists' lengths share no factor, so pairs repeat only after 42 series.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#222222", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES = ("-", "--", "-.", ":", (0, (8, 2)), (0, (5, 1.5, 1, 1.5, 1, 1.5)))
_MARKERS = "os^DvPX*"
_SETTINGS: dict[str, Any] = {
    "font.size": 9.5,
    "axes.titlesize": 10.5,  # Not bold: each face takes a tenth of a second to embed in a PDF.
    "axes.titlelocation": "left",
    "axes.edgecolor": "0.3",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "0.92",
    "legend.edgecolor": "none",
    "legend.fontsize": "small",
    "legend.handlelength": 3.2,
    "figure.labelsize": "medium",
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # Journals ask for TrueType fonts.
}


def series_style(index: int, markers: bool = False) -> dict[str, Any]:
    """Keywords for `Axes.plot` that tell a series from the others, in colour and in grey."""
    style = {
        "color": _COLOURS[index % len(_COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "linewidth": 1.6,
    }
    if markers:
        style |= {"marker": _MARKERS[index % len(_MARKERS)], "markersize": 4.5}
    return style


def plain(text: str) -> str:
    """A user's text as a label, title or legend entry that Matplotlib draws just as typed."""
    escaped = printable(text).replace("$", r"\$")
    # Legends skip a label that starts with an underscore; a zero-width space hides the start.
    return f"\u200b{escaped}" if escaped.startswith("_") else escaped


def axes_or_new(ax: Axes | None = None) -> Axes:
    """The given axes, untouched, or those of a new pyplot figure in our style."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    # A notebook's backend changes settings as it loads, and leaving our style would undo that.
    figure = pyplot.figure(figsize=Figure.size, layout="constrained")
    return panels(figure, 1)[0]


def panels(
    figure: matplotlib.figure.Figure,
    count: int,
    columns: int | None = None,
    sharex: bool = False,
    sharey: bool = False,
) -> list[Axes]:
    """`count` axes in reading order: by default one row of up to three, or else a squarish grid."""
    columns = min(count, columns or (3 if count <= 3 else math.ceil(math.sqrt(count))))
    rows = math.ceil(count / columns)
    with _styled():
        grid = figure.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False)
    axes = list(grid.flat)
    for index in range(count, len(axes)):
        axes[index].remove()
        axes[index - columns].tick_params(labelbottom=True)
    return axes[:count]


def legend_over_rows(ax: Axes, rows: int) -> None:
    """Set the rows 0, 1, ... from the top down, below room for a legend that is inside the axes."""
    legend = ax.legend(loc="upper center", ncols=3, handlelength=1.2, columnspacing=1.2)
    if legend.get_window_extent().width > ax.get_window_extent().width:
        legend = ax.legend(loc="upper center", handlelength=1.2)
    share = min(1.25 * legend.get_window_extent().height / ax.get_window_extent().height, 0.6)
    ax.set_ylim(rows - 0.5, -0.5 - rows * share / (1 - share))


def reword_axes(ax: Axes, reword: Callable[[str], str]) -> None:
    """Change the titles and the labels of both axes. Ticks and series have the user's names."""
    from matplotlib.text import Text

    titles = [each for each in ax.get_children() if isinstance(each, Text)]
    titles += [legend.get_title()] if (legend := ax.get_legend()) else []
    _reword([*titles, ax.xaxis.label, ax.yaxis.label], reword)


def _reword(texts: Iterable[Text], reword: Callable[[str], str]) -> None:
    for text in texts:
        typed = text.get_text().replace(r"\$", "$")
        if (changed := reword(typed)) != typed:
            text.set_text(plain(changed))


def reworded_figure(figure: Figure, reword: Callable[[str], str]) -> Figure:
    """The same figure, with its caption, titles and labels changed."""

    def draw(canvas: matplotlib.figure.Figure) -> None:
        figure.draw(canvas)
        _reword(canvas.texts, reword)
        for ax in canvas.axes:
            reword_axes(ax, reword)

    return Figure(figure.name, reword(figure.caption), draw, figure.size)


def render_figure(figure: Figure, formats: Sequence[str]) -> dict[str, bytes]:
    """Draw a figure once, without pyplot or a display, and return its image in each format."""
    import matplotlib.figure
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    images = {}
    with _styled("default"):
        canvas = matplotlib.figure.Figure(figsize=figure.size, layout="constrained")
        FigureCanvasAgg(canvas)
        figure.draw(canvas)
        # Laying out once serves every format, and spares each a trial drawing.
        if layout := canvas.get_layout_engine():
            layout.execute(canvas)
        canvas.set_layout_engine(None)
        for name in formats:
            buffer = io.BytesIO()
            # With no date in it, the same figure always gives the same bytes.
            canvas.savefig(buffer, format=name, metadata={"CreationDate": None})
            images[name] = buffer.getvalue()
    return images


def _styled(*bases: str) -> AbstractContextManager[None]:
    import matplotlib.style

    return matplotlib.style.context([*bases, _SETTINGS])
