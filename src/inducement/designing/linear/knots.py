"""Terms that are linear in time between knots, so that a long game has few unknowns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.model.quadratic.game import QuadraticGame
from inducement.numerics.arrays import Array

_LEAST_WEIGHT = 1e-6


class KnotSpacing(NamedTuple):
    every_round: int
    """A stretch this short has a knot in every round."""
    ratio: float
    """Of one knot's distance from the nearer end to the last one's."""
    counts: tuple[int, int]
    """The fewest and the most knots in each half, beyond its first."""
    spare: int = 0
    """Added to that count."""


def ramps_from(
    game: QuadraticGame, first: int, breaks: Sequence[int], spacing: KnotSpacing
) -> tuple[Array, Array]:
    """Each knot's weight in each round, `[rounds, knots]`, and the share of the game it covers.

    Knots are dense near round `first` and the last, and on both sides of each break. Scaling each
    unknown by the root of its share evens out the curvature of the cost.
    """
    rounds, times = game.clock.rounds, np.arange(game.clock.rounds)
    knots = times[first:]
    if len(knots) > spacing.every_round:
        half = (len(knots) + 1) / 2
        count = int(np.clip(np.log(half) / np.log(spacing.ratio), *spacing.counts)) + spacing.spare
        steps = np.geomspace(1, half, count + 1).round().astype(int) - 1
        sides = [each - shift for each in breaks for shift in (0, 1)]
        knots = np.array([*(first + steps), *(rounds - 1 - steps[:-1]), *sides])
        knots = np.unique(knots.clip(first, rounds - 1))
    ramps = np.column_stack([np.interp(times, knots, unit) for unit in np.eye(len(knots))])
    ramps[:first] = 0
    weights = game.principal_discount ** np.maximum(times - game.clock.history, 0)
    weights = np.maximum(weights, _LEAST_WEIGHT)
    return ramps, weights @ ramps / weights.sum()
