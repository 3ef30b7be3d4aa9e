"""A brief, as the numbers that the search for a menu reads."""

from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np

from inducement.cases.case import Case
from inducement.cases.expected_costs import absent_by_type
from inducement.designing.brief import Brief
from inducement.designing.linear.demands import held_share, holds_agents
from inducement.designing.linear.goal import Goal
from inducement.designing.menus.choices import Aims, Crowd, SmoothChoice, Stakes
from inducement.designing.menus.offers import shared_terms
from inducement.designing.menus.passes import OfferInputs
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.protocol import Strategy
from inducement.model.quadratic.linear import LinearAgent, Pose
from inducement.model.quadratic.one_round import myopic_play
from inducement.model.quadratic.stage import stage_for
from inducement.model.tally import discounts_for
from inducement.model.vetting import built_strategy
from inducement.numerics.arrays import Array
from inducement.numerics.quadrature import normal_points
from inducement.numerics.small import covariance_root
from inducement.rules.fixed import Fixed
from inducement.rules.tabulated import RuleTable, TabulatedRule
from inducement.solvers.by_type import Measure
from inducement.spec.errors import InputError, located

_POINTS = 512
_MOST_CHECKS = 18


class MenuPlay(NamedTuple):
    """One variant of the case, and one of the strategies."""

    case: Case
    strategy: Strategy
    pose: Pose | None


