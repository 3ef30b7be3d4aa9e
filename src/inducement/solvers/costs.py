"""A pairing's costs, assembled from its discounted sums. Every solver does so here."""

from typing import NamedTuple

import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.names import AGENT, PRINCIPAL, Names
from inducement.model.tally import Tally
from inducement.numerics.arrays import Array
from inducement.numerics.small import without_rounding


class Costs(NamedTuple):
    """What a pairing costs. All but `regret`, a total, are per round."""

    principal_cost: Array
    agent_cost: Array
    regret: Array
    agent_gain: Array
    outcomes: tuple[Array, ...]

    def by_name(self, names: Names) -> dict[str, Array]:
        """The measures and the outcomes, under their names."""
        return dict(zip((*MEASURES, *names.outcomes), (*self[:-1], *self.outcomes), strict=True))


MEASURES = Costs._fields[:-1]


def levels_from(known: Array, excess: Tally) -> list[Array]:
    """The mean per round of each sum that has a known-type cost."""
    return [known[i] + excess.sums[i] / excess.mass[i] for i in range(len(known))]


def costs_from(known: Array, excess: Tally, myopic: Tally) -> tuple[Costs, ...]:
    """Costs with the gain in `agent_cost`, then with the gain in each further sum of the tallies.

    `known` is each cost per round with the type known. The tallies sum the amounts by which play,
    and myopic play, exceed it. All three may have a last axis of runs.
    """
    levels, each = levels_from(known, excess), []
    for slot in (AGENT, *range(len(known), len(excess.sums))):
        own, baseline = (tally.sums[slot] / tally.mass[slot] for tally in (excess, myopic))
        gain = without_rounding(baseline - own, 10 * (abs(known[AGENT]) + abs(baseline)))
        regret, outcomes = excess.sums[PRINCIPAL], tuple(levels[AGENT + 1 :])
        each.append(Costs(levels[PRINCIPAL], levels[AGENT], regret, gain, outcomes))
    return tuple(each)


def total_weight(game: GameBasics) -> Array:
    """The sum of the principal's weights over the scored rounds on the clock."""
    return (game.principal_discount ** np.arange(game.horizon)).sum()


def cost_margin(cost: Array, known_type_cost: Array, stderr: Array = 0.0) -> Array:
    """The largest gap from this cost of the principal's that may be rounding or sampling error.

    `stderr` is the gap's. A large cost that no rule can avoid must not hide a real gap.
    """
    regret = np.where(np.isnan(known_type_cost), cost, cost - known_type_cost)  # It may not settle.
    return 1e-8 * abs(regret) + 1e-13 * abs(cost) + 2 * stderr
