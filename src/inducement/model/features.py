"""What the agent knows, in a form that a regression can take."""

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.players import View
from inducement.numerics.arrays import Array, Tree

_MOST_KEPT = 40
_KEPT_AT_EACH_END = 10
_LARGEST = 1e100


def features(view: View, own_state: Tree = ()) -> Array:
    """One vector of finite numbers, which starts with the types and then their estimates."""
    offset, slope, estimate = view.contract
    # Unsigned 32-bit numbers are random keys, which say nothing that a regression could use.
    leaves = [jnp.ravel(leaf) for leaf in jax.tree.leaves((view.principal_state, own_state))]
    memory = [leaf.astype(float) for leaf in leaves if leaf.dtype != np.uint32]
    parts = [view.type, estimate, offset, slope, view.upcoming, view.stocks]
    parts.append(jnp.concatenate([jnp.zeros(0), *memory]))
    finite = [jnp.where(abs(part) < _LARGEST, part, 0.0).ravel() for part in parts]
    return jnp.concatenate([_shortened(part) for part in finite])


def _shortened(vector: Array) -> Array:
    """A long vector's ends, where a window's oldest and newest are, and sums over its middle."""
    if len(vector) <= _MOST_KEPT:
        return vector
    end, sums = _KEPT_AT_EACH_END, _MOST_KEPT - 2 * _KEPT_AT_EACH_END
    middle = vector[end:-end]
    blocks = jnp.pad(middle, (0, -len(middle) % sums)).reshape(sums, -1)
    return jnp.concatenate([vector[:end], blocks.sum(axis=1), vector[-end:]])
