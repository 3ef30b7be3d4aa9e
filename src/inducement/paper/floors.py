"""The least cost of any linear rule, and of any menu, against the paper's patient agent.

These are `design`'s two floors. The paper's game is simple enough to find them with no convex
solver, and so at once. Write the actions as w = (x, m), such that the agent's cost is
`θ² − 2θx + x² + m²`, and the principal's `θ² − 2θx + wᵀ·P·w`. A rule gives each type a mean of w
and a variance, which it puts where P is least. That costs the principal P's lower eigenvalue λ for
each unit that it costs the agent. No type may prefer another's play.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.one_round import unlinked_stage
from inducement.numerics.arrays import Array

_CELLS, _MOST_STEPS = 60, 200


class Screening(NamedTuple):
    """P, and the prior in units of `size`, in which E[θ²] is 1."""

    form: Array
    mean: float
    sd: float
    size: float

    @property
    def variance_cost(self) -> float:
        return float(np.linalg.eigvalsh(self.form)[0])


def screening(game: QuadraticGame) -> Screening:
    """The game must be the paper's."""
    lift, actions = unlinked_stage(game).lift, slice(game.positions.types.stop, None)
    principal, agent = lift.T @ game.costs[[PRINCIPAL, AGENT]] @ lift
    pull = -agent[1, actions]
    # Make the agent's form the identity, then turn the type's pull onto the first axis.
    basis = np.linalg.inv(np.linalg.cholesky(agent[actions, actions])).T
    along, across = pull @ basis
    basis = basis @ np.array([[along, -across], [across, along]])
    mean, sd = float(game.prior.mean[0]), float(game.prior.covariance[0, 0] ** 0.5)
    size = float(np.hypot(mean, sd))
    form = basis.T @ principal[actions, actions] @ basis
    return Screening(form, mean / (size or 1), sd / (size or 1), size)


def linear_floor(game: Screening) -> float:
    """Under a linear rule the mean of w is `a + b·z`, for the standard draw z behind the type.

    The true type is the best pose if b varies over the rounds with variance `s = sd·b_x − |b|²`,
    and has covariance `mean·b_x − a·b` with a. The best a is then a least-squares problem. What is
    left is a search for b in the disc where s ≥ 0, on ever finer grids.
    """
    form, least, (mean, sd) = game.form, game.variance_cost, game[1:3]
    team = np.linalg.solve(form, [1.0, 0.0])
    if sd == 0:
        return (1 - team[0]) * game.size**2

    def cost(b: Array) -> Array:
        variance = np.maximum(sd * b[..., 0] - (b**2).sum(axis=-1), 0)
        room = variance / least + (b @ np.linalg.inv(form) * b).sum(axis=-1)
        steering = (mean * b @ (team - [1, 0])) ** 2 / np.maximum(room, np.finfo(float).tiny)
        own = (b @ form * b).sum(axis=-1) - 2 * sd * b[..., 0]
        return 1 - mean**2 * team[0] + own + least * variance + steering

    centre, width, grid = np.array([0.5, 0.0]), np.array([0.5, np.pi]), np.linspace(-1, 1, 41)
    for _ in range(20):
        radius = np.clip(centre[0] + width[0] * grid, 0, 1)[:, None, None]
        angle = centre[1] + width[1] * grid
        costs = cost(sd / 2 * ([1, 0] + radius * np.stack([np.cos(angle), np.sin(angle)], -1)))
        i, j = np.unravel_index(costs.argmin(), costs.shape)
        centre, width = np.array([radius[i, 0, 0], angle[j]]), width / 3
    return float(costs.min()) * game.size**2


def menu_floor(game: Screening) -> float:
    """The limit of ever larger menus, whose excess falls with the square of their size."""
    coarse, fine = (_best_menu(game, cells) for cells in (_CELLS, 2 * _CELLS))
    return min((fine + (fine - coarse) / 3) * game.size**2, linear_floor(game))


def _best_menu(game: Screening, cells: int) -> float:
    """The least cost when each of some ranges of types takes its own offer.

    Offer i has a mean (x_i, m_i), and `y_i = E|w|²`. Neighbours are indifferent at their border, so
    the x and the first y fix every y. The cost is convex in those, and so are the conditions that x
    rises and that `y ≥ x² + m²`. Newton's method follows a logarithmic barrier down to its minimum.
    """
    normal, least = NormalDist(), game.variance_cost
    borders = [3**0.5 * normal.inv_cdf(i / cells) for i in range(1, cells)]
    chances = np.diff([0, *map(normal.cdf, borders), 1])
    pulls = game.mean * chances - game.sd * np.diff([0, *map(normal.pdf, borders), 0])
    # Each of these gives a figure for every offer, from the unknowns (x, m, the first y).
    x, m, first = np.split(np.eye(2 * cells + 1), [cells, 2 * cells])
    rises = np.diff(x, axis=0)
    steps = 2 * (game.mean + game.sd * np.array(borders))[:, None] * rises
    y = np.cumsum(np.vstack([first, steps]), axis=0)
    square = np.pad(np.kron(game.form - least * np.eye(2), np.diag(chances)), (0, 1))
    linear = least * chances @ y - 2 * pulls @ x

    def slack(point: Array) -> Array:
        return np.r_[y @ point - (x @ point) ** 2 - (m @ point) ** 2, rises @ point]

    def cost(point: Array) -> float:
        return float(1 + point @ square @ point + linear @ point)

    def objective(point: Array, barrier: float) -> float:
        gaps = slack(point)
        return cost(point) / barrier - np.log(gaps).sum() if gaps.min() > 0 else np.inf

    point = np.r_[np.linspace(-1, 1, cells), np.zeros(cells + 1)]
    point[-1] = 1 - slack(point).min()
    for barrier in np.geomspace(0.1, 1e-9, 9):
        for _ in range(_MOST_STEPS):
            gaps = slack(point)
            spare = y - 2 * (x @ point)[:, None] * x - 2 * (m @ point)[:, None] * m
            rows = np.vstack([spare, rises]) / gaps[:, None]
            gradient = (2 * square @ point + linear) / barrier - rows.sum(axis=0)
            bends = np.diag(2 * np.r_[1 / gaps[:cells], 1 / gaps[:cells], 0])
            step = -np.linalg.solve(2 * square / barrier + rows.T @ rows + bends, gradient)
            promise, now = -gradient @ step, objective(point, barrier)
            while promise > 0.01 and objective(point + step, barrier) > now - promise / 10:
                step, promise = step / 2, promise / 2
            if promise <= 0.01:
                break
            point = point + step
    return cost(point)
