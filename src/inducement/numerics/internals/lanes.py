"""`vmap`, with the batch as the last axis of every array on the way.

`vmap` puts the batch first. Where a row's own arrays are short, XLA's loops on a CPU are then too
short to fill a vector register. This reads the function's operations, and batches each in turn.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal

from inducement.numerics.arrays import Array, Tree
from inducement.numerics.internals.switch import internals_are_on

_ELEMENTWISE = frozenset(
    {"add", "sub", "mul", "div", "max", "min", "and", "or", "select_n"}
    | {"lt", "le", "gt", "ge", "eq", "ne"}
)
"""Those for which `vmap` would move the batch, if only some operands have one."""


class _Value(NamedTuple):
    array: Array
    is_batched: bool


def in_lanes(function: Callable[[Tree], Tree], rows: Tree) -> Tree:
    """The same as `jax.vmap(function)(rows)`."""
    if not internals_are_on():
        return jax.vmap(function)(rows)
    leaves = jax.tree.leaves(rows)
    row = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), rows)
    program, shapes = jax.make_jaxpr(function, return_shape=True)(row)
    outputs = _Lanes(len(leaves[0])).call(program, [], [jnp.moveaxis(x, 0, -1) for x in leaves])
    return jax.tree.unflatten(jax.tree.structure(shapes), [jnp.moveaxis(x, -1, 0) for x in outputs])


class _Lanes(NamedTuple):
    size: int

    def call(
        self, program: Any, first: Sequence[_Value], arrays: Sequence[Array], *last: _Value
    ) -> list[Array]:
        """A program's batched outputs, from some batched arrays between its other inputs."""
        outputs = self._run(program, [*first, *(_Value(x, True) for x in arrays), *last])
        return list(map(self._batched, outputs))

    def _batched(self, value: _Value, shape: Sequence[int] | None = None) -> Array:
        """Broadcast to the batch, and to a row's shape if one is given."""
        rank = jnp.ndim(value.array) - value.is_batched
        shape = jnp.shape(value.array)[:rank] if shape is None else shape
        axes = [*range(rank), *[len(shape)] * value.is_batched]
        return lax.broadcast_in_dim(value.array, (*shape, self.size), axes)

    def _run(self, program: Any, inputs: Sequence[_Value]) -> list[_Value]:
        jaxpr, constants = program.jaxpr, [_Value(x, False) for x in program.consts]
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *inputs], strict=True))

        def read(var: Any) -> _Value:
            return _Value(var.val, False) if isinstance(var, Literal) else known[var]

        for equation in jaxpr.eqns:
            outputs = self._applied(equation, list(map(read, equation.invars)))
            known |= zip(equation.outvars, outputs, strict=True)
        return list(map(read, jaxpr.outvars))

    def _applied(self, equation: Any, inputs: list[_Value]) -> list[_Value]:
        name, params = equation.primitive.name, equation.params
        is_batched = any(x.is_batched for x in inputs)
        if "call_jaxpr" in params and hasattr(params["call_jaxpr"], "consts"):
            return self._run(params["call_jaxpr"], inputs)
        if is_batched and name == "jit":
            return self._run(params["jaxpr"], inputs)
        arrays = (
            self._batch(equation, inputs)
            if is_batched
            else _bound(equation, *(x.array for x in inputs))
        )
        return [_Value(x, is_batched) for x in arrays]

    def _batch(self, equation: Any, inputs: list[_Value]) -> Sequence[Array]:
        name, params, count = equation.primitive.name, equation.params, len(equation.outvars)
        first, shape = inputs[0].array, equation.outvars[0].aval.shape if count else ()
        if name in _ELEMENTWISE:
            return _bound(equation, *(self._batched(x, shape) for x in inputs))
        if name == "concatenate":
            return _bound(equation, *map(self._batched, inputs))
        if name == "broadcast_in_dim":
            axes = (*params["broadcast_dimensions"], len(shape))
            return [lax.broadcast_in_dim(first, (*shape, self.size), axes)]
        if name == "reshape" and params["dimensions"] is None:
            return [first.reshape(*shape, self.size)]
        if name == "while":
            return self._while(params, inputs)
        if name == "scan" and params.get("num_carry") == count:
            return self._scan(params, inputs)
        places = [-1 if x.is_batched else None for x in inputs]
        return jax.vmap(lambda *x: _bound(equation, *x), places, -1)(*(x.array for x in inputs))

    def _while(self, params: dict[str, Any], inputs: list[_Value]) -> list[Array]:
        """A lane that has finished keeps its values while the others go on."""
        body, carried = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

        def is_live(carry: list[Array]) -> Array:
            return self.call(params["cond_jaxpr"], inputs[:body], carry)[0]

        def step(carry: list[Array]) -> list[Array]:
            live, after = (
                is_live(carry),
                self.call(params["body_jaxpr"], inputs[body:carried], carry),
            )
            return [
                jnp.where(jnp.expand_dims(live, range(live.ndim - 1, new.ndim - 1)), new, old)
                for new, old in zip(after, carry, strict=True)
            ]

        start = list(map(self._batched, inputs[carried:]))
        return lax.while_loop(lambda carry: is_live(carry).any(), step, start)

    def _scan(self, params: dict[str, Any], inputs: list[_Value]) -> list[Array]:
        """One that stacks no outputs."""
        carried, scanned = params["num_consts"], params["num_consts"] + params["num_carry"]

        def step(carry: list[Array], entries: list[Array]) -> tuple[list[Array], None]:
            pairs = zip(entries, inputs[scanned:], strict=True)
            last = (_Value(x, like.is_batched) for x, like in pairs)
            return self.call(params["jaxpr"], inputs[:carried], carry, *last), None

        start = list(map(self._batched, inputs[carried:scanned]))
        entries = [x.array for x in inputs[scanned:]]
        return lax.scan(
            step, start, entries, params["length"], params["reverse"], params["unroll"]
        )[0]


def _bound(equation: Any, *arrays: Array) -> list[Array]:
    outputs = equation.primitive.bind(*arrays, **equation.params)
    return outputs if equation.primitive.multiple_results else [outputs]
