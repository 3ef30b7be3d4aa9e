"""Where the weight of a certainty equivalent lies, which may be far from where play goes.

These runs draw each shock with its tilted chances, as in `model.tilt`. Grids must cover them, and
the nodes for noise must reach as far as their shocks do.
"""

from typing import NamedTuple

import numpy as np

from inducement.model.players import Agent
from inducement.model.tilt import PROBES, tilt_for, tilted_chances
from inducement.numerics.arrays import Array
from inducement.solvers.grid.passes import Values
from inducement.solvers.grid.paths import agent_costs, is_number
from inducement.solvers.grid.rounds import Planner, Rounds

_RUNS, _PROBED = 256, 32
"""Each probed run lends its chances to a few others, which start beside it."""
_RISING_LOAD = 0.25
"""A cost that curves by this much of what would make the weight endless is taken to do so, if the
weight is still rising at the last probe. Tables are flatter than the truth that far out."""


class Tails(NamedTuple):
    clouds: list[Array]
    """Each round's states."""
    tilt: int
    is_infinite: bool


def tails_of(rounds: Rounds, who: Agent | Planner, values: Values, column: int) -> Tails:
    """For one column of burdens."""
    setting, game = rounds.setting, rounds.setting.game
    rng, copies = np.random.default_rng(setting.seed), _RUNS // _PROBED
    states, tilt = rounds.first_states(setting.draws(-1, _PROBED)), 0
    clouds = [np.repeat(states, copies, axis=0)]
    for t in range(game.clock.rounds):
        actions = rounds.actions(who, t, states, rounds.loaded(values.ahead[t]))
        costs = values.aversions[column] * _probed(rounds, t, states, actions, values, column)
        chances = tilted_chances(costs, 1.0)
        if _runs_away(costs, chances):
            return Tails(clouds, tilt, True)
        tilt = max([tilt, *(tilt_for(x) for x in chances.swapaxes(0, 1))])
        draws = rng.random((len(states), copies, chances.shape[1], 1))
        places = (draws > chances.cumsum(axis=-1)[:, None, :, :-1]).sum(axis=-1)
        shocks = PROBES[places] + rng.uniform(-0.5, 0.5, places.shape) * np.diff(PROBES)[0]
        states, actions = (np.repeat(x, copies, axis=0) for x in (states, actions))
        following = rounds.advance(t, states, actions, shocks.reshape(_RUNS, -1))[0]
        clouds.append(np.where(is_number(following).all(axis=1)[:, None], following, states))
        states = clouds[-1][::copies]
    return Tails(clouds[:-1], tilt, False)


def _probed(
    rounds: Rounds, t: int, states: Array, actions: Array, values: Values, column: int
) -> Array:
    """`[states, shocks, probes]`: `cost + discount·V_{t+1}`, as each shock alone moves."""
    game, count = rounds.setting.game, rounds.setting.world.shocks_per_round
    lines = (np.eye(count)[:, None] * PROBES[:, None]).reshape(-1, count)
    before, done = (np.repeat(x, len(lines), axis=0) for x in (states, actions))
    following, recorded = rounds.advance(t, before, done, np.tile(lines, (len(states), 1)))
    is_scored = t >= game.clock.history
    costs = agent_costs(game, recorded) * is_scored
    if t + 1 < game.clock.rounds:
        discount = rounds.setting.columns.discounts[column] ** is_scored
        costs = costs + discount * values.now[t + 1].at(following.T, column)
    return costs.reshape(len(states), count, len(PROBES))


def _runs_away(powers: Array, chances: Array) -> bool:
    """Whether in most runs the weight of some shock rises to the last probe, ever more steeply."""
    third = len(PROBES) // 6
    for end, inwards in ((0, third), (-1, -third)):
        last, before, first = (powers[..., end + i * inwards] for i in range(3))
        load = (last - 2 * before + first) / (PROBES[third] - PROBES[0]) ** 2
        if (((chances[..., end] > 0.1) & (load > _RISING_LOAD)).mean(axis=0) > 0.5).any():
            return True
    return False
