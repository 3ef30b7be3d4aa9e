"""How close the nodes for noise must be where a round's costs curve steeply, as an S-curve does."""

from typing import NamedTuple

import numpy as np

from inducement.model.action_ranges import resting_action, typical_views
from inducement.model.noise import Noise
from inducement.model.players import View
from inducement.model.round import Played, World
from inducement.numerics.arrays import Array
from inducement.numerics.quadrature import cell_nodes

_STEP = 1 / 16
_PLACES, _SHIFTS = np.arange(-9, 9 + _STEP, _STEP), np.linspace(-3, 3, 19)
_STRIDES = 16, 8, 4, 2
_HALVINGS, _CELLS_REACH = 3, 7.0
_ENOUGH, _WORST = 3e-4, 1e-2


class Spacing(NamedTuple):
    step: float
    """In standard deviations of the noise. At 1, Gauss-Hermite nodes will do."""
    error: float
    """What the closest step still misses, as a share of how much the costs vary."""


def spacing_for(world: World, entries: slice, shock: int) -> Spacing:
    """The widest even step along one entry of z whose sum gives these costs' expectation."""
    rest, errors = resting_action(world.game), np.zeros(len(_STRIDES))
    for view in typical_views(world)[::3]:
        signals = world.mean_signal(view, rest) + _PLACES[:, None] * world.noise_root[:, shock]
        with np.errstate(all="ignore"):
            costs = np.array([world.settle(view, rest, y).costs[entries] for y in signals])
            costs = costs[:, np.isfinite(costs).all(axis=0)]
            sums = [_means(_PLACES[::x], 1.0, costs[::x], _SHIFTS) for x in (*_STRIDES, 1)]
        errors = np.fmax(errors, _misses(sums))
    if errors[-1] > _ENOUGH:
        return Spacing(_STEP * _STRIDES[-1], min(float(errors[-1]), _WORST))
    return Spacing(_STEP * _STRIDES[(errors <= _ENOUGH).argmax()], 0.0)


def cell_width_for(noise: Noise, entries: slice, shock: int, usual: float) -> Spacing:
    """The same for an entry of z whose cells are cut at switches. The step is a cell's width."""
    world, widths = noise.world, usual / 2.0 ** np.arange(_HALVINGS + 1)
    rest, errors = resting_action(world.game), np.zeros(_HALVINGS)
    for view in typical_views(world)[::3]:
        mean = world.mean_signal(view, rest)

        def along(places: Array, view: View = view, mean: Array = mean) -> list[Played]:
            signals = mean + places[:, None] * world.noise_root[:, shock]
            return [world.settle(view, rest, y) for y in signals]

        with np.errstate(all="ignore"):
            places = np.linspace(-_CELLS_REACH, _CELLS_REACH, 57)
            cuts = _zeros(places, np.array([noise.switches(view, x, None) for x in along(places)]))
            sums = []
            for width in widths:
                edges = np.union1d(np.arange(-_CELLS_REACH, _CELLS_REACH + width, width), cuts)
                nodes, sizes = cell_nodes(edges)
                costs = np.array([each.costs[entries] for each in along(nodes)])
                sums.append(_means(nodes, sizes, costs, _SHIFTS * 2 / 3))
        errors = np.fmax(errors, _misses(sums))
    chosen = np.append(errors[:-1] <= _ENOUGH, True).argmax()
    return Spacing(float(widths[chosen]), min(float(errors[chosen]), _WORST))


def _zeros(places: Array, values: Array) -> Array:
    """Where any column of `values[places, functions]` changes sign, by linear interpolation."""
    rows, columns = np.nonzero((values[:-1] > 0) != (values[1:] > 0))
    before, after = values[rows, columns], values[rows + 1, columns]
    return places[rows] + np.diff(places)[rows] * np.nan_to_num(before / (before - after))


def _means(places: Array, widths: Array, costs: Array, shifts: Array) -> Array:
    """`[shifts, entries]`: the mean of `costs[places, entries]` when z is shifted by each."""
    weights = widths * np.exp(-((places - shifts[:, None]) ** 2) / 2)
    return weights @ costs / weights.sum(axis=1)[:, None]


def _misses(sums: list[Array]) -> Array:
    """Each sum's largest error beside the last one, as a share of how much that varies."""
    *trials, best = sums
    size = np.ptp(best, axis=0) + 1e-9 * abs(best).max(axis=0) + 1e-300
    return np.array([np.nan_to_num(abs(each - best) / size).max(initial=0) for each in trials])
