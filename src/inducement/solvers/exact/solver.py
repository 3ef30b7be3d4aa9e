"""The exact solver."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, cast

import jax

from inducement.model.game import Game
from inducement.model.names import PRINCIPAL
from inducement.model.players import Principal
from inducement.model.quadratic.linear import LinearAgent, LinearRule
from inducement.model.tally import Tally
from inducement.numerics.arrays import Array
from inducement.numerics.machine import cores, in_threads
from inducement.solvers.costs import costs_from
from inducement.solvers.exact.backward import best_response
from inducement.solvers.exact.pairings import cost_by_draw, expectation, pass_bytes
from inducement.solvers.interface import Evaluation, Job, KnownTypeCost, Match, Solver
from inducement.solvers.quitting import quit_share
from inducement.solvers.traces import traced
from inducement.spec.errors import UnboundedGainError

_WORTH_A_THREAD = 200_000
"""Bytes that a pass handles. Below this, starting a thread takes longer than the pass."""
_THREADS_MEMORY = 1e9
_LARGEST_SUM = 1e270
"""Only play that diverges gets past this, and its curves and figures would overflow."""


class _Pass(NamedTuple):
    """A match's sums, or None if it is unbounded, and all of its evaluation but the costs."""

    excess: Tally | None
    rest: Evaluation


class ExactSolver(Solver):
    """One Riccati pass gives the best response, and one pass over moments gives the costs."""

    def method_for(self, match: Match) -> str:
        return "exact"

    def obstacle(self, game: Game, match: Match) -> str | None:
        if game.why_not_quadratic:
            return game.why_not_quadratic
        if not isinstance(match.principal, LinearRule):
            return "the rule is not linear"
        return None if isinstance(match.agent, LinearAgent | None) else "the strategy is not linear"

    def best_response(self, job: Job, principal: Principal, discount: Array) -> LinearAgent:
        return best_response(cast(LinearRule, principal), discount)

    def known_type_cost(self, job: Job) -> KnownTypeCost | None:
        if job.game.why_not_quadratic:
            return None
        return KnownTypeCost(float(job.game.quadratic.known_type_costs[PRINCIPAL]))

    def evaluate(self, job: Job, matches: Sequence[Match]) -> list[Evaluation]:
        baselines = {id(match.principal): Match(match.principal) for match in matches}
        work = [*baselines.values(), *(match for match in matches if not match.is_myopic)]
        passes = in_threads(lambda match: self._pass(job, match), work, _threads(job, work))
        done = dict(zip(map(id, work), passes, strict=True))
        evaluations = []
        for match in matches:
            myopic = done[id(baselines[id(match.principal)])]
            own = myopic if match.is_myopic else done[id(match)]
            if own.excess is None or myopic.excess is None:
                diverges = own.rest.diverges or myopic.rest.diverges
                evaluations.append(Evaluation("exact", diverges=diverges))
            else:
                costs = costs_from(job.game.quadratic.known_type_costs, own.excess, myopic.excess)
                evaluations.append(dataclasses.replace(own.rest, costs=jax.tree.map(float, costs)))
        return evaluations

    def _pass(self, job: Job, match: Match) -> _Pass:
        game, rule = job.game.quadratic, cast(LinearRule, match.principal)
        agent = cast(LinearAgent | None, match.agent)
        if match.needs_best_response:
            try:
                agent = best_response(rule, match.discount)
            except UnboundedGainError:
                return _Pass(None, Evaluation("exact"))
        if rule.game.clock.rounds > game.clock.rounds:
            clock = dataclasses.replace(game.clock, capacity=rule.game.clock.capacity)
            rule = dataclasses.replace(rule, game=dataclasses.replace(game, clock=clock))
        excess, curves = expectation(game, rule, agent, job.discounts[1:], curves=job.wants_curves)
        if not (abs(excess.sums) < _LARGEST_SUM).all():
            return _Pass(None, Evaluation("exact", diverges=True))
        (trace, breaches), quitters = traced(job.game, curves), None
        if game.outside_cost is not None:
            quitters = quit_share(game.outside_cost, cost_by_draw(game, rule, agent))
        return _Pass(
            excess, Evaluation("exact", quit_share=quitters, breaches=breaches, trace=trace)
        )


def _threads(job: Job, matches: Sequence[Match]) -> int:
    memory = max(len(cast(LinearRule, match.principal).first_memory) for match in matches)
    needed = pass_bytes(job.game, memory, job.wants_curves)
    if needed <= _WORTH_A_THREAD:
        return 1
    return min(job.sampling.threads or cores(), int(_THREADS_MEMORY // needed))
