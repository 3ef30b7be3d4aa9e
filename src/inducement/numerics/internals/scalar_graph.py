"""A small function of arrays, rewritten as arithmetic on their entries.

Arrays become NumPy arrays of objects, each a known number or a `Node`. Reshaping and joining them
then costs nothing, and a product with a known zero or one disappears.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jax import lax
from jax.extend.core import Literal, Primitive

from inducement.numerics.arrays import Array


class NotScalarError(Exception):
    """The function is too large to rewrite, or uses an operation that has no rule here."""


@dataclass(frozen=True, eq=False)
class Node:
    """An entry whose value is not known yet: an input, or an operation on earlier entries."""

    primitive: Primitive | None = None
    arguments: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)


_FOLDED: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log1p": np.log1p,
    "max": np.maximum,
    "min": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "not": np.invert,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_ENTRYWISE = {*_FOLDED, "select_n", "convert_element_type", "integer_pow", "square", "erfc"}
_REDUCTIONS = {"reduce_sum": (lax.add_p, 0), "reduce_and": (lax.and_p, 1)}


def entries(items: Iterable[Any], shape: tuple[int, ...]) -> Array:
    """An array of these objects."""
    return np.fromiter(items, object, math.prod(shape)).reshape(shape)


def known(array: Array) -> Array:
    """An array whose entries are all known."""
    return entries(np.ravel(array), np.shape(array))


def is_known_as(entry: Any, value: Any) -> bool:
    return not isinstance(entry, Node) and not isinstance(value, Node) and entry == value


class Graph:
    """The operations found so far, each once, in an order in which they can be done."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._nodes: dict[Any, Node] = {}

    def needed_for(self, outputs: Iterable[Any]) -> list[Node]:
        """The operations that these entries depend on."""
        needed = set(outputs)
        for node in reversed(self._nodes.values()):
            if node in needed:
                needed.update(node.arguments)
        return [node for node in self._nodes.values() if node in needed]

    def call(self, jaxpr: Any, constants: Sequence[Array], inputs: Sequence[Array]) -> list[Array]:
        """Follow a traced function."""
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *inputs], strict=True))

        def read(name: Any) -> Array:
            dtype = name.aval.dtype
            if isinstance(name, Literal):
                return known(np.asarray(name.val, dtype))
            return values[name]

        for equation in jaxpr.eqns:
            arrays = [read(name) for name in equation.invars]
            if equation.primitive.name == "jit":
                inner = equation.params["jaxpr"]
                results = self.call(inner.jaxpr, [known(each) for each in inner.consts], arrays)
            elif equation.primitive.name == "unstack":
                parts = np.moveaxis(arrays[0], equation.params["axis"], 0)
                results = [parts[i, ...] for i in range(len(parts))]
            else:
                like = equation.outvars[0].aval
                results = [self._array(equation.primitive, equation.params, arrays, like)]
            values.update(zip(equation.outvars, results, strict=True))
        return [read(name) for name in jaxpr.outvars]

    def _array(self, primitive: Primitive, options: dict, arrays: list[Array], like: Any) -> Array:
        if like.size > self._most:
            raise NotScalarError
        if primitive.name in _ENTRYWISE:
            rows = zip(*(np.broadcast_to(array, like.shape).flat for array in arrays), strict=True)
            return entries((self._entry(primitive, options, *row) for row in rows), like.shape)
        if primitive.name in _REDUCTIONS:
            (step, start), axes = _REDUCTIONS[primitive.name], options["axes"]
            terms = np.moveaxis(arrays[0], axes, range(-len(axes), 0))
            rows = terms.reshape(like.size, terms.size // max(like.size, 1))
            combine, first = functools.partial(self._entry, step, {}), like.dtype.type(start)
            return entries((functools.reduce(combine, row, first) for row in rows), like.shape)
        return _rearranged(primitive.name, options, arrays, like.shape)

    def _entry(self, primitive: Primitive, options: dict, *arguments: Any) -> Any:
        simpler = _simplified(primitive.name, options, arguments)
        if simpler is not None:
            return simpler
        inputs = [each if isinstance(each, Node) else repr(each) for each in arguments]
        commutes = primitive.name in ("add", "mul")
        key = primitive, frozenset(inputs) if commutes else (*inputs, *options.values())
        if len(self._nodes) > self._most:
            raise NotScalarError
        return self._nodes.setdefault(key, Node(primitive, arguments, options))


def _simplified(name: str, options: dict, arguments: tuple[Any, ...]) -> Any:
    """The result, where it takes no operation."""
    first, last = arguments[0], arguments[-1]
    if not any(isinstance(each, Node) for each in arguments):
        if name in _FOLDED:
            with np.errstate(all="ignore"):
                return _FOLDED[name](*arguments)
        if name == "convert_element_type":
            return options["new_dtype"].type(first)
        if name in ("integer_pow", "square"):
            return first ** options.get("y", 2)
    if name == "select_n":
        if not isinstance(first, Node):
            return arguments[1 + int(first)]
        return last if all(x is last or is_known_as(x, last) for x in arguments[1:]) else None
    if name in ("mul", "div") and is_known_as(first, 0):
        return first
    if name == "mul" and is_known_as(last, 0):
        return last
    neutral = {"add": 0, "sub": 0, "mul": 1, "div": 1}.get(name)
    if is_known_as(last, neutral):
        return first
    return last if name in ("add", "mul") and is_known_as(first, neutral) else None


def _rearranged(name: str, options: dict, arrays: list[Array], shape: tuple[int, ...]) -> Array:
    """The result of an operation that only moves entries."""
    match name:
        case "squeeze" | "stop_gradient":
            return arrays[0].reshape(shape)
        case "reshape" if options["dimensions"] is None:
            return arrays[0].reshape(shape)
        case "broadcast_in_dim":
            added = [i for i in range(len(shape)) if i not in options["broadcast_dimensions"]]
            return np.broadcast_to(np.expand_dims(arrays[0], tuple(added)), shape)
        case "transpose":
            return arrays[0].transpose(options["permutation"])
        case "concatenate":
            return np.concatenate(arrays, options["dimension"])
        case "stack":
            return np.stack(arrays, options["axis"])
        case "slice":
            strides = options["strides"] or [1] * len(shape)
            spans = map(slice, options["start_indices"], options["limit_indices"], strides)
            return arrays[0][(*spans, ...)]
        case "pad" if np.min(options["padding_config"]) >= 0:
            result = np.broadcast_to(arrays[1], shape).copy()
            sides = zip(options["padding_config"], shape, strict=True)
            result[tuple(slice(a, size - b, gap + 1) for (a, b, gap), size in sides)] = arrays[0]
            return result
    raise NotScalarError(name)
