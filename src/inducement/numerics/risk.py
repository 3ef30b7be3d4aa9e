"""Certainty equivalents, `CE(x) = (1/γ)·log E exp(γ·x)`, with no loss of digits as γ goes to 0."""

import numpy as np

from inducement.numerics.arrays import Array, namespace

_SMALL = 1e-4
"""Below this, four terms of a series are exact to rounding, and so are their derivatives."""


def quadratic_equivalent(form: Array, shocks: int, risk_aversion: Array) -> tuple[Array, Array]:
    """The certainty equivalent of a form in (x, e), as a form in x, and whether it is finite.

    x starts with 1, and e is `shocks` standard normals. They are taken one at a time:

        CE(a + 2·b·e + q·e²) = a + 2·γ·b²/(1 − 2·γ·q) − log(1 − 2·γ·q)/(2·γ),  if 2·γ·q < 1.

    The form is meaningless where it is not finite.
    """
    xp, is_finite = namespace(form, risk_aversion), np.True_
    for _ in range(shocks):
        square, cross, first = form[-1, -1], form[:-1, -1], np.eye(len(form) - 1)[0]
        load = 2 * risk_aversion * square
        is_finite = is_finite & ~(load >= 1)
        load = xp.where(load >= 1, 0.0, load)
        form = form[:-1, :-1] + 2 * risk_aversion / (1 - load) * cross[:, None] * cross
        form = form + square * _log_ratio(load) * np.outer(first, first)
    return form, is_finite


def equivalent_if_finite(form: Array, shocks: int, risk_aversion: Array) -> Array:
    """The same form. Where it is infinite the expectation stands in, so that play is defined."""
    is_finite = quadratic_equivalent(form, shocks, risk_aversion)[1]
    aversion = namespace(is_finite, risk_aversion).where(is_finite, risk_aversion, 0.0)
    return quadratic_equivalent(form, shocks, aversion)[0]


def _log_ratio(x: Array) -> Array:
    """`−log(1 − x)/x`, which is 1 at zero."""
    xp, is_small = namespace(x), abs(x) < _SMALL
    safe = xp.where(is_small, 0.5, x)
    return xp.where(is_small, 1 + x * (1 / 2 + x * (1 / 3 + x / 4)), -xp.log1p(-safe) / safe)


def certainty_equivalent(values: Array, log_weights: Array, risk_aversion: Array) -> Array:
    """That of values along the last axis, whose chances are in proportion to the weights.

    With mean m, `CE = m + (s + log1p(E expm1(γ·(x − m) − s)))/γ` for any s. Here s is zero unless
    the exponential needs it. At γ = 0 this is the mean.
    """
    xp = namespace(values, log_weights, risk_aversion)
    log_weights = log_weights - log_weights.max(axis=-1, keepdims=True)
    weights = xp.exp(log_weights)
    total = weights.sum(axis=-1, keepdims=True)
    mean = (weights * values).sum(axis=-1, keepdims=True) / total
    powers = xp.where(weights > 1e-280, risk_aversion * (values - mean), 0.0)
    scale = xp.maximum((powers + log_weights).max(axis=-1, keepdims=True) - xp.log(total), 0.0)
    excess = (weights * xp.expm1(powers - scale)).sum(axis=-1, keepdims=True) / total
    # The excess is above −1, unless the values are so large that rounding hides their spread.
    excess = xp.maximum(excess, -1 + np.finfo(float).eps)
    premium = (scale + xp.log1p(excess)) / xp.where(risk_aversion > 0, risk_aversion, 1.0)
    return (mean + premium)[..., 0]


def parabola_equivalent(values: Array, step: float, risk_aversion: Array) -> Array:
    """That of a quadratic in a standard normal z, from `values[..., 3]` at z = −step, 0 and step.

    The equation is that of `quadratic_equivalent`. The result is `inf` where it is not finite.
    """
    xp, below, middle, above = namespace(values, risk_aversion), *(values[..., i] for i in range(3))
    cross, square = (above - below) / (4 * step), (above + below - 2 * middle) / (2 * step**2)
    is_infinite = (2 * risk_aversion * square >= 1) | (middle == np.inf)
    load = xp.where(is_infinite, 0.0, 2 * risk_aversion * square)
    premium = 2 * risk_aversion * cross**2 / (1 - load) + square * _log_ratio(load)
    return xp.where(is_infinite, np.inf, middle + premium)
