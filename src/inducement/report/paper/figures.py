"""The paper's figures. Line styles, markers and labelled contours keep them readable in grey."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from inducement.numerics.arrays import Array
from inducement.paper.experiments import RUNS, Experiments
from inducement.paper.growth import FITTED, NO_RENT
from inducement.paper.printed import Paper
from inducement.report.content import Figure
from inducement.report.numbers import format_number
from inducement.report.style import panels, series_style

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes

_GUIDE: dict[str, Any] = {"color": "0.35", "linewidth": 0.8}
_LABELLED_BETAS = (0.3, 1.8)


def setting(paper: Paper) -> str:
    """The parameters, in the paper's symbols."""
    values = {"β": paper.beta, "z0": paper.mean, "σ0": paper.sd, "σw": paper.noise_sd}
    parts = [f"{name} = {format_number(value, 6)}" for name, value in values.items()]
    return ", ".join([*parts, f"T = {paper.horizon:,}"])


def paper_figures(data: Experiments) -> list[Figure]:
    def single(name: str, draw: Any, caption: str) -> Figure:
        return Figure(name, caption, lambda figure: draw(panels(figure, 1)[0], data))

    rent = single(
        "rent",
        draw_rent,
        "The information rent against the prior's variance. Lines are the paper's φ·σ0², and marks "
        "are the general solver's values.",
    )
    if not data.evidence.learns:
        return [rent]
    exploration = (
        f"The regret of explore-then-commit against a myopic agent: {setting(data.paper)}."
    )
    growth = (
        f"Exact regret against the horizon, with exponents fitted from T = {FITTED[0]:,} on, at "
        f"{setting(data.evidence.growth_setting).rpartition(', T')[0]}. The patient agent's "
        "exponent tends to 1, and does so slowly when β is near √3 − 1."
    )
    estimate = (
        f"The published estimate of an agent with θ = {format_number(data.evidence.example_type)}. "
        f"Lines are exact means; bands hold the middle 90% of {RUNS} simulated runs. The mimic "
        f"poses as the mean type through round {data.explore:,}, the end of exploration."
    )
    gain = (
        "What the agent gains per round against explore-then-commit, compared with myopic play. "
        "Hatching marks a loss. At β = √3 − 1 there is nothing to gain."
    )
    return [
        rent,
        single("exploration", _draw_exploration, exploration),
        single("growth", draw_growth, growth),
        Figure("estimate", estimate, partial(_draw_estimate, data=data), (7.2, 3.6)),
        Figure("gain", gain, partial(_draw_gain, data=data), (7.2, 3.7)),
    ]


def draw_rent(ax: Axes, data: Experiments) -> Axes:
    table = data.rent
    for index, beta in enumerate(np.unique(table["beta"])):
        rows, style = table["beta"] == beta, series_style(index, markers=True)
        variance, name = table["prior_variance"][rows], format_number(beta)
        label = "β = √3 − 1" if abs(beta - NO_RENT) < 1e-9 else f"β = {name}"
        ax.plot(variance, table["paper"][rows], **series_style(index))
        ax.plot(variance, table["ours"][rows], **style)[0].set_linestyle("none")
        ax.plot([], [], label=label, **style)
    ax.set(xlabel="prior variance $σ_0^2$", ylabel="information rent")
    ax.legend(title="lines: paper; marks: solver", title_fontsize="small", alignment="left")
    return ax


def _draw_exploration(ax: Axes, data: Experiments) -> None:
    table, best, paper = data.exploration, data.evidence.explore, data.paper
    lengths, least = np.geomspace(1, paper.horizon, 300), table["ours"][table["explore"] == best][0]
    printed = paper.etc_regret(lengths) * table["ours"].any()
    ax.plot(lengths, printed, label="equation 10, before minimising", **series_style(0))
    marks: dict[str, Any] = {"linestyle": "none", "color": "0.1"}
    ax.plot(table["explore"], table["ours"], marker="o", ms=4, mfc="w", label="solver", **marks)
    if least > 0:
        label = f"optimum: H = {best:,}, regret {format_number(least)}"
        ax.plot(best, least, marker="*", ms=13, label=label, **marks)
        ax.axvline(best, linestyle=":", **_GUIDE)
        ax.set_ylim(bottom=0)
    ax.set(xscale="log", xlabel="exploration length $H$ (rounds)")
    ax.set_ylabel(f"regret over T = {paper.horizon:,} rounds")
    ax.legend(loc="upper center")


