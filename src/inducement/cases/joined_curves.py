"""The curves and paths of a row whose agents choose, from simulated runs of each offer's takers."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from inducement.cases.rows import Row
from inducement.model.curves import Curves
from inducement.model.game import Game
from inducement.model.myopic import known_type_pairing
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.round import Pairing
from inducement.model.tally import discounts_for
from inducement.numerics.arrays import Array
from inducement.simulate.simulation import Sample, Sampling, Simulation, simulate
from inducement.solvers.interface import Job
from inducement.solvers.joining.absence import absent_game
from inducement.solvers.joining.figures import Population
from inducement.solvers.traces import traced


def with_play(
    job: Job, row: Row, pairings: Mapping[str, tuple[Game, Pairing]], known_type_cost: float
) -> Row:
    """The row with what the job wants kept. `pairings` has each takeable offer's players."""
    population, sampling = (
        row.population,
        dataclasses.replace(job.sampling, curves=job.wants_curves),
    )
    assert population is not None
    clock = min((game.clock for game, _ in pairings.values()), key=lambda each: each.rounds)
    whole = dataclasses.replace(job.game, clock=clock)
    places = [list(row.offers).index(name) for name in pairings]
    simulations = [
        simulate(
            dataclasses.replace(game, clock=clock),
            [pairing],
            discounts_for(game, []),
            sampling,
            [functools.partial(_takes, population, i)],
        )
        for i, (game, pairing) in zip(places, pairings.values(), strict=True)
    ]
    samples = {name: x.samples[0] for name, x in zip(pairings, simulations, strict=True)}
    if sampling.paths:
        row = _with_paths(row, samples, sampling.paths)
    if not sampling.curves:
        return row
    absent = _absent_curves(whole, population, sampling) if population.absent else None
    curves = _mixed(whole, row, simulations, absent, known_type_cost)
    trace, breaches = traced(whole, curves)
    breaches = tuple(each.from_runs(sampling.runs) for each in breaches)
    return dataclasses.replace(row, trace=trace, breaches=breaches)


def _takes(population: Population, offer: int, draws: Array) -> Array:
    return population.counts(draws)[offer]


def _with_paths(row: Row, samples: Mapping[str, Sample], count: int) -> Row:
    """Each offer gives paths in proportion to its takers."""
    taken = {name: x for name, x in samples.items() if x.paths is not None}
    if not taken:
        return row
    shares = np.cumsum([0, *(each.selected_share for each in taken.values())])
    counts = np.diff((count * shares / shares[-1]).round().astype(int))
    paths = [each.paths[:n] for each, n in zip(taken.values(), counts, strict=True)]  # type: ignore[index]
    offers = np.repeat(np.array(list(taken), object), list(map(len, paths))) if row.shares else None
    return dataclasses.replace(row, paths=np.concatenate(paths), path_offers=offers)


def _absent_curves(game: Game, population: Population, sampling: Sampling) -> Curves | None:
    """The principal's outside cost among those who stay out, on the same draws of the type."""
    alone = absent_game(game)
    given = (
        [known_type_pairing(alone)],
        discounts_for(alone, []),
        dataclasses.replace(sampling, paths=0),
    )
    return simulate(alone, *given, [lambda draws: ~population.works(draws)]).samples[0].curves


def _mixed(
    game: Game, row: Row, simulations: Sequence[Simulation], absent: Curves | None, known: float
) -> Curves:
    """Costs count everyone. Variables and ranges are among those who work."""
    benchmark = simulations[0].known_type.curves
    assert benchmark is not None
    samples = [each.samples[0] for each in simulations]
    parts = [(each.selected_share, each.curves) for each in samples if each.curves]
    nothing = np.zeros(game.clock.rounds)
    working = [share * (nothing + (1 if x.present is None else x.present)) for share, x in parts]
    present = sum(working, nothing)

    def among_workers(values: Sequence[Array], like: Array) -> Array:
        terms = (x[:, None] * np.nan_to_num(y) for x, y in zip(working, values, strict=True))
        return sum(terms, 0 * like) / np.where(present > 0, present, np.nan)[:, None]

    mean = among_workers([x.mean for _, x in parts], benchmark.mean)
    variance = among_workers([x.variance + (x.mean - mean) ** 2 for _, x in parts], mean)
    outside = among_workers([x.implausible for _, x in parts], benchmark.implausible)
    out = 1 - sum(share for share, _ in parts)
    costs = sum((share * x.costs for share, x in parts), 0 * benchmark.costs)
    if absent is not None and game.outside_cost is not None:
        costs[:, PRINCIPAL] += out * absent.costs[:, PRINCIPAL]
        costs[:, AGENT] += out * game.outside_cost
    regret = costs[:, PRINCIPAL] - benchmark.costs[:, PRINCIPAL]
    if not game.is_endless:  # The row's own figures are more exact than the runs' mean.
        levels = np.array([row.values[name] for name in game.names.costs])
        costs = _levelled(game, costs, levels)
        regret = _levelled(game, regret[:, None], levels[:1] - known)[:, 0]
    return Curves(
        costs,
        regret,
        mean,
        variance,
        np.nan_to_num(outside),
        present if game.prices_leaving else None,
    )


def _levelled(game: Game, curves: Array, levels: Array) -> Array:
    """The first few costs' curves, each moved so that its weighted mean is its level."""
    scored = curves[game.clock.history :]
    weights = discounts_for(game, [])[: len(levels)] ** np.arange(len(scored))[:, None]
    return curves + levels - np.average(scored, 0, weights)
