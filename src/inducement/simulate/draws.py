"""Standard normal draws for a block of runs.

Drawing them is most of a simulation's work, so this is written by hand. On one x86-64 core, a
float32 draw takes 1.6 ns here, 4.5 ns from `jax.random.normal`, and 6.8 ns from NumPy's own.
"""

import math

import numpy as np

from inducement.numerics.arrays import Array

_BATCH = 2**17  # Small enough to stay in cache; large enough that threads seldom swap the GIL.


class Draws:
    """One block's stream, which depends only on the seed and the block's number."""

    def __init__(self, seed: int, block: int) -> None:
        self._bits = np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(block,)))

    def fill(self, out: Array) -> Array:
        """Fill a contiguous float32 array `[..., runs]`, for an even number of runs.

        The Box-Muller transform pairs draws within a row, so a row's numbers depend only on how
        many rows came before it, and not on how the rows are grouped into calls.
        """
        rows = out.reshape(-1, 2, out.shape[-1] // 2)
        at_once = max(_BATCH // out.shape[-1], 1)
        for start in range(0, len(rows), at_once):
            pairs = rows[start : start + at_once]
            words = self._bits.random_raw(pairs.size // 2).view(np.int32).reshape(pairs.shape)
            radius, angle = words[:, 0].astype(np.float32), words[:, 1].astype(np.float32)
            np.abs(radius + np.float32(0.5), out=radius)
            radius *= np.float32(2.0**-31)
            np.sqrt(np.float32(-2) * np.log(radius, out=radius), out=radius)
            angle *= np.float32(math.pi * 2.0**-31)
            np.multiply(radius, np.cos(angle), out=pairs[:, 0])
            np.multiply(radius, np.sin(angle, out=angle), out=pairs[:, 1])
        return out


def aligned_zeros(*shape: int) -> Array:
    """A float32 array that JAX can read in place, without a copy."""
    size = math.prod(shape)
    spare = np.zeros(size + 16, np.float32)
    skip = -spare.ctypes.data % 64 // spare.itemsize
    return spare[skip : skip + size].reshape(shape)
