"""A rule's figures once each agent has picked the least burden among its offers and the outside."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from inducement.model.game import Game
from inducement.model.names import AGENT, PRINCIPAL
from inducement.numerics.arrays import Array, namespace
from inducement.numerics.small import without_rounding
from inducement.solvers.by_type import ByType, Measure
from inducement.solvers.joining.partition import choices, outside_for, partition

_NO_ROUND = 0.25
"""Fewer expected rounds of work than this may be a fit's error."""


class OfferPlays(NamedTuple):
    """One offer's figures by type, under a strategy and under myopic play."""

    own: ByType
    myopic: ByType


@dataclasses.dataclass(frozen=True, eq=False)
class Integral:
    """A mean over some types, with what is known of its error. Integrals add and subtract."""

    value: Array
    misses: tuple[Array, ...] = ()
    """Terms of the value, each the mean of an array of runs."""
    fit_error: float = 0.0
    """Each fitted function's uncertainty, times the share of types that it was used for."""

    def __add__(self, other: "Integral") -> "Integral":
        error = self.fit_error + other.fit_error
        return Integral(self.value + other.value, self.misses + other.misses, error)

    def __sub__(self, other: "Integral") -> "Integral":
        return self + Integral(-other.value, tuple(-x for x in other.misses), other.fit_error)

    @property
    def stderr(self) -> float:
        """Terms with equally many runs share their draws, so chance may cancel between them."""
        lengths = {len(each) for each in self.misses}
        totals = [np.sum([x for x in self.misses if len(x) == n], axis=0) for n in lengths]
        return math.sqrt(sum(total.var(ddof=1) / len(total) for total in totals))


class Joined(NamedTuple):
    costs: tuple[Integral, ...]
    """As `Names.costs`."""
    gain: Integral
    shares: tuple[Integral, ...]
    """Of those who work the last round under each offer."""
    rounds_worked: Integral


class Population:
    """The agents who play one strategy, split by what they choose.

    Args:
        game: Its outside costs decide who stays out, and whether that counts in the costs.
        offers: The figures by type of that strategy, under each offer.
        slot: The place of the strategy's discount among the job's.
        absent: The principal's outside cost by type, if leaving at the start is priced.
        shifts: Added to each offer's burden, to see how much its error matters.
    """

    def __init__(
        self,
        game: Game,
        offers: Sequence[ByType],
        slot: int,
        absent: ByType | None = None,
        shifts: Array = 0.0,
    ) -> None:
        self.game, self.offers, self.absent = game, offers, absent
        self._burden, self._shifts = Measure("burden", slot), np.reshape(shifts, (-1, 1))
        # An agent who may leave in any round loses nothing by starting.
        self.outside_cost = (
            None if game.leaves_any_round else outside_for(game, offers, self._burden)
        )
        is_quadratic = all(each.is_quadratic for each in (*offers, absent) if each)
        self.split = partition(
            game.types, self.burdens, self.outside_cost, is_quadratic=is_quadratic
        )

    def burdens(self, draws: Array) -> Array:
        """`[offers, points]`."""
        each = [offer.at(self._burden, draws) for offer in self.offers]
        return namespace(each).stack(each) + self._shifts

    def counts(self, draws: Array) -> Array:
        """`[offers, points]`: who plays each offer. All do, unless leaving is priced."""
        return choices(self.burdens(draws), self.outside_cost if self.absent else None)[1]

    def works(self, draws: Array) -> Array:
        """`[points]`: who plays any offer."""
        return self.counts(draws).any(axis=0)

    def leaves_at_once(self, draws: Array) -> Array:
        """`[offers, points]`: who would leave before the first scored round, if any round will do.

        Only a solver's error tells such an agent's offers apart.
        """
        if not self.game.leaves_any_round:
            return np.zeros((len(self.offers), draws.shape[1]), bool)
        errors = np.array([[each.uncertainty(self._burden)] for each in self.offers])
        rounds = self.game.horizon * np.array([x.at(Measure("worked"), draws) for x in self.offers])
        return (rounds < _NO_ROUND) & (
            abs(self.burdens(draws) - self.game.outside_cost) <= 5 * errors
        )

    def mean(self, measure: Measure) -> Integral:
        """A figure's mean over all agents."""
        weights = self.split.joins if self.absent else self.split.picks
        parts = (self._over(i, measure, each) for i, each in enumerate(weights))
        return sum(parts, self._outside_part(measure))

    def presence(self, kind: str) -> list[Integral]:
        """For each offer, the share of all agents who remain, or of all rounds that are worked."""
        if not self.game.leaves_any_round:
            return [Integral(each.sum()) for each in self.split.joins]
        measure = Measure("worked" if kind == "worked" else "remains")
        return [self._over(i, measure, each) for i, each in enumerate(self.split.joins)]

    def _over(self, i: int | None, measure: Measure, weights: Array) -> Integral:
        """Over those who take offer i, or who stay out if that is None."""
        figures = self.absent if i is None else self.offers[i]
        assert figures is not None
        values = figures.at(measure, self.split.draws)
        # An infinite burden that nobody bears adds nothing.
        value = weights @ namespace(values, weights).where(
            (values == np.inf) & (weights == 0), 0.0, values
        )
        error = weights.sum() * doubt if (doubt := figures.uncertainty(measure)) else 0.0
        if (misses := figures.misses(measure)) is None:
            return Integral(value, fit_error=error)
        counted = self.counts(figures.run_draws)
        misses = misses * (~counted.any(axis=0) if i is None else counted[i])
        return Integral(value + misses.mean(), (misses,), error)

    def _outside_part(self, measure: Measure) -> Integral:
        if self.absent and measure == Measure("cost", PRINCIPAL):
            return self._over(None, measure, self.split.stays_out)
        if self.absent and (measure.kind == "burden" or measure.place == AGENT):
            return Integral(self.split.stays_out.sum() * self.game.outside_cost)
        return Integral(0.0)


def joined(
    game: Game,
    offers: Sequence[OfferPlays],
    slot: int,
    absent: ByType | None,
    shifts: Array = 0.0,
) -> Joined:
    """The arguments are as for `Population`.

    The gain is from myopic play, in which the agent also chooses as a myopic one would.
    """
    own = Population(game, [offer.own for offer in offers], slot, absent, shifts)
    gain, burden = Integral(0.0), Measure("burden", slot)
    if slot or any(offer.own is not offer.myopic for offer in offers):
        myopic = Population(game, [offer.myopic for offer in offers], 0, absent, shifts)
        baseline = myopic.mean(burden)
        gain = baseline - own.mean(burden)
        gain = dataclasses.replace(
            gain, value=without_rounding(gain.value, 1e3 * abs(baseline.value))
        )
    costs = tuple(own.mean(Measure("cost", i)) for i in range(len(game.names.costs)))
    worked = sum(own.presence("worked"), Integral(0.0))
    return Joined(costs, gain, tuple(own.presence("remains")), worked)


def border_errors(
    game: Game, offers: Sequence[OfferPlays], slot: int, absent: ByType | None, central: Joined
) -> Joined:
    """How far each figure moves if the burdens, and so the borders, are off by their errors."""
    errors = np.array([offer.own.uncertainty(Measure("burden", slot)) for offer in offers])
    moved = [joined(game, offers, slot, absent, shifts) for shifts in np.diag(errors)[errors > 0]]

    def distance(figure: Integral, *others: Integral) -> Integral:
        return Integral(math.hypot(*(other.value - figure.value for other in others)))

    return jax.tree.map(distance, central, *moved)
