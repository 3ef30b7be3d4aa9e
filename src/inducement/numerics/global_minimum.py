"""The global minimum of a function of a few variables, inside a compiled program.

Every combination of some candidates is scanned. Then the best few local minima are refined: a
quadratic through a stencil of three points on each axis says where to centre the next, smaller one.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.numerics.arrays import Array, pytree, static
from inducement.numerics.small import solve_definite

Objective = Callable[[Sequence[Array]], Array]
"""Given some values for each variable, the function at every combination, with an axis for each."""

_MOST_STEPS = 60
SMOOTH, SHARP, ROUGH = 0.1, 1e-3, 1e-6
"""The stencil at which to stop, as a share of the candidates' spacing, for a function that is
smooth; that bends sharply, as sqrt does near zero; and that has kinks or jumps."""
_SHRINK = 6
_SWEEPS = 4
_TIE = 1e-12


@pytree
class Scan:
    """The values to try for one variable."""

    candidates: Array
    """In rising order."""
    lowest: Array
    highest: Array
    """The limits of refinement, which may be infinite."""
    preferred: Array
    """Of equally good values, the closest to this is chosen."""
    usual_spacing: Array
    is_discrete: bool = static(default=False)

    @property
    def spacing(self) -> Array:
        """The distance from each candidate to its farther neighbour."""
        gaps = jnp.diff(self.candidates)
        return jnp.maximum(jnp.append(gaps[:1], gaps), jnp.append(gaps, gaps[-1:]))


class _Descent(NamedTuple):
    point: Array
    value: Array
    spacing: Array
    share: Array
    """The stencil's half-width, as a share of `spacing`."""
    steps_left: Array


def global_minimum(
    objective: Objective, scans: Sequence[Scan], *, finest: float, starts: int
) -> tuple[Array, Array]:
    """The best point and its value, which is infinite if the function has none anywhere.

    Args:
        objective: NaN counts as infinite.
        scans: For each variable.
        finest: `SMOOTH`, `SHARP` or `ROUGH`. The last only compares values, and is far slower.
        starts: How many local minima to refine.
    """
    points, values = local_minima(objective, scans, finest=finest, starts=starts)
    return points[values.argmin()], values.min()


def local_minima(
    objective: Objective, scans: Sequence[Scan], *, finest: float, starts: int
) -> tuple[Array, Array]:
    """The `[starts, variables]` minima that `global_minimum` compares, and their values."""

    def ranked(lists: Sequence[Array]) -> Array:
        values = objective(lists)
        ties = functools.reduce(jnp.add, jnp.ix_(*map(_distance, scans, lists)))
        values += _TIE * abs(values) * ties + 1e-300 * ties
        return jnp.where(jnp.isnan(values), jnp.inf, values)

    table = ranked([scan.candidates for scan in scans])
    places = _best_minima(table, scans, starts)
    if all(scan.is_discrete for scan in scans):
        return jax.vmap(lambda place: _at(scans, place, "candidates"))(places), table.ravel()[
            places
        ]
    return jax.vmap(lambda place: _refined(ranked, scans, place, finest))(places)


def _distance(scan: Scan, values: Array) -> Array:
    width = scan.candidates[-1] - scan.candidates[0]
    return jnp.minimum(abs(values - scan.preferred) / jnp.where(width > 0, width, 1.0), 1.0)


def _at(scans: Sequence[Scan], place: Array, field: str) -> Array:
    """Each variable's candidate, or its spacing, at a place in the flattened table."""
    entries = []
    for scan in reversed(scans):
        count = len(scan.candidates)
        is_fixed = field == "spacing" and scan.is_discrete
        entry = jax.lax.rem(place, count)
        entries.append(jnp.ones(()) if is_fixed else jnp.asarray(getattr(scan, field))[entry])
        place = jax.lax.div(place, count)
    return jnp.stack(entries[::-1])


def _best_minima(table: Array, scans: Sequence[Scan], count: int) -> Array:
    """The flat places of the lowest local minima. The best is repeated if there are too few."""
    window = [1 if scan.is_discrete else 3 for scan in scans]
    nearby = jax.lax.reduce_window(table, jnp.inf, jax.lax.min, window, [1] * len(scans), "SAME")
    minima = jnp.where(table <= nearby, table, jnp.inf).ravel()
    places = [minima.argmin()]
    for _ in range(count - 1):
        minima = jnp.where(minima == minima.min(), jnp.inf, minima)
        places.append(jnp.where(minima.min() < jnp.inf, minima.argmin(), places[0]))
    return jnp.stack(places)


