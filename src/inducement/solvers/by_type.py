"""A pairing's figures for each first type. Agents choose by these whether to join, and what."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

import numpy as np

from inducement.numerics.arrays import Array


class Measure(NamedTuple):
    """One figure of a pairing, for an agent who takes part from the start.

    | Kind | Meaning | Place |
    |---|---|---|
    | cost | A mean per round, as in `Costs` | In `Names.costs` |
    | burden | The agent's `V_1` over the sum of the weights | In `Job.discounts` |
    | worked | The expected share of scored rounds that are worked | |
    | remains | The chance of working the last round | |

    The last two are asked for only where the agent may leave in any round.
    """

    kind: Literal["cost", "burden", "worked", "remains"]
    place: int = 0


def every_measure(costs: int, discounts: int) -> list[Measure]:
    """Each cost and each burden."""
    burdens = [Measure("burden", i) for i in range(discounts)]
    return [*(Measure("cost", i) for i in range(costs)), *burdens]


class ByType(ABC):
    """Figures as functions of the standard normal draws z behind the first type.

    A function that is fitted or interpolated comes with simulated runs, which correct it. Over any
    set of types, a figure's integral is that of `at`, plus the mean of `miss·[run is in the set]`.
    """

    @abstractmethod
    def at(self, measure: Measure, draws: Array) -> Array:
        """`[points]`, from `draws[types, points]`. An infinite burden is `inf`.

        Its mean over all types should agree with the figure in the pairing's `Evaluation`.
        """

    @property
    def is_quadratic(self) -> bool:
        """Whether every figure is exactly quadratic in the draws."""
        return False

    def form(self, measure: Measure) -> Array:
        """A quadratic figure's symmetric form in (1, z), if it is at hand; else None."""
        return None

    @property
    def run_draws(self) -> Array | None:
        """`[types, runs]`. None if `at` is exact."""
        return None

    def misses(self, measure: Measure) -> Array | None:
        """`[runs]`: an unbiased estimate of the truth less `at`, at each run's type."""
        return None

    def uncertainty(self, measure: Measure) -> float:
        """Of `at` for a typical type: a grid's error, or else a standard error."""
        return 0.0


class TooRisky(ByType):
    """An offer whose burden is infinite. Nobody takes it, so no other figure counts."""

    def at(self, measure: Measure, draws: Array) -> Array:
        return np.full(draws.shape[1], np.inf if measure.kind == "burden" else 0.0)

    @property
    def is_quadratic(self) -> bool:
        return True