def draw_growth(ax: Axes, data: Experiments) -> Axes:
    growth = data.growth
    series = {
        "etc, patient agent": growth.gamed,
        "etc, myopic agent": growth.etc,
        "bayes, myopic agent": growth.bayes,
    }
    for index, (name, regret) in enumerate(series.items()):
        label = f"{name}: $T^{{{growth.exponent(regret):.2f}}}$" if regret.any() else name
        if regret is growth.bayes and regret.any():
            rate = np.polyfit(np.log(FITTED), regret[-len(FITTED) :], 1)[0]
            label = f"{name}: {format_number(rate, 3)} ln $T$ + constant"
        ax.plot(growth.horizons, regret, label=label, **series_style(index, markers=True))
    if growth.etc.any():
        ax.axvspan(FITTED[0], FITTED[-1], color="0.5", alpha=0.12, lw=0, label="range of the fits")
        ax.set_yscale("log", nonpositive="mask")
    else:
        ax.set_title("No regret can be measured at this β")
    ax.set(xscale="log", xlabel="horizon $T$ (rounds)", ylabel="regret")
    ax.legend(loc="upper left")
    return ax


def _draw_estimate(figure: matplotlib.figure.Figure, data: Experiments) -> None:
    table, axes = data.estimate, panels(figure, 2, sharey=True)
    titles = {"etc": "Explore, then commit", "bayes": "Update after every round"}
    for ax, (rule, title) in zip(axes, titles.items(), strict=True):
        for index, strategy in enumerate(dict.fromkeys(table["strategy"])):
            rows = (table["rule"] == rule) & (table["strategy"] == strategy)
            rounds, mean, low, high = (table[n][rows] for n in ("round", "mean", "q05", "q95"))
            colour = series_style(index)["color"]
            ax.fill_between(rounds, low, high, color=colour, alpha=0.16, linewidth=0)
            ax.plot(rounds, mean, label=strategy, **series_style(index, markers=len(rounds) < 10))
        ax.axhline(
            data.evidence.example_type, label="true type θ", linestyle=":", color="0.1", lw=1
        )
        ax.set(title=title, xlabel="round", xscale="log")
    axes[0].set_ylabel("published estimate of θ")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)


def _draw_gain(figure: matplotlib.figure.Figure, data: Experiments) -> None:
    table, axes = data.gain, panels(figure, 2, sharey=True)
    betas, thetas = np.unique(table["beta"]), np.unique(table["theta"])
    titles = {
        "mimicking": "Gain per round: mimicking, T → ∞",
        "best_response": f"Gain per round: best response, T = {data.horizon:,}",
    }
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        if table[column].any():
            _contours(ax, betas, thetas, table[column].reshape(len(betas), -1).T)
        else:
            ax.text(0.6, 0.5, "no gain anywhere", ha="center", transform=ax.transAxes)
            ax.set_xlim(betas[0], betas[-1])
        ax.axvline(NO_RENT, color="k", linewidth=1.4, linestyle="--")
        top = ax.secondary_xaxis("top")
        top.set_xticks([NO_RENT], ["β = √3 − 1"])
        ax.set(title=title, xlabel="weight β on the agent's effort")
        ax.grid(False)
    axes[0].set_ylabel("type θ")


def _contours(ax: Axes, betas: Array, thetas: Array, gain: Array) -> None:
    """Labelled contours at 1, 3, 10, ... on each side of zero. Darker is a larger gain."""
    largest = abs(gain).max()
    ladder = np.outer(10.0 ** (np.floor(np.log10(largest)) + np.arange(-2, 1)), [1, 3]).ravel()
    sizes = ladder[ladder < largest][-4:]
    greys = [str(level) for level in np.linspace(0.96, 0.6, len(sizes))]
    ax.contourf(betas, thetas, gain, [*sizes, 2 * largest], colors=greys)
    if gain.min() < -1e-9 * largest:
        losses = ax.contourf(betas, thetas, gain, [-2 * largest, 0], colors="none", hatches=["//"])
        losses.set(edgecolor="0.75", linewidth=0)
    levels = [x for x in (*-sizes[::-2], *sizes) if gain.min() < x < gain.max()]
    lines = ax.contour(betas, thetas, gain, levels, colors="0.15", linewidths=0.6, linestyles="-")
    # Labels go where the contours cross two upright lines, clear of the crowd around √3 − 1.
    places = [
        (betas[column], thetas[row : row + 2].mean())
        for column in np.searchsorted(betas, _LABELLED_BETAS)
        for level in levels
        for row in np.flatnonzero(np.diff(gain[:, column] > level))
    ]
    if places:
        ax.clabel(
            lines, fmt=lambda x: format_number(x).replace("-", "−"), fontsize=7, manual=places
        )
