"""The state of a run as one vector: the type's deviation, the queues, stocks and rule's memory.

Some entries take a few values: those of listed types and of yes/no conditions. A combination of
them is a mode, and each mode has a grid of its own over the other entries.
"""

import itertools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.conditions import Chance
from inducement.model.game import Game
from inducement.model.players import Principal, View
from inducement.model.round import Run, Situation, World
from inducement.model.type_process import Listed, Lognormal
from inducement.numerics.arrays import Array, Tree, beside, namespace, pytree, static


def flattened(situation: Situation, memory: Tree) -> Array:
    """The vector of a state."""
    return jnp.concatenate(
        [jnp.ravel(x).astype(float) for x in jax.tree.leaves((situation, memory))]
    )


def first_run(world: World, principal: Principal, shocks: Array) -> Run:
    """A rule with plain memory ignores its key."""
    return Run(world.first_situation(shocks), principal.start(jax.random.key(0)), ())


def unflattened(world: World, principal: Principal, state: Array) -> Run:
    """The inverse of `flattened`."""
    shocks = np.zeros(world.shocks_at_start)
    leaves, structure = jax.tree.flatten(jax.eval_shape(first_run, world, principal, shocks))
    edges = itertools.pairwise(np.cumsum([0, *(leaf.size for leaf in leaves)]))
    parts = []
    for leaf, (start, end) in zip(leaves, edges, strict=True):
        part = state[start:end].reshape(leaf.shape)
        parts.append((part if leaf.dtype.kind == "f" else part.round()).astype(leaf.dtype))
    return jax.tree.unflatten(structure, parts)


def state_in(game: Game, view: View) -> Array:
    """The state that an agent sees."""
    types, gaussians = game.types, list(view.type)
    for i, shape in enumerate(types.shapes):
        if isinstance(shape, Lognormal):
            gaussians[i] = jnp.log(gaussians[i])
        elif isinstance(shape, Listed):
            gaussians[i] = _inside_classes(shape)[abs(shape.values - gaussians[i]).argmin()]
    deviation = jnp.array(gaussians) - types.gaussian_prior.mean - types.trend * view.t
    return flattened(Situation(deviation, view.upcoming, view.stocks), view.principal_state)


def _inside_classes(shape: Listed) -> Array:
    """A Gaussian that gives each of a listed type's values."""
    edges = beside(shape.thresholds[:1] - 2, shape.thresholds, shape.thresholds[-1:] + 2)
    xp = namespace(shape)
    return (edges[:-1] + edges[1:]) / 2 if len(shape.thresholds) else xp.zeros(1)


@pytree
class DiscreteEntry:
    """An entry of the state that takes a few values."""

    place: int = static()
    is_redrawn: bool = static()
    """Whether it is drawn afresh before each round, and not only before the first."""
    values: Array
    chances: Array
    thresholds: Array
    """It takes value i where the entry is above i of these."""


class Shocks(NamedTuple):
    """What chance does to the state before a round: `state + Σ z·step`, and some fresh choices."""

    steps: Array
    """`[shocks, entries]`."""
    choices: tuple[int, ...]


@pytree
class DiscreteCases:
    choices: tuple[DiscreteEntry, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(choice.values) for choice in self.choices)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def places(self) -> list[int]:
        return [choice.place for choice in self.choices]

    def of(self, state: Array) -> Array:
        """The number of a state's mode. Untraced, each entry may be an array."""
        mode = np.int32(0)
        for choice in self.choices:
            index = (state[choice.place][..., None] > choice.thresholds).sum(-1, dtype=np.int32)
            mode = mode * len(choice.values) + index
        return mode

    def values(self) -> Array:
        """`[modes, choices]`."""
        combinations = itertools.product(*(choice.values for choice in self.choices))
        return np.array(list(combinations), float).reshape(self.count, len(self.choices))


def modes_of(game: Game) -> DiscreteCases:
    types, choices = game.types, []
    for i, shape in enumerate(types.shapes):
        if isinstance(shape, Listed) and types.population.covariance[i, i] > 0:
            choices.append(
                DiscreteEntry(i, False, _inside_classes(shape), shape.chances, shape.thresholds)
            )
    places = len(game.names.types) + np.arange(game.conditions.queue_length)
    for condition, queue in game.conditions.apart(places):
        if isinstance(condition, Chance):
            values, chances = np.arange(2.0), np.array([1 - condition.chance, condition.chance])
            choices += [
                DiscreteEntry(int(x), x == queue[-1], values, chances, values[1:] / 2)
                for x in queue
            ]
    return DiscreteCases(tuple(choices))


def shocks_between_rounds(world: World, modes: DiscreteCases, size: int) -> Shocks:
    """Drift, and the draws that join the conditions' queues. `size` is the state's."""
    conditions, types = world.game.conditions, len(world.start_root)
    queues, units = np.zeros(conditions.queue_length), np.eye(conditions.shocks_per_round)
    steps = [] if world.drift_root is None else list(world.drift_root.T)
    for unit in units:
        change = conditions.moved(queues, unit) - conditions.moved(queues, 0 * unit)
        steps.append(beside(np.zeros(types), change))
    redrawn = tuple(i for i, choice in enumerate(modes.choices) if choice.is_redrawn)
    return Shocks(_as_steps(steps, modes, size), redrawn)


def shocks_at_start(world: World, modes: DiscreteCases, size: int) -> tuple[Shocks, Shocks]:
    """Those that draw the first conditions, and those that draw the first type."""
    types, units = len(world.start_root), np.eye(world.shocks_at_start)
    middle = beside(*world.first_situation(np.zeros(len(units))))
    steps = _as_steps([beside(*world.first_situation(x)) - middle for x in units], modes, size)
    listed = sum(choice.place < types for choice in modes.choices)
    return (
        Shocks(steps[types:], tuple(range(listed, len(modes.choices)))),
        Shocks(steps[:types], tuple(range(listed))),
    )


def _as_steps(steps: list[Array], modes: DiscreteCases, size: int) -> Array:
    matrix = np.array([np.pad(step, (0, size - len(step))) for step in steps])
    matrix = matrix.reshape(len(steps), size)
    matrix[:, modes.places] = 0
    return matrix
