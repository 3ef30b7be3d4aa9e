"""Choosing how many nodes a game's noise needs, and which switches cut them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.model.action_ranges import resting_action, typical_views
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.noise import Line, Noise
from inducement.model.round import World
from inducement.model.smoothness import Spacing, cell_width_for, spacing_for
from inducement.model.switches import bends_sharply, is_monotone, is_straight, switches_of
from inducement.numerics.arrays import Array, is_traced
from inducement.numerics.lagrange import POINTS
from inducement.numerics.quadrature import normal_points
from inducement.spec.polynomials import NotQuadraticError
from inducement.spec.syntax import Expression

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
_GENTLE = 0.6, 0.3
"""Those nodes, among two and more, serve a switch that their entry moves by at most this share of
what the later entries do."""
_SHARP, _SHARP_ACCURACY = (2.0, 1.0), (2e-3, 1e-2)
"""Likewise, the share past which even cells miss some of the bend, and the error that this adds."""
_MOST_NODES = 2500
_MOST_SHARED_CELLS, _NARROWEST_CELL = 48, 0.25
_SCATTERED_NODES, _SCATTERED_ACCURACY = 512, 1e-2
_MOST_ORDERS = 4
_CURVES = "sqrt", "log", "exp"

_Cuts = dict[int, tuple[tuple[int, ...], tuple[int, ...], int]]
"""For each entry of z, in the order of its line: `Line.cuts`, `.second_cuts` and `.passes`."""


class Ahead(NamedTuple):
    """What is known of a function of the next round's state, whose expectation is wanted too."""

    breaks: int = 0
    """The length of its vector of `Breaks`."""
    is_quadratic: bool = False
    """Whether it, and the round's costs, are quadratic in the actions and the signals."""


