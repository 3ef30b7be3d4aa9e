"""An audit's first three sentences: the decision, its size and its main risk."""

import math
from collections.abc import Iterator

from inducement.auditing.data import AuditData
from inducement.auditing.verdicts import Ranking, Verdicts
from inducement.cases.case import Case
from inducement.cases.ranking import FEW_QUIT
from inducement.cases.rows import Row
from inducement.report.voice import Voice, voice_of
from inducement.report.wording import listed, percent


def audit_opening(audit: AuditData, verdicts: Verdicts) -> list[str]:
    strategy = _most_strategic(audit.case)
    ranking, agents = verdicts.ranking(strategy), _agents_of(audit.case, strategy)
    if not ranking.winners:
        return [f"No rule here can be recommended: none has a finite figure with {agents}."]
    best, voice = min(ranking.winners, key=lambda row: row.principal_cost), voice_of(audit.case)
    return [
        _decision(verdicts, ranking, agents),
        _size(voice, ranking, best),
        f"The main risk is {next(_risks(audit, verdicts, best))}.",
    ]


def _most_strategic(case: Case) -> str:
    """Advice is for the agents who look furthest ahead, each alone."""

    def foresight(name: str) -> tuple[bool, bool, float]:
        each = case.strategies[name]
        return each.plans_ahead, not each.colludes, each.plans_ahead * float(each.patience())

    return max(case.strategies, key=foresight)


def _agents_of(case: Case, name: str) -> str:
    strategy = case.strategies[name]
    if strategy.colludes:
        return f"agents who plan together ({name})"
    if strategy.plans_ahead:
        return f"agents who plan ahead ({name})"
    return f"agents who {'do not plan ahead' if strategy.is_myopic else 'follow a script'} ({name})"


def _loses_agents(verdicts: Verdicts, row: Row) -> bool:
    """Whether its figures count agents who would not be there."""
    return (row.quit_share or 0) > FEW_QUIT and not verdicts.case.game.prices_leaving


def _decision(verdicts: Verdicts, ranking: Ranking, agents: str) -> str:
    first, count = ranking.winners[0], len(verdicts.case.rules)
    names = [row.rule for row in ranking.winners]
    if count == 1:
        if not verdicts.looks_ahead(first) or math.isnan(first.agent_gain):
            return f"The only rule here is {first.rule}, tried with {agents}."
        verdict = "can be gamed by" if verdicts.gains(first) else "shows no clear gain for"
        return f"The only rule here, {first.rule}, {verdict} {agents}."
    best = f"{'does' if len(names) == 1 else 'tie as'} best for the principal"
    if _loses_agents(verdicts, first):
        return (
            f"None of the {count} rules keeps {percent(1 - FEW_QUIT)} of {agents}, though "
            f"{listed(names)} {best} if they all stay."
        )
    among = "the rules that keep the agents" if ranking.passed_over else f"the {count} rules"
    subject = "it" if len(names) == 1 else "they"
    return f"Choose {' or '.join(names)}: of {among}, {subject} {best} with {agents}."


def _size(voice: Voice, ranking: Ranking, best: Row) -> str:
    subject = "It" if len(ranking.winners) == 1 else f"Of those, {best.rule}"
    error = best.shown_error("principal_cost")
    text = f"{subject} {voice.brings(best.principal_cost, error)} per agent and round"
    behind = [row for row in ranking.rows if row not in (*ranking.winners, *ranking.passed_over)]
    if not (rival := next((x for x in behind if x.principal_cost > best.principal_cost), None)):
        return f"{text}."
    lead = voice.difference(rival.principal_cost - best.principal_cost)
    return f"{text}, which is {lead} than the next rule, {rival.rule}."


def _risks(audit: AuditData, verdicts: Verdicts, best: Row) -> Iterator[str]:
    """The gravest first."""
    own = [row for row in audit.rows if row.rule == best.rule]
    if _loses_agents(verdicts, best):
        yield (
            f"losing agents: {percent(best.quit_share or 0)} would rather quit, and `design` can "
            "look for terms that keep them"
        )
    for row in own:
        if row.status == "unbounded":
            yield f"that there is no limit to the harm from {_agents_of(audit.case, row.strategy)}"
    if any(row.method == "searched" for row in own):
        yield "that agents find a better way to game it than the search here did"
    if setbacks := sorted(_setbacks(audit, verdicts, best), reverse=True):
        yield setbacks[0][1]
    if names := dict.fromkeys(breach.variable for breach in best.breaches):
        yield f"that the model is stretched, as {listed(names)} may leave the plausible range"
    yield "a wrong number in the scenario, which `sweep` can vary"


def _setbacks(audit: AuditData, verdicts: Verdicts, best: Row) -> Iterator[tuple[float, str]]:
    """What else agents might do, each with what it would take from the principal."""
    voice, noun = voice_of(audit.case), voice_of(audit.case).principal.noun
    for row in (x for x in audit.rows if x.rule == best.rule and x.is_ranked and x is not best):
        agents = _agents_of(audit.case, row.strategy)
        if verdicts.is_dearer(row, best):
            figure = voice.apart(best.principal_cost, row.principal_cost)[1]
            size = row.principal_cost - best.principal_cost
            yield size, f"misjudging the agents: with {agents}, the {noun} is {figure}"
        if verdicts.is_dearer(row, other := verdicts.ranking(row.strategy).winners[0]):
            size = row.principal_cost - other.principal_cost
            better = f"{other.rule} would do better by {voice.amount(size, 3)}"
            yield size, f"misjudging the agents: with {agents}, {better}"
    if unending := audit.ending.checked.get((best.rule, best.strategy)):
        cost = math.inf if unending.principal_cost is None else unending.principal_cost
        if verdicts.is_flattered(best, cost):
            figure = voice.apart(best.principal_cost, cost)[1] if cost < math.inf else "unbounded"
            what = f"that agents expect the scheme to go on, which makes the {noun} {figure}"
            yield cost - best.principal_cost, what
