"""From a game, a rule and a strategy to costs, as one pure function."""

from typing import cast

import numpy as np

from inducement.cases.no_end import timing_of
from inducement.model.game import Game
from inducement.model.names import PRINCIPAL
from inducement.model.players import Principal
from inducement.model.protocol import Rule, Strategy, game_under
from inducement.model.quadratic.linear import AffineAgent
from inducement.numerics.arrays import Array, namespace, required
from inducement.rules.fixed import Fixed
from inducement.rules.menu import Menu, Offer
from inducement.solvers.by_type import ByType, Measure, every_measure
from inducement.solvers.costs import Costs, total_weight
from inducement.solvers.endless.costs import endless_costs
from inducement.solvers.exact.by_type import forms_by_type
from inducement.solvers.exact.pairings import benchmark_for, dynamics_for, exact_costs
from inducement.solvers.exact.solver import ExactSolver
from inducement.solvers.interface import Match
from inducement.solvers.joining.absence import absent_game
from inducement.solvers.joining.figures import Joined, OfferPlays, joined
from inducement.spec.errors import InfiniteRiskError, NoSolutionError


def expected_costs(game: Game, rule: Rule, strategy: Strategy) -> Costs:
    """The exact costs of a linear rule, or of a menu of them, against a strategy.

    The game must be quadratic once any yes/no conditions and cycles are fixed. Inside
    `with inducement.float64():`, JAX can differentiate and batch this function. There, a result
    that does not exist is NaN instead of an error. With no last round, a figure that never settles
    is NaN, and so is the regret unless the principal discounts. A rule that announces no contract
    has a regret of NaN too.

    Args:
        game: The game.
        rule: A linear rule, or a menu.
        strategy: A built-in strategy.

    Returns:
        Both players' costs per round, the regret, the agent's gain and each outcome, as an audit
        gives them. `outcomes` is a tuple that also takes names, as in `outcomes["paid"]`.

    Example:
        >>> game = inducement.load("prototype").game
        >>> rule, strategy = inducement.rules.Bayes(), inducement.strategies.Myopic()
        >>> round(float(inducement.expected_costs(game, rule, strategy).principal_cost), 4)
        1.2663
    """
    rule = rule.resolved(game)
    game = game_under(game, [rule])
    if game.is_endless:
        timing = timing_of(rule, strategy)
        costs = endless_costs(game, lambda x: _finite_costs(x, rule, strategy), timing)
    else:
        costs = _finite_costs(game, rule, strategy)
    costs = costs.with_named_outcomes(game.names)
    return costs if game.has_contract else costs._replace(regret=np.float64(np.nan))


def _finite_costs(game: Game, rule: Rule, strategy: Strategy) -> Costs:
    if isinstance(rule, Menu) or game.prices_leaving:
        costs = joined_costs(game, exact_choices(game, rule, strategy))
    else:
        costs = exact_costs(game, *_players(game, rule, strategy), strategy.patience())
    if game.risk_aversion is None:
        return costs
    is_finite = namespace(costs).isfinite(costs.agent_gain)
    return required(is_finite, costs, str(InfiniteRiskError()), InfiniteRiskError)


def joined_costs(game: Game, figures: Joined) -> Costs:
    """The same figures as a row's costs."""
    principal, agent, *outcomes = (each.value for each in figures.costs)
    regret = total_weight(game) * (principal - benchmark_for(game, []).costs[PRINCIPAL])
    return Costs(principal, agent, regret, figures.gain.value, tuple(outcomes))


def exact_choices(game: Game, rule: Rule, strategy: Strategy) -> Joined:
    """The figures once agents have chosen among a rule's offers and the outside."""
    offers = rule.offers_in(game).values() if isinstance(rule, Menu) else [Offer(game, rule)]
    plays = [_plays(offer, strategy) for offer in offers]
    return joined(game, plays, 1, absent_by_type(game) if game.prices_leaving else None)


def _plays(offer: Offer, strategy: Strategy) -> OfferPlays:
    principal, agent = _players(*offer, strategy)
    game, dynamics = offer.game, dynamics_for(offer.game, principal)
    discounts: list[Array] = [1.0, strategy.patience()]
    measures = {*every_measure(len(game.names.costs), 2)} - {Measure("burden", 0)}
    own = forms_by_type(game, dynamics, agent, discounts, sorted(measures))
    return OfferPlays(own, forms_by_type(game, dynamics, None, discounts, every_measure(0, 2)))


def absent_by_type(game: Game) -> ByType:
    """The principal's exact cost without the agent."""
    alone = absent_game(game)
    principal = Fixed().build(alone)
    _require_exact(alone, Match(principal))
    dynamics = dynamics_for(alone, principal)
    return forms_by_type(alone, dynamics, None, [], [Measure("cost", PRINCIPAL)])


def _players(game: Game, rule: Rule, strategy: Strategy) -> tuple[Principal, AffineAgent]:
    principal = rule.build(game)
    _require_exact(game, Match(principal))  # Before the strategy, whose build may start a search.
    agent = strategy.build(game, principal)
    _require_exact(game, Match(principal, agent))
    return principal, cast(AffineAgent, agent)


def _require_exact(game: Game, match: Match) -> None:
    if obstacle := ExactSolver().obstacle(game, match):
        raise NoSolutionError(
            f"exact costs need a quadratic game and a linear rule and strategy, but {obstacle}. "
            "Use `audit` for any other."
        )
