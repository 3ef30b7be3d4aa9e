"""The agent who weighs this round's expected cost against a learned cost of all later rounds."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.players import Agent, View
from inducement.model.quick_action import QuickSearch, action_limits
from inducement.numerics.arrays import Array, Tree, pytree
from inducement.numerics.programs import entry_at
from inducement.solvers.search.planning.network import Network, flat_network

_MOST_KEPT = 40
_KEPT_AT_EACH_END = 10
_LARGEST = 1e100


def features(view: View) -> Array:
    """All that the agent knows, as one vector of finite numbers."""
    offset, slope, estimate = view.contract
    # Unsigned 32-bit numbers are random keys, which say nothing that a network could use.
    leaves = [jnp.ravel(leaf) for leaf in jax.tree.leaves(view.principal_state)]
    memory = [leaf.astype(float) for leaf in leaves if leaf.dtype != np.uint32]
    parts = [view.type, estimate, offset, slope, view.upcoming, view.stocks]
    parts.append(jnp.concatenate([jnp.zeros(0), *memory]))
    finite = [jnp.where(abs(part) < _LARGEST, part, 0.0).ravel() for part in parts]
    return jnp.concatenate([_shortened(part) for part in finite])


def _shortened(vector: Array) -> Array:
    """A long vector's ends, where a window's oldest and newest are, and sums over its middle."""
    if len(vector) <= _MOST_KEPT:
        return vector
    end, sums = _KEPT_AT_EACH_END, _MOST_KEPT - 2 * _KEPT_AT_EACH_END
    middle = vector[end:-end]
    blocks = jnp.pad(middle, (0, -len(middle) % sums)).reshape(sums, -1)
    return jnp.concatenate([vector[:end], blocks.sum(axis=1), vector[-end:]])


class RoundPlan(NamedTuple):
    """One round's discounted cost of later rounds, by features and action, up to a constant.

    It was learned for actions within `width` of a centre that is linear in the features. Beyond
    that it is held level, so that no action is chosen on the strength of an extrapolation.
    """

    network: Network
    centre: Array
    """`[1 + features, actions]`, on the features' gaps from the network's own centre."""
    width: Array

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


def myopic_plan(feature_count: int, ranges: Array) -> RoundPlan:
    """The plan in which later rounds count for nothing. `ranges` is `[2, actions]`."""
    centre = np.pad(ranges.mean(axis=0)[None], ((0, feature_count), (0, 0)))
    return RoundPlan(flat_network(sum(centre.shape) - 1), centre, (ranges[1] - ranges[0]) / 2)


@pytree
class LearnedAgent(Agent):
    search: QuickSearch
    plans: RoundPlan
    """Stacked along a first axis."""
    slots: Array
    """Which plan each round follows."""

    def act(self, state: Tree, view: View, key: Array) -> Array:
        return entry_at(self.plans, entry_at(self.slots, view.t)).best(self.search, view)
