"""What to expect of the signals of a game that is not quadratic."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from inducement.announcing.expected_signals import (
    ExpectedSignals,
    RangedValues,
    RecordedRounds,
    ScreeningModel,
)
from inducement.model.action_ranges import resting_action
from inducement.model.best_action import default_ranges
from inducement.model.conditions import Chance, Stationary
from inducement.model.functions import Formulas
from inducement.model.game import Game
from inducement.model.names import Variables
from inducement.spec.formulas import own_name

_FAR = 3.0
"""A type's effect on a signal is measured over this many sds, as a lognormal one's grows."""


def mean_conditions(game: Game) -> np.ndarray:
    """Each random condition's mean. A cycle is always known, and gets zero."""
    return np.array(
        [
            x.chance if isinstance(x, Chance) else x.mean if isinstance(x, Stationary) else 0.0
            for x in game.conditions.each
        ]
    )


def signal_means(
    game: Game, types: np.ndarray, action: np.ndarray, conditions: np.ndarray, stocks: np.ndarray
) -> np.ndarray:
    """`[rows, signals]`, for one action. A stock that is NaN counts at its start."""
    assert isinstance(game.signal, Formulas)
    stocks = np.where(np.isnan(stocks), game.first_stocks, stocks)
    known = Variables(types.T, None, action, None, conditions.T, stocks.T)
    return game.signal.by_row(known._replace(peers=known if game.peers else None), len(conditions))


@dataclass(frozen=True, eq=False)
class UsualSignals(ScreeningModel):
    """The agent may take any action in its range, so the spreads are wider than a solver's."""

    game: Game
    action_ranges: np.ndarray
    """`[2, actions]`."""

    def _means(self, deviation: np.ndarray, action: np.ndarray) -> np.ndarray:
        """For a deviation `[rows, types]` of the Gaussian behind the type."""
        process, rows = self.game.types, self.rows
        gaussian = process.gaussian_prior.mean + process.trend * rows.rounds[:, None] + deviation
        types = process.shaped(gaussian.T).T
        return signal_means(self.game, types, action, rows.conditions, rows.stocks)

    @cached_property
    def _centres(self) -> np.ndarray:
        return self._means(np.zeros(1), self.action_ranges.mean(axis=0))

    @cached_property
    def _loadings(self) -> np.ndarray:
        """`[rows, signals, types]`: the steeper of the two sides."""
        middle, columns = self.action_ranges.mean(axis=0), []
        for own, sds in zip(np.eye(self._type_sds.shape[1]), self._type_sds.T, strict=True):
            step = _FAR * np.where(sds > 0, sds, 1.0)[:, None]
            low, high = (self._means(side * step * own, middle) for side in (-1, 1))
            columns.append(np.fmax(abs(low - self._centres), abs(high - self._centres)) / step)
        return np.stack(columns, axis=2) if columns else np.zeros((*self._centres.shape, 0))

    @cached_property
    def _play_sds(self) -> np.ndarray:
        """`[rows, signals]`. Each end of an action's range counts as two sds."""
        middle, total = self.action_ranges.mean(axis=0), np.zeros(self._centres.shape)
        for own in np.eye(len(middle), dtype=bool):
            ends = (self._means(np.zeros(1), np.where(own, x, middle)) for x in self.action_ranges)
            total += np.nan_to_num(np.fmax(*(abs(end - self._centres) for end in ends))) / 2
        return total

    def loading(self, signal: int) -> np.ndarray:
        return self._loadings[:, signal]

    def answers(self, signal: int) -> np.ndarray:
        return np.zeros(len(self.game.names.principal_actions), bool)

    def mean(self, signal: int) -> np.ndarray:
        return self._centres[:, signal]

    def mean_given(self, signal: int, types: np.ndarray) -> np.ndarray:
        situation = (self.action_ranges.mean(axis=0), self.rows.conditions, self.rows.stocks)
        return signal_means(self.game, types, *situation)[:, signal]

    def trend(self, signal: int) -> np.ndarray:
        means = self.mean(signal)
        return np.nan_to_num(means - means[np.isnan(means).argmin()])

    def own_sd(self, signal: int) -> np.ndarray:
        return np.hypot(super().own_sd(signal), self._play_sds[:, signal])

    def knows_scale(self, signal: int) -> bool:
        """Not if the signal reads an unseen stock that builds up."""
        roles, reads = self.game.roles, self.game.signal.reads(signal)
        unseen = reads & roles.private_stocks().keys()
        return not any(roles.stocks.keys() & set(roles.stocks[name]) for name in unseen)

    def plausible_values(self) -> list[RangedValues]:
        """Only of what the principal sees."""
        game, names, rows = self.game, self.game.names, self.rows
        if game.plausible is None:
            return []
        assert isinstance(game.costs, Formulas)
        types, actions = (np.full(len(x), np.nan) for x in (names.types, names.agent_actions))
        seen = (rows.signals.T, rows.conditions.T, rows.stocks.T, types)
        variables = Variables(types, rows.actions.T, actions, *seen)
        costs = game.costs.by_row(variables, len(rows.rounds))
        values = game.costs.values(variables) | dict(zip(names.costs, costs.T, strict=True))
        ranges = zip(game.plausible.names, game.plausible.lower, game.plausible.upper, strict=True)
        blank = np.zeros(len(rows.rounds))
        return [RangedValues(name, values[name] + blank, 0.0, *ends) for name, *ends in ranges]


def has_linear_signals(game: Game) -> bool:
    """Whether myopic play gives signals that are affine in the type and the contract's offset."""
    return game.with_choice_at_start().why_not_quadratic is None


def _among_usual_peers(game: Game) -> Game:
    """One agent alone, whose peers are all of the mean type and take no action."""
    situation = (game.prior.mean[None], resting_action(game), mean_conditions(game)[None])
    (signals,) = signal_means(game, *situation, game.first_stocks[None])
    pay = np.zeros(len(game.names.principal_actions))
    usual = Variables(game.prior.mean, pay, situation[1], signals, None, game.first_stocks)
    functions = {
        key: _with_peers_at(getattr(game, key), usual._replace(estimates=game.prior.mean))
        for key in ("signal", "contract", "costs", "next_stocks")
    }
    return replace(game.alone.with_choice_at_start(), **functions).with_parameters({})


def _with_peers_at(function: Any, values: Variables | None) -> Any:
    """The same formulas, with the peers' means as constants. With no `values`, they are NaN."""
    if not isinstance(function, Formulas):
        return function
    names = (x for tree in function.trees for x in tree.names() if own_name(x) != x)
    known = function.values(Variables(peers=values))
    constants = {name: np.asarray(known.get(name, np.nan)) for name in names}
    return replace(function, parameters=function.parameters | constants)


class ScreeningModels:
    """Gives the model of any rows of one game."""

    def __init__(self, game: Game) -> None:
        self._game = game.with_choice_at_start()
        acting = self._game
        if game.peers is not None:
            acting = _among_usual_peers(game)
            self._game = replace(acting, costs=_with_peers_at(game.costs, None))
        self._ranges = None if has_linear_signals(game) else default_ranges(acting)

    def __call__(self, rows: RecordedRounds) -> ScreeningModel:
        if self._ranges is None:
            return ExpectedSignals(self._game.quadratic, rows)
        return UsualSignals(self._game, rows, self._ranges)
