"""Vector functions of a round's variables: the signals' means, pay, costs and stocks.

One is given either by formulas, which stay trees, or by matrices. Both kinds can be evaluated, and
can give their matrices if they are quadratic.
"""

import dataclasses
import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from inducement.model.names import Names, Positions, Variables
from inducement.model.undefined import is_refusing, refuse_if_undefined
from inducement.numerics.arrays import Array, beside, filled, is_traced, namespace, pytree, static
from inducement.numerics.small import SCALAR_ENTRIES, apply, quadratic
from inducement.spec.errors import located
from inducement.spec.formulas import estimate_of, peers_of
from inducement.spec.polynomials import (
    COMPARE,
    FUNCTIONS,
    NotQuadraticError,
    Polynomial,
    polynomial,
)
from inducement.spec.syntax import Expression, excerpt, parse

Comparer = Callable[[str, Array, Array], Array]
"""Gives the worth of a comparison, from its symbol and its two sides."""

_MOST_SCALAR_STEPS = 2000


class RoundFunction(ABC):
    """A function from a round's `Variables` to a vector. Subclasses are pytrees."""

    @abstractmethod
    def __call__(self, variables: Variables) -> Array:
        """Every entry's value. It is NaN or infinite where it has none."""

    @abstractmethod
    def reads(self, entry: int) -> set[str]:
        """The names of the variables that one entry depends on."""

    @property
    @abstractmethod
    def is_scalar_arithmetic(self) -> bool:
        """Whether evaluating it takes only a few operations on single numbers."""

    def followed_by(self, variables: Sequence[str], names: Names) -> "RoundFunction":
        """The same function under these names, with some variables' values as further entries."""
        raise NotImplementedError

    def affine(self, inputs: Sequence[str]) -> Array:
        """The matrix A with `f = A·(1, inputs)`. Raises `NotQuadraticError` if there is none."""
        raise NotImplementedError

    def form(self, entry: int) -> Array:
        """The symmetric C with `f[entry] = xᵀ·C·x`. Raises `NotQuadraticError` if there is none."""
        raise NotImplementedError


def compared(symbol: str, left: Array, right: Array) -> Array:
    """1 or 0; or NaN if a side has no value, which a plain comparison would hide."""
    xp = namespace(left, right)
    return xp.where(xp.isnan(left - right), np.nan, 1.0 * COMPARE[symbol](left, right))


def evaluate(node: Expression, values: Mapping[str, Array], compare: Comparer = compared) -> Array:
    """A formula's value, given each name's. Values may be arrays that broadcast together."""
    if node.kind == "number":
        return np.float64(node.word)
    if node.kind == "name":
        return values[node.word]
    parts = [evaluate(part, values, compare) for part in node.parts]
    if node.kind == "comparison":
        return compare(node.word, *parts)
    if node.kind == "power":
        whole = node.parts[1].kind == "number" and parts[1].is_integer() and parts[1] < 100
        return parts[0] ** (int(parts[1]) if whole else parts[1])
    if node.kind in ("sum", "product"):
        total = -parts[0] if node.word[0] == "-" else parts[0]
        for symbol, part in zip(node.word[1:], parts[1:], strict=True):
            total = _ARITHMETIC[symbol](total, part)
        return total
    xp = namespace(parts)
    if node.word == "if":  # The branch not taken may have no value. A `Comparer` may share them.
        test, yes, no = parts
        share = test if node.parts[0].kind == "comparison" else compare("!=", test, 0.0)
        return share * xp.where(share > 0, yes, 0.0) + (1 - share) * xp.where(share < 1, no, 0.0)
    function = getattr(xp, FUNCTIONS[node.word][1])
    return functools.reduce(function, parts) if node.word in ("min", "max") else function(*parts)


_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


