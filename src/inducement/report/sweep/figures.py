"""A sweep's line plots and heat maps."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from inducement.cases.rows import PRESENCE, SHARE_OF
from inducement.report.content import Figure
from inducement.report.style import panels, plain, series_style
from inducement.report.sweep.findings import KEEPING, leaving_sentence, value_text
from inducement.report.sweep.slices import Slice, longest_axes, slice_of
from inducement.report.voice import Voice
from inducement.sweeping.data import SweepData
from inducement.sweeping.grid import Axis
from inducement.sweeping.summary import KNOWN_TYPE_COLUMN, are_cheapest

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes


_LABELS = {
    "principal_cost": "Principal's {principal} per round",
    "agent_cost": "Agent's {agent} per round",
    "regret": "Principal's regret",
    "agent_gain": "Agent's gain per round",
    "quit_share": "Share of agents who would quit",
    "rounds_worked": "Share of rounds worked",
}
_MOST_ROWS_OF_LINES = 4
_MOST_PANELS = 6
"""Across or down. A figure of a longer line-up shows the first of it."""


def sweep_figures(sweep: SweepData) -> list[Figure]:
    """A figure for each measure that has a number to show, and a map of the cheapest rule."""
    figures, shown = [], longest_axes(sweep, 2)
    offers = [column for name, column in sweep.shares.items() if name.startswith(SHARE_OF)]
    for measure in sweep.measures:
        part = slice_of(sweep, measure, shown)
        if measure == "agent_cost" or np.isnan(part.values).all():
            continue
        # An agent who gains nothing anywhere, as a myopic one, needs no panel of zeros.
        varies = np.nan_to_num(part.values).reshape(-1, len(sweep.strategies)).any(axis=0)
        columns = np.flatnonzero(varies)[:_MOST_PANELS].tolist()
        if not columns:
            continue
        is_map = len(shown) == 2 and len(part.axes[1].values) > _MOST_ROWS_OF_LINES
        lines = len(part.axes[1].values) if len(shown) == 2 else 1
        rows = min(len(sweep.rules), _MOST_PANELS) if is_map else lines
        drawn = _as_shown(sweep, measure, part)
        draw = partial(_draw_maps if is_map else _draw_lines, sweep, measure, drawn, columns)
        name = measure if measure in _LABELS else f"outcome_{measure}"
        if measure in offers:  # An offer's name need not suit a file.
            name = f"share_{offers.index(measure) + 1}"
        caption = _caption(_label(sweep, measure), part, sweep)
        if measure not in sweep.shares.values():
            caption += leaving_sentence(sweep)
        figures.append(Figure(name, caption, draw, _size(rows, len(columns))))
        if is_map and measure == "principal_cost" and len(sweep.rules) > 1:
            caption = _caption("The rule that does best for the principal", part, sweep)
            caption += f" It is {KEEPING}." * bool(sweep.unpriced_quits)
            draw = partial(_draw_cheapest, sweep, part, columns)
            figures.append(Figure("cheapest_rule", caption, draw, _size(1, len(columns))))
    return figures


def draw_one(ax: Axes, sweep: SweepData, measure: str, rule: str | None, strategy: str) -> Axes:
    """A line for each rule, or one rule's heat map."""
    part = slice_of(sweep, measure, longest_axes(sweep, 1 if rule is None else 2))
    part = _as_shown(sweep, measure, part)
    column, title = sweep.strategies.index(strategy), f"Against {strategy}"
    if rule is not None and len(part.axes) == 2:
        values, title = (
            part.values[..., sweep.rules.index(rule), column],
            f"{rule} against {strategy}",
        )
        _colour_bar(
            [ax], _map(ax, part, values, **_colours(values)), values, _label(sweep, measure)
        )
        ax.set_ylabel(plain(part.axes[1].name))
    else:
        _lines(ax, sweep, part, (..., column), sweep.rules if rule is None else [rule])
        ax.set_ylabel(plain(_label(sweep, measure)))
        ax.legend()
    ax.set_xlabel(plain(part.axes[0].name))
    ax.set_title(plain(", ".join(filter(None, [title, part.held]))))
    return ax


def _label(sweep: SweepData, measure: str) -> str:
    measure = next((name for name, column in sweep.shares.items() if column == measure), measure)
    if measure.startswith(SHARE_OF) and measure in sweep.shares:
        return f"Share of agents who take {measure.removeprefix(SHARE_OF)}"
    if measure not in _LABELS:
        return f"{measure} per round"
    voice = Voice(sweep.manifest["wording"])
    label = _LABELS[measure].format(principal=voice.principal.noun, agent=voice.agent.noun)
    return label if measure in PRESENCE else voice.axis(label)


