"""What a game has besides its functions. The general game and its quadratic form share this."""

import dataclasses
import math
from typing import Self

from inducement.model.names import Names, Positions
from inducement.model.type_process import TypeProcess
from inducement.numerics.arrays import Array, pytree, static
from inducement.numerics.programs import Clock
from inducement.numerics.small import TINY
from inducement.numerics.steps import Moments
from inducement.spec.errors import InputError

LEAST_CAPACITY = 4096
"""Rounds that a small game's programs have room for."""
SHOWN_ROUNDS = 100
"""With no last round: the scored rounds on the clock, which curves, paths and episodes cover."""


@pytree
class GameBasics:
    """Rounds t count from zero, history included."""

    names: Names = static()
    clock: Clock
    types: TypeProcess
    noise_covariance: Array
    slope_kind: str = static()
    """One of ideal, tuned, given (a slope is stated), stated (the whole contract is) or none."""
    principal_discount: Array
    outside_cost: Array | None
    """The agent's cost in a round of not taking part."""
    risk_aversion: Array | None
    """None for an agent who is neutral to risk."""
    leaves_any_round: bool = static()
    """Whether the agent may leave in each scored round, and not only stay out at the start."""
    is_endless: bool = static()
    """Whether there is no last round. The clock then counts the rounds that stand in for all."""

    @property
    def horizon(self) -> int:
        """The number of scored rounds."""
        return self.clock.rounds - self.clock.history

    @property
    def stated_horizon(self) -> int | str:
        """The horizon as results record it: a number, or "inf", since JSON has no infinity."""
        return "inf" if self.is_endless else self.horizon

    @property
    def has_contract(self) -> bool:
        """False if the principal announces none. There is then no known-type cost either."""
        return self.slope_kind != "none"

    @property
    def positions(self) -> Positions:
        return self.names.positions

    @property
    def prior(self) -> Moments:
        """The `mean` and `covariance` that the principal gives the first round's type."""
        return self.types.prior

    @property
    def trend(self) -> Array:
        """How much each type's mean, or a lognormal one's logarithm, rises in a round."""
        return self.types.trend

    def require_types(self, job: str = "this rule", remedy: str = "use a `fixed` rule") -> None:
        """Refuse a job that learns the type, in a game that has none."""
        if not self.names.types:
            raise InputError(
                f"{job} learns the agent's type, but this game has none, so there is nothing to "
                f"learn. Add one under [types], or {remedy}."
            )

    def mean_type(self, t: Array) -> Array:
        """The prior mean of the type in round t."""
        return self.types.mean_path.at(t)

    def far_past(self, rounds: int) -> Self:
        """With no last round: a game so long that its ending hardly sways these first rounds."""
        return self.with_horizon(max(2 * rounds, LEAST_CAPACITY - self.clock.history))

    def with_horizon(self, horizon: int) -> Self:
        """The same game with another number of scored rounds."""
        return dataclasses.replace(self, clock=clock_for(self.names, horizon, self.clock.history))


def clock_for(names: Names, horizon: float, history: int) -> Clock:
    """A clock with room to spare, so that a new horizon seldom needs a new program."""
    rounds = (SHOWN_ROUNDS if horizon == math.inf else int(horizon)) + history
    least = LEAST_CAPACITY if len(names.variables) < TINY else 64
    step = max(least, 2 ** (rounds.bit_length() - 3))
    return Clock(rounds, history, -(-rounds // step) * step)
