"""What a rule and a strategy are: frozen settings, which are built into players for a game."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar, Self

from inducement.model.functions import Formulas
from inducement.model.game import Game
from inducement.model.players import Agent, Principal
from inducement.numerics.arrays import Array
from inducement.spec import kinds
from inducement.spec.settings import Settings
from inducement.spec.syntax import Expression


class Rule(Settings, ABC):
    """How the principal learns: frozen settings that can be built for any game."""

    needs_cost: ClassVar[bool] = False
    """Whether it learns from the principal's realised cost, which a real log may not record."""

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

    @property
    def announces(self) -> bool:
        """Whether the principal commits to a contract in each round. If not, there is no regret."""
        return True

    def memory_size(self, game: Game) -> int:
        """About how many numbers its state holds, for refusing a job too large to fit."""
        return 2 * len(game.names.types)


def principal_formulas(game: Game, rule: Rule) -> list[Expression]:
    """Those of the contract, and any of the rule's own."""
    trees = list(game.contract.trees) if isinstance(game.contract, Formulas) else []
    if isinstance(rule, kinds.ReadingSettings | kinds.FormulaSettings):
        trees += game.formulas_of(rule).values()
    return trees


def game_under(game: Game, rules: Iterable[Rule]) -> Game:
    """The game as these rules play it: without a contract, if none of them announces one."""
    if not game.has_contract or any(rule.announces for rule in rules):
        return game
    game.require_alone("a rule that `responds`", "Remove [peers].")
    return game.without_contract()


class Strategy(Settings, ABC):
    """How the agent plays: frozen settings that can be built for any game and rule."""

    is_myopic: ClassVar[bool] = False
    """Whether it is myopic play, from which every gain is measured."""
    plans_ahead: ClassVar[bool] = False
    """Whether it is the best response at the discount `patience()`, which a solver must find."""
    colludes: ClassVar[bool] = False
    """Whether that plan is a group's, for the least total cost."""

    def __init_subclass__(cls, kind: str | None = None) -> None:
        """`class Mine(Strategy, kind="mine")` lets scenario files name it."""
        super().__init_subclass__()
        if kind is not None:
            kinds.register(kinds.STRATEGIES, kind, cls)

    @abstractmethod
    def build(self, game: Game, principal: Principal) -> Agent:
        """The functions that play this strategy against a rule that is already built."""

    def patience(self) -> Array:
        """The discount that weights the agent's rounds in `agent_gain`."""
        return 1.0
