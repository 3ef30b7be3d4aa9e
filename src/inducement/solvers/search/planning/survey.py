"""Myopic play against a rule, and the scales that it gives to costs and actions."""

from typing import NamedTuple

import numpy as np

from inducement.model.game import Game
from inducement.model.players import Principal
from inducement.numerics.arrays import Array
from inducement.solvers.search.planning.rehearsal import Rehearsal, States

SHORT_GAME, LONG_GAME = 16, 96
"""Rounds. A short game can afford more runs and passes, and a long one fewer runs."""
_SAMPLED_ROUNDS = 4
_SIZES = 2.0 ** np.arange(-128, 128, 2)


class Survey(NamedTuple):
    rehearsal: Rehearsal
    seed: int
    """Of the runs that were played."""
    costs: Array
    """Each run's discounted mean cost."""
    actions: Array
    """`[states, actions]`, from a few rounds."""
    stake: float
    """The standard deviation of a round's expected cost, which may be zero."""
    units: Array
    """For each action, a push that moves a signal by its noise's sd or that costs `stake`."""


def survey_of(game: Game, principal: Principal, discount: float, seed: int) -> Survey:
    """Play myopically, on runs that no audit with this seed has."""
    history, rounds = game.clock.history, game.clock.rounds
    size = 2048 if rounds <= SHORT_GAME else 1024 if rounds <= LONG_GAME else 512
    rehearsal, totals = Rehearsal(game, principal, discount, size), np.zeros(size)
    sampled = np.linspace(history, rounds - 1, _SAMPLED_ROUNDS).round()
    sample, steps = [], []
    for states, step in rehearsal.played(rehearsal.myopic_plans, seed):
        totals += rehearsal.weights[states.t] * step.best_cost
        if states.t in sampled:
            sample.append(states)
            steps.append(step)
    costs = np.concatenate([step.best_cost for step in steps])
    stake = float(costs.std()) if costs.std() > 1e-6 * abs(costs).max() else 0.0
    directions = np.eye(len(game.names.agent_actions))
    units = np.array([_unit(rehearsal, sample, stake, each) for each in directions])
    return Survey(rehearsal, seed, totals, np.vstack([step.best for step in steps]), stake, units)


def _unit(rehearsal: Rehearsal, sample: list[States], stake: float, direction: Array) -> float:
    """The least push in a direction that has a noticeable effect, among pushes of every size."""
    game, runs = rehearsal.game, np.arange(rehearsal.size)
    noise = np.sqrt(game.noise_covariance.diagonal())
    pushes = np.outer((-1) ** (runs // len(_SIZES)) * _SIZES[runs % len(_SIZES)], direction)
    effects = []
    for states in sample:
        step = rehearsal.replayed(rehearsal.myopic, states, pushes)
        shift = (abs(step.signal_shift) / np.where(noise > 0, noise, np.inf)).max(axis=1)
        price = abs(step.played_cost - step.best_cost) / (stake or np.inf)
        effects.append(np.fmax(shift, np.sqrt(price)))
    effect = np.nan_to_num(effects, posinf=1e300).reshape(-1, len(_SIZES)).mean(axis=0)
    rung = (effect >= 1).argmax()
    if effect[rung] >= 1:
        return _SIZES[rung] / min(effect[rung], 4)
    return float(direction @ (rehearsal.ranges[1] - rehearsal.ranges[0])) / 16 or 1.0
