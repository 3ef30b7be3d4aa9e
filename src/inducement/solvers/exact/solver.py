"""The exact solver."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, cast

import jax
import numpy as np

from inducement.model.curves import Curves
from inducement.model.game import Game
from inducement.model.myopic import myopic_agent, pairing_of
from inducement.model.names import PRINCIPAL
from inducement.model.players import Principal
from inducement.model.quadratic.conditional import why_not_conditionally_quadratic
from inducement.model.quadratic.linear import AffineAgent
from inducement.model.tally import Tally, discounts_for
from inducement.numerics.arrays import Array
from inducement.numerics.machine import cores, in_threads
from inducement.simulate.simulation import simulate
from inducement.solvers.costs import costs_from
from inducement.solvers.exact.backward import best_response, cost_by_type
from inducement.solvers.exact.derived import has_exact_ranges
from inducement.solvers.exact.dynamics import Dynamics
from inducement.solvers.exact.modes import mode_count
from inducement.solvers.exact.pairings import (
    Benchmark,
    benchmark_for,
    cost_by_draw,
    dynamics_for,
    gives_matrices,
    pass_bytes,
)
from inducement.solvers.exact.type_moments import shaped_quit_share, why_not_affine_types
from inducement.solvers.interface import Evaluation, Job, KnownTypeCost, Match, Solver
from inducement.solvers.quitting import quit_share
from inducement.solvers.traces import traced
from inducement.spec.errors import UnboundedGainError

MOST_MODES = 1024
"""Time and memory grow in step with the number of modes."""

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
        if obstacle := _game_obstacle(game):
            return obstacle
        if not (gives_matrices(match.principal, game) or match.principal.is_linear):
            return "the rule is not linear"
        return None if isinstance(match.agent, AffineAgent | None) else "the strategy is not linear"

    def best_response(self, job: Job, principal: Principal, discount: Array) -> AffineAgent:
        return best_response(dynamics_for(job.game, principal), discount)

    def known_type_cost(self, job: Job) -> KnownTypeCost | None:
        if _game_obstacle(job.game):
            return None
        cost = float(_benchmark(job).costs[PRINCIPAL])
        return KnownTypeCost(cost) if np.isfinite(cost) or not job.game.why_not_quadratic else None

    def evaluate(self, job: Job, matches: Sequence[Match]) -> list[Evaluation]:
        benchmark = _benchmark(job)
        baselines = {id(match.principal): Match(match.principal) for match in matches}
        dynamics = {key: dynamics_for(job.game, each.principal) for key, each in baselines.items()}
        work = [*baselines.values(), *(match for match in matches if not match.is_myopic)]
        passes = in_threads(
            lambda match: _pass(job, benchmark, dynamics[id(match.principal)], match),
            work,
            _threads(job, list(dynamics.values())),
        )
        done = dict(zip(map(id, work), passes, strict=True))
        evaluations = []
        for match in matches:
            myopic = done[id(baselines[id(match.principal)])]
            own = myopic if match.is_myopic else done[id(match)]
            if own.excess is None or myopic.excess is None:
                diverges = own.rest.diverges or myopic.rest.diverges
                evaluations.append(Evaluation("exact", diverges=diverges))
            else:
                costs = costs_from(benchmark.costs, own.excess, myopic.excess)
                evaluations.append(dataclasses.replace(own.rest, costs=jax.tree.map(float, costs)))
        return evaluations


def _game_obstacle(game: Game) -> str | None:
    if not game.why_not_quadratic:
        return None
    if (modes := mode_count(game.conditions)) > MOST_MODES:
        return (
            f"its yes/no conditions and their notice make {modes:,} modes, and the limit is "
            f"{MOST_MODES:,}"
        )
    return why_not_conditionally_quadratic(game) or why_not_affine_types(game)


def _benchmark(job: Job) -> Benchmark:
    return benchmark_for(job.game, job.discounts[1:], job.wants_curves)


@np.errstate(over="ignore", invalid="ignore")  # Play that diverges is reported as unbounded.
def _pass(job: Job, benchmark: Benchmark, dynamics: Dynamics, match: Match) -> _Pass:
    """Find the match's best response if it needs one, then evaluate its play."""
    game, agent = job.game, cast(AffineAgent | None, match.agent)
    if match.needs_best_response:
        planned = dynamics_for(match.planned_for, match.principal) if match.planned_for else None
        try:
            agent = best_response(planned or dynamics, match.discount)
        except UnboundedGainError:
            return _Pass(None, Evaluation("exact"))
    excess, curves = benchmark.expectation(dynamics, agent)
    if not (abs(excess.sums) < _LARGEST_SUM).all():
        return _Pass(None, Evaluation("exact", diverges=True))
    is_sampled = not has_exact_ranges(game)
    if curves and is_sampled:
        curves = _with_sampled_ranges(job, match.principal, agent, curves)
    (trace, breaches), quitters = traced(game, curves), _quit_share(game, dynamics, agent)
    if is_sampled:
        breaches = tuple(breach.from_runs(job.sampling.runs) for breach in breaches)
    return _Pass(excess, Evaluation("exact", quit_share=quitters, breaches=breaches, trace=trace))


def _quit_share(game: Game, dynamics: Dynamics, agent: AffineAgent | None) -> float | None:
    if game.outside_cost is None:
        return None
    if not game.types.shapes:
        return quit_share(game.outside_cost, cost_by_draw(game, dynamics, agent))
    cost = cost_by_type(dynamics, dynamics.in_shared_shape(agent))
    return shaped_quit_share(game.types, game.outside_cost, cost)


def _with_sampled_ranges(
    job: Job, principal: Principal, agent: AffineAgent | None, curves: Curves
) -> Curves:
    """Two moments do not give the chance of leaving a range, unless play is Gaussian."""
    game, sampling = job.game, dataclasses.replace(job.sampling, curves=True, paths=0)
    pairing = pairing_of(game, principal, agent or myopic_agent(game, principal), is_myopic=True)
    (sample,) = simulate(game, [pairing], discounts_for(game, []), sampling).samples
    assert sample.curves is not None
    return curves._replace(implausible=sample.curves.implausible)


def _threads(job: Job, dynamics: Sequence[Dynamics]) -> int:
    types = len(job.game.names.types)
    needed = pass_bytes(job.game, max(each.size for each in dynamics) - 1 - types, job.wants_curves)
    needed *= mode_count(job.game.conditions)
    if needed <= _WORTH_A_THREAD:
        return 1
    return min(job.sampling.threads or cores(), int(_THREADS_MEMORY // needed))
