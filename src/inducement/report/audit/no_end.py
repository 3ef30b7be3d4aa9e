"""What an audit says of a scheme with no last round."""

from collections import defaultdict
from collections.abc import Iterator

from inducement.auditing.data import AuditData
from inducement.cases.no_end import NO_LIMIT
from inducement.model.basics import SHOWN_ROUNDS
from inducement.model.game import Game
from inducement.report.wording import counted, listed


def length_of(game: Game) -> str:
    """The start of a subtitle."""
    text = "No end" if game.is_endless else counted(game.horizon, "round")
    if game.clock.history:
        text += f"{',' * game.is_endless} after {game.clock.history:,} of history"
    return text


def meaning_of_figures(game: Game) -> str:
    """For the note under the main table."""
    if not game.has_contract:
        return "All figures are per round."
    if not game.is_endless:
        return "Regret is a total over all rounds; the rest are per round."
    if game.principal_discount == 1:
        return "Figures are long-run means per round, so there is no regret."
    return (
        "Figures are means per round under the principal's discount, and regret is the "
        "discounted total."
    )


def unsettled_findings(audit: AuditData) -> Iterator[str]:
    """A sentence for each set of figures that some rows lack."""
    groups: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in audit.rows:
        if row.unsettled:
            groups[row.unsettled][row.rule].append(row.strategy)
    for figures, by_rule in groups.items():
        by_strategies = defaultdict(list)
        for rule, strategies in by_rule.items():
            by_strategies[listed(strategies)].append(rule)
        places = "; ".join(f"{listed(rules)} against {who}" for who, rules in by_strategies.items())
        longest = min(r.longest_played or 0 for r in audit.rows if r.unsettled == figures)
        names = listed(name.replace("_", " ") for name in figures)
        verb, pronoun = ("does", "it has") if len(figures) == 1 else ("do", "they have")
        yield (
            f"Under {places}, {names} {verb} not settle in games of up to {longest:,} rounds, so "
            f"{pronoun} no long-run value here."
        )


def no_end_notes(audit: AuditData) -> Iterator[str]:
    yield from (f"{name} is {NO_LIMIT}" for name in audit.case.left_out)
    if audit.accuracy.sampling.paths and audit.case.game.is_endless:
        yield f"The runs that were kept show the first {SHOWN_ROUNDS} rounds at most."
