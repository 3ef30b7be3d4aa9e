"""The best adjustment of a base rule, by gradients through the exact passes.

Each bound is a scaled figure x that may not pass a limit. A search minimises the augmented
Lagrangian

    objective + Σ max(0, multiplier + penalty·(x − limit))² / (2·penalty)

and updates the multipliers between descents. The objective is first the principal's cost. In a
worst case that is a ceiling: a further unknown, which is the limit of each term. To make the rule
steady, the ceiling is then fixed, and the objective is the logarithm of the unsteadiness.
"""

from typing import NamedTuple

import numpy as np

from inducement.designing.linear.adjusted import AdjustedRule, RuleSpace
from inducement.designing.linear.descent import descend
from inducement.designing.linear.lagrangian import (
    LEAST_UNSTEADINESS,
    ByBound,
    Weights,
    adjusted,
    group_gradient,
)
from inducement.designing.linear.plays import Burdens, PlayFigures
from inducement.designing.linear.problem import RuleProblem
from inducement.designing.progress import DesignProgress, Listener
from inducement.model.names import PRINCIPAL
from inducement.model.quadratic.linear import LinearRule
from inducement.numerics.arrays import Array
from inducement.numerics.machine import require_memory
from inducement.numerics.programs import on_device
from inducement.solvers.exact.dynamics import state_size
from inducement.spec.errors import NoSolutionError

_MARGIN = 4e-6
"""Each bound is aimed at from this far inside, in its own unit."""
_CEILING_ERROR = 1e-6
_UNBOUNDED_BELOW = 1e7
"""A scaled cost this far below zero is taken to fall without limit."""
_MOST_STAGES = 25
_FIRST_PENALTY, _MOST_PENALTY = 100.0, 1e7
_LONG_SEARCH = 520
"""After this many steps, the gain that counts as negligible has doubled."""


class SearchEnd(NamedTuple):
    point: Array
    cost: float
    steps: int
    converged: bool
    conflict: tuple[str, ...]
    """Empty if every bound is kept. Otherwise, the demands that pull against each other."""


