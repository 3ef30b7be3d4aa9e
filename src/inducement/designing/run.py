"""The steps of a design: score the rivals, tune them, search, and bound the result."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import NamedTuple, TypeAlias

from inducement.cases.case import Case
from inducement.cases.evaluator import Evaluator
from inducement.designing.data import DesignData
from inducement.designing.explanation import with_own_estimates
from inducement.designing.floors import Floors, floors
from inducement.designing.goal import Goal, exact_agent, exact_rule
from inducement.designing.progress import DesignProgress, Listener
from inducement.designing.rivals import Rival, rival
from inducement.designing.search import RuleSearch, SearchedRule
from inducement.designing.tuning import Tuned, tune
from inducement.model.names import AGENT
from inducement.model.protocol import Strategy
from inducement.model.quadratic.linear import LinearRule
from inducement.numerics.machine import one_blas_thread
from inducement.numerics.small import TINY
from inducement.rules.filtered import filter_rule
from inducement.rules.published import after_every, after_rounds
from inducement.rules.tabulated import Tabulated, tabulate
from inducement.solvers.exact.dynamics import state_size
from inducement.solvers.exact.pairings import require_room
from inducement.solvers.interface import Accuracy
from inducement.spec.checking import require_known
from inducement.spec.errors import InputError, NoSolutionError

Against: TypeAlias = str | Sequence[str] | Mapping[str, float] | None
"""A strategy's name, several names, or a share for each name. None is all the linear ones."""

_REMEDY = (
    "In any other game, compare rules with `inducement audit`, and their settings with "
    "`inducement sweep`."
)


class DesignOptions(NamedTuple):
    """The arguments of `inducement.design` that shape the work."""

    against: Against
    worst_case: bool
    tune: bool
    floors: bool
    max_steps: int


@one_blas_thread()
def run_design(case: Case, options: DesignOptions, listen: Listener) -> DesignData:
    """Design a rule. Raises `NotQuadraticError` for a game that is not quadratic."""
    game = case.game
    game.require_types("a designed rule", "get the best contract from `solve`")
    game.require_quadratic("design", _REMEDY)
    if game.is_endless:
        raise InputError("horizon: a designed rule needs a last round. Give a number of rounds.")
    require_room(game, case.rules)
    # No agent can steer a rule that never publishes, so every strategy can be built against it.
    fixed = filter_rule(game, after_rounds(game, []))
    linear = {
        name: strategy
        for name, strategy in case.strategies.items()
        if exact_agent(game, name, strategy, fixed) is not None
    }
    goal = _goal(case, options, linear)
    _require_well_posed(goal, fixed)

    rivals = [rival(case, goal, name, listen) for name in case.rules]
    exact = [each for each in rivals if each.is_exact]
    tuned = []
    if options.tune:
        listen(DesignProgress("tuning"))
        tuned = tune(goal, {each.name: each.rule for each in exact}, case.rules)
    found, origin = _best_rule(goal, [*exact, *tuned], fixed, options.max_steps, listen)

    table = tabulate(found.rule)
    if origin is None:
        shares = goal.shares or dict.fromkeys(goal.strategies, 1.0)
        table = with_own_estimates(table, goal, max(shares, key=lambda name: (shares[name], name)))
    rule = Tabulated.of(table)
    alone = dataclasses.replace(case, rules={"designed": rule}, strategies=linear)
    rows = Evaluator(alone, Accuracy()).rows()
    bounds = floors(goal, goal.score(found.rule).principal_cost) if options.floors else Floors()
    return DesignData(
        case, goal, rule, rows, rivals, tuned, bounds, found.steps, found.converged, origin
    )


def _goal(case: Case, options: DesignOptions, linear: Mapping[str, Strategy]) -> Goal:
    against = options.against
    shares = _shares(case, list(linear or case.strategies) if against is None else against)
    if options.worst_case and isinstance(against, Mapping):
        raise InputError("the worst case takes no shares. Name the strategies without them.")
    is_worst = (options.worst_case or against is None) and len(shares) > 1
    targets = {name: case.strategies[name] for name in shares}
    return Goal(case.game, targets, None if is_worst else shares)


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


def _require_well_posed(goal: Goal, fixed: LinearRule) -> None:
    if goal.pay_is_unbounded_below and goal.game.outside_cost is None:
        raise InputError(
            "agent.outside_cost: a design needs this here, or the principal would cut pay without "
            "limit. Give the highest cost per round at which the agent still takes part, as in "
            "--set agent.outside_cost=0. With the type known, the agent's cost is now "
            f"{goal.known[AGENT]:z.6g}."
        )
    for name in goal.strategies:
        goal.agent(name, fixed)


def _best_rule(
    goal: Goal, others: list[Rival | Tuned], fixed: LinearRule, max_steps: int, listen: Listener
) -> tuple[SearchedRule, str | None]:
    """The best rule found, and the name of the other rule that it is, if no search beat that."""
    game = goal.game

    def search_from(base: LinearRule) -> SearchedRule:
        return RuleSearch(goal, base, fixed).run(max_steps, listen)

    listen(DesignProgress("searching"))
    found = search_from(filter_rule(game, after_every(game, 1), queued=0))
    score = goal.score(found.rule)
    acceptable = [each for each in others if each.score.acceptable]
    other = min(acceptable, key=lambda each: each.score.rank, default=None)
    if other is None and not score.acceptable:
        raise NoSolutionError(
            "agent.outside_cost: no rule was found under which the agent's cost is this low; the "
            f"nearest gives {score.agent_cost:z.6g}. Raise it, or allow more steps."
        )
    if other is None or score.rank <= other.score.rank:
        return found, None
    # That rule may have a memory, modes or noise that the first search lacks, so build on it.
    base = exact_rule(game, other.rule)
    assert base is not None
    tied = score.acceptable and score.principal_cost - other.score.principal_cost < goal.negligible
    if not tied and state_size(base) <= 3 * TINY:
        listen(DesignProgress("searching again", other.name))
        found = search_from(base)
        if goal.score(found.rule).rank < other.score.rank:
            return found, None
    return found._replace(rule=base), other.name
