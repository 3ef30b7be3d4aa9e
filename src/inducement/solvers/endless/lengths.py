"""Which finite games stand in for one with no end, and when enough of them have been played."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from inducement.model.basics import LEAST_CAPACITY, clock_for
from inducement.model.conditions import Cycle
from inducement.model.game import Game
from inducement.numerics.arrays import Array, is_traced, namespace
from inducement.solvers.endless.extrapolation import Limit, limit_of
from inducement.solvers.interface import NO_TIMING, Timing
from inducement.spec import limits
from inducement.spec.errors import NoSolutionError


class LengthBudget(NamedTuple):
    """The lengths that a solver can afford. The `fewest` are played even if they pass `longest`."""

    first: int
    fewest: int
    longest: int
    tolerance: float = 0.0

    def lengths(self, game: Game, timing: Timing) -> list[int]:
        """Whole numbers of every period, so that each game ends at the same point of a cycle."""
        cycles = [len(each.values) for each in game.conditions.each if isinstance(each, Cycle)]
        period = math.lcm(timing.period, *cycles)
        first = period * 2 ** math.ceil(
            math.log2(max(self.first, 2 * timing.start, period) / period)
        )
        count = max(self.fewest, (self.longest // first).bit_length())
        if first * 2 ** (self.fewest - 1) > limits.ROUNDS:
            raise NoSolutionError(
                f"play takes {first:,} rounds to start or to repeat, which is too long to find its "
                "long run. Give `horizon` a number."
            )
        return [first * 2**power for power in range(count)]


def exact_effort(game: Game) -> LengthBudget:
    """A round of a small quadratic game takes under a microsecond."""
    is_tiny = not game.why_not_quadratic and game.quadratic.is_tiny
    return LengthBudget(32, 5, 2**18 if is_tiny else 2**15)


_TRACED = LengthBudget(128, 6, LEAST_CAPACITY)
"""Traced code cannot stop early, and each length adds to its program."""


def finite_games(game: Game, lengths: list[int]) -> Iterator[Game]:
    """The game at each length. They have two capacities at most, so they share their programs."""
    history = game.clock.history
    short = max((n for n in lengths if n + history <= LEAST_CAPACITY), default=0)
    for length in lengths:
        clock = clock_for(game.names, short if length <= short else lengths[-1], history)
        yield dataclasses.replace(game, clock=dataclasses.replace(clock, rounds=length + history))


class Convergence:
    """Some figures at each length so far, and their limit once there are enough."""

    def __init__(self, effort: LengthBudget, discounts: Array) -> None:
        self.effort, self.discounts = effort, discounts
        self.lengths: list[int] = []
        self.values = self.errors = np.zeros((0, len(discounts)))
        self.limit: Limit | None = None

    def add(self, length: int, values: Array, errors: Array = 0.0) -> None:
        self.lengths.append(length)
        self.values = np.vstack([self.values, values])
        self.errors = np.vstack([self.errors, np.broadcast_to(errors, len(values))])
        if len(self.lengths) >= self.effort.fewest:
            tolerance = self.effort.tolerance
            limit = limit_of(self.lengths, self.values, self.discounts, self.errors, tolerance)
            self.limit = limit.or_earlier(self.limit) if self.limit and not tolerance else limit

    def is_final(self, wanted: Array = True) -> bool:
        return self.limit is not None and bool((self.limit.is_final | ~np.asarray(wanted)).all())


def exact_limit(
    game: Game, figures_in: Callable[[Game], Array], discounts: Array, timing: Timing = NO_TIMING
) -> Array:
    """The limit of exact figures per round, or NaN where there is none. JAX can trace this."""
    effort = exact_effort(game)
    lengths, progress = effort.lengths(game, timing), Convergence(effort, discounts)
    for finite in () if is_traced(game, discounts) else finite_games(game, lengths):
        if is_traced(values := figures_in(finite)):
            break
        progress.add(finite.horizon, values)
        if progress.is_final() or finite.horizon == lengths[-1]:
            assert progress.limit is not None
            return progress.limit.of(progress.values)
    lengths = _TRACED.lengths(game, timing)
    each = [figures_in(finite) for finite in finite_games(game, lengths)]
    values = namespace(each).stack(each)
    return limit_of(lengths, values, discounts).of(values)
