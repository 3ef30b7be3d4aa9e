"""The limit of per-round figures, from games whose length doubles.

Far from both ends, play is steady. So a discounted sum over N rounds is `S(N) = S + B·δ^N`, where B
holds both the missing rounds and the effect of the ending. For the mean f = S/(sum of the weights),

    g(2N) = f(2N) + δ^N·(f(2N) − f(N))

is free of B. At δ = 1 it is `(S(2N) − S(N))/N`. Where the rule never stops learning, g keeps terms
such as 1/N and (log N)/N. Each shrinks by a fixed ratio as N doubles, and Richardson's method
removes it. Every estimate is a weighted sum of the finite figures, so errors and figures by type
can be combined with the same weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.numerics.arrays import Array, detached, namespace

_RATIOS = (
    (1 / 2, 1 / 4, 1 / 8, 1 / 16),
    (1 / 2, 1 / 4, 1 / 4, 1 / 8, 1 / 8),
    (1 / 2, 1 / 2, 1 / 4, 1 / 4, 1 / 4),
)
"""Terms to remove in turn. A ratio that is listed twice removes its term times log N too."""
_SLOWEST = 0.9
"""A figure is not settling unless each doubling moves it by less than this share of the last."""
_LOOSEST = 0.1
"""Nor is one whose limit is in doubt by more than this share of its size."""
_OWN_ROUNDING, _SHARED_ROUNDING = 1e-9, 1e-13
"""What counts as no change, as shares of a figure and of the largest figure beside it."""


class Limit(NamedTuple):
    """Each field has a last axis of figures."""

    weights: Array
    """`[lengths, figures]`: the estimate is `Σ weights·values`."""
    doubt: Array
    """How far the estimate may be from the limit, apart from the finite figures' own errors."""
    settles: Array
    is_final: Array
    """Whether longer games would add nothing that is wanted."""

    @np.errstate(all="ignore")
    def of(self, values: Array) -> Array:
        """The estimates, with NaN for a figure that does not settle."""
        xp = namespace(values, self)
        used = xp.where(self.weights != 0, values, 0.0)
        return xp.where(self.settles, (self.weights * used).sum(axis=0), np.nan)

    @np.errstate(all="ignore")
    def error(self, errors: Array) -> Array:
        """Of the estimates, given the errors `[lengths, figures]` of the finite figures."""
        return np.hypot(np.sqrt(((self.weights * errors) ** 2).sum(axis=0)), self.doubt)

    def or_earlier(self, earlier: "Limit") -> "Limit":
        """Keep what was final at one length fewer, if rounding in the longer game spoilt it."""
        kept = earlier.is_final & ~(self.is_final & (self.doubt <= earlier.doubt))
        earlier = earlier._replace(weights=np.pad(earlier.weights, ((0, 1), (0, 0))))
        return Limit(*(np.where(kept, old, new) for old, new in zip(earlier, self, strict=True)))


@np.errstate(all="ignore")
def limit_of(
    lengths: Sequence[int],
    values: Array,
    discounts: Array,
    errors: Array = 0.0,
    tolerance: float = 0.0,
) -> Limit:
    """Estimate each figure's limit in whichever way leaves the least doubt. JAX can trace this.

    Args:
        lengths: At least three, each twice the one before.
        values: `[lengths, figures]`, each a mean per round.
        discounts: `[figures]`, those that weight the means.
        errors: Of the values.
        tolerance: The relative doubt that is good enough.
    """
    values, xp = detached(values), namespace(values, discounts)
    unit, powers = np.eye(len(lengths))[..., None], np.array(lengths[:-1], float)[:, None, None]
    steady = unit[1:] + detached(discounts) ** powers * (unit[1:] - unit[:-1])

    def moves(table: Array) -> Array:
        return xp.diff((table * values).sum(axis=1), axis=0)

    def noise(weights: Array) -> Array:
        return xp.sqrt(((weights * errors) ** 2).sum(axis=0))

    size = abs(values).max(axis=0)
    rounding = _OWN_ROUNDING * size + _SHARED_ROUNDING * xp.where(size < np.inf, size, 0.0).max()
    earlier, last = (moves(steady) if len(steady) > 2 else xp.diff(values, axis=0))[-2:]
    shrinks = abs(last) < _SLOWEST * abs(earlier)
    ratio = xp.where(shrinks, last / xp.where(shrinks, earlier, 1.0), 0.0)
    move = abs(moves(steady)[-1])
    is_still = move <= rounding + 2 * noise(steady[-1] - steady[-2])
    weights, doubt = steady[-1], move * xp.where(is_still, 1.0, xp.maximum(ratio / (1 - ratio), 1))
    for ratios in (*_RATIOS, (ratio, 1 / 2)):
        table = steady
        for each in ratios[: max(len(steady) - 3, 0)]:
            table = (table[1:] - each * table[:-1]) / (1 - each)
            own = abs(moves(table)[-2:]).max(axis=0)  # One move may be small by chance.
            is_better = shrinks & (own + noise(table[-1]) < doubt + noise(weights))
            weights, doubt = (
                xp.where(is_better, table[-1], weights),
                xp.where(is_better, own, doubt),
            )
    settles = (size < np.inf) & (is_still | (shrinks & (doubt <= _LOOSEST * size)))
    enough = xp.maximum(rounding + noise(weights), tolerance * size)
    return Limit(
        weights, doubt, settles, settles & ((doubt <= enough) | (is_still & (tolerance > 0)))
    )
