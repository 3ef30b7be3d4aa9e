"""Code that serves both NumPy and JAX.

Set-up work runs on plain NumPy, which compiles nothing. The same code runs on JAX when its inputs
are being differentiated or batched.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np

from inducement.spec.errors import NoSolutionError

Array: TypeAlias = Any
"""A NumPy array, or a JAX array or tracer."""

Tree: TypeAlias = Any
"""Arrays nested in tuples, dicts or `pytree` classes."""

Class = TypeVar("Class", bound=type)


def static(**options: Any) -> Any:
    """Declare a `pytree` field that is part of a program's structure, not one of its inputs."""
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def pytree(cls: Class) -> Class:
    """Make a class a frozen dataclass that JAX can pass into compiled programs."""
    jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, eq=False)(cls))
    return cls


def is_traced(*trees: Tree) -> bool:
    """Whether JAX is compiling, differentiating or batching any of these."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def namespace(*trees: Tree) -> Any:
    """`jax.numpy` if any of these is traced, else `numpy`."""
    return jnp if is_traced(*trees) else np


def detached(array: Array) -> Array:
    """The same values, with no derivative."""
    return jax.lax.stop_gradient(array) if is_traced(array) else array


def required(
    holds: Array, result: Tree, message: str, error: type[Exception] = NoSolutionError
) -> Tree:
    """`result`, which is only valid if `holds`. Traced code cannot raise, so it gets NaN."""
    if is_traced(holds):
        return jax.tree.map(lambda leaf: jnp.where(holds, leaf, jnp.nan), result)
    if not holds:
        raise error(message)
    return result


def beside(*blocks: Array) -> Array:
    """Join along the last axis."""
    return namespace(blocks).concatenate(blocks, axis=-1)


def above(*blocks: Array) -> Array:
    """Join along the first axis."""
    return namespace(blocks).concatenate(blocks, axis=0)


def with_one(vector: Array) -> Array:
    """(1, vector), the argument of an affine map."""
    return beside(np.ones(1), vector)


def padded(matrix: Array, before: int = 0, after: int = 0) -> Array:
    """A square matrix placed on the diagonal of a larger, zero one."""
    return namespace(matrix).pad(matrix, (before, after))


def filled(base: Array, entries: Mapping[tuple[int, int], Array]) -> Array:
    """A matrix with some entries set, of which a few may be traced. It changes `base`."""
    traced = {place: x for place, x in entries.items() if isinstance(x, jax.core.Tracer)}
    for place in entries.keys() - traced.keys():
        base[place] = entries[place]
    for (row, column), value in traced.items():
        base = base + value * np.outer(np.eye(len(base))[row], np.eye(base.shape[1])[column])
    return base
