"""The signals at which to evaluate a round, so that a weighted sum is its expectation over noise.

A signal is `mean + noise_root·z`, with z standard normal. Each entry of z gets its own nodes, given
the entries before it: cells cut at every jump and kink, or Gauss-Hermite nodes if there is none.

An action only shifts the mean. So where the nodes reach far enough, one set serves every action,
under the weights `width·exp(−|z − shift|²/2)`, and what follows from each signal is computed once.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.functions import Formulas
from inducement.model.players import View
from inducement.model.round import Played, World
from inducement.numerics.arrays import Array, beside, namespace, pytree, static
from inducement.numerics.programs import stored
from inducement.numerics.quadrature import (
    NODES_PER_CELL,
    cell_nodes,
    cut_at,
    hermite_nodes,
    zero_crossing,
)
from inducement.numerics.risk import certainty_equivalent, parabola_equivalent
from inducement.numerics.small import apply

Breaks = Callable[[Played], Array]
"""Further switches: a vector with a zero wherever something that follows the round breaks."""

_NEGLIGIBLE = 1e-4
"""A formula need have no value at a node with less weight than this."""


class Line(NamedTuple):
    """The nodes for one entry of z."""

    shock: int
    cells: int
    """Zero for Gauss-Hermite nodes."""
    smooth_nodes: int
    tail: float
    shifts: int
    """How many to tabulate an expectation at. It is 1 if no action moves this entry."""
    cuts: tuple[int, ...]
    """The switches that it moves."""
    second_cuts: tuple[int, ...]
    """Those that may cross zero twice."""
    passes: int
    """Cuts are placed by linear interpolation, which a second pass improves if one is curved."""

    @property
    def size(self) -> int:
        pieces = self.cells + len(self.cuts) + len(self.second_cuts)
        return NODES_PER_CELL * pieces if self.cells else self.smooth_nodes


class Nodes(NamedTuple):
    signals: Array
    """`[nodes, signals]`."""
    shocks: tuple[Array, ...]
    """Each entry of z, `[nodes]`."""
    widths: Array
    by_line: tuple[tuple[Array, Array], ...]
    """Each line's own z and widths, `[nodes of the earlier lines, its own]`."""

    def expectation(
        self, values: Array, shift: Array | None = None, risk_aversion: Array | None = None
    ) -> Array:
        """The mean of `values[nodes]`, or their certainty equivalent, when z has this mean."""
        shifts = [0.0] * len(self.shocks) if shift is None else shift
        distance = sum((z - by) ** 2 for z, by in zip(self.shocks, shifts, strict=True))
        return _mean(values, self.widths * jnp.exp(-distance / 2), risk_aversion)

    def tabulated(
        self, values: Array, shifts: Sequence[Array], risk_aversion: Array | None
    ) -> Array:
        """The same at every combination of each line's shifts, one line at a time."""
        table = values
        for (z, widths), each in zip(self.by_line[::-1], shifts[::-1], strict=True):
            weights = (widths * jnp.exp(-((z - each[:, None, None]) ** 2) / 2))[:, None]
            table = stored(_mean(table.reshape(1, -1, *z.shape), weights, risk_aversion))
        return table.reshape(*map(len, shifts))


def _mean(values: Array, weights: Array, risk_aversion: Array | None) -> Array:
    """Along the last axis."""
    counts = jnp.isfinite(values) | (weights > _NEGLIGIBLE)
    if risk_aversion is None:
        return jnp.where(counts, weights * values, 0.0).sum(axis=-1) / weights.sum(axis=-1)
    log_weights = jnp.where(counts, jnp.log(weights), -jnp.inf)
    return certainty_equivalent(jnp.where(counts, values, 0.0), log_weights, risk_aversion)