class RuleSearch:
    """Searches the adjustments of one base rule. The last unknown is the ceiling.

    Arrays with an entry for each bound are `[groups, bounds]`, in the order of `ByBound`.
    """

    def __init__(self, problem: RuleProblem, base: LinearRule) -> None:
        goal, group = problem.goal, problem.groups[0]
        game, (terms, plays) = goal.game.quadratic, group.mixtures.shape
        size = (state_size(base) + game.costs.shape[1]) ** 2 * len(base.mode_transition())
        size *= plays * (1 + problem.has_demands)
        require_memory(400.0 * size * game.clock.rounds, "this design", "Shorten the horizon.")
        self.space = RuleSpace(base, goal, problem.breaks)
        self.unadjusted: AdjustedRule = on_device(self.space.unadjusted)
        self.scale = float(goal.scales.costs[PRINCIPAL])
        self.pose(problem)
        once, each_round = map(len, problem.names)
        self.shapes = (terms,), (plays, once), (plays, game.clock.rounds, each_round)
        sizes = [int(np.prod(shape)) for shape in self.shapes]
        self.edges, self.terms = np.cumsum(sizes)[:-1], slice(terms)
        self.is_worst = terms * len(problem.groups) > 1
        self.multipliers, self.shifts, self.figures = np.zeros((3, len(problem.groups), sum(sizes)))
        self.multipliers[:, self.terms] = self.is_worst / (terms * len(problem.groups))
        # A round's bound speaks for one round, and the objective for all.
        self.stiffness = np.repeat([1, 1, game.horizon**-0.5], sizes)
        self.tolerances = np.repeat([_CEILING_ERROR, _MARGIN, _MARGIN], sizes)
        self.penalty, self.margin, self.steadiness = _FIRST_PENALTY, _MARGIN, 0.0
        self.ceiling: float | None = None
        self.highest, self.steps = np.inf, 0
        """The highest scaled cost that will do, and the steps of all runs so far."""
        self.active = list(range(len(problem.groups)))
        self.outputs: dict[int, tuple[PlayFigures, Burdens | None]] = {}

    def pose(self, problem: RuleProblem) -> None:
        """Set the problem, or change it for one of the same shape."""
        self.problem, self.plays = problem, [on_device(each.plays) for each in problem.groups]

    def rule_at(self, point: Array) -> LinearRule:
        return adjusted(self.space.unadjusted, self.space.adjustments(point[:-1]))

    def _by_bound(self, flat: Array) -> ByBound:
        parts = np.split(flat, self.edges)
        return ByBound(*(x.reshape(shape) for x, shape in zip(parts, self.shapes, strict=True)))

    def _limits(self, point: Array) -> Array:
        """What each figure, as the program gives it, is aimed to stay under."""
        limits = -self.shifts - self.margin
        ceiling = point[-1] if self.is_worst else np.inf
        known = np.array([each.known for each in self.problem.groups]) / self.scale
        limits[:, self.terms] = (ceiling if self.ceiling is None else self.ceiling) - known
        return limits

    def evaluate(self, point: Array) -> tuple[float, Array]:
        """The Lagrangian over the active groups, and its gradient."""
        adjustments, penalties = self.space.adjustments(point[:-1]), self.penalty * self.stiffness
        starts = self.multipliers - penalties * self._limits(point)
        has_ceiling = self.is_worst and self.ceiling is None
        by_cost = float(not self.is_worst and self.ceiling is None)
        total, gradient = point[-1] * has_ceiling, np.zeros(len(point))
        gradient[-1] = has_ceiling
        for i in self.active:
            mixtures = self.problem.groups[i].mixtures / self.scale
            weights = Weights(
                mixtures, by_cost, self.steadiness, *map(self._by_bound, (starts[i], penalties))
            )
            figures, burdens, by_adjustment = group_gradient(
                self.unadjusted, self.plays[i], adjustments, weights, plans=self.problem.looks_ahead
            )
            flat = np.r_[mixtures @ figures.cost, figures.once.ravel(), figures.each_round.ravel()]
            if not all(np.isfinite(each).all() for each in (flat, *by_adjustment)):
                return np.inf, gradient
            self.figures[i], self.outputs[i] = flat, (figures, burdens)
            forces = np.maximum(starts[i] + penalties * flat, 0)
            total += by_cost * flat[0] + forces**2 @ (0.5 / penalties)
            total += self.steadiness * self._log_unsteadiness(i)
            gradient[:-1] += self.space.pulled_back(by_adjustment)
            gradient[-1] -= has_ceiling * forces[self.terms].sum()
        if total < -_UNBOUNDED_BELOW:
            raise NoSolutionError(
                "there is no best rule, because the principal's cost falls without limit. Set "
                "agent.outside_cost, fix principal.slope, or add a squared term to principal.cost."
            )
        return float(total), gradient

    def _log_unsteadiness(self, group: int) -> float:
        return float(np.log(abs(self.outputs[group][0].unsteadiness) + LEAST_UNSTEADINESS).sum())

    def _cost(self) -> float:
        """The principal's scaled cost at the last point that was evaluated."""
        known = np.array([self.problem.groups[i].known for i in self.active]) / self.scale
        return float((self.figures[self.active, self.terms] + known).max())

    def _unscaled(self, cost: float) -> float:
        return float(self.problem.goal.known[PRINCIPAL] + self.scale * cost)

    def start(self) -> Array:
        """The base rule, or the same without learning if that is better."""
        starts = [
            np.r_[at, 0.0] for at in (np.zeros(self.space.size), self.space.without_learning())
        ]
        costs, ranks = [], []
        for at in starts:
            costs.append(self._cost() if self.evaluate(at)[0] < np.inf else np.inf)
            broken = np.maximum(self.figures[:, self.terms.stop :], 0)
            ranks.append(costs[-1] + _FIRST_PENALTY * (broken**2).sum())
        if min(costs) == np.inf:
            raise NoSolutionError("no rule with finite costs was found to start the design from.")
        return np.r_[starts[best := int(np.argmin(ranks))][:-1], costs[best]]

    def broken_by(self, point: Array) -> float:
        """The most by which a point passes any bound. It also corrects the quantiles there."""
        self.active = list(range(len(self.plays)))
        if self.evaluate(point)[0] == np.inf:
            return np.inf
        for i, group in enumerate(self.problem.groups):
            once, each_round = self.problem.corrections(group, *self.outputs[i])
            self.shifts[i, self.terms.stop :] = np.r_[once.ravel(), each_round.ravel()]
        return float((self.figures + self.shifts)[:, self.terms.stop :].max(initial=-np.inf))

    def steadied(
        self, best: SearchEnd, allowance: float, steps: int, listen: Listener
    ) -> SearchEnd:
        """The steadiest rule that costs at most `allowance` more than the best."""
        room = allowance / self.scale
        self.highest = (best.cost - self.problem.goal.known[PRINCIPAL]) / self.scale + room
        self.tolerances[self.terms], self.ceiling = 0.04 * room, self.highest - 0.04 * room
        # So weighted, the ceiling's multiplier is about 1, and the others' stay about right.
        self.steadiness = room / (len(self.plays) * self.shapes[1][0])
        self.penalty = min(self.penalty, 16 * _FIRST_PENALTY)
        self.stiffness[self.terms] = 1 / (room * self.penalty)
        if not self.is_worst:
            self.multipliers[:, self.terms] = 1
        return self.run(best.point, steps, listen)

    def run(self, point: Array, most_steps: int, listen: Listener) -> SearchEnd:
        """Descend, and update the multipliers. It gives the best point that kept every bound."""
        steps, converged, error, stalls = 0, False, np.inf, 0
        most_steps -= self.steps
        is_constrained = self.is_worst or self.figures.shape[1] > 1 or self.ceiling is not None
        first, kept = point[-1], []

        def on_step() -> None:
            nonlocal steps
            steps, self.steps = steps + 1, self.steps + 1
            listen(DesignProgress("stepping", steps=self.steps, cost=self._unscaled(self._cost())))

        def negligible(value: float) -> float:
            # Some valleys fall ever more gently without end, so a long search must gain more.
            share = 1e-5 * (1 + (steps / _LONG_SEARCH) ** 4)
            if self.problem.has_demands:
                return share * (1e3 * self.steadiness or 10 * min(abs(first - value), 0.05)) + 1e-9
            return 1e-10 + share * min(abs(first - value), 0.05)

        def check(point: Array) -> float:
            broken = self.broken_by(point)
            if broken <= 0 and self._cost() <= self.highest:
                unsteadiness = sum(map(self._log_unsteadiness, self.active))
                kept.append(
                    (unsteadiness if self.steadiness else self._cost(), self._cost(), point)
                )
            return broken

        broken = check(point)
        for stage in range(_MOST_STAGES):
            left = most_steps - steps
            # Early multipliers are rough, so their minima are not worth many steps.
            allowed = min(left, 40 * 2**stage, max(left // 2, 20)) if is_constrained else left
            end = descend(self.evaluate, point, allowed, negligible, on_step, self.space.bounds)
            if (now_broken := check(end.point)) == np.inf:
                continue  # A strategy that was left out has an unbounded gain there.
            point, broken, earlier = end.point, now_broken, error
            penalties = self.penalty * self.stiffness
            following = self.multipliers + penalties * (self.figures - self._limits(point))
            following = np.maximum(following, 0)
            error = (abs(following - self.multipliers) / penalties / self.tolerances).max()
            # Bounds leave kinks, at which no step leads down though the gradient is not zero.
            is_least = end.converged or (self.problem.has_demands and left > 0 and not end.steps)
            self.multipliers, converged = following, bool(is_least and error <= 1)
            stalls = (stalls + 1) * (is_least and error > max(0.9 * earlier, 1e3))
            if converged or steps >= most_steps or not is_constrained or stalls > 2:
                break
            if error > max(earlier / 4, 1):
                self.penalty = min(4 * self.penalty, _MOST_PENALTY)
            if 0 < broken < 1e-2 and (steps > 0.7 * most_steps or stage > _MOST_STAGES - 6):
                self.margin += broken  # Time is short, so aim further inside.
            if self.is_worst and self.ceiling is None:  # Groups that do not bind need no gradient.
                binding = [i for i in self.active if following[i].any()]
                self.active = binding if following[:, self.terms].any() else self.active
        if not kept:
            return SearchEnd(point, np.inf, self.steps, False, self._conflict())
        _, cost, point = min(kept, key=lambda each: each[0])
        return SearchEnd(point, self._unscaled(cost), self.steps, converged, ())

    def _conflict(self) -> tuple[str, ...]:
        """The demands with large multipliers. One that cannot be met has the largest."""
        _, once, each_round = self._by_bound(self.multipliers.sum(axis=0))
        pulls = np.r_[once.sum(axis=0), each_round.sum(axis=(0, 1))]
        names = [name for each in self.problem.names for name in each]
        order = [i for i in np.argsort(-pulls) if pulls[i] >= 0.02 * pulls.max()]
        return tuple(dict.fromkeys(names[i] for i in order))
