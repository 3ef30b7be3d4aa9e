"""Who picks what from a menu, as a table and a figure."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from inducement.auditing.choices import Choices, Takers
from inducement.auditing.data import AuditData
from inducement.files.tables import Columns
from inducement.report.audit.layout import legend_above, panel_size, titled_panels
from inducement.report.content import Figure, Table
from inducement.report.numbers import format_number
from inducement.report.style import plain, series_style
from inducement.report.voice import voice_of
from inducement.report.wording import listed

if TYPE_CHECKING:
    import matplotlib.figure

_NONE = "(stays out)"
_MOST_TYPES = 4
_MOST_MARKED = 30


def _lines(audit: AuditData) -> list[tuple[Choices, Takers]]:
    return [(each, takers) for each in audit.choices for takers in each.takers]


def choice_columns(audit: AuditData) -> Columns:
    """A line for each menu, strategy and offer."""
    lines = _lines(audit)
    columns: dict[str, list[object]] = {
        "rule": [each.row.rule for each, _ in lines],
        "strategy": [each.row.strategy for each, _ in lines],
        "offer": [takers.offer or _NONE for _, takers in lines],
        "share": [takers.share for _, takers in lines],
    }
    for i, name in enumerate(audit.case.game.names.types):
        columns[f"{name}_mean"] = [float(takers.mean_type[i]) for _, takers in lines]
    return columns


def choice_tables(audit: AuditData) -> Iterator[Table]:
    if not audit.choices:
        return
    given, lines = choice_columns(audit), _lines(audit)
    columns = {name: list(given[name]) for name in ("rule", "strategy", "offer")}
    columns["share %"] = [round(100 * takers.share) for _, takers in lines]
    along = audit.choices[0].along
    for each in along[:_MOST_TYPES]:
        means = given[f"{each.name}_mean"]
        columns[f"mean {each.name}"] = [None if math.isnan(x) else x for x in means]
    if len(along) == 1:
        columns[along[0].name] = [", ".join(_span(*x) for x in each.spans) for _, each in lines]
    is_exact = all(each.row.method == "exact" for each in audit.choices)
    yield Table(f"Who picks what at the start{'' if is_exact else ' (estimated)'}:", columns)


def refused_offers(audit: AuditData) -> Iterator[str]:
    groups = defaultdict(list)
    for row in audit.rows:
        if names := [name for name, offer in row.offers.items() if offer.is_too_risky]:
            groups[row.rule, listed(names)].append(row.strategy)
    for (rule, offers), who in groups.items():
        yield (
            f"Under {rule}, the risk of {offers} is too large for {listed(who)}: the certainty "
            "equivalent is infinite, so no such agent picks it."
        )


def _span(low: float, high: float) -> str:
    start, end = format_number(low, 3), format_number(high, 3)
    if math.isinf(low):
        return "any" if math.isinf(high) else f"below {end}"
    return f"above {start}" if math.isinf(high) else start if low == high else f"{start} to {end}"


def choice_figures(audit: AuditData) -> Iterator[Figure]:
    along = audit.choices[0].along if audit.choices else []
    is_payoff = voice_of(audit.case).agent.payoff is not None
    what, best = ("worth to", "highest") if is_payoff else ("burden on", "lowest")
    for i, each in enumerate(along[:_MOST_TYPES]):
        yield Figure(
            "choices" if len(along) == 1 else f"choices-{i + 1}",
            f"Each offer's {what} the agent, by {each.name} in the first round. An agent takes "
            f"the {best}, which is drawn thick."
            + " The other types are at their typical values for it."
            * (len(along) > 1),
            partial(_draw, audit=audit, index=i),
            panel_size(len(audit.choices)),
        )


def _draw(figure: matplotlib.figure.Figure, audit: AuditData, index: int) -> None:
    titles = [f"{each.row.rule}, {each.row.strategy}" for each in audit.choices]
    across, outside = audit.choices[0].along[index].name, audit.case.game.outside_cost
    voice = voice_of(audit.case)
    label = voice.axis(f"{voice.burden} per round")
    axes = titled_panels(figure, titles, across, label, shared=True)
    for ax, each in zip(axes.values(), audit.choices, strict=True):
        _, values, burdens, chosen = each.along[index]
        options = [(i, name, burdens[i]) for i, name in enumerate(each.row.offers)]
        options += [] if outside is None else [(-1, "outside", outside + 0 * values)]
        for number, name, burden in options:
            burden = voice.agent.shown(burden)
            style: dict = series_style(max(number, 0)) | ({"color": "0.5"} if number < 0 else {})
            style["linewidth"] = 1.0
            ax.plot(values, burden, label=plain(name), **style)
            style |= {
                "linestyle": "-",
                "linewidth": 3.5,
                "marker": "o" * (len(values) <= _MOST_MARKED),
            }
            ax.plot(values, np.where(chosen == number, burden, np.nan), **style)
    legend_above(figure)