def noise_for(
    world: World,
    entries: slice = slice(AGENT, AGENT + 1),
    ahead: Ahead | None = None,
    spans: Array | None = None,
    detail: float = 1.0,
    tilt: int = 0,
) -> Noise:
    """The nodes that a game needs.

    Args:
        world: The game.
        entries: The costs whose expectation is wanted.
        ahead: Given if so is that of a function of the next round's state.
        spans: How far the actions can move each entry of z, if all are to share their nodes. They
            do not share them if that would take too many, or if an action moves a switch.
        detail: How many times closer than usual the nodes are.
        tilt: How much further than usual they reach, for an agent who dislikes risk.
    """
    game, names = world.game, world.game.names
    noisy = (*names.signals, *names.principal_actions)
    contract = switches_of(game.contract, noisy)
    others = [switches_of(game.costs, noisy, entries)]
    others += [switches_of(game.next_stocks, noisy)] if ahead else []
    in_round = tuple(each for each in others if each)
    trees = [tree for each in (contract, *in_round) if each for tree in each.trees]
    further = tuple(range(len(trees), len(trees) + (ahead.breaks if ahead else 0)))

    bare = Noise(world, contract, in_round, (), None, None, 0.0, 0)
    shocks = list(_moved_by_noise(world))
    # The entries may come in any order. One that smooths the others' switches is best taken last.
    orders = [[*shocks[i:], *shocks[:i]] for i in range(max(len(shocks), 1))]
    choices = (_cuts(bare, trees, further, order) for order in orders[:_MOST_ORDERS])
    cuts, steep = min(choices, key=lambda each: max(each[1].values(), default=0))
    if spans is not None and any(tree.names() & set(names.agent_actions) for tree in trees):
        spans = None
    is_polynomial = ahead.is_quadratic if ahead else _is_quadratic_in_noise(game, entries)
    exact_nodes = (2 if game.risk_aversion is None else 3) if is_polynomial else 0
    spans = None if exact_nodes == 3 else spans
    tilt = 0 if is_polynomial else tilt
    curved = _curved(bare, entries, trees)
    widths = {shock: max(each.step, _NARROWEST_CELL) for shock, each in curved.items()}
    widths = dict.fromkeys(steep if len(cuts) == 2 else (), _CELL[1] / 2) | widths
    options = exact_nodes, ahead is not None, detail, tilt, widths
    lines = _lines(cuts, spans, *options)
    if spans is not None and not _fit(lines):
        lines, spans = _lines(cuts, None, *options), None
    if not _fit(lines) and detail > 1:
        return noise_for(world, entries, ahead, tilt=tilt)
    if not _fit(lines) and tilt:
        return noise_for(world, entries, ahead, tilt=tilt // 2)
    if not _fit(lines):
        points = normal_points(_SCATTERED_NODES, len(names.signals), 0)
        return Noise(world, None, (), (), points, None, _SCATTERED_ACCURACY, 0)
    whitening = None if spans is None else np.linalg.pinv(world.noise_root, rcond=0)
    kinked = min(sum(line.cells > 0 for line in lines), len(_ACCURACY) - 1)
    accuracy = 0.0 if is_polynomial else _ACCURACY[kinked] / detail**6
    if max(steep.values(), default=0) > _SHARP[len(cuts) > 2]:
        accuracy += _SHARP_ACCURACY[len(cuts) > 2] / detail**2
    accuracy += sum(each.error for each in curved.values())
    is_exact = is_polynomial and not kinked
    return Noise(world, contract, in_round, lines, None, whitening, accuracy, tilt, is_exact)


def _cuts(
    noise: Noise, trees: Sequence[Expression], further: tuple[int, ...], order: list[int]
) -> tuple[_Cuts, dict[int, float]]:
    """The cuts of each entry of z in this order, and each `_steepness` that is not gentle."""
    game, moves, cuts, steep = noise.world.game, _moved_by_noise(noise.world), {}, {}
    for place, shock in enumerate(order):
        # A switch that a later entry moves in a straight line is smoothed by that expectation.
        moved, later = moves[shock], [moves[x] for x in order[place + 1 :]]
        own = [i for i, tree in enumerate(trees) if tree.names() & moved]
        smoothed = [i for i in own if any(_is_smoothed(trees[i], x, game) for x in later)]
        steepness = _steepness(noise, smoothed, order[place:]) if smoothed else 0.0
        if steepness > _GENTLE[len(order) > 2]:
            steep[shock] = steepness
        else:
            own = [i for i in own if i not in smoothed]
        twice = [i for i in own if not is_monotone(trees[i], moved)]
        paid = moved & set(game.names.principal_actions)
        is_curved = any(trees[i].names() & paid or not is_straight(trees[i], moved) for i in own)
        cuts[shock] = (*own, *further), tuple(twice), bool(own or further) + is_curved
    return cuts, steep


def _curved(noise: Noise, entries: slice, trees: Sequence[Expression]) -> dict[int, Spacing]:
    """The entries of z that need closer nodes than usual, because the costs curve along them."""
    world, game = noise.world, noise.world.game
    if is_traced(world) or _is_quadratic_in_noise(game, entries):
        return {}
    read, moves = set[str]().union(*(tree.names() for tree in trees)), _moved_by_noise(world)
    usual, found = _CELL[min(len(moves), len(_CELL)) - 1], {}
    for shock, moved in moves.items():
        if not moved & read:
            if (spacing := spacing_for(world, entries, shock)).step < 1:
                found[shock] = spacing
        elif any(bends_sharply(x, moved, _CURVES) for x in (game.contract, game.costs)):
            found[shock] = cell_width_for(noise, entries, shock, usual)
    return found


def _is_smoothed(switch: Expression, moved: set[str], game: Game) -> bool:
    reads = switch.names() & moved
    return bool(reads) and reads <= set(game.names.signals) and is_straight(switch, moved)


def _steepness(noise: Noise, switches: Sequence[int], shocks: list[int]) -> float:
    """How far the first of these entries of z moves any switch, over how far the others do.

    It is infinite if two switches cross, as no expectation smooths that corner away.
    """
    world, steepest = noise.world, 0.0
    if is_traced(world):
        return steepest
    rest, steps = resting_action(world.game), world.noise_root.T[shocks]
    for view in typical_views(world):
        signals = world.mean_signal(view, rest) + np.vstack([0 * steps[0], steps])
        with np.errstate(all="ignore"):
            values = [noise.switches(view, world.settle(view, rest, y), None) for y in signals]
            slopes = np.array(values[1:])[:, switches] - values[0][switches]
            slopes = slopes / np.linalg.norm(slopes[1:], axis=0)
        slopes = slopes[:, np.isfinite(slopes).all(axis=0)]
        if slopes[0].any() and np.linalg.matrix_rank(slopes, 1e-6) > 1:
            return math.inf
        steepest = max(steepest, abs(slopes[0]).max(initial=0))
    return steepest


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
    cuts: _Cuts,
    spans: Array | None,
    exact_nodes: int,
    looks_ahead: bool,
    detail: float,
    tilt: int,
    widths: dict[int, float],
) -> tuple[Line, ...]:
    """`exact_nodes` is how many on each line give a quadratic's figure, or zero if it is none.

    `widths` are those of the cells on the lines that need narrower ones than usual.
    """
    span = {shock: 0.0 if spans is None else float(spans[shock]) for shock in cuts}
    in_cells = {shock for shock in cuts if cuts[shock][0] or span[shock] or shock in widths}
    if not exact_nodes and (tilt > 2 or (looks_ahead and len(cuts) == 1)):
        in_cells = set(cuts)
    rank = min(len(in_cells), len(_CELL)) - 1
    tail = _TAIL[rank] * detail**0.4 + tilt
    smooth = exact_nodes or round(detail * _HERMITE[min(len(cuts), 3) - 1]) + 2 * tilt

    def line(shock: int) -> Line:
        width = widths.get(shock, _CELL[rank])
        cells = math.ceil(min((2 * tail + span[shock]) * detail / width, 1e6))
        steps = math.ceil(min(span[shock] * detail / _SHIFT[rank], 1e6))
        shifts = max(steps + 3, POINTS) if steps else 1
        return Line(shock, cells * (shock in in_cells), smooth, tail, shifts, *cuts[shock])

    return tuple(map(line, cuts))


def _fit(lines: Sequence[Line]) -> bool:
    is_short = all(line.cells <= _MOST_SHARED_CELLS for line in lines)
    return is_short and math.prod(line.size for line in lines) <= _MOST_NODES
