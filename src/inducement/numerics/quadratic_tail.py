"""The chance that a quadratic function of a Gaussian vector is positive."""

import math

import numpy as np

from inducement.numerics.arrays import Array

_NEGLIGIBLE = 1e-12


def chance_positive(form: Array) -> float:
    """P((1, z)ᵀ·form·(1, z) > 0) for a standard normal vector z."""
    form = form / (abs(form).max() or 1.0)  # So that its squares neither overflow nor vanish.
    squares, axes = np.linalg.eigh(form[1:, 1:])
    slopes = 2 * axes.T @ form[0, 1:]
    constant = float(form[0, 0])
    spread = math.sqrt(2 * squares @ squares + slopes @ slopes)
    if spread <= _NEGLIGIBLE * abs(constant):
        return float(constant > 0)
    matters = np.hypot(squares, slopes) > 1e-9 * spread
    squares, slopes = squares[matters] / spread, slopes[matters] / spread
    if len(squares) == 1:
        return _one_dimension(float(squares[0]), float(slopes[0]), constant / spread)
    return _by_inversion(squares, slopes, constant / spread)


def _below(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


def _one_dimension(square: float, slope: float, constant: float) -> float:
    if abs(square) < _NEGLIGIBLE:
        return _below(constant / abs(slope))
    discriminant = slope**2 - 4 * square * constant
    if discriminant <= 0:
        return float(square > 0)
    half_sum = -(slope + math.copysign(math.sqrt(discriminant), slope)) / 2
    between = abs(_below(half_sum / square) - _below(constant / half_sum))
    return 1 - between if square > 0 else between


def _by_inversion(squares: Array, slopes: Array, constant: float) -> float:
    """Invert the characteristic function (Gil-Pelaez) by the midpoint rule, to about 1e-6."""
    reach = 40.0  # In standard deviations; beyond it lies no mass.
    mean = constant + squares.sum()
    if abs(mean) > reach:
        return float(mean > 0)
    index = np.arange(200_000) + 0.5
    frequency = index * math.pi / reach
    log_characteristic = 1j * frequency * constant
    for square, slope in zip(squares, slopes, strict=True):
        factor = 1 - 2j * frequency * square
        log_characteristic -= np.log(factor) / 2 + (frequency * slope) ** 2 / (2 * factor)
    return float(np.clip(0.5 + (np.exp(log_characteristic).imag / index).sum() / math.pi, 0, 1))
