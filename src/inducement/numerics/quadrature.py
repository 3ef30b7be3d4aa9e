"""Nodes for the expectation of a function of standard normal variables.

Gauss-Hermite nodes converge slowly across a jump or a kink. So a line is cut into even cells, each
cell is cut again wherever the function breaks, and every piece gets three Gauss-Legendre nodes.
"""

import functools
import math

import jax.numpy as jnp
import numpy as np

from inducement.numerics.arrays import Array

NODES_PER_CELL = 3

_LEGENDRE = 0.5 + np.array([-1, 0, 1]) * 0.15**0.5, np.array([5, 8, 5]) / 18


@functools.cache
def hermite_nodes(count: int) -> tuple[Array, Array]:
    """Nodes z and widths w with `E f(z) ≈ Σ w·exp(−z²/2)·f(z)`, up to a constant factor."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, weights * np.exp(nodes**2 / 2)


def cut_at(edges: Array, breaks: Array) -> Array:
    """Rising edges, with some more in any order merged in. Those outside move to the ends."""
    for cut in jnp.clip(breaks, edges[0], edges[-1]):  # One step of an insertion sort.
        below, beyond = jnp.append(edges[:1], edges), jnp.append(edges, edges[-1:])
        edges = jnp.maximum(below, jnp.minimum(beyond, cut))
    return edges


def cell_nodes(edges: Array) -> tuple[Array, Array]:
    """Nodes and widths, as from `hermite_nodes`, for the cells between rising edges."""
    widths = (edges[1:] - edges[:-1])[:, None]
    nodes = edges[:-1, None] + widths * _LEGENDRE[0]
    return nodes.ravel(), (widths * _LEGENDRE[1]).ravel()


def zero_crossing(places: Array, values: Array, *, last: bool = False) -> Array:
    """Where a function first, or last, changes sign between rising places; infinite if nowhere.

    `values` is `[places, functions]`, and is taken to be linear between places.
    """
    before, after = values[:-1], values[1:]
    crosses = ((before > 0) & (after <= 0)) | ((before <= 0) & (after > 0))
    share = before / jnp.where(crosses, before - after, 1.0)
    roots = places[:-1, None] + jnp.diff(places)[:, None] * jnp.nan_to_num(share, nan=0.5)
    if last:
        return jnp.where(crosses, roots, -jnp.inf).max(axis=0)
    return jnp.where(crosses, roots, jnp.inf).min(axis=0)


def normal_points(count: int, dimensions: int, seed: int) -> Array:
    """`[count, dimensions]` standard normal points that fill space evenly, in opposite pairs."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    half = ndtri(qmc.Sobol(dimensions, rng=seed).random(count // 2).clip(1e-9, 1 - 1e-9))
    return np.concatenate([half, -half]) / np.sqrt((half**2).mean(axis=0))


@functools.cache
def _normal_table() -> tuple[Array, Array]:
    """Chances and their normal quantiles. SciPy has the function, but is slow to import."""
    quantiles = np.linspace(-6, 6, 4001)
    return np.array([math.erfc(-z / 2**0.5) / 2 for z in quantiles]), quantiles


def stratified_normals(rng: np.random.Generator, *shape: int) -> Array:
    """Standard normal draws, with one from each equally likely band along the last axis."""
    bands = rng.permuted(np.broadcast_to(np.arange(shape[-1]), shape), axis=-1)
    return np.interp((bands + rng.random(shape)) / shape[-1], *_normal_table())
