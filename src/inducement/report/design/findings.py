"""A design in a few tables and plain sentences."""

from collections.abc import Iterator

from inducement.designing.data import DesignData
from inducement.report.audit.no_end import length_of
from inducement.report.content import Report
from inducement.report.design.advice import advice
from inducement.report.design.linear import linear_findings, linear_notes
from inducement.report.design.opening import design_opening
from inducement.report.design.tables import design_tables
from inducement.report.numbers import format_number
from inducement.report.voice import voice_of
from inducement.report.wording import listed, other_numbers, percent


def design_report(design: DesignData) -> Report:
    voice = voice_of(design.case)
    return Report(
        opening=design_opening(design),
        title=f"Design for {design.case.name}",
        subtitle=f"{length_of(design.case.game)}, against {_aim(design)}. Figures are per round"
        f"{_ranges(design)}.{voice.unit_note} {voice.which_is_better}{_demands(design)}",
        findings=[*advice(design), *linear_findings(design)],
        tables=design_tables(design),
        notes=design_notes(design),
    )


def _aim(design: DesignData) -> str:
    names, shares = design.brief.names, design.brief.shares
    if len(names) == 1:
        return names[0]
    if shares is None:
        return f"the worst of {listed(names)}"
    return "a mix of " + listed(f"{name} ({percent(share)})" for name, share in shares.items())


def _ranges(design: DesignData) -> str:
    brief = design.brief
    if not brief.uncertain:
        return ""
    spans = listed(
        f"{name} from {format_number(low)} to {format_number(high)}"
        for name, (low, high) in brief.uncertain.items()
    )
    return f", {'at worst' if brief.is_worst_variant else 'on average'} over {spans}"


def _demands(design: DesignData) -> str:
    brief, game, demands = design.brief, design.case.game, []
    if brief.keep == "average":
        demands.append("leave agents on average as well off as outside")
    elif brief.keep:
        demands.append(f"keep {100 * brief.keep:g}% of agents")
    if brief.burden_limits is not None and game.contract is not None:
        demands.append("leave agents on average no worse off than today")
    demands += [
        f"have {name} at {'most' if is_ceiling else 'least'} {format_number(bound)}"
        for name, is_ceiling, bound in brief.requirements
    ]
    if game.plausible:
        demands.append(f"keep {listed(game.plausible.names)} in range")
    return f" A design must {listed(demands)}." if demands else ""


def design_notes(design: DesignData) -> list[str]:
    return [*design.case.notes, *_notes(design), *linear_notes(design)]


def _notes(design: DesignData) -> Iterator[str]:
    brief, scenario = design.brief, design.case.scenario
    yield from (f"{text[0].upper()}{text[1:]}." for text in design.obstacles.values())
    if design.plan and not design.plan.converged:
        yield "The search for a plan ran out of steps, so a better plan may exist."
    if design.offers and not design.offers.converged:
        yield "The search for a menu ran out of steps, so a better menu may exist."
    if design.plan and design.case.game.contract is None and brief.burden_limits is not None:
        yield "A plan may not leave the agents worse off, on average, than today."
    if brief.uncertain:
        yield (
            f"The ranges are tried at their centre and {len(brief.variants) - 1} corners, and each "
            "demand holds at all of those. The first table covers them, and the others are "
            "at the scenario's own numbers."
        )
    stated = scenario.checked.spec.uncertain if scenario else {}
    if left_out := [name for name in stated if name not in brief.uncertain]:
        yield f"These entries of [uncertain] were not used: {listed(left_out)}."
    for rule, mismatch in design.mismatches.items():
        yield other_numbers(rule, mismatch)
