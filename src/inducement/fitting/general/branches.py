"""The second branch of the agent's action, near a jump at which it is no peak of its own.

Two peaks may exist together over less than a cell, or be too shallow for a scan to see. The jump
then shows as a step in the action along the grid's first axis, and the best value has a kink there.
The second differences on either side of that cell say where in it the kink lies (Harten's subcell
resolution). Each side's action is carried a few cells past it, as the other side's second branch.
"""

import numpy as np

from inducement.numerics.arrays import Array
from inducement.solvers.grid.peaks import Peaks
from inducement.solvers.grid.tables import Grid

_DISTINCT = 0.01
"""Actions that are closer than this share of their ranges are one."""
_STEP = 1.2
"""A cell holds a jump if the action changes this many times more in it than in either neighbour."""
_CARRIED = 0.06
"""Of the axis."""


def both_branches(grid: Grid, peaks: Peaks, widths: Array) -> tuple[Array, Array]:
    """`[nodes, 2, actions]`, and how much worse the second is: infinitely, if there is none."""
    actions = peaks.actions.copy()
    with np.errstate(invalid="ignore"):
        gaps = peaks.values[:, 1] - peaks.values[:, 0]
    has_two = np.isfinite(gaps) & (abs(actions[:, 1] - actions[:, 0]) > _DISTINCT * widths).any(1)
    gaps = np.where(has_two, gaps, np.inf)
    if not len(grid.counts) or grid.counts[0] < 7 or grid.is_quadratic:
        return actions, gaps

    count = grid.counts[0]
    nodes = np.arange(grid.size).reshape(grid.modes.count, count, -1).mT.reshape(-1, count)
    best, values = actions[nodes, 0], grid.shaped(peaks.values[:, :1]).ravel()[nodes]
    changes = np.diff(best, axis=1)
    sizes = np.linalg.norm(changes / widths, axis=2)
    is_jump = sizes[:, 2:-2] > np.maximum(
        _STEP * np.maximum(sizes[:, 1:-3], sizes[:, 3:-1]), _DISTINCT
    )
    line, cell = np.nonzero(is_jump)
    cell = cell + 2

    bends = -np.diff(values, 2, axis=1)[line[:, None], cell[:, None] + np.arange(-2, 2)]
    inner = np.maximum(bends[:, 1:3], 0.0)
    # Beside a node, only the nearer side bends more than it does a cell further out.
    kinks = np.maximum(inner - np.minimum(bends[:, [0, 3]], inner), 0.0) + 1e-12 * abs(values).max()
    slope = kinks.sum(axis=1)
    crossing = cell + kinks[:, 1] / slope.clip(1e-300)
    change = changes[line, cell]
    left, right = (
        np.clip(changes[line, cell + by], np.minimum(change, 0), np.maximum(change, 0))
        for by in (-1, 1)
    )
    reach = max(round(_CARRIED * count), 2)
    for by in range(-reach, reach):
        place = np.clip(cell + 1 + by, 0, count - 1)
        node, gap = nodes[line, place], slope * abs(place - crossing)
        other = best[line, cell + 1] - right if by < 0 else best[line, cell] + left
        is_same = (
            np.linalg.norm((actions[node, 1] - other) / widths, axis=1) < sizes[line, cell] / 2
        )
        is_new = (gap < gaps[node]) & ~(has_two[node] & is_same)
        actions[node[is_new], 1], gaps[node[is_new]] = other[is_new], gap[is_new]
    return actions, gaps
