"""How many nodes each axis gets. Tuples here are indexed by the number of axes."""

from collections.abc import Sequence

import numpy as np

from inducement.numerics.arrays import Array
from inducement.solvers.grid.frames import Frame
from inducement.solvers.grid.states import DiscreteCases
from inducement.solvers.grid.tables import Grid

SCOUTING_COUNTS = 1, 17, 7, 6, 5, 5
COARSE_COUNTS = 1, 17, 9, 7, 6, 5
FIRST_COUNTS = 1, 65, 15, 9, 7, 6
"""On each axis of the coarsest grid that counts towards a figure, where states are cheap."""
MOST_COUNT = 512

_SPARE = 2

_GROWTH = 1.0, 2.0, 3.0, 3.5, 4.0, 4.0
"""Of all the nodes, from one grid to the next."""
_LEAST_FACTOR, _MOST_FACTOR = 1.2, 3.0
"""Of one axis's nodes. An axis that did not grow would hide its error."""
_EXACT = 1e-7
"""The roughness of values that are quadratic along an axis, where the splines are exact."""


def even_grid(
    frame: Frame, counts: Sequence[int], modes: DiscreteCases, is_quadratic: bool
) -> Grid:
    """A round in which fewer entries vary, as the first often is, can afford more nodes on each."""
    axes, free = len(frame.to_cube), max(int((frame.fixed_counts == 0).sum()), 1)
    count = min(round(counts[axes] ** (axes / free)), _SPARE * counts[free]) if axes else 1
    return Grid(frame, np.full(axes, 1 if is_quadratic else count), modes, is_quadratic).moved_to(
        frame
    )


def finer_grids(grids: Sequence[Grid], frames: Sequence[Frame], roughness: Array) -> list[Grid]:
    """The next grids, with most growth where `roughness[rounds, axes]` is greatest.

    Roughness falls as about the 2.5th power of an axis's nodes, so this evens it out. A round
    with few nodes grows more, as that costs less.
    """
    counts = np.array([grid.counts for grid in grids], float).reshape(roughness.shape)
    is_free = np.array([frame.fixed_counts == 0 for frame in frames]).reshape(counts.shape)
    scales = np.geomspace(0.1, 1e4, 200)[:, None, None]
    sizes = counts.prod(axis=1, keepdims=True)
    factors = np.clip(
        scales * roughness**0.4 * (sizes / sizes.mean()) ** -0.2, _LEAST_FACTOR, _MOST_FACTOR
    )
    options = np.ceil(counts * np.where(is_free & (roughness > _EXACT), factors, 1.0))
    options = np.minimum(options, MOST_COUNT).astype(int)
    wanted = _GROWTH[counts.shape[1]] * counts.prod(axis=1).sum()
    chosen = options[
        min(np.searchsorted(options.prod(axis=2).sum(axis=1), wanted), len(scales) - 1)
    ]
    return [x._replace(counts=n).moved_to(y) for x, y, n in zip(grids, frames, chosen, strict=True)]
