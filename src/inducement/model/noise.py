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
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.players import View
from inducement.model.round import Played, World
from inducement.model.switches import is_monotone, is_straight, switches_of
from inducement.numerics.arrays import Array, beside, is_traced, pytree, static
from inducement.numerics.lagrange import POINTS
from inducement.numerics.programs import stored
from inducement.numerics.quadrature import (
    NODES_PER_CELL,
    cell_nodes,
    cut_at,
    hermite_nodes,
    normal_points,
    zero_crossing,
)
from inducement.numerics.small import apply
from inducement.spec.polynomials import NotQuadraticError
from inducement.spec.syntax import Expression

Breaks = Callable[[Played], Array]
"""Further switches: a vector with a zero wherever something that follows the round breaks."""

_TAIL = 5.0, 4.0, 3.75
"""The standard deviations that cells cover on each side, for one, two and more kinked signals."""
_CELL = 1.45, 2.0, 2.5
"""Likewise, a cell's width."""
_SHIFT = 0.4, 0.8, 1.0
"""Likewise, the step between the shifts at which an expectation is tabulated."""
_ACCURACY = 1e-4, 1e-4, 2e-4, 3e-3
"""With no kinked signal, then as above."""
_HERMITE = 9, 5, 3
"""The nodes for a smooth signal, among one, two and more."""
_MOST_NODES = 2500
_MOST_SHARED_CELLS = 48
_SCATTERED_NODES, _SCATTERED_ACCURACY = 512, 1e-2
_NEGLIGIBLE = 1e-4
"""A formula need have no value at a node with less weight than this."""


class Ahead(NamedTuple):
    """What is known of a function of the next round's state, whose expectation is wanted too."""

    breaks: int = 0
    """The length of its vector of `Breaks`."""
    is_quadratic: bool = False
    """Whether it, and the round's costs, are quadratic in the actions and the signals."""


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
    log_widths: Array
    by_line: tuple[tuple[Array, Array], ...]
    """Each line's own z and log-widths, `[nodes of the earlier lines, its own]`."""

    def expectation(self, values: Array, shift: Array | None = None) -> Array:
        """The mean of `values[nodes]`, when z has this mean."""
        shifts = [0.0] * len(self.shocks) if shift is None else shift
        distance = sum((z - by) ** 2 for z, by in zip(self.shocks, shifts, strict=True))
        return _mean(values, self.log_widths - distance / 2)

    def tabulated(self, values: Array, shifts: Sequence[Array]) -> Array:
        """The same at every combination of each line's shifts, one line at a time."""
        table = values
        for (z, log_widths), each in zip(self.by_line[::-1], shifts[::-1], strict=True):
            log_weights = log_widths - (z - each[:, None, None]) ** 2 / 2
            table = stored(_mean(table.reshape(1, -1, *z.shape), log_weights[:, None]))
        return table.reshape(*map(len, shifts))


def _mean(values: Array, log_weights: Array) -> Array:
    """Along the last axis."""
    weights = jnp.exp(log_weights)
    counts = jnp.isfinite(values) | (weights > _NEGLIGIBLE)
    return jnp.where(counts, weights * values, 0.0).sum(axis=-1) / weights.sum(axis=-1)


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

    @property
    def size(self) -> int:
        """The number of nodes."""
        scattered = self.scattered
        return math.prod(line.size for line in self.lines) if scattered is None else len(scattered)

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

        z, log_widths, by_line = np.zeros((1, count)), np.zeros(1), []
        if self.scattered is not None:
            z, log_widths = self.scattered, (self.scattered**2).sum(axis=1) / 2 - np.log(self.size)
        slide = slide if len(self.lines) == 1 else 0.0
        for line in self.lines:
            ends = np.zeros(2) if reach is None else reach[:, line.shock]
            z, more = jax.vmap(lambda z: _along(line, z, ends, slide, switches))(z)  # noqa: B023
            by_line.append((z[..., line.shock], more))
            z, log_widths = z.reshape(-1, count), (log_widths[:, None] + more).ravel()
        return stored(Nodes(jax.vmap(signal)(z), tuple(z.T), log_widths, tuple(by_line)))


