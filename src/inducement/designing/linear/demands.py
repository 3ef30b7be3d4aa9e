"""A brief's demands on one strategy in one game, as the numbers that a search reads."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from inducement.cases.expected_costs import absent_by_type
from inducement.cases.rows import PRESENCE
from inducement.designing.brief import Brief
from inducement.designing.linear.goal import Goal
from inducement.designing.scoring import Demand
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.one_round import with_constant
from inducement.numerics.arrays import Array
from inducement.numerics.steps import Moments
from inducement.solvers.by_type import Measure
from inducement.solvers.traces import LIKELY
from inducement.spec.keep import DEFAULT_KEEP

_FEWEST_JOIN = 0.01
"""If nobody joined, no change to the rule would move its cost, and a search would stall."""


class BurdenBounds(NamedTuple):
    """Each bound is `sign·(mean + spread·(quantile at z − mean) − limit) ≤ 0`.

    The last is on the burden from each scored round on. The others are on the burden by first type.
    """

    limit: Array
    sign: Array
    spread: Array
    """1 for a bound on a share of the agents, and 0 for one on their mean."""
    z: Array
    unit: Array
    rises: Array
    """`[rounds, 2]`: what is added to the limit on the burden from then on, and on that round's."""


class SumBounds(NamedTuple):
    """`rows·(each sum under Goal.discounts) ≤ limits`, already scaled."""

    rows: Array
    limits: Array


class RangeBounds(NamedTuple):
    """The normal scores by which a mean must lie within each plausible range."""

    one_side: Array
    """If the other end is out of reach."""
    both_sides: Array
    half_chance: Array
    unit: Array


class Targets(NamedTuple):
    """The offsets of plain pay, beside those that the true type would be offered."""

    gaps: Array
    """`[actions, 1 + types + all actions]`: from (1, θ, offset) to each scaled gap."""
    overshoot: Array
    """`[actions, types]`: from a gap's response to each type, to how far its weights sum past 1."""


class Demands(NamedTuple):
    burdens: BurdenBounds | None
    sums: SumBounds
    ranges: RangeBounds | None
    targets: Targets | None
    absent: Array | None
    """If leavers are priced: the principal's outside cost, as a form in 1 and the type's draws."""


class DemandNames(NamedTuple):
    """The user's words for each bound, in the order of `PlayFigures`."""

    once: list[str]
    each_round: list[str]


class Caution(NamedTuple):
    """How far inside its bound a share or a chance is aimed, where an audit measures it apart."""

    share: float = 0.0
    chance: float = 0.0

    def after(self, broken: Sequence[Demand]) -> "Caution":
        """Further inside, by half as much again as these demands were missed by."""
        shares, chances = [0.0], [0.0]
        for each in broken:
            miss = 1e-5 + 1.5 * abs(each.found - each.limit)
            if each.kind == "plausible":
                chances.append(miss)
            elif each.kind == "keep" or each.name in PRESENCE:
                shares.append(miss)
        return Caution(self.share + max(shares), min(self.chance + max(chances), 0.9 * LIKELY))


def normal_score(share: float) -> float:
    return NormalDist().inv_cdf(min(max(share, 1e-12), 1 - 1e-12))


def held_share(brief: Brief, goal: Goal) -> float | None:
    """The share of agents who must be held in every round. None means their mean burden."""
    if brief.keep == "average" or goal.game.outside_cost is None:
        return None
    # To keep under half, the principal could gain without limit by making pay a lottery.
    return max(brief.keep or DEFAULT_KEEP, 0.5 * goal.pay_is_unbounded_below)


def holds_agents(brief: Brief) -> bool:
    """Whether anything bounds the agent's burden."""
    return bool(brief.keep or brief.case.game.prices_leaving or brief.burden_limits is not None)


def has_demands(brief: Brief) -> bool:
    """Whether anything is asked of a rule but a low cost."""
    return holds_agents(brief) or bool(brief.requirements or brief.case.game.plausible)


