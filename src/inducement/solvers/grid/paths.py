"""Simulated runs. They show where a grid must lie, and the figures are measured along them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.model.action_ranges import bounds_of
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.players import Agent
from inducement.numerics.arrays import Array
from inducement.solvers.grid.rounds import Planner, Rounds
from inducement.solvers.grid.tables import GridTable

_CLOUD, _EXPLORERS, _DETOURS = 1024, 512, 256
_LARGEST = 1e150
"""Past this, a variance overflows."""


class PlayDivergesError(ArithmeticError):
    """Play overflows, or reaches a formula that has no value."""


class Paths(NamedTuple):
    """Arrays are indexed by round first."""

    states: Array
    """`[rounds, runs, entries]`, as each round begins."""
    actions: Array
    agent_costs: Array
    """`[rounds, runs]`. Every run goes on as if the agent stayed."""
    mean: Array
    variance: Array
    """Of `Played.recorded`, across runs."""
    implausible: Array
    """The share of runs outside each plausible range."""

    @property
    def runs(self) -> int:
        return self.states.shape[1]

    @property
    def clouds(self) -> Array:
        """Enough of the states to show where play goes."""
        return self.states[:, :_CLOUD]


def is_number(array: Array) -> Array:
    return abs(array) < _LARGEST


def played(
    rounds: Rounds, who: Agent | Planner, runs: int, ahead: Sequence[GridTable] | None = None
) -> Paths:
    """The first runs of the setting's draws. A planner needs each round's table of what follows."""
    setting, game = rounds.setting, rounds.setting.game
    states, by_round = rounds.first_states(setting.draws(-1, runs)), []
    for t in range(game.clock.rounds):
        actions = rounds.actions(who, t, states, rounds.loaded(ahead[t]) if ahead else None)
        following, recorded = rounds.advance(t, states, actions, setting.draws(t, runs))
        if not is_number(recorded).all():
            raise PlayDivergesError
        by_round.append((states, actions, agent_costs(game, recorded), *_moments(game, recorded)))
        states = following
    paths = Paths(*map(np.array, zip(*by_round, strict=True)))
    if not is_number(paths.states).all():
        raise PlayDivergesError
    return paths


def agent_costs(game: Game, recorded: Array) -> Array:
    """`[runs]`, from each run's `Played.recorded`."""
    return recorded[:, AGENT - len(game.names.costs)]


def _moments(game: Game, recorded: Array) -> tuple[Array, Array, Array]:
    outside = np.zeros(0)
    if limits := game.plausible:
        levels = recorded[:, game.plausible_places]
        outside = ((levels < limits.lower) | (levels > limits.upper)).mean(axis=0)
    return recorded.mean(axis=0), recorded.var(axis=0), outside


def among_present(rounds: Rounds, paths: Paths, present: Array) -> Paths:
    """The paths with the moments of the runs marked in `present[rounds, runs]`, or else of all."""
    setting, runs, by_round = rounds.setting, present.shape[1], []
    for t, is_present in enumerate(present):
        rows = paths.states[t, :runs], paths.actions[t, :runs], setting.draws(t, runs)
        recorded = rounds.advance(t, *rows)[1][is_present | ~is_present.any()]
        mean, variance, outside = _moments(setting.game, recorded)
        by_round.append((mean, variance, outside * is_present.mean()))
    return Paths(*paths[:3], *map(np.array, zip(*by_round, strict=True)))


def explored(rounds: Rounds, myopic: Paths, ranges: Array) -> list[Array]:
    """Each round's states under myopic play, and where random or constant actions would lead."""
    setting, rng = rounds.setting, np.random.default_rng(rounds.setting.seed)
    habits, clouds = (
        random_actions(rounds.setting.game, ranges, rng, _EXPLORERS),
        list(myopic.clouds),
    )
    states = clouds[setting.game.clock.history][:_EXPLORERS]
    for t in range(setting.game.clock.history, len(clouds) - 1):
        keeps_habit = rng.random((_EXPLORERS, 1)) < np.linspace(0, 2, _EXPLORERS)[:, None]
        actions = np.where(
            keeps_habit, habits, random_actions(rounds.setting.game, ranges, rng, _EXPLORERS)
        )
        states = _after(rounds, t, states, actions, clouds[t + 1])
        clouds[t + 1] = np.vstack([states, clouds[t + 1]])
    return clouds


def with_detours(rounds: Rounds, paths: Paths, ranges: Array) -> list[Array]:
    """Each round's states, and those that one random action would lead to from the last round's."""
    rng, clouds = np.random.default_rng(rounds.setting.seed), list(paths.clouds)
    for t in range(rounds.setting.game.clock.history, len(clouds) - 1):
        actions = random_actions(rounds.setting.game, ranges, rng, _DETOURS)
        detours = _after(rounds, t, paths.states[t, :_DETOURS], actions, clouds[t + 1])
        clouds[t + 1] = np.vstack([clouds[t + 1], detours])
    return clouds


def _after(rounds: Rounds, t: int, states: Array, actions: Array, safe: Array) -> Array:
    """A random action may lead where a formula has no value. That run takes a safe state."""
    following = rounds.advance(t, states, actions, rounds.setting.draws(t, len(states)))[0]
    return np.where(is_number(following).all(axis=1)[:, None], following, safe[: len(states)])


def random_actions(game: Game, ranges: Array, rng: np.random.Generator, runs: int) -> Array:
    """`[runs, actions]`, spread over the ranges, with a share at each end."""
    shares = rng.uniform(-0.1, 1.1, (runs, ranges.shape[1])).clip(0, 1)
    actions = ranges[0] + shares * np.ptp(ranges, axis=0)
    for i, bound in enumerate(bounds_of(game)):
        if bound.values is not None:
            actions[:, i] = rng.choice(bound.values, runs)
    return actions
