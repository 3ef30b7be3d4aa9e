"""A pairing's evaluation, estimated from simulated runs."""

import jax
import numpy as np

from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.tally import Tally
from inducement.numerics.arrays import Array
from inducement.simulate.simulation import Sample, Simulation
from inducement.solvers.by_type import Measure
from inducement.solvers.costs import costs_from
from inducement.solvers.fitted_by_type import FittedByType
from inducement.solvers.interface import Evaluation, Job, Presence
from inducement.solvers.traces import traced

QUANTILES = {"q05": 0.05, "q50": 0.5, "q95": 0.95}

_LARGEST_SUM = 1e150
"""Past this, a variance overflows."""


def mean_and_stderr(runs: Array) -> tuple[float, float]:
    return float(runs.mean()), float(runs.std(ddof=1) / len(runs) ** 0.5)


def sampled_evaluation(
    method: str, job: Job, simulation: Simulation, own: Sample, myopic: Sample, *, is_linear: bool
) -> Evaluation:
    """Each cost is the known-type cost, plus the excess over known-type play on the same draws.

    Where the first is exact, that removes most of the sampling error. `is_linear` says that both
    players are, so that in a quadratic game each figure is quadratic in the first type.
    """
    game, benchmark = job.game, simulation.known_type.tally

    def excess(sample: Sample) -> Tally:
        return sample.tally._replace(sums=sample.tally.sums - benchmark.sums)

    if not all(
        (abs(each.tally.sums) < _LARGEST_SUM).all() for each in (own, myopic, simulation.known_type)
    ):
        return Evaluation(method, diverges=True)
    if game.why_not_quadratic:
        known = (benchmark.sums / benchmark.mass[:, None])[: len(game.names.costs)]
    else:
        known = game.quadratic.known_type_costs
    by_run = costs_from(known, excess(own), excess(myopic))[-len(job.discounts) :]
    per_round = own.tally.sums / own.tally.mass[:, None]
    quantiles = np.quantile(per_round[PRINCIPAL], list(QUANTILES.values()))
    extra_cost = per_round[PRINCIPAL] - myopic.tally.sums[PRINCIPAL] / myopic.tally.mass[PRINCIPAL]
    trace, breaches = traced(game, own.curves)
    return Evaluation(
        method,
        costs=jax.tree.map(lambda runs: mean_and_stderr(runs)[0], by_run),
        stderrs=jax.tree.map(lambda runs: mean_and_stderr(runs)[1], by_run),
        extra_cost_stderr=mean_and_stderr(extra_cost)[1],
        quantiles=dict(zip(QUANTILES, quantiles.tolist(), strict=True)),
        by_type=_by_type(job, simulation, own, is_linear) if job.wants_by_type else None,
        presence=None if own.presence is None else _presence(*own.presence),
        breaches=breaches,
        trace=trace,
        paths=own.paths,
    )


def _presence(worked: Array, remains: Array) -> Presence:
    (gone, gone_stderr), (share, share_stderr) = map(mean_and_stderr, (1 - remains, worked))
    return Presence(gone, share, gone_stderr, share_stderr)


def _by_type(job: Job, simulation: Simulation, own: Sample, is_linear: bool) -> FittedByType:
    game, count = job.game, len(job.game.names.costs)
    per_round = own.tally.sums / own.tally.mass[:, None]
    burdens = [per_round[AGENT], *per_round[count:]][-len(job.discounts) :]
    figures = {Measure("cost", i): each for i, each in enumerate(per_round[:count])}
    figures |= {Measure("burden", i): each for i, each in enumerate(burdens)}
    if own.presence is not None:
        figures[Measure("worked")], figures[Measure("remains")] = own.presence
    is_quadratic = is_linear and not game.why_not_quadratic
    return FittedByType(game.types, simulation.type_draws, figures, {}, is_quadratic=is_quadratic)
