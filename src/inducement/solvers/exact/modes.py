"""Modes: the few public situations that play jumps between, each with matrices of its own.

The passes hold one value for each mode. A `Modes` object says how those values are stored, and how
they mix from one round to the next.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.conditions import Chance, Conditions
from inducement.model.quadratic.conditional import possible_values
from inducement.numerics.arrays import Array, Tree, namespace, pytree
from inducement.numerics.steps import Moments, mixture, weighted


class Modes(ABC):
    """`values` and `states` have an entry for each mode. Subclasses are pytrees."""

    @property
    @abstractmethod
    def first_chances(self) -> Array:
        """The chance of each mode in the first round."""

    @abstractmethod
    def filled(self, value: Tree) -> Tree:
        """The same value in every mode."""

    @abstractmethod
    def map(self, function: Callable[[Array, Tree], tuple], values: Tree) -> tuple:
        """Each output of `function(mode, value)`, for every mode."""

    @abstractmethod
    def stacked(self, values: Tree) -> Array:
        """The values as one array, whose first axis is the mode."""

    @abstractmethod
    def mean(self, chances: Array, values: Tree) -> Array:
        """`Σ chances[i]·values[i]`."""

    @abstractmethod
    def mixture(self, chances: Array, states: Tree) -> Moments:
        """The moments of a state whose mode is not known."""

    @abstractmethod
    def expected_next(self, values: Tree) -> Tree:
        """`E[values[next mode] | mode]`."""

    @abstractmethod
    def moved(self, chances: Array, states: Tree) -> tuple[Array, Tree]:
        """From each mode's chance and the moments given it, the same for each next mode."""


@pytree
class RuleModes(Modes):
    """A rule's own modes, from mode 0. They are few, so values are held in a list."""

    transition: Array
    """The chance of each next mode (columns) from each mode."""

    @property
    def first_chances(self) -> Array:
        return np.eye(len(self.transition))[0]

    def filled(self, value: Tree) -> list:
        return [value] * len(self.transition)

    def map(self, function: Callable[[Array, Tree], tuple], values: list) -> tuple:
        outputs = [function(mode, value) for mode, value in enumerate(values)]
        return tuple(list(each) for each in zip(*outputs, strict=True))

    def stacked(self, values: list) -> Array:
        return jnp.stack(values)

    def mean(self, chances: Array, values: list) -> Array:
        return weighted(chances, values)

    def mixture(self, chances: Array, states: list) -> Moments:
        return mixture(chances, states)

    def expected_next(self, values: list) -> list:
        return [weighted(self.transition[mode], values) for mode in range(len(values))]

    def moved(self, chances: Array, states: list) -> tuple[Array, list]:
        if len(states) == 1:
            return chances, states
        flows = chances[:, None] * self.transition
        reached = flows.sum(axis=0)
        # A mode that is never reached keeps its own state, which then counts for nothing.
        shares = flows / jnp.where(reached > 0, reached, 1)
        shares = jnp.where(reached > 0, shares, np.eye(len(states)))
        return reached, [mixture(shares[:, mode], states) for mode in range(len(states))]


@pytree
class ConditionModes(Modes):
    """The yes/no conditions' queues, numbered as in `mode_of`. Values are stacked in an array.

    From one round to the next, each queue drops its oldest entry and gains a newest one. What stays
    is the *overlap*. The entries dropped, or those gained, make a *draw*. Every draw is independent
    of all others, so a mode has the same chance in every round.
    """

    queues: Array
    """`[modes, entries]`: the values in the queues."""
    draws: Array
    """For each mode, the draw that holds in this round and is then dropped."""
    chances: Array
    draw_chances: Array
    before: Array
    """`[overlaps, draws]`: the mode that leaves this overlap by dropping this draw."""
    after: Array
    """`[overlaps, draws]`: the mode that this overlap becomes by gaining this draw."""
    overlap_left: Array
    """For each mode, its row in `before`."""
    overlap_found: Array
    """For each mode, its row in `after`."""

    @property
    def first_chances(self) -> Array:
        return self.chances

    def filled(self, value: Tree) -> Tree:
        return jax.tree.map(lambda x: jnp.broadcast_to(x, (len(self.chances), *x.shape)), value)

    def map(self, function: Callable[[Array, Tree], tuple], values: Tree) -> tuple:
        return jax.vmap(function)(np.arange(len(self.chances)), values)

    def stacked(self, values: Array) -> Array:
        return values

    def mean(self, chances: Array, values: Array) -> Array:
        return jnp.tensordot(chances, values, 1)

    def mixture(self, chances: Array, states: Moments) -> Moments:
        mean = self.mean(chances, states.mean)
        gaps = states.mean - mean
        spreads = states.covariance + gaps[:, :, None] * gaps[:, None]
        return Moments(mean, self.mean(chances, spreads))

    def expected_next(self, values: Array) -> Array:
        return self.mean(self.draw_chances, values[self.after.T])[self.overlap_left]

    def moved(self, chances: Array, states: Moments) -> tuple[Array, Moments]:
        grouped = Moments(*(each[self.before] for each in states))
        by_overlap = jax.vmap(self.mixture, (None, 0))(self.draw_chances, grouped)
        return chances, Moments(*(each[self.overlap_found] for each in by_overlap))


def mode_count(conditions: Conditions) -> int:
    """Each yes/no condition doubles the number of modes, and so does each round of its notice."""
    return 2 ** sum(each.queue_length for each in conditions.each if isinstance(each, Chance))


def condition_modes(conditions: Conditions) -> ConditionModes:
    """The modes of a game's yes/no conditions. With none, there is one mode."""
    chosen = [each for each in conditions.each if isinstance(each, Chance)]
    entries = [each for each in chosen for _ in range(each.queue_length)]
    digits = _binary_digits(len(entries))
    values = np.array([possible_values(each) for each in entries]).reshape(-1, 2)
    edges = np.cumsum([0, *(each.queue_length for each in chosen)])

    def grouped_without(places: Array) -> tuple[Array, Array]:
        """The modes by overlap and by the draw at these places, and each mode's overlap."""
        overlaps, draws = _number(np.delete(digits, places, axis=1)), _number(digits[:, places])
        return np.lexsort((draws, overlaps)).reshape(-1, 2 ** len(places)), overlaps

    (before, left), (after, found) = grouped_without(edges[:-1]), grouped_without(edges[1:] - 1)
    queues, draws = values[np.arange(len(entries)), digits], _number(digits[:, edges[:-1]])
    chances = _chances(entries), _chances(chosen)
    return ConditionModes(queues, draws, *chances, before, after, left, found)


def _binary_digits(count: int) -> Array:
    """`[2^count, count]`: the digits of each number, lowest first."""
    return (np.arange(2**count)[:, None] >> np.arange(count)) & 1


def _number(digits: Array) -> Array:
    return digits @ 2 ** np.arange(digits.shape[1])


def _chances(conditions: list[Chance]) -> Array:
    """The chance of each joint value of independent conditions."""
    xp = namespace(conditions)
    yes = xp.asarray([each.chance for each in conditions], dtype=float)
    return xp.where(_binary_digits(len(conditions)) == 1, yes, 1 - yes).prod(axis=1)
