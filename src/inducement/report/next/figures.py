"""The figures of `next`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from inducement.announcing.data import ContractBatch, NextData
from inducement.report.content import Figure
from inducement.report.next.columns import case_words
from inducement.report.style import panels, plain, series_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWN, _MOST_NAMED, _MOST_PANELS = 400, 25, 4


def next_figures(data: NextData) -> list[Figure]:
    figures, types = [], range(min(len(data.case.game.names.types), _MOST_PANELS))
    has_sd = any(each.contracts.sd is not None for each in data.arms)
    if types:
        figures.append(
            Figure(
                "estimates",
                "Each agent's published estimate, from lowest to highest."
                + " Bars reach two sds either way." * has_sd,
                lambda figure: [
                    draw_estimates(ax, data, i)
                    for i, ax in enumerate(panels(figure, len(types), 2))
                ],
                (6.4, 4.0 if len(types) < 3 else 6.4),
            )
        )
    if batches := [each for each in data.batches if each.contracts.curves][:_MOST_PANELS]:
        figures.append(
            Figure(
                "pay-curves",
                "Pay, for the agents whose first threshold is lowest, in the middle and highest. "
                "Any other signal, or open Gaussian condition, is at a usual value.",
                lambda figure: [
                    draw_pay(ax, data, batch)
                    for ax, batch in zip(panels(figure, len(batches), 2), batches, strict=True)
                ],
                (6.4, 4.0 if len(batches) < 3 else 6.4),
            )
        )
    return figures


def draw_estimates(ax: Axes, data: NextData, index: int) -> Axes:
    """Each agent's estimate of one type, in order."""
    contracts = [each.contracts for each in data.arms]
    estimates = np.concatenate([each.contract.estimate[:, index] for each in contracts])
    sds = [np.full(len(x), np.nan) if x.sd is None else x.sd[:, index] for x in contracts]
    order = np.argsort(estimates)
    ranks = np.linspace(0, len(order) - 1, min(len(order), _MOST_DRAWN)).round().astype(int)
    bars = 2 * np.concatenate(sds)[order[ranks]]
    ax.errorbar(
        ranks + 1,
        estimates[order[ranks]],
        None if np.isnan(bars).all() else bars,
        fmt="o",
        markersize=2.5,
        color=series_style(0)["color"],
        ecolor="0.75",
        elinewidth=0.8,
    )
    if len(order) <= _MOST_NAMED:
        agents = data.records.log.agent_ids[np.concatenate([x.served for x in data.arms])[order]]
        ax.set_xticks(ranks + 1, [plain(agent[:16]) for agent in agents], rotation=90)
    ax.set_xlabel("Agents, in order of their estimates")
    ax.set_ylabel(plain(f"Estimate of {data.case.game.names.types[index]}"))
    return ax


def draw_pay(ax: Axes, data: NextData, batch: ContractBatch) -> Axes:
    """Three agents' pay along the first signal that has thresholds."""
    curves = batch.contracts.curves[0]
    firsts = curves.corners.level[0]
    order = np.argsort(firsts)[: np.isfinite(firsts).sum()]
    chosen = order[np.unique([0, len(order) // 2, len(order) - 1])]
    levels, spread = curves.corners.level[:, chosen], batch.contracts.spreads[curves.signal]
    low, high = np.nanmin(levels), np.nanmax(levels)
    margin = max(2 * spread, (high - low) / 8)
    along = np.linspace(low - margin, high + margin, 2000)
    pay = batch.contracts.take(chosen).pay_along(curves, along[:, None])
    for i, agent in enumerate(data.records.log.agent_ids[batch.served[chosen]]):
        ax.plot(along, pay[:, i % pay.shape[1]], label=plain(agent[:24]), **series_style(i))
    ax.set_xlabel(plain(curves.signal))
    ax.set_ylabel(plain(f"{curves.action} {case_words(curves.when)}".strip()))
    ax.set_title(plain(batch.rule * (len(data.arms) > 1)))
    ax.legend()
    return ax
