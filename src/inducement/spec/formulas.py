"""Evaluating formulas to polynomials of degree two at most.

A parameter's value may be a traced array, so that derivatives pass through a formula.
"""

import functools
import math
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from inducement.spec import limits
from inducement.spec.errors import InputError, located, suggest
from inducement.spec.syntax import Node, excerpt, parse

Value: TypeAlias = Any
"""A float, or a traced scalar."""

Polynomial: TypeAlias = dict[tuple[str, ...], Value]
"""Coefficients by sorted monomial. The constant's monomial is ()."""

_FUNCTIONS: dict[str, tuple[Callable[..., float], str]] = {
    "sqrt": (math.sqrt, "sqrt"),
    "exp": (math.exp, "exp"),
    "log": (math.log, "log"),
    "abs": (abs, "abs"),
    "min": (min, "minimum"),
    "max": (max, "maximum"),
}
_KINKS = (
    "A floor, cap or kink is outside the linear-quadratic model. Use the branch on which play "
    "mostly falls (x for max(0, x)), and give its range under [plausible], so that the audit says "
    "when play leaves it."
)
_CURVES = "Replace it by a quadratic that matches it near typical values."


def is_plain(value: Value) -> bool:
    """Whether a value is an ordinary number, and so can be checked now."""
    return isinstance(value, int | float)


