"""The agent who weighs this round's expected cost against a learned cost of all later rounds."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from inducement.model.features import features
from inducement.model.players import Agent, Decision, View
from inducement.model.quick_action import QuickSearch, action_limits
from inducement.model.round import RoundBurden
from inducement.numerics.arrays import Array, Tree, pytree
from inducement.numerics.programs import entry_at
from inducement.solvers.search.planning.network import Network, flat_network
from inducement.solvers.search.planning.values import Level


class RoundPlan(NamedTuple):
    """One round's discounted cost of later rounds, by features and action, up to a constant.

    It was learned for actions within `width` of a centre that is linear in the features. Beyond
    that it is held level, so that no action is chosen on the strength of an extrapolation.
    """

    network: Network
    centre: Array
    """`[1 + features, actions]`, on the features' gaps from the network's own centre."""
    width: Array
    staying: Level | None = None
    """If the agent may leave: the later rounds' cost under the best action, less that outside."""

    def middle(self, known: Array) -> Array:
        count = known.shape[-1]
        return self.centre[0] + (known - self.network.centre[:count]) @ self.centre[1:]

    def best(self, search: QuickSearch, view: View) -> Array:
        known, network = features(view), self.network
        sums, middle = network.sums(known, slice(len(known))), self.middle(known)

        def later(action: Array) -> Array:
            action = action.clip(middle - self.width, middle + self.width)
            return network.value(sums + network.sums(action, slice(len(known), None)))

        lowest, highest = action_limits(search.world.game)
        inside = middle.clip(lowest, highest)
        low, high = (
            jnp.maximum(inside - self.width, lowest),
            jnp.minimum(inside + self.width, highest),
        )
        return search.best(view, low, high, later)


def myopic_plan(feature_count: int, ranges: Array, *, may_leave: bool) -> RoundPlan:
    """The plan in which later rounds count for nothing. `ranges` is `[2, actions]`."""
    centre = np.pad(ranges.mean(axis=0)[None], ((0, feature_count), (0, 0)))
    staying, width = Level.flat(feature_count) if may_leave else None, (ranges[1] - ranges[0]) / 2
    return RoundPlan(flat_network(sum(centre.shape) - 1), centre, width, staying)


@pytree
class LearnedAgent(Agent):
    search: QuickSearch
    plans: RoundPlan
    """Stacked along a first axis."""
    slots: Array
    """Which plan each round follows."""
    burden: RoundBurden | None

    def act(self, state: Tree, view: View, key: Array) -> Array:
        return self._plan(view).best(self.search, view)

    def decide(self, state: Tree, view: View, key: Array) -> Decision:
        action, staying = self.act(state, view, key), self._plan(view).staying
        if self.burden is None or staying is None:
            return Decision(action)
        return self.burden.decision(
            self.search.world.game, view, action, staying.at(features(view))
        )

    def _plan(self, view: View) -> RoundPlan:
        return entry_at(self.plans, entry_at(self.slots, view.t))
