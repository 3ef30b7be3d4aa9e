"""Batching along the last axis, against `vmap`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import inducement
from inducement.numerics.internals.lanes import in_lanes


def a_little_of_everything(row):
    x, matrix = row["vector"], row["matrix"]
    halved = jax.vmap(lambda y: jax.lax.while_loop(lambda z: z > 0.1, lambda z: z / 2, y))(abs(x))
    total = jax.lax.scan(lambda carry, line: (carry * line + x, None), np.ones(3), matrix)[0]
    running = jax.lax.scan(lambda carry, y: (carry + y, carry), 0.0, x)[1]
    chosen = jax.lax.cond(x[0] > 0, jnp.sort, jax.nn.relu, x)
    joined = jnp.concatenate([np.arange(2.0), matrix.T.ravel(), matrix @ x])
    return halved, total, running, chosen, joined[x.argmax()], x[:, None] - np.eye(3), np.ones(2)


def test_it_is_the_same_as_vmap():
    rng = np.random.default_rng(0)
    rows = {"vector": rng.normal(size=(5, 3)), "matrix": rng.normal(size=(5, 4, 3))}
    with inducement.float64():
        found = jax.jit(lambda x: in_lanes(a_little_of_everything, x))(rows)
        wanted = jax.jit(jax.vmap(a_little_of_everything))(rows)
    for ours, theirs in zip(found, wanted, strict=True):
        assert np.asarray(ours) == pytest.approx(np.asarray(theirs), rel=1e-14)
