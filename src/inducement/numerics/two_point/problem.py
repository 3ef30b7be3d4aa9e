"""A two-point boundary problem over rounds.

Given a control k_t for each round, `p_{t+1} = moved(p_t, k_t)` from a known first state, and
`(V_t, residual_t) = balance(p_t, k_t, V_{t+1})` from a known last value. A solution makes every
residual zero.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from inducement.numerics.arrays import Array, Tree
from inducement.numerics.programs import Clock


class Balance(NamedTuple):
    """One round's equations. States, controls, values and residuals are vectors."""

    value: Array
    residual: Array
    damper: Array
    """`[controls, controls]`: a multiple of this, added to the Jacobian, slows a step safely."""
    ruler: Array
    """`|ruler·change|` is the size of a change in the control, with 1 a large one."""
    holds: Array
    """Whether a zero of the residual is a solution that is wanted."""
    output: Tree


class TwoPointProblem(ABC):
    """Subclasses are pytrees."""

    @property
    @abstractmethod
    def clock(self) -> Clock:
        """The rounds."""

    @property
    @abstractmethod
    def first_state(self) -> Array:
        """p in the first round."""

    @property
    @abstractmethod
    def last_value(self) -> Array:
        """V after the last round."""

    @property
    @abstractmethod
    def is_tiny(self) -> bool:
        """Whether a round can be compiled as one kernel."""

    @abstractmethod
    def moved(self, state: Array, control: Array) -> tuple[Array, Array]:
        """The next state, and the `Balance.ruler`."""

    @abstractmethod
    def balance(
        self, t: Array, state: Array, control: Array, value_after: Callable[[Array], Array]
    ) -> Balance:
        """Round t. `value_after` gives the next value from the next state."""
