"""The recommendation in sentences: what to do, what it saves, who gains, and when it fails."""

import math
from collections.abc import Iterator, Sequence

from inducement.designing.candidates import ENOUGH, Candidate
from inducement.designing.conflicts import unmet
from inducement.designing.data import DesignData
from inducement.designing.scoring import Demand
from inducement.designing.stress import MANY, Stress
from inducement.report.design import words
from inducement.report.numbers import format_number
from inducement.report.voice import voice_of
from inducement.report.wording import listed, percent, roughly
from inducement.rules.menu import Menu
from inducement.rules.tabulated import Tabulated

CALLED = {"plan": "the plan", "linear": "the linear rule", "menu": "the menu"}


def advice(design: DesignData) -> Iterator[str]:
    """A paragraph for each point that follows the decision."""
    if design.recommended is not design.today:
        paragraphs = (_terms, _alternatives, _people, _stress)
        yield from filter(None, (" ".join(each(design)) for each in paragraphs))
    yield from _edges(design)
    yield from _other_agents(design)


def brings(design: DesignData, candidate: Candidate) -> str:
    """Such as "costs the principal 3.1"."""
    score = candidate.score
    return voice_of(design.case).brings(score.principal_cost, score.stderr or score.error)


def saving_of(design: DesignData, candidate: Candidate) -> float:
    return design.today.score.principal_cost - candidate.score.principal_cost


def broken(demand: Demand) -> str:
    """A demand that fails, as what the rule does."""
    if demand.kind == "keep":
        return f"loses {percent(1 - demand.found)} of agents"
    if demand.kind == "require":
        return f"has {demand.name} = {format_number(demand.found)}"
    if demand.kind == "plausible":
        return f"lets {demand.name} leave its range"
    return "leaves agents worse off" if demand.kind == "burden" else "is worse than outside"


def _terms(design: DesignData) -> Iterator[str]:
    chosen = design.recommended
    game, rule = chosen.case.game, chosen.player
    if not isinstance(rule, Menu):
        yield from words.terms(game, rule) if chosen.kind == "plan" else ()
        return
    yield "Each agent picks one offer, once, at the start."
    for name, offer in rule.offers_in(game).items():
        if not isinstance(offer.rule, Tabulated) and (terms := " ".join(words.terms(*offer))):
            yield f"Under {name}: {terms[0].lower()}{terms[1:]}"


def _alternatives(design: DesignData) -> Iterator[str]:
    chosen, saving = design.recommended, saving_of(design, design.recommended)
    kinds, voice = list(design.candidates), voice_of(design.case)
    adds = "save" if voice.principal.payoff is None else "bring"
    for kind, other in design.candidates.items():
        gap = other.score.principal_cost - chosen.score.principal_cost
        name, size = CALLED[kind].capitalize(), voice.amount(abs(gap), 3)
        if other is chosen or not math.isfinite(saving):
            continue
        if kind == "plan" and design.plan and not design.plan.changes:
            yield "No plan improves on today's rule."
        elif kinds.index(kind) < kinds.index(chosen.kind):
            yield f"{name} is simpler, but does {voice.difference(-gap)}."
        elif gap < -other.doubt - chosen.doubt:
            yield (
                f"{name} would {adds} {size} more, but is harder to explain, and "
                f"{CALLED[chosen.kind]} comes within {percent(1 - ENOUGH)} of the best gain."
            )
        else:
            yield f"{name} does no better."


def _people(design: DesignData) -> Iterator[str]:
    today, chosen = design.today, design.recommended
    for each in design.impacts:
        rough = " (estimated)" * (chosen.score.method != "exact" or today.score.method != "exact")
        way = "worse" if each.mean_change > 0 else "better"
        mean = (
            f"they are {voice_of(design.case).amount(abs(each.mean_change), 3)} a round {way} off"
        )
        if abs(each.mean_change) < 2e-3 * abs(saving_of(design, chosen)):
            mean = "they are about as well off as before"
        yield (
            f"Of {each.strategy} agents, {percent(each.gainers)} gain and "
            f"{percent(each.losers)} lose{rough}; on average {mean}."
        )
    if (share := chosen.stated.quit_share) is not None:
        worst = ", at worst," * (len(design.brief.names) > 1)
        verb = "quit" if design.case.game.prices_leaving else "would rather quit"
        before = today.stated.quit_share
        then = "" if before is None else f", against {percent(before)} under {today.name}"
        yield f"The share who {verb} is{worst} {percent(share)}{then}."


def _stress(design: DesignData) -> Iterator[str]:
    rival = design.today.name
    exits = [text for each in design.stresses for text in _beyond(each, each.exits)]
    if exits:
        yield (
            f"Over {percent(MANY)} would rather quit if "
            f"{', or if '.join(exits)}. To leave room for error, give ranges with --uncertain."
        )
    if not 0 < saving_of(design, design.recommended) < math.inf:
        return
    failures = [text for each in design.stresses for text in _beyond(each, each.crossings)]
    tried = [x for each in design.stresses for x in each.ends if not math.isnan(x.saving)]
    subject = "If all stay, it" if exits else "It"
    if failures:
        yield f"{subject} stops beating {rival} if {', or if '.join(failures)}."
    elif tried and all(each.saving > 0 for each in tried):
        yield f"{subject} still beats {rival} with any one number moved to either end of the table."


def _beyond(stress: Stress, crossings: Sequence[float | None]) -> list[str]:
    return [beyond(stress, side, x) for side, x in enumerate(crossings) if x is not None]


def beyond(stress: Stress, side: int, value: float) -> str:
    """Such as "ease is below about 400". The low side is 0."""
    marks = (stress.today, *(end.value for end in stress.ends))
    return f"{stress.name} is {('below', 'above')[side]} about {roughly(value, marks)}"


def _edges(design: DesignData) -> Iterator[str]:
    if design.plan is None or not design.plan.at_edge:
        return
    plan, movable = design.plan, [x for x in design.plan.at_edge if not x.is_rate]
    at = listed(f"{x.label} = {words.shown(plan.settings[x.name])}" for x in plan.at_edge)
    advice = f" A wider one may do better: --vary {movable[0].label}=LOW:HIGH." if movable else ""
    verb = "is" if len(plan.at_edge) == 1 else "are each"
    yield f"In the plan, {at} {verb} at the edge of its range.{advice}"


def _other_agents(design: DesignData) -> Iterator[str]:
    """What the strategies that were not named would do."""
    brief = design.brief
    for chosen in dict.fromkeys([design.recommended, design.designed]):
        if chosen is design.today:
            continue
        for row in (x for x in chosen.in_full.rows if x.strategy not in brief.names):
            who = f"{row.strategy}, whom {CALLED[chosen.kind]} was not designed for"
            remedy = f"If such agents exist, add --against {row.strategy}."
            failing = [
                x for x in unmet(chosen.in_full, row.strategy) if x.kind in ("keep", "average")
            ]
            if not row.is_bounded:
                risk = "makes its play diverge" if row.diverges else "could game it without limit"
                yield f"{who}, {'finds its risk infinite' if row.is_too_risky else risk}. {remedy}"
            elif failing and chosen is design.recommended:
                yield f"Against {who}, it {broken(failing[0])}. {remedy}"