class Scope:
    """A scenario's parameters, each evaluated when first used, its variables and its folder."""

    def __init__(
        self,
        parameters: Mapping[str, Any] | None = None,
        variables: Collection[str] = (),
        types: Collection[str] = (),
        folder: Path = Path(),
    ) -> None:
        self.folder = folder
        self.parameters = parameters or {}
        self.variables = variables
        self.types = types
        self.values: dict[str, Value] = {}
        self._pending: list[str] = []

    def number(self, given: Any) -> Value:
        """A number, given as one or as a formula of parameters."""
        terms = self.polynomial(given)
        for monomial in terms:
            if monomial:
                raise InputError(
                    f"this must be a number or a formula of parameters, but '{monomial[0]}' "
                    "varies during play. Remove it."
                )
        return terms[()]

    def polynomial(self, given: Any) -> Polynomial:
        """A formula, or a bare number, as a polynomial in the variables."""
        if isinstance(given, str):
            return self._evaluate(parse(given))
        return {(): _checked(_as_value(given), str(given) if isinstance(given, float) else "it")}

    def parameter(self, name: str) -> Value:
        """A parameter's value."""
        if name not in self.values:
            if name in self._pending or len(self._pending) > limits.NESTING:
                chain = " -> ".join([*self._pending[-5:], name])
                raise InputError(f"parameters go round in a circle ({chain}). Give one a number.")
            self._pending.append(name)
            try:
                with located(f"parameters.{name}"):
                    self.values[name] = self.number(self.parameters[name])
            finally:
                self._pending.pop()
        return self.values[name]

    def _evaluate(self, node: Node) -> Polynomial:
        try:
            terms = getattr(self, f"_{node.kind}")(node)
        except OverflowError:
            terms = {(): math.inf}
        except ZeroDivisionError:
            raise InputError(f"{excerpt(node.text)} divides by zero. Change the divisor.") from None
        return {monomial: _checked(value, node.text) for monomial, value in terms.items()}

    def _number(self, node: Node) -> Polynomial:
        return {(): float(node.word)}

    def _name(self, node: Node) -> Polynomial:
        name = node.word
        if name in self.parameters:
            return {(): self.parameter(name)}
        if name in self.variables:
            return {(name,): 1.0}
        if name == "t":
            raise InputError("a formula cannot use the round 't'. Give a type a `trend` instead.")
        raise InputError(
            f"unknown name {excerpt(name)}. {suggest(name, [*self.parameters, *self.variables])} "
            "A new constant goes under [parameters]."
        )

    def _sum(self, node: Node) -> Polynomial:
        total: Polynomial = {}
        for sign, part in zip(node.word, node.parts, strict=True):
            for monomial, value in self._evaluate(part).items():
                total[monomial] = total.get(monomial, 0.0) + (value if sign == "+" else -value)
        return total

    def _product(self, node: Node) -> Polynomial:
        total: Polynomial = {(): 1.0}
        for operator, part in zip(node.word, node.parts, strict=True):
            factor = self._evaluate(part)
            if operator == "*":
                total = self._multiply(total, factor, node)
            else:
                divisor = _constant(factor, node, "divides by", _CURVES)
                total = {monomial: value / divisor for monomial, value in total.items()}
        return total

    def _multiply(self, left: Polynomial, right: Polynomial, node: Node) -> Polynomial:
        highest = max(left, key=len) + max(right, key=len)
        if len(highest) > 2:
            remedy = _CURVES
            if 0 < sum(name in self.types for name in highest) < len(highest):
                remedy = (
                    "A type may shift a cost but not scale it: where theta*v^2 was meant, try "
                    "(v - theta)^2, or k*v^2 + theta*v with a parameter k."
                )
            raise InputError(
                f"{excerpt(node.text)} has the term {'*'.join(sorted(highest))}, of degree "
                f"{len(highest)}, which is outside the model: the limit is degree 2. {remedy}"
            )
        total: Polynomial = {}
        for first, first_value in left.items():
            for second, second_value in right.items():
                monomial = tuple(sorted(first + second))
                total[monomial] = total.get(monomial, 0.0) + first_value * second_value
        return total

    def _power(self, node: Node) -> Polynomial:
        base = self._evaluate(node.parts[0])
        exponent = _constant(self._evaluate(node.parts[1]), node, "has in its exponent", _CURVES)
        if not any(base):
            whole = is_plain(exponent) and exponent.is_integer() and abs(exponent) < 100
            return {(): base[()] ** (int(exponent) if whole else exponent)}
        if not is_plain(exponent) or exponent < 0 or not exponent.is_integer():
            raise InputError(
                f"{excerpt(node.text)} is not a polynomial: a variable's power must be a fixed "
                f"0, 1 or 2. {_CURVES}"
            )
        total: Polynomial = {(): 1.0}
        for _ in range(int(exponent)):  # Ends by the third turn, at the limit on the degree.
            total = self._multiply(total, base, node)
        return total

    def _call(self, node: Node) -> Polynomial:
        name, shown = node.word, excerpt(node.text)
        if name not in _FUNCTIONS:
            if name in self.parameters or name in self.variables:
                raise InputError(f"an operator is missing in {shown}. Write {name}*(...).")
            raise InputError(f"{shown} calls an unknown function. {suggest(name, _FUNCTIONS)}")
        remedy = _KINKS if name in ("abs", "min", "max") else _CURVES
        values = [
            _constant(self._evaluate(part), node, f"applies {name} to", remedy)
            for part in node.parts
        ]
        variadic = name in ("min", "max")
        if not variadic and len(values) > 1:
            raise InputError(f"{shown} has too many arguments: {name} takes one.")
        function, array_function = _FUNCTIONS[name]
        for value in values:
            if not is_plain(value):
                function = getattr(value.__array_namespace__(), array_function)
        try:
            return {(): functools.reduce(function, values) if variadic else function(values[0])}
        except ValueError:
            raise InputError(f"{shown} is not a real number. Check its argument.") from None


def _constant(terms: Polynomial, node: Node, misuse: str, remedy: str) -> Value:
    for monomial in terms:
        if monomial:
            raise InputError(
                f"{excerpt(node.text)} is not a polynomial: it {misuse} the variable "
                f"'{monomial[0]}'. {remedy}"
            )
    return terms[()]


def _as_value(given: Any) -> Value:
    if hasattr(given, "_trace") and given.shape == ():
        if given.dtype == "float32":
            raise InputError("JAX is tracing in float32. Work inside `with inducement.float64():`.")
        return given
    if not isinstance(given, bool):
        try:
            return float(given)
        except OverflowError:
            return math.inf
        except (TypeError, ValueError):
            pass
    raise InputError(f"expected a number or a formula in quotes, not {excerpt(repr(given))}.")


def _checked(value: Value, text: str) -> Value:
    if isinstance(value, complex) or (is_plain(value) and math.isnan(value)):
        raise InputError(f"{excerpt(text)} is not a real number. Give a finite one.")
    if is_plain(value) and abs(value) > limits.MAGNITUDE:
        raise InputError(
            f"{excerpt(text)} is too large: the limit is {limits.MAGNITUDE:g}. Use larger units."
        )
    return value
