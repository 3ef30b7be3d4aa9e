"""What a rule and a strategy are.

Users hold `Rule` and `Strategy` settings. Building one for a game gives a player: three pure
functions over explicit state and a random key. Every engine drives those same three functions.
Rounds `t` count from zero, history included.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

from inducement.numerics.arrays import Array, Tree, pytree, static
from inducement.spec import kinds
from inducement.spec.settings import Settings

if TYPE_CHECKING:
    from inducement.model.game import Game
    from inducement.model.quadratic.stage import Stage


class Contract(NamedTuple):
    """The announcement `u = offset + slope·y`, with the estimate of the type behind it."""

    offset: Array
    slope: Array
    estimate: Array


class Observation(NamedTuple):
    """What the principal knows at the end of round t."""

    t: Array
    contract: Contract
    signal: Array
    observed: Array
    """Which signals were seen. A real log has gaps; a simulation has none."""
    cost: Array
    """Her realised cost, or NaN where it is not known."""


class View(NamedTuple):
    """What the agent knows when he acts in round t."""

    t: Array
    type: Array
    contract: Contract
    principal_state: Tree


class Principal(ABC):
    """A rule, built for one game. Subclasses are pytrees."""

    is_smooth: ClassVar[bool | None] = None
    """Whether derivatives show how the agent can steer her. None if that is not known."""

    @abstractmethod
    def start(self, key: Array) -> Tree:
        """Her state before the first round."""

    @abstractmethod
    def announce(self, state: Tree, t: Array, key: Array) -> Contract:
        """The contract for round t."""

    @abstractmethod
    def update(self, state: Tree, observation: Observation, key: Array) -> Tree:
        """Her state for the next round."""

    def constant_stage(self) -> Stage | None:
        """The one-round game that she always offers, if her slope never changes."""
        return None

    def exploration(self) -> Array | None:
        """The number of rounds after which she stops learning, if that is fixed."""
        return None


class Agent(ABC):
    """A strategy, built for one game and rule. Subclasses are pytrees."""

    def start(self, key: Array) -> Tree:
        """His state before the first round."""
        return ()

    @abstractmethod
    def act(self, state: Tree, view: View, key: Array) -> Array:
        """His action in this round."""

    def update(self, state: Tree, observation: Observation, key: Array) -> Tree:
        """His state for the next round. He sees all that she does."""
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
    """An agent made of plain functions, with the signatures of `Agent`'s methods."""

    act_function: Callable[[Tree, View, Array], Array] = static()
    start_function: Callable[[Array], Tree] = static(default=lambda key: ())
    update_function: Callable[[Tree, Observation, Array], Tree] = static(
        default=lambda state, observation, key: state
    )

    def start(self, key: Array) -> Tree:
        return self.start_function(key)

    def act(self, state: Tree, view: View, key: Array) -> Array:
        return self.act_function(state, view, key)

    def update(self, state: Tree, observation: Observation, key: Array) -> Tree:
        return self.update_function(state, observation, key)


class Rule(Settings, ABC):
    """How the principal learns: frozen settings that can be built for any game."""

    needs_cost: ClassVar[bool] = False
    """Whether it learns from her realised cost, which a real log may not record."""

    def __init_subclass__(cls, kind: str | None = None) -> None:
        """`class Mine(Rule, kind="mine")` lets scenario files name it."""
        super().__init_subclass__()
        if kind is not None:
            kinds.register(kinds.RULES, kind, cls)

    @abstractmethod
    def build(self, game: Game) -> Principal:
        """The functions that play this rule in a game."""

    def resolved(self, game: Game) -> Self:
        """The rule with every default that depends on the game filled in."""
        return self

    def memory_size(self, game: Game) -> int:
        """About how many numbers her state holds, for refusing a job too large to fit."""
        return 2 * len(game.names.types)


class Strategy(Settings, ABC):
    """How the agent plays: frozen settings that can be built for any game and rule."""

    def __init_subclass__(cls, kind: str | None = None) -> None:
        """`class Mine(Strategy, kind="mine")` lets scenario files name it."""
        super().__init_subclass__()
        if kind is not None:
            kinds.register(kinds.STRATEGIES, kind, cls)

    @abstractmethod
    def build(self, game: Game, principal: Principal) -> Agent:
        """The functions that play this strategy against a rule that is already built."""

    def patience(self) -> Array:
        """The discount that weights his rounds in `agent_gain`."""
        return 1.0
