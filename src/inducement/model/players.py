"""The two players as every solver drives them: three pure functions over explicit state.

Each function takes a random key. Rounds `t` count from zero, history included.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import numpy as np

from inducement.model.names import Variables
from inducement.model.quadratic.stage import Stage
from inducement.numerics.arrays import Array, Tree, pytree, static, with_one
from inducement.numerics.small import apply


class Contract(NamedTuple):
    """The announcement `u = offset + slope·y`, with the estimate of the type behind it.

    Where the scenario's contract is not affine, its formula at this estimate is paid as well.
    """

    offset: Array
    slope: Array
    estimate: Array


class Offers(NamedTuple):
    """The contracts `u = offset·(1, z) + slope·y`, one for each estimate z."""

    offset: Array
    slope: Array

    def at(self, estimate: Array) -> Contract:
        """The contract for one estimate."""
        return Contract(apply(self.offset, with_one(estimate)), self.slope, estimate)


class Observation(NamedTuple):
    """What the principal knows at the end of round t."""

    t: Array
    contract: Contract
    signal: Array
    observed: Array
    """Which signals were seen. A real log has gaps; a simulation has none."""
    cost: Array
    """The principal's realised cost, or NaN where it is not known."""
    action: Array = None
    """The principal's action."""
    conditions: Array = None
    stocks: Array = None
    """As the round began. Those that the principal cannot compute are NaN."""
    peers: Variables | None = None
    """In a group, the other agents' mean signals, principal's actions, stocks and estimates."""


class View(NamedTuple):
    """What the agent knows on acting in round t."""

    t: Array
    type: Array
    contract: Contract
    principal_state: Tree
    conditions: Array = None
    """This round's values."""
    stocks: Array = None
    upcoming: Array = None
    """For each random condition in turn, its value now and in each round of notice."""
    peers: "View | None" = None
    """In a group, the other agents' mean type, contract, rule's state and stocks."""


class Decision(NamedTuple):
    """What an agent who may leave in any round does in one."""

    action: Array
    """If the agent stays."""
    leaves: Array | None = None
    """If None, the agent leaves when this round alone, with that action, is worse than outside."""


class Principal(ABC):
    """A rule, built for one game. Subclasses are pytrees."""

    is_smooth: ClassVar[bool | None] = None
    """Whether derivatives show how the agent can steer the rule. None if that is not known."""
    has_plain_memory: ClassVar[bool] = False
    """Whether the state is all real numbers, which move with no draw of the rule's own."""

    @abstractmethod
    def start(self, key: Array) -> Tree:
        """The rule's state before the first round."""

    @abstractmethod
    def announce(self, state: Tree, t: Array, key: Array) -> Contract:
        """The contract for round t."""

    @abstractmethod
    def update(self, state: Tree, observation: Observation, key: Array) -> Tree:
        """The rule's state for the next round."""

    @property
    def is_scalar_arithmetic(self) -> bool:
        """Whether a round takes only a few operations on single numbers, and no library call."""
        return False

    @property
    def is_linear(self) -> bool:
        """Whether the exact solver may take the rule's matrices from its derivatives.

        Once the round, the yes/no conditions and the cycles are fixed, the offset, the estimate and
        the next state must be affine in all else, the slope constant, and the keys unused.
        """
        return False

    def switches(self, state: Tree, observation: Observation) -> Array:
        """A vector with a zero wherever the next state jumps or bends as the signals vary."""
        return np.zeros(0)

    def first_ledger(self) -> Tree:
        """What the rule must keep beside its state when records can have gaps."""
        return ()

    def update_on_record(
        self, state: Tree, ledger: Tree, observation: Observation, key: Array
    ) -> tuple[Tree, Tree]:
        """The next state and ledger, after a round that may have gaps."""
        return self.update(state, observation, key), ledger

    def constant_stage(self) -> Stage | None:
        """The one-round game that the rule always offers, if its slope never changes."""
        return None

    def exploration(self) -> Array | None:
        """The number of rounds after which the rule stops learning, if that is fixed."""
        return None

    def equilibria_found(self) -> Array | None:
        """For a rule that plays an equilibrium, how many its search found."""
        return None


class Agent(ABC):
    """A strategy, built for one game and rule. Subclasses are pytrees."""

    def start(self, key: Array) -> Tree:
        """The agent's state before the first round."""
        return ()

    @property
    def is_scalar_arithmetic(self) -> bool:
        """Whether a round takes only a few operations on single numbers, and no library call."""
        return False

    @abstractmethod
    def act(self, state: Tree, view: View, key: Array) -> Array:
        """The action in this round."""

    def decide(self, state: Tree, view: View, key: Array) -> Decision:
        """Takes the place of `act` in a game that the agent may leave in any round."""
        return Decision(self.act(state, view, key))

    def update(self, state: Tree, observation: Observation, key: Array) -> Tree:
        """The agent's state for the next round. The agent sees all that the rule does."""
        return state


@pytree
class RuleFunctions(Principal):
    """A principal made of three plain functions, with the signatures of `Principal`'s methods."""

    start_function: Callable[[Array], Tree] = static()
    announce_function: Callable[[Tree, Array, Array], Contract] = static()
    update_function: Callable[[Tree, Observation, Array], Tree] = static()

    def start(self, key: Array) -> Tree:
        return self.start_function(key)

    def announce(self, state: Tree, t: Array, key: Array) -> Contract:
        return self.announce_function(state, t, key)

    def update(self, state: Tree, observation: Observation, key: Array) -> Tree:
        return self.update_function(state, observation, key)


@pytree
class StrategyFunctions(Agent):
    """An agent made of plain functions, with the signatures of `Agent`'s methods.

    Where the agent may leave in any round, `leave_function(state, view, key)` says whether to.
    Without it, the agent leaves when that round alone is worse than outside.
    """

    act_function: Callable[[Tree, View, Array], Array] = static()
    start_function: Callable[[Array], Tree] = static(default=lambda key: ())
    update_function: Callable[[Tree, Observation, Array], Tree] = static(
        default=lambda state, observation, key: state
    )
    leave_function: Callable[[Tree, View, Array], Array] | None = static(default=None)

    def start(self, key: Array) -> Tree:
        return self.start_function(key)

    def act(self, state: Tree, view: View, key: Array) -> Array:
        return self.act_function(state, view, key)

    def decide(self, state: Tree, view: View, key: Array) -> Decision:
        if self.leave_function is None:
            return Decision(self.act(state, view, key))
        leaves = self.leave_function(state, view, jax.random.fold_in(key, 1))
        return Decision(self.act(state, view, key), leaves)

    def update(self, state: Tree, observation: Observation, key: Array) -> Tree:
        return self.update_function(state, observation, key)
