"""Rules that ignore the signal, and choose among a grid of estimates by what each has cost.

Both measure costs against the spread that they have seen, so no unit or constant affects them. A
round whose cost is unknown teaches them nothing.
"""

import math
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.game import Game
from inducement.model.names import PRINCIPAL
from inducement.model.players import Observation
from inducement.model.protocol import Rule
from inducement.numerics.arrays import Array, Tree, pytree, with_one
from inducement.numerics.programs import entry_at
from inducement.numerics.small import quadratic
from inducement.rules.arms import DEFAULT_ARMS, arms_for
from inducement.rules.estimating import EstimatingRule, Publisher, publisher_for
from inducement.spec.kinds import BanditSettings, Exp3Settings

_MOST_UNROLLED = 32


@pytree
class _BanditRule(EstimatingRule):
    """The state's `arm` is the one that is announced next."""

    is_smooth: ClassVar[bool] = False

    arms: Array
    exploration_scale: Array
    known_cost: Array | None
    """The principal's known-type cost as a form in (1, θ), if the game is quadratic."""

    def published(self, state: Tree, t: Array) -> Array:
        return entry_at(self.arms, state.arm)

    def loss(self, observation: Observation) -> tuple[Array, Array]:
        """The cost, less that of a type on the mean path, which removes a trend; if it is known."""
        loss, usual = observation.cost, with_one(self.publisher.mean_path.at(observation.t))
        if self.known_cost is not None:
            loss = loss - quadratic(self.known_cost, usual)
        known = ~jnp.isnan(observation.cost)
        return jnp.where(known, loss, 0.0), known


class _UCBState(NamedTuple):
    arm: Array
    widths: Array
    """1/√n for an arm tried n times, so that a round takes only one root. Zero if untried."""
    means: Array
    rounds: Array
    """Those with a known cost."""
    squares: Array
    """The sum of squared gaps between each loss and its own arm's mean."""


@pytree
class _UCBRule(_BanditRule):
    def start(self, key: Array) -> _UCBState:
        each = np.zeros(len(self.arms))
        return _UCBState(np.int32(0), each, each, np.float64(0), np.float64(0))

    def update(self, state: _UCBState, observation: Observation, key: Array) -> _UCBState:
        loss, known = self.loss(observation)
        count, rounds = len(self.arms), state.rounds + known
        width, mean = entry_at((state.widths, state.means), state.arm)
        share = jnp.where(width > 0, width**2 / (1 + width**2), 1.0)
        squares = state.squares + known * (1 - share) * (loss - mean) ** 2
        pulled = np.arange(count, dtype=np.int32) == jnp.where(known, state.arm, -1)
        widths = jnp.where(pulled, jnp.sqrt(share), state.widths)
        means = jnp.where(pulled, mean + share * (loss - mean), state.means)
        variance = squares / jnp.maximum(rounds - count, 1)
        bonus = self.exploration_scale * jnp.sqrt(2 * variance * jnp.log(observation.t + 1.0))
        arm = jnp.where(rounds < count, rounds, _lowest(means - bonus * widths)).astype(np.int32)
        return _UCBState(arm, widths, means, rounds, squares)


def _lowest(values: Array) -> Array:
    """`argmin`. Across many runs, comparing a few values one by one is several times faster."""
    if len(values) > _MOST_UNROLLED:
        return jnp.argmin(values)
    least, *others = jnp.unstack(values)
    index: Array = np.int32(0)
    for i, value in enumerate(others, 1):
        index, least = jnp.where(value < least, i, index), jnp.where(value < least, value, least)
    return index


class _Bandit(BanditSettings, Rule):
    needs_cost: ClassVar[bool] = True

    def memory_size(self, game: Game) -> int:
        listed = math.prod(map(len, self.grid.values())) if self.grid else None
        return 2 * (listed or self.arms or DEFAULT_ARMS)

    def _parts(self, game: Game) -> tuple[Publisher, Array, Array, Array | None]:
        publisher = publisher_for(game)
        known = game.quadratic.family.known_costs[PRINCIPAL] if publisher.stage else None
        return publisher, arms_for(game, self), self.exploration, known


class UCB(_Bandit, kind="ucb"):
    """Tries each arm once, then the one whose mean cost has the lowest confidence bound.

    After t rounds, the bound of an arm tried n times is `exploration·sd·√(2·ln t / n)` below its
    mean, where sd is the pooled standard deviation of costs within arms.

    Args:
        arms: How many estimates to choose among. The default is 16, spread over the prior.
        grid: In place of `arms`, values for some types. Every combination is an arm.
        exploration: Scales the width of the bounds.

    Example:
        >>> rule = inducement.rules.UCB(arms=8)
        >>> inducement.check_rule(rule, "prototype")
    """

    def build(self, game: Game) -> EstimatingRule:
        return _UCBRule(*self._parts(game))


class _Exp3State(NamedTuple):
    arm: Array
    chance: Array
    """With which that arm was drawn."""
    totals: Array
    """An unbiased estimate of what each arm would have cost so far, up to a shared constant."""
    rounds: Array
    baseline: Array
    """The mean loss, with later rounds weighted more."""
    squares: Array


@pytree
class _Exp3Rule(_BanditRule):
    rate: Array

    def start(self, key: Array) -> _Exp3State:
        count, zero = len(self.arms), np.float64(0)
        arm, chance = _draw(jnp.full(count, 1 / count), key)
        return _Exp3State(arm, chance, np.zeros(count), zero, zero, zero)

    def update(self, state: _Exp3State, observation: Observation, key: Array) -> _Exp3State:
        loss, known = self.loss(observation)
        count, rounds = len(self.arms), state.rounds + known
        gap = known * (loss - state.baseline)
        baseline = state.baseline + 2 * gap / (rounds + 1)
        gap *= state.rounds > 0  # The first loss only sets the baseline.
        pulled = np.arange(count, dtype=np.int32) == state.arm
        totals = jnp.where(pulled, state.totals + gap / state.chance, state.totals)
        squares = state.squares + gap**2 / state.chance
        step = self.rate * jnp.sqrt(2 * np.log(count) / jnp.where(squares > 0, squares, 1.0))
        weights = jnp.exp(step * (totals.min() - totals))
        uniform = jnp.minimum(self.exploration_scale * jnp.sqrt(count / (rounds + 1)), 1)
        arm, chance = _draw((1 - uniform) / weights.sum() * weights + uniform / count, key)
        return _Exp3State(arm, chance, totals, rounds, baseline, squares)


def _draw(chances: Array, key: Array) -> tuple[Array, Array]:
    """An arm, and its chance."""
    arm = (jnp.cumsum(chances)[:-1] <= jax.random.uniform(key)).sum(dtype=np.int32)
    return arm, entry_at(chances, arm)


class Exp3(Exp3Settings, _Bandit, kind="exp3"):
    """Multiplicative weights: draws an arm with a chance that falls exponentially with its cost.

    With K arms, a share `exploration·√(K/t)` of round t's draw is uniform. The step size is
    `rate·√(2·ln K / V)`, where V sums the squared losses, each divided by its arm's chance.

    Args:
        arms: How many estimates to choose among. The default is 16, spread over the prior.
        grid: In place of `arms`, values for some types. Every combination is an arm.
        exploration: Scales the uniform share of each draw.
        rate: Scales the step size.

    Example:
        >>> rule = inducement.rules.Exp3(arms=8)
        >>> inducement.check_rule(rule, "prototype")
    """

    def build(self, game: Game) -> EstimatingRule:
        return _Exp3Rule(*self._parts(game), self.rate)
