"""A design in a few tables and plain sentences."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from inducement.designing.data import DesignData
from inducement.designing.linear.explanation import by_round, response_to_past
from inducement.designing.linear.floors import Floors, NoFloor
from inducement.designing.linear.tuning import Tuned, has_settings
from inducement.designing.rivals import Rival
from inducement.report.content import Estimate, Report, Table
from inducement.report.design import datasets
from inducement.report.numbers import format_number
from inducement.report.wording import apart, counted, listed, other_numbers, percent

_FEW_QUIT = 0.05
_MENU_ROWS = 7
_MOST_DESCRIBED = 4
_NO_FLOOR = {
    NoFloor.CONDITION: "There are no floors here: they hold only for {detail}.",
    NoFloor.SOLVER: "{detail}",
    NoFloor.TOO_LARGE: "There are no floors here: the game has too many variables.",
    NoFloor.NO_FINE_GRID: "The floor over all rules is left out: it is accurate only in a small "
    "game with at most one uncertain type.",
    NoFloor.INACCURATE: "A floor is left out, because its programme has no minimum or could not be "
    "solved accurately.",
}


def design_report(design: DesignData) -> Report:
    tables = [
        _comparison(design, "The scenario's rules", design.rivals, "design saves"),
        *(
            [_comparison(design, "Simple rules, tuned", design.tuned, "gives up")]
            * bool(design.tuned)
        ),
        _by_strategy(design),
        *_menu(design),
    ]
    return Report(
        title=f"Design for {design.case.name}",
        subtitle=f"{counted(design.case.game.horizon, 'round')}, against {_aim(design)}. Costs "
        "are per round, and lower is better.",
        findings=[
            *_headline(design),
            *_gaps(design),
            *_mechanism(design),
            *_risks(design),
            *_wide_offsets(design),
        ],
        tables=tables,
        notes=[*design.case.notes, *_notes(design)],
    )


def _aim(design: DesignData) -> str:
    names, shares = list(design.goal.strategies), design.goal.shares
    if shares is None:
        return f"the worst of {listed(names)}"
    if len(names) == 1:
        return names[0]
    return "a mix of " + listed(f"{name} ({percent(share)})" for name, share in shares.items())


def _label(other: Rival | Tuned) -> str:
    if isinstance(other, Tuned):
        return f"{other.name} with {other.setting} = {format_number(other.value)}"
    return other.name if other.is_exact else f"{other.name} ({other.method})"


def _comparison(design: DesignData, title: str, others: Sequence[Rival | Tuned], gap: str) -> Table:
    records = [datasets.record(design, each) for each in others]
    columns: dict[str, list[object]] = {"rule": [each.name for each in others]}
    if tuned := [each for each in others if isinstance(each, Tuned)]:
        columns["best setting"] = [f"{t.setting} = {format_number(t.value)}" for t in tuned]
    headers = {"principal_cost": "principal cost", "agent_cost": "agent cost", "saving": gap}
    columns |= {header: [each[key] for each in records] for key, header in headers.items()}
    errors = [each.stderr + each.error or None for each in others]
    if any(errors):
        for key in ("principal_cost", "saving"):
            columns[headers[key]] = [
                None if each[key] is None else Estimate(each[key], error)
                for each, error in zip(records, errors, strict=True)
            ]
    for key, usual in (("method", "exact"), ("status", "ok")):
        if any(each[key] != usual for each in records):
            columns[key] = [each[key] for each in records]
    return Table(
        title, columns, "Each is the best found by varying that one setting." * bool(tuned)
    )


def _by_strategy(design: DesignData) -> Table:
    rows = design.rows
    columns: dict[str, list[object]] = {"strategy": [row.strategy for row in rows]}
    for name in ("principal_cost", "agent_cost", "agent_gain", *design.case.game.names.outcomes):
        missing = "unbounded" if name == "agent_gain" else None
        columns[name.replace("_", " ")] = [row.values.get(name, missing) for row in rows]
    return Table("The designed rule, against each kind of agent", columns)


def menu_title(floors: Floors) -> str:
    return (
        "The menu that attains the floor" if floors.any_rule else "The best menu on a coarse grid"
    )


def _menu(design: DesignData) -> Iterator[Table]:
    if (menu := design.floors.menu) is not None:
        kept = np.unique(np.linspace(0, len(menu.types) - 1, _MENU_ROWS).round().astype(int))
        columns = datasets.menu(design.case.game, menu).items()
        shown = {name: cells[kept].tolist() for name, cells in columns if not name.endswith("_sd")}
        note = "Each type's average play, for a few types. menu.csv has them all."
        yield Table(menu_title(design.floors), shown, note)


def _headline(design: DesignData) -> Iterator[str]:
    cost = design.principal_cost
    yield f"The designed rule costs the principal {format_number(cost, 5)} a round."
    if not design.converged:
        yield (
            f"The search did not converge in {counted(design.steps, 'step')}, so a better rule may "
            "exist. The costs shown are still exact. If --max-steps cut it short, raise that."
        )
    if design.origin is not None:
        yield f"The search did not improve on {design.origin}, so that is the designed rule."
    yield from _best_of(design, design.rivals, "of the scenario's rules")
    yield from _best_of(design, design.tuned, "tuned rule")


def _best_of(design: DesignData, others: Sequence[Rival | Tuned], phrase: str) -> Iterator[str]:
    if (found := design.best_of(others)) is None:
        return
    best, gap = found.best, found.gap
    verdict = f"{format_number(abs(gap))} {'more' if gap > 0 else 'less'} than the design"
    if found.is_level:
        verdict = "as good as the design"
        if best.stderr or best.error:
            verdict += ", within sampling error" if best.stderr else ", within the grid's error"
    if found.has_search:
        verdict += ", going by the play that a search found"
    kept = ", leaving out those that the agent would quit," * found.cheaper_one_is_quit
    sentence = (
        f"The best {phrase}{kept} is {_label(best)}, at "
        f"{apart(best.score.principal_cost, design.principal_cost)[0]}: {verdict}."
    )
    if found.tied:
        sentence += f" It cannot be told from {listed(map(_label, found.tied))}."
    yield sentence
    if found.agent_loss and others is design.rivals:
        loss = format_number(found.agent_loss)
        yield f"The agent's cost is {loss} higher than under {best.name}."


def _gaps(design: DesignData) -> Iterator[str]:
    kinds = {
        "linear rule": design.floors.linear,
        "rule that sees only the signals": design.floors.any_rule,
    }
    keeping = " and meet the outside cost" * (design.case.game.outside_cost is not None)
    for kind, floor in kinds.items():
        if floor is not None:
            gap = design.principal_cost - floor.cost
            place = f"is {format_number(gap, 2)} above that"
            if gap < design.goal.negligible + floor.error:
                place = "reaches that, to within the floor's accuracy"
            yield (
                f"Against a patient agent, no {kind} can cost less than "
                f"{format_number(floor.cost, 5)}{keeping}. The design {place}."
            )


def _mechanism(design: DesignData) -> Iterator[str]:
    table = design.rule.table
    shown = math.ceil((table.horizon + 1) / 2)
    t, names = table.history + shown - 1, table.names
    slope, past = by_round(table, "slope")[t, 0], response_to_past(table, t).sum(axis=0)
    if slope.size <= _MOST_DESCRIBED and t > 0 and len(table.mode_transition) == 1:
        for (i, j), now in np.ndenumerate(slope):
            yield (
                f"In round {shown:,}, {names.principal_actions[i]} moves by "
                f"{format_number(now, 3)} for each unit of that round's {names.signals[j]}, and by "
                f"{format_number(past[i, j], 3)} in all if each earlier round's was a unit higher."
            )


def _risks(design: DesignData) -> Iterator[str]:
    for row in design.rows:
        if not row.is_bounded:
            risk = "makes its play diverge" if row.diverges else "could game it without limit"
            yield (
                f"{row.strategy}, whom it was not designed for, {risk}. If "
                f"such agents exist, add --against {row.strategy}."
            )
        elif row.strategy not in design.goal.strategies and not design.goal.is_attractive(
            row.values["agent_cost"]
        ):
            yield (
                f"{row.strategy}, whom it was not designed for, would on average do better "
                f"outside. To keep such agents, add --against {row.strategy}."
            )
    share = max(row.quit_share or 0 for row in design.targeted_rows)
    if share >= _FEW_QUIT:
        yield (
            f"The outside cost is met on average only: up to {percent(share)} of types would do "
            "better outside. To keep more, design with a lower agent.outside_cost, and audit the "
            "saved rule with the true one."
        )


def _wide_offsets(design: DesignData) -> Iterator[str]:
    for each in design.wide_offsets:
        yield (
            f"The offset of {each.action} varies widely: its standard deviation is "
            f"{format_number(each.sd, 3)} in round {each.round:,}, against "
            f"{format_number(each.known_type_sd, 3)} if the type were known. For a steadier rule, "
            f"add a small multiple of {each.action}^2 to principal.cost."
        )


def _notes(design: DesignData) -> Iterator[str]:
    if design.goal.keeps_slope:
        yield "The slope is kept as the scenario gives it. Only the offsets are designed."
    if design.goal.limits_discounted_cost:
        yield (
            "The outside cost is also met under the principal's discount. Otherwise the principal "
            "could gain without limit by paying later."
        )
    if any(math.isfinite(o.score.agent_cost) and not o.score.acceptable for o in design.others):
        yield "'agent quits' marks a rule that misses the outside cost, which the design must meet."
    if idle := [_label(each) for each in design.tuned if each.never_learns(design.case.game)]:
        yield f"These settings mean that the estimate is never updated: {'; '.join(idle)}."
    untuned = [each.name for each in design.rivals if not each.is_exact and has_settings(each.rule)]
    if design.tuned and untuned:
        yield (
            f"Only linear rules are tuned, which leaves out {listed(untuned)}. Use `inducement "
            "sweep` to try other settings."
        )
    for each in design.tuned:
        if each.at_limit:
            yield f"{each.name}: sizes over {each.value:,} were not tried, and may do better."
    for row in design.targeted_rows:
        for breach in row.breaches:
            yield (
                f"Against {row.strategy}, {breach.variable} may leave its plausible range from "
                f"round {breach.first_round:,}, with a chance of {percent(breach.probability)} in "
                f"round {breach.round:,}, so trust the design less."
            )
    if untried := design.case.strategies.keys() - {row.strategy for row in design.rows}:
        yield (
            f"The design was not tried against {listed(sorted(untried))}, whose play is not "
            "linear. Audit the saved rule to see that."
        )
    for rule, mismatch in design.mismatches.items():
        yield other_numbers(rule, mismatch)
    if design.converged and design.linear_floor is None:
        yield "The search is local, and no floor shows how near the best linear rule it came."
    if design.floors.missing:
        yield _NO_FLOOR[design.floors.missing].format(detail=design.floors.detail)