def demands_on(
    brief: Brief, goal: Goal, strategy: str, todays: float | None, stated: Goal, caution: Caution
) -> tuple[Demands, DemandNames]:
    """`goal` is for one variant's game, in which `todays` is the strategy's burden limit."""
    game, scales = goal.game, stated.scales
    unit = scales.costs[AGENT]
    limit = todays if game.outside_cost is None else float(game.outside_cost)
    burdens, names = None, DemandNames([], [])
    if limit is not None:
        burdens, names = _burden_bounds(brief, goal, strategy, limit, unit, caution.share)
    rows, limits = [], []
    for each in brief.requirements:
        if each.name not in PRESENCE:
            place = game.names.costs.index(each.name)
            sign = (1 if each.is_ceiling else -1) / np.r_[scales.costs, scales.outcomes][place]
            rows.append(sign * np.eye(len(goal.discounts))[place])
            limits.append(sign * each.bound)
            names.once.append(
                f"require {each.name} {'<=' if each.is_ceiling else '>='} {each.bound:g}"
            )
    if limit is not None and stated.limits_discounted_cost and holds_agents(brief):
        # Holding a less patient agent already stops the principal from paying ever later.
        applies = goal.strategies[strategy].patience() > game.principal_discount
        rows.append(applies * np.eye(len(goal.discounts))[-1] / unit)
        limits.append(limit / unit if applies else 1.0)
        names.once.append("the limit on the agent's cost under the principal's discount")
    sums = SumBounds(np.reshape(rows, (len(rows), len(goal.discounts))), np.array(limits))
    ranges = None
    if plausible := game.quadratic.plausible:
        chance, units = LIKELY - caution.chance, abs(plausible.rows) @ scales.spread
        one_side, both_sides = normal_score(1 - chance), normal_score(1 - chance / 2)
        ranges = RangeBounds(one_side, both_sides, chance / 2, np.where(units > 0, units, 1.0))
        names.each_round.extend(f"the plausible range of {x}" for x in plausible.names * 2)
    targets = _targets(stated) if stated.plain_pay.any() else None
    if targets:
        names.each_round.extend(["a target rises by no more than the record"] * len(targets.gaps))
        names.each_round.extend(["no round is worked at an expected loss"] * bool(burdens))
    absent = absent_by_type(game).form(Measure("cost", PRINCIPAL)) if game.prices_leaving else None
    return Demands(burdens, sums, ranges, targets, absent), names


def _targets(goal: Goal) -> Targets:
    at, spread, chosen = goal.game.positions, goal.scales.spread, goal.plain_pay
    offset = goal.game.quadratic.family.offset
    gaps = (np.hstack([-offset, np.eye(len(offset))]) / spread[at.principal_actions, None])[chosen]
    moved = -gaps[:, at.types] * spread[at.types]
    sizes = (moved**2).sum(axis=1, keepdims=True)
    return Targets(gaps, moved * spread[at.types] / np.where(sizes > 0, sizes, 1.0))


def _burden_bounds(
    brief: Brief, goal: Goal, strategy: str, limit: float, unit: float, caution: float
) -> tuple[BurdenBounds, DemandNames]:
    def bound(share: float | None, words: str, sign: float = 1.0) -> None:
        z = 0.0 if share is None else normal_score(share + sign * caution)
        bounds.append((sign, float(share is not None), z))
        names.append(words)

    bounds: list[tuple[float, float, float]] = []
    names: list[str] = []
    if goal.game.outside_cost is None:
        bound(None, "today's burden on the agent")
    elif brief.keep == "average":
        bound(None, "agent.outside_cost on average")
    elif brief.keep:
        bound(brief.keep, f"keep {100 * brief.keep:g}% of agents at agent.outside_cost")
    elif goal.game.prices_leaving:
        bound(_FEWEST_JOIN, "some agents join")
    for each in brief.requirements:
        if each.name in PRESENCE:
            leavers = each.name == "quit_share"
            words = f"require {each.name} {'<=' if each.is_ceiling else '>='} {each.bound:g}"
            share = 1 - each.bound if leavers else each.bound
            bound(share, words, 1.0 if leavers == each.is_ceiling else -1.0)
    bound(held_share(brief, goal), "hold the agent in every round", float(holds_agents(brief)))
    sign, spread, z = np.array(bounds).T
    rises = np.zeros((goal.game.clock.rounds, 2))
    if goal.game.outside_cost is None:
        patience = float(goal.strategies[strategy].patience())
        rises[goal.game.clock.history :] = _known_type_rises(goal.game.quadratic, patience)
    return BurdenBounds(limit, sign, spread, z, unit, rises), DemandNames(names[:-1], names[-1:])


def _known_type_rises(game: QuadraticGame, patience: float) -> Array:
    """`[scored rounds, 2]`: how far a known type's later burden, and cost, pass the first burden.

    A trend or a drift can raise these under any rule, today's too, and that claws nothing back.
    """
    types, costs = game.population, []
    for t in range(game.clock.rounds):
        costs.append((game.family.known_costs[AGENT] * with_constant(types).second).sum())
        pulled = Moments(types.mean - game.mean_type(t), types.covariance)
        pulled = pulled.mapped(np.diag(game.persistence), game.drift_covariance)
        types = pulled._replace(mean=pulled.mean + game.mean_type(t + 1))
    rows, total, mass = [], 0.0, 0.0
    for cost in reversed(costs[game.clock.history :]):
        total, mass = cost + patience * total, 1 + patience * mass
        rows.append((total / mass, cost))
    return np.maximum(np.array(rows[::-1]) - total / mass, 0)
