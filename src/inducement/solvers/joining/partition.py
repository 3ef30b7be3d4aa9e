"""Which types pick each offer, as weights for integrating any figure over them.

A line is cut into cells, in each of which a function is taken to be the quadratic through three
nodes. A choice changes only where two such quadratics cross, so the normal distribution's moments
between the crossings give the integral. If every function is quadratic, one cell is exact. JAX can
differentiate the weights, and so sees that borders move.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.type_process import TypeProcess
from inducement.numerics.arrays import Array, above, beside, is_traced, namespace
from inducement.numerics.quadratic_tail import chance_positive
from inducement.numerics.small import safe_sqrt
from inducement.solvers.by_type import ByType, Measure
from inducement.solvers.joining.lines import REACH, lines_across

Burdens = Callable[[Array], Array]
"""From draws `[types, points]` to each offer's burden `[offers, points]`."""

_EXACT_LINES, _OTHER_LINES = 2**14, 2**10
_MOST_CELLS, _FEWEST_CELLS = 256, 32
_CELLS_IN_ALL = 2**14
_WHOLE_LINE = 40.0
_TIE = 1e-11
_ABOVE_ALL = 1e200
"""Stands for an infinite burden, whose differences would be NaN."""


class Partition(NamedTuple):
    """The mean of `f·[the type is in a group]` is `weights @ f(draws)`."""

    draws: Array
    """`[types, points]`."""
    picks: Array
    """`[offers, points]`: weights for those whose least burden is this offer's."""
    joins: Array
    """The same, for those of them who prefer it to the outside cost."""

    @property
    def stays_out(self) -> Array:
        return (self.picks - self.joins).sum(axis=0)


def choices(burdens: Array, outside_cost: Array | None) -> tuple[Array, Array]:
    """Masks like `burdens[offers, ...]`: who picks each offer, and who then joins.

    Of equal offers the first is picked, and an agent who would do as well outside stays.
    """
    xp, burdens = namespace(burdens, outside_cost), _finite(burdens)
    numbers = np.arange(len(burdens)).reshape(-1, *[1] * (burdens.ndim - 1))
    picks = xp.argmin(burdens, axis=0) == numbers
    if outside_cost is None:
        return picks, picks
    return picks, picks & (burdens <= outside_cost + _TIE * (abs(outside_cost) + abs(burdens)))


def partition(
    types: TypeProcess,
    burdens: Burdens,
    outside_cost: Array | None,
    *,
    is_quadratic: bool,
    line_count: int | None = None,
) -> Partition:
    """Split the types by their choice. `is_quadratic` must hold of all that will be integrated."""

    def gaps(draws: Array) -> Array:
        return _gaps(_finite(burdens(draws)), outside_cost)

    lines = lines_across(
        types, gaps, line_count or (_EXACT_LINES if is_quadratic else _OTHER_LINES)
    )
    centres, step, half_width = _cells(len(lines.chances), is_quadratic)
    along = (centres[:, None] + step * np.array([-1, 0, 1])).ravel()
    draws = lines.origins[:, :, None] + lines.direction[:, None, None] * along
    shape = (len(lines.chances), len(centres), 3)
    draws = draws.reshape(len(draws), np.prod(shape))
    values = _finite(burdens(draws)).reshape(-1, *shape)
    xp, end = namespace(values, outside_cost), half_width / step
    # Below, x counts steps from a cell's centre, and a piece lies between two crossings.
    roots = _roots(*_coefficients(_gaps(values, outside_cost)))
    ends = np.broadcast_to([-end, end], (*shape[:2], 2))
    cuts = xp.sort(beside(ends, *xp.clip(roots, -end, end)), axis=-1)
    constant, slope, square = (each[..., None] for each in _coefficients(values))
    inside = 0.6 * cuts[..., :-1] + 0.4 * cuts[..., 1:]  # Two offers may touch at the centre.
    masks = choices(constant + inside * (slope + inside * square), outside_cost)
    weights = lines.chances[:, None, None, None] * _node_weights(centres[:, None], step, cuts)
    picks, joins = ((x[..., None] * weights).sum(axis=-2).reshape(len(x), -1) for x in masks)
    return Partition(draws, picks, joins)


