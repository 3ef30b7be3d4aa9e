"""A design's tables, for people."""

import math
from collections.abc import Iterator

import numpy as np

from inducement.designing.candidates import Candidate
from inducement.designing.conflicts import unmet
from inducement.designing.data import DesignData
from inducement.designing.impact import SHOWN
from inducement.designing.linear.explanation import by_round, fixed_offsets, response_to_past
from inducement.designing.linear.floors import Floors
from inducement.designing.menus.run import MenuDesign
from inducement.report.audit.leaving import leaving_note, presence_columns
from inducement.report.audit.tables import figure_columns
from inducement.report.content import Estimate, Table
from inducement.report.design import datasets, words
from inducement.report.design.advice import broken
from inducement.report.numbers import format_number
from inducement.report.voice import voice_of
from inducement.report.wording import listed

_MENU_ROWS = 7
_MOST_TYPES = 2
_MOST_ROUNDS = 12


def design_tables(design: DesignData) -> list[Table]:
    makers = (
        _offers,
        _linear_terms,
        _example,
        _impact,
        _stresses,
        _by_strategy,
        _tuned,
        _floor_menu,
    )
    return [_side_by_side(design), *(table for make in makers for table in make(design))]


def _side_by_side(design: DesignData) -> Table:
    game, every = design.case.game, [*design.rivals, *design.candidates.values()]

    def cost(each: Candidate) -> object:
        error = each.score.stderr or each.score.error or None
        return Estimate(each.score.principal_cost, error) if each.score.is_bounded else None

    def verdict(each: Candidate) -> str:
        if each is design.recommended:
            return "recommended"
        return (
            listed(map(broken, unmet(each.score)) if unmet(each.score) else [""])
            if each.score.is_bounded
            else "unbounded"
        )

    today, voice = design.today.score.principal_cost, voice_of(design.case)
    savings = [today - each.score.principal_cost for each in every]
    columns: dict[str, list[object]] = {
        "rule": [each.name for each in every],
        **voice.column("principal_cost", map(cost, every)),
        voice.saving: [each if math.isfinite(each) else None for each in savings],
        **voice.column(
            "agent_cost", (x.score.agent_cost if x.score.is_bounded else None for x in every)
        ),
    }
    if game.outside_cost is not None:
        shares = [each.score.quit_share for each in every]
        columns["quit %"] = [None if each is None else round(100 * each) for each in shares]
    if any(each.score.method != "exact" for each in every):
        columns["method"] = [each.score.method for each in every]
    columns["verdict"] = list(map(verdict, every))
    note = f"The {voice.saving} is over {design.today.name}.{leaving_note(game)}"
    return Table("Today's rules, and what could replace them", columns, note, phrases=["verdict"])


def _offers(design: DesignData) -> Iterator[Table]:
    if "menu" in design.candidates:
        shown = {key.replace("share ", "% of "): x for key, x in datasets.offers(design).items()}
        for key in (each for each in shown if each.startswith("% of ")):
            shown[key] = [round(100 * share) for share in shown[key]]
        note = (
            "Means are over each offer's takers and the rounds. A past signal is every earlier "
            "one. A large figure for the last round settles any miss of the mean signal."
        )
        yield Table("The menu's offers", shown, note * isinstance(design.offers, MenuDesign))


def _linear_terms(design: DesignData) -> Iterator[Table]:
    if design.linear is None or design.recommended.kind != "linear":
        return
    table, names = design.linear.rule.table, design.case.game.names
    if len(names.principal_actions + names.signals) > 2 or len(table.mode_transition) > 1:
        return
    every = table.horizon <= _MOST_ROUNDS
    rounds = list(range(1, table.horizon + 1)) if every else datasets.shown_rounds(table)
    times, (signal,) = [table.history + each - 1 for each in rounds], names.signals
    past = [response_to_past(table, t)[:, 0, 0] for t in times]
    slopes = by_round(table, "slope")[times, 0, 0, 0]
    weights = np.array([slopes, [x[-1:].sum() for x in past], [x[:-1].sum() for x in past]])
    # A weight that is a speck beside the others would be written with an exponent.
    weights = weights.round(3 - int(np.floor(np.log10(abs(weights).max() or 1))))
    columns: dict[str, list] = {
        "round": rounds,
        "fixed part": fixed_offsets(table)[times, 0].tolist(),
        f"per unit of {signal}": weights[0].tolist(),
        "of last round's": weights[1].tolist(),
        "of all before, together": weights[2].tolist(),
    }
    note = f"{names.principal_actions[0]} is the sum. response.csv splits the last column by round."
    yield Table("The linear rule's terms", columns, note, naming_columns=1)


