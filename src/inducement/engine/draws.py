"""Standard normal draws for a block of runs. Drawing them is most of a simulation's work."""

import math

import numpy as np

from inducement.numerics.arrays import Array

_BATCH = 2**17  # Small enough to stay in cache; large enough that threads seldom swap the GIL.


class Draws:
    """One block's stream, which depends only on the seed and the block's number."""

    def __init__(self, seed: int, block: int) -> None:
        self._bits = np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(block,)))

    def fill(self, out: Array) -> Array:
        """Fill a contiguous float32 array of even size, by the Box-Muller transform.

        NumPy vectorises each step of it, which makes it faster than its own or JAX's sampler.
        """
        flat = out.reshape(-1)
        for start in range(0, flat.size, _BATCH):
            first, second = flat[start : start + _BATCH].reshape(2, -1)
            words = self._bits.random_raw(len(first)).view(np.int32).astype(np.float32)
            radius, angle = words.reshape(2, -1)
            np.abs(radius + np.float32(0.5), out=radius)
            radius *= np.float32(2.0**-31)
            np.sqrt(np.float32(-2) * np.log(radius, out=radius), out=radius)
            angle *= np.float32(math.pi * 2.0**-31)
            np.multiply(radius, np.cos(angle, out=first), out=first)
            np.multiply(radius, np.sin(angle, out=second), out=second)
        return out


def aligned_zeros(*shape: int) -> Array:
    """A float32 array that JAX can read in place, without a copy."""
    size = math.prod(shape)
    spare = np.zeros(size + 16, np.float32)
    skip = -spare.ctypes.data % 64 // spare.itemsize
    return spare[skip : skip + size].reshape(shape)