def _as_shown(sweep: SweepData, measure: str, part: Slice) -> Slice:
    side = Voice(sweep.manifest["wording"]).side_of(measure)
    return part._replace(values=side.shown(part.values)) if side else part


def _size(rows: int, columns: int) -> tuple[float, float]:
    return max(6.4, 2.5 * columns + 1.2), max(3.6, 2.0 * rows + 0.8)


def _caption(subject: str, part: Slice, sweep: SweepData) -> str:
    caption = f"{subject}, by {' and '.join(axis.name for axis in part.axes)}"
    caption += f", at {part.held}." if part.held else "."
    if np.isnan(part.values).any():
        caption += " A gap or hatching is a figure that does not exist, or a point that failed."
    if part.stderrs is not None:
        caption += " A band around a line is ± 2 standard errors if sampled, or the grid's error."
    if max(len(sweep.rules), len(sweep.strategies)) > _MOST_PANELS:
        caption += f" Panels are drawn for the first {_MOST_PANELS} rules or strategies."
    return caption


def _is_logarithmic(values: np.ndarray) -> bool:
    """Whether rising values are spaced more evenly on a log scale."""
    if len(values) < 3 or values[0] <= 0 or values[-1] < 10 * values[0]:
        return False
    steps, ratios = np.diff(values), np.diff(np.log(values))
    return bool(ratios.max() / ratios.sum() < steps.max() / steps.sum())


def _positions(ax: Axes, axis: Axis, side: str) -> np.ndarray:
    """Where an axis's values lie along the side "x" or "y", which is set up to suit them."""
    if axis.has_scale:
        if _is_logarithmic(axis.values):
            ax.set(**{f"{side}scale": "log"})
        elif axis.values.dtype.kind == "i":
            ax.locator_params(side, integer=True)  # type: ignore[arg-type]
        return axis.values
    places = np.arange(len(axis.values))
    getattr(ax, f"set_{side}ticks")(places, [plain(value_text(value)) for value in axis.values])
    return places


def _lines(ax: Axes, sweep: SweepData, part: Slice, index: Any, rules: Sequence[str]) -> None:
    x, shown = _positions(ax, part.axes[0], "x"), part.values[index]
    finite = shown[np.isfinite(shown)]
    if finite.size and 0 < 20 * finite.min() < finite.max() < 1e6 * finite.min():
        ax.set_yscale("log")
    for rule in rules:
        i = sweep.rules.index(rule)
        y, style = shown[:, i], series_style(i, markers=len(x) <= 15)
        if not part.axes[0].has_scale:
            style["linestyle"] = "none"
        ax.plot(x, y, label=plain(rule), **style)
        if part.stderrs is not None:
            reach = 2 * part.stderrs[index][:, i]
            ax.fill_between(x, y - reach, y + reach, color=style["color"], alpha=0.2, linewidth=0)


def _draw_lines(
    sweep: SweepData,
    measure: str,
    part: Slice,
    columns: list[int],
    figure: matplotlib.figure.Figure,
) -> None:
    rows = part.axes[1].values.tolist() if len(part.axes) == 2 else [None]
    axes = panels(figure, len(rows) * len(columns), len(columns), sharex=True)
    for ax, (row, column) in zip(axes, np.ndindex(len(rows), len(columns)), strict=True):
        title, index = sweep.strategies[columns[column]], (..., columns[column])
        if rows[row] is not None:
            title += f", {part.axes[1].name.split('.')[-1]} = {value_text(rows[row])}"
            index = (slice(None), row, *index)  # type: ignore[assignment]
        _lines(ax, sweep, part, index, sweep.rules)
        ax.set_title(plain(title))
    _legend(figure, axes[0].get_legend_handles_labels()[0])
    figure.supxlabel(plain(part.axes[0].name))
    figure.supylabel(plain(_label(sweep, measure)))


def _legend(figure: matplotlib.figure.Figure, handles: Sequence[Any]) -> None:
    figure.legend(handles=handles, loc="outside upper center", ncols=min(len(handles), 5))


