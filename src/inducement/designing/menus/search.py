"""The best offers on one memory, by gradients through the exact passes and the agents' choice."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter

import jax
import numpy as np

from inducement.designing.linear.descent import descend
from inducement.designing.menus.choices import Crowd, Multipliers, Outcome, SmoothChoice, lagrangian
from inducement.designing.menus.offers import OfferSpace, own_terms
from inducement.designing.menus.passes import ByDraw, OfferFigures, offer_gradient, offer_play
from inducement.designing.menus.problem import MenuProblem
from inducement.model.names import PRINCIPAL
from inducement.numerics.arrays import Array, Tree
from inducement.numerics.machine import require_memory
from inducement.numerics.programs import float64, on_device
from inducement.rules.tabulated import RuleTable
from inducement.spec.errors import NoSolutionError

MARGIN = 1e-5
"""Each constraint is aimed at from this far inside, as a share of its scale."""
_NEGLIGIBLE = 1e-6
_UNBOUNDED_BELOW = 1e7
_FIRST_PENALTY, _MOST_PENALTY = 30.0, 1e6


def _stacked(trees: list[Tree]) -> Tree:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


class MenuSearch:
    """Minimises an augmented Lagrangian in stages, each with its own way of choosing.

    Args:
        problem: The brief.
        base: Every offer starts as this rule, and keeps its memory.
        count: The most offers.
        on_step: Is told the principal's cost after each step.
    """

    def __init__(
        self, problem: MenuProblem, base: RuleTable, count: int, on_step: Callable[[float], None]
    ) -> None:
        self.problem, self.on_step = problem, on_step
        game, copies = problem.game, count * len(problem.plays)
        size = (game.costs.shape[1] + len(base.first_memory)) ** 2
        needed = (800.0 + 40 * copies) * size * game.clock.rounds
        require_memory(needed, "this menu", "Shorten the horizon, or ask for fewer offers.")
        self.settings = on_device(problem.settings(base))
        self.stakes = on_device(problem.stakes())
        self.centres = problem.groups(count)
        self.restart([base] * len(self.centres))
        self.choose(SmoothChoice(0.0, 0.0, 1.0))
        with float64():
            unconstrained = partial(lagrangian, aims=problem.aims, exact=False)
            figures = self._figures(self.point)
            like = jax.eval_shape(unconstrained, figures, self.stakes, self.crowd, None)[0][1]
        zeros = [np.zeros(each.shape) for each in like.excesses]
        self.multipliers = Multipliers(zeros, [x + MARGIN for x in zeros], _FIRST_PENALTY)
        self.error, self.steps = np.inf, 0

    def played(self, tables: list[RuleTable]) -> ByDraw:
        """Under each offer and the first strategy, on (1, z − the offer's centre)."""
        game, options = self.problem.game, self.problem.options
        plays = [offer_play(self.settings[0], own_terms(x, game), **options) for x in tables]
        mean, variance = _stacked([each.variables for each in plays])
        mean[..., 0] += np.einsum("ktvi,ki->ktv", mean[..., 1:], self.centres)
        return ByDraw(mean, variance)

    def restart(self, tables: list[RuleTable]) -> None:
        """Go on from these offers, with the unknowns measured from play under them."""
        problem, played = self.problem, self.played(tables)
        self.space = OfferSpace(problem.game, tables, played, problem.scales.spread, problem.breaks)
        self.point = np.zeros(np.prod(self.space.shape))

    @property
    def tables(self) -> list[RuleTable]:
        return self.space.tables(self.point)

    def choose(self, choice: SmoothChoice, *, exact: bool = False) -> None:
        """An exact choice is still smoothed for the plausible ranges."""
        self.crowd, self.exact = on_device(self.problem.crowd(self.centres, choice)), exact

    def _figures(self, point: Array) -> OfferFigures:
        """With first axes of settings and offers."""
        schedules, options = self.space.schedules(point), self.problem.options
        return _stacked(
            [
                _stacked([offer_play(setting, each, **options).figures for each in schedules])
                for setting in self.settings
            ]
        )

    def _lagrangian(self, figures: OfferFigures, crowd: Crowd) -> Tree:
        given = figures, self.stakes, crowd, self.multipliers
        return lagrangian(*given, aims=self.problem.aims, exact=self.exact)

    def evaluate(self, point: Array) -> tuple[float, Array]:
        """The Lagrangian and its gradient. If they are finite, `outcome` is now this point's."""
        figures, gradient = self._figures(point), np.zeros(len(point))
        if not all(np.isfinite(each).all() for each in jax.tree.leaves(figures)):
            return np.inf, gradient
        (value, outcome), weights = self._lagrangian(figures, self.crowd)
        schedules, options = self.space.schedules(point), self.problem.options
        for i, setting in enumerate(self.settings):
            by_offer = [
                offer_gradient(setting, own, jax.tree.map(itemgetter((i, k)), weights), **options)
                for k, own in enumerate(schedules)
            ]
            gradient += self.space.pulled_back(by_offer)
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return np.inf, 0 * point
        if value < -_UNBOUNDED_BELOW:
            raise NoSolutionError(
                "there is no best menu, because the principal's cost falls without limit. Set "
                "agent.outside_cost, fix principal.slope, or add a squared term to principal.cost."
            )
        self.outcome: Outcome = outcome
        self.value = float(value)
        return float(value), gradient

    @property
    def is_finite(self) -> bool:
        return self.evaluate(self.point)[0] < np.inf

    @property
    def cost(self) -> float:
        """The principal's, if each type takes its least burden."""
        terms = np.asarray(self.crowd.mixtures) @ self.outcome.unsmoothed_cost
        return float(terms.max() * self.problem.cost_scales[PRINCIPAL])

    def descend(self, most_steps: int) -> bool:
        """One descent, then an update of the multipliers. Says whether both have settled."""

        def on_step() -> None:
            self.steps += 1
            self.on_step(self.cost)

        end = descend(self.evaluate, self.point, most_steps, lambda _: _NEGLIGIBLE, on_step)
        self.point = end.point
        self.evaluate(end.point)
        values, margins, penalty = self.multipliers
        following = [
            np.maximum(own + penalty * (excess + margin), 0)
            for own, excess, margin in zip(values, self.outcome.excesses, margins, strict=True)
        ]
        moves = (abs(x - y).max() / penalty for x, y in zip(following, values, strict=True))
        earlier, self.error = self.error, max(moves, default=0.0)
        if self.error > max(earlier / 4, MARGIN):
            penalty = min(3 * penalty, _MOST_PENALTY)
        self.multipliers = Multipliers(following, margins, penalty)
        # A descent that ends early has stalled where an offer starts to draw a new group of types.
        return bool((end.converged or end.steps < most_steps) and self.error <= MARGIN)

    def holding_excesses(self) -> list[Array]:
        """The most by which each of `outcome.holding` is broken, in any round: `[settings]`."""
        clock, count = self.problem.game.clock, len(self.problem.checks)
        figures, found = self._figures(self.point), []
        for first in range(clock.history, clock.rounds if self.outcome.holding else 0, count):
            checks = np.minimum(first + np.arange(count), clock.rounds - 1)
            outcome = self._lagrangian(figures, self.crowd._replace(checks=checks))[0][1]
            found.append(outcome.holding)
        return [np.max([*map(highest, each)], axis=0) for each in zip(*found, strict=True)]

    def tighten(self, misses: list[Array], extra: float) -> None:
        """Aim further inside the constraints that were found to be broken.

        `misses` has an array `[settings]` for each, which is −∞ where it was found to hold.
        """
        margins = []
        for miss, own, margin in zip(
            misses, self.outcome.excesses, self.multipliers.margins, strict=True
        ):
            more = np.maximum(miss - highest(own + margin), 0) + extra * np.isfinite(miss)
            margins.append((margin.T + more).T)
        self.multipliers = self.multipliers._replace(margins=margins)


def highest(excesses: Array) -> Array:
    """For each setting."""
    return excesses.reshape(len(excesses), -1).max(axis=1)
