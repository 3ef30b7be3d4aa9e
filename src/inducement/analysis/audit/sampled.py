"""An audit's row, estimated from simulated runs."""

import dataclasses

import numpy as np

from inducement.analysis.audit.rows import QUANTILES, Row, by_name, details, quit_share
from inducement.analysis.costs import costs_from
from inducement.engine.simulation import Sample, Simulation
from inducement.engine.tally import Tally
from inducement.model.game import Game
from inducement.model.stage import AGENT, PRINCIPAL
from inducement.numerics.arrays import Array

_MOST_REGRESSION_CELLS = 20_000_000
_LARGEST_SUM = 1e150
"""Past this, a variance overflows."""


def sampled_row(
    blank: Row,
    game: Game,
    known: Array,
    simulation: Simulation,
    own: Sample,
    myopic: Sample,
    slot: int,
) -> Row:
    """Fill in a row.

    Each cost is the exact known-type cost plus the sampled excess over known-type play on the same
    draws, which removes most of the sampling error.
    """

    def excess(sample: Sample) -> Tally:
        return sample.tally._replace(sums=sample.tally.sums - simulation.known_type.tally.sums)

    if not all((abs(each.tally.sums) < _LARGEST_SUM).all() for each in (own, myopic)):
        return dataclasses.replace(blank, diverges=True)
    by_run = by_name(game, costs_from(known, excess(own), excess(myopic), slot))
    per_round = own.tally.sums / own.tally.mass[:, None]
    quantiles = np.quantile(per_round[PRINCIPAL], list(QUANTILES.values()))
    extra_cost = per_round[PRINCIPAL] - myopic.tally.sums[PRINCIPAL] / myopic.tally.mass[PRINCIPAL]
    quitters = None
    if game.outside_cost is not None:
        quitters = quit_share(game, _fitted_quadratic(simulation.type_draws, per_round[AGENT]))
    return dataclasses.replace(
        blank,
        values={name: float(runs.mean()) for name, runs in by_run.items()},
        stderrs={name: _stderr(runs) for name, runs in by_run.items()},
        quantiles=dict(zip(QUANTILES, quantiles.tolist(), strict=True)),
        extra_cost_stderr=_stderr(extra_cost),
        quit_share=quitters,
        paths=own.paths,
        **details(game, own.curves),
    )


def _stderr(runs: Array) -> float:
    return float(runs.std(ddof=1) / len(runs) ** 0.5)


def _fitted_quadratic(draws: Array, costs: Array) -> Array:
    """The least-squares form in (1, draws). A run's own luck must not count towards quitting."""
    first, second = np.triu_indices(1 + len(draws))
    runs = min(len(costs), _MOST_REGRESSION_CELLS // len(first))
    points = np.vstack([np.ones(runs), draws[:, :runs]])
    form = np.zeros((len(points),) * 2)
    form[first, second] = np.linalg.lstsq((points[first] * points[second]).T, costs[:runs])[0]
    return (form + form.T) / 2
