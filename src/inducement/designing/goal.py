"""What a design minimises, and the constraints that it must meet."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inducement.designing.scales import Scales, scales_of
from inducement.model.game import Game
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.protocol import Strategy
from inducement.model.quadratic.benchmarks import type_moment
from inducement.model.quadratic.linear import LinearAgent, LinearRule
from inducement.model.quadratic.one_round import best_offset
from inducement.model.tally import discounts_for
from inducement.numerics.arrays import Array
from inducement.solvers.exact.pairings import expectation
from inducement.spec.errors import InputError, UnboundedGainError

_ROUNDING = 1e-11


class Score(NamedTuple):
    """How a rule does against the agents of a goal. Costs are infinite if a gain is unbounded."""

    principal_cost: float
    agent_cost: float
    """The highest among the strategies."""
    acceptable: bool
    """Whether every gain is bounded, and every strategy does as well as outside."""

    @property
    def rank(self) -> tuple[bool, float]:
        return not self.acceptable, self.principal_cost


UNBOUNDED = Score(np.inf, np.inf, False)


@dataclass(frozen=True, eq=False)
class Goal:
    """Her cost against some strategies: their mean under `shares`, or else the worst of them."""

    game: Game
    strategies: dict[str, Strategy]
    shares: Mapping[str, float] | None

    @cached_property
    def scales(self) -> Scales:
        return scales_of(self.game.quadratic)

    @property
    def negligible(self) -> float:
        """A difference in her cost that is within the search's tolerance."""
        return 1e-6 * float(self.scales.costs[PRINCIPAL])

    @cached_property
    def pay_is_bottomless(self) -> bool:
        """Whether, but for the outside cost, she would push an offset without limit."""
        return not best_offset(self.game.quadratic, self.game.quadratic.family.stage).exists

    @cached_property
    def guards_timing(self) -> bool:
        """Whether the outside cost must also hold under her discount.

        Otherwise she could charge him any sum now, and repay it in rounds that matter less to her.
        """
        return self.pay_is_bottomless and bool(self.game.principal_discount < 1)

    @cached_property
    def discounts(self) -> Array:
        """The last sum is his cost, under her discount if `guards_timing`."""
        return discounts_for(self.game, [self.game.principal_discount if self.guards_timing else 1])

    @cached_property
    def known(self) -> Array:
        """The known-type cost under each of `discounts`."""
        moment = type_moment(self.game.quadratic, self.discounts[-1])
        his = (self.game.quadratic.family.known_costs[AGENT] * moment).sum()
        return np.append(self.game.quadratic.known_type_costs, his)

    def combined(self, costs: Mapping[str, float]) -> float:
        """One cost, from her cost against each strategy."""
        if self.shares is None:
            return max(costs[name] for name in self.strategies)
        return sum(share * costs[name] for name, share in self.shares.items())

    def agent(self, name: str, rule: LinearRule) -> LinearAgent:
        agent = self.strategies[name].build(self.game, rule)
        if not isinstance(agent, LinearAgent):
            raise InputError(
                f"the strategy '{name}' is not linear, so no rule can be designed against it. "
                "Choose myopic, mimic or forward-looking strategies with --against."
            )
        return agent

    def score(self, rule: LinearRule) -> Score:
        """The exact costs of a rule."""
        hers, his, highest = {}, [], -np.inf
        for name in self.strategies:
            try:
                agent = self.agent(name, rule)
            except UnboundedGainError:
                return UNBOUNDED
            excess = expectation(self.game.quadratic, rule, agent, self.discounts[-1:]).excess
            costs = self.known + excess.sums / excess.mass
            if not np.isfinite(costs).all():
                return UNBOUNDED
            hers[name], highest = float(costs[PRINCIPAL]), max(highest, costs[AGENT], costs[-1])
            his.append(float(costs[AGENT]))
        return Score(self.combined(hers), max(his), self.is_attractive(highest))

    def is_attractive(self, agent_cost: float) -> bool:
        """Whether he would take part at this cost."""
        outside = self.game.outside_cost
        return outside is None or bool(agent_cost <= outside + _ROUNDING * self.scales.costs[AGENT])
