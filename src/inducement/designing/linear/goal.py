"""What a linear design minimises in one game, and what that game lets it do."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from inducement.designing.linear.scales import Scales, scales_of
from inducement.model.game import Game
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.players import Agent, Principal
from inducement.model.protocol import Rule, Strategy
from inducement.model.quadratic.benchmarks import type_moment
from inducement.model.quadratic.linear import LinearAgent, LinearRule
from inducement.model.quadratic.one_round import best_offset
from inducement.model.tally import discounts_for
from inducement.model.vetting import built_rule, built_strategy
from inducement.numerics.arrays import Array
from inducement.rules.filtered import filter_rule
from inducement.rules.published import after_rounds
from inducement.rules.tabulated import with_matrices
from inducement.solvers.choice import method_for
from inducement.solvers.costs import levels_from
from inducement.solvers.exact.pairings import expectation
from inducement.solvers.interface import Job, Match
from inducement.spec.errors import UnboundedGainError, located


class RuleScore(NamedTuple):
    """How a rule does against the agents of a goal. Costs are infinite if a gain is unbounded."""

    principal_cost: float
    agent_cost: float
    """The highest among the strategies."""
    acceptable: bool
    """Whether every gain is bounded, and every demand is met."""
    quit_share: float | None = None

    @property
    def rank(self) -> tuple[bool, float]:
        """Lower is better."""
        return not self.acceptable, self.principal_cost


UNBOUNDED = RuleScore(np.inf, np.inf, False)


def _is_exact(game: Game, principal: Principal, agent: Agent | None = None) -> bool:
    return method_for(Job(game), Match(principal, agent)) == "exact"


def unsteerable_rule(game: Game) -> LinearRule:
    """No agent can steer a rule that never publishes, so every strategy can be built against it."""
    return filter_rule(game, after_rounds(game, []))


def exact_rule(game: Game, rule: Rule) -> LinearRule | None:
    """The rule's player, if the exact solver can take it."""
    principal = built_rule(rule, game)
    return with_matrices(principal, game) if _is_exact(game, principal) else None


def exact_agent(game: Game, name: str, strategy: Strategy, rule: LinearRule) -> LinearAgent | None:
    """The strategy's player against a rule, if the exact solver can take the two."""
    with located(f"agent.strategies.{name}"):
        agent = built_strategy(strategy, game, rule)
    return cast(LinearAgent, agent) if _is_exact(game, rule, agent) else None


@dataclass(frozen=True, eq=False)
class Goal:
    """The principal's cost against some strategies: their mean under `shares`, or else the worst.

    The game must be quadratic.
    """

    game: Game
    strategies: dict[str, Strategy]
    shares: Mapping[str, float] | None

    @cached_property
    def scales(self) -> Scales:
        return scales_of(self.game.quadratic)

    @property
    def negligible(self) -> float:
        """A difference in the principal's cost that is within the search's tolerance."""
        return 1e-6 * float(self.scales.costs[PRINCIPAL])

    @property
    def keeps_slope(self) -> bool:
        """Whether the scenario fixes the slope, by a number or by a stated contract."""
        return self.game.quadratic.stated_slope is not None

    @cached_property
    def pay_is_unbounded_below(self) -> bool:
        """Whether, but for the outside cost, the principal would move an offset without limit."""
        game = self.game.quadratic
        return not best_offset(game, game.family.stage).exists

    @cached_property
    def plain_pay(self) -> Array:
        """For each of the principal's actions, whether both costs are linear in it, like money."""
        game = self.game.quadratic
        return ~game.costs[:2, game.positions.principal_actions, 1:].any(axis=(0, 2))

    @property
    def swings_are_free(self) -> bool:
        """Whether some pay could swing at no cost to either side."""
        return bool(self.plain_pay.any()) and self.game.risk_aversion is None

    @property
    def limits_discounted_cost(self) -> bool:
        """Whether the outside cost must also hold under the principal's discount.

        Otherwise the principal could charge any sum now, and repay it in rounds that weigh less.
        Holding the agent in every round does not stop that.
        """
        return self.pay_is_unbounded_below and bool(self.game.principal_discount < 1)

    @cached_property
    def discounts(self) -> Array:
        """For each of the game's costs, then for the agent's cost in the second limit on it."""
        last = self.game.principal_discount if self.limits_discounted_cost else 1
        return discounts_for(self.game, [last])

    @cached_property
    def known(self) -> Array:
        """The known-type cost under each of `discounts`."""
        game = self.game.quadratic
        last = (game.family.known_costs[AGENT] * type_moment(game, self.discounts[-1])).sum()
        return np.append(game.known_type_costs, last)

    def combined(self, costs: Mapping[str, float]) -> float:
        """One cost, from the principal's cost against each strategy."""
        if self.shares is None:
            return max(costs[name] for name in self.strategies)
        return sum(share * costs[name] for name, share in self.shares.items())

    def agent(self, name: str, rule: LinearRule) -> LinearAgent:
        """One of the strategies, built against a rule."""
        agent = exact_agent(self.game, name, self.strategies[name], rule)
        assert agent is not None  # No design starts against a strategy that is not linear.
        return agent

    def score(self, rule: LinearRule) -> RuleScore:
        """The exact costs of a rule, if all agents join and nothing else is demanded."""
        costs = {}
        for name in self.strategies:
            try:
                agent = self.agent(name, rule)
            except UnboundedGainError:
                return UNBOUNDED
            excess = expectation(self.game.quadratic, rule, agent, self.discounts[-1:]).excess
            costs[name] = np.array(levels_from(self.known, excess))
            if not np.isfinite(costs[name]).all():
                return UNBOUNDED
        cost = self.combined({name: float(each[PRINCIPAL]) for name, each in costs.items()})
        return RuleScore(cost, float(max(each[AGENT] for each in costs.values())), True)
