"""The steps of a linear design: tune the simple rules, search, steady the result, and bound it."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from inducement.cases.expected_costs import absent_by_type
from inducement.designing.brief import Brief
from inducement.designing.linear.best_rule import Found, Other, best_rule
from inducement.designing.linear.demands import held_share, holds_agents
from inducement.designing.linear.explanation import with_own_estimates
from inducement.designing.linear.floors import Floors, floors_for
from inducement.designing.linear.goal import Goal, exact_agent, exact_rule, unsteerable_rule
from inducement.designing.linear.judging import judged
from inducement.designing.linear.tuning import Tuned
from inducement.designing.linear.tuning import tune as tune_rules
from inducement.designing.progress import DesignProgress, Listener
from inducement.model.game import Game
from inducement.model.names import PRINCIPAL
from inducement.model.protocol import Rule
from inducement.numerics.machine import one_blas_thread
from inducement.rules.menu import Menu
from inducement.rules.tabulated import Tabulated, tabulate
from inducement.spec.errors import NoEquilibriumError, NoSolutionError, located
from inducement.spec.keep import Keep


@dataclass(frozen=True, eq=False)
class LinearDesign:
    """The best linear rule that was found, the tuned simple rules, and the floors."""

    brief: Brief
    """The one that it meets: see `linear_brief`."""
    goal: Goal
    rule: Tabulated
    tuned: list[Tuned]
    floors: Floors
    steps: int
    converged: bool
    origin: str | None
    """The name of the simple rule that this is, if no search improved on it."""
    keeps_slope: bool
    holds: Keep | None
    """From every scored round on, the burden is within its limit for this share of the agents (of
    those who joined, if leavers are priced), or on average. None if the burden has no limit."""
    steady_actions: tuple[str, ...]
    """Those whose swings no cost prices, and which were therefore made steady."""
    steadiness_cost: float
    """What the principal gives up for that, per round."""


def why_no_linear_rule(brief: Brief) -> str | None:
    """A clause that says why no linear rule can be designed for this brief, if none can."""
    game = brief.case.game
    if reason := _why_not_in(game):
        return reason
    for name, strategy in brief.strategies.items():
        if exact_agent(game, name, strategy, unsteerable_rule(game)) is None:
            return f"the strategy '{name}' is not linear"
    for variant in brief.variants:
        other = brief.case_with(variant.overrides).game
        if other is not game and (reason := _why_not_in(other)):
            return f"at some of the uncertain numbers {reason}"
        if (other.horizon, other.clock.history) != (game.horizon, game.clock.history):
            return "the number of rounds is uncertain"
        if (other.risk_aversion is None) != (game.risk_aversion is None):
            return "the range of agent.risk_aversion reaches 0"
    return None


def _why_not_in(game: Game) -> str | None:
    if not game.names.types:
        return "the game has no types to learn"
    if game.is_endless:
        return "the game has no last round"
    if game.leaves_any_round:
        return "the agent may leave in any round"
    if game.peers is not None:
        return "the agents have peers"
    if game.why_not_quadratic:
        return f"the game is not quadratic ({game.why_not_quadratic})"
    if game.prices_leaving:
        try:
            absent_by_type(game)
        except NoSolutionError:
            return "principal.outside_cost is not quadratic in the types"
    return None


def linear_brief(brief: Brief) -> Brief:
    """The brief that a linear rule must meet.

    Today's burdens bind it only where there is a scheme today, or nothing else bounds pay.
    """
    goal = Goal(brief.case.game, brief.strategies, brief.shares)
    is_stated = goal.game.quadratic.stated_offset is not None
    if brief.burden_limits is None or is_stated or goal.pay_is_unbounded_below:
        return brief
    return dataclasses.replace(brief, burden_limits=None)


@one_blas_thread()
def design_linear(
    brief: Brief,
    starts: Mapping[str, Rule],
    *,
    todays_cost: float,
    tune: bool,
    floors: bool,
    max_steps: int,
    listen: Listener,
) -> LinearDesign:
    """`starts` are the scenario's rules, and the gain is measured from `todays_cost`.

    Raises `NoSolutionError`, naming the demands that conflict, if no rule is found that meets them.
    """
    brief, game = linear_brief(brief), brief.case.game
    goal, others = Goal(game, brief.strategies, brief.shares), []
    for name, start in starts.items():
        with located(f"principal.rules.{name}"):
            if _can_start_from(game, start):
                others.append(Other(name, start, judged(brief, goal, start)))
    if not np.isfinite(todays_cost):
        todays_cost = goal.known[PRINCIPAL]
    tuned = []
    if tune:
        listen(DesignProgress("tuning"))
        tuned = tune_rules(brief, goal, {each.name: each.rule for each in others}, starts)
    others += [Other(each.name, each.rule, each.score) for each in tuned]
    found = best_rule(brief, goal, others, todays_cost, max_steps, listen)
    actions = zip(game.names.principal_actions, goal.plain_pay, strict=True)
    return LinearDesign(
        brief,
        goal,
        _table_of(goal, found),
        tuned,
        floors_for(brief, goal, found.cost) if floors else Floors(),
        found.steps,
        found.converged,
        found.origin,
        goal.keeps_slope,
        (held_share(brief, goal) or "average") if holds_agents(brief) else None,
        tuple(name for name, is_plain in actions if is_plain and goal.swings_are_free),
        found.steadiness_cost,
    )


def _can_start_from(game: Game, rule: Rule) -> bool:
    """A rule that announces nothing has slopes that the design may not be free to use."""
    if isinstance(rule, Menu) or not rule.announces:
        return False
    try:
        return exact_rule(game, rule) is not None
    except NoEquilibriumError:
        return False


def _table_of(goal: Goal, found: Found) -> Tabulated:
    table = tabulate(found.rule)
    if found.origin is None:
        shares = goal.shares or dict.fromkeys(goal.strategies, 1.0)
        table = with_own_estimates(table, goal, max(shares, key=lambda name: (shares[name], name)))
    return Tabulated.of(table)
