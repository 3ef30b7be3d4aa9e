"""The best adjustment of a base rule, by gradients through the exact passes.

The worst case and the outside cost are constraints, met by an augmented Lagrangian. The worst case
is the least ceiling that her cost stays under against every strategy.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.designing.adjusted import AdjustedRule, Knobs, RuleSpace
from inducement.designing.descent import descend
from inducement.designing.goal import Goal
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.linear import LinearAgent, LinearRule, Pose
from inducement.numerics.arrays import Array
from inducement.numerics.machine import require_memory
from inducement.numerics.programs import compiled, on_device
from inducement.solvers.exact.backward import riccati_pass
from inducement.solvers.exact.dynamics import is_tiny, state_size
from inducement.solvers.exact.forward import moment_pass
from inducement.spec.errors import NoSolutionError
from inducement.strategies.forward_looking import ForwardLooking

_SUMS = (PRINCIPAL, AGENT, -1)
"""Of `Goal.discounts`: the sums that can be constrained."""
_MARGIN = 2e-7
"""The outside cost is aimed at from this far inside, as a share of the scale of his cost."""
_RUNAWAY = 1e7
_MOST_STAGES = 25
_PATIENCE = 520


class Plan(NamedTuple):
    """A strategy as numbers, so that all strategies share one program."""

    discount: Array
    pose: Pose | None


class Terms(NamedTuple):
    """One strategy's part of the Lagrangian. Each array has an entry for each of `_SUMS`."""

    share: Array
    scale: Array
    limits: Array
    multipliers: Array
    penalty: Array


class Found(NamedTuple):
    rule: LinearRule
    steps: int
    converged: bool


def _with_knobs(blank: AdjustedRule, knobs: Knobs) -> AdjustedRule:
    return dataclasses.replace(blank, schedule=(blank.base.schedule, knobs))


@compiled(options=("plans",), fixed_clock=True, tiny=lambda blank, *_, **__: is_tiny(blank))
def _lagrangian(
    blank: AdjustedRule,
    known_costs: Array,
    discounts: Array,
    plan: Plan,
    knobs: Knobs,
    terms: Terms,
    *,
    plans: bool,
) -> tuple[tuple[Array, Array], Knobs]:
    """The part's value, the scaled costs behind it, and its gradient in the knobs."""

    def part(knobs: Knobs) -> tuple[Array, Array]:
        rule = _with_knobs(blank, knobs)
        pushes, convex = riccati_pass(rule, plan.discount) if plans else (None, True)
        agent = LinearAgent(rule.game, rule.constant_stage(), plan.pose, pushes)
        excess = moment_pass(rule, agent, known_costs, discounts).excess
        costs = jnp.stack([excess.sums[i] / excess.mass[i] for i in _SUMS]) / terms.scale
        pressure = jnp.maximum(terms.multipliers + terms.penalty * (costs - terms.limits), 0)
        value = terms.share * costs[0] + (pressure**2).sum() / (2 * terms.penalty)
        return jnp.where(convex, value, jnp.nan), costs

    return jax.value_and_grad(part, has_aux=True)(knobs)


