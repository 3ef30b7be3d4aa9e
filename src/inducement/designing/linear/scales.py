"""Typical sizes of a game's variables and costs, so that a search does not depend on units."""

from typing import NamedTuple

import numpy as np

from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.one_round import myopic_play
from inducement.model.quadratic.slopes import variable_units
from inducement.numerics.arrays import Array, beside, with_one

_MOST_NOISE_RATIO = 10


class Scales(NamedTuple):
    centre: Array
    """The mean of x in the first round, under the prior's contract and myopic play."""
    spread: Array
    """How far each entry of x typically moves."""
    costs: Array
    """How much such moves change the principal's cost and the agent's."""
    outcomes: Array


def scales_of(game: QuadraticGame) -> Scales:
    """With x = (1, θ, u, v, y) and a cost xᵀCx, its scale is `sᵀ|C|s + 2|C·centre|ᵀs`.

    The spread s is the sd of a type or signal, and a matching size for an action.
    """
    at, family, units = game.positions, game.family, variable_units(game)
    mean = with_one(game.prior.mean)
    centre = myopic_play(family.stage) @ beside(mean, family.offset @ mean)
    types = game.types.spread(game.clock.rounds)
    shown = (family.loading @ types @ family.loading.T).diagonal()
    signals = shown + game.noise_covariance.diagonal()
    known = np.zeros(len(units))
    known[at.types], known[at.signals] = np.sqrt(types.diagonal()), np.sqrt(signals)
    # Actions move with the type, so very large noise in a signal says nothing of their size.
    informative = known.copy()
    if types.any():
        informative[at.signals] = np.minimum(known[at.signals], _MOST_NOISE_RATIO * np.sqrt(shown))
    ratios = (informative / units)[informative > 0]
    spread = np.where(known > 0, known, units * (np.median(ratios) if ratios.size else 1.0))
    spread[0] = 0
    forms = game.costs
    costs = abs(forms) @ spread @ spread + 2 * abs(forms @ centre) @ spread
    return Scales(centre, spread, *np.split(np.where(costs > 0, costs, 1.0), [2]))
