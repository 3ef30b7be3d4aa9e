"""From a game, a rule and a strategy to costs, as one pure function."""

from typing import cast

from inducement.cases.no_end import timing_of
from inducement.model.game import Game
from inducement.model.protocol import Rule, Strategy
from inducement.model.quadratic.linear import AffineAgent
from inducement.solvers.costs import Costs
from inducement.solvers.endless.costs import endless_costs
from inducement.solvers.exact.pairings import exact_costs
from inducement.solvers.exact.solver import ExactSolver
from inducement.solvers.interface import Match
from inducement.spec.errors import NoSolutionError


def expected_costs(game: Game, rule: Rule, strategy: Strategy) -> Costs:
    """The exact costs of a linear rule against a strategy.

    The game must be quadratic once any yes/no conditions and cycles are fixed. Inside
    `with inducement.float64():`, JAX can differentiate and batch this function. There, a result
    that does not exist is NaN instead of an error. With no last round, a figure that never settles
    is NaN, and so is the regret unless the principal discounts.

    Args:
        game: The game.
        rule: A linear rule.
        strategy: A built-in strategy.

    Returns:
        Both players' costs per round, the regret, the agent's gain and each outcome.

    Example:
        >>> game = inducement.load("prototype").game
        >>> rule, strategy = inducement.rules.Bayes(), inducement.strategies.Myopic()
        >>> round(float(inducement.expected_costs(game, rule, strategy).principal_cost), 4)
        1.2663
    """
    if not game.is_endless:
        return _finite_costs(game, rule, strategy)
    rule = rule.resolved(game)
    return endless_costs(
        game, lambda x: _finite_costs(x, rule, strategy), timing_of(rule, strategy)
    )


def _finite_costs(game: Game, rule: Rule, strategy: Strategy) -> Costs:
    principal = rule.build(game)
    _require_exact(game, Match(principal))  # Before the strategy, whose build may start a search.
    agent = strategy.build(game, principal)
    _require_exact(game, Match(principal, agent))
    return exact_costs(game, principal, cast(AffineAgent, agent), strategy.patience())


def _require_exact(game: Game, match: Match) -> None:
    if obstacle := ExactSolver().obstacle(game, match):
        raise NoSolutionError(
            f"exact costs need a quadratic game and a linear rule and strategy, but {obstacle}. "
            "Use `audit` for any other."
        )
