"""A fit's figures."""

from __future__ import annotations

from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from inducement.fitting.data import FitData
from inducement.fitting.estimates import REACH
from inducement.fitting.verdict import Gaming
from inducement.report.content import Figure
from inducement.report.style import panels, plain, series_style

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes

_MOST_SIGNALS, _MOST_POINTS, _MOST_MARKED = 4, 3000, 40
_FEWEST_DISCOUNTS = 4
"""A line through fewer would not show the likelihood's shape."""
_COLOUR = series_style(0)["color"]


def fit_figures(fit: FitData) -> list[Figure]:
    signals = fit.stated.game.names.signals[:_MOST_SIGNALS]
    figures = [
        Figure(
            "residuals" if len(signals) == 1 else f"residuals_{index + 1}",
            f"Errors in predicting {signal} from each agent's earlier rounds, in sds. If the "
            "model fits, round means stay in the grey band, the cloud has no shape, and the "
            "quantiles follow the line.",
            partial(_draw_residuals, fit=fit, index=index),
            (7.2, 5.6),
        )
        for index, signal in enumerate(signals)
        if fit.errors.seen[:, index].any()
    ]
    if (gaming := fit.gaming) is not None and len(gaming.profile) >= _FEWEST_DISCOUNTS:
        caption = (
            "The log-likelihood at each discount tried, below its peak and clustered by agent. "
            "The shaded 95% interval holds the discounts above the dashed line, and reaches down "
            "to zero, which is myopic play, unless gaming is detected."
        )
        figures.append(Figure("discount", caption, partial(_draw_profile, gaming=gaming)))
    return figures


def name_rounds(ax: Axes, fit: FitData) -> None:
    rounds = fit.errors.rounds
    ticks = np.arange(rounds[0], rounds[-1] + 1, (rounds[-1] - rounds[0]) // 5 + 1)
    labels = [plain(fit.errors.records.label(t)) for t in ticks]
    ax.set_xticks(ticks, labels, rotation=30 if max(map(len, labels)) > 6 else 0)
    ax.set_xlabel("Round")


def draw_by_round(ax: Axes, fit: FitData, index: int) -> Axes:
    """Each round's mean error, with the range that chance would give 95 times in 100."""
    counts, means, _ = (each[:, index] for each in fit.errors.by_round)
    rounds, reach = fit.errors.rounds, REACH / np.sqrt(np.maximum(counts, 1))
    ax.fill_between(rounds, -reach, reach, color="0.88", linewidth=0)
    ax.axhline(0, color="0.4", linewidth=0.8)
    ax.plot(rounds, means, **series_style(0, markers=len(rounds) <= _MOST_MARKED))
    ax.set(title="Errors by round", ylabel="Mean error (sds)")
    name_rounds(ax, fit)
    return ax


def _draw_residuals(figure: matplotlib.figure.Figure, fit: FitData, index: int) -> None:
    level, by_round, cloud, quantiles = panels(figure, 4)
    residuals, signal = fit.errors, plain(fit.stated.game.names.signals[index])
    values, predicted, errors = fit.errors.of(index)
    rounds, counts = residuals.rounds, fit.errors.by_round[0][:, index, None]
    means = residuals.totals_by_round(np.nan_to_num(np.c_[values, predicted])) / np.where(
        counts, counts, np.nan
    )
    for i, label in enumerate(("Observed", "Predicted")):
        level.plot(rounds, means[:, i], label=label, **series_style(i, len(rounds) <= _MOST_MARKED))
    level.set(title="Mean by round", ylabel=signal)
    level.legend()
    name_rounds(level, fit)
    draw_by_round(by_round, fit, index)

    seen = np.flatnonzero(residuals.seen[:, index])
    shown = np.random.default_rng(0).choice(seen, min(len(seen), _MOST_POINTS), replace=False)
    cloud.plot(predicted[shown], errors[shown], ".", markersize=3, alpha=0.4, color=_COLOUR)
    cloud.axhline(0, color="0.4", linewidth=0.8)
    sampled = f" ({len(shown):,} sampled)" if len(shown) < len(seen) else ""
    cloud.set(title=f"Errors by prediction{sampled}", xlabel=f"Predicted {signal}")
    cloud.set_ylabel("Error (sds)")

    normal = NormalDist()
    edge = normal.inv_cdf(0.5 / len(seen))
    expected = np.linspace(edge, -edge, min(len(seen), 200))
    found = np.quantile(errors[seen], [normal.cdf(x) for x in expected], method="hazen")
    quantiles.axline((0, 0), slope=1, color="0.4", linewidth=0.8)
    quantiles.plot(expected, found, ".", markersize=3, color=_COLOUR)
    quantiles.set(title="Against the normal", xlabel="Normal quantile", ylabel="Error (sds)")


def _draw_profile(figure: matplotlib.figure.Figure, gaming: Gaming) -> None:
    ax = panels(figure, 1)[0]
    heights = np.array(list(gaming.profile.values()))
    ax.axvspan(*gaming.interval, color="0.88", linewidth=0)
    ax.axhline(-(REACH**2) / 2, color="0.4", linewidth=0.8, linestyle="--")
    ax.plot(list(gaming.profile), heights - heights.max(), **series_style(0, markers=True))
    if np.ptp(heights) > 20:
        ax.set_yscale("symlog", linthresh=10)
        depths = np.outer(10 ** np.arange(1, np.log10(np.ptp(heights))), [1, 2, 5]).ravel()
        depths = depths[:: 1 if len(depths) <= 9 else 3]
        ax.set_yticks([0, -2, -5, *-depths[depths <= np.ptp(heights)]])
        ax.yaxis.set_major_formatter("{x:,.0f}")
        ax.set_ylim(top=1)
    ax.set(xlabel="The agents' discount", ylabel="Log-likelihood, less its peak")
