"""Conditions: public variables that nobody controls, such as called days, seasons and weather.

A random condition's state is a queue: its value in this round, then in each round of notice.
"""

from abc import ABC, abstractmethod

import numpy as np

from inducement.numerics.arrays import Array, beside, namespace, pytree, static
from inducement.numerics.small import safe_sqrt


@pytree
class Condition(ABC):
    notice: int = static()
    """How many rounds ahead the agent sees it."""

    @property
    def queue_length(self) -> int:
        return 1 + self.notice

    @abstractmethod
    def drawn(self, last: Array | None, shock: Array) -> Array:
        """The value that follows `last`, or a first value, given a standard normal shock."""

    def value(self, queue: Array, t: Array) -> Array:
        """The value in round t."""
        return queue[0]

    def first_queue(self, shocks: Array) -> Array:
        """The queue in the first round, from a shock for each of its entries."""
        queue: list[Array] = []
        for shock in shocks:
            queue.append(self.drawn(queue[-1] if queue else None, shock))
        return namespace(queue).stack(queue)

    def moved(self, queue: Array, shock: Array) -> Array:
        """The next round's queue."""
        return beside(queue[1:], self.drawn(queue[-1], shock)[None])


@pytree
class Chance(Condition):
    """1 or 0, drawn afresh each round."""

    chance: Array
    threshold: Array
    """The normal quantile of the chance."""

    def drawn(self, last: Array | None, shock: Array) -> Array:
        return namespace(shock, self.threshold).where(shock < self.threshold, 1.0, 0.0)


@pytree
class Stationary(Condition):
    """Gaussian, with `x' − mean = persistence·(x − mean) + shock` and the same sd in each round."""

    mean: Array
    sd: Array
    persistence: Array

    def drawn(self, last: Array | None, shock: Array) -> Array:
        if last is None:
            return self.mean + self.sd * shock
        fresh = self.sd * safe_sqrt(1 - self.persistence**2) * shock
        return self.mean + self.persistence * (last - self.mean) + fresh


@pytree
class Cycle(Condition):
    """Repeats its values from the first round of history. It has no queue."""

    values: Array

    @property
    def queue_length(self) -> int:
        return 0

    def drawn(self, last: Array | None, shock: Array) -> Array:
        raise TypeError("a cycle is not random")

    def value(self, queue: Array, t: Array) -> Array:
        return namespace(self.values, t).asarray(self.values)[t % len(self.values)]


@pytree
class Conditions:
    """All of a game's conditions. Their queues lie end to end in one vector."""

    each: tuple[Condition, ...] = ()

    @property
    def queue_length(self) -> int:
        return sum(condition.queue_length for condition in self.each)

    @property
    def shocks_per_round(self) -> int:
        return sum(condition.queue_length > 0 for condition in self.each)

    def apart(self, queues: Array) -> list[tuple[Condition, Array]]:
        """Each condition, with its own part of the vector."""
        edges = np.cumsum([0, *(condition.queue_length for condition in self.each)])
        return [(each, queues[edges[i] : edges[i + 1]]) for i, each in enumerate(self.each)]

    def values(self, queues: Array, t: Array) -> Array:
        """Each condition's value in round t."""
        values = [condition.value(queue, t) for condition, queue in self.apart(queues)]
        return namespace(values).stack(values) if values else np.zeros(0)

    def first_queues(self, shocks: Array) -> Array:
        """The queues in the first round, from `queue_length` standard normal shocks."""
        random = [(each, own) for each, own in self.apart(shocks) if len(own)]
        return beside(np.zeros(0), *(each.first_queue(own) for each, own in random))

    def moved(self, queues: Array, shocks: Array) -> Array:
        """The next round's queues, from `shocks_per_round` standard normal shocks."""
        random = [(each, queue) for each, queue in self.apart(queues) if len(queue)]
        moved = (each.moved(queue, shocks[i]) for i, (each, queue) in enumerate(random))
        return beside(np.zeros(0), *moved)
