"""What an audit says of a group: the worth of comparing with peers, and of colluding."""

from collections.abc import Iterator
from typing import Any

from inducement.auditing.data import AuditData
from inducement.auditing.peer_effects import PeerEffect
from inducement.cases.rows import Row
from inducement.model.game import Game
from inducement.report.content import Table
from inducement.report.voice import Voice, voice_of
from inducement.report.wording import listed, percent
from inducement.rules.filtered import FilteringRule

_OWN_FIGURES = "each agent's own figures in place of its peers'"


def group_of(game: Game) -> str:
    """The words that follow a game's length."""
    return "" if game.peers is None else f", per agent in a group of {int(game.peers.count):,}"


def peer_records(audit: AuditData) -> list[dict[str, Any]]:
    """As they appear in JSON."""
    return [
        {
            "rule": each.row.rule,
            "strategy": each.row.strategy,
            "principal_cost": each.row.principal_cost,
            "own_figures_cost": _cost(each.own_figures),
            "saving": each.saving,
            "colluding_cost": _cost(each.colluding),
            "taken_back": each.taken_back,
        }
        for each in audit.peer_effects
    ]


def _cost(row: Row) -> float | None:
    return row.principal_cost if row.is_ranked else None


def peer_tables(audit: AuditData) -> Iterator[Table]:
    if not (effects := audit.peer_effects):
        return
    columns: dict[str, list[object]] = {
        "rule": [each.row.rule for each in effects],
        "strategy": [each.row.strategy for each in effects],
        "peers save": [_cell(each.saving, each.own_figures) for each in effects],
        "collusion takes back": [_cell(each.taken_back, each.colluding) for each in effects],
    }
    yield Table(
        "What comparing with peers is worth to the principal, per agent and round:",
        columns,
        f"The saving is against the same scheme with {_OWN_FIGURES}. Colluding agents look as far "
        f"ahead as the row's.{voice_of(audit.case).unit_note}",
    )


def _cell(amount: float | None, other: Row) -> object:
    return other.status.replace("-", " ") if amount is None else amount


def peer_findings(audit: AuditData) -> Iterator[str]:
    """The largest saving, and what collusion does to it."""
    if not (effects := [each for each in audit.peer_effects if each.saving is not None]):
        return
    best = max(effects, key=lambda each: (each.saving, each.taken_back or 0.0))
    row, saving, voice = best.row, best.saving or 0.0, voice_of(audit.case)
    where = f"under {row.rule} against {row.strategy}"
    if saving > 0:
        most = " most" * any(each.saving != saving for each in effects)
        cost, otherwise = voice.apart(row.principal_cost, best.own_figures.principal_cost)
        sentence = (
            f"Comparing with peers saves the principal{most} {where}: {voice.amount(saving, 3)} "
            f"a round, as the {voice.principal.noun} is {cost}, and would be {otherwise} "
            f"with {_OWN_FIGURES}."
        )
        yield f"{sentence} {_collusion(voice, best, 'If the group colludes')}"
    else:
        rules = listed(dict.fromkeys(each.row.rule for each in effects))
        against = listed(dict.fromkeys(each.row.strategy for each in effects))
        sentence = f"Comparing with peers saves the principal nothing under {rules}"
        collusion = _collusion(voice, best, f"If the group colludes {where}")
        yield f"{sentence}, against {against}. {collusion}"


def _collusion(voice: Voice, effect: PeerEffect, opening: str) -> str:
    saving, taken = effect.saving or 0.0, effect.taken_back
    subject, is_cost = f"{opening}, the {voice.principal.owned}", voice.principal.payoff is None
    if taken is None:
        return f"{subject} has no value: it is {effect.colluding.status}."
    amount = voice.amount(abs(taken), 3)
    if not taken:
        return f"{subject} does not change."
    if taken < 0 or saving <= 0:
        return f"{subject} {'rises' if (taken > 0) == is_cost else 'falls'} by {amount}."
    if abs(taken - saving) <= 1e-6 * saving:
        return f"{opening}, it takes all of that back."
    share = "more than the saving" if taken > saving else f"{percent(taken / saving)} of the saving"
    return f"{opening}, it takes back {amount}, which is {share}."


def peer_notes(audit: AuditData) -> Iterator[str]:
    peers = audit.case.game.peers
    filters = [name for name, rule in audit.rules.items() if isinstance(rule, FilteringRule)]
    if filters and peers and (peers.noise_covariance.any() or peers.drift_covariance.any()):
        yield (
            f"Under {listed(filters)}, the filter reads each agent's own signals alone, and takes "
            "the group's shared shocks for the agent's own. To read the peers' too, use a rule "
            "with `of`."
        )


def missing_equilibria(audit: AuditData) -> Iterator[str]:
    for rule in audit.rules:
        rows = [row for row in audit.rows if row.rule == rule and row.has_no_equilibrium]
        if rows and audit.case.game.peers:
            yield (
                f"Under {rule}, there is no single equilibrium for "
                f"{listed(row.strategy for row in rows)}: in some round, each agent's best action "
                "follows the others' one for one."
            )
