"""A sweep in words and short tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from inducement.cases.no_end import NO_LIMIT
from inducement.cases.ranking import FEW_QUIT
from inducement.cases.rows import (
    QUIT_SHARE,
    ROUNDS_WORKED,
    SAMPLED_METHODS,
    SHARE_OF,
    is_negligible,
)
from inducement.files.renamed_kind import names_old_kind
from inducement.report.content import Estimate, Report, Table
from inducement.report.numbers import format_number
from inducement.report.sweep.opening import sweep_opening
from inducement.report.voice import Voice
from inducement.report.wording import counted, how_leaving_counts, listed, percent
from inducement.solvers.traces import LIKELY
from inducement.sweeping.data import SweepData
from inducement.sweeping.grid import Axis, SweepGrid
from inducement.sweeping.summary import Summary
from inducement.sweeping.values import label

_MOST_LISTED_ROWS = 32
KEEPING = f"chosen from those that lose at most {percent(FEW_QUIT)} of agents, wherever any does"


def sweep_report(sweep: SweepData) -> Report:
    summary = sweep.summary
    tables = []
    if summary.failed < summary.points:
        tables.append(_rows(sweep) if sweep.row_count <= _MOST_LISTED_ROWS else _ranges(sweep))
    if summary.reasons:
        places = [_point(sweep.grid, point) for point in summary.reasons.values()]
        columns = {"First at": places, "Reason": list(summary.reasons)}
        tables.append(Table("Why points failed", columns, "The full table has every reason."))
    notes = list(sweep.notes)
    if summary.is_sampled:
        notes.append(
            f"Some rows are {listed(sorted(summary.methods & SAMPLED_METHODS))}, with "
            f"{counted(sweep.manifest['runs'], 'run')} and one seed for all points. Their standard "
            "errors are in the full table."
        )
    if "grid" in summary.methods:
        missed = f" At {counted(summary.coarse, 'point')} it did not reach the tolerance."
        notes.append(
            "Some rows come from the grid solver, and have errors." + missed * bool(summary.coarse)
        )
    if "searched" in summary.methods:
        notes.append(
            "A search cannot show a rule to be safe. A searched gain is a lower bound, and better "
            "play could cost the principal more."
        )
    if sweep.manifest["meanings"] == 1 and QUIT_SHARE in sweep.shares:
        notes.append(
            "An earlier version ran this sweep, in which `quit_share` ignored the agent's "
            "discount. Run it in a new folder for today's meaning."
        )
    if names_old_kind(sweep.manifest):
        notes.append(
            "An earlier version began this sweep, when the kind `equilibrium` meant the rule that "
            "is now `wary`. All such rows are of `wary`. Run it in a new folder for the true "
            "equilibrium."
        )
    if saved := [rule["name"] for rule in sweep.manifest["rules"] if rule["kind"] == "saved"]:
        notes.append(
            f"A saved rule is not designed again at each point. Wherever the game differs from its "
            f"own, the rows of {listed(saved)} are of a rule designed for other numbers."
        )
    grid = " × ".join(map(_described, sweep.grid.axes))
    subtitle = f"{counted(summary.points, 'point')}: {grid}"
    title = f"Sweep of {Path(sweep.manifest['name']).name}"
    findings = [*_cheapest(sweep), *_findings(summary)]
    return Report(title, findings, tables, notes, subtitle, sweep_opening(sweep))


def leaving_sentence(sweep: SweepData) -> str:
    """A sentence to follow costs, or nothing if no agent can leave."""
    return how_leaving_counts(sweep.prices_leaving) if QUIT_SHARE in sweep.shares else ""


def value_text(value: Any) -> str:
    """One value of an axis, for a sentence or a title."""
    return format_number(value) if isinstance(value, int | float) else label(value)


def _described(axis: Axis) -> str:
    values = axis.values
    if len(values) <= 4:
        return f"{axis.name} ({'; '.join(map(value_text, values.tolist()))})"
    ends = f"from {value_text(values.item(0))} to {value_text(values.item(-1))}"
    return f"{axis.name} ({len(values):,} values {ends})"


def _point(grid: SweepGrid, number: int) -> str:
    places = zip(grid.axes, np.unravel_index(number, grid.lengths), strict=True)
    return ", ".join(f"{axis.name} = {value_text(axis.values.item(i))}" for axis, i in places)


def _cheapest(sweep: SweepData) -> Iterator[str]:
    summary = sweep.summary
    audited, voice = summary.points - summary.failed, Voice(sweep.manifest["wording"])
    if len(summary.rules) == 1 or not audited:
        return
    standings = summary.cheapest.T, summary.has_ties.tolist(), summary.methods_by_strategy
    for strategy, wins, has_ties, methods in zip(summary.strategies, *standings, strict=True):
        if winners := [i for i in np.argsort(-wins, kind="stable") if wins[i]]:
            shares = [f"{summary.rules[i]} at {percent(wins[i] / audited)}" for i in winners]
            shares[0] += " of points"
            error = "the grid's error" if methods <= {"exact", "grid"} else "sampling error"
            tied = ", counting ties" + f" within {error}" * bool(methods - {"exact"})
            found = ", going by the play that a search found" * ("searched" in methods)
            ending = tied * has_ties + found
            yield f"Against {strategy}, the {voice.cheapest} rule is {listed(shares)}{ending}."
        if count := int(summary.passed_over[summary.strategies.index(strategy)]):
            yield (
                f"That is {KEEPING}. At {counted(count, 'point')}, another would do better if all "
                "stayed."
            )


def _findings(summary: Summary) -> Iterator[str]:
    claims = {
        "gains or costs are unbounded": summary.unbounded,
        "the agent's certainty equivalent is infinite": summary.too_risky,
        "no single equilibrium was found": summary.no_equilibrium,
        "several equilibria were found, of which the row shows one,": summary.several_equilibria,
        "some figure never settles, and is blank,": summary.unsettled,
    }
    for claim, by_rule in claims.items():
        for rule, counts in zip(summary.rules, by_rule, strict=True):
            pairs = zip(summary.strategies, counts.tolist(), strict=True)
            if places := [
                f"{counted(count, 'point')} for {name}" for name, count in pairs if count
            ]:
                yield f"Under {rule}, {claim} at {listed(places)}."
    for rule, count in zip(summary.rules, summary.left_out[:, 0].tolist(), strict=True):
        if count:
            yield f"At {counted(count, 'point')}, {rule} is {NO_LIMIT}"
    if summary.implausible:
        yield (
            f"At {counted(summary.implausible, 'point')}, some play has a chance of "
            f"{percent(LIKELY)} or more of leaving its plausible range. The column `implausible` "
            "says which."
        )
    if summary.failed:
        yield f"{summary.failed:,} of {counted(summary.points, 'point')} failed."


def _ranges(sweep: SweepData) -> Table:
    summary = sweep.summary
    columns = {name: np.asarray(cells).tolist() for name, cells in summary.columns().items()}
    voice = Voice(sweep.manifest["wording"])
    ends = [
        list(map(voice.principal.shown, columns[f"principal_cost_{x}"])) for x in ("min", "max")
    ]
    least, most = ends[::-1] if voice.principal.payoff else ends
    shown = {
        "Rule": columns["rule"],
        "Strategy": columns["strategy"],
        f"Principal's least {voice.principal.noun}": least,
        "Most": most,
        "Agent's most gain": columns["agent_gain_max"],
    }
    note = f"Figures are per round.{voice.unit_note}{leaving_sentence(sweep)}"
    if summary.is_sampled:
        note += " The extremes of sampled rows include their sampling error."
    if any(columns["unbounded_points"]):
        shown["Unbounded points"] = columns["unbounded_points"]
        note += " They leave out the points that are unbounded."
    return Table("Over the whole grid", shown, note)


def _rows(sweep: SweepData) -> Table:
    table = pa.concat_tables(sweep.pieces()).to_pydict()

    def cells(name: str) -> list[Any]:
        blank = [None] * sweep.row_count
        both = zip(
            *(table.get(f"{name}_{kind}", blank) for kind in ("stderr", "error")), strict=True
        )
        errors = [error if stderr is None else stderr for stderr, error in both]
        figures = zip(table["principal_cost"], table["agent_gain"], strict=True)
        errors = [
            None if method == "exact" and is_negligible(error or 0, filter(None, own)) else error
            for error, method, own in zip(errors, table["method"], figures, strict=True)
        ]
        bounds = [name == "agent_gain" and method == "searched" for method in table["method"]]
        return [
            None if value is None else Estimate(value, error, is_bound)
            for value, error, is_bound in zip(table[name], errors, bounds, strict=True)
        ]

    shown = {
        name: table[name] if axis.has_scale else list(map(value_text, table[name]))
        for axis, name in zip(sweep.grid.axes, sweep.columns, strict=False)
    }
    shown |= {"Rule": table["rule"], "Strategy": table["strategy"]}
    voice = Voice(sweep.manifest["wording"])
    shown[f"Principal's {voice.principal.noun}"] = list(
        map(voice.principal.shown, cells("principal_cost"))
    )
    shown["Agent's gain"] = cells("agent_gain")
    for name, column in sweep.shares.items():
        if name != ROUNDS_WORKED:
            header = "Quit %" if name == QUIT_SHARE else f"{name.removeprefix(SHARE_OF)} %"
            shown[header] = [None if x is None else round(100 * x) for x in table[column]]
    if set(table["status"]) != {"ok"}:
        shown["Status"] = table["status"]
    note = f"Figures are per round.{voice.unit_note}{leaving_sentence(sweep)}"
    return Table("At each point", shown, note, len(sweep.grid.axes) + 2)
