"""A side may state a payoff in place of a cost. Everything else works with costs."""

from collections.abc import Iterator, Mapping
from typing import Any

from inducement.spec.errors import located
from inducement.spec.formulas import Scope
from inducement.spec.settings import KeyedError
from inducement.spec.syntax import parse

SIDES = ("principal", "agent")
COST_OF = {"payoff": "cost", "outside_payoff": "outside_cost"}
TWINS = COST_OF | {cost: payoff for payoff, cost in COST_OF.items()}


def _stated(document: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for side in SIDES:
        if isinstance(table := document.get(side), Mapping):
            yield from ((side, key) for key in COST_OF if key in table)


def check_payoffs(document: Mapping[str, Any], scope: Scope) -> None:
    """Read each payoff as it was written, so that an error quotes the user's own key and text."""
    for side, key in _stated(document):
        if COST_OF[key] in document[side]:
            raise KeyedError(f"{side}.{key}", f"this is minus {side}.{COST_OF[key]}. Remove one.")
        read = scope.number if (side, key) == ("agent", "outside_payoff") else scope.formula
        with located(f"{side}.{key}"):
            read(document[side][key])


def in_costs(document: Mapping[str, Any]) -> dict[str, Any]:
    """The same scenario, with a cost in place of each checked payoff."""
    result = dict(document)
    for side, key in _stated(document):
        table = result[side] = dict(result[side])
        table[COST_OF[key]] = _negated(table.pop(key))
    return result


def _negated(formula: Any) -> Any:
    """Minus a number or formula, as one would write it: `a - b` becomes `b - a`."""
    if not isinstance(formula, str):
        return -formula
    tree = parse(formula)
    signs, parts = (tree.word, tree.parts) if tree.kind == "sum" else ("+", (tree,))
    terms = [f"({x.text})" if x.kind in ("sum", "comparison") else x.text for x in parts]
    added = " + ".join(term for sign, term in zip(signs, terms, strict=True) if sign == "-")
    taken = [term for sign, term in zip(signs, terms, strict=True) if sign == "+"]
    return " - ".join([added, *taken]) if added else "-" + " - ".join(taken)
