"""The nodes over which each agent's type is integrated, and their chances before any record.

Each agent's nodes are evenly spaced over a window that follows the agent's own records, so a few
dozen serve however narrow the noise is beside the population's spread.
"""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from inducement.fitting.general.cohorts import Cohort
from inducement.fitting.general.filtering import Filtered, TypeNodes
from inducement.model.game import Game
from inducement.model.type_process import Listed
from inducement.numerics.arrays import Array
from inducement.solvers.grid.tables import GridTable

_PRIOR_REACH, _REACH, _LEAST_REACH = 5.5, 4.5, 3.4
"""In sds: of nodes for the whole population, of a new window, and of one that may be kept."""
_LEAST_CHANCE = 1e-12


class PopulationShape(NamedTuple):
    """What the scenario does not say of the first types. Arrays are `[types]`, but the last."""

    correlations: Array
    """With the agent's opening estimate."""
    shifts: Array
    skews: Array
    tails: Array
    """Of a sinh-arcsinh transform, which is a Gaussian at zero."""
    regardless: float
    """The share who join whatever their burden."""


def path_of(game: Game, t: Array) -> Array:
    """`[..., types]`: the Gaussian from which round t's deviations are measured."""
    return game.types.gaussian_prior.mean + np.multiply.outer(t, game.types.trend)


def first_moments(game: Game, cohort: Cohort, shape: PopulationShape) -> tuple[Array, Array]:
    """`[agents, types]` and `[agents, types, types]`: of each one's first deviation."""
    process, entries = game.types, cohort.rows.t[:, 0]
    kept = process.persistence ** np.arange(entries.max() + 1)[:, None]
    drifts = (np.cumsum(kept**2, axis=0) - kept**2)[entries] * process.drift_covariance.diagonal()
    kept = kept[entries]
    covariance = kept[:, :, None] * process.population.covariance * kept[:, None]
    covariance += drifts[:, :, None] * np.eye(len(process.trend))
    correlations = np.where(np.isnan(cohort.openings), 0.0, shape.correlations)
    sds, left = np.sqrt(covariance.diagonal(0, 1, 2)), np.sqrt(1 - correlations**2)
    mean = kept * process.first_deviation.mean + shape.shifts
    mean += correlations * sds * np.nan_to_num(cohort.openings)
    return mean, left[:, :, None] * covariance * left[:, None]


class Windows(NamedTuple):
    """Where each agent's nodes lie."""

    ends: Array
    """`[2, agents, types]`: of the Gaussian behind the type, in the agent's middle round."""
    counts: tuple[int, ...]
    """Of each type's nodes. It is 1 for a type that does not vary, or is listed."""

    @property
    def steps(self) -> Array:
        return np.ptp(self.ends, axis=0) / np.maximum(np.array(self.counts) - 1, 1)

    def deviations(self, game: Game, cohort: Cohort) -> Array:
        """The ends, as this game measures them."""
        return self.ends - path_of(game, _middles(cohort))


def prior_windows(
    game: Game, cohort: Cohort, shape: PopulationShape, counts: tuple[int, ...]
) -> Windows:
    """Windows that hold the population, which are all that is known before any record."""
    mean, covariance = first_moments(game, cohort, shape)
    variances = covariance.diagonal(0, 1, 2)
    variances = np.where(variances > 0, variances, game.types.drift_covariance.diagonal())
    sds = np.where(variances > 0, np.sqrt(variances), 1e-3 * (1 + abs(path_of(game, 0))))
    reach = np.minimum(_PRIOR_REACH, 0.55 * (np.array(counts) - 1)) * sds
    return Windows(mean + path_of(game, _middles(cohort)) + np.array([-reach, reach]), counts)


def followed(
    windows: Windows, game: Game, cohort: Cohort, found: Filtered, moves: Array, is_wide: bool
) -> Windows:
    """Windows that hold each type's distribution in every round. Those that do already stay.

    Unless `is_wide`, one is cut short where the nodes would be too far apart for the last round.
    """
    ends, steps = windows.deviations(game, cohort), windows.steps
    counts, is_read = np.array(windows.counts), ~np.isnan(cohort.rows.signals).all(2, keepdims=True)
    means = np.where(is_read, found.means, np.nan)
    sds = np.maximum(np.sqrt(found.variances), 0.3 * steps[:, None])
    last = np.arange(len(means)), is_read.shape[1] - 1 - is_read[:, ::-1, 0].argmax(axis=1)
    low, high = (np.where(moves, f(means, axis=1), means[last]) for f in (np.nanmin, np.nanmax))
    sharpest = np.maximum(sds[last], np.median(sds[last], axis=0))

    def needed(reach: float) -> Array:
        most = np.inf if is_wide else reach * np.maximum(0.1 * counts, 1.0) * sharpest
        return np.array(
            [
                np.maximum(np.nanmin(means - reach * sds, axis=1), low - most),
                np.minimum(np.nanmax(means + reach * sds, axis=1), high + most),
            ]
        )

    least, wanted = needed(_LEAST_REACH), needed(_REACH)
    is_off = (least[0] < ends[0]) | (least[1] > ends[1])
    # A population with hardly any spread would shrink its windows to nothing.
    spread = np.sqrt((game.types.population.covariance + game.types.drift_covariance).diagonal())
    is_off |= (np.ptp(ends, axis=0) > 1.3 * np.ptp(wanted, axis=0)) & (spread > 2 * steps)
    # Weight that is piled against an end says only that the type lies somewhere beyond it.
    width = np.ptp(ends, axis=0)
    wanted[0] = np.where(low < ends[0] + steps, np.minimum(wanted[0], low - width), wanted[0])
    wanted[1] = np.where(high > ends[1] - steps, np.maximum(wanted[1], high + width), wanted[1])
    return windows._replace(ends=windows.ends + np.where(is_off & (counts > 1), wanted - ends, 0.0))