def _example(design: DesignData) -> Iterator[Table]:
    if (example := design.example) is None:
        return
    columns: dict[str, list] = {example.signal: example.levels}
    columns |= {f"{example.action} today": example.before} if example.before else {}
    columns |= {f"under {name}": pay for name, pay in example.after.items()}
    types = design.case.game.names.types
    held = [
        f"{'the estimate of ' * (name in types)}{name} is {format_number(value)}"
        for name, value in example.held.items()
    ]
    where = f"where {listed(held)}" if held else "in a typical round"
    if example.before is None:
        where = f"in round {example.round:,}, after an average record"
    yield Table(f"A worked example: {example.action}, {where}", columns, naming_columns=1)


def _impact(design: DesignData) -> Iterator[Table]:
    lines = [
        (each.strategy, along, i)
        for each in design.impacts
        for along in each.along[:_MOST_TYPES]
        for i in (range(len(along.values)) if along.is_listed else SHOWN)
    ]
    if lines:
        voice = voice_of(design.case)
        columns: dict[str, list[object]] = {
            "strategy": [strategy for strategy, _, _ in lines],
            "type": [f"{x.name} = {format_number(x.values[i], 3)}" for _, x, i in lines],
            f"{voice.burden} today": [voice.agent.shown(x.before[i]) for _, x, i in lines],
            "recommended": [voice.agent.shown(x.after[i]) for _, x, i in lines],
            "agent gains": [x.before[i] - x.after[i] for _, x, i in lines],
        }
        note = f"The {voice.burden} is the {voice.agent.noun} per round as the agent weighs it."
        if not all(along.is_listed for _, along, _ in lines):
            note += " Types are at their 10th, 50th and 90th percentiles."
        yield Table("Who gains and who loses", columns, note)


def _stresses(design: DesignData) -> Iterator[Table]:
    if not (stresses := design.stresses):
        return
    ends = [[each.ends[side] for each in stresses] for side in (0, 1)]
    columns: dict[str, list[object]] = {
        "number": [each.name for each in stresses],
        "moved": [" to ".join(format_number(x.value) for x in each.ends) for each in stresses],
        f"{voice_of(design.case).saving} if low": [
            None if math.isnan(x.saving) else x.saving for x in ends[0]
        ],
        "if high": [None if math.isnan(x.saving) else x.saving for x in ends[1]],
    }
    if design.case.game.outside_cost is not None:
        shares = [[x.quit_share or 0.0 for x in each.ends] for each in stresses]
        columns["quit % at worst"] = [round(100 * max(each)) for each in shares]
    note = (
        "" if design.recommended.score.method == "exact" else "These come from quick, rough audits."
    )
    if design.recommended.kind == "linear" or isinstance(design.offers, MenuDesign):
        note += " Today's rule adapts to each new number, and a linear rule's terms do not."
    yield Table("If the scenario's numbers are wrong", columns, note.strip(), phrases=["number"])


def _by_strategy(design: DesignData) -> Iterator[Table]:
    game = design.case.game
    is_as_today = design.designed.kind == "plan" and design.plan and not design.plan.changes
    for chosen in dict.fromkeys([design.recommended, *[design.designed] * (not is_as_today)]):
        rows = chosen.in_full.rows
        columns: dict[str, list[object]] = {"strategy": [row.strategy for row in rows]}
        shown = ("principal_cost", "agent_cost", "agent_gain", *game.names.outcomes)
        columns |= figure_columns(voice_of(design.case), rows, shown)
        name = chosen.name if chosen.kind == "today" else f"The {chosen.name}"
        yield Table(f"{name}, against each kind of agent", columns | presence_columns(game, rows))


def _tuned(design: DesignData) -> Iterator[Table]:
    records = {words.tuned_name(x): datasets.tuned_record(design, x) for x in design.tuned}
    if records:
        columns: dict[str, list[object]] = {"estimate": list(records)}
        for measure in ("principal_cost", "agent_cost"):
            columns |= voice_of(design.case).column(measure, (x[measure] for x in records.values()))
        if any(each["status"] != "ok" for each in records.values()):
            columns["status"] = [each["status"] for each in records.values()]
        note = "Each is the best found by varying one setting freely, under today's contract."
        yield Table("Simple rules, tuned", columns, note, phrases=["estimate", "status"])


def menu_title(floors: Floors) -> str:
    return (
        "The menu that attains the floor" if floors.any_rule else "The best menu on a coarse grid"
    )


def _floor_menu(design: DesignData) -> Iterator[Table]:
    if (menu := design.floors.menu) is not None:
        kept = np.unique(np.linspace(0, len(menu.types) - 1, _MENU_ROWS).round().astype(int))
        columns = datasets.menu(design.case.game, menu).items()
        shown = {name: cells[kept].tolist() for name, cells in columns if not name.endswith("_sd")}
        for measure in ("principal_cost", "agent_cost"):
            shown |= voice_of(design.case).column(measure, shown.pop(measure))
        note = "Each type's average play, for a few types. menu.csv has them all."
        yield Table(menu_title(design.floors), shown, note)
