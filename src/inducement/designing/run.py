"""The design's entry point."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import TypeAlias

from inducement.api.audit import audit
from inducement.cases.case import Case, LineUp, Source, case_of
from inducement.designing.explanation import with_own_estimates
from inducement.designing.floors import Floors
from inducement.designing.floors import floors as both_floors
from inducement.designing.goal import UNBOUNDED, Goal, Score
from inducement.designing.result import DESIGNED, Design, Rival
from inducement.designing.search import Found, Search
from inducement.designing.tuning import Tuned
from inducement.designing.tuning import tune as tune_rules
from inducement.model.names import AGENT
from inducement.model.protocol import Rule
from inducement.model.quadratic.linear import LinearAgent, LinearRule
from inducement.numerics.machine import one_blas_thread
from inducement.numerics.small import TINY
from inducement.report.numbers import format_number
from inducement.rules.filtered import filter_rule
from inducement.rules.fixed import Fixed
from inducement.rules.published import after_every
from inducement.rules.tabulated import Tabulated, tabulate
from inducement.solvers.exact.dynamics import state_size
from inducement.solvers.exact.pairings import require_room
from inducement.spec.checking import require_known, require_whole
from inducement.spec.errors import InputError, NoSolutionError, located
from inducement.strategies.forward_looking import ForwardLooking

Against: TypeAlias = str | Sequence[str] | Mapping[str, float] | None
Say: TypeAlias = Callable[[str], None]

_SECONDS_BETWEEN_REPORTS = 2


@one_blas_thread()
def design(
    scenario: Source = "prototype",
    against: Against = None,
    *,
    worst_case: bool = False,
    rules: LineUp = None,
    strategies: LineUp = None,
    tune: bool = True,
    floors: bool = True,
    max_steps: int = 2000,
    progress: Say | None = None,
) -> Design:
    """Search for the linear rule that costs the principal least once the agent best-responds.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        against: A strategy's name; several names, for a population split equally; or a mapping
            from names to shares. The default is the worst case over all the strategies.
        worst_case: Minimise the highest cost among the named strategies, not the mean.
        rules: Replaces the scenario's rules, with which the design is compared.
        strategies: Replaces the scenario's strategies, from which `against` picks.
        tune: Also find the best setting of each simple rule.
        floors: Also compute the two floors, where they hold.
        max_steps: The most steps that a search may take.
        progress: Called with a line of text now and then, such as `print`.
    """
    require_whole("max_steps", max_steps, 1, 10**7)
    case, say = case_of(scenario, rules, strategies), progress or (lambda line: None)
    with located(case.name):
        case.game.require_quadratic("design", "Compare rules with `inducement audit`.")
        require_room(case.game, case.rules)
        resting = Fixed().build(case.game)
        linear = {
            name: strategy
            for name, strategy in case.strategies.items()
            if isinstance(strategy.build(case.game, resting), LinearAgent)
        }
        shares = _shares(case, list(linear or case.strategies) if against is None else against)
        is_worst = worst_case or against is None
        if worst_case and isinstance(against, Mapping):
            raise InputError("the worst case takes no shares. Name the strategies without them.")
        targets = {name: case.strategies[name] for name in shares}
        goal = Goal(case.game, targets, None if is_worst and len(shares) > 1 else shares)
        _require_well_posed(goal, resting)
        rivals = [_rival(case, goal, name, rule, say) for name, rule in case.rules.items()]
        if tune:
            say("Tuning the simple rules.")
        tuned = tune_rules(goal, case.rules) if tune else []
        found, origin = _best_rule(
            goal, [*(r for r in rivals if r.is_exact), *tuned], max_steps, say
        )
        table = tabulate(found.rule)
        if origin is None:
            keenest = max(targets, key=lambda name: (shares[name], name))
            table = with_own_estimates(table, goal, keenest)
        rule = Tabulated.of(table)
        rows = audit(case.game, rules={DESIGNED: rule}, strategies=linear).rows
        limits = both_floors(goal, goal.score(found.rule).principal_cost) if floors else Floors()
        return Design(case, goal, rule, rows, rivals, tuned, limits, *found[1:], origin)


def _shares(case: Case, against: str | Sequence[str] | Mapping[str, float]) -> dict[str, float]:
    """Each named strategy's share of the population. They sum to one."""
    names = [against] if isinstance(against, str) else against
    given = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names, 1.0)
    require_known("against", given, case.strategies, "a strategy of this scenario")
    for name, share in given.items():
        if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= share < math.inf:
            raise InputError(f"against: {name}'s share must be a number, 0 or more, not {share!r}.")
    if not (total := sum(given.values())):
        raise InputError("against: name at least one strategy, with a share above zero.")
    return {name: float(share / total) for name, share in given.items() if share > 0}


