"""A brief as a search sees it: groups of plays, and the bounds that each play must keep."""

import operator
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import jax
import numpy as np

from inducement.designing.brief import Brief
from inducement.designing.linear.demands import (
    BurdenBounds,
    Caution,
    DemandNames,
    demands_on,
    has_demands,
)
from inducement.designing.linear.goal import Goal, unsteerable_rule
from inducement.designing.linear.plays import Burdens, OtherGame, PlayFigures, StrategyInGame
from inducement.designing.linear.quantiles import sampled_quantile
from inducement.designing.scoring import type_draws
from inducement.model.names import PRINCIPAL
from inducement.model.quadratic.linear import Pose
from inducement.model.quadratic.stage import stage_for
from inducement.numerics.arrays import Array, above
from inducement.numerics.programs import Clock
from inducement.numerics.quadrature import normal_points


class Group(NamedTuple):
    """Plays whose costs are mixed into the same terms. The highest of all terms is minimised."""

    plays: StrategyInGame
    """Stacked along a first axis."""
    mixtures: Array
    """`[terms, plays]`."""
    known: Array
    """For each term, its known-type cost less that of the stated game."""


class RuleProblem:
    """`goal` is for the scenario's own numbers, and `goals` for each variant's."""

    def __init__(self, brief: Brief, goal: Goal, caution: Caution) -> None:
        self.brief, self.goal, self.caution = brief, goal, caution
        cases = [brief.case_with(each.overrides) for each in brief.variants]
        self.goals = [
            goal
            if case is brief.case
            else Goal(case.game, {name: case.strategies[name] for name in brief.names}, goal.shares)
            for case in cases
        ]
        poses = [
            {name: each.agent(name, unsteerable_rule(each.game)).pose for name in brief.names}
            for each in self.goals
        ]
        self.breaks = sorted({int(x.until) for each in poses for x in each.values() if x})
        self.has_demands = has_demands(brief) or bool(goal.plain_pay.any())
        self.names = DemandNames([], [])
        plays = [
            [self._play(i, j, pose) for j, pose in enumerate(each.values())]
            for i, each in enumerate(poses)
        ]
        self.looks_ahead = any(play.foresight > 0 for each in plays for play in each)
        mixtures, strategies = brief.mixtures(), range(len(brief.names))
        self.groups = []
        for chosen in [[j] for j in strategies] if brief.shares is None else [[*strategies]]:
            members = [each[j] for each in plays for j in chosen]
            weights = mixtures[:, :, chosen].reshape(len(mixtures), -1)
            weights = weights[weights.any(axis=1)]
            stacked = jax.tree.map(lambda *each: np.stack(each), *members)
            known = weights @ (stacked.known - goal.known[PRINCIPAL])
            self.groups.append(Group(stacked, weights, known))

    def _play(self, variant: int, place: int, pose: Pose | None) -> StrategyInGame:
        goal, name, limits = self.goals[variant], self.brief.names[place], self.brief.burden_limits
        game, strategy, stated = goal.game.quadratic, goal.strategies[name], self.goal
        other, demands = None, None
        if any(each is not stated for each in self.goals):
            slope = stated.game.quadratic.family.slope
            other = OtherGame(game, stage_for(game, slope) if stated.keeps_slope else None)
        if self.has_demands:
            todays = None if limits is None else float(limits[variant, place])
            demands, self.names = demands_on(self.brief, goal, name, todays, stated, self.caution)
        myopic = Pose(0 * game.trend, 0 * game.trend, 0) if self.breaks else None
        patience = float(strategy.patience())
        return StrategyInGame(
            other,
            game.family.known_costs,
            goal.known[PRINCIPAL],
            goal.discounts,
            patience * strategy.plans_ahead,
            patience,
            pose or myopic,
            demands,
        )

    def corrections(self, group: Group, figures: PlayFigures, burdens: Burdens | None) -> tuple:
        """What to add to `once` and `each_round`, so that each quantile is the true one."""
        once, each_round = np.zeros(figures.once.shape), np.zeros(figures.each_round.shape)
        if burdens is None or group.plays.demands is None:
            return once, each_round
        demands, clock = group.plays.demands, self.goal.game.clock
        for i in range(len(once)):
            bounds, own = jax.tree.map(operator.itemgetter(i), (demands.burdens, burdens))
            is_linear = not (own.first[1:, 1:].any() or own.rounds.form[:, 1:, 1:].any())
            if not bounds.spread.any() or (is_linear and demands.absent is None):
                continue
            points = _with_ones(type_draws(self.goal.game))
            for j in np.flatnonzero(bounds.spread[:-1]).tolist():
                once[i, j] = _excess(own.first, points, bounds, j) - figures.once[i, j]
            if bounds.spread[-1] and bounds.sign[-1]:
                limit = np.inf if demands.absent is None else bounds.limit
                for t, states in _states(own, limit, points.shape[1], clock):
                    excess = _excess(own.rounds.form[t], states, bounds, -1)
                    each_round[i, t, 0] = excess - figures.each_round[i, t, 0]
        return once, each_round


def _with_ones(draws: Array) -> Array:
    return above(np.ones((1, draws.shape[1])), draws)


def _excess(form: Array, points: Array, bounds: BurdenBounds, place: int) -> float:
    quantile = sampled_quantile(form, points, NormalDist().cdf(bounds.z[place]))
    return bounds.sign[place] * (quantile - bounds.limit) / bounds.unit


def _states(
    burdens: Burdens, limit: float, count: int, clock: Clock
) -> Iterator[tuple[int, Array]]:
    """Each scored round's equally likely states, of those who join at this `limit`."""
    first, joiners, rounds = burdens
    types = len(first) - 1
    draws, noise = np.split(normal_points(count, types + rounds.mean.shape[1], 0).T, [types])
    joins = (_with_ones(draws) * (first @ _with_ones(draws))).sum(axis=0) <= limit
    gaps, noise = draws[:, joins] - joiners.mean[1:, None], noise[:, joins]
    for t in range(clock.history, clock.rounds if joins.any() else 0):
        _, mean, covariance, loading = (each[t] for each in rounds)
        rest = covariance - loading @ joiners.covariance[1:, 1:] @ loading.T
        variances, axes = np.linalg.eigh(rest)  # Rounding may leave some just below zero.
        root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
        yield t, mean[:, None] + loading @ gaps + root @ noise
