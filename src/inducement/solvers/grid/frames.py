"""Where one round's grid lies: a box around a cloud of states, in the cloud's own units.

An axis is one entry of the state, less the part that earlier axes predict if that makes it much
shorter. So a grid follows an estimate that tracks the type, and wastes few nodes off that diagonal.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.numerics.arrays import Array

_TAIL = 16
"""Each end of an axis gets a margin about as long as this many of the outermost states span."""
_WORTH_SHEARING = 0.7
_ROUNDING = 1e-10
_MOST_STEPS = 16
"""An entry that moves in equal steps, such as a count, gets a node on each if it has this few."""


class Frame(NamedTuple):
    """The unit cube's coordinates are `to_cube·(state − corner)`."""

    corner: Array
    to_cube: Array
    """`[axes, entries]`."""
    from_cube: Array
    """`[axes, entries]`."""
    fixed_counts: Array
    """The nodes on each axis that takes only a few values, and zero for the others."""
    middle: Array
    spread: Array
    """The cloud's mean and standard deviation on each axis of the cube."""

    @property
    def log_volume(self) -> float:
        """Each axis's length stands in the first entry that it moves."""
        return sum(math.log(row[row != 0][0]) for row in self.from_cube if row.any())

    def to_grid(self, counts: Array) -> Array:
        """As `to_cube`, for coordinates that count nodes."""
        return (counts - 1)[:, None] * self.to_cube

    def nodes(self, counts: Array) -> Array:
        """`[nodes, entries]`: the state at each node, in C order."""
        cube = np.indices(counts).reshape(len(counts), math.prod(counts)).T
        return self.corner + (cube / np.maximum(counts - 1, 1)) @ self.from_cube

    def share_outside(self, cloud: Array) -> float:
        """The share of some states that lie outside the box."""
        cube = (cloud - self.corner) @ self.to_cube.T
        return float((abs(cube - 0.5) > 0.5 + 1e-9).any(axis=1).mean())


def free_entries(clouds: Sequence[Array], choices: Sequence[int]) -> list[int]:
    """The entries that need an axis: all that vary, unless earlier ones always give their value."""
    free: list[int] = []
    for entry in range(clouds[0].shape[1]):
        if entry not in choices and any(_is_free(cloud, entry, free) for cloud in clouds):
            free.append(entry)
    return free


def _is_free(cloud: Array, entry: int, earlier: list[int]) -> bool:
    own = cloud[:, entry]
    rest = own - cloud[:, earlier] @ _slopes(cloud[:, earlier], own)
    return bool(np.ptp(rest) > _ROUNDING * abs(own).max())


def _slopes(inputs: Array, output: Array) -> Array:
    """Least-squares slopes, whatever the inputs' units."""
    centred = inputs - inputs.mean(axis=0)
    sizes = abs(centred).max(axis=0, initial=0.0)
    sizes = np.where(sizes > _ROUNDING * abs(inputs).max(axis=0, initial=0.0), sizes, np.inf)
    return np.linalg.lstsq(centred / sizes, output - output.mean(), rcond=1e-9)[0] / sizes


def frame_around(cloud: Array, free: Sequence[int]) -> Frame:
    """The frame for `cloud[states, entries]`. Each entry with no axis follows those with one."""
    size, origin = cloud.shape[1], cloud.mean(axis=0)
    cube, corner = np.zeros((len(cloud), len(free))), origin.copy()
    to_cube, from_cube = np.zeros((2, len(free), size))
    fixed_counts = np.zeros(len(free), int)
    for entry in range(size):
        own, known = cloud[:, entry], sum(x < entry for x in free)
        slopes = _slopes(cube[:, :known], own) if known else np.zeros(0)
        rest = own - cube[:, :known] @ slopes
        if entry not in free or np.ptp(rest) <= _ROUNDING * abs(own).max():
            from_cube[:known, entry], corner[entry] = slopes, rest.mean()
            fixed_counts[known : known + (entry in free)] = 1
            continue
        fixed_counts[known] = _count_of_steps(own)
        if fixed_counts[known] or np.ptp(rest) > _WORTH_SHEARING * np.ptp(own):
            slopes, rest = 0 * slopes, own
        lowest, highest = _ends(rest)
        cube[:, known] = (rest - lowest) / (highest - lowest)
        from_cube[:known, entry], from_cube[known, entry] = slopes, highest - lowest
        to_cube[known] = (np.eye(size)[entry] - slopes @ to_cube[:known]) / (highest - lowest)
        corner[entry] = lowest
    return Frame(corner, to_cube, from_cube, fixed_counts, cube.mean(axis=0), cube.std(axis=0))


def _count_of_steps(values: Array) -> int:
    """The nodes that put one on each of a few evenly spaced values; zero if they are not so."""
    shares = (values - values.min()) / np.ptp(values)
    if len(np.unique(shares[:64].round(9))) > _MOST_STEPS + 1:
        return 0
    for steps in range(2, _MOST_STEPS + 1):
        if abs(shares * steps - np.round(shares * steps)).max() < 1e-9:
            return steps + 1
    return 0


def _ends(values: Array) -> tuple[float, ...]:
    """An end at which states pile up is a limit, and so gets no margin."""
    ordered = np.sort(values)
    ends, inner = ordered[[0, -1]], ordered[[_TAIL, -1 - _TAIL]]
    return tuple(ends + 0.9 * (ends - inner))
