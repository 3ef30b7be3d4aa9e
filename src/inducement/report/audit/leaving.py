"""What an audit says of agents who would rather not take part."""

from collections.abc import Sequence

from inducement.auditing.verdicts import Ranking
from inducement.cases.case import Case
from inducement.cases.ranking import FEW_QUIT
from inducement.cases.rows import QUIT_SHARE, ROUNDS_WORKED, Row
from inducement.model.game import Game
from inducement.report.voice import voice_of
from inducement.report.wording import how_leaving_counts, listed, percent


def presence_columns(game: Game, rows: Sequence[Row]) -> dict[str, list[object]]:
    """At the start, the share who work is all but those who quit, and so needs no column."""
    shown = {"quit %": QUIT_SHARE} if game.outside_cost is not None else {}
    shown |= {"worked %": ROUNDS_WORKED} if game.leaves_any_round else {}
    return {
        header: [round(100 * row.presence[name]) if row.presence else None for row in rows]
        for header, name in shown.items()
    }


def leaving_note(game: Game) -> str:
    """A sentence to follow a table of costs, or nothing if no agent can leave."""
    return "" if game.outside_cost is None else how_leaving_counts(game.prices_leaving)


def quitting(case: Case, ranking: Ranking) -> str:
    """Who would quit under the best rules, and any rule that is cheaper only by ignoring that."""
    game, voice = case.game, voice_of(case)
    shares = {row.rule: row.quit_share for row in ranking.rows if row.quit_share is not None}
    if not shares:
        return ""
    under = listed(f"{percent(shares[row.rule])} with {row.rule}" for row in ranking.winners)
    share = "share" if all(row.method == "exact" for row in ranking.winners) else "estimated share"
    verb = "quit" if game.prices_leaving else "would rather quit"
    sentence = f"The {share} of {ranking.rows[0].strategy} agents who {verb} is {under}"
    if ranking.passed_over:
        rule, cost = ranking.passed_over[0].rule, ranking.passed_over[0].principal_cost
        better = "cost less" if voice.principal.payoff is None else "bring more"
        return (
            f"{sentence}; {rule} would {better} ({voice.figure(cost)}) if all stayed, but it "
            f"loses {percent(shares[rule])}."
        )
    least = min(shares[row.rule] for row in ranking.winners)
    if least <= FEW_QUIT or len(shares) == 1 or game.prices_leaving:
        return sentence + "."
    fewest = min(shares, key=lambda rule: shares[rule])
    if percent(shares[fewest]) == percent(least):
        return f"{sentence}; no rule loses noticeably fewer."
    return f"{sentence}; no rule loses fewer than {fewest} ({percent(shares[fewest])})."