@pytree
class Noise:
    world: World
    contract_switches: Formulas | None
    round_switches: tuple[Formulas, ...]
    lines: tuple[Line, ...] = static()
    scattered: Array | None
    """Equally likely values of z, which stand in for the lines when there are too many."""
    whitening: Array | None
    """The inverse of `noise_root`, if one set of nodes serves every action."""
    accuracy: float = static()
    """About the largest error of an expectation, as a share of how much the function varies."""
    tilt: int = static()
    """How much further than usual the nodes reach, as in `model.tilt`."""
    is_exact: bool = static(default=False)
    """Whether the function is quadratic in z, so that these few nodes give it everywhere."""

    @property
    def size(self) -> int:
        """The number of nodes."""
        scattered = self.scattered
        return math.prod(line.size for line in self.lines) if scattered is None else len(scattered)

    def equivalent(
        self, nodes: Nodes, values: Array, risk_aversion: Array | None, shift: Array | None = None
    ) -> Array:
        """The certainty equivalent of `values[nodes]`, which with no risk aversion is the mean."""
        if risk_aversion is None or not self.is_exact:
            return nodes.expectation(values, shift, risk_aversion)
        table = values.reshape(*(line.size for line in self.lines))
        for _ in self.lines:
            table = parabola_equivalent(table, hermite_nodes(3)[0][-1], risk_aversion)
        return table

    def switches(self, view: View, played: Played, breaks: Breaks | None) -> Array:
        """The value of every switch."""
        known, contract = played.variables, self.contract_switches
        values = [contract(known._replace(types=view.contract.estimate))] if contract else []
        values += [each(known) for each in self.round_switches]
        return beside(np.zeros(0), *values, *([breaks(played)] if breaks else []))

    def nodes(
        self,
        view: View,
        action: Array,
        reach: Array | None = None,
        breaks: Breaks | None = None,
        slide: Array = 0.0,
    ) -> Nodes:
        """Nodes around an action's mean signal. `reach[2, signals]` bounds the shifts to serve.

        With one noisy signal, `slide` moves the inner edges of its cells by that share of a cell.
        """
        world = self.world
        mean, count = world.mean_signal(view, action), len(world.noise_root)

        def signal(z: Array) -> Array:
            return mean + apply(world.noise_root, z)

        def switches(z: Array) -> Array:
            return self.switches(view, world.settle(view, action, signal(z)), breaks)

        z, widths, by_line = np.zeros((1, count)), np.ones(1), []
        if self.scattered is not None:
            z, widths = (
                self.scattered,
                namespace(self.scattered).exp((self.scattered**2).sum(axis=1) / 2) / self.size,
            )
        slide = slide if len(self.lines) == 1 else 0.0
        for line in self.lines:
            ends = np.zeros(2) if reach is None else reach[:, line.shock]
            z, more = jax.vmap(lambda z: _along(line, z, ends, slide, switches))(z)  # noqa: B023
            by_line.append((z[..., line.shock], more))
            z, widths = z.reshape(-1, count), (widths[:, None] * more).ravel()
        return stored(Nodes(jax.vmap(signal)(z), tuple(z.T), widths, tuple(by_line)))


def _along(
    line: Line, start: Array, ends: Array, slide: Array, switches: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """The points of one line through `start`, and their widths."""
    direction = np.eye(len(start))[line.shock]

    def along(places: Array) -> Array:
        return jax.vmap(switches)(start + places[:, None] * direction)

    if line.cells:
        share = np.linspace(0, 1, line.cells + 1)
        share = share + slide * ((share > 0) & (share < 1)) / line.cells
        even = edges = (ends[0] - line.tail) * (1 - share) + (ends[1] + line.tail) * share
        for _ in range(line.passes):
            values = along(edges)
            cuts = [zero_crossing(edges, _columns(values, line.cuts))]
            if line.second_cuts:
                cuts.append(zero_crossing(edges, _columns(values, line.second_cuts), last=True))
            edges = stored(cut_at(even, beside(*cuts)))
        places, widths = cell_nodes(edges)
    else:
        places, widths = map(jnp.asarray, hermite_nodes(line.smooth_nodes))
    return start + places[:, None] * direction, widths


def _columns(values: Array, places: Sequence[int]) -> Array:
    """`values[:, places]`, without the gather that indexing would compile to."""
    return jnp.stack([values[:, i] for i in places], axis=1)
