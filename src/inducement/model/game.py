"""The linear-quadratic-Gaussian game, as arrays."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from inducement.model.quadratic.contracts import ContractFamily, contract_family
from inducement.model.quadratic.learning import Filter, reading_matrix, run_filter
from inducement.model.players import Contract
from inducement.model.players import Observation
from inducement.numerics.arrays import Array, beside, pytree, static, with_one
from inducement.numerics.least_norm import solve_least_norm
from inducement.numerics.programs import Clock
from inducement.numerics.small import TINY, apply, without_rounding
from inducement.numerics.steps import Moments
from inducement.spec.checking import require_known
from inducement.spec.formulas import Scope

_LEAST_CAPACITY = 4096


class Layout(NamedTuple):
    """Where each kind of variable lies in x = (1, θ, u, v, y)."""

    types: slice
    principal_actions: slice
    agent_actions: slice
    signals: slice


class Names(NamedTuple):
    """The user's names, in the order of the game's arrays."""

    types: tuple[str, ...]
    principal_actions: tuple[str, ...]
    agent_actions: tuple[str, ...]
    signals: tuple[str, ...]
    outcomes: tuple[str, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        """The entries of x after its leading 1."""
        return self.types + self.principal_actions + self.agent_actions + self.signals

    @property
    def layout(self) -> Layout:
        edges = accumulate(map(len, self[:4]), initial=1)
        return Layout(*(slice(*pair) for pair in pairwise(edges)))


@pytree
class Ranges:
    """Where the model makes sense: `lower ≤ rows·x ≤ upper`, with a name for each row."""

    rows: Array
    lower: Array
    upper: Array
    names: tuple[str, ...] = static()


@pytree
class Game:
    """A repeated game between a principal and an agent of private type θ.

    With her action u, his action v and the signal y, let x = (1, θ, u, v, y). Then
    `y = signal·(1, θ, v) + noise`, and each cost is `xᵀ·costs[i]·x`. Rounds t count from zero,
    history included. The type's gap d from `mean_type(t)` follows `d' = persistence·d + drift`.

    Make one with `inducement.load`, `from_formulas` or `from_matrices`, which check it.
    """

    names: Names = static()
    clock: Clock
    prior: Moments
    """What the principal believes of the first round's type."""
    population: Moments
    """What that type is really drawn from."""
    persistence: Array
    drift_covariance: Array
    trend: Array
    has_trend: bool = static()
    """False lets a loop compute once whatever would vary by round only through the trend."""
    signal: Array
    noise_covariance: Array
    costs: Array
    """Symmetric forms: the principal's cost, the agent's, then each outcome."""
    slope_kind: str = static()
    """One of ideal, tuned, given (`stated_slope`) or stated (`stated_offset` too)."""
    stated_slope: Array | None
    stated_offset: Array | None
    principal_discount: Array
    outside_cost: Array | None
    plausible: Ranges | None

    @property
    def horizon(self) -> int:
        """The number of scored rounds."""
        return self.clock.rounds - self.clock.history

    @property
    def layout(self) -> Layout:
        return self.names.positions

    @property
    def is_tiny(self) -> bool:
        return max(self.costs.shape) <= TINY

    @property
    def is_quick(self) -> bool:
        """Whether a pass takes far less time than compiling it, so that sharing programs pays."""
        return self.is_tiny and self.clock.capacity <= _LEAST_CAPACITY

    @property
    def signal_by_action(self) -> Array:
        """∂y/∂v."""
        return self.signal[:, self.positions.types.stop :]

    @cached_property
    def family(self) -> ContractFamily:
        """The contract for each estimate. Raises `NoSolutionError` if there is no best one."""
        return contract_family(self)

    @cached_property
    def filter(self) -> Filter:
        """The Kalman filter that takes the agent to be myopic."""
        return run_filter(self)

    @cached_property
    def reading_matrix(self) -> Array:
        """From one round's surprise in the signals to the surprise in its reading of the type."""
        return reading_matrix(self)

    def mean_type(self, t: Array) -> Array:
        """The prior mean of the type in round t."""
        return self.prior.mean + self.trend * t if self.has_trend else self.prior.mean

    def contract_for(self, estimate: Array) -> Contract:
        """The contract that the principal announces when she publishes this estimate."""
        return self.family.at(estimate)

    def reading(self, observation: Observation) -> Array:
        """The estimate of the type from this one round, if the agent is myopic."""
        mean = self.mean_type(observation.t)
        facing = beside(with_one(mean), observation.contract.offset)
        surprise = observation.signal - apply(self.family.measurement, facing)
        return mean + apply(self.reading_matrix, surprise)

    def with_horizon(self, horizon: int) -> "Game":
        """The same game with another number of scored rounds."""
        return dataclasses.replace(self, clock=clock_for(self.names, horizon, self.clock.history))

    def given_type(self, values: Mapping[str, float]) -> "Game":
        """The game against agents whose first type has these values. Her prior is unchanged."""
        require_known("type", values, self.names.types, "a type")
        chosen = np.eye(len(self.names.types))[[self.names.types.index(name) for name in values]]
        wanted = np.array([Scope().number(value) for value in values.values()])
        mean, covariance = self.population
        regression = solve_least_norm(chosen @ covariance @ chosen.T, chosen @ covariance).value.T
        # A chosen type takes its value even where the prior gave it no variance.
        regression = np.where(chosen.sum(axis=0)[:, None] > 0, chosen.T, regression)
        rest = np.eye(len(mean)) - regression @ chosen
        remaining = without_rounding(rest @ covariance @ rest.T, abs(covariance))
        population = Moments(rest @ mean + regression @ wanted, remaining)
        return dataclasses.replace(self, population=population)


def clock_for(names: Names, horizon: int, history: int) -> Clock:
    """A clock with room to spare, so that a new horizon seldom needs a new program."""
    rounds = horizon + history
    least = _LEAST_CAPACITY if len(names.variables) < TINY else 64
    step = max(least, 2 ** (rounds.bit_length() - 3))
    return Clock(rounds, history, -(-rounds // step) * step)
