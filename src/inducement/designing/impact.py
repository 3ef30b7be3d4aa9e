"""Who gains and who loses under a recommendation, by type."""

from typing import NamedTuple

import numpy as np

from inducement.designing.candidates import Candidate
from inducement.designing.scoring import ScoredRow, type_draws
from inducement.model.type_process import Listed
from inducement.numerics.arrays import Array

_STEPS = np.linspace(-2.56, 2.56, 41)
SHOWN = [10, 20, 30]
"""The steps that are the 10th, 50th and 90th percentiles."""


class BurdensAlong(NamedTuple):
    """Along one type, with the others at their typical values for it."""

    name: str
    values: Array
    before: Array
    after: Array
    is_listed: bool


class Impact(NamedTuple):
    """On the agents who play one strategy. One who would do better outside counts at that cost."""

    strategy: str
    mean_change: float
    """In the burden."""
    gainers: float
    losers: float
    along: list[BurdensAlong]


def impacts(today: Candidate, chosen: Candidate) -> list[Impact]:
    """For each strategy that the design is for."""
    if not (today.stated.is_bounded and chosen.stated.is_bounded):
        return []
    return list(map(_impact, today.stated.plays[0], chosen.stated.plays[0]))


def _impact(before: ScoredRow, after: ScoredRow) -> Impact:
    game = before.game

    def burdens(draws: Array) -> list[Array]:
        outside = np.inf if game.outside_cost is None else game.outside_cost
        return [np.minimum(each.burdens(draws), outside) for each in (before, after)]

    def along(i: int) -> BurdensAlong:
        draws = game.types.draws_along(i, _STEPS)
        is_listed = bool(game.types.shapes) and isinstance(game.types.shapes[i], Listed)
        values = game.types.first_values(draws)[i]
        old, new = burdens(draws)
        return BurdensAlong(game.names.types[i], values, old, new, is_listed)

    old, new = burdens(type_draws(game))
    change, noticeable = new - old, 1e-6 * abs(old).max()
    varying = np.flatnonzero(game.types.population.covariance.diagonal() > 0).tolist()
    gainers, losers = (float((sign * change > noticeable).mean()) for sign in (-1, 1))
    return Impact(
        before.row.strategy, float(change.mean()), gainers, losers, [*map(along, varying)]
    )