def nodes_in(
    windows: Windows,
    game: Game,
    cohort: Cohort,
    shape: PopulationShape,
    deters: Mapping[int, GridTable],
) -> TypeNodes:
    """With the chances of those who join: `prior·joins / E joins`. `deters` goes by first round."""
    nodes = _unselected(windows, game, cohort, shape)
    if not deters or shape.regardless == 1:
        return nodes
    everyone = _unselected(prior_windows(game, cohort, shape, windows.counts), game, cohort, shape)
    own, all_joined = (
        each.weights * _joins(each, game, cohort, deters, shape.regardless)
        for each in (nodes, everyone)
    )
    share = all_joined.sum(axis=1) / everyone.weights.sum(axis=1)
    return nodes._replace(weights=own / share[:, None])


def _middles(cohort: Cohort) -> Array:
    return (cohort.rows.t[:, 0] + cohort.rows.t[:, -1]) / 2


def _unselected(windows: Windows, game: Game, cohort: Cohort, shape: PopulationShape) -> TypeNodes:
    (mean, covariance), counts = first_moments(game, cohort, shape), windows.counts
    lowest, steps = windows.deviations(game, cohort)[0], windows.steps * (np.array(counts) > 1)
    axes, factors = [], []
    for i, count in enumerate(counts):
        axes.append(
            (lowest if count > 1 else mean)[:, i, None] + steps[:, i, None] * np.arange(count)
        )
        factors.append(steps[:, i, None] if count > 1 else np.ones((1, 1)))
        if game.types.shapes and isinstance(listed := game.types.shapes[i], Listed):
            axes[i], factors[i] = (
                np.tile(listed.representatives, (len(mean), 1)),
                listed.chances[None],
            )
    varied = np.flatnonzero(np.array(counts) > 1)
    covariance = covariance[:, varied][:, :, varied]
    # A spread below the nodes' own spacing would fall between them.
    short = (0.6 * steps[:, varied]) ** 2 - covariance.diagonal(0, 1, 2) * (1 - 1e-9)
    root = np.linalg.cholesky(covariance + np.maximum(short, 0)[:, :, None] * np.eye(len(varied)))
    points, draws = _spread(axes), list[Array]()
    weights: Array = functools.reduce(np.multiply, _spread(factors))
    pad = (slice(None), *[None] * len(counts))
    for place, i in enumerate(varied.tolist()):
        known = mean[:, i][pad] + sum(root[:, place, j][pad] * z for j, z in enumerate(draws))
        draws.append((points[i] - known) / root[:, place, place][pad])
        weights = weights * _density(draws[-1], shape.skews[i], shape.tails[i])
        weights = weights / root[:, place, place][pad]
    weights = np.broadcast_to(weights, (len(mean), *(x.shape[1] for x in axes)))
    return TypeNodes(tuple(axes), steps, weights.reshape(len(mean), -1))


def _spread(axes: list[Array]) -> list[Array]:
    """Each `[agents, nodes]`, along its own axis of an array with one for each type."""
    return [x.reshape(len(x), *[1] * i, -1, *[1] * (len(axes) - 1 - i)) for i, x in enumerate(axes)]


def _density(z: Array, skew: float, tail: float) -> Array:
    """That of `sinh(exp(tail)·(asinh(x) + skew))` for a normal x, standardised."""
    slope = 1.0
    if skew or tail:
        nodes, chances = np.polynomial.hermite_e.hermegauss(40)
        values = np.sinh(np.exp(tail) * (np.arcsinh(nodes) + skew))
        mean = np.average(values, weights=chances)
        sd = np.sqrt(np.average((values - mean) ** 2, weights=chances))
        angle = np.exp(-tail) * np.arcsinh(mean + sd * z) - skew
        slope, z = sd * np.exp(-tail) * np.cosh(angle) / np.hypot(1, mean + sd * z), np.sinh(angle)
    return slope * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def _joins(
    nodes: TypeNodes, game: Game, cohort: Cohort, deters: Mapping[int, GridTable], regardless: float
) -> Array:
    """`[agents, nodes]`: the share of the types around each node who join."""
    types, entries = len(nodes.axes), cohort.rows.t[:, 0]
    states = cohort.rows.states[:, 0, 0].copy()
    queues = slice(types, types + game.conditions.queue_length)
    stocks = states[:, queues.stop : queues.stop + len(game.first_stocks)]
    stocks[:] = np.where(np.isnan(stocks), game.first_stocks, stocks)
    if not game.leaves_any_round:  # The table has the mean over conditions that are yet to come.
        states[:, queues] = game.conditions.first_queues(np.zeros(game.conditions.queue_length))
    points = np.broadcast_arrays(*_spread(list(nodes.axes)), states[:, 0].reshape(-1, *[1] * types))
    shares = np.ones(points[0].shape)
    for t in deters.keys() & set(entries.tolist()):
        joining = entries == t
        own = np.repeat(states[joining].T, nodes.weights.shape[1], axis=1)
        own[:types] = [x[joining].ravel() for x in points[:types]]
        excess = deters[t].at(own, 0).reshape(-1, *shares.shape[1:])
        slopes = [np.gradient(excess, axis=1 + i) for i in np.flatnonzero(nodes.steps[0])]
        width = np.sqrt(sum(x**2 for x in slopes) + 1e-200)
        shares[joining] = np.clip(0.5 - excess / width, 0.0, 1.0)
    least = max(regardless, _LEAST_CHANCE)
    return least + (1 - least) * shares.reshape(len(shares), -1)