@pytree
class Formulas(RoundFunction):
    """A formula for each entry."""

    keys: tuple[str, ...] = static()
    """Where the user wrote each one, for messages."""
    trees: tuple[Expression, ...] = static()
    names: Names = static()
    parameters: dict[str, Array]
    memory: tuple[str, ...] = static(default=())
    """The names of `Variables.memory`."""

    @classmethod
    def of(
        cls,
        trees: Mapping[str, Expression],
        names: Names,
        parameters: Mapping[str, Array],
        memory: tuple[str, ...] = (),
    ) -> "Formulas":
        """The function whose entries are these formulas, by key."""
        used = set().union(*(tree.names() for tree in trees.values())) & parameters.keys()
        kept = {name: parameters[name] for name in used}
        return cls(tuple(trees), tuple(trees.values()), names, kept, memory)

    def values(self, variables: Variables) -> dict[str, Array]:
        """The value of each name that is known."""
        estimates = tuple(map(estimate_of, self.names.types))
        kinds = (*self.names[: len(Positions._fields)], estimates, self.memory)
        given = self.parameters.items()  # NumPy's floats divide by zero without raising.
        values = {name: np.float64(x) if isinstance(x, float) else x for name, x in given}
        for label, known in ((str, variables), (peers_of, variables.peers or ())):
            for names, vector in zip(kinds, known, strict=False):
                if vector is not None and names:
                    values.update(zip(map(label, names), vector, strict=True))
        return values

    @np.errstate(all="ignore")
    def __call__(self, variables: Variables, compare: Comparer = compared) -> Array:
        values = self.values(variables)
        entries = [evaluate(tree, values, compare) for tree in self.trees]
        if is_refusing() and not is_traced(entries):
            for key, tree in zip(self.keys, self.trees, strict=True):
                refuse_if_undefined(key, tree, values, lambda part: evaluate(part, values))
        return namespace(entries).stack(entries) if entries else np.zeros(0)

    @np.errstate(all="ignore")
    def by_row(self, variables: Variables, rows: int, compare: Comparer = compared) -> np.ndarray:
        """`[rows, entries]`, in NumPy, for variables whose vectors may have a last axis of rows."""
        values, blank = self.values(variables), np.zeros(rows)
        return np.column_stack([evaluate(tree, values, compare) + blank for tree in self.trees])

    def reads(self, entry: int) -> set[str]:
        return self.trees[entry].names() - self.parameters.keys()

    @property
    def is_scalar_arithmetic(self) -> bool:
        return sum(len(tree.text) for tree in self.trees) <= _MOST_SCALAR_STEPS

    def followed_by(self, variables: Sequence[str], names: Names) -> "Formulas":
        trees = (*self.trees, *map(parse, variables))
        return dataclasses.replace(self, keys=(*self.keys, *variables), trees=trees, names=names)

    def terms(self, entry: int) -> Polynomial:
        """One entry as a polynomial. Raises `NotQuadraticError` if it has no degree up to two."""
        with located(self.keys[entry]):
            return polynomial(self.trees[entry], self.parameters.get)

    def affine(self, inputs: Sequence[str]) -> Array:
        columns = {(): 0} | {(name,): i for i, name in enumerate(inputs, 1)}
        entries = {}
        for row in range(len(self.trees)):
            for monomial, value in self.terms(row).items():
                if monomial not in columns:
                    raise self._outside(row, monomial)
                entries[row, columns[monomial]] = value
        return filled(np.zeros((len(self.trees), len(columns))), entries)

    def form(self, entry: int) -> Array:
        index = {name: i for i, name in enumerate(self.names.variables, 1)}
        entries = {}
        for monomial, value in self.terms(entry).items():
            if not index.keys() >= set(monomial):
                raise self._outside(entry, monomial)
            row, column = (*(index[name] for name in monomial), 0, 0)[:2]
            entries[row, column] = value
        upper = filled(np.zeros((len(index) + 1,) * 2), entries)
        return (upper + upper.T) / 2

    def _outside(self, entry: int, monomial: tuple[str, ...]) -> NotQuadraticError:
        shown = excerpt(self.trees[entry].text)
        return NotQuadraticError(f"{self.keys[entry]}: {shown} has the term {'*'.join(monomial)}")


@pytree
class AffineMap(RoundFunction):
    """`matrix·(1, inputs)`, where the inputs are some kinds of variable, end to end."""

    matrix: Array
    kinds: tuple[str, ...] = static()
    """Fields of `Variables`."""
    names: Names = static()

    def __call__(self, variables: Variables) -> Array:
        inputs = (getattr(variables, kind) for kind in self.kinds)
        return apply(self.matrix, beside(np.ones(1), *inputs))

    def _inputs(self) -> list[str]:
        return [name for kind in self.kinds for name in getattr(self.names, kind)]

    def reads(self, entry: int) -> set[str]:
        weights = self.matrix[entry, 1:]
        return {x for x, w in zip(self._inputs(), weights, strict=True) if is_traced(w) or w}

    @property
    def is_scalar_arithmetic(self) -> bool:
        return self.matrix.size <= SCALAR_ENTRIES

    def affine(self, inputs: Sequence[str]) -> Array:
        own = self._inputs()
        if list(inputs) == own:
            return self.matrix
        return self.matrix @ np.equal.outer(["", *own], ["", *inputs])


@pytree
class QuadraticForms(RoundFunction):
    """`xᵀ·forms[i]·x` for each i, with x = (1, θ, u, v, y)."""

    forms: Array
    names: Names = static()
    used: tuple[int, ...] = static()
    """The entries of x that appear in some form. Leaving out the rest saves arithmetic."""

    @classmethod
    def of(cls, forms: Array, names: Names) -> "QuadraticForms":
        used = np.arange(forms.shape[1])
        used = used if is_traced(forms) else used[forms.any(axis=(0, 1))]
        return cls(forms, names, tuple(used.tolist()) or (0,))

    def __call__(self, variables: Variables) -> Array:
        x = beside(np.ones(1), *variables[:4])
        xp, forms = namespace(x, self.forms), self.forms
        if self.is_scalar_arithmetic:
            x = xp.stack([x[i] for i in self.used])
            forms = xp.stack([forms[:, i] for i in self.used], axis=1)
            forms = xp.stack([forms[:, :, i] for i in self.used], axis=2)
        return xp.stack([quadratic(form, x) for form in forms])

    def reads(self, entry: int) -> set[str]:
        rows = zip(self.names.variables, self.forms[entry, 1:], strict=True)
        return {name for name, row in rows if is_traced(row) or row.any()}

    @property
    def is_scalar_arithmetic(self) -> bool:
        return self.forms[0].size <= SCALAR_ENTRIES

    def followed_by(self, variables: Sequence[str], names: Names) -> "QuadraticForms":
        entries = np.eye(self.forms.shape[1])
        halves = (
            entries[[1 + names.variables.index(x) for x in variables], :, None] * entries[0] / 2
        )
        return QuadraticForms.of(np.concatenate([self.forms, halves + halves.mT]), names)

    def form(self, entry: int) -> Array:
        return self.forms[entry]
