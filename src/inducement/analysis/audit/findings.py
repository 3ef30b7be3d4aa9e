"""An audit in a table and a few plain sentences."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from inducement.analysis.audit.endgame import EXTRA_ROUNDS
from inducement.analysis.audit.rows import MEASURES, Row
from inducement.analysis.wording import apart, counted, listed, percent
from inducement.report.content import Estimate, Report, Table
from inducement.report.numbers import format_number
from inducement.rules.explore import ExploreThenCommit
from inducement.strategies.forward_looking import ForwardLooking
from inducement.strategies.simple import Myopic

if TYPE_CHECKING:
    from inducement.analysis.audit.result import Audit

_FEW_QUIT = 0.05


def audit_report(audit: Audit) -> Report:
    findings = [*_best_rules(audit), *_gaming(audit), *_unbounded(audit), *_ending(audit)]
    return Report(
        title=f"Audit of {audit.case.name}",
        subtitle=_subtitle(audit),
        tables=[_table(audit), *_breaches(audit)],
        notes=[*audit.case.notes, *_settings(audit)],
        findings=findings,
    )


def _subtitle(audit: Audit) -> str:
    game, sampling = audit.case.game, audit.sampling
    text = counted(game.horizon, "round")
    if game.clock.history:
        text += f" after {game.clock.history:,} of history"
    if given := audit.case.given_type:
        values = (f"{name} = {format_number(x, 10)}" for name, x in given.items())
        text += f", for agents with {listed(values)}"
    if audit.is_sampled:
        text += f"; ± is one standard error over {sampling.runs:,} runs, seed {sampling.seed}"
    else:
        text += "; all figures are exact"
    known, best = audit.known_type_cost, audit.first_best
    text += f". Knowing the type, the principal would pay {format_number(known, 5)} a round"
    return text + ("." if best is None else f"; her first best is {format_number(best, 5)}.")


def _cell(row: Row, name: str) -> object:
    if not row.is_bounded:
        return "unbounded" if name == "agent_gain" else None
    if name not in row.stderrs:
        return row.values[name]
    at_least = row.method == "searched" and name == "agent_gain"
    return Estimate(row.values[name], row.stderrs[name], at_least)


def _table(audit: Audit) -> Table:
    rows, game = audit.rows, audit.case.game
    columns: dict[str, list[object]] = {
        "rule": [row.rule for row in rows],
        "strategy": [row.strategy for row in rows],
    }
    if len({row.method for row in rows if row.is_bounded}) > 1:
        columns["method"] = [row.method for row in rows]
    for name in (*MEASURES, *game.names.outcomes):
        columns[name.replace("_", " ")] = [_cell(row, name) for row in rows]
    if game.outside_cost is not None:
        shares = [row.quit_share for row in rows]
        columns["quit %"] = [None if share is None else round(100 * share) for share in shares]
    note = "Lower costs are better. Regret is a total over all rounds; the rest are per round."
    return Table("", columns, note)


def _settings(audit: Audit) -> Iterator[str]:
    game = audit.case.game
    for name, rule in audit.rules.items():
        if isinstance(rule, ExploreThenCommit) and rule != audit.case.rules[name]:
            rounds = counted(rule.explore or 0, "round")
            yield f"{name} explores for {rounds}, the best length against a myopic agent."
    if game.family.slope_is_tied:
        yield (
            f"Several slopes tie as {game.slope_kind}, and the smallest is used. Tied slopes can "
            "differ greatly in how far they can be gamed: try others with principal.slope."
        )


def _breaches(audit: Audit) -> Iterator[Table]:
    found = [(row, breach) for row in audit.rows for breach in row.breaches]
    if found:
        columns: dict[str, list[object]] = {
            "rule": [row.rule for row, _ in found],
            "strategy": [row.strategy for row, _ in found],
            "variable": [breach.variable for _, breach in found],
            "from round": [breach.first_round for _, breach in found],
            "worst round": [breach.round for _, breach in found],
            "chance then %": [round(100 * breach.probability) for _, breach in found],
        }
        yield Table("Play is likely to leave a plausible range, so trust these rows less:", columns)


def _bounded(audit: Audit, strategy: str) -> list[Row]:
    """One strategy's rows, cheapest first."""
    rows = [row for row in audit.rows if row.strategy == strategy and row.is_bounded]
    return sorted(rows, key=lambda row: (row.principal_cost, row.rule))