def _refined(
    objective: Objective, scans: Sequence[Scan], place: Array, finest: float
) -> tuple[Array, Array]:
    is_smooth = finest > ROUGH
    usual = jnp.stack([scan.usual_spacing for scan in scans])
    is_free = np.array([not scan.is_discrete for scan in scans])
    lowest = jnp.stack([scan.lowest for scan in scans])
    highest = jnp.stack([scan.highest for scan in scans])
    offsets = [np.arange(-1.0, 2.0) if free else np.zeros(1) for free in is_free]
    stencil = np.stack(np.meshgrid(*offsets, indexing="ij"), axis=-1).reshape(-1, len(scans))

    def step(now: _Descent) -> _Descent:
        width = jnp.minimum(now.share * now.spacing, (highest - lowest) / 2) * is_free
        centre = jnp.clip(now.point, lowest + width, highest - width)
        lists = [centre[i] + width[i] * each for i, each in enumerate(offsets)]
        values = objective(list(map(jnp.clip, lists, lowest, highest))).ravel()
        move, value = jnp.asarray(stencil)[values.argmin()], values.min()
        is_fitted = is_smooth & jnp.isfinite(values).all()
        if is_smooth:
            room = [(end - centre) / jnp.where(width > 0, width, 1.0) for end in (lowest, highest)]
            fitted = _model_minimum(stencil, values, room[0].clip(-2, 2), room[1].clip(-2, 2), move)
            move, value = (
                jnp.where(is_fitted, fitted[0], move),
                jnp.where(is_fitted, fitted[1], value),
            )
        moves = is_fitted | (value < now.value)
        point = jnp.where(moves, jnp.clip(centre + width * move, lowest, highest), now.point)
        at_lowest, at_highest = (abs(point - end) <= 1e-9 * usual for end in (lowest, highest))
        point = jnp.where(at_lowest, lowest, jnp.where(at_highest, highest, point))
        is_inside = ~(at_lowest | at_highest)
        travels = moves & (is_inside & (abs(move) >= jnp.where(is_fitted, 2, 1))).any()
        travels &= is_fitted | (now.value < jnp.inf)
        shrunk = now.share / jnp.where(is_fitted, _SHRINK, 2)
        share = jnp.where(travels, now.share * jnp.where(is_fitted, 2, 1), shrunk)
        is_close = (width <= jnp.where(is_fitted, finest, ROUGH) * usual).all()
        is_done = (is_close & ~travels) | (is_smooth & (value == jnp.inf))
        steps_left = jnp.where(is_done, 0, now.steps_left - 1)
        return _Descent(point, jnp.where(moves, value, now.value), now.spacing, share, steps_left)

    point, spacing = _at(scans, place, "candidates"), _at(scans, place, "spacing")
    first = _Descent(point, jnp.asarray(jnp.inf), spacing, jnp.asarray(0.5), np.int64(_MOST_STEPS))
    return jax.lax.while_loop(lambda now: now.steps_left > 0, step, first)[:2]


def _model_minimum(
    stencil: Array, values: Array, lowest: Array, highest: Array, start: Array
) -> tuple[Array, Array]:
    """Minimise `f + g·x + xᵀ·H·x/2` in a box, with g and H from central differences.

    It takes the variables in turn, which needs no convexity.
    """
    at = {tuple(offset): value for offset, value in zip(stencil, values, strict=True)}
    free = np.flatnonzero(stencil.any(axis=0)).tolist()
    unit, middle = np.eye(stencil.shape[1]), values[len(stencil) // 2]

    def difference(offset: Array, sign: int) -> Array:
        return at[tuple(offset)] + sign * at[tuple(-offset)]

    slope = {i: difference(unit[i], -1) / 2 for i in free}
    bend = {(i, i): difference(unit[i], 1) - 2 * middle for i in free}
    for i in free:
        for j in free[: free.index(i)]:
            mixed = difference(unit[i] + unit[j], 1) - difference(unit[i] - unit[j], 1)
            bend[i, j] = bend[j, i] = mixed / 4

    def sweep(_: Array, x: list[Array]) -> list[Array]:
        x = list(x)
        for i in free:
            pull = slope[i] + sum(bend[i, j] * x[j] for j in free if j != i)
            vertex = -pull / jnp.where(bend[i, i] > 0, bend[i, i], 1.0)
            rise = pull + bend[i, i] * (lowest[i] + highest[i]) / 2
            end = jnp.where(rise > 0, lowest[i], jnp.where(rise < 0, highest[i], x[i]))
            x[i] = jnp.where(bend[i, i] > 0, jnp.clip(vertex, lowest[i], highest[i]), end)
        return x

    x = list(start)
    if len(free) > 1:  # Taken in turn, closely linked variables would converge slowly.
        vertex, is_convex = _vertex(slope, bend)
        for i in free:
            x[i] = jnp.where(is_convex, jnp.clip(vertex[i], lowest[i], highest[i]), x[i])
    x = sweep(0, x) if len(free) == 1 else jax.lax.fori_loop(0, _SWEEPS * len(free), sweep, x)
    change = sum(x[i] * (slope[i] + sum(bend[i, j] * x[j] for j in free) / 2) for i in free)
    return jnp.stack(x), middle + change


def _vertex(slope: dict[int, Array], bend: dict[tuple[int, int], Array]) -> tuple[dict, Array]:
    """The solution of `H·x = −g`, by variable, and whether H is positive definite."""
    matrix = jnp.array([[bend[i, j] for j in slope] for i in slope])
    solved, is_convex = solve_definite(
        matrix, -jnp.array([*slope.values()])[:, None], matrix.diagonal()
    )
    return dict(zip(slope, solved[:, 0], strict=True)), is_convex
