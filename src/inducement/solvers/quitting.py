"""The share of agents who would rather not take part."""

import numpy as np

from inducement.model.game import Game
from inducement.numerics.arrays import Array
from inducement.numerics.quadratic_tail import chance_positive

_MOST_REGRESSION_CELLS = 20_000_000


def quit_share(outside_cost: Array, cost_by_draw: Array) -> float:
    """The share of types who expect a cost above the outside one.

    `cost_by_draw` is that cost as a form in (1, z), with z the type's standard normal draw.
    """
    return chance_positive(excess_over(outside_cost, cost_by_draw))


def excess_over(outside_cost: Array, cost: Array) -> Array:
    """A form whose first variable is 1, less the outside cost. Agents quit where it is positive."""
    worse, outside = cost.copy(), float(outside_cost)
    # An agent who does exactly as well as outside stays, whichever way the last digit rounds.
    worse[0, 0] -= outside + 1e-11 * (abs(outside) + abs(worse).max())
    return worse


def sampled_quit_share(game: Game, draws: Array, costs: Array) -> float | None:
    """The same from runs: each one's type draws `[types, runs]` and the agent's cost per round.

    A run's own luck must not count towards quitting, so costs are first fitted to the draws.
    """
    if game.outside_cost is None:
        return None
    first, second = np.triu_indices(1 + len(draws))
    runs = min(len(costs), _MOST_REGRESSION_CELLS // len(first))
    points = np.vstack([np.ones(runs), draws[:, :runs]])
    form = np.zeros((len(points),) * 2)
    form[first, second] = np.linalg.lstsq((points[first] * points[second]).T, costs[:runs])[0]
    return quit_share(game.outside_cost, (form + form.T) / 2)
