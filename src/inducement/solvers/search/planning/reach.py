"""How far from the myopic action it is worth looking, and whether the gain has any bound."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from inducement.model.game import Game
from inducement.model.quick_action import action_limits
from inducement.numerics.arrays import Array
from inducement.solvers.search.planning.rehearsal import Rehearsal
from inducement.solvers.search.planning.survey import Survey
from inducement.spec.errors import UnboundedGainError

_SIZES = 2.0 ** np.r_[0:11, 12, 14, 17, 20, 30]
"""Of the pushes that are tried, in units."""
_NARROW = 32
"""A range of up to this many units is searched whole."""
_RUNAWAY_SIZES = (1e3, 1e6, 1e9)
_TIMINGS = 8


class Reach(NamedTuple):
    """For each action, a distance from the action that is being played."""

    least: Array
    usual: Array
    """As far as it pays to go in a typical run."""
    furthest: Array
    """The same in the most favourable run, which may only have been lucky."""


def reach_for(survey: Survey, random: np.random.Generator) -> Reach:
    """Raises `UnboundedGainError` if some push gains the more the larger it is, without end."""
    rehearsal, game, units = survey.rehearsal, survey.rehearsal.game, survey.units
    lowest, highest = action_limits(game)
    span, usual = highest - lowest, survey.actions
    whole = np.nanmax(np.maximum(highest - usual, usual - lowest), axis=0)
    is_listed = np.array([bound.values is not None for bound in game.bounds] or False)
    least = np.where(is_listed, span, np.minimum(units, whole) / 4)
    is_wide = (span > _NARROW * units) & ~is_listed
    probed = np.where(is_wide, _probed(rehearsal, units, is_wide, random), np.inf)
    return Reach(least, *np.maximum(np.minimum(probed, whole), least))


def _timings(game: Game, random: np.random.Generator) -> Array:
    """`[rounds, _TIMINGS]`: the rounds in which to push. It never pays in the last."""
    horizon, t = game.horizon, np.arange(game.horizon)
    middle = t - (horizon - 1) // 2
    lengths = (1, max(horizon // 8, 2), max(horizon // 2, 3), horizon)
    timings = [t < length for length in lengths]
    timings += [t % 2 == 0, middle == 0, (middle >= 0) & (middle < 4), random.random(horizon) < 0.2]
    return np.pad(np.transpose(timings)[:-1], ((game.clock.history, 1), (0, 0)))


def _probed(
    rehearsal: Rehearsal, units: Array, is_wide: Array, random: np.random.Generator
) -> Array:
    """Add pushes of every size to myopic play, and see up to which size some come near to paying.

    A push is judged at a third of its price, since a better timed one would waste less.
    """
    if not is_wide.any():
        return np.stack([units, units])
    size, timings = rehearsal.size, _timings(rehearsal.game, random)
    directions = np.diag(units)[is_wide]
    if len(directions) > 1:
        directions = np.vstack([directions, directions.sum(axis=0)])
    directions = np.vstack([directions, -directions])
    pushes = (directions[:, None] * _SIZES[:, None]).reshape(-1, len(units))
    distinct = max(_TIMINGS, size >> len(pushes).bit_length())
    at_once, seed = size // distinct - 1, random.integers(2**62)
    jitter, worth = 2 ** random.uniform(-0.5, 0.5, distinct), []  # So that no size is skipped.
    for first in range(0, len(pushes), at_once):
        tried = pushes[first : first + at_once]
        by_run = np.pad(tried, ((1, at_once - len(tried)), (0, 0))).repeat(distinct, axis=0)
        schedule = _timed(
            timings[:, np.arange(size) % _TIMINGS], by_run * np.resize(jitter, (size, 1))
        )
        myopic, pushed = rehearsal.costs(rehearsal.myopic_plans, seed, schedule, distinct)
        judged = (myopic + (pushed - myopic) / 3).reshape(-1, distinct)
        worth.append(judged[0] - judged[1 : 1 + len(tried)])
    by_size = np.nan_to_num(np.vstack(worth), nan=-np.inf).reshape(len(directions), len(_SIZES), -1)
    most = by_size.max(axis=1, keepdims=True)
    best = np.where(most[:, 0] > 0, (by_size >= 0.9 * most).argmax(axis=1), 0)
    for direction, run in np.argwhere(best == len(_SIZES) - 1):
        if run < _TIMINGS:
            timing = timings[:, np.full(size, run)]
            _require_bounded(rehearsal, _timed(timing, directions[direction]), seed)
    sizes = np.where(best < len(_SIZES) - 1, _SIZES[best], _SIZES[0]) * jitter
    sizes = np.quantile(sizes, [0.6, 1], axis=1, method="lower")
    return 1.5 * (abs(directions) * sizes[..., None]).max(axis=1)


def _timed(timing: Array, pushes: Array) -> Callable[[int], Array]:
    return lambda t: timing[t, :, None] * pushes


def _require_bounded(rehearsal: Rehearsal, pushes: Callable[[int], Array], seed: Array) -> None:
    """Raise `UnboundedGainError` if the gain from these pushes keeps pace as they are enlarged."""
    before, rise = rehearsal.costs(rehearsal.myopic_plans, seed)[1], 0.0
    for size in _RUNAWAY_SIZES:
        enlarged = _enlarged(pushes, size)
        costs = rehearsal.costs(rehearsal.myopic_plans, seed, enlarged)[1]
        gains = before - costs
        if gains.mean() > 1e150:  # Its variance would overflow.
            break
        if not gains.mean() > max(0.9 * rise, 4 * gains.std() / len(gains) ** 0.5):
            return
        before, rise = costs, gains.mean() if size > _RUNAWAY_SIZES[0] else 1e-6 * gains.mean()
    raise UnboundedGainError("the agent's gain grew without end as the search went on.")


def _enlarged(pushes: Callable[[int], Array], size: float) -> Callable[[int], Array]:
    return lambda t: size * pushes(t)
