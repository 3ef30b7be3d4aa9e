"""The least cost that any linear rule, and any rule at all, can reach against a patient agent.

A rule gives each type some average first and second moments of play, and no type may prefer
another's. Each floor is a semidefinite programme over those moments. Types are written as
standard normal draws z, and play as p = (u, v, w), centred and scaled.
"""

import itertools
import warnings
from typing import Any, NamedTuple

import numpy as np

from inducement.analysis.design.goal import Goal
from inducement.model.game import Game
from inducement.model.one_round import unlinked_stage
from inducement.model.stage import AGENT, PRINCIPAL
from inducement.numerics.arrays import Array
from inducement.numerics.small import covariance_root
from inducement.spec.errors import InducementError, import_extra
from inducement.strategies.forward_looking import ForwardLooking

_GRIDS = {0: (1, 0.0), 1: (241, 6.0), 2: (25, 4.8)}
"""By the number of uncertain types: points on each axis, and their reach in standard deviations."""
_SHOWN_REACH = 3.0
_LARGEST_BLOCK = 60
_MOST_ENTRIES = 60_000


class Menu(NamedTuple):
    """The best menu, with a row for each type. Actions are hers, then his."""

    types: Array
    means: Array
    sds: Array
    costs: Array
    """Hers and his, per round."""


class Floors(NamedTuple):
    linear: float | None = None
    any_rule: float | None = None
    menu: Menu | None = None
    note: str = ""
    """Why a floor is missing or approximate."""


def _unmet_condition(goal: Goal) -> str:
    game = goal.game
    patient = [
        isinstance(each, ForwardLooking) and each.discount == 1 for each in goal.strategies.values()
    ]
    conditions = {
        "a forward-looking agent with a discount of 1": (all if goal.shares else any)(patient),
        "a principal with a discount of 1": game.principal_discount == 1,
        "a constant type": (game.persistence == 1).all()
        and not (game.drift_covariance.any() or game.trend.any()),
        "signals that do not depend directly on the type": not game.signal[
            :, game.layout.types
        ].any(),
        "a game with no history": game.clock.history == 0,
    }
    return next((words for words, holds in conditions.items() if not holds), "")


def floors(goal: Goal) -> Floors:
    """Both floors where they hold, or else the reason that they are missing."""
    if unmet := _unmet_condition(goal):
        return Floors(note=f"There are no floors here: they hold only for {unmet}.")
    try:
        cvxpy = import_extra("cvxpy", "floor", "Computing the floors")
    except InducementError as missing:
        return Floors(note=str(missing))
    programmes = _Programmes(cvxpy, goal.game, goal.scales.centre, goal.scales.spread)
    uncertain = programmes.known - 1
    if programmes.known * programmes.size > _LARGEST_BLOCK:
        return Floors(note="There are no floors here: the game has too many variables.")
    linear = programmes.linear_floor()
    if uncertain not in _GRIDS or (
        _GRIDS[uncertain][0] ** uncertain * programmes.size**2 > _MOST_ENTRIES
    ):
        note = "The floor over all rules is left out: it needs a small game of at most two types."
        return Floors(linear, note=note)
    any_rule, menu = programmes.best_menu(*_GRIDS[uncertain])
    if linear is None or any_rule is None:
        note = "A floor is missing, because its programme has no minimum or could not be solved."
    else:
        note = "With two types the floor over all rules is approximate: its grid is coarse."
        note *= uncertain == 2
        any_rule = min(any_rule, linear)  # Where they are equal, the grid's is the less accurate.
    return Floors(linear, any_rule, menu, note)


