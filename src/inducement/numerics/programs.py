"""Compiling functions, and looping over rounds inside them."""

import functools
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from inducement.numerics.arrays import Array, Tree, detached, is_traced, pytree, static
from inducement.numerics.internals.kernel import WIDE_VECTORS, one_kernel
from inducement.numerics.internals.saved_programs import saved_program
from inducement.numerics.internals.switch import internals_are_on

Function = TypeVar("Function", bound=Callable[..., Any])

_PROGRAMS_KEPT = 48
_programs: dict[Any, Any] = {}
"""By function and structure of its inputs, the least recently used first."""
_programs_lock = threading.Lock()


@contextmanager
def float64() -> Iterator[None]:
    """Set JAX, for this thread and block only, as every computation here assumes it.

    Only code that applies `jax.grad`, `vmap` or `jit` to this library's functions needs it.

    Yields:
        Nothing. JAX's settings are as they were once the block ends.

    Example:
        >>> import jax.numpy as jnp
        >>> with inducement.float64():
        ...     print(jnp.zeros(1).dtype)
        float64
    """
    with (
        jax.enable_x64(),
        jax.threefry_partitionable(True),
        jax.default_prng_impl("threefry2x32"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


@pytree
class Clock:
    """How many rounds are played, and how many of the first are unscored.

    Per-round arrays have `capacity` entries, of which the first `rounds` are used. Clocks of one
    capacity share their compiled programs.
    """

    rounds: int = static()
    history: int = static()
    capacity: int = static()

    def scan(self, step: Callable, state: Tree, rows: Tree, *, reverse: bool) -> Tree:
        """The loop that `over_rounds` runs when JAX differentiates or batches it."""
        return lax.scan(step, state, rows, reverse=reverse)


@pytree
class _VariableClock:
    """A `Clock` whose counts are inputs of a program."""

    rounds: Array
    history: Array
    capacity: int = static()


def _as_input(leaf: Any) -> Any:
    if isinstance(leaf, Clock):
        return _VariableClock(np.int64(leaf.rounds), np.int64(leaf.history), leaf.capacity)
    return _as_array(leaf)


def _as_array(leaf: Any) -> Any:
    return np.asarray(leaf) if isinstance(leaf, int | float) else leaf


def staged(function: Function, options: tuple[str, ...] = ()) -> Function:
    """Compile a function as a whole when it is under `grad` with no `jit` around it.

    JAX would otherwise compile each of its operations alone, which takes several times as long.
    """
    jitted = jax.jit(function, static_argnames=options)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        traced = [leaf for leaf in jax.tree.leaves(args) if is_traced(leaf)]
        is_eager = bool(traced) and not any(is_traced(detached(leaf)) for leaf in traced)
        return (jitted if is_eager else function)(*args, **kwargs)

    return cast(Function, call)


def compiled(
    *,
    options: tuple[str, ...] = (),
    fixed_clock: bool = False,
    wait: bool = True,
    tiny: Callable[..., bool] = lambda *args, **options: False,
) -> Callable[[Function], Function]:
    """Run a function as a compiled float64 program that returns NumPy arrays.

    Called on traced arrays, it is an ordinary function, so `grad` and `vmap` pass through it.
    It must depend on nothing but its arguments, since a later process may load it from disk.

    Args:
        options: Keyword arguments that select a program. The inputs are all positional.
        fixed_clock: Compile for one number of rounds, as a gradient inside the function needs.
        wait: If false, a call only starts the work. Pass its outputs to `finished`.
        tiny: Given the same arguments, whether the function meets the terms of `one_kernel`.
    """

    def decorate(function: Function) -> Function:
        def new_program(structure: Any, uses_internals: bool) -> Callable[..., Any]:
            # JAX is given only the leaves, as its caches would keep the structure's functions.
            def program(leaves: list[Array], **kwargs: Any) -> Any:
                args = jax.tree.unflatten(structure, leaves)
                if uses_internals and jax.default_backend() == "cpu" and tiny(*args, **kwargs):
                    return one_kernel(functools.partial(function, **kwargs), args)
                return function(*args, **kwargs), None

            program.__name__ = function.__name__
            tuning = WIDE_VECTORS if uses_internals else None
            jitted = jax.jit(program, static_argnames=options, compiler_options=tuning)
            return saved_program(jitted, function, structure) if uses_internals else jitted

        whole = staged(function, options)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if is_traced(args):
                return whole(*args, **kwargs)
            prepare = _as_array if fixed_clock else _as_input
            inputs = jax.tree.map(prepare, args, is_leaf=lambda node: isinstance(node, Clock))
            leaves, structure = jax.tree.flatten(inputs)
            key = function, structure, internals_are_on()
            with _programs_lock:
                program = _programs[key] = _programs.pop(key, None) or new_program(*key[1:])
            with jax.core.eval_context(), float64():
                outputs = program(leaves, **kwargs)[0]
            return finished(outputs) if wait else outputs

        return cast(Function, call)

    return decorate


def forget_old_programs() -> None:
    """Free all but the most recently used programs.

    Each build of a user's own rule makes new functions, which need new programs of a megabyte or
    two each. Call this before such a build, and never inside a job that still needs its programs.
    """
    with _programs_lock:
        for key in list(_programs)[:-_PROGRAMS_KEPT]:
            _programs.pop(key).clear_cache()


def finished(outputs: Tree) -> Tree:
    """A program's outputs as NumPy arrays, once it has run."""
    return jax.tree.map(np.asarray, outputs)


def on_device(tree: Tree) -> Tree:
    """Copy inputs once, ahead of many calls to a compiled function."""
    with float64():
        return jax.device_put(jax.tree.map(_as_array, tree))


@pytree
class Packed:
    """Many small inputs as one array. A call to a program takes time for each of its inputs."""

    numbers: Array
    structure: Any = static()
    layout: tuple[tuple[tuple[int, ...], str], ...] = static()
    """Each leaf's shape and type."""

    @classmethod
    def of(cls, tree: Tree) -> "Packed":
        inputs = jax.tree.map(_as_input, tree, is_leaf=lambda node: isinstance(node, Clock))
        leaves, structure = jax.tree.flatten(inputs)
        numbers = np.concatenate([np.zeros(1), *map(np.ravel, leaves)], dtype=float)
        return cls(on_device(numbers), structure, tuple((x.shape, x.dtype.name) for x in leaves))

    def opened(self) -> Tree:
        """The inputs again, inside a program."""
        leaves, start = [], 1
        for shape, kind in self.layout:
            end = start + math.prod(shape)
            leaves.append(self.numbers[start:end].reshape(shape).astype(kind))
            start = end
        return jax.tree.unflatten(self.structure, leaves)


def over_rounds(
    step: Callable[[Tree, Array, Tree], tuple[Tree, Tree]],
    state: Tree,
    schedule: Tree,
    clock: Clock,
    *,
    reverse: bool = False,
) -> tuple[Tree, Tree]:
    """Run `state, output = step(state, t, schedule[t])` for every round; stack the outputs."""
    run = _scan if isinstance(clock, Clock) else _count
    return run(step, state, schedule, clock, reverse)


def _scan(step: Callable, state: Tree, schedule: Tree, clock: Clock, reverse: bool) -> Tree:
    used = jax.tree.map(lambda leaf: leaf[: clock.rounds], schedule)
    return clock.scan(
        lambda state, entry: step(state, *entry),
        state,
        (jnp.arange(clock.rounds), used),
        reverse=reverse,
    )


def _count(step: Callable, state: Tree, schedule: Tree, clock: Clock, reverse: bool) -> Tree:
    @jax.jit  # Traced once, for both its shapes and its use.
    def play(state: Tree, t: Array) -> tuple[Tree, Tree]:
        return step(state, t, entry_at(schedule, t))

    def advance(count: Array, carried: Tree) -> Tree:
        t = clock.rounds - 1 - count if reverse else count
        state, output = play(carried[0], t)
        store = functools.partial(
            lax.dynamic_update_index_in_dim, index=t, axis=0, allow_negative_indices=False
        )
        return state, jax.tree.map(store, carried[1], output)

    state = jax.tree.map(jnp.asarray, state)
    shapes = jax.eval_shape(play, state, clock.rounds)[1]
    outputs = jax.tree.map(
        lambda like: jnp.zeros((clock.capacity, *like.shape), like.dtype), shapes
    )
    return lax.fori_loop(np.int64(0), clock.rounds, advance, (state, outputs))


def stored(tree: Tree) -> Tree:
    """The same arrays of numbers, computed once.

    XLA would otherwise recompute them for each entry of any larger array that reads them. It does
    not see through a loop, so this negates them twice in one.
    """
    return lax.fori_loop(0, 2, lambda _, each: jax.tree.map(jnp.negative, each), tree)


def entry_at(schedule: Tree, t: Array) -> Tree:
    """Round t's entry of each per-round array."""
    if not is_traced(schedule, t):
        return jax.tree.map(lambda leaf: leaf[t], schedule)
    take = functools.partial(
        lax.dynamic_index_in_dim, index=t, keepdims=False, allow_negative_indices=False
    )
    return jax.tree.map(take, schedule)
