"""A group of agents under one scheme, and the algebra of play that treats them all alike."""

import jax.numpy as jnp
import numpy as np

from inducement.numerics.arrays import Array, above, beside, pytree
from inducement.numerics.small import diagonal, matmul, solve_definite

_SINGULAR = 1e10
"""Actions that respond this many times as strongly as one agent's alone have no single value."""


@pytree
class Peers:
    """N agents with independent types. `peers(x)` is the mean of x over the other N − 1."""

    count: Array
    noise_covariance: Array
    """Of the noise that the whole group shares, beside each agent's own."""
    drift_covariance: Array
    """The same for the types' drift."""
    reliance: Array
    """1; or 0 if the principal puts each agent's own figures in place of the peers' mean."""

    def mean_for_others(self, own: Array, others: Array) -> Array:
        """The mean of `peers(x)` over the other agents, from one agent's x and `peers(x)`."""
        return others + (own - others) / (self.count - 1)

    def joint_covariance(self, own: Array, shared: Array) -> Array:
        """That of one agent's shocks, followed by the other agents' mean shocks."""
        return above(beside(own + shared, shared), beside(shared, own / (self.count - 1) + shared))

    def by_mode(self, own: Array, cross: Array) -> tuple[Array, Array]:
        """How `own·x + cross·peers(x)` acts on the group's mean of x, and on gaps from it."""
        return own + cross, own - cross / (self.count - 1)

    def solved(
        self, own: Array, cross: Array, pull: Array, others_pull: Array
    ) -> tuple[Array, Array]:
        """Solve `own·v + cross·peers(v) + pull = 0` for every agent at once.

        The group's mean and the gaps from it each have an equation of their own, by `by_mode`.

        Args:
            own: `[actions, actions]`.
            cross: The same.
            pull: One agent's, `[actions, columns]`.
            others_pull: The other agents' mean.

        Returns:
            That agent's v above the others' mean v, and whether there is just one solution.
        """
        gap, unit = pull - others_pull, np.eye(len(own))
        sides = others_pull + gap / self.count, gap
        solutions, is_unique = [], np.True_
        for matrix, side in zip(self.by_mode(own, cross), sides, strict=True):
            inverse = 1 / matrix if len(own) == 1 else jnp.linalg.solve(matrix, unit)
            scale = jnp.sqrt(abs(diagonal(own)))
            is_unique &= (abs(scale[:, None] * inverse * scale) < _SINGULAR).all()
            solutions.append(-matmul(inverse, side))
        mean, apart = solutions
        others = mean - apart / self.count
        return above(others + apart, others), is_unique


def is_definite(matrix: Array, scale: Array) -> Array:
    """Whether a symmetric matrix is positive definite. `scale` is as for `solve_definite`."""
    return solve_definite(matrix, matrix[:, :1], scale)[1]