def outside_for(game: GameBasics, offers: Sequence[ByType], burden: Measure) -> Array | None:
    """The highest burden at which an agent joins.

    Where all agents are alike, a contract is often set to match the outside cost exactly. They then
    stay, and an inexact solver must not lose every one of them to its own error.
    """
    error = max(each.uncertainty(burden) for each in offers)
    if game.outside_cost is None or not error or game.types.population.covariance.any():
        return game.outside_cost
    return game.outside_cost + 2 * error


@np.errstate(over="ignore", invalid="ignore")
def share_above(game: GameBasics, figures: ByType, burden: Measure) -> tuple[float, float]:
    """The share of types whose burden is above the outside cost, and that share's uncertainty."""

    def share(shift: float) -> float:
        outside = np.asarray(outside_for(game, [figures], burden)) + shift
        if (form := figures.form(burden)) is not None:
            return quit_share(outside, form)
        split = partition(
            game.types, lambda x: figures.at(burden, x)[None], outside, is_quadratic=False
        )
        return float(np.clip(split.stays_out.sum().round(14), 0, 1))

    error = figures.uncertainty(burden)
    return share(0.0), (share(-error) - share(error)) / 2 if error else 0.0


def quit_share(outside_cost: Array, burden: Array) -> float:
    """The same share for a burden that is a form in (1, draws), with no lines."""
    worse, outside = burden.copy(), float(outside_cost)
    worse[0, 0] -= outside + _TIE * (abs(outside) + abs(worse).max())
    return chance_positive(worse)


def _finite(burdens: Array) -> Array:
    return namespace(burdens).minimum(burdens, _ABOVE_ALL)


def _cells(lines: int, is_quadratic: bool) -> tuple[Array, float, float]:
    """The cells' centres, the distance between their nodes, and half their width."""
    if is_quadratic:
        return np.zeros(1), 1.0, _WHOLE_LINE
    count = int(np.clip(_CELLS_IN_ALL // lines, _FEWEST_CELLS, _MOST_CELLS))
    return REACH * (2 * np.arange(count) + 1 - count) / count, REACH / count, REACH / count


def _gaps(burdens: Array, outside_cost: Array | None) -> Array:
    """The difference between each pair of options, along the first axis."""
    options = [*burdens, *([] if outside_cost is None else [outside_cost])]
    pairs = [(first - second)[None] for first, second in itertools.combinations(options, 2)]
    return above(burdens[:0], *pairs)


def _coefficients(values: Array) -> tuple[Array, Array, Array]:
    """Those of 1, x and x² in the quadratic through `values[..., 3]` at −1, 0 and 1."""
    before, middle, after = (values[..., i] for i in range(3))
    return middle, (after - before) / 2, (after + before) / 2 - middle


def _roots(constant: Array, slope: Array, square: Array) -> Array:
    """Both roots on a last axis. One that does not exist is far away."""
    xp = namespace(constant)
    size = abs(constant) + abs(slope) + abs(square)
    constant, slope, square = (x / xp.where(size > 0, size, 1.0) for x in (constant, slope, square))
    discriminant = slope**2 - 4 * square * constant
    half_sum = -(slope + xp.where(slope < 0, -1.0, 1.0) * safe_sqrt(discriminant)) / 2

    def ratio(top: Array, bottom: Array) -> Array:
        exists = (discriminant > 0) & (abs(top) < 2 * _WHOLE_LINE * abs(bottom))
        return xp.where(exists, top / xp.where(exists, bottom, 1.0), 2 * _WHOLE_LINE)

    return xp.stack([ratio(half_sum, square), ratio(constant, half_sum)], axis=-1)


def _node_weights(centres: Array, step: float, cuts: Array) -> Array:
    """`[..., pieces, 3]`: over each piece, the integral of each node's Lagrange polynomial."""
    from scipy.special import ndtr

    xp, z = namespace(cuts), centres + step * cuts
    density = xp.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    mass = xp.diff((jax.scipy.special.ndtr if is_traced(z) else ndtr)(z))
    first = (-xp.diff(density) - centres * mass) / step
    second = (mass - xp.diff((z - centres) * density) - centres * step * first) / step**2
    return xp.stack([(second - first) / 2, mass - second, (second + first) / 2], axis=-1)
