"""The paper's game with commitment, with a menu and without commitment, side by side."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from inducement.paper.commitment import (
    ETC,
    FIXED,
    LINEAR,
    LINEAR_FLOOR,
    MENU,
    MENU_FLOOR,
    NO_COMMITMENT,
    Arrangement,
)
from inducement.paper.data import PaperData
from inducement.report.content import Figure, Table
from inducement.report.numbers import format_number
from inducement.report.style import panels, series_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WORDS = {
    NO_COMMITMENT: ("none", "the equilibrium"),
    ETC: ("to one rule", "the paper's etc"),
    FIXED: ("to one rule", "the best fixed contract"),
    LINEAR: ("to one rule", "a designed linear rule"),
    LINEAR_FLOOR: ("to one rule", "any linear rule"),
    MENU: ("to a menu", "a designed menu"),
    MENU_FLOOR: ("to a menu", "any menu"),
}
_SAME = 2e-4
"""Costs that differ by less than this share are not told apart. The menus' floor is no finer."""


def commitment_records(data: PaperData) -> list[dict[str, Any]]:
    return [
        {"arrangement": each.name, "commitment": _WORDS[each.name][0], "is_floor": each.is_floor}
        | {key: value for key, value in each._asdict().items() if key != "name"}
        for each in data.arrangements
    ]


def commitment_table(data: PaperData) -> Table:
    rows = data.arrangements
    columns: dict[str, list[object]] = {
        "commitment": [_WORDS[each.name][0] for each in rows],
        "rule": [_WORDS[each.name][1] for each in rows],
        "principal cost": [each.principal_cost for each in rows],
        "agent cost": [each.agent_cost for each in rows],
        "figure": [_kind(each) for each in rows],
    }
    title = f"Against a patient agent, per round over {data.experiments.horizon:,} rounds"
    note = (
        "The equilibrium and etc keep the paper's slope, and the others choose their own. No rule "
        "of a floor's kind costs less, at any horizon."
    )
    if not any(each.name in (LINEAR, MENU) for each in rows):
        note += " With --with-designs, the table shows how near a design comes."
    return Table(title, columns, note)


def _kind(row: Arrangement) -> str:
    if row.principal_cost is None:
        return "none found" if row.name == NO_COMMITMENT else "unbounded"
    return "floor" if row.is_floor else "exact"


def commitment_finding(data: PaperData) -> str:
    return " ".join(_sentences({each.name: each for each in data.arrangements}))


def _sentences(rows: dict[str, Arrangement]) -> Iterator[str]:
    costs = {name: x.principal_cost for name, x in rows.items() if x.principal_cost is not None}
    shown = {name: format_number(cost, 5) for name, cost in costs.items()}
    yield "The paper ends by asking how to play against an agent who looks ahead."
    alone, count = costs.get(NO_COMMITMENT), rows[NO_COMMITMENT].equilibria_found or 0
    if alone is None:
        yield "Without commitment, no equilibrium was found."
    else:
        which = f", in the first of {count} equilibria that were found" * (count > 1)
        yield f"Without commitment, the principal pays {shown[NO_COMMITMENT]} a round{which}."
    for name in (ETC, FIXED, LINEAR, MENU):
        if name in costs:
            change = "" if alone is None else f"{_compared(costs[name], alone)}, "
            yield f"Committing to {_WORDS[name][1]} costs {change}{shown[name]}."
    floors = f"No linear rule can cost less than {shown[LINEAR_FLOOR]}"
    if _compared(costs[MENU_FLOOR], costs[LINEAR_FLOOR]) == "less":
        yield f"{floors}, and no menu less than {shown[MENU_FLOOR]}."
    else:
        yield f"{floors}, and the floor for a menu is about the same."


def _compared(cost: float, other: float) -> str:
    if abs(cost - other) <= _SAME * max(abs(cost), abs(other)):
        return "about the same"
    return "more" if cost > other else "less"


def commitment_figure(data: PaperData) -> Figure:
    caption = (
        f"The principal's cost per round against a patient agent, over "
        f"{data.experiments.horizon:,} rounds. Hatched bars are floors, which no rule of that kind "
        "can pass."
    )
    size = 6.4, 1.3 + 0.36 * len(data.arrangements)
    return Figure("commitment", caption, lambda x: _draw(panels(x, 1)[0], data.arrangements), size)


def _draw(ax: Axes, rows: list[Arrangement]) -> None:
    groups = list(dict.fromkeys(group for group, _ in _WORDS.values()))
    for place, row in enumerate(rows):
        colour = series_style(groups.index(_WORDS[row.name][0]))["color"]
        look: dict[str, Any] = {"facecolor": "w", "hatch": "///"} if row.is_floor else {}
        cost = row.principal_cost
        bars = ax.barh(place, cost or 0.0, 0.66, color=colour, edgecolor=colour, **look)
        label = _kind(row) if cost is None else "≥ " * row.is_floor + format_number(cost, 4)
        ax.bar_label(bars, [label], padding=3, fontsize="small")
    prefixes = {"none": "No commitment", "to one rule": "Commitment", "to a menu": "Menu"}
    labels = [f"{prefixes[_WORDS[x.name][0]]}: {_WORDS[x.name][1]}" for x in rows]
    ax.set_yticks(range(len(rows)), labels)
    ax.invert_yaxis()
    ax.margins(x=0.15)
    ax.set_xlabel("principal's cost per round")
    ax.grid(False, axis="y")
