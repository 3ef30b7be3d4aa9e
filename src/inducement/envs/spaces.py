"""Ranges of actions that suit a learner, in the game's own units."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.players import View
from inducement.model.round import World
from inducement.numerics.arrays import Array

_REACH = 10
"""In units of an action's typical size. The range guides a learner, and clips nothing."""
_STEPS = 2.0 ** np.arange(-60, 61)


def type_sds(game: Game) -> Array:
    """How widely each type varies. One that does not takes the size of the noise."""
    sds = np.sqrt(game.types.spread(game.clock.rounds).diagonal())
    return np.where(sds > 0, sds, np.sqrt(game.noise_covariance.max()) or 1.0)


def estimate_range(game: Game) -> tuple[Array, Array]:
    """The lowest and highest estimates worth publishing."""
    reach = _REACH * (type_sds(game) + abs(game.mean_type(game.clock.rounds) - game.prior.mean))
    return game.prior.mean - reach, game.prior.mean + reach


def action_range(world: World, view: View, myopic: Callable[[View], Array]) -> tuple[Array, Array]:
    """The agent's bounds. An open end lies well past where myopic play goes from this view.

    An action's typical size is how far it moves with the type, plus the step that costs the agent
    as much as a typical error in the published estimate does. With no type, it is the action's own.
    """
    game, centre = world.game, myopic(view)
    shocks = np.random.default_rng(0).normal(size=(4, world.shocks_per_round))

    def cost(view: View, action: Array) -> float:
        signals = [world.signal(view, action, each) for each in (*shocks, *-shocks)]
        return np.mean([world.settle(view, action, signal).costs[AGENT] for signal in signals])

    shifts, usual = np.diag(type_sds(game)), cost(view, centre)
    moved = sum(abs(myopic(view._replace(type=view.type + shift)) - centre) for shift in shifts)
    contracts = [game.contract_for(view.contract.estimate + x) for x in (*shifts, *-shifts)]
    others = [cost(view._replace(contract=each), centre) for each in contracts]
    stake = max(abs(other - usual) for other in others or [cost(view, 2 * centre)])
    stake = stake or abs(usual) or 1.0

    def costly_step(direction: Array) -> float:
        def is_costly(step: float) -> bool:
            return not abs(cost(view, centre + step * direction) - usual) < stake

        return _STEPS[bisect_left(_STEPS[:-1], True, key=is_costly)]

    reach = _REACH * (moved + np.array([costly_step(each) for each in np.eye(len(centre))]))
    lowest, highest = centre - reach, centre + reach
    for i, bound in enumerate(game.bounds):
        low, high = bound.ends
        lowest[i] = lowest[i] if low is None else low
        highest[i] = highest[i] if high is None else high
    return lowest, highest
