"""What the agent's outside cost and dislike of risk do to the one-round solution, in words."""

from collections.abc import Iterator

from inducement.report.numbers import format_number
from inducement.report.voice import voice_of
from inducement.report.wording import percent
from inducement.solvers.one_round.plays import OneRoundPlay
from inducement.solving.data import SolveData

_SAME = 1e-9


def demand_clause(solution: SolveData) -> str:
    """What the best fixed contract had to do, to follow the words "the best fixed contract"."""
    demand = solution.demand
    if demand is None or demand.keep == 0:
        return ""
    if not solution.types_vary:
        return " that the agent accepts"
    if demand.keep == "average":
        return " that agents accept before they know their type"
    return f" that keeps {format_number(100 * demand.keep)}% of agents"


def who_stays(solution: SolveData, play: OneRoundPlay) -> str:
    """A sentence, which starts with a space; nothing if no agent could stay out."""
    if solution.demand is None or (outside := play.game.outside_cost) is None:
        return ""
    share = play.staying_share()
    if not solution.types_vary:
        verdict = "takes part" if share else "would stay out"
        voice = voice_of(solution.case)
        own, other = (voice.amount(voice.agent.shown(float(x))) for x in (play.burden, outside))
        return (
            f" The agent {verdict}, with a {voice.burden} of {own} against an outside "
            f"{voice.agent.noun} of {other}."
        )
    if solution.demand.keep == "average":
        verdict = "would" if play.is_accepted_on_average else "would not"
        return (
            f" Agents {verdict} sign it before they know their type, and {percent(share)} would "
            "once they knew."
        )
    return f" Of all agents, {percent(share)} take part."


def risk_premium(solution: SolveData) -> Iterator[str]:
    """What risk costs, under the scenario's own contract if it states one."""
    is_own = solution.case.game.slope_kind in ("stated", "given")
    key = "mean_feedback" if is_own and "mean_feedback" in solution.plays else "best_fixed"
    if solution.case.game.risk_aversion is None or (play := solution.plays.get(key)) is None:
        return
    which = "the best fixed contract" if key == "best_fixed" else "the scenario's contract"
    voice = voice_of(solution.case)
    text = (
        f"The risk premium under {which} is {voice.amount(play.risk_premium)}: that is what the "
        f"agent would give up{', on average,' * solution.types_vary} to have the expected "
        f"{voice.agent.noun} for certain."
    )
    if {key, "team_optimum"} <= solution.constrained and solution.first_best is not None:
        loss = play.principal_cost - solution.first_best
        if loss > _SAME * abs(play.principal_cost):
            side = "below" if voice.principal.payoff else "above"
            text += (
                f" Pay must make up for it. In all, the {voice.principal.owned} is "
                f"{voice.amount(loss)} {side} the first best."
            )
    yield text


def outside_cost_notes(solution: SolveData) -> Iterator[str]:
    if (demand := solution.demand) is None:
        return
    if "best_fixed" in solution.plays and "best_fixed" not in solution.constrained:
        yield "The outside cost does not bind: the best fixed contract is the same without it."
    is_priced = demand.priced_by_type is not None
    if any(play.staying_share() < 1 - _SAME for play in solution.plays.values()):
        yield (
            "Under a fixed contract, an agent who stays out counts at both outside costs, with "
            "outcomes of zero. Other figures are those if all stay."
            if is_priced
            else "The figures are those if all stay."
            + " Set principal.outside_cost to price those who stay out." * (demand.absent is None)
        )
