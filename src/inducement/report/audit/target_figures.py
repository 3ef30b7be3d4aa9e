"""Figures for a contract that jumps or bends: its pay curve, and play near its target."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from inducement.auditing.data import AuditData
from inducement.auditing.near_target import NearTarget
from inducement.files.tables import Columns
from inducement.report.audit.layout import legend_above, panel_size, titled_panels
from inducement.report.content import Figure
from inducement.report.numbers import format_number
from inducement.report.style import panels, plain, series_style
from inducement.report.wording import listed, percent

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes

_MOST_ACTIONS = 4


def target_figures(audit: AuditData) -> list[Figure]:
    if (near := audit.near_target) is None:
        return []
    names, size = audit.case.game.names, panel_size(len(_rules(near)))
    sampled = f" From {near.runs:,} simulated runs, in the rounds where the target changes pay."
    held = [
        f"{'the estimate of ' * (name in names.types)}{name} at {format_number(value)}"
        for name, value in near.curve.held.items()
    ]
    caption = (
        f"What the contract pays, in a typical round{' with ' + listed(held) if held else ''}."
    )
    figures = [Figure("pay-curve", caption, lambda figure: draw_pay(panels(figure, 1)[0], near))]
    for i, action in enumerate(names.agent_actions[:_MOST_ACTIONS]):
        figures.append(
            Figure(
                "by-distance" if len(names.agent_actions) == 1 else f"by-distance-{i + 1}",
                f"The agent's {action}, by how far from the target {near.signal} would be with no "
                f"action: its median, with a band between the quartiles.{sampled}"
                + _giving_up(near, action)
                * (i == near.main_action),
                partial(_draw_actions, audit=audit, near=near, index=i),
                size,
            )
        )
    caption = (
        f"The spread of {near.signal} around the target. Grey is where the first strategy's rounds "
        f"would have fallen with no action.{sampled}"
    )
    return [*figures, Figure("bunching", caption, partial(_draw_spread, audit, near), size)]


def _rules(near: NearTarget | None) -> list[str]:
    """A menu has no one target, and so no panel."""
    return list(dict.fromkeys(play.rule for play in (near.plays if near else ())))


def target_tables(audit: AuditData) -> dict[str, Columns]:
    """The numbers behind the figures."""
    if (near := audit.near_target) is None:
        return {}
    plays, count = near.plays, len(near.edges) - 1
    columns = {
        "rule": [play.rule for play in plays for _ in range(count)],
        "strategy": [play.strategy for play in plays for _ in range(count)],
        "gap_from": np.tile(near.edges[:-1], len(plays)),
        "gap_to": np.tile(near.edges[1:], len(plays)),
        "density": np.concatenate([play.density for play in plays]),
        "density_if_idle": np.concatenate([play.idle_density for play in plays]),
    }
    for i, action in enumerate(audit.case.game.names.agent_actions):
        for j, quartile in enumerate(("q25", "q50", "q75")):
            columns[f"{action}_{quartile}"] = np.concatenate([p.actions[i, j] for p in plays])
    curve = {near.signal: near.curve.levels, near.action: near.curve.pay}
    return {"pay-curve": curve, "near-target": columns}


def _giving_up(near: NearTarget, action: str) -> str:
    shares = [
        f"{percent(play.share_given_up)} for {play.strategy} under {play.rule}"
        for play in near.plays
        if play.gives_up_at is not None
    ]
    if not shares:
        return ""
    return (
        f" Beyond ▼ the agent gives up, and the median {action} is next to nothing. The share of "
        f"these rounds that start there is {listed(shares)}."
    )


def draw_pay(ax: Axes, near: NearTarget) -> Axes:
    curve = near.curve
    ax.plot(curve.levels, curve.pay, **series_style(0))
    ax.axvline(curve.target, color="0.3", linewidth=0.8, label="target")
    for i, level in enumerate(curve.other_thresholds):
        label = None if i else "other threshold"
        ax.axvline(level, color="0.6", linewidth=0.8, linestyle=":", label=label)
    ax.set(xlabel=plain(near.signal), ylabel=plain(near.action))
    ax.legend()
    return ax


def _gap_panels(
    figure: matplotlib.figure.Figure, audit: AuditData, near: NearTarget, across: str, up: str
) -> dict[str, Axes]:
    axes = titled_panels(figure, _rules(audit.near_target), across, up, shared=True)
    for ax in axes.values():
        ax.axvline(0, color="0.3", linewidth=0.8)
        for level in near.curve.other_thresholds:
            ax.axvline(level - near.curve.target, color="0.6", linewidth=0.8, linestyle=":")
        ax.set_xlim(*near.edges[[0, -1]])
    return axes


def _draw_actions(
    figure: matplotlib.figure.Figure, audit: AuditData, near: NearTarget, index: int
) -> None:
    action = audit.case.game.names.agent_actions[index]
    axes = _gap_panels(figure, audit, near, f"{near.signal} with no action, less target", action)
    middles, strategies = (near.edges[1:] + near.edges[:-1]) / 2, list(audit.case.strategies)
    for play in near.plays:
        ax, style = axes[play.rule], series_style(strategies.index(play.strategy))
        low, median, high = play.actions[index]
        ax.plot(middles, median, label=plain(play.strategy), **style)
        ax.fill_between(middles, low, high, color=style["color"], alpha=0.12, linewidth=0)
        if play.gives_up_at is not None and index == near.main_action:
            place = ax.get_xaxis_transform()
            label = plain(f"{play.strategy} gives up")
            ax.plot(play.gives_up_at, 0.97, "v", color=style["color"], transform=place, label=label)
    legend_above(figure)


def _draw_spread(audit: AuditData, near: NearTarget, figure: matplotlib.figure.Figure) -> None:
    axes = _gap_panels(figure, audit, near, f"{near.signal} less target", "density")
    strategies, shaded = list(audit.case.strategies), set()
    for play in near.plays:
        ax, style = axes[play.rule], series_style(strategies.index(play.strategy))
        if play.rule not in shaded:
            shaded.add(play.rule)
            ax.stairs(play.idle_density, near.edges, fill=True, color="0.88", label="no action")
        ax.stairs(play.density, near.edges, label=plain(play.strategy), **style)
    legend_above(figure)
