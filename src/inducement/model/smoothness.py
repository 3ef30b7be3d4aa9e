"""How close the nodes for noise must be where a round's costs curve steeply, as an S-curve does."""

from typing import NamedTuple

import numpy as np

from inducement.model.action_ranges import resting_action, typical_views
from inducement.model.round import World
from inducement.numerics.arrays import Array

_STEP = 1 / 16
_PLACES, _SHIFTS = np.arange(-9, 9 + _STEP, _STEP), np.linspace(-3, 3, 19)
_STRIDES = 16, 8, 4, 2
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
            misses = _misses(costs[:, np.isfinite(costs).all(axis=0)])
        errors = np.fmax(errors, misses)
    if errors[-1] > _ENOUGH:
        return Spacing(_STEP * _STRIDES[-1], min(float(errors[-1]), _WORST))
    return Spacing(_STEP * _STRIDES[(errors <= _ENOUGH).argmax()], 0.0)


def _misses(costs: Array) -> Array:
    """`[strides]`: the largest relative error, over shifts of z and `costs[places, entries]`."""
    weights = np.exp(-((_PLACES - _SHIFTS[:, None]) ** 2) / 2)

    def means(stride: int) -> Array:
        return weights[:, ::stride] @ costs[::stride] / weights[:, ::stride].sum(axis=1)[:, None]

    best = means(1)
    size = np.ptp(best, axis=0) + 1e-9 * abs(best).max(axis=0) + 1e-300
    return np.array([(abs(means(stride) - best) / size).max(initial=0) for stride in _STRIDES])
