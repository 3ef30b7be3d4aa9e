"""What the names in a formula mean: parameters, definitions and variables."""

import copy
import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from inducement.spec import limits
from inducement.spec.errors import InputError, located, suggest
from inducement.spec.polynomials import (
    FUNCTIONS,
    NotQuadraticError,
    Value,
    checked_number,
    is_plain,
    polynomial,
)
from inducement.spec.syntax import Expression, excerpt, parse

_ARGUMENTS = {
    **dict.fromkeys((*FUNCTIONS, "estimate", "peers"), 1),
    "min": None,
    "max": None,
    "if": 3,
}
"""How many each function takes; None for any number."""


def estimate_of(type_name: str) -> str:
    """The name, in a checked formula, of a type's published estimate."""
    return f"estimate({type_name})"


def peers_of(name: str) -> str:
    """The name, in a checked formula, of a variable's mean over the other agents."""
    return f"peers({name})"


def own_name(name: str) -> str:
    """The variable behind a name that `peers_of` gave. Any other name is its own."""
    return name.removeprefix("peers(")[:-1] if name.startswith("peers(") else name


def reads_peers(tree: Expression) -> bool:
    """Whether a checked formula uses `peers(...)`."""
    return any(own_name(name) != name for name in tree.names())


def with_peers_named(tree: Expression) -> Expression:
    """A parsed formula, with each `peers(name)` as the one name that a checked formula has."""
    if tree.kind == "call" and tree.word == "peers":
        return Expression("name", peers_of(tree.parts[0].word), (), tree.text)
    return tree._replace(parts=tuple(map(with_peers_named, tree.parts)))


class Scope:
    """A scenario's names, and its folder. Each parameter is evaluated when first used."""

    def __init__(
        self,
        parameters: Mapping[str, Any] | None = None,
        variables: Collection[str] = (),
        types: Collection[str] = (),
        folder: Path = Path(),
        definitions: Mapping[str, Any] | None = None,
        *,
        conditions: Collection[str] = (),
        has_peers: bool = False,
    ) -> None:
        self.folder = folder
        self.parameters = parameters or {}
        self.definitions = definitions or {}
        self.variables = variables
        self.types = types
        self.conditions = conditions
        self.has_peers = has_peers
        self.values: dict[str, Value] = {}
        """Those of the parameters that have been used."""
        self._pending: list[str] = []
        self._substituted = 0

    def declared(self) -> list[str]:
        """Every name that a formula may use."""
        return [*self.parameters, *self.definitions, *self.variables]

    def with_variables(self, names: Collection[str]) -> "Scope":
        """The same scope, with further variables."""
        wider = copy.copy(self)
        wider.variables = [*self.variables, *names]
        return wider

    def number(self, given: Any) -> Value:
        """A number, given as one or as a formula of parameters."""
        if not isinstance(given, str):
            return checked_number(
                _as_value(given), str(given) if isinstance(given, float) else "it"
            )
        tree = self.formula(given)
        for name in sorted(tree.names() - self.parameters.keys()):
            raise InputError(
                f"this must be a number or a formula of parameters, but '{name}' varies during "
                "play. Remove it."
            )
        return polynomial(tree, self.values.get)[()]

    def formula(self, given: Any) -> Expression:
        """A formula's tree, with its names and calls checked and its definitions substituted."""
        if not isinstance(given, str):
            if not is_plain(value := self.number(given)):
                raise InputError("a formula cannot be differentiated or batched. Use a parameter.")
            return Expression("number", repr(value), (), repr(value))
        if not self._pending:
            self._substituted = 0
        return self._checked(parse(given))

    def parameter(self, name: str) -> Value:
        """A parameter's value."""
        if name not in self.values:
            with self._expanding("parameters", name):
                self.values[name] = self.number(self.parameters[name])
        return self.values[name]

    @contextmanager
    def _expanding(self, table: str, name: str) -> Iterator[None]:
        if name in self._pending or len(self._pending) > limits.NESTING:
            chain = " -> ".join([*self._pending[-5:], name])
            raise InputError(f"{table} go round in a circle ({chain}). Give one a number.")
        self._pending.append(name)
        try:
            with located(f"{table}.{name}"):
                yield
        finally:
            self._pending.pop()

    def _checked(self, node: Expression) -> Expression:
        if node.kind == "name":
            return self._named(node)
        if node.kind == "call":
            self._require_function(node)
        if node.kind == "call" and node.word == "estimate":
            return self._estimate(node)
        if node.kind == "call" and node.word == "peers":
            return self._peers(node)
        return Expression(node.kind, node.word, tuple(map(self._checked, node.parts)), node.text)

    def _named(self, node: Expression) -> Expression:
        name = node.word
        if name in self.parameters:
            self.parameter(name)
        elif name in self.definitions:
            return self._definition(name)
        elif name == "t":
            raise InputError(
                "a formula cannot use the round 't'. Give a type a `trend`, or use a condition "
                "with a `cycle`."
            )
        elif name not in self.variables:
            raise InputError(
                f"unknown name {excerpt(name)}. {suggest(name, self.declared())} A new constant "
                "goes under [parameters]."
            )
        return node

    def _definition(self, name: str) -> Expression:
        self._substituted += len(str(self.definitions[name]))
        if self._substituted > limits.SUBSTITUTED_CHARACTERS:
            raise InputError(
                f"with its definitions written out, this formula has over "
                f"{limits.SUBSTITUTED_CHARACTERS:,} characters. Use each definition fewer times."
            )
        with self._expanding("definitions", name):
            tree = self.formula(self.definitions[name])
            if _depth(tree) > 2 * limits.NESTING:
                raise InputError("with its definitions written out, this nests too deep.")
        return tree

    def _require_function(self, node: Expression) -> None:
        name, shown = node.word, excerpt(node.text)
        if name not in _ARGUMENTS:
            if name in self.declared():
                raise InputError(f"an operator is missing in {shown}. Write {name}*(...).")
            raise InputError(f"{shown} calls an unknown function. {suggest(name, _ARGUMENTS)}")
        if _ARGUMENTS[name] not in (None, len(node.parts)):
            usage = "Write if(test, a, b)" if name == "if" else f"Give {name} one"
            raise InputError(f"{shown} has the wrong number of arguments. {usage}.")

    def _estimate(self, node: Expression) -> Expression:
        (argument,) = node.parts
        if argument.kind != "name" or argument.word not in self.types:
            raise InputError(
                f"{excerpt(node.text)} must name a type. {suggest(argument.text, self.types)}"
            )
        return Expression("name", estimate_of(argument.word), (), node.text)

    def _peers(self, node: Expression) -> Expression:
        """The mean of a linear formula is that formula of the means."""
        shown = excerpt(node.text)
        if not self.has_peers:
            raise InputError(f"{shown} needs a group. Add a [peers] table, with its `count`.")
        inner = self._checked(node.parts[0])
        varying = inner.names() - self.parameters.keys() - set(self.conditions)
        if not varying or reads_peers(inner):
            raise InputError(f"{shown} must name a signal or an action, once, as in peers(x).")
        try:
            is_linear = max(map(len, polynomial(inner, self.values.get))) < 2
        except NotQuadraticError:
            is_linear = False
        if not is_linear:
            raise InputError(
                f"{shown} takes the mean of a formula that is not linear. Move the product, power "
                "or function outside the bracket, as in peers(x)^2."
            )
        return inner.renamed({name: peers_of(name) for name in varying})._replace(text=node.text)


def _depth(tree: Expression) -> int:
    return 1 + max(map(_depth, tree.parts), default=0)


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
