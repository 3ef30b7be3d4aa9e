"""The shape of a formula, read from its tree.

Each place where it jumps or bends is a zero of some switch, which is itself a formula.
"""

import dataclasses
import itertools
from collections.abc import Collection, Iterator

from inducement.model.functions import Formulas, RoundFunction
from inducement.spec.syntax import Expression

_ZERO = Expression("number", "0", (), "0")


def switches_of(
    function: RoundFunction | None, varying: Collection[str], entries: slice = slice(None)
) -> Formulas | None:
    """The distinct switches, in some entries of a function, that read any of the varying names."""
    if not isinstance(function, Formulas):
        return None
    found = (switch for tree in function.trees[entries] for switch in _switches(tree))
    trees = tuple(dict.fromkeys(_bare(each) for each in found if each.names() & set(varying)))
    return dataclasses.replace(function, keys=("",) * len(trees), trees=trees) if trees else None


def is_monotone(tree: Expression, varying: Collection[str]) -> bool:
    """Whether a formula is sure to change sign once at most, as one of these names varies."""
    moving = [part for part in tree.parts if part.names() & set(varying)]
    turns = tree.kind == "power" or tree.word in ("abs", "if", "==", "!=")
    return not moving or (len(moving) == 1 and not turns and is_monotone(moving[0], varying))


def is_straight(tree: Expression, varying: Collection[str]) -> bool:
    """Whether a formula is sure to be affine in these names."""
    moving = [i for i, part in enumerate(tree.parts) if part.names() & set(varying)]
    is_scaled = tree.kind == "product" and [tree.word[i] for i in moving] == ["*"]
    is_linear = tree.kind == "sum" or is_scaled
    return not moving or (is_linear and all(is_straight(tree.parts[i], varying) for i in moving))


def apart(tree: Expression, first: set[str], second: set[str]) -> tuple[Expression, ...] | None:
    """A formula as the sum of two: one with no `second` name, one with no `first`. Or None."""
    if not tree.names() & second:
        return tree, _ZERO
    if not tree.names() & first:
        return _ZERO, tree
    mixed = [i for i, part in enumerate(tree.parts) if part.names() & (first | second)]
    if tree.kind == "sum":
        mixed = list(range(len(tree.parts)))
    elif tree.kind != "product" or [tree.word[i] for i in mixed] != ["*"]:
        return None
    halves = {i: half for i in mixed if (half := apart(tree.parts[i], first, second))}
    if len(halves) < len(mixed):
        return None
    return tuple(
        tree._replace(
            parts=tuple(halves[i][k] if i in halves else x for i, x in enumerate(tree.parts))
        )
        for k in range(2)
    )


def bends_sharply(
    function: RoundFunction | None,
    varying: Collection[str],
    calls: Collection[str] = ("sqrt", "log"),
) -> bool:
    """Whether one of these calls, a fractional power or a divisor in it reads any of the names."""

    def bends(node: Expression) -> bool:
        is_whole = node.kind == "power" and node.parts[1].word.rstrip("0").rstrip(".").isdigit()
        is_root = node.word in calls or (node.kind == "power" and not is_whole)
        divisors = (x for x, by in zip(node.parts, node.word, strict=False) if by == "/")
        inner = node.parts[:1] if is_root else divisors
        return any(x.names() & set(varying) for x in inner) or any(map(bends, node.parts))

    return isinstance(function, Formulas) and any(map(bends, function.trees))


def _switches(node: Expression) -> Iterator[Expression]:
    for part in node.parts:
        yield from _switches(part)
    if node.kind == "comparison" or (node.kind == "call" and node.word in ("min", "max")):
        yield from itertools.starmap(_difference, itertools.combinations(node.parts, 2))
    elif node.kind == "call" and node.word in ("abs", "if") and node.parts[0].kind != "comparison":
        yield node.parts[0]


def _difference(left: Expression, right: Expression) -> Expression:
    """So written that `y >= q` and `max(0, y - q)` have the same switch."""
    for zero, other in ((left, right), (right, left)):
        if zero.kind == "number" and float(zero.word) == 0:
            return other
    return Expression("sum", "+-", (left, right), "")


def _bare(node: Expression) -> Expression:
    return Expression(node.kind, node.word, tuple(map(_bare, node.parts)), "")
