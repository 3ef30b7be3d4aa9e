"""Reading a formula's tree as a polynomial of degree two at most, if it is one.

A parameter's value may be a traced array, so that derivatives pass through a formula.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from inducement.spec import limits
from inducement.spec.errors import InputError
from inducement.spec.syntax import Expression, excerpt

Value: TypeAlias = Any
"""A float, or a traced scalar."""

Polynomial: TypeAlias = dict[tuple[str, ...], Value]
"""Coefficients by sorted monomial. The constant's monomial is ()."""

FUNCTIONS: dict[str, tuple[Callable[..., float], str]] = {
    "sqrt": (math.sqrt, "sqrt"),
    "exp": (math.exp, "exp"),
    "log": (math.log, "log"),
    "abs": (abs, "abs"),
    "min": (min, "minimum"),
    "max": (max, "maximum"),
}
"""Each function on plain numbers, and its name in NumPy and JAX."""
COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


class NotQuadraticError(InputError):
    """A formula or a game is sound, but is not quadratic where that is needed."""

    def as_clause(self) -> str:
        """The cause, worded to follow "because"."""
        key, colon, cause = str(self).partition(": ")
        return f"in {key}, {cause}" if colon else key


def is_plain(value: Value) -> bool:
    """Whether a value is an ordinary number, and so can be checked now."""
    return isinstance(value, int | float)


def polynomial(formula: Expression, value_of: Callable[[str], Value | None]) -> Polynomial:
    """Expand a formula. A name for which `value_of` gives None is a variable.

    Raises `NotQuadraticError` if the result is not a polynomial of degree two at most.
    """
    return _Expander(value_of).expanded(formula)


def checked_number(value: Value, text: str) -> Value:
    """Refuse a value that is not real, or is past the limit."""
    if isinstance(value, complex) or (is_plain(value) and math.isnan(value)):
        raise InputError(f"{excerpt(text)} is not a real number. Give a finite one.")
    if is_plain(value) and abs(value) > limits.MAGNITUDE:
        raise InputError(
            f"{excerpt(text)} is too large: the limit is {limits.MAGNITUDE:g}. Use larger units."
        )
    return value


class _Expander:
    """Has a method for each kind of `Expression`."""

    def __init__(self, value_of: Callable[[str], Value | None]) -> None:
        self.value_of = value_of

    def expanded(self, node: Expression) -> Polynomial:
        try:
            terms = getattr(self, node.kind)(node)
        except OverflowError:
            terms = {(): math.inf}
        except ZeroDivisionError:
            raise InputError(f"{excerpt(node.text)} divides by zero. Change the divisor.") from None
        return {monomial: checked_number(value, node.text) for monomial, value in terms.items()}

    def constant(self, part: Expression, whole: Expression, use: str) -> Value:
        terms = self.expanded(part)
        for monomial in filter(None, terms):
            raise NotQuadraticError(f"{excerpt(whole.text)} {use} the variable '{monomial[0]}'")
        return terms[()]

    def number(self, node: Expression) -> Polynomial:
        return {(): float(node.word)}

    def name(self, node: Expression) -> Polynomial:
        value = self.value_of(node.word)
        return {(node.word,): 1.0} if value is None else {(): value}

    def sum(self, node: Expression) -> Polynomial:
        total: Polynomial = {}
        for sign, part in zip(node.word, node.parts, strict=True):
            for monomial, value in self.expanded(part).items():
                total[monomial] = total.get(monomial, 0.0) + (value if sign == "+" else -value)
        return total

    def product(self, node: Expression) -> Polynomial:
        total: Polynomial = {(): 1.0}
        for symbol, part in zip(node.word, node.parts, strict=True):
            if symbol == "*":
                total = _multiplied(total, self.expanded(part), node)
            else:
                divisor = self.constant(part, node, "divides by")
                total = {monomial: value / divisor for monomial, value in total.items()}
        return total

    def power(self, node: Expression) -> Polynomial:
        base = self.expanded(node.parts[0])
        exponent = self.constant(node.parts[1], node, "has in its exponent")
        if not any(base):
            whole = is_plain(exponent) and exponent.is_integer() and abs(exponent) < 100
            return {(): base[()] ** (int(exponent) if whole else exponent)}
        if not is_plain(exponent) or exponent < 0 or not exponent.is_integer():
            raise NotQuadraticError(f"{excerpt(node.text)} has a power other than 0, 1 or 2")
        total: Polynomial = {(): 1.0}
        for _ in range(int(exponent)):  # Ends by the third turn, at the limit on the degree.
            total = _multiplied(total, base, node)
        return total

    def comparison(self, node: Expression) -> Polynomial:
        left, right = (self.constant(part, node, "tests") for part in node.parts)
        return {(): 1.0 * COMPARE[node.word](left, right)}

    def call(self, node: Expression) -> Polynomial:
        if node.word == "if":
            return self.branch(node)
        values = [self.constant(part, node, f"applies {node.word} to") for part in node.parts]
        function, array_function = FUNCTIONS[node.word]
        for value in values:
            if not is_plain(value):
                function = getattr(value.__array_namespace__(), array_function)
        try:
            if node.word in ("min", "max"):
                return {(): functools.reduce(function, values)}
            return {(): function(values[0])}
        except ValueError:
            raise InputError(
                f"{excerpt(node.text)} is not a real number. Check its argument."
            ) from None

    def branch(self, node: Expression) -> Polynomial:
        test = self.constant(node.parts[0], node, "tests")
        if is_plain(test):
            return self.expanded(node.parts[1 if test else 2])
        yes, no, where = *map(self.expanded, node.parts[1:]), test.__array_namespace__().where
        return {key: where(test != 0, yes.get(key, 0.0), no.get(key, 0.0)) for key in yes | no}


def _multiplied(left: Polynomial, right: Polynomial, node: Expression) -> Polynomial:
    highest = max(left, key=len) + max(right, key=len)
    if len(highest) > 2:
        raise NotQuadraticError(
            f"{excerpt(node.text)} has the term {'*'.join(sorted(highest))}, of degree "
            f"{len(highest)}"
        )
    total: Polynomial = {}
    for first, first_value in left.items():
        for second, second_value in right.items():
            monomial = tuple(sorted(first + second))
            total[monomial] = total.get(monomial, 0.0) + first_value * second_value
    return total
