"""A pairing's evaluation, estimated from simulated runs."""

from collections.abc import Sequence

import jax
import numpy as np

from inducement.model.game import Game
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.linear import AffineAgent
from inducement.model.tally import Tally
from inducement.numerics.arrays import Array
from inducement.simulate.simulation import Sample, Simulation
from inducement.solvers.by_type import Measure
from inducement.solvers.costs import Costs, costs_from
from inducement.solvers.fitted_by_type import FittedByType
from inducement.solvers.interface import Evaluation, Job, Match, Presence
from inducement.solvers.sampled_risk import SampledBurdens, sampled_burdens
from inducement.solvers.traces import traced

QUANTILES = {"q05": 0.05, "q50": 0.5, "q95": 0.95}

_LARGEST_SUM = 1e150
"""Past this, a variance overflows."""


def mean_and_stderr(runs: Array) -> tuple[float, float]:
    return float(runs.mean()), float(runs.std(ddof=1) / len(runs) ** 0.5)


def needs_equivalents(job: Job, match: Match) -> bool:
    """Whether a figure of this match is a certainty equivalent. Myopic play gains nothing."""
    return job.game.risk_aversion is not None and (job.wants_by_type or not match.is_myopic)


def sampled_evaluation(
    method: str, job: Job, match: Match, simulation: Simulation, own: Sample, myopic: Sample
) -> Evaluation:
    """Each cost is the known-type cost, plus the excess over known-type play on the same draws.

    Where the first is exact, that removes most of the sampling error.
    """
    game, benchmark = job.game, simulation.known_type.tally

    if not _has_finite_rounds(game, match):
        return Evaluation(method, is_too_risky=True)

    def excess(sample: Sample) -> Tally:
        return sample.tally._replace(sums=sample.tally.sums - benchmark.sums)

    if not all(
        (abs(each.tally.sums) < _LARGEST_SUM).all() for each in (own, myopic, simulation.known_type)
    ):
        return Evaluation(method, diverges=True)
    if game.why_not_quadratic or not game.has_contract:
        known = (benchmark.sums / benchmark.mass[:, None])[: len(game.names.costs)]
    else:
        known = game.quadratic.known_type_costs
    by_run = costs_from(known, excess(own), excess(myopic))[-len(job.discounts) :]
    costs, stderrs = (
        jax.tree.map(lambda runs, i=i: mean_and_stderr(runs)[i], by_run) for i in range(2)
    )
    burdens = sampled_burdens(job, own) if needs_equivalents(job, match) else None
    if burdens is not None:
        costs, stderrs = _with_risk(costs, stderrs, burdens, sampled_burdens(job, myopic))
        if np.isnan(costs[job.slot_of(match)].agent_gain):
            return Evaluation(method, is_too_risky=True)
    per_round = own.tally.sums / own.tally.mass[:, None]
    quantiles = np.quantile(per_round[PRINCIPAL], list(QUANTILES.values()))
    extra_cost = per_round[PRINCIPAL] - myopic.tally.sums[PRINCIPAL] / myopic.tally.mass[PRINCIPAL]
    trace, breaches = traced(game, own.curves)
    return Evaluation(
        method,
        costs=costs,
        stderrs=stderrs,
        extra_cost_stderr=mean_and_stderr(extra_cost)[1],
        quantiles=dict(zip(QUANTILES, quantiles.tolist(), strict=True)),
        by_type=_by_type(job, match, simulation, own, burdens) if job.wants_by_type else None,
        presence=None if own.presence is None else _presence(*own.presence),
        breaches=breaches,
        trace=trace,
        paths=own.paths,
    )


def _has_finite_rounds(game: Game, match: Match) -> bool:
    """False if a closed form shows that every round's certainty equivalent is infinite."""
    stage = None if game.leaves_any_round else match.principal.constant_stage()
    return stage is None or stage.risk is None or bool(stage.risk.is_finite)


@np.errstate(invalid="ignore")
def _with_risk(
    costs: Sequence[Costs], stderrs: Sequence[Costs], own: SampledBurdens, myopic: SampledBurdens
) -> tuple[tuple[Costs, ...], tuple[Costs, ...]]:
    """Both again, with gains in certainty equivalents. A gain is NaN if one is infinite."""
    gains, spreads = np.transpose(list(map(mean_and_stderr, myopic.given_start - own.given_start)))
    gains = np.where(np.isfinite(gains), gains, np.nan)
    spreads = np.hypot(spreads, own.doubt(myopic) * (gains != 0))

    def replaced(each: Sequence[Costs], values: Array) -> tuple[Costs, ...]:
        return tuple(x._replace(agent_gain=float(y)) for x, y in zip(each, values, strict=True))

    return replaced(costs, gains), replaced(stderrs, spreads)


def _presence(worked: Array, remains: Array) -> Presence:
    (gone, gone_stderr), (share, share_stderr) = map(mean_and_stderr, (1 - remains, worked))
    return Presence(gone, share, gone_stderr, share_stderr)


def _by_type(
    job: Job, match: Match, simulation: Simulation, own: Sample, risky: SampledBurdens | None
) -> FittedByType:
    game, count = job.game, len(job.game.names.costs)
    per_round = own.tally.sums / own.tally.mass[:, None]
    neutral = [per_round[AGENT], *per_round[count:]][-len(job.discounts) :]
    burdens = [Measure("burden", i) for i in range(len(job.discounts))]
    figures = {Measure("cost", i): each for i, each in enumerate(per_round[:count])}
    figures.update(zip(burdens, risky.given_type if risky else neutral, strict=True))
    if own.presence is not None:
        figures[Measure("worked")], figures[Measure("remains")] = own.presence
    doubts = dict(zip(burdens, risky.doubt(), strict=True)) if risky else {}
    is_linear = match.principal.is_linear and isinstance(match.agent, AffineAgent | None)
    is_quadratic = is_linear and not game.why_not_quadratic
    return FittedByType(
        game.types, simulation.type_draws, figures, doubts, is_quadratic=is_quadratic
    )
