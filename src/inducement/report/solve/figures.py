"""The one-round solution's figures."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from inducement.model.names import PRINCIPAL
from inducement.report.content import Figure
from inducement.report.numbers import format_number
from inducement.report.solve.findings import LABELS
from inducement.report.style import panels, plain, series_style
from inducement.report.voice import voice_of
from inducement.solving.data import SolveData

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes

_MOST_TYPES = 4


def solution_figures(solution: SolveData) -> list[Figure]:
    if not solution.plays:
        return []
    types = min(len(solution.type), _MOST_TYPES)
    owned = voice_of(solution.case).principal.owned
    figures = [
        Figure(
            "costs",
            f"The {owned} in one round, on average.",
            lambda figure: draw_costs(panels(figure, 1)[0], solution),
            (6.4, 2.6),
        ),
        Figure(
            "by-type",
            f"The {owned} by type, within three standard deviations of the prior mean."
            + " Other types are held at their means." * (len(solution.type) > 1)
            + " Each type is taken to stay." * (solution.demand is not None),
            partial(_draw_by_type, solution=solution, count=types),
            (6.4, 1.2 + 2.6 * math.ceil(types / 2)),
        ),
    ]
    return figures if types else figures[:1]


def draw_costs(ax: Axes, solution: SolveData) -> Axes:
    """A bar for each play."""
    voice = voice_of(solution.case)
    costs = {LABELS[x]: voice.principal.shown(y.principal_cost) for x, y in solution.plays.items()}
    bars = ax.barh(list(costs), list(costs.values()), 0.6, color=series_style(0)["color"])
    ax.bar_label(bars, [format_number(cost, 5) for cost in costs.values()], padding=3)
    ax.invert_yaxis()
    ax.margins(x=0.12)
    ax.grid(False, axis="y")
    ax.set_xlabel(plain(voice.axis(f"principal's mean {voice.principal.noun}")))
    return ax


def _draw_by_type(figure: matplotlib.figure.Figure, solution: SolveData, count: int) -> None:
    axes, voice = panels(figure, count, columns=2), voice_of(solution.case)
    for i, (ax, name) in enumerate(zip(axes, solution.type, strict=False)):
        for index, (key, play) in enumerate(solution.plays.items()):
            mean, covariance = play.game.prior
            points = np.tile([1.0, *mean], (101, 1))
            points[:, 1 + i] += np.linspace(-3, 3, 101) * (covariance[i, i] ** 0.5 or 1.0)
            costs = voice.principal.shown((points @ play.forms[PRINCIPAL] * points).sum(axis=1))
            ax.plot(points[:, 1 + i], costs, label=LABELS[key], **series_style(index))
        ax.set(xlabel=plain(name), ylabel=plain(voice.axis(voice.principal.owned)))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
