"""A pairing's costs, assembled from its discounted sums. Every solver does so here."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.names import AGENT, PRINCIPAL, Names
from inducement.model.tally import Tally
from inducement.numerics.arrays import Array
from inducement.numerics.small import without_rounding
from inducement.spec.errors import suggest


@jax.tree_util.register_pytree_node_class
class Outcomes(tuple[Array, ...]):
    """A tuple of the outcomes, which may also be read by name: `outcomes["paid"]`."""

    names: tuple[str, ...]

    @classmethod
    def tree_unflatten(cls, names: tuple[str, ...], values: Iterable[Array]) -> Self:
        outcomes = cls(values)
        outcomes.names = names
        return outcomes

    def tree_flatten(self) -> tuple[tuple[Array, ...], tuple[str, ...]]:
        return tuple(self), self.names

    def keys(self) -> tuple[str, ...]:
        """The names, so that `dict(outcomes)` works."""
        return self.names

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self.names:
            raise KeyError(f"there is no outcome '{key}'. {suggest(key, self.names)}")
        return super().__getitem__(self.names.index(key) if isinstance(key, str) else key)

    def __repr__(self) -> str:
        return f"Outcomes({dict(self)})"


class Costs(NamedTuple):
    """What a pairing costs. All but `regret`, a total, are per round."""

    principal_cost: Array
    agent_cost: Array
    regret: Array
    agent_gain: Array
    outcomes: tuple[Array, ...]

    def with_named_outcomes(self, names: Names) -> Self:
        return self._replace(outcomes=Outcomes.tree_unflatten(names.outcomes, self.outcomes))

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