class _Programmes:
    """Both costs as forms in (1, z, p), and the programmes over them."""

    def __init__(self, cvxpy: Any, game: Game, centre: Array, spread: Array) -> None:
        at, stage = game.layout, unlinked_stage(game)
        types, noise = (
            covariance_root(c) for c in (game.population.covariance, game.noise_covariance)
        )
        types, noise = types[:, types.any(axis=0)], noise[:, noise.any(axis=0)]
        self.acts = slice(at.principal_actions.start, at.agent_actions.stop)
        shift = stage.lift[:, at.types] @ (game.population.mean - game.prior.mean)
        self.lift = np.column_stack(
            [
                centre + shift,
                stage.lift[:, at.types] @ types,
                stage.lift[:, self.acts] * spread[self.acts],
                stage.noise_lift @ noise,
            ]
        )
        forms = self.lift.T @ game.costs[:2] @ self.lift
        self.constants = forms[:, 0, 0].copy()
        forms[:, 0, 0] = 0
        sizes = abs(forms).max(axis=(1, 2))
        self.units = np.where(sizes > 0, sizes, 1.0)
        self.forms = forms / self.units[:, None, None]
        self.cvxpy, self.game = cvxpy, game
        self.known, self.actions = 1 + types.shape[1], self.acts.stop - self.acts.start
        self.size = self.actions + noise.shape[1]

    def _parts(self, player: int) -> tuple[Array, Array, Array]:
        """A cost's blocks: (1, z) with itself, (1, z) with the actions, and p with itself."""
        form, known = self.forms[player], self.known
        return form[:known, :known], form[:known, known:][:, : self.actions], form[known:, known:]

    def _noise_is_given(self, moment: Any) -> list[Any]:
        """In a moment of p, the noise is standard, and his action cannot foresee it."""
        hers, rest = len(self.game.names.principal_actions), self.actions
        wanted = np.eye(self.size)[rest:, hers:]
        return [moment[rest:, hers:] == wanted] if wanted.size else []

    def _least(self, costs: list[Any], constraints: list[Any]) -> float | None:
        cvxpy, outside = self.cvxpy, self.game.outside_cost
        if outside is not None:
            constraints.append(
                costs[AGENT] <= (outside - self.constants[AGENT]) / self.units[AGENT]
            )
        problem = cvxpy.Problem(cvxpy.Minimize(costs[PRINCIPAL]), constraints)
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                problem.solve(solver=cvxpy.CLARABEL)
        except cvxpy.SolverError:
            return None
        if problem.status not in (cvxpy.OPTIMAL, cvxpy.OPTIMAL_INACCURATE):
            return None
        return float(self.constants[PRINCIPAL] + self.units[PRINCIPAL] * problem.value)

    def linear_floor(self) -> float | None:
        """Under a linear rule the actions' means are K·(1, z), with K varying over the rounds."""
        cvxpy, known, actions = self.cvxpy, self.known, self.actions
        moment = cvxpy.Variable((1 + known * actions,) * 2, PSD=True)
        scatter = cvxpy.Variable((self.size,) * 2, PSD=True)
        columns = [slice(1 + i * actions, 1 + (i + 1) * actions) for i in range(known)]
        mean = cvxpy.vstack([moment[0, each] for each in columns])
        costs, constraints = [], [moment[0, 0] == 1, *self._noise_is_given(scatter)]
        for player in (PRINCIPAL, AGENT):
            own, cross, play = self._parts(player)
            acting = play[:actions, :actions]
            posed = cvxpy.bmat(
                [[cvxpy.trace(acting @ moment[i, j]) for j in columns] for i in columns]
            )
            mixed = mean @ cross.T
            costs.append(
                np.trace(own) + cvxpy.trace(posed + 2 * mixed) + cvxpy.trace(play @ scatter)
            )
            if player == AGENT and known > 1:  # Posing as his own type must be his best pose.
                constraints += [(posed + mixed)[1:] == 0, posed[1:, 1:] >> 0]
        return self._least(costs, constraints)

    def best_menu(self, points: int, reach: float) -> tuple[float | None, Menu | None]:
        """On a grid of types, with neighbours indifferent at their midpoint."""
        cvxpy, uncertain, width = self.cvxpy, self.known - 1, 1 + self.size
        places = np.array(list(itertools.product(range(points), repeat=uncertain)), int)
        draws = np.column_stack([np.ones(len(places)), np.linspace(-reach, reach, points)[places]])
        chances = np.exp(-(draws**2).sum(axis=1) / 2)
        # Each type's moment of (1, p) is a row, with a symmetric matrix's entries held once.
        upper = np.triu_indices(width)
        index = np.zeros((width, width), int)
        index[upper] = index.T[upper] = np.arange(len(upper[0]))
        held = cvxpy.Variable((len(places), len(upper[0])))
        spreading = np.eye(len(upper[0]))[:, index.ravel()]
        moments = held @ spreading
        constraints = [
            cvxpy.reshape(held[i] @ spreading, (width, width), order="C") >> 0
            for i in range(len(places))
        ]
        noise, hers = 1 + self.actions, 1 + len(self.game.names.principal_actions)
        for row, column in [
            (0, 0),
            *itertools.product(range(noise, width), [0, *range(hers, width)]),
        ]:
            constraints.append(held[:, index[row, column]] == float(row == column))
        means = moments[:, 1:noise]

        def cost(player: int, who: Array, taken: Array) -> Any:
            """The costs of the types `who` under the menu's entries `taken`."""
            own, cross, play = self._parts(player)
            mixed = cvxpy.sum(cvxpy.multiply(who @ cross, means[taken]), axis=1)
            squares = (held @ (spreading @ np.pad(play, (1, 0)).ravel()))[taken]
            return (who @ own * who).sum(axis=1) + 2 * mixed + squares

        gaps = abs(places[:, None] - places)
        if uncertain:
            left, right = np.nonzero(np.triu(gaps.sum(axis=2) == 1))
            between = (draws[left] + draws[right]) / 2
            constraints.append(cost(AGENT, between, left) == cost(AGENT, between, right))
            own, other = np.nonzero((gaps.max(axis=2) <= uncertain) & gaps.any(axis=2))
            constraints.append(cost(AGENT, draws[own], own) <= cost(AGENT, draws[own], other))
        costs = [cost(player, draws, np.arange(len(places))) for player in (PRINCIPAL, AGENT)]
        least = self._least([each @ (chances / chances.sum()) for each in costs], constraints)
        if least is None:
            return None, None
        spread = np.diag(self.lift[self.acts, self.known :])
        squares = held.value[:, index.diagonal()[1:noise]]
        menu = Menu(
            draws @ self.lift[self.game.layout.types, : self.known].T,
            self.lift[self.acts, 0] + means.value * spread,
            np.sqrt(np.maximum(squares - means.value**2, 0)) * spread,
            self.constants + self.units * np.column_stack([each.value for each in costs]),
        )
        # Types further out are so rare that the solver leaves their entries rough.
        shown = np.linalg.norm(draws[:, 1:], axis=1) <= _SHOWN_REACH + 1e-9
        return least, Menu(*(each[shown] for each in menu))
