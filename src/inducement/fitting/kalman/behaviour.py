"""How a game's agents would signal in each of a panel's situations."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inducement.fitting.kalman.panel import Panel
from inducement.fitting.kalman.stages import (
    StageOutputs,
    Stages,
    agents_side,
    case_numbers,
    current_places,
)
from inducement.model.conditions import Stationary
from inducement.model.game import Game
from inducement.model.players import Principal
from inducement.model.quadratic.conditional_play import queue_places
from inducement.model.quadratic.linear import LinearRule, Step
from inducement.numerics.arrays import Array, Tree, pytree
from inducement.solvers.exact.backward import best_response
from inducement.solvers.exact.dynamics import Dynamics, RuleDynamics
from inducement.solvers.exact.modes import condition_modes
from inducement.solvers.exact.pairings import dynamics_for


@pytree
class _AsStated(LinearRule):
    """A rule that keeps its own prior and contracts, played against another game's agents."""

    stated: LinearRule

    def step(self, t: Array, entry: Tree, mode: Array) -> Step:
        return self.stated.step(t, entry, mode)


class Faced(NamedTuple):
    """What the agents of one arm faced. No unknown changes it."""

    stated: Game
    """The arm's game as the scenario has it, for as many rounds as its rule was built."""
    changed: dict[str, Array]
    """The parameters that the arm sets."""
    principal: Principal | None

    def game_for(self, agents: Game) -> Game:
        """The game of these agents, under the arm's contract."""
        game = agents.with_parameters(self.changed) if self.changed else agents
        if not game.contract_is_affine:  # Otherwise the rule announces all of it.
            game = dataclasses.replace(game, contract=self.stated.contract)
        return agents_side(game)

    def dynamics(self, game: Game) -> Dynamics:
        """The rule, as it meets the agents of `game_for`."""
        rule = self.principal
        assert rule is not None
        if not isinstance(rule, LinearRule):
            return dynamics_for(dataclasses.replace(game, clock=self.stated.clock), rule)
        quadratic = game.quadratic
        if game.is_endless:  # The rule was built for far more rounds than the log has.
            quadratic = dataclasses.replace(quadratic, clock=rule.game.clock)
        return RuleDynamics(_AsStated(quadratic, rule.first_memory, rule.schedule, rule))


class Conduct:
    """Tables `[situations, outputs, columns]` that give the mean signals, then the next stocks.

    The columns are the hidden state (d, k), then a row's values. Here d is the type less its mean
    path. The stocks k, as columns and as outputs, are measured from their first values.
    """

    def __init__(self, game: Game, plans: Sequence[Faced], panel: Panel) -> None:
        """Raises `NoSolutionError` if myopic agents have no best action in some situation."""
        self.game, self.plans, self.panel = game, plans, panel
        self.games = [plan.game_for(game) for plan in plans]
        self.types, self.stocks = len(game.names.types), len(game.names.stocks)
        self.hidden = self.types + self.stocks
        self.one = self.hidden + panel.signal_count
        """The column of the constant. The offsets follow it, then the Gaussian queues."""
        self.offsets = np.arange(len(game.names.principal_actions)) + self.one + 1
        self.queues = np.arange(len(queue_places(game.conditions, Stationary)))
        self.queues += self.one + 1 + len(self.offsets)
        self.gaussians = self.queues[current_places(game, Stationary)]
        """The columns of the Gaussian conditions' values in the round itself."""
        self.stage = self._stages()

    def _stages(self) -> StageOutputs:
        """Each field by situation."""
        panel, contexts = self.panel, self.panel.contexts
        stages = [Stages(each) for each in self.games]
        cases = case_numbers(self.game, contexts.queues[panel.context_index], panel.rounds)
        count = len(contexts.arms)
        keys, index = np.unique(cases * count + panel.context_index, return_inverse=True)
        pairs = zip(*np.divmod(keys, count), strict=True)
        found = [stages[contexts.arms[i]].at(case, contexts.slopes[i]) for case, i in pairs]
        return StageOutputs(*(np.stack(each)[index] for each in zip(*found, strict=True)))

    def _laid_out(self, matrices: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Matrices by situation, moved to some columns. They read the stocks' own values."""
        table = np.zeros((*matrices.shape[:2], self.hidden + self.panel.values.shape[1]))
        table[..., columns] = matrices
        table[..., self.one] += table[..., self.types : self.hidden] @ self.game.first_stocks
        return table

    def _from_facing(self, matrices: np.ndarray) -> np.ndarray:
        """From matrices on the f of `stages`, which holds the type itself."""
        types, stocks = np.split(np.arange(self.hidden), [self.types])
        table = self._laid_out(
            matrices, np.r_[self.one, types, self.offsets, self.gaussians, stocks]
        )
        path, rounds = self.game.types.mean_path, self.panel.rounds[:, None]
        table[..., self.one] += (table[..., types] @ path.at(rounds)[..., None])[..., 0]
        if any(path.is_lognormal):  # The gaps between such types grow with their trend.
            table[..., types] *= (path.level(1.0, rounds) - path.at(rounds))[..., None, :]
        return table

    @cached_property
    def myopic(self) -> np.ndarray:
        stage, signals = self.stage, self.panel.signal_count
        table = self._from_facing(stage.direct + stage.by_action @ stage.action)
        table[..., self.hidden : self.one] = stage.by_signal
        table[:, signals:, self.one] -= self.game.first_stocks
        return table

    def pushed(self, discount: float) -> np.ndarray:
        """What looking ahead adds. Raises `UnboundedGainError` if there is no best response."""
        panel, table = self.panel, np.zeros(self.myopic.shape)
        types, stocks = np.split(np.arange(self.hidden), [self.types])
        state = np.r_[self.one, types, self.queues, stocks]
        memory = self.one + 1 + len(self.offsets) + len(self.queues)
        for arm in np.unique(panel.arms):
            pushes = best_response(self.plans[arm].dynamics(self.games[arm]), discount).pushes
            assert pushes is not None
            columns, own = (
                np.r_[state, memory : memory + pushes.shape[3] - len(state)],
                panel.arms == arm,
            )
            moved = self.stage.by_action[own] @ self._in_shown_modes(pushes, own)
            table[own] = self._laid_out(moved, columns)
        return table

    def _in_shown_modes(self, pushes: np.ndarray, situations: np.ndarray) -> np.ndarray:
        """From `[rounds, modes, ...]`. Where the log hides a coming condition, the mean over it."""
        rounds, index = self.panel.rounds[situations], self.panel.context_index[situations]
        queues = self.panel.contexts.queues
        found = pushes[rounds, ((queues > 0) @ 2 ** np.arange(queues.shape[1]))[index]]
        if len(unsure := np.unique(index[np.isnan(queues).any(axis=1)[index]])):
            modes = condition_modes(self.game.conditions)
        for context in unsure:
            chances = modes.chances * ~(abs(modes.queues - queues[context]) > 0).any(axis=1)
            own = pushes[rounds[index == context]]
            found[index == context] = np.einsum("m,tmvs->tvs", chances / chances.sum(), own)
        return found

    def cost_effects(self) -> np.ndarray:
        """For each action, how the myopic table moves as that action becomes cheaper."""
        stage = self.stage
        reach = stage.by_action @ np.linalg.inv(stage.curvature)
        reach *= stage.curvature.mean(axis=0).diagonal()
        return np.einsum("qoj,qjf->jqof", reach, self._from_facing(stage.action))
