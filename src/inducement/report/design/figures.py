"""A design's figures."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from inducement.designing.data import DesignData
from inducement.designing.linear.explanation import by_round, response_to_past
from inducement.designing.linear.floor_programmes import TypeMenu
from inducement.model.names import Names
from inducement.report.content import Figure
from inducement.report.design import datasets, words
from inducement.report.design.tables import menu_title
from inducement.report.style import panels, plain, series_style
from inducement.report.voice import Voice, glossary_of, voice_of
from inducement.rules.tabulated import RuleTable

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes

_MOST_PAIRS = 4
_MOST_MARKED_ROUNDS = 30


def design_figures(design: DesignData) -> list[Figure]:
    names, lines = design.case.game.names, len(datasets.summary(design)["rule"])
    voice = voice_of(design.case)
    figures = [
        Figure(
            "costs",
            f"The {voice.principal.owned} per round under each rule. The diamond is the one "
            "recommended.",
            lambda figure: draw_costs(panels(figure, 1)[0], design),
            (6.4, 1.6 + 0.28 * lines),
        )
    ]
    if along := design.impacts[0].along[:_MOST_PAIRS] if design.impacts else []:
        caption = (
            "What an agent gains from the recommendation per round, by type in the first round. "
            "Below zero, the agent loses."
        )
        size = 6.4, 0.6 + 2.7 * -(-len(along) // 2)
        figures.append(Figure("impact", caption, partial(_draw_impact, design=design), size))
    if design.linear:
        pairs = list(np.ndindex(len(names.principal_actions), len(names.signals)))[:_MOST_PAIRS]
        figures.append(
            Figure(
                "response",
                "How the linear rule answers signals. Left: what one more unit of an earlier "
                "round's signal adds to the offset of a later round. Right: each round's slope.",
                partial(_draw_contract, table=design.linear.rule.table, pairs=pairs),
                (7.6, 0.6 + 2.7 * len(pairs)),
            )
        )
    if (menu := design.floors.menu) is not None and len(menu.types) > 1:
        caption = (
            f"{menu_title(design.floors)}: each type's mean actions, and the {voice.agent.owned}."
        )
        figures.append(
            Figure(
                "menu",
                caption,
                partial(_draw_menu, voice=voice, names=names, menu=menu),
                (7.6, 3.2),
            )
        )
    return figures


def draw_costs(ax: Axes, design: DesignData) -> Axes:
    rows, voice, reword = datasets.summary(design), voice_of(design.case), glossary_of(design.case)
    names = [design.designed.name, *rows["rule"][1 : len(rows["rule"]) - len(design.tuned)]]
    labels = [
        plain(name + "".join(f" ({reword(x)})" for x in remarks if x not in ("exact", "ok")))
        for name, *remarks in zip(
            [*names, *reword.each(map(words.tuned_name, design.tuned))],
            rows["method"],
            rows["status"],
            strict=True,
        )
    ]
    costs = voice.principal.shown(np.array(rows["principal_cost"], float))
    chosen = np.arange(len(costs)) == names.index(design.recommended.name)
    ax.plot(costs[~chosen], np.flatnonzero(~chosen), "o", color="0.35")
    ax.plot(costs[chosen], np.flatnonzero(chosen), "D", color=series_style(0)["color"])
    limit = "floor" if voice.principal.payoff is None else "ceiling"
    floors = {f"linear {limit}": design.linear_floor, limit: design.floor}
    for i, (label, floor) in enumerate(floors.items(), 1):
        if floor is not None:
            ax.axvline(
                voice.principal.shown(floor), label=label, **series_style(i) | {"linewidth": 1}
            )
            ax.legend()
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.set_xlabel(plain(voice.axis(f"{voice.principal.owned} per round")))
    return ax


def _draw_impact(figure: matplotlib.figure.Figure, design: DesignData) -> None:
    axes = panels(figure, len(design.impacts[0].along[:_MOST_PAIRS]), columns=2, sharey=True)
    for i, each in enumerate(design.impacts):
        for ax, along in zip(axes, each.along, strict=False):
            style = series_style(i, markers=along.is_listed)
            ax.plot(along.values, along.before - along.after, label=plain(each.strategy), **style)
            ax.axhline(0, color="0.4", linewidth=0.8)
            ax.set_xlabel(plain(along.name))
    axes[0].set_ylabel(plain(voice_of(design.case).axis("agent's gain per round")))
    axes[0].legend()


def draw_response(ax: Axes, table: RuleTable, action: int, signal: int) -> Axes:
    """For a few rounds, the weight that the offset puts on each earlier signal."""
    effects = []
    for i, shown in enumerate(datasets.shown_rounds(table)):
        t = table.history + shown - 1
        style = series_style(i, markers=table.horizon <= _MOST_MARKED_ROUNDS)
        effects.append(response_to_past(table, t)[:, action, signal])
        ax.plot(np.arange(t) + 1 - table.history, effects[-1], label=f"{shown:,}", **style)
    sizes = abs(np.concatenate(effects))
    # The first and last signals can outweigh the rest a hundredfold.
    if sizes.size and sizes.max() > 30 * np.median(sizes) > 1e-3 * sizes.max():
        ax.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(np.median(sizes))))
    names = table.names
    ax.axhline(0, color="0.4", linewidth=0.8)
    ax.set_title(
        plain(f"{names.principal_actions[action]}: weight on past {names.signals[signal]}")
    )
    ax.set_xlabel("round of the signal")
    ax.legend(title="offset in round", title_fontsize="small")
    return ax


def _draw_contract(
    figure: matplotlib.figure.Figure, table: RuleTable, pairs: list[tuple[int, ...]]
) -> None:
    axes, slopes = panels(figure, 2 * len(pairs), columns=2), by_round(table, "slope")
    for (action, signal), left, right in zip(pairs, axes[::2], axes[1::2], strict=True):
        draw_response(left, table, action, signal)
        style = series_style(0, markers=table.horizon <= _MOST_MARKED_ROUNDS)
        right.plot(
            np.arange(table.horizon) + 1, slopes[table.history :, 0, action, signal], **style
        )
        right.set_title(plain(f"slope on this round's {table.names.signals[signal]}"))
        right.set_xlabel("round")


def _draw_menu(
    figure: matplotlib.figure.Figure, voice: Voice, names: Names, menu: TypeMenu
) -> None:
    titles = [*names.principal_actions, *names.agent_actions, voice.agent.owned]
    values = np.column_stack([menu.means, voice.agent.shown(menu.costs[:, 1])])
    varying = np.flatnonzero(np.ptp(menu.types, axis=0) > 0)
    types = menu.types[:, varying[0]]
    is_line = len(np.unique(types)) == len(types)
    for i, ax in enumerate(panels(figure, len(titles))):
        ax.set_title(plain(titles[i]))
        ax.set_xlabel(plain(names.types[varying[0]]))
        if not is_line:
            figure.colorbar(ax.scatter(types, menu.types[:, varying[-1]], 9, values[:, i]), ax=ax)
            ax.set_ylabel(plain(names.types[varying[-1]]))
            continue
        ax.plot(types, values[:, i], **series_style(0))
        if i < menu.sds.shape[1]:
            low, high = values[:, i] - menu.sds[:, i], values[:, i] + menu.sds[:, i]
            ax.fill_between(types, low, high, alpha=0.15, linewidth=0, label="± 1 sd")
    if is_line and (menu.sds > 0.01 * np.ptp(menu.means, axis=0)).any():
        figure.axes[0].legend()