def _rounding(audit: Audit, cost: float) -> float:
    """A gap too small to trust. A large cost that no rule can avoid must not hide a real one."""
    return 1e-8 * abs(cost - audit.known_type_cost) + 1e-13 * abs(cost)


def _differ(audit: Audit, first: Row, second: Row) -> bool:
    """Whether two rows' costs differ by more than rounding and sampling error."""
    errors = [row.stderrs.get("principal_cost", 0.0) for row in (first, second)]
    gap = abs(first.principal_cost - second.principal_cost)
    return gap > _rounding(audit, first.principal_cost) + 2 * math.hypot(*errors)


def _best_rules(audit: Audit) -> Iterator[str]:
    by_winners = defaultdict(list)
    for strategy in audit.case.strategies:
        if rows := _bounded(audit, strategy):
            winners = tuple(sorted(r.rule for r in rows if not _differ(audit, r, rows[0])))
            by_winners[winners].append(rows[0])
    for winners, best in by_winners.items():
        against = listed(
            f"{row.strategy} ({format_number(row.principal_cost, 5)} a round)" for row in best
        )
        if len(audit.rules) == 1:
            sentence = f"{winners[0]} is the only rule, tried against {against}."
        elif len(winners) == 1:
            sentence = f"{winners[0]} is the best rule against {against}."
        else:
            sampled = ", within sampling error," if audit.is_sampled else ""
            sentence = f"{listed(winners)} tie{sampled} as the best rule against {against}."
        yield " ".join(
            [sentence, *(_quitting(audit, row.strategy, winners) for row in best)]
        ).strip()


def _quitting(audit: Audit, strategy: str, winners: tuple[str, ...]) -> str:
    rows = _bounded(audit, strategy)
    shares = {row.rule: row.quit_share for row in rows if row.quit_share is not None}
    if not shares:
        return ""
    under = listed(f"{percent(shares[rule])} with {rule}" for rule in winners)
    sentence = f"The share of {strategy} agents who would rather quit is {under}"
    least = min(shares[rule] for rule in winners)
    if least <= _FEW_QUIT or len(shares) == 1:
        return sentence + "."
    for rule, share in shares.items():
        if share <= _FEW_QUIT:
            return f"{sentence}; the best rule that keeps nearly all is {rule} ({percent(share)})."
    fewest = min(shares, key=lambda rule: shares[rule])
    if percent(shares[fewest]) == percent(least):
        return f"{sentence}; no rule loses noticeably fewer."
    return f"{sentence}; no rule loses fewer than {fewest} ({percent(shares[fewest])})."


def _gaming(audit: Audit) -> Iterator[str]:
    strategies = audit.case.strategies
    honest = {r.rule: r for r in audit.rows if isinstance(strategies[r.strategy], Myopic)}
    gamed = [r for r in audit.rows if r.is_bounded and r is not honest.get(r.rule)]
    gamed = [r for r in gamed if isinstance(strategies[r.strategy], ForwardLooking)] or gamed
    gamed.sort(key=lambda row: (row.rule, row.strategy))
    compared = [row for row in gamed if row.rule in honest and honest[row.rule].is_bounded]
    if not compared:
        if gamed and _agent_gain(best := max(gamed, key=_agent_gain)) > 0:
            yield f"Gaming pays{_most(audit)} under {_gain(best)}."
        elif gamed:
            yield from _no_effect(audit, gamed, "gains the agent nothing")
        return

    def damage(row: Row) -> float:
        return row.principal_cost - honest[row.rule].principal_cost

    def change(row: Row) -> str:
        before, after = apart(honest[row.rule].principal_cost, row.principal_cost)
        return f"{_gain(row)} and her cost goes from {before} to {after}"

    harmful = [row for row in compared if damage(row) > 0 and _differ(audit, row, honest[row.rule])]
    if not harmful:
        yield from _no_effect(audit, compared, "adds nothing to the principal's cost")
        return
    worst = max(harmful, key=damage)
    yield f"Gaming costs the principal{_most(audit)} under {change(worst)}."
    safest = _bounded(audit, worst.strategy)[0]
    if safest.rule != worst.rule and safest in harmful:
        yield f"It still costs her under {change(safest)}."


