"""From searches to one rule, which an audit confirms to meet the brief."""

from collections.abc import Sequence
from typing import NamedTuple

from inducement.designing.brief import Brief
from inducement.designing.linear.demands import Caution, has_demands, holds_agents
from inducement.designing.linear.goal import Goal, RuleScore, exact_rule
from inducement.designing.linear.judging import audited
from inducement.designing.linear.problem import RuleProblem
from inducement.designing.linear.search import RuleSearch, SearchEnd
from inducement.designing.progress import DesignProgress, Listener
from inducement.model.protocol import Rule
from inducement.model.quadratic.linear import LinearRule
from inducement.numerics.small import TINY
from inducement.rules.filtered import filter_rule
from inducement.rules.published import after_every
from inducement.rules.tabulated import Tabulated, tabulate
from inducement.solvers.exact.dynamics import state_size
from inducement.spec.errors import NoSolutionError

STEADINESS_PRICE = 0.01
"""The share of the gain that may be given up for a steadier rule."""
_MOST_TIGHTENINGS = 4


class Other(NamedTuple):
    """A rule of the scenario, or a tuned one."""

    name: str
    rule: Rule
    score: RuleScore


class Found(NamedTuple):
    rule: LinearRule
    cost: float
    """Infinite if there is a conflict."""
    steps: int
    converged: bool
    conflict: tuple[str, ...] = ()
    steadiness_cost: float = 0.0
    origin: str | None = None


def best_rule(
    brief: Brief,
    goal: Goal,
    others: Sequence[Other],
    todays_cost: float,
    max_steps: int,
    listen: Listener,
) -> Found:
    """Search from `bayes`, and again from the best other rule if that costs less."""
    game, problem = goal.game, RuleProblem(brief, goal, Caution())

    def search_from(base: LinearRule) -> Found:
        return _searched(RuleSearch(problem, base), todays_cost, max_steps, listen)

    listen(DesignProgress("searching"))
    found = search_from(filter_rule(game, after_every(game, 1), queued=0))
    # Another rule's memory could undo what makes a target steady.
    usable = [x for x in others if x.score.acceptable and not goal.plain_pay.any()]
    other = min(usable, key=lambda each: each.score.rank, default=None)
    if other is not None and (cost := other.score.principal_cost) < found.cost:
        # That rule may have a memory, modes or noise that the first search lacks, so build on it.
        base = exact_rule(game, other.rule)
        assert base is not None
        fits = state_size(base) <= 3 * TINY
        fits &= len(base.mode_transition()) == 1 or not problem.has_demands
        if fits and found.cost - cost >= goal.negligible:
            listen(DesignProgress("searching again", other.name))
            found = min(found, search_from(base), key=lambda each: each.cost)
        if cost <= found.cost and not holds_agents(brief):  # Its own score checks no later round.
            return Found(base, cost, found.steps, found.converged, origin=other.name)
    if found.conflict:
        first, *rest = found.conflict
        kind = " whose targets never fall as the record rises" * bool(goal.plain_pay.any())
        raise NoSolutionError(
            f"no linear rule{kind} was found that meets this demand: {first}"
            + (f". It conflicts with: {'; '.join(rest)}" if rest else "")
            + (". Relax it, or allow more steps." if found.steps >= max_steps else ". Relax it.")
        )
    return found


def _searched(search: RuleSearch, todays_cost: float, max_steps: int, listen: Listener) -> Found:
    goal = search.problem.goal
    first_steps = max_steps - goal.swings_are_free * (max_steps // 4)
    best = end = _confirmed(
        search, search.run(search.start(), first_steps, listen), max_steps, listen
    )
    if goal.swings_are_free and not best.conflict and best.steps < max_steps:
        allowance = max(STEADINESS_PRICE * abs(todays_cost - best.cost), goal.negligible)
        end = search.steadied(best, allowance, max_steps, listen)
        end = _confirmed(search, end, max_steps, listen)
        if end.conflict:
            end = best._replace(steps=end.steps, converged=False)
    given_up = 0.0 if end.conflict else max(end.cost - best.cost, 0.0)
    converged = best.converged and end.converged
    return Found(search.rule_at(end.point), end.cost, end.steps, converged, end.conflict, given_up)


def _confirmed(search: RuleSearch, end: SearchEnd, max_steps: int, listen: Listener) -> SearchEnd:
    """Audit the rule, and aim further inside any share or chance that the audit finds broken.

    The two can differ where either rests on a sample of the types.
    """
    brief, goal = search.problem.brief, search.problem.goal
    for left in reversed(range(_MOST_TIGHTENINGS + 1)):
        if end.conflict or not has_demands(brief):
            break
        found = audited(brief, Tabulated.of(tabulate(search.rule_at(end.point))))
        if found.acceptable:
            break
        broken = [each for each in found.demands if not each.holds]
        if not (left and broken and end.steps < max_steps):
            names = tuple(f"{x.kind} {x.name}".strip() for x in broken) or ("a bounded gain",)
            return end._replace(cost=float("inf"), conflict=tuple(dict.fromkeys(names)))
        search.pose(RuleProblem(brief, goal, search.problem.caution.after(broken)))
        end = search.run(end.point, max_steps, listen)
    return end