def _colours(values: np.ndarray) -> dict[str, Any]:
    """A scale that a few extreme cells cannot wash out, centred on zero if both signs occur."""
    from matplotlib import colors

    finite = values[np.isfinite(values)]
    least, low, high, most = np.quantile(finite if finite.size else [0], [0, 0.02, 0.98, 1])
    reach = 2 * (high - low) or np.inf
    low, high = max(least, low - reach), min(most, high + reach)
    if low < 0 < high and min(-low, high) > 0.02 * (high - low):
        return {"cmap": "RdBu_r", "norm": colors.TwoSlopeNorm(0, low, high)}
    scale = colors.LogNorm if 0 < 100 * low < high < 1e6 * low else colors.Normalize
    return {"cmap": "viridis", "norm": scale(low, high)}


def _colour_bar(axes: list[Axes], mesh: Any, values: np.ndarray, label: str) -> None:
    from matplotlib import colors, ticker

    low, high = mesh.get_clim()
    below, above = (values < low).any(), (values > high).any()
    extend = ("neither", "min", "max", "both")[below + 2 * above]
    ticks = None
    if isinstance(mesh.norm, colors.TwoSlopeNorm):  # Each half has a scale of its own.
        locate = ticker.MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values
        ticks = [x for x in np.union1d(locate(low, 0), locate(0, high)) if low <= x <= high]
    axes[0].figure.colorbar(
        mesh, ax=axes, label=plain(label), extend=extend, aspect=30, ticks=ticks
    )


def _edges(centres: np.ndarray) -> np.ndarray:
    if _is_logarithmic(centres):
        return np.exp(_midpoints(np.log(centres)))
    return _midpoints(centres)


def _midpoints(centres: np.ndarray) -> np.ndarray:
    extended = np.pad(centres.astype(float), 1, "reflect", reflect_type="odd")
    return (extended[1:] + extended[:-1]) / 2


def _map(ax: Axes, part: Slice, values: np.ndarray, **colours: Any) -> Any:
    x, y = (_edges(_positions(ax, *each)) for each in zip(part.axes, "xy", strict=True))
    ax.grid(False)
    if np.isnan(values).any():  # Bare paper would pass for the middle of a two-sided scale.
        ax.patch.set(hatch="///", edgecolor="0.7")
    return ax.pcolormesh(x, y, values.T, rasterized=True, **colours)


def _name_sides(figure: matplotlib.figure.Figure, part: Slice) -> None:
    figure.supxlabel(plain(part.axes[0].name))
    figure.supylabel(plain(part.axes[1].name))


def _draw_maps(
    sweep: SweepData,
    measure: str,
    part: Slice,
    columns: list[int],
    figure: matplotlib.figure.Figure,
) -> None:
    values = part.values[:, :, :_MOST_PANELS][..., columns]
    axes = panels(figure, values[0, 0].size, len(columns), sharex=True, sharey=True)
    colours = _colours(values)
    for ax, (rule, column) in zip(axes, np.ndindex(values.shape[2:]), strict=True):
        mesh = _map(ax, part, values[:, :, rule, column], **colours)
        ax.set_title(plain(f"{sweep.rules[rule]}, {sweep.strategies[columns[column]]}"))
    _colour_bar(axes, mesh, values, _label(sweep, measure))
    _name_sides(figure, part)


def _draw_cheapest(
    sweep: SweepData, part: Slice, columns: list[int], figure: matplotlib.figure.Figure
) -> None:
    from matplotlib import colors, patches

    known = slice_of(sweep, sweep.columns[KNOWN_TYPE_COLUMN], longest_axes(sweep, 2)).values
    quits = sweep.unpriced_quits
    lost = slice_of(sweep, quits, longest_axes(sweep, 2)).values if quits else None
    cheapest, names = are_cheapest(part.values, known, part.stderrs, lost), [*sweep.rules, "a tie"]
    count = cheapest.sum(axis=2)
    winner = np.where(count > 1, len(sweep.rules), cheapest.argmax(axis=2))
    winner = np.where(count > 0, winner, np.nan)[..., columns]
    palette = [*(series_style(i)["color"] for i in range(len(sweep.rules))), "0.8"]
    scale = {"cmap": colors.ListedColormap(palette), "vmin": -0.5, "vmax": len(palette) - 0.5}
    for i, ax in enumerate(panels(figure, len(columns), len(columns), sharey=True)):
        _map(ax, part, winner[..., i], **scale)
        ax.set_title(plain(sweep.strategies[columns[i]]))
    seen = [i for i in range(len(names)) if (winner == i).any()]
    _legend(figure, [patches.Patch(color=palette[i], label=plain(names[i])) for i in seen])
    _name_sides(figure, part)