class MenuProblem:
    """What does not depend on the offers. `plays` goes by variant, then by strategy."""

    def __init__(self, brief: Brief) -> None:
        self.brief, self.game = brief, brief.case.game.quadratic
        cases = [brief.case_with(each.overrides) for each in brief.variants]
        self.plays = [
            MenuPlay(case, case.strategies[name], _pose(case, name))
            for case in cases
            for name in brief.names
        ]
        self.goal = Goal(brief.case.game, brief.strategies, brief.shares)
        self.scales = self.goal.scales
        self.cost_scales = np.r_[self.scales.costs, self.scales.outcomes]
        self.draws = normal_points(_POINTS, len(self.game.names.types), 0).T
        clock = self.game.clock
        ends = np.geomspace(1, self.game.horizon, _MOST_CHECKS // 3).round().astype(int)
        even = np.linspace(clock.history, clock.rounds - 1, _MOST_CHECKS // 3).astype(int)
        self.checks = np.unique([*(clock.history - 1 + ends), *(clock.rounds - ends), *even])
        if self.game.horizon <= _MOST_CHECKS:
            self.checks = np.arange(clock.history, clock.rounds)

    @property
    def breaks(self) -> list[int]:
        """Rounds at which a strategy stops posing."""
        return [int(each.pose.until) for each in self.plays if each.pose]

    @cached_property
    def aims(self) -> Aims:
        brief, goal = self.brief, self.goal
        if goal.pay_is_unbounded_below and not holds_agents(brief):
            raise InputError(
                "agent.outside_cost: a menu needs this here, with some agents to keep, or the "
                "principal would cut pay without limit. Give the highest cost per round at which "
                "the agent still takes part, as in --set agent.outside_cost=0."
            )
        return Aims(
            self.game.names.costs,
            brief.keep,
            brief.burden_limits is not None,
            brief.requirements,
            (held_share(brief, goal) or "average") if holds_agents(brief) else None,
            bool(goal.plain_pay.any()),
            goal.limits_discounted_cost,
        )

    @property
    def options(self) -> dict[str, bool]:
        """For `offer_play`."""
        plans = any(x.strategy.plans_ahead and x.strategy.patience() > 0 for x in self.plays)
        return {"plans": plans, "holds": bool(self.aims.holds)}

    def settings(self, base: RuleTable) -> list[OfferInputs]:
        """For offers that are built on this rule."""
        slope, nothing = self.game.stated_slope, np.zeros(len(self.game.names.types))
        constant = {} if slope is None else {"slope": slope[None]}
        shared = shared_terms(base, self.game)
        found = []
        for case, strategy, pose in self.plays:
            game = case.game.quadratic
            stage = None if slope is None else stage_for(game, slope)
            rule = TabulatedRule(
                game, base.first_memory, shared, constant, base.mode_transition, stage, None
            )
            patience = float(strategy.patience())
            pose = pose or (Pose(nothing, nothing, 0) if self.breaks else None)
            root = covariance_root(game.population.covariance)
            found.append(OfferInputs(rule, root, patience * strategy.plans_ahead, patience, pose))
        return found

    def stakes(self) -> Stakes:
        """With a first axis of plays."""
        limits = self.brief.burden_limits
        each = [
            self._stakes(play, None if limits is None else limits.flat[i])
            for i, play in enumerate(self.plays)
        ]
        return jax.tree.map(lambda *leaves: np.array(leaves, float), *each)

    def _stakes(self, play: MenuPlay, burden_limit: float | None) -> Stakes:
        game, scales = play.case.game, self.cost_scales
        ranges, times = game.quadratic.plausible, np.arange(game.clock.rounds)

        def weights(discounts: Array) -> Array:
            since = times - game.clock.history
            each = (since >= 0) * np.asarray(discounts)[..., None] ** np.maximum(since, 0)
            return each / each.sum(axis=-1, keepdims=True)

        known = self.game.family.offset[:, 1:] @ covariance_root(game.types.population.covariance)
        known = known * self.goal.plain_pay[:, None]
        sizes, absent = (known**2).sum(axis=1, keepdims=True), None
        if game.prices_leaving:
            absent = absent_by_type(game).form(Measure("cost", PRINCIPAL)) / scales[PRINCIPAL]
        outside, today = (
            x if x is None else x / scales[AGENT] for x in (game.outside_cost, burden_limit)
        )
        return Stakes(
            weights(discounts_for(game, [])),
            weights(play.strategy.patience()),
            known / np.where(sizes > 0, sizes, 1.0),
            outside,
            today,
            absent,
            ranges.lower if ranges else None,
            ranges.upper if ranges else None,
        )

    @cached_property
    def _metric(self) -> Array:
        """From standard draws to their effect on myopic play, scaled to a spread of at most 1."""
        at, game = self.game.positions, self.game
        play = myopic_play(game.family.stage)[1:, at.types] / self.scales.spread[1:, None]
        effect = play[at.types.stop - 1 :] @ covariance_root(game.population.covariance)
        return effect / (np.linalg.norm(effect, 2) or 1.0)

    def groups(self, count: int) -> Array:
        """`[count, types]`: the mean draws of groups of types that play alike."""
        from scipy.cluster.vq import kmeans2

        points = self.draws.T @ self._metric.T
        main = points @ np.linalg.svd(self._metric)[0][:, 0]
        labels = np.argsort(np.argsort(main)) * count // len(points)
        if np.ptp(main):
            first = np.array([points[labels == i].mean(axis=0) for i in range(count)])
            labels = kmeans2(points, first, iter=50, minit="matrix")[1]
        return np.array([self.draws.T[labels == i].mean(axis=0) for i in np.unique(labels)])

    def crowd(self, centres: Array, choice: SmoothChoice) -> Crowd:
        """Each type leans to the offer whose centre is nearest."""
        gaps = self._metric @ (self.draws - centres[..., None])
        mixtures = self.brief.mixtures().reshape(-1, len(self.plays))
        given = self.game.types, self.draws, (gaps**2).sum(axis=1), choice, self.checks
        return Crowd(*given, self.cost_scales, mixtures)


def _pose(case: Case, name: str) -> Pose | None:
    strategy, game = case.strategies[name], case.game
    if strategy.plans_ahead or strategy.is_myopic:
        return None
    with located(f"agent.strategies.{name}"):
        agent = built_strategy(strategy, game, Fixed().build(game))
    if not isinstance(agent, LinearAgent) or agent.pushes is not None:
        raise InputError(
            f"the strategy '{name}' is not linear, so no menu of linear rules can be designed "
            "against it. Choose myopic, mimic or forward-looking strategies with --against."
        )
    return agent.pose
