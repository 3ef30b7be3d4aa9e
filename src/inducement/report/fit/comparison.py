"""The figures that set a log beside its fitted model, and the numbers behind them."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from inducement.files.tables import Columns
from inducement.fitting.comparison import NearThreshold, RoundMeans, SideBySide
from inducement.fitting.data import FitData
from inducement.report.audit.layout import legend_above, panel_size
from inducement.report.content import Figure
from inducement.report.fit.figures import name_rounds
from inducement.report.style import panels, plain, series_style

if TYPE_CHECKING:
    import matplotlib.figure

_MOST_PANELS, _MOST_MARKED = 6, 40
_REDRAWN = (
    "The model redraws each row from the agent's earlier rounds and real contract, and its band "
    "is where chance would put the log about 95 times in 100."
)


def comparison_figures(fit: FitData) -> list[Figure]:
    both = fit.beside_model
    sampled = f" From {both.rows:,} rows, sampled." * (both.rows < len(fit.errors))
    figures = []
    if near := both.near[:_MOST_PANELS]:
        caption = (
            "Rows by their distance from each threshold, where it changes pay. A heap on the paid "
            "side that the model lacks means a stronger response than was fitted, or results that "
            f"are adjusted once the noise is known. {_REDRAWN}{sampled}"
        )
        figures.append(Figure("thresholds", caption, partial(_draw_near, near), _size(len(near))))
    names = list(dict.fromkeys(each.name for each in both.by_round))[:_MOST_PANELS]
    weighted = ", weighted by size" * (fit.errors.records.log.weights is not None)
    owed = " Pay is what the contract owes." * bool(fit.request.arms)
    effects = " Round effects fit each round's overall mean." * (fit.effects is not None)
    caption = f"Means by round{weighted}.{owed}{effects} {_REDRAWN}{sampled}"
    draw = partial(_draw_by_round, fit, names)
    return [*figures, Figure("by_round", caption, draw, _size(len(names)))]


def _size(count: int) -> tuple[float, float]:
    width, height = panel_size(count)
    return (width, height + 0.3 * math.ceil(count / 2)) if count > 1 else Figure.size


def _draw_near(near: Sequence[NearThreshold], figure: matplotlib.figure.Figure) -> None:
    colour = series_style(0)["color"]
    for ax, each in zip(panels(figure, len(near), columns=2), near, strict=True):
        logged, modelled, margin = each.counts
        middles = (each.edges[1:] + each.edges[:-1]) / 2
        ax.stairs(logged, each.edges, fill=True, color="0.8", label="Log")
        ax.plot(middles, modelled, label="Fitted model", **series_style(0))
        low, high = np.maximum(modelled - margin, 0), modelled + margin
        ax.fill_between(middles, low, high, color=colour, alpha=0.2, linewidth=0)
        ax.axvline(0, color="0.3", linewidth=0.8)
        title = textwrap.wrap(each.threshold, 40 if len(near) > 1 else 75, max_lines=2)
        ax.set_title("\n".join(map(plain, [*filter(None, [each.arm]), *title])))
        ax.set(xlabel=f"{plain(each.signal)} less the threshold", ylabel="Rows")
    legend_above(figure)


def _draw_by_round(fit: FitData, names: Sequence[str], figure: matplotlib.figure.Figure) -> None:
    series = fit.beside_model.by_round
    arms = list(dict.fromkeys(each.arm for each in series))
    axes = dict(zip(names, panels(figure, len(names), columns=2), strict=True))
    for each in (each for each in series if each.name in axes):
        ax, style = axes[each.name], series_style(arms.index(each.arm), markers=True)
        logged, modelled, margin = each.means
        whose, colour = f", {plain(each.arm)}" if each.arm else "", style["color"]
        size = 4.5 if len(each.rounds) <= _MOST_MARKED else 1.5
        ax.plot(each.rounds, logged, style["marker"], color=colour, ms=size, label=f"Log{whose}")
        ax.plot(each.rounds, modelled, color=colour, linewidth=1, label=f"Fitted model{whose}")
        low, high = modelled - margin, modelled + margin
        ax.fill_between(each.rounds, low, high, color=colour, alpha=0.2, linewidth=0)
    for name, ax in axes.items():
        ax.set(title=plain(name), ylabel="Mean")
        name_rounds(ax, fit)
    legend_above(figure)


def comparison_tables(fit: FitData) -> dict[str, Columns]:
    both, label = fit.beside_model, fit.errors.records.label

    def rounds(each: RoundMeans) -> dict[str, Any]:
        return {"name": each.name, "round": np.array([label(t) for t in each.rounds], object)}

    def bins(each: NearThreshold) -> dict[str, Any]:
        ends = {"gap_from": each.edges[:-1], "gap_to": each.edges[1:]}
        return {"signal": each.signal, "threshold": each.threshold, **ends}

    tables = {
        "by_round": [_lines(each.arm, rounds(each), each.means) for each in both.by_round],
        "thresholds": [_lines(each.arm, bins(each), each.counts) for each in both.near],
    }
    return {
        stem: {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for stem, parts in tables.items()
        if parts
    }


def _lines(arm: str | None, keys: dict[str, Any], sides: SideBySide) -> dict[str, np.ndarray]:
    columns = {**({"rule": arm} if arm else {}), **keys, **sides._asdict()}
    count = len(sides.logged)
    return {k: np.full(count, x, object) if isinstance(x, str) else x for k, x in columns.items()}
