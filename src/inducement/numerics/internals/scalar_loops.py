"""Loops for a batch of small problems.

Under `vmap`, a loop over small matrices leaves vector registers nearly empty. Rewritten entry by
entry, each of its operations runs along the batch instead, and those on known zeros are dropped.
"""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from inducement.numerics.arrays import Array, Tree, is_traced, pytree, static
from inducement.numerics.internals.scalar_graph import (
    Graph,
    Node,
    NotScalarError,
    entries,
    is_known_as,
    known,
)
from inducement.numerics.programs import Clock

_MOST_ENTRIES = 10_000


@pytree
class ScalarClock(Clock):
    """A clock whose loops run entry by entry, in at most `operations` a round."""

    operations: int = static()

    def scan(self, step: Callable, state: Tree, rows: Tree, *, reverse: bool) -> Tree:
        return scalar_scan(step, state, rows, self.operations, reverse=reverse)


def scalar_scan(step: Callable, state: Tree, rows: Tree, most: int, *, reverse: bool) -> Tree:
    """`lax.scan`. Raises `NotScalarError` unless the step takes at most `most` operations."""
    one_row = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[1:], leaf.dtype), rows)
    traced, likes = jax.make_jaxpr(step, return_shape=True)(state, one_row)
    (state_likes, state_structure), (output_likes, output_structure) = map(jax.tree.flatten, likes)
    given: dict[Node, tuple[Array, tuple[int, ...]]] = {}
    constants = [_inputs(array, given) for array in traced.consts]
    starts = [
        _inputs(leaf if is_traced(leaf) else np.asarray(leaf, like.dtype), given)
        for leaf, like in zip(jax.tree.leaves(state), state_likes, strict=True)
    ]
    by_round: dict[Node, tuple[Array, tuple[int, ...]]] = {}
    row = [_unknown(leaf, leaf.shape[1:], by_round) for leaf in jax.tree.leaves(rows)]

    # An entry of the state is taken to keep its first value, until a round is seen to change it.
    current, carried = [start.copy() for start in starts], dict[tuple[int, tuple], Node]()
    while True:
        graph = Graph(most)
        results = graph.call(traced.jaxpr, constants, [*current, *row])
        changed = [
            (i, at)
            for i, array in enumerate(current)
            for at, entry in np.ndenumerate(array)
            if (i, at) not in carried and not is_known_as(entry, results[i][at])
        ]
        if not changed:
            break
        for i, at in changed:
            current[i][at] = carried[i, at] = Node()

    following = [results[i][at] for i, at in carried]
    outputs = results[len(current) :]
    nodes = graph.needed_for([*following, *(entry for each in outputs for entry in each.flat)])
    used = {*following, *(x for each in outputs for x in each.flat)}
    used.update(argument for node in nodes for argument in node.arguments)
    fixed = {node: array[at] for node, (array, at) in given.items()}
    columns = {node: array[:, *at] for node, (array, at) in by_round.items() if node in used}
    types = [state_likes[i].dtype for i, _ in carried]

    def advance(before: list[Array], cells: list[Array]) -> tuple[list[Array], list[list[Array]]]:
        values = fixed | dict(zip([*carried.values(), *columns], before + cells, strict=True))
        for node in nodes:
            assert node.primitive is not None
            values[node] = node.primitive.bind(*_read(node.arguments, values), **node.options)
        after = list(map(jnp.asarray, _read(following, values), types))
        return after, [_read(each.flat, values) for each in outputs]

    first = list(map(jnp.asarray, _read((starts[i][at] for i, at in carried), fixed), types))
    rounds = len(jax.tree.leaves(rows)[0])
    last, stacked = lax.scan(advance, first, list(columns.values()), rounds, reverse=reverse)
    final = dict(zip(carried.values(), last, strict=True))
    return (
        jax.tree.unflatten(
            state_structure,
            map(_joined, (_read(each.flat, final) for each in current), state_likes),
        ),
        jax.tree.unflatten(
            output_structure,
            [_joined(*each, rounds) for each in zip(stacked, output_likes, strict=True)],
        ),
    )


def _inputs(array: Array, places: dict) -> Array:
    return _unknown(array, array.shape, places) if is_traced(array) else known(array)


def _unknown(array: Array, shape: tuple[int, ...], places: dict) -> Array:
    """New nodes for an array's entries. `places` learns where each one's value is found."""
    if np.prod(shape) > _MOST_ENTRIES:
        raise NotScalarError
    nodes = {Node(): (array, at) for at in np.ndindex(shape)}
    places.update(nodes)
    return entries(nodes, shape)


def _read(wanted: Iterable[Any], values: dict[Node, Array]) -> list[Array]:
    return [values[entry] if isinstance(entry, Node) else entry for entry in wanted]


def _joined(cells: list[Array], like: Any, *leading: int) -> Array:
    shape = (*leading, *like.shape)
    if not cells:
        return np.zeros(shape, like.dtype)
    return jnp.stack(cells, axis=-1, dtype=like.dtype).reshape(shape)
