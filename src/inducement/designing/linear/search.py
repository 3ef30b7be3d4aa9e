"""The best adjustment of a base rule, by gradients through the exact passes.

Against strategy s, let c_s hold the principal's cost and two sums of the agent's, each less its
known-type cost and scaled. The search minimises the augmented Lagrangian

    ceiling + Σ_s [share_s·c_s[0] + |max(0, multipliers_s + penalty·(c_s − limits))|² / (2·penalty)]

and updates the multipliers between descents. The agent's limits come from the outside cost. In a
worst case the shares are 0, and the principal's limit is `ceiling`, a further unknown; otherwise
there is neither.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.designing.linear.adjusted import AdjustedRule, Adjustments, RuleSpace
from inducement.designing.linear.descent import descend
from inducement.designing.linear.goal import Goal
from inducement.designing.progress import DesignProgress, Listener
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.linear import LinearAgent, LinearRule, Pose
from inducement.numerics.arrays import Array
from inducement.numerics.machine import require_memory
from inducement.numerics.programs import compiled, on_device
from inducement.solvers.exact.backward import riccati_pass
from inducement.solvers.exact.dynamics import is_tiny, state_size
from inducement.solvers.exact.pairings import excess_per_round
from inducement.spec.errors import NoSolutionError

_SUMS = (PRINCIPAL, AGENT, -1)
"""Of `Goal.discounts`: the sums that can be constrained."""
_MARGIN = 2e-7
"""The outside cost is aimed at from this far inside, as a share of the scale of its sum."""
_UNBOUNDED_BELOW = 1e7
"""A scaled cost this far below zero is taken to fall without limit."""
_MOST_STAGES = 25
_LONG_SEARCH = 520
"""After this many steps, the gain that counts as negligible has doubled."""


class StrategyNumbers(NamedTuple):
    """A strategy as numbers, so that all strategies share one program."""

    discount: Array
    pose: Pose | None


class PenaltyTerms(NamedTuple):
    """One strategy's part of the Lagrangian. Each array has an entry for each of `_SUMS`."""

    share: Array
    scale: Array
    limits: Array
    multipliers: Array
    penalty: Array


class SearchedRule(NamedTuple):
    rule: LinearRule
    steps: int
    converged: bool


def _adjusted(unadjusted: AdjustedRule, adjustments: Adjustments) -> AdjustedRule:
    return dataclasses.replace(unadjusted, schedule=(unadjusted.base.schedule, adjustments))


@compiled(
    options=("plans",), fixed_clock=True, tiny=lambda unadjusted, *_, **__: is_tiny(unadjusted)
)
def _lagrangian(
    unadjusted: AdjustedRule,
    known_costs: Array,
    discounts: Array,
    plan: StrategyNumbers,
    adjustments: Adjustments,
    terms: PenaltyTerms,
    *,
    plans: bool,
) -> tuple[tuple[Array, Array], Adjustments]:
    """One strategy's term of the Lagrangian, its c_s `[3]`, and its gradient."""

    def part(adjustments: Adjustments) -> tuple[Array, Array]:
        rule = _adjusted(unadjusted, adjustments)
        pushes, convex = riccati_pass(rule, plan.discount)[:2] if plans else (None, True)
        agent = LinearAgent(rule.game, rule.constant_stage(), plan.pose, pushes)
        excess = excess_per_round(rule, agent, known_costs, discounts)
        costs = jnp.stack([excess[i] for i in _SUMS]) / terms.scale
        violation = jnp.maximum(terms.multipliers + terms.penalty * (costs - terms.limits), 0)
        value = terms.share * costs[0] + (violation**2).sum() / (2 * terms.penalty)
        return jnp.where(convex, value, jnp.nan), costs

    return jax.value_and_grad(part, has_aux=True)(adjustments)


