"""Which searches to run against a rule, and which of their agents to keep."""

from collections.abc import Sequence

import numpy as np

from inducement.model.game import Game
from inducement.model.myopic import myopic_agent, pairing_of
from inducement.model.players import Agent, Principal, RuleFunctions
from inducement.model.quadratic.linear import LinearAgent
from inducement.model.tally import discounts_for
from inducement.simulate.simulation import Sampling, simulate
from inducement.solvers.interface import Job
from inducement.solvers.search.feedback.tuning import tuned
from inducement.solvers.search.planning.passes import plan
from inducement.spec import limits
from inducement.spec.errors import InputError

_FINAL_RUNS = 4096


def search(job: Job, principal: Principal, discount: float) -> Agent:
    """The best agent found. Raises `UnboundedGainError` if the gain grows without end."""
    game, seed = job.game, job.sampling.seed
    if game.clock.rounds > limits.SEARCHED_ROUNDS:
        raise InputError(
            f"a search for manipulations covers at most {limits.SEARCHED_ROUNDS:,} rounds, not "
            f"{game.clock.rounds:,}. Shorten the horizon, or leave out this strategy."
        )
    myopic = myopic_agent(game, principal)
    if discount == 0 or game.horizon == 1:
        return myopic
    found: list[Agent] = []
    if isinstance(myopic, LinearAgent):
        found.append(tuned(game, principal, discount, seed))
    if (
        not found
        or isinstance(principal, RuleFunctions)
        or (principal.is_smooth is None and principal.has_plain_memory)
    ):
        with np.errstate(all="ignore"):  # A wild push just loses.
            planner = plan(
                game, principal, discount, seed, job.accuracy.progress or (lambda _: None)
            )
        found += [planner] if planner else []
    return _best(job, principal, discount, found or [myopic])


def _best(job: Job, principal: Principal, discount: float, agents: Sequence[Agent]) -> Agent:
    """The agent whose cost is least, on runs that neither the searches nor the audit use."""
    if len(agents) == 1:
        return agents[0]
    game: Game = job.game
    sampling = Sampling(_FINAL_RUNS, job.sampling.seed ^ 2**62, threads=1)
    pairings = [pairing_of(game, principal, agent) for agent in agents]
    samples = simulate(game, pairings, discounts_for(game, [discount]), sampling).samples
    costs = [sample.tally.sums[-1].mean() for sample in samples]
    return agents[np.nan_to_num(costs, nan=np.inf).argmin()]
