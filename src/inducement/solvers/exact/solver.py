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
from inducement.solvers.by_type import Measure, every_measure
from inducement.solvers.costs import Costs, costs_from
from inducement.solvers.exact.by_type import FormsByType, forms_by_type
from inducement.solvers.exact.derived import has_exact_ranges
from inducement.solvers.exact.dynamics import Dynamics
from inducement.solvers.exact.modes import mode_count
from inducement.solvers.exact.pairings import (
    Benchmark,
    benchmark_for,
    dynamics_for,
    gain_with_risk,
    gives_matrices,
    is_too_risky_in_one_round,
    pass_bytes,
    planned_play,
)
from inducement.solvers.exact.type_moments import why_not_affine_types
from inducement.solvers.interface import Evaluation, Job, KnownTypeCost, Match, Solver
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
        if game.risk_aversion is not None and _has_random_modes(game, match.principal):
            return "the agent dislikes risk, and yes/no conditions or the rule's draws add some"
        return None if isinstance(match.agent, AffineAgent | None) else "the strategy is not linear"

    def best_response(self, job: Job, principal: Principal, discount: Array) -> AffineAgent:
        return planned_play(dynamics_for(job.game, principal), discount)

    def known_type_cost(self, job: Job) -> KnownTypeCost | None:
        if _game_obstacle(job.game):
            return None
        if not job.game.why_not_quadratic:
            risk = job.game.quadratic.family.stage.risk
            if risk and not risk.is_finite:
                return KnownTypeCost(np.nan)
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
                is_too_risky = (own.rest.is_too_risky or myopic.rest.is_too_risky) and not diverges
                failure = Evaluation("exact", diverges=diverges, is_too_risky=is_too_risky)
                evaluations.append(own.rest if own.rest.has_no_equilibrium else failure)
            else:
                costs = costs_from(benchmark.costs, own.excess, myopic.excess)
                costs = jax.tree.map(float, costs[-len(job.discounts) :])
                evaluations.append(_with_risk(job, match, costs, own.rest, myopic.rest))
        return evaluations


def _with_risk(
    job: Job, match: Match, costs: tuple[Costs, ...], own: Evaluation, myopic: Evaluation
) -> Evaluation:
    """The evaluation with these costs, and with gains that count any dislike of risk."""
    if job.game.risk_aversion is None or (match.is_myopic and not job.wants_by_type):
        return dataclasses.replace(own, costs=costs)
    plays = cast(FormsByType, own.by_type), cast(FormsByType, myopic.by_type)
    gains = [float(gain_with_risk(*plays, slot)) for slot in range(len(costs))]
    if np.isnan(gains[job.slot_of(match)]):
        return Evaluation("exact", is_too_risky=True)
    costs = tuple(x._replace(agent_gain=gain) for x, gain in zip(costs, gains, strict=True))
    return dataclasses.replace(own, costs=costs)


def _has_random_modes(game: Game, principal: Principal) -> bool:
    own = len(principal.mode_transition()) if gives_matrices(principal, game) else 1
    return own * mode_count(game.conditions) > 1


def _game_obstacle(game: Game) -> str | None:
    if not game.why_not_quadratic:
        return None
    if (modes := mode_count(game.conditions)) > MOST_MODES:
        return (
            f"its yes/no conditions and their notice make {modes:,} modes, and the limit is "
            f"{MOST_MODES:,}"
        )
    return why_not_conditionally_quadratic(game) or why_not_affine_types(game.alone)


def _benchmark(job: Job) -> Benchmark:
    return benchmark_for(job.game, job.patiences, job.wants_curves)


@np.errstate(over="ignore", invalid="ignore")  # Play that diverges is reported as unbounded.
def _pass(job: Job, benchmark: Benchmark, dynamics: Dynamics, match: Match) -> _Pass:
    """Find the match's best response if it needs one, then evaluate its play."""
    game, agent = job.game, cast(AffineAgent | None, match.agent)
    is_averse = game.risk_aversion is not None
    if is_averse and match.is_myopic and is_too_risky_in_one_round(dynamics):
        return _Pass(None, Evaluation("exact", is_too_risky=True))  # Even in a single round.
    if match.needs_best_response:
        planned = dynamics_for(match.planned_for, match.principal) if match.planned_for else None
        try:
            agent = planned_play(planned or dynamics, match.discount, match.colludes)
        except UnboundedGainError as error:
            return _Pass(None, Evaluation.unbounded("exact", error))
    excess, curves = benchmark.expectation(dynamics, agent)
    if not (abs(excess.sums) < _LARGEST_SUM).all():
        return _Pass(None, Evaluation("exact", diverges=True))
    is_sampled = not has_exact_ranges(game)
    if curves and is_sampled:
        curves = _with_sampled_ranges(job, match.principal, agent, curves)
    trace, breaches = traced(game, curves)
    if is_sampled:
        breaches = tuple(breach.from_runs(job.sampling.runs) for breach in breaches)
    by_type = None
    if measures := _measures(job, match):
        by_type = forms_by_type(game, dynamics, agent, job.discounts, measures)
    return _Pass(excess, Evaluation("exact", by_type=by_type, breaches=breaches, trace=trace))


def _measures(job: Job, match: Match) -> list[Measure]:
    """Those that will be read by type. Each takes a pass."""
    game = job.game
    if job.for_choice or game.prices_leaving:
        return every_measure(len(game.names.costs), len(job.discounts))
    is_shared = game.is_endless or (match.agent and not match.discount)
    if game.risk_aversion is not None or (job.wants_by_type and is_shared):
        return every_measure(0, len(job.discounts))
    return [Measure("burden", job.slot_of(match))] if job.wants_by_type else []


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
