"""A contract's formula with each agent's own numbers in it.

The tree is simplified once for all agents. What differs between them becomes a slot in its text.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from inducement.model.functions import evaluate
from inducement.spec.syntax import Expression

_COMPARISON, _SUM, _PRODUCT, _POWER, _ATOM = range(5)
"""How tightly a piece binds."""


class Written(NamedTuple):
    """A formula's text, with `{}` for each slot."""

    template: str
    slots: tuple[np.ndarray, ...]
    """Each is one number for all agents, or has one for each."""
    binding: int = _ATOM

    def texts(self, agents: np.ndarray, digits: int = 12) -> list[str]:
        """The formula of each of these agents."""
        columns = [
            [_numeral(x, digits) for x in slot[agents].tolist()]
            if slot.ndim
            else [_numeral(float(slot), digits)] * len(agents)
            for slot in self.slots
        ]
        rows = zip(*columns, strict=True) if columns else [()] * len(agents)
        return [self.template.format(*row) for row in rows]


_Piece = Written | np.ndarray


def _numeral(value: float, digits: int) -> str:
    if not math.isfinite(value):  # It may lie in a branch that this agent never takes.
        return f"({np.nan_to_num(np.sign(value)):.0f}/0)"
    text = f"{abs(value):.{digits}g}"
    text = f"{abs(value):.0f}" if "e+" in text and abs(value) < 1e15 else text
    return f"(-{text})" if value < 0 else text


@np.errstate(all="ignore")
def folded(tree: Expression, known: Mapping[str, np.ndarray]) -> Written:
    """The formula, with the known names replaced and the arithmetic among them done."""
    return _written(_piece(tree, known))


def _piece(node: Expression, known: Mapping[str, np.ndarray]) -> _Piece:
    if node.names() <= known.keys():
        return _number(evaluate(node, known))
    if node.kind == "name":
        return Written(node.word, ())
    if node.kind == "sum":
        return _sum([(sign, _piece(part, known)) for sign, part in _terms(node, 1)])
    parts = [_piece(part, known) for part in node.parts]
    if not any(isinstance(part, Written) for part in parts):  # A factor of zero has gone.
        return _number(evaluate(_with_named_parts(node), {str(i): x for i, x in enumerate(parts)}))
    if node.kind == "product":
        return _product(list(zip(node.word, parts, strict=True)))
    if node.kind == "comparison":
        return _joined(f"{{}} {node.word} {{}}", parts, _SUM, _COMPARISON)
    if node.kind == "power":
        return _joined("{}^{}", parts, _ATOM, _POWER)
    if node.word == "if" and isinstance(test := parts[0], np.ndarray) and not test.ndim:
        return parts[1] if test else parts[2]
    return _joined(f"{node.word}({', '.join(['{}'] * len(parts))})", parts, _COMPARISON, _ATOM)


def _with_named_parts(node: Expression) -> Expression:
    """The same operation, on the names 0, 1 and so on."""
    return node._replace(
        parts=tuple(Expression("name", str(i), (), "") for i in range(len(node.parts)))
    )


def _number(values: np.ndarray) -> np.ndarray:
    """One number, if all agents have the same."""
    values = np.asarray(values, float)
    return np.asarray(values.flat[0]) if values.size and np.ptp(values) == 0 else values


def _terms(node: Expression, sign: int) -> list[tuple[int, Expression]]:
    """A sum's signed terms, with those of any sum inside it."""
    if node.kind != "sum":
        return [(sign, node)]
    signs = (sign if symbol == "+" else -sign for symbol in node.word)
    return [term for own, part in zip(signs, node.parts, strict=True) for term in _terms(part, own)]


def _sum(terms: list[tuple[int, _Piece]]) -> _Piece:
    """The numbers are added up, and stand where the first stood, unless it would lead with -."""
    places = [i for i, (_, piece) in enumerate(terms) if not isinstance(piece, Written)]
    numbers = (sign * piece for sign, piece in terms if not isinstance(piece, Written))
    total = _number(sum(numbers, np.zeros(())))
    kept = [term for term in terms if isinstance(term[1], Written)]
    if not kept:
        return total
    if (total > 0).any():
        kept.insert(places[0], (1, total))
    elif total.any():
        kept.insert(max(places[0], 1), (-1, np.asarray(-total)))
    if len(kept) == 1 and kept[0][0] > 0:
        return kept[0][1]
    template = " ".join("+ {}" if sign > 0 else "- {}" for sign, _ in kept)
    template = template[2:] if template[0] == "+" else f"-{template[2:]}"
    return _joined(template, [piece for _, piece in kept], _PRODUCT, _SUM)


def _product(factors: list[tuple[str, _Piece]]) -> _Piece:
    """The numbers that multiply come first, and those that divide come last."""
    above, below = (
        _number(_multiplied([x for own, x in factors if own == by and not isinstance(x, Written)]))
        for by in "*/"
    )
    if not above.any():
        return above
    kept = [factor for factor in factors if isinstance(factor[1], Written)]
    kept = [("*", above)] * bool((above != 1).any() or kept[0][0] == "/") + kept
    kept += [("/", below)] * bool((below != 1).any())
    if len(kept) == 1:
        return kept[0][1]
    template = "".join(f"{symbol}{{}}" for symbol, _ in kept)[1:]
    return _joined(template, [piece for _, piece in kept], _POWER, _PRODUCT)


def _multiplied(numbers: list[np.ndarray]) -> np.ndarray:
    return np.prod(np.broadcast_arrays(1.0, *numbers), axis=0)


def _written(piece: _Piece) -> Written:
    return piece if isinstance(piece, Written) else Written("{}", (piece,))


def _joined(template: str, parts: list[_Piece], least: int, binding: int) -> Written:
    """The parts in a template. Any that binds less tightly than `least` gets brackets."""
    written = [_written(part) for part in parts]
    texts = (x.template if x.binding >= least else f"({x.template})" for x in written)
    return Written(template.format(*texts), sum((x.slots for x in written), ()), binding)