class RuleSearch:
    """Minimises a goal over the adjustments of one base rule. The last unknown is the ceiling."""

    def __init__(self, goal: Goal, base: LinearRule, fixed: LinearRule) -> None:
        """`fixed` is a rule that nobody can steer, against which the strategies are read."""
        game, self.goal = goal.game.quadratic, goal
        poses = {name: goal.agent(name, fixed).pose for name in goal.strategies}
        breaks = [int(pose.until) for pose in poses.values() if pose]
        size = (state_size(base) + game.costs.shape[1]) ** 2 * len(base.mode_transition())
        require_memory(400.0 * size * game.clock.rounds, "this design", "Shorten the horizon.")
        self.space = RuleSpace(base, goal, breaks)
        myopic = Pose(0 * game.trend, 0 * game.trend, 0) if breaks else None
        self.plans = [
            StrategyNumbers(float(each.patience() if each.plans_ahead else 0), poses[n] or myopic)
            for n, each in goal.strategies.items()
        ]
        self.looks_ahead = any(plan.discount > 0 for plan in self.plans)
        self.inputs: tuple[AdjustedRule, Array, Array] = on_device(
            (self.space.unadjusted, game.family.known_costs, goal.discounts)
        )
        self.scale = goal.scales.costs[[PRINCIPAL, AGENT, AGENT]]
        self.is_worst = goal.shares is None
        self.shares = list((goal.shares or dict.fromkeys(goal.strategies, 0.0)).values())
        self.limits = np.full(3, np.inf)
        if game.outside_cost is not None:
            room = (game.outside_cost - goal.known[list(_SUMS)]) / self.scale - _MARGIN
            self.limits[1 : 2 + goal.limits_discounted_cost] = room[
                1 : 2 + goal.limits_discounted_cost
            ]
        self.multipliers, self.costs = np.zeros((2, len(self.plans), 3))
        self.multipliers[:, 0] = self.is_worst / len(self.plans)
        self.penalty = 100.0
        self.active = list(range(len(self.plans)))

    def evaluate(self, point: Array) -> tuple[float, Array]:
        """The Lagrangian over the active strategies, and its gradient."""
        adjustments, limits = self.space.adjustments(point[:-1]), self._limits(point)
        total, gradient = point[-1] * self.is_worst, np.zeros(len(point))
        gradient[-1] = self.is_worst
        for i in self.active:
            terms = PenaltyTerms(
                self.shares[i], self.scale, limits, self.multipliers[i], self.penalty
            )
            (value, costs), by_adjustment = _lagrangian(
                *self.inputs, self.plans[i], adjustments, terms, plans=self.looks_ahead
            )
            if not (np.isfinite(value) and all(np.isfinite(each).all() for each in by_adjustment)):
                return np.inf, gradient
            self.costs[i], total = costs, total + float(value)
            gradient[:-1] += self.space.pulled_back(by_adjustment)
            gradient[-1] -= max(self.multipliers[i, 0] + self.penalty * (costs[0] - limits[0]), 0)
        if total < -_UNBOUNDED_BELOW:
            raise NoSolutionError(
                "there is no best rule, because the principal's cost falls without limit. Set "
                "agent.outside_cost, fix principal.slope, or add a squared term to principal.cost."
            )
        return total, gradient

    def _limits(self, point: Array) -> Array:
        return np.r_[point[-1] if self.is_worst else np.inf, self.limits[1:]]

    def _cost(self) -> float:
        """The principal's scaled cost at the last point that was evaluated."""
        costs = self.costs[self.active, 0]
        return float(costs.max() if self.is_worst else costs @ self.shares)

    def _start(self) -> Array:
        starts = [
            np.r_[at, 0.0] for at in (np.zeros(self.space.size), self.space.without_learning())
        ]
        costs = [self._cost() if self.evaluate(at)[0] < np.inf else np.inf for at in starts]
        if min(costs) == np.inf:
            raise NoSolutionError("no rule with finite costs was found to start the design from.")
        return np.r_[starts[int(np.argmin(costs))][:-1], min(costs)]

    def run(self, most_steps: int, listen: Listener) -> SearchedRule:
        """Descend, and update the multipliers, until the constraints are met."""
        point, steps, converged, error = self._start(), 0, False, np.inf
        everyone, first = self.active, point[-1]
        is_constrained = self.is_worst or np.isfinite(self.limits).any()

        def on_step() -> None:
            nonlocal steps
            steps += 1
            cost = self.goal.known[PRINCIPAL] + self.scale[0] * self._cost()
            listen(DesignProgress("stepping", steps=steps, cost=cost))

        def negligible(value: float) -> float:
            # Some valleys fall ever more gently without end, so a long search must gain more.
            share = 1e-5 * (1 + (steps / _LONG_SEARCH) ** 4)
            return 1e-10 + share * min(abs(first - value), 0.05)

        for stage in range(_MOST_STAGES):
            left = most_steps - steps
            # Early multipliers are rough, so their minima are not worth many steps.
            allowed = min(left, 40 * 2**stage, max(left // 2, 20)) if is_constrained else left
            end = descend(self.evaluate, point, allowed, negligible, on_step)
            self.active = everyone
            if self.evaluate(end.point)[0] == np.inf:
                continue  # A strategy that was left out has an unbounded gain there.
            point, earlier = end.point, error
            following = self.multipliers + self.penalty * (self.costs - self._limits(point))
            following = np.maximum(following, 0)
            moved = abs(following - self.multipliers) / self.penalty
            error = max(moved[:, 1:].max() / _MARGIN, moved[:, 0].max() / 1e-6)
            self.multipliers, converged = following, bool(end.converged and error <= 1)
            if converged or steps >= most_steps or not is_constrained:
                break
            if error > max(earlier / 4, 1):
                self.penalty = min(4 * self.penalty, 1e7)
            if self.is_worst:  # Strategies that do not bind need no gradient.
                self.active = [i for i in everyone if following[i].any()] or everyone
                self.active = self.active if following[:, 0].any() else everyone
        return SearchedRule(
            _adjusted(self.space.unadjusted, self.space.adjustments(point[:-1])), steps, converged
        )
