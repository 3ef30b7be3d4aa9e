"""How weights on one type's nodes move from a round to the next."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.numerics.arrays import Array


class NodeDrift(NamedTuple):
    """The chances of each move, with their derivatives in the persistence and the drift's variance.

    A gradient then needs two products with a vector in each round. Through the chances themselves
    it would add up a whole matrix in each, which takes five times as long as all the rest.
    """

    numbers: tuple[Array, Array]
    chances: Array
    slopes: tuple[Array, ...]

    @classmethod
    def between(
        cls, axis: Array, step: Array, centre: Array, persistence: Array, drift: Array
    ) -> "NodeDrift":
        """For even nodes `axis`, which are `step` apart, and a type that reverts to `centre`."""
        chances, change = jax.linearize(
            lambda *numbers: _transition(axis, step, centre, *numbers),
            *jax.lax.stop_gradient((persistence, drift)),
        )
        return cls((persistence, drift), chances, (change(1.0, 0.0), change(0.0, 1.0)))

    def spread(self, values: Array) -> Array:
        """`values[..., nodes]`, a round later."""
        return _spread(values, self)


@jax.custom_jvp
def _spread(values: Array, drift: NodeDrift) -> Array:
    return values @ drift.chances


@_spread.defjvp
def _spread_change(at: tuple[Array, NodeDrift], by: tuple[Array, NodeDrift]) -> tuple[Array, Array]:
    (values, drift), (moved, changed) = at, by
    parts = (x * (values @ slope) for x, slope in zip(changed.numbers, drift.slopes, strict=True))
    return values @ drift.chances, moved @ drift.chances + sum(parts)


def _transition(axis: Array, step: Array, centre: Array, persistence: Array, drift: Array) -> Array:
    """`[from, to]`: the chances of moving between even nodes, with the right mean and variance.

    A Gaussian's values would have neither if it were narrower than a step. Three nodes serve then.
    """
    targets = (centre + persistence * (axis - centre) - axis[0]) / step
    variance, places = drift / step**2, np.arange(len(axis))
    nearest = jax.lax.stop_gradient(jnp.round(targets))[:, None]
    offset, side = targets[:, None] - nearest, places - nearest
    square = variance + offset**2
    three = jnp.where(
        side == 0, 1 - square, jnp.where(abs(side) == 1, (square + side * offset) / 2, 0)
    )
    wide = jnp.maximum(variance, 0.5)
    gaussian = jnp.exp(-((side - offset) ** 2) / (2 * wide)) / jnp.sqrt(2 * np.pi * wide)
    share = jnp.clip((variance - 0.5) / 0.25, 0.0, 1.0)
    return share * gaussian + (1 - share) * three
