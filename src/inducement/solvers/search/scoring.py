"""Scoring agents that a search has found, on runs that neither the searches nor the audit use."""

from collections.abc import Sequence

import numpy as np

from inducement.model.game import Game
from inducement.model.myopic import pairing_of
from inducement.model.players import Agent, Principal
from inducement.model.tally import discounts_for
from inducement.numerics.arrays import Array
from inducement.simulate.simulation import Sampling, simulate

_RUNS = 2048


def needs_levels(game: Game) -> bool:
    """Whether a choice depends even on costs that the agent cannot change."""
    return game.risk_aversion is not None or game.leaves_any_round


def burdens(
    game: Game, principal: Principal, agents: Sequence[Agent], discount: float, seed: int
) -> Array:
    """`[agents, runs]`: an estimate from each run of `V_1` over the sum of the weights."""
    sampling = Sampling(_RUNS * (1 + needs_levels(game)), seed ^ 2**62, threads=1)
    pairings = [pairing_of(game, principal, agent) for agent in agents]
    risky = range(len(agents) * (game.risk_aversion is not None))
    simulation = simulate(game, pairings, discounts_for(game, [discount]), sampling, risky=risky)
    return np.array(
        [
            (each.equivalents.given_start if each.equivalents else each.tally.sums)[-1]
            / each.tally.mass[-1]
            for each in simulation.samples
        ]
    )


def assured(gains: Array) -> Array:
    """The mean over a last axis of runs, less its standard error; −∞ if some gain has no value."""
    lower = gains.mean(axis=-1) - gains.std(axis=-1) / gains.shape[-1] ** 0.5
    return np.where(np.isfinite(lower), lower, -np.inf)
