"""Why a part of the one-round solution is missing, in words."""

from inducement.report.numbers import format_number
from inducement.report.wording import listed
from inducement.solvers.one_round.absence import Cause
from inducement.solving.data import SolveData

_CAUSES = {
    Cause.UNBOUNDED_TEAM_COST: "by choosing both players' actions, the principal could lower the "
    "cost without limit. A cost that is linear in money does this; a squared term in each action "
    "would bound it.",
    Cause.NO_TEAM_OPTIMUM: "there is no team optimum for it to reach.",
    Cause.UNSEEN_DEVIATION: "at the team optimum the agent would change {agent_actions} in a way "
    "that no signal shows, so no contract can reward or punish it. Add a signal that does.",
    Cause.INDIFFERENT_AGENT: "at the team optimum the agent wants to change {agent_actions}, but "
    "is indifferent to small changes in {principal_actions}, so no slope can prevent it.",
    Cause.NOT_A_MINIMUM: "the smallest slope that makes the agent's cost level at the team optimum "
    "does not make that its one minimum. Make that cost more convex in the agent's actions.",
    Cause.NO_CONTRACT_FAMILY: "{detail}",
    Cause.UNBOUNDED_OFFSET: "the principal's cost falls without limit as {principal_actions} is "
    "shifted. Add a squared term, or compare stated contracts under [principal.contract].",
    Cause.NO_RESPONSE: "the agent's cost has no single minimum under any slope that was tried. Add "
    "squared terms that make extreme actions costly to the agent.",
    Cause.SEARCH_UNSETTLED: "the search did not settle. The principal's cost keeps falling as the "
    "slope grows or as the agent's cost loses its minimum, or is too flat to tell. Noisy signals "
    "and a squared term in the principal's actions would stop that.",
    Cause.RISK_MOVES_RESPONSE: "the slope that would lead a risk-neutral agent to the team optimum "
    "misses it, because this agent also acts to lessen the risk.",
    Cause.INFINITE_RISK: "the agent's certainty equivalent is infinite, as the risk is too large "
    "for agent.risk_aversion. Lower that, the noise or the slope.",
    Cause.UNBOUNDED_PAY: "the principal's cost falls without limit, even among contracts that meet "
    "the outside cost. Make the agent's cost rise as pay falls, or add a squared term in "
    "{principal_actions} to the principal's.",
    Cause.BURDEN_TOO_HIGH: "the least mean burden found under any contract is {amount}, which is "
    "above agent.outside_cost. Raise that, or let the principal's actions pay the agent.",
    Cause.TOO_FEW_STAY: "the most agents that any contract was found to keep is {share}. Lower "
    "--keep, or raise agent.outside_cost.",
    Cause.BETTER_WITHOUT: "none beats doing without the agent, at principal.outside_cost, which "
    "comes to {amount}.",
    Cause.NO_ACCEPTED_CONTRACT: "only the outside cost could give one, and no best fixed contract "
    "was found.",
    Cause.ONLY_BY_TYPE: "only the outside cost bounds the principal's cost, and the pay that holds "
    "each type to it is not solved for. For one known type, set every sd under [types] to 0.",
}


def reasons(solution: SolveData) -> dict[str, str]:
    """A reason for each missing part, by its key in JSON."""
    names, team = solution.case.game.names, solution.team
    found = {
        key: _CAUSES[absence.cause].format(
            agent_actions=listed(names.agent_actions),
            principal_actions=listed(names.principal_actions),
            detail=absence.detail,
            amount=format_number(absence.amount),
            share=f"{int(1000 * absence.amount) / 10:g}%",
        )
        for key, absence in solution.absences.items()
    }
    if "basar" in found and team and team.choice != "only":
        found["basar"] += " Another team optimum may have one."
    return found
