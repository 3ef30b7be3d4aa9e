"""A design's first three sentences: the decision, its size and its main risk."""

from collections.abc import Iterator

from inducement.designing.conflicts import unmet
from inducement.designing.data import DesignData
from inducement.designing.stress import MANY, Stress
from inducement.report.design import words
from inducement.report.design.advice import CALLED, beyond, brings, broken, saving_of
from inducement.report.voice import voice_of
from inducement.report.wording import listed, percent


def design_opening(design: DesignData) -> list[str]:
    return [_decision(design), _size(design), f"The main risk is {next(_risks(design))}."]


def _decision(design: DesignData) -> str:
    today, chosen, plan = design.today, design.recommended, design.plan
    if chosen is today:
        within = ", beyond the errors" * (today.score.method != "exact")
        return (
            f"Keep today's rule, {today.name}: nothing that was found meets the same demands and "
            f"beats it{within}."
        )
    if chosen.kind == "plan" and plan:
        action = f"{'keep' if plan.rule == today.name else 'use'} the rule {plan.rule}"
        return f"Recommended: {action}{f', and {words.changes(plan)}' if plan.changes else ''}."
    return f"Recommended: adopt {CALLED[chosen.kind]}."


def _size(design: DesignData) -> str:
    today, chosen, voice = design.today, design.recommended, voice_of(design.case)
    figure = f"That {brings(design, chosen)} per agent and round"
    if chosen is today:
        return f"{figure}."
    if not today.score.is_bounded:
        return f"{figure}, where none of today's rules has a finite {voice.principal.noun}."
    figure += f", {voice.difference(saving_of(design, chosen))} than"
    if today.score.acceptable:
        return f"{figure} today's best rule, {today.name}."
    faults = listed(map(broken, unmet(today.score)))
    return f"{figure} {today.name}, which is today's {voice.cheapest} rule but {faults}."


def _risks(design: DesignData) -> Iterator[str]:
    """The gravest first."""
    today, chosen = design.today, design.recommended
    for row in chosen.in_full.rows:
        if row.status == "unbounded" and row.strategy not in design.brief.names:
            yield f"that {row.strategy} agents, if there are any, could game it without limit"
    if "searched" in (today.score.method, chosen.score.method):
        yield "that agents find a better way to game it than the search here did"
    limits = [
        (_distance(each, value), f"{what} if {beyond(each, side, value)}")
        for each in design.stresses
        for what, values in (
            (f"losing agents: over {percent(MANY)} would rather quit", each.exits),
            (f"that it stops beating {today.name}", each.crossings),
        )
        for side, value in enumerate(values)
        if value is not None
    ]
    yield from (text for _, text in sorted(limits))
    if (losers := max((each.losers for each in design.impacts), default=0)) > MANY:
        yield f"resistance, as {percent(losers)} of agents would be worse off than today"
    yield "a wrong number in the scenario, which --uncertain can allow for"


def _distance(stress: Stress, value: float) -> float:
    """How far a number must move, as a share of the range that was tried."""
    low, high = stress.ends
    return abs(value - stress.today) / (high.value - low.value)