class Search:
    """Minimises a goal over the adjustments of one base rule. The last unknown is the ceiling."""

    def __init__(self, goal: Goal, base: LinearRule, resting: LinearRule) -> None:
        """`resting` is a rule that nobody can steer, against which the strategies are read."""
        game, self.goal = goal.game.quadratic, goal
        poses = {name: goal.agent(name, resting).pose for name in goal.strategies}
        breaks = [int(pose.until) for pose in poses.values() if pose]
        size = (state_size(base) + game.costs.shape[1]) ** 2 * len(base.mode_transition())
        require_memory(400.0 * size * game.clock.rounds, "this design", "Shorten the horizon.")
        self.space = RuleSpace(base, goal.scales, breaks)
        myopic = Pose(0 * game.trend, 0 * game.trend, 0) if breaks else None
        self.plans = [
            Plan(
                float(each.discount if isinstance(each, ForwardLooking) else 0), poses[n] or myopic
            )
            for n, each in goal.strategies.items()
        ]
        self.looks_ahead = any(plan.discount > 0 for plan in self.plans)
        self.inputs: tuple[AdjustedRule, Array, Array] = on_device(
            (self.space.blank, game.family.known_costs, goal.discounts)
        )
        self.scale = goal.scales.costs[[PRINCIPAL, AGENT, AGENT]]
        self.is_worst = goal.shares is None
        self.shares = list((goal.shares or dict.fromkeys(goal.strategies, 0.0)).values())
        self.limits = np.full(3, np.inf)
        if game.outside_cost is not None:
            room = (game.outside_cost - goal.known[list(_SUMS)]) / self.scale - _MARGIN
            self.limits[1 : 2 + goal.guards_timing] = room[1 : 2 + goal.guards_timing]
        self.multipliers, self.costs = np.zeros((2, len(self.plans), 3))
        self.multipliers[:, 0] = self.is_worst / len(self.plans)
        self.penalty = 100.0
        self.watched = list(range(len(self.plans)))

    def evaluate(self, point: Array) -> tuple[float, Array]:
        """The Lagrangian over the watched strategies, and its gradient."""
        knobs, limits = self.space.knobs(point[:-1]), self._limits(point)
        total, gradient = point[-1] * self.is_worst, np.zeros(len(point))
        gradient[-1] = self.is_worst
        for i in self.watched:
            terms = Terms(self.shares[i], self.scale, limits, self.multipliers[i], self.penalty)
            (value, costs), by_knob = _lagrangian(
                *self.inputs, self.plans[i], knobs, terms, plans=self.looks_ahead
            )
            if not (np.isfinite(value) and all(np.isfinite(each).all() for each in by_knob)):
                return np.inf, gradient
            self.costs[i], total = costs, total + float(value)
            gradient[:-1] += self.space.pulled_back(by_knob)
            gradient[-1] -= max(self.multipliers[i, 0] + self.penalty * (costs[0] - limits[0]), 0)
        if total < -_RUNAWAY:
            raise NoSolutionError(
                "there is no best rule, because the principal's cost falls without limit. Set "
                "agent.outside_cost, fix principal.slope, or make extreme actions costly to her."
            )
        return total, gradient

    def _limits(self, point: Array) -> Array:
        return np.r_[point[-1] if self.is_worst else np.inf, self.limits[1:]]

    def _cost(self) -> float:
        """Her scaled cost at the last point that was evaluated."""
        hers = self.costs[self.watched, 0]
        return float(hers.max() if self.is_worst else hers @ self.shares)

    def _start(self) -> Array:
        starts = [
            np.r_[at, 0.0] for at in (np.zeros(self.space.size), self.space.without_learning())
        ]
        costs = [self._cost() if self.evaluate(at)[0] < np.inf else np.inf for at in starts]
        if min(costs) == np.inf:
            raise NoSolutionError("no rule with finite costs was found to start the design from.")
        return np.r_[starts[int(np.argmin(costs))][:-1], min(costs)]

    def run(self, most_steps: int, progress: Callable[[int, float], None]) -> Found:
        point, steps, converged, error = self._start(), 0, False, np.inf
        everyone, first = self.watched, point[-1]
        is_constrained = self.is_worst or np.isfinite(self.limits).any()

        def on_step() -> None:
            nonlocal steps
            steps += 1
            progress(steps, self.goal.known[PRINCIPAL] + self.scale[0] * self._cost())

        def negligible(value: float) -> float:
            # Some valleys fall ever more gently without end, so a long search must gain more.
            share = 1e-5 * (1 + (steps / _PATIENCE) ** 4)
            return 1e-10 + share * min(abs(first - value), 0.05)

        for stage in range(_MOST_STAGES):
            left = most_steps - steps
            # Early multipliers are rough, so their minima are not worth many steps.
            allowed = min(left, 40 * 2**stage, max(left // 2, 20)) if is_constrained else left
            end = descend(self.evaluate, point, allowed, negligible, on_step)
            self.watched = everyone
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
                self.watched = [i for i in everyone if following[i].any()] or everyone
                self.watched = self.watched if following[:, 0].any() else everyone
        return Found(_with_knobs(self.space.blank, self.space.knobs(point[:-1])), steps, converged)