def _along(
    line: Line, start: Array, ends: Array, slide: Array, switches: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """The points of one line through `start`, and their log-widths."""
    direction = np.eye(len(start))[line.shock]

    def along(places: Array) -> Array:
        return jax.vmap(switches)(start + places[:, None] * direction)

    if line.cells:
        share = np.linspace(0, 1, line.cells + 1)
        share = share + slide * ((share > 0) & (share < 1)) / line.cells
        even = edges = (ends[0] - line.tail) * (1 - share) + (ends[1] + line.tail) * share
        for _ in range(line.passes):
            values = along(edges)
            cuts = [zero_crossing(edges, values[:, line.cuts])]
            if line.second_cuts:
                cuts.append(zero_crossing(edges, values[:, line.second_cuts], last=True))
            edges = cut_at(even, beside(*cuts))
        places, log_widths = cell_nodes(edges)
    else:
        places, log_widths = map(jnp.asarray, hermite_nodes(line.smooth_nodes))
    return start + places[:, None] * direction, log_widths


def noise_for(
    world: World,
    entries: slice = slice(AGENT, AGENT + 1),
    ahead: Ahead | None = None,
    spans: Array | None = None,
    detail: float = 1.0,
) -> Noise:
    """The nodes that a game needs.

    Args:
        world: The game.
        entries: The costs whose expectation is wanted.
        ahead: Given if so is that of a function of the next round's state.
        spans: How far the actions can move each entry of z, if all are to share their nodes. They
            do not share them if that would take too many, or if an action moves a switch.
        detail: How many times closer than usual the nodes are.
    """
    game, names = world.game, world.game.names
    noisy = (*names.signals, *names.principal_actions)
    contract = switches_of(game.contract, noisy)
    others = [switches_of(game.costs, noisy, entries)]
    others += [switches_of(game.next_stocks, noisy)] if ahead else []
    in_round = tuple(each for each in others if each)
    trees = [tree for each in (contract, *in_round) if each for tree in each.trees]
    further = tuple(range(len(trees), len(trees) + (ahead.breaks if ahead else 0)))

    cuts = {}
    moves = _moved_by_noise(world)
    for shock, moved in moves.items():
        # A switch that a later entry moves in a straight line is smoothed by that expectation.
        later = [moves[x] for x in moves if x > shock]
        own = [
            i
            for i, tree in enumerate(trees)
            if tree.names() & moved and not any(_is_smoothed(tree, x, game) for x in later)
        ]
        twice = [i for i in own if not is_monotone(trees[i], moved)]
        paid = moved & set(names.principal_actions)
        is_curved = any(trees[i].names() & paid or not is_straight(trees[i], moved) for i in own)
        cuts[shock] = (*own, *further), tuple(twice), bool(own or further) + is_curved
    if spans is not None and any(tree.names() & set(names.agent_actions) for tree in trees):
        spans = None
    is_polynomial = ahead.is_quadratic if ahead else _is_quadratic_in_noise(game, entries)
    looks_ahead = ahead is not None
    lines = _lines(cuts, spans, is_polynomial, looks_ahead, detail)
    if spans is not None and not _fit(lines):
        lines, spans = _lines(cuts, None, is_polynomial, looks_ahead, detail), None
    if not _fit(lines) and detail > 1:
        return noise_for(world, entries, ahead)
    if not _fit(lines):
        points = normal_points(_SCATTERED_NODES, len(names.signals), 0)
        return Noise(world, None, (), (), points, None, _SCATTERED_ACCURACY)
    whitening = None if spans is None else np.linalg.pinv(world.noise_root, rcond=0)
    kinked = min(sum(line.cells > 0 for line in lines), len(_ACCURACY) - 1)
    accuracy = 0.0 if is_polynomial else _ACCURACY[kinked] / detail**6
    return Noise(world, contract, in_round, lines, None, whitening, accuracy)


def _is_smoothed(switch: Expression, moved: set[str], game: Game) -> bool:
    reads = switch.names() & moved
    return bool(reads) and reads <= set(game.names.signals) and is_straight(switch, moved)


def _moved_by_noise(world: World) -> dict[int, set[str]]:
    """For each entry of z that matters, the signals and principal's actions that it moves."""
    game, names = world.game, world.game.names
    root = np.tri(len(names.signals)) if is_traced(world.noise_root) else world.noise_root
    moved = {}
    for shock in np.flatnonzero(root.any(axis=0)).tolist():
        signals = {name for name, x in zip(names.signals, root[:, shock], strict=True) if x}
        paid = enumerate(names.principal_actions)
        stated = game.contract
        moved[shock] = signals | {x for i, x in paid if not stated or stated.reads(i) & signals}
    return moved


def _is_quadratic_in_noise(game: Game, entries: slice) -> bool:
    if game.contract and not game.contract_is_affine:
        return False
    try:
        for entry in range(len(game.names.costs))[entries]:
            game.costs.form(entry)
    except NotQuadraticError:
        return False
    return True


def _lines(
    cuts: dict[int, tuple[tuple[int, ...], tuple[int, ...], int]],
    spans: Array | None,
    is_polynomial: bool,
    looks_ahead: bool,
    detail: float,
) -> tuple[Line, ...]:
    span = {shock: 0.0 if spans is None else float(spans[shock]) for shock in cuts}
    in_cells = {shock for shock in cuts if cuts[shock][0] or span[shock]}
    if looks_ahead and len(cuts) == 1 and not is_polynomial:
        in_cells = set(cuts)
    rank = min(len(in_cells), len(_CELL)) - 1
    tail = _TAIL[rank] * detail**0.4
    smooth = 2 if is_polynomial else round(detail * _HERMITE[min(len(cuts), 3) - 1])

    def line(shock: int) -> Line:
        cells = math.ceil(min((2 * tail + span[shock]) * detail / _CELL[rank], 1e6))
        steps = math.ceil(min(span[shock] * detail / _SHIFT[rank], 1e6))
        shifts = max(steps + 3, POINTS) if steps else 1
        return Line(shock, cells * (shock in in_cells), smooth, tail, shifts, *cuts[shock])

    return tuple(map(line, cuts))


def _fit(lines: Sequence[Line]) -> bool:
    is_short = all(line.cells <= _MOST_SHARED_CELLS for line in lines)
    return is_short and math.prod(line.size for line in lines) <= _MOST_NODES
