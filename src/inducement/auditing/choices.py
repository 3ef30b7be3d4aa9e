"""Who picks what: each offer's takers, and its burden along each type."""

from typing import NamedTuple

import numpy as np

from inducement.cases.rows import Row
from inducement.model.game import Game
from inducement.numerics.arrays import Array
from inducement.solvers.joining.figures import Population
from inducement.solvers.joining.partition import choices

_DRAWN, _SEARCHED = np.linspace(-3, 3, 241), np.linspace(-4, 4, 16_001)
_NOBODY = 1e-6


class Takers(NamedTuple):
    """The agents who make one choice at the start."""

    offer: str | None
    """None for those who stay out, or leave before the first scored round."""
    share: float
    mean_type: Array
    """NaN if there are none."""
    spans: list[tuple[float, float]]
    """Their values of the type, if only one varies. An open end is infinite."""


class AlongType(NamedTuple):
    """One type's values, with the other types at the centre of their distribution given it."""

    name: str
    values: Array
    burdens: Array
    """`[offers, values]`."""
    chosen: Array
    """The number of the offer taken at each value, or −1 for none."""


class Choices(NamedTuple):
    row: Row
    takers: list[Takers]
    along: list[AlongType]
    """For each type that varies."""


def choices_in(game: Game, row: Row) -> Choices:
    """The row must be that of a menu."""
    population = row.population
    assert population is not None
    varying = np.flatnonzero(game.types.population.covariance.diagonal() > 0).tolist()
    scan = _along(game, population, varying[0], _SEARCHED) if len(varying) == 1 else None
    split, takers = population.split, []
    joins = split.joins * ~population.leaves_at_once(split.draws)
    stays_out = (split.picks - joins).sum(axis=0)
    groups = [*enumerate(zip(row.offers, joins, strict=True)), (-1, (None, stays_out))]
    for number, (offer, weights) in groups:
        share = float(weights.sum())
        total = game.types.first_values(split.draws) @ weights
        mean = total / (share if share > _NOBODY else np.nan)
        if offer is not None or share > _NOBODY:
            takers.append(Takers(offer, share, mean, _spans(scan, number) if scan else []))
    return Choices(row, takers, [_along(game, population, i, _DRAWN) for i in varying])


def _along(game: Game, population: Population, i: int, steps: Array) -> AlongType:
    draws = game.types.draws_along(i, steps)
    burdens = population.burdens(draws)
    joins = choices(burdens, population.outside_cost)[1] & ~population.leaves_at_once(draws)
    chosen = np.where(joins.any(axis=0), joins.argmax(axis=0), -1)
    return AlongType(game.names.types[i], game.types.first_values(draws)[i], burdens, chosen)


def _spans(scan: AlongType, number: int) -> list[tuple[float, float]]:
    values = scan.values.copy()
    if len(values) == len(_SEARCHED):
        values[[0, -1]] = -np.inf, np.inf
    edges = np.flatnonzero(np.diff(scan.chosen == number, prepend=False, append=False))
    return [(values[first], values[last - 1]) for first, last in edges.reshape(-1, 2)]
