"""The agent's cost from a round on, as networks of what the agent knows."""

from typing import NamedTuple

import numpy as np

from inducement.numerics.arrays import Array, namespace
from inducement.solvers.search.planning.network import Effort, Network, fitted, flat_network


class Level(NamedTuple):
    """A network with the constant that its fit leaves out."""

    network: Network
    constant: Array

    @classmethod
    def flat(cls, inputs: int, constant: float = 0.0) -> "Level":
        return cls(flat_network(inputs), np.float64(constant))

    @classmethod
    def of(
        cls,
        starts: "list[Level]",
        inputs: Array,
        labels: Array,
        effort: Effort,
        random: np.random.Generator,
    ) -> "Level":
        """Fitted to `inputs[points, inputs]` and `labels[points]`."""
        is_known = np.isfinite(labels)
        if not is_known.any():
            return cls.flat(inputs.shape[1])
        inputs, labels, networks = inputs[is_known], labels[is_known], [x.network for x in starts]
        network = fitted(networks, inputs[:, None], labels[:, None], effort, random)
        return cls(network, (labels - network.at(inputs)).mean())

    def at(self, inputs: Array) -> Array:
        return self.constant + self.network.at(inputs)


class LearnedValue(NamedTuple):
    """`V = min(changes + level, ceiling)`. Without risk or leaving, only `changes` matters."""

    changes: Network
    """Fitted to differences between runs that share their types and conditions."""
    level: Level | None
    """What depends on the types and conditions alone."""
    ceiling: Array
    """The cost of leaving, which is infinite where that is not allowed."""

    def at(self, known: Array) -> Array:
        value = self.changes.at(known)
        if self.level is None:
            return value
        return namespace(value).minimum(value + self.level.at(known), self.ceiling)


def fitted_value(
    starts: list[LearnedValue],
    inputs: Array,
    labels: Array,
    ceiling: Array,
    effort: Effort,
    random: np.random.Generator,
) -> LearnedValue:
    """From the costs of staying. Shapes are as for `network.fitted`."""
    changes = fitted([each.changes for each in starts], inputs, labels, effort, random)
    if not (levels := [each.level for each in starts if each.level]):
        return LearnedValue(changes, None, ceiling)
    shared = inputs[0] * (inputs == inputs[0]).all(axis=(0, 1))
    rest = (labels - changes.at(inputs)).mean(axis=0)
    return LearnedValue(changes, Level.of(levels, shared, rest, effort, random), ceiling)
