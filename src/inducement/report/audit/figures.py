"""An audit's figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from inducement.auditing.data import AuditData
from inducement.auditing.endgame import EXTRA_ROUNDS, Continuing
from inducement.cases.rows import Row
from inducement.model.bounds import Bound
from inducement.model.game import Game
from inducement.report.audit.choices import choice_figures
from inducement.report.audit.datasets import variable_names
from inducement.report.audit.layout import legend_above, panel_size, titled_panels
from inducement.report.audit.target_figures import target_figures
from inducement.report.content import Figure
from inducement.report.style import legend_over_rows, panels, plain, series_style
from inducement.report.voice import voice_of

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes


_SEARCHED = " Some play is only the best that a search found, and better play may move it."
_MOST_VARIABLES = 4
"""Of each kind. The table of curves has them all."""
_MOST_MARKED_ROUNDS = 30
_MOST_DRAWN_ROUNDS = 2000


def audit_figures(audit: AuditData) -> list[Figure]:
    ending = audit.traced_ending
    rows, names, unending = audit.traced_rows, audit.case.game.names, ending.checked
    if not rows:
        return []
    figures = [
        Figure(
            "costs",
            f"The {voice_of(audit.case).principal.owned} per round under each rule, against each "
            "kind of agent." + _SEARCHED * any(row.method == "searched" for row in rows),
            lambda figure: draw_costs(panels(figure, 1)[0], audit),
            (6.4, 2.0 + 0.4 * len(audit.rules)),
        ),
        Figure(
            "regret",
            "Regret so far: what the principal has lost by not knowing the type.",
            partial(_draw_regret, audit=audit),
            panel_size(len(audit.case.strategies)),
        ),
    ]
    if not any(audit.rules[row.rule].announces for row in rows):
        del figures[1]
    figures[1:1] = [*choice_figures(audit), *target_figures(audit)]
    kinds = {
        "action": ("The agent's {}", names.agent_actions, ""),
        "contract": ("The principal's {}", names.principal_actions, ""),
        "estimate": ("The published estimate of {}", names.types, "_estimate"),
    }
    thin_lines = (
        f" Thin lines show play if the agent expected {EXTRA_ROUNDS} more rounds; where they "
        "part from the thick ones, the game's ending is the cause."
        + " Play with no thin line was not checked."
        * bool(ending.unchecked)
    )
    among = " It is among the agents who work that round." * audit.case.game.prices_leaving
    among += " Where agents choose at the start, it is simulated." * any(x.offers for x in rows)
    for stem, (phrase, variables, suffix) in kinds.items():
        for number, name in enumerate(variables[:_MOST_VARIABLES], 1):
            index = variable_names(audit.case.game).index(name + suffix)
            figures.append(
                Figure(
                    stem if len(variables) == 1 else f"{stem}-{number}",
                    f"{phrase.format(name)} in each round: its mean, with a band of one standard "
                    f"deviation.{thin_lines if unending else ''}{among}",
                    partial(_draw_variable, audit=audit, index=index, unending=unending),
                    panel_size(len(audit.rules)),
                )
            )
    return figures


def draw_costs(ax: Axes, audit: AuditData) -> Axes:
    """A line for each rule, with a mark for each strategy."""
    rules, strategies = list(audit.rules), list(audit.case.strategies)
    voice = voice_of(audit.case)
    bars = ["2 standard errors"] * audit.is_sampled + ["the grid's error"] * audit.uses_grid
    for i, strategy in enumerate(strategies):
        rows = [row for row in audit.rows if row.strategy == strategy]
        shift = 0.5 * (i - (len(strategies) - 1) / 2) / len(strategies)
        heights = [rules.index(row.rule) + shift for row in rows]
        style: dict = series_style(i, markers=True) | {"linestyle": "none", "markersize": 6}
        ax.errorbar(
            [voice.principal.shown(row.values.get("principal_cost", np.nan)) for row in rows],
            heights,
            xerr=[2 * row.stderr("principal_cost") or np.nan for row in rows] if bars else None,
            label=plain(strategy),
            **style,
        )
        for row, height in zip(rows, heights, strict=True):
            if not row.is_ranked:
                text, place = f"{plain(strategy)}: {row.status}", ax.get_yaxis_transform()
                ax.text(0.5, height, text, transform=place, ha="center", va="center", size="small")
    if np.isfinite(audit.known_type_cost):
        ax.axvline(
            voice.principal.shown(audit.known_type_cost),
            color="0.4",
            linewidth=0.8,
            label="type known",
        )
    ax.set_yticks(range(len(rules)), [plain(rule) for rule in rules])
    label = voice.axis(f"{voice.principal.owned} per round")
    ax.set_xlabel(plain(label + f" (± {' or '.join(bars)})" * bool(bars)))
    legend_over_rows(ax, len(rules))
    return ax


def _by_round(
    figure: matplotlib.figure.Figure, titles: Sequence[str], label: str, shared: bool
) -> dict[str, Axes]:
    from matplotlib.ticker import MaxNLocator

    axes = titled_panels(figure, titles, "round", label, shared)
    for ax in axes.values():
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    return axes


def _style(row: Row, index: int) -> dict:
    return series_style(
        index, markers=bool(row.trace and len(row.trace.rounds) <= _MOST_MARKED_ROUNDS)
    )


def _draw_regret(figure: matplotlib.figure.Figure, audit: AuditData) -> None:
    label = voice_of(audit.case).axis("regret so far")
    axes, rules = (
        _by_round(figure, list(audit.case.strategies), label, False),
        list(audit.rules),
    )
    for row in audit.traced_rows:
        assert row.trace
        style = _style(row, rules.index(row.rule))
        rounds, _, regret = row.trace.thinned(_MOST_DRAWN_ROUNDS)
        axes[row.strategy].plot(rounds, regret, label=plain(row.rule), **style)
    legend_above(figure)


def _ends(game: Game, index: int) -> tuple[float, float]:
    """The range of a variable, which its band must not leave."""
    bounds = dict(zip(game.names.agent_actions, game.bounds, strict=False))
    low, high = bounds.get(variable_names(game)[index], Bound()).ends
    return -np.inf if low is None else low, np.inf if high is None else high


def _draw_variable(
    figure: matplotlib.figure.Figure,
    audit: AuditData,
    index: int,
    unending: Mapping[tuple[str, str], Continuing],
) -> None:
    axes = _by_round(figure, list(audit.rules), variable_names(audit.case.game)[index], True)
    strategies, ends = list(audit.case.strategies), _ends(audit.case.game, index)
    for row in audit.traced_rows:
        assert row.trace
        ax, style = axes[row.rule], _style(row, strategies.index(row.strategy))
        rounds, curves, _ = row.trace.thinned(_MOST_DRAWN_ROUNDS)
        mean, sd = curves.mean[:, index], curves.variance[:, index] ** 0.5
        ax.plot(rounds, mean, label=plain(row.strategy), **style)
        ax.fill_between(
            rounds,
            *np.clip([mean - sd, mean + sd], *ends),
            color=style["color"],
            alpha=0.08,
            linewidth=0,
        )
        other = unending.get((row.rule, row.strategy))
        if other and other.trace:
            label = plain(f"{row.strategy}, no end in sight")
            unended = other.trace.curves.mean[:, index]
            ax.plot(rounds, unended, color=style["color"], linewidth=0.7, label=label)
    legend_above(figure)