def _most(audit: Audit) -> str:
    return " most" if len(audit.rules) > 1 else ""


def _no_effect(audit: Audit, rows: list[Row], claim: str) -> Iterator[str]:
    """Make the claim for these rows' strategies, under the rules that have no unbounded row."""
    unbounded = {row.rule for row in audit.rows if not row.is_bounded}
    if rules := [rule for rule in audit.rules if rule not in unbounded]:
        where = listed(rules) if unbounded or len(rules) == 1 else "any of these rules"
        who = listed(sorted({row.strategy for row in rows}))
        sampled = ", within sampling error" if audit.is_sampled else ""
        yield f"Gaming by {who} {claim} under {where}{sampled}."


def _agent_gain(row: Row) -> float:
    return row.values["agent_gain"]


def _gain(row: Row) -> str:
    gain = _agent_gain(row)
    verb = "loses" if gain < 0 else "gains at least" if row.method == "searched" else "gains"
    return f"{row.rule}, where {row.strategy} {verb} {format_number(abs(gain), 3)} a round"


def _unbounded(audit: Audit) -> Iterator[str]:
    by_rule = defaultdict(list)
    for row in audit.rows:
        if not row.is_bounded:
            by_rule[row.rule].append(row.strategy)
    for rule, names in by_rule.items():
        if all(isinstance(audit.case.strategies[name], ForwardLooking) for name in names):
            yield f"Under {rule}, {listed(names)} can steer the rule to an unbounded gain."
        else:
            yield f"Under {rule}, the estimate feeds on itself and costs grow without bound."


def _ending(audit: Audit) -> Iterator[str]:
    """Name the row that the game's ending flatters most, if it matters."""
    flattered = []
    for row in audit.rows:
        if other := audit.continuing.get((row.rule, row.strategy)):
            cost = float("inf") if other.principal_cost is None else other.principal_cost
            rise = cost - row.principal_cost
            regret = abs(row.principal_cost - audit.known_type_cost)
            if rise > 0.05 * regret + _rounding(audit, row.principal_cost):
                flattered.append((rise, row.rule, row.strategy, row.principal_cost, cost))
    if not flattered:
        return
    _, rule, strategy, cost, unending = max(flattered)
    before, after = apart(cost, unending)
    effect = "be unbounded" if unending == float("inf") else f"be {after}, not {before}"
    sentence = (
        f"The game's ending flatters {rule}{_most(audit)}: if {strategy} expected {EXTRA_ROUNDS} "
        f"more rounds, her cost in these same rounds would {effect}."
    )
    costs = {
        name: other.principal_cost
        for (name, against), other in audit.continuing.items()
        if against == strategy and other.principal_cost is not None
    }
    rows = _bounded(audit, strategy)
    all_checked = all((row.rule, strategy) in audit.continuing for row in rows)
    if costs and all_checked and len(rows) > 1:
        best = min(costs, key=lambda name: (costs[name], name != rows[0].rule))
        sentence += f" The best rule would {'still' if best == rows[0].rule else 'then'} be {best}"
        share = next(row.quit_share for row in rows if row.rule == best)
        sentence += (
            "." if share is None else f", which {percent(share)} would quit as things stand."
        )
    yield sentence
