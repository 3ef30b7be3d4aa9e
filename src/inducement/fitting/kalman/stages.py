"""One round of a game that is quadratic once its yes/no conditions and cycles are fixed.

The agent faces f = (1, θ, a, g, k): the type, the contract's offset, the Gaussian conditions and
the stocks. With the action v, c = (f, v). `model.quadratic.conditional` defines the cases.
"""

import dataclasses
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inducement.model.conditions import Chance, Stationary
from inducement.model.functions import Formulas, RoundFunction
from inducement.model.game import Game
from inducement.model.quadratic.conditional import Cases, cases_of, cost_forms
from inducement.model.quadratic.conditional_play import queue_places
from inducement.model.quadratic.stage import Stage, stage_for, stage_from
from inducement.replay.records import Records
from inducement.spec.errors import InfiniteRiskError, NoSolutionError
from inducement.spec.syntax import parse


class StageOutputs(NamedTuple):
    """A round's outputs are its mean signals, then the next stocks."""

    direct: np.ndarray
    """`[outputs, f]`, if the action were zero."""
    by_action: np.ndarray
    by_signal: np.ndarray
    """`[outputs, signals]`: a stock may read the signals, with their noise."""
    action: np.ndarray
    """`[actions, f]`: the myopic one."""
    curvature: np.ndarray
    """The quadratic part of the agent's burden in the action."""


def agents_side(game: Game) -> Game:
    """The game without leaving, and without the costs that no signal depends on."""
    game = game.with_choice_at_start()
    if not game.why_not_quadratic or not isinstance(game.costs, Formulas):
        return game
    principal, agent = game.costs.trees[:2]
    trees = (principal if game.contract is None else parse("0"), agent)
    costs = dataclasses.replace(game.costs, keys=game.costs.keys[:2], trees=trees)
    names = game.names._replace(outcomes=())
    return dataclasses.replace(game, names=names, costs=costs, plausible=None)


def names_of(game: Game, kind: type) -> tuple[str, ...]:
    """The names of one kind of condition."""
    pairs = zip(game.names.conditions, game.conditions.each, strict=True)
    return tuple(name for name, each in pairs if isinstance(each, kind))


def current_places(game: Game, kind: type) -> np.ndarray:
    """Where this round's values lie among the queues of one kind of condition."""
    lengths = [each.queue_length for each in game.conditions.each if isinstance(each, kind)]
    return np.cumsum([0, *lengths])[:-1]


def queues_in(game: Game, records: Records, kind: type) -> np.ndarray:
    """`[rows, entries]`: the queues of one kind of condition.

    Where the log does not show a coming value, a Gaussian one is its forecast, and another is NaN.
    """
    if not len(places := queue_places(game.conditions, kind)):
        return np.zeros((len(records.log), 0))
    queues = records.upcoming(game.conditions).copy()
    for condition, own in game.conditions.apart(np.arange(queues.shape[1])):
        for i in own[1:] if isinstance(condition, Stationary) else ():
            forecast = condition.drawn(queues[:, i - 1], 0.0)
            queues[:, i] = np.where(np.isnan(queues[:, i]), forecast, queues[:, i])
    return queues[:, places]


def case_numbers(game: Game, queues: np.ndarray, rounds: np.ndarray) -> np.ndarray:
    """The case in some rounds, from the yes/no conditions' queues `[rounds, entries]`."""
    if not game.names.conditions:
        return np.zeros(len(rounds), int)
    now, period = queues[:, current_places(game, Chance)] > 0, cases_of(game).period
    return now @ 2 ** np.arange(now.shape[1]) * period + rounds % period


def affine_table(cases: Cases, function: RoundFunction, inputs: tuple[str, ...]) -> np.ndarray:
    """`[cases, entries, 1 + inputs]`: the matrix of a function in each case."""
    assert isinstance(function, Formulas)
    monomials = [(), *((name,) for name in inputs)]
    entries = range(len(function.trees))
    return np.stack([cases.table(cases.terms(function, i, 1), monomials) for i in entries], axis=1)


class Stages:
    """A game's rounds, in any case and under any slope."""

    def __init__(self, game: Game) -> None:
        self._game, self._known = game, dict[tuple[int, bytes], StageOutputs]()

    def at(self, case: int, slope: np.ndarray) -> StageOutputs:
        """Raises `NoSolutionError` if the agent has no one best action."""
        if (key := (case, slope.tobytes())) not in self._known:
            self._known[key] = self._outputs(case, slope)
        return self._known[key]

    def _outputs(self, case: int, slope: np.ndarray) -> StageOutputs:
        game = self._game
        if game.has_quadratic_form:
            stage = stage_for(game.quadratic, slope)
        else:
            stage = self._stage(case, slope)
        if not stage.has_finite_risk:
            raise InfiniteRiskError
        if not stage.convex:
            raise NoSolutionError(
                "agent.cost: under the log's slope, it has no single minimum in the agent's "
                "actions. Make it convex in them, or correct the slope."
            )
        outputs, facing = stage.lift[game.positions.signals], stage.response.shape[1]
        by_signal = np.zeros((len(outputs),) * 2)
        if game.next_stocks is not None:
            stocks = self._stock_table[case]
            noisy = stocks @ stage.noise_lift[: stocks.shape[1]]
            rest = stocks @ stage.lift[: stocks.shape[1]] - noisy @ outputs
            outputs, by_signal = np.r_[outputs, rest], np.r_[by_signal, noisy]
        direct, by_action = outputs[:, :facing], outputs[:, facing:]
        return StageOutputs(direct, by_action, by_signal, stage.response, stage.curvature)

    def _stage(self, case: int, slope: np.ndarray) -> Stage:
        """As `stage_for`, with x = (1, variables, estimates). No cost here reads an estimate."""
        game, at, forms = self._game, self._game.positions, self._forms[case]
        noise_lift = np.zeros((forms.shape[1], slope.shape[1]))
        noise_lift[at.principal_actions], noise_lift[at.signals] = slope, np.eye(slope.shape[1])
        places = [0, *(1 + game.names.variables.index(name) for name in self._core)]
        lift = np.eye(len(noise_lift))[:, places] + noise_lift @ self._signal_table[case]
        return stage_from(game, forms, slope, lift, noise_lift)

    @cached_property
    def _core(self) -> tuple[str, ...]:
        """The names of c, after its 1."""
        names, gaussian = self._game.names, names_of(self._game, Stationary)
        return names.types + names.principal_actions + gaussian + names.stocks + names.agent_actions

    @cached_property
    def _forms(self) -> np.ndarray:
        forms = cost_forms(self._game)
        return forms.reshape(-1, *forms.shape[2:])

    @cached_property
    def _signal_table(self) -> np.ndarray:
        return affine_table(cases_of(self._game), self._game.signal, self._core)

    @cached_property
    def _stock_table(self) -> np.ndarray:
        game = self._game
        assert game.next_stocks is not None
        return affine_table(cases_of(game), game.next_stocks, game.names.variables)
