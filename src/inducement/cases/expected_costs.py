"""From a game, a rule and a strategy to costs, as one pure function."""

from inducement.model.game import Game
from inducement.model.protocol import Rule, Strategy
from inducement.model.quadratic.linear import LinearAgent, LinearRule
from inducement.solvers.costs import Costs
from inducement.solvers.exact.pairings import exact_costs
from inducement.spec.errors import NoSolutionError


def expected_costs(game: Game, rule: Rule, strategy: Strategy) -> Costs:
    """The exact costs of a linear rule against a strategy, in a quadratic game.

    Inside `with inducement.float64():`, JAX can differentiate and batch this function. There, a
    result that does not exist is NaN instead of an error.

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
    quadratic = game.require_quadratic("expected_costs", "Use `audit` for any other.")
    principal = rule.build(game)
    if isinstance(principal, LinearRule):
        agent = strategy.build(game, principal)
        if isinstance(agent, LinearAgent):
            return exact_costs(quadratic, principal, agent, strategy.patience())
    raise NoSolutionError("exact costs need a linear rule and strategy. Use `audit` to simulate.")
