"""Instructions to XLA's CPU compiler that it does not document."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from jax import lax

from inducement.numerics.arrays import Array, Tree

WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}
"""XLA uses half of an AVX-512 register unless asked. Other processors ignore this."""


def one_kernel(function: Callable[..., Tree], args: Tree) -> tuple[Tree, Array]:
    """Have XLA compile a whole function, loops included, as a single CPU kernel.

    Its runtime otherwise dispatches each operation separately, which takes ten times as long as the
    arithmetic of a small game. The function may use only elementwise arithmetic, slices, loops and
    sums of under 4,096 terms in all: no `@`, LAPACK, `cond`, sort, scatter or callback. The
    functions of `small` comply up to the size `TINY`.

    XLA aborts if such a kernel has an input that it never reads. So it also returns a sum that
    touches each one, which the caller must keep as an output of the program.
    """
    from jax.experimental.xla_metadata import set_xla_metadata

    leaves, structure = jax.tree.flatten(args)
    empty = {i: np.zeros(x.shape, x.dtype) for i, x in enumerate(leaves) if x.size == 0}

    def kernel(inputs: dict[int, Array]) -> tuple[Tree, Array]:
        with set_xla_metadata(xla_cpu_small_call="false", inlineable="true"):
            touched = [lax.slice(x, (0,) * x.ndim, (1,) * x.ndim) for x in inputs.values()]
            firsts = [lax.reshape(lax.convert_element_type(x, np.float64), ()) for x in touched]
            given = jax.tree.unflatten(structure, [(inputs | empty)[i] for i in range(len(leaves))])
            return function(*given), functools.reduce(lax.add, firsts)

    with set_xla_metadata(xla_cpu_small_call="true", inlineable="false"):
        return jax.jit(kernel)({i: x for i, x in enumerate(leaves) if i not in empty})
