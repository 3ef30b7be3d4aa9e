"""An audit in a few plain sentences."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from inducement.auditing.data import AuditData
from inducement.auditing.endgame import EXTRA_ROUNDS, LONGEST_HORIZON, Unchecked
from inducement.auditing.verdicts import Effect, Effects, Verdicts
from inducement.cases.rows import Row
from inducement.report.audit.choices import refused_offers
from inducement.report.audit.equilibria import equilibrium_findings, equilibrium_notes
from inducement.report.audit.leaving import quitting
from inducement.report.audit.no_end import (
    length_of,
    no_end_notes,
    unsettled_findings,
)
from inducement.report.audit.opening import audit_opening
from inducement.report.audit.peers import group_of, missing_equilibria, peer_findings, peer_notes
from inducement.report.audit.tables import audit_tables
from inducement.report.content import Report
from inducement.report.numbers import format_number
from inducement.report.voice import Voice, voice_of
from inducement.report.wording import counted, listed, other_numbers, percent
from inducement.rules.explore import ExploreThenCommit

_LOOKING_AHEAD = "Looking ahead"
_MOST_NAMED = 8
_UNCHECKED = {
    Unchecked.NOT_EXACT: "the check needs an exact best response",
    Unchecked.CHOICE: "the check needs every agent to take part, on the same terms",
    Unchecked.NO_LONGER_RULE: f"the check needs a rule that can run for {EXTRA_ROUNDS} more rounds",
}


def audit_report(audit: AuditData) -> Report:
    verdicts = Verdicts(audit.case, audit.rows, audit.known_type_cost)
    voice = voice_of(audit.case)
    return Report(
        title=f"Audit of {audit.case.name}",
        opening=audit_opening(audit, verdicts),
        subtitle=_subtitle(audit),
        tables=audit_tables(audit),
        notes=audit_notes(audit),
        findings=[
            *_best_rules(verdicts),
            *_strategic_play(audit, verdicts),
            *(
                list(peer_findings(audit))
                or _clear_effects(voice, verdicts.effects(verdicts.colludes), "Colluding")
            ),
            *_coarse_rows(audit),
            *_searches(verdicts),
            *_unbounded(verdicts),
            *missing_equilibria(audit),
            *equilibrium_findings(audit),
            *unsettled_findings(audit),
            *_infinite_risks(audit),
            *refused_offers(audit),
            *_ending(audit, verdicts),
            *_unchecked_endings(audit),
        ],
    )


def audit_notes(audit: AuditData) -> list[str]:
    notes = [*audit.case.notes, *_settings(audit), *no_end_notes(audit), *peer_notes(audit)]
    notes += equilibrium_notes(audit)
    notes += [other_numbers(rule, mismatch) for rule, mismatch in audit.mismatches.items()]
    if Unchecked.LONG_GAME in audit.ending.unchecked.values():
        notes.append(
            f"The effect of the game's ending is not checked past {LONGEST_HORIZON} rounds."
        )
    return notes


def _subtitle(audit: AuditData) -> str:
    game, sampling = audit.case.game, audit.accuracy.sampling
    text = length_of(game) + group_of(game)
    if given := audit.case.given_type:
        values = (f"{name} = {format_number(x, 10)}" for name, x in given.items())
        text += f", for agents with {listed(values)}"
    errors = ["the grid's error"] * audit.uses_grid
    if any(r.shown_error(x) for r in audit.rows for x in r.errors if r.method == "exact"):
        errors.append("the error of the long-run limit")
    if audit.is_sampled:
        errors.append(f"one standard error over {sampling.runs:,} runs, seed {sampling.seed}")
    text += f"; ± is {', or '.join(errors)}" if errors else "; all figures are exact"
    (known, stderr, error), best = audit.known_type, audit.first_best
    voice = voice_of(audit.case)
    if not game.has_contract:
        return text + ("." if best is None else f". The first best is {voice.figure(best)}.")
    text += f". Knowing the type, the {voice.principal.owned} would be "
    if math.isnan(known):
        is_risk = all(row.is_too_risky for row in audit.rows)
        text += (
            "an amount that is undefined at this risk"
            if is_risk
            else "an amount that never settles"
        )
    else:
        text += f"{voice.figure(known, 5, stderr or error)} a round"
    return text + ("." if best is None else f"; the first best is {voice.figure(best)}.")


def _settings(audit: AuditData) -> Iterator[str]:
    game = audit.case.game
    for name, rule in audit.rules.items():
        if isinstance(rule, ExploreThenCommit) and rule != audit.case.rules[name]:
            rounds = counted(rule.explore or 0, "round")
            yield f"{name} explores for {rounds}, the best length against a myopic agent."
    if game.contract is None and game.alone.quadratic.family.slope_is_tied:
        yield (
            f"Several slopes tie as {game.slope_kind}, and the smallest is used. Tied slopes can "
            "differ greatly in how far they can be gamed: try others with principal.slope."
        )


def _rules_of(rows: Iterable[Row]) -> str:
    return listed(dict.fromkeys(row.rule for row in rows))


def _strategies_of(rows: Iterable[Row]) -> str:
    return listed(sorted({row.strategy for row in rows}))


def _searched(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.method == "searched"]


def _within_error(rows: Iterable[Row]) -> str:
    """The words that qualify a tie between these rows. There are none if all are exact."""
    inexact = [row for row in rows if row.method != "exact"]
    if not inexact:
        return ""
    return (
        ", within sampling error"
        if any(r.is_sampled for r in inexact)
        else ", within the grid's error"
    )


def _coarse_rows(audit: AuditData) -> Iterator[str]:
    coarse = [f"{row.rule} against {row.strategy}" for row in audit.rows if not row.meets_tolerance]
    if coarse:
        yield (
            f"The grid did not reach the tolerance of {audit.accuracy.tolerance:g} for "
            f"{listed(coarse)}. The errors shown are the ones reached."
        )


def _best_rules(verdicts: Verdicts) -> Iterator[str]:
    """A sentence for each group of strategies against which the verdict is the same."""
    voice = voice_of(verdicts.case)
    groups, is_only = defaultdict(list), len(verdicts.case.rules) == 1
    for ranking in map(verdicts.ranking, verdicts.case.strategies):
        if ranking.rows:
            searched = bool(_searched(ranking.rows)) and not is_only
            groups[_rules_of(ranking.winners), searched].append(ranking)
    for (winners, searched), rankings in groups.items():
        against = listed(
            f"{row.strategy} ({voice.figure(row.principal_cost)} a round)"
            for row in (min(x.winners, key=lambda row: row.principal_cost) for x in rankings)
        )
        title = f"the {voice.cheapest} rule" if searched else "the best rule"
        if is_only:
            sentence = f"{winners} is the only rule, tried against {against}"
        elif len(rankings[0].winners) == 1:
            sentence = f"{winners} is {title} against {against}"
        else:
            error = _within_error(row for ranking in rankings for row in ranking.winners)
            error += "," * bool(error)
            sentence = f"{winners} tie{error} as {title} against {against}"
        sentence += ", going by the play that a search found." if searched else "."
        yield " ".join(filter(None, [sentence, *(quitting(verdicts.case, x) for x in rankings)]))


def _strategic_play(audit: AuditData, verdicts: Verdicts) -> Iterator[str]:
    """What looking ahead changes, and what the other strategies do if they do more."""
    ahead = verdicts.effects(lambda row: verdicts.looks_ahead(row) and not verdicts.colludes(row))
    scripted = verdicts.effects(lambda r: not (verdicts.looks_ahead(r) or verdicts.is_myopic(r)))
    voice = voice_of(audit.case)
    yield from _clear_effects(voice, ahead, _LOOKING_AHEAD)
    if (other := scripted.largest) and (
        not ahead.largest or other.size - ahead.largest.size > other.margin + ahead.largest.margin
    ):
        yield from _clear_effects(voice, scripted, f"Playing {other.row.strategy}")
    if ahead.largest:
        return
    if ahead.harmless:
        searched = {row.rule for row in _searched(each.row for each in ahead.harmless)}
        settled = [each for each in ahead.harmless if each.row.rule not in searched]
        subject = _LOOKING_AHEAD
    elif not scripted.largest and scripted.harmless:
        settled = scripted.harmless
        subject = f"Playing {_strategies_of(each.row for each in settled)}"
    else:
        return
    if settled:
        yield _no_effect(voice, settled, subject, len(audit.rules))
    yield from _myopic_play(audit, settled or ahead.harmless)


def _clear_effects(voice: Voice, effects: Effects, subject: str) -> Iterator[str]:
    if (largest := effects.largest) is None:
        return
    verb = "costs the principal" if largest.myopic else "pays"
    yield f"{subject} {verb}{' most' * effects.stands_out} under {_change(voice, largest)}."
    if (best := effects.under_best_rule) and best.myopic:
        yield f"It still costs the principal under {_change(voice, best)}."


def _change(voice: Voice, effect: Effect) -> str:
    row, gain = effect.row, effect.row.agent_gain
    verb = "loses" if gain < 0 else "gains at least" if row.method == "searched" else "gains"
    amount = voice.amount(abs(gain), 3, row.shown_error("agent_gain"))
    text = f"{row.rule}, where {row.strategy} {verb} {amount} a round"
    if effect.myopic is None:
        return text
    before, after = voice.apart(effect.myopic.principal_cost, row.principal_cost)
    return f"{text} and the {voice.principal.owned} goes from {before} to {after}"


def _no_effect(voice: Voice, effects: list[Effect], subject: str, rules: int) -> str:
    rows = [each.row for each in effects]
    where = "any of these rules" if 1 < rules == len({r.rule for r in rows}) else _rules_of(rows)
    owned, is_cost = voice.principal.owned, voice.principal.payoff is None
    harmless = f"{'adds nothing to' if is_cost else 'takes nothing from'} the {owned}"
    claim = harmless if effects[0].myopic else "gains the agent nothing"
    error = _within_error([*rows, *(each.myopic for each in effects if each.myopic)])
    sentence = f"{subject} {claim} under {where}{error}"
    # An agent with another discount might do more.
    sentence += f", for {_strategies_of(rows)}." if subject == _LOOKING_AHEAD else "."
    helpful = min(effects, key=lambda each: each.size + each.margin)
    if helpful.myopic and helpful.size < -helpful.margin:
        sentence += f" It {'lowers' if is_cost else 'raises'} it under {_change(voice, helpful)}."
    return sentence


def _myopic_play(audit: AuditData, effects: list[Effect]) -> Iterator[str]:
    """Finding no effect says nothing of what the contract itself invites, so show that."""
    rule = min((each.row for each in effects), key=lambda row: row.principal_cost).rule
    if play := audit.myopic_play(rule):
        means = "simulated means" if play.is_sampled else "means"
        stays = ", if nobody quit" * (audit.case.game.outside_cost is not None)
        outcomes = f", and the outcomes are {_valued(play.outcomes)}" if play.outcomes else ""
        yield (
            "Myopic play is the baseline, and it already makes the most of each round's contract. "
            f"Under {rule}{stays}, as {means} per round, a myopic agent's actions are "
            f"{_valued(play.actions)}{outcomes}."
        )


def _valued(values: Mapping[str, float]) -> str:
    named = [f"{name} = {format_number(value)}" for name, value in values.items()]
    more = len(named) - _MOST_NAMED
    return listed(named[:_MOST_NAMED] + [f"{more} more"] * (more > 0))


def _searches(verdicts: Verdicts) -> Iterator[str]:
    searched = [row for row in _searched(verdicts.rows) if row.is_bounded]
    for row in searched:
        if row.plays_as:
            yield (
                f"Under {row.rule}, the play of {row.plays_as} serves {row.strategy} better than "
                f"what its own search found, so {row.strategy}'s row shows that play."
            )
    fruitless = verdicts.fruitless_searches()
    for strategy in dict.fromkeys(row.strategy for row in fruitless):
        rules = _rules_of(row for row in fruitless if row.strategy == strategy)
        yield f"The search found no clear gain for {strategy} under {rules}."
    if searched:
        yield (
            f"A search cannot show a rule to be safe: under {_rules_of(searched)}, better play may "
            "exist, which would gain the agent more and could cost the principal more."
        )


def _unbounded(verdicts: Verdicts) -> Iterator[str]:
    groups = defaultdict(list)
    for row in verdicts.rows:
        if row.status == "unbounded":
            groups[row.rule, row.diverges, row.method == "searched" and not row.diverges].append(
                row
            )
    for (rule, diverges, searched), rows in groups.items():
        who = listed(row.strategy for row in rows)
        if diverges:
            yield f"Under {rule}, play against {who} diverges: costs grow too large to compute."
        elif searched:
            yield f"Under {rule}, the search found no limit to what {who} can gain."
        else:
            yield f"Under {rule}, {who} can steer the rule to an unbounded gain."


def _infinite_risks(audit: AuditData) -> Iterator[str]:
    groups = defaultdict(list)
    for rule in audit.rules:
        if rows := [row for row in audit.rows if row.rule == rule and row.is_too_risky]:
            groups[_strategies_of(rows)].append(rule)
    for who, rules in groups.items():
        is_exact = all(row.method == "exact" for row in audit.rows if row.rule in rules)
        yield (
            f"Under {listed(rules)}, the risk is too large for {who}: at this risk aversion, the "
            "certainty equivalent of that play, or of the myopic play behind its gain, is infinite"
            f"{'' if is_exact else ' or too large to compute'}."
        )


def _ending(audit: AuditData, verdicts: Verdicts) -> Iterator[str]:
    if (found := verdicts.flattery(audit.ending)) is None:
        return
    row, best, voice = found.row, found.best_rules, voice_of(audit.case)
    effect = "the gain would be unbounded"
    if math.isfinite(found.unending_cost):
        before, after = voice.apart(row.principal_cost, found.unending_cost)
        effect = f"the {voice.principal.owned} in these same rounds would be {after}, not {before}"
    sentence = (
        f"The game's ending flatters {row.rule}{' most' * found.stands_out}: if {row.strategy} "
        f"expected {EXTRA_ROUNDS} more rounds, {effect}."
    )
    if best:
        subject = "The best rule" if found.all_checked else "The best of the rules checked"
        still = set(best) == set(verdicts.ranking(row.strategy).winners)
        names = _rules_of(best) if len(best) == 1 else f"a tie between {_rules_of(best)}"
        sentence += f" {subject} would {'still' if still else 'then'} be {names}"
        if len(best) == 1 and (share := best[0].quit_share) is not None:
            sentence += f", which {percent(share)} would quit as things stand"
        sentence += "."
    yield sentence


def _unchecked_endings(audit: AuditData) -> Iterator[str]:
    for reason, words in _UNCHECKED.items():
        skipped = (rule for (rule, _), why in audit.ending.unchecked.items() if why == reason)
        if rules := dict.fromkeys(skipped):
            yield f"Whether the game's ending flatters {listed(rules)} is not known: {words}."
