"""The semidefinite programmes behind the floors.

A rule gives each type some average first and second moments of play, and no type may prefer
another's. Types are written as standard normal draws z, and play as p = (u, v, noise), centred and
scaled. With M(z) the moment E[(1, p)(1, p)ᵀ] of type z, both costs are linear in M:

    minimise E_z principal_cost(z, M(z))  over M(z) ⪰ 0,
    subject to agent_cost(z, M(z)) ≤ agent_cost(z, M(z')) for all z and z'.
"""

import itertools
import warnings
from typing import Any, NamedTuple

import numpy as np

from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.one_round import unlinked_stage
from inducement.numerics.arrays import Array
from inducement.numerics.small import covariance_root

_SHOWN_REACH = 3.0


class TypeMenu(NamedTuple):
    """The best menu, with a row for each type. The principal's actions come first."""

    types: Array
    means: Array
    sds: Array
    costs: Array
    """`[types, 2]`: the principal's and the agent's, per round."""


class ActionScale(NamedTuple):
    """Where both players' actions are measured from, and in what units."""

    centre: Array
    spread: Array


class ProgrammeValue(NamedTuple):
    cost: float
    is_accurate: bool
    """Whether the solver met its own tolerances. That is needed, but is not enough."""


def _costly_noise(game: QuadraticGame) -> Array:
    """Standard draws of the noise whose link with the principal's actions changes some cost.

    The rest adds only a constant, and would swamp the programme if it were large.
    """
    at, root = game.positions, covariance_root(game.noise_covariance)
    links = np.vstack(game.costs[:2, at.principal_actions, at.signals] @ root)
    links = links[links.any(axis=1)]
    if not len(links):
        return root[:, :0]
    _, sizes, directions = np.linalg.svd(links / abs(links).max(axis=1, keepdims=True), False)
    return root @ directions[sizes > 1e-12 * sizes[0]].T


class Programmes:
    """Both costs as forms in (1, z, p), and the programmes over them."""

    def __init__(self, cvxpy: Any, game: QuadraticGame, scale: ActionScale) -> None:
        at, stage = game.positions, unlinked_stage(game)
        types, noise = covariance_root(game.population.covariance), _costly_noise(game)
        types = types[:, types.any(axis=0)]
        self.cvxpy, self.game, self.scale = cvxpy, game, scale
        self.known, self.actions = 1 + types.shape[1], len(scale.centre)
        self.size = self.actions + noise.shape[1]
        self.lift = np.column_stack(
            [
                stage.lift @ np.r_[1, game.population.mean, scale.centre],
                stage.lift[:, at.types] @ types,
                stage.lift[:, at.types.stop :] * scale.spread,
                stage.noise_lift @ noise,
            ]
        )
        forms = self.lift.T @ game.costs[:2] @ self.lift
        of_noise = (game.costs[:2, at.signals, at.signals] * game.noise_covariance).sum(axis=(1, 2))
        known, first_noise = self.known, self.known + self.actions
        self.constants = forms[:, 0, 0] + of_noise
        forms[:, 0, 0] = 0
        # Only the principal's actions can move with this round's noise.
        apart = np.ones(forms.shape[1], bool)
        apart[known : known + len(game.names.principal_actions)] = False
        forms[:, apart, first_noise:] = forms[:, first_noise:, apart] = 0
        sizes = abs(forms[:, known:]).max(axis=(1, 2))
        self.units = np.where(sizes > 0, sizes, 1.0)
        self.stake = float(abs(forms[PRINCIPAL, 1:known, 1:first_noise]).max(initial=0))
        """How much the spread of types moves the principal's cost."""
        self.forms = forms / self.units[:, None, None]

    def _parts(self, player: int) -> tuple[Array, Array, Array]:
        """A cost's blocks: (1, z) with itself, (1, z) with the actions, and p with itself."""
        form, known = self.forms[player], self.known
        return form[:known, :known], form[:known, known:][:, : self.actions], form[known:, known:]

    def _noise_is_given(self, moment: Any) -> list[Any]:
        """In a moment of p, the noise is standard, and the agent cannot foresee it."""
        first_of_agent, rest = len(self.game.names.principal_actions), self.actions
        wanted = np.eye(self.size)[rest:, first_of_agent:]
        return [moment[rest:, first_of_agent:] == wanted] if wanted.size else []

    def _least(self, costs: list[Any], constraints: list[Any]) -> ProgrammeValue | None:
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
        cost = float(self.constants[PRINCIPAL] + self.units[PRINCIPAL] * problem.value)
        return ProgrammeValue(cost, problem.status == cvxpy.OPTIMAL)

    def best_linear(self) -> tuple[ProgrammeValue, ActionScale] | None:
        """The least cost of a linear rule, and the mean and sd of the actions that reach it.

        Under such a rule the actions' means are K·(1, z), with K varying over the rounds.
        """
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
            if player == AGENT and known > 1:  # The true type must be the best pose.
                constraints += [(posed + mixed)[1:] == 0, posed[1:, 1:] >> 0]
        if (least := self._least(costs, constraints)) is None:
            return None
        means, squares = moment.value[0, columns[0]], scatter.value.diagonal()[:actions]
        squares = squares + moment.value.diagonal()[1:].reshape(known, actions).sum(axis=0)
        centre, spread = self.scale
        sds = np.sqrt(np.maximum(squares - means**2, 0))
        return least, ActionScale(centre + means * spread, sds * spread)

    def best_menu(self, points: int, reach: float) -> tuple[ProgrammeValue, TypeMenu] | None:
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
        noise, first_of_agent = 1 + self.actions, 1 + len(self.game.names.principal_actions)
        for row, column in [
            (0, 0),
            *itertools.product(range(noise, width), [0, *range(first_of_agent, width)]),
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
            return None
        centre, spread = self.scale
        squares = held.value[:, index.diagonal()[1:noise]]
        menu = TypeMenu(
            draws @ self.lift[self.game.positions.types, : self.known].T,
            centre + means.value * spread,
            np.sqrt(np.maximum(squares - means.value**2, 0)) * spread,
            self.constants + self.units * np.column_stack([each.value for each in costs]),
        )
        # Types further out are so rare that the solver leaves their entries rough.
        shown = np.linalg.norm(draws[:, 1:], axis=1) <= _SHOWN_REACH + 1e-9
        return least, TypeMenu(*(each[shown] for each in menu))