def _require_well_posed(goal: Goal, resting: LinearRule) -> None:
    if goal.pay_is_bottomless and goal.game.outside_cost is None:
        usual = format_number(float(goal.known[AGENT]))
        raise InputError(
            "agent.outside_cost: a design needs this here, or the principal would cut pay without "
            "limit. Give the highest cost per round at which the agent still takes part, as in "
            f"--set agent.outside_cost=0. If she knew his type, he would now pay {usual}."
        )
    for name in goal.strategies:
        goal.agent(name, resting)


def _rival(case: Case, goal: Goal, name: str, rule: Rule, say: Say) -> Rival:
    with located(f"principal.rules.{name}"):
        built = rule.build(goal.game)
    if isinstance(built, LinearRule):
        return Rival(name, rule, goal.score(built), "exact")
    say(f"Simulating {name}, which is not linear.")
    # A search may copy the play of any strategy that needs no search of its own.
    scripted = {n: s for n, s in case.strategies.items() if not isinstance(s, ForwardLooking)}
    played = audit(goal.game, rules={name: rule}, strategies=scripted | goal.strategies).rows
    rows = [row for row in played if row.strategy in goal.strategies]
    method = "searched" if any(row.method == "searched" for row in rows) else "simulated"
    if not all(row.is_bounded for row in rows):
        return Rival(name, rule, UNBOUNDED, method)
    hers = goal.combined({row.strategy: row.principal_cost for row in rows})
    his = max(row.values["agent_cost"] for row in rows)
    stderr = goal.combined({row.strategy: row.stderrs["principal_cost"] for row in rows})
    return Rival(name, rule, Score(hers, his, goal.is_attractive(his)), method, stderr)


def _best_rule(
    goal: Goal, rivals: list[Rival | Tuned], max_steps: int, say: Say
) -> tuple[Found, str | None]:
    """The best rule found, and the name of the rival that it is, if no search improved on it."""
    game, due = goal.game, -math.inf

    def report(steps: int, cost: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_REPORTS
            say(f"  step {steps:,}: cost {format_number(cost, 6)}")

    def search_from(base: LinearRule) -> Found:
        return Search(goal, base, Fixed().build(game)).run(max_steps, report)

    say("Searching for the best linear rule.")
    found = search_from(filter_rule(game, after_every(game, 1), queued=0))
    score = goal.score(found.rule)
    acceptable = [each for each in rivals if each.score.acceptable]
    rival = min(acceptable, key=lambda each: each.score.rank, default=None)
    if rival is None and not score.acceptable:
        raise NoSolutionError(
            "agent.outside_cost: no rule was found under which the agent's cost is this low; the "
            f"nearest gives {format_number(score.agent_cost)}. Raise it, or allow more steps."
        )
    if rival is None or score.rank <= rival.score.rank:
        return found, None
    # A rival may have a memory, modes or noise that the first search lacks, so build on it.
    base = rival.rule.build(game)
    assert isinstance(base, LinearRule)
    tied = score.acceptable and score.principal_cost - rival.score.principal_cost < goal.negligible
    if not tied and state_size(base) <= 3 * TINY:
        say(f"Searching again, from {rival.name}.")
        found = search_from(base)
        if goal.score(found.rule).rank < rival.score.rank:
            return found, None
    return found._replace(rule=base), rival.name
