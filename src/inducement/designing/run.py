"""The steps of a design: score the rivals, tune them, search, and bound the result."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import NamedTuple, TypeAlias

from inducement.cases.case import Case
from inducement.cases.evaluator import Evaluator
from inducement.designing.brief import Brief
from inducement.designing.data import DesignData
from inducement.designing.linear.goal import Goal, exact_agent
from inducement.designing.linear.run import design_linear
from inducement.designing.progress import Listener
from inducement.designing.rivals import rival
from inducement.model.names import AGENT
from inducement.model.protocol import Strategy
from inducement.model.quadratic.linear import LinearRule
from inducement.numerics.machine import one_blas_thread
from inducement.rules.filtered import filter_rule
from inducement.rules.published import after_rounds
from inducement.solvers.exact.pairings import require_room
from inducement.solvers.interface import Accuracy
from inducement.spec.checking import require_known
from inducement.spec.errors import InputError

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
    found = design_linear(
        Brief(
            case,
            tuple(goal.strategies),
            goal.shares,
            None if game.outside_cost is None else "average",
        ),
        case.rules,
        todays_cost=min(each.score.principal_cost for each in rivals),
        tune=options.tune,
        floors=options.floors,
        max_steps=options.max_steps,
        listen=listen,
    )
    alone = dataclasses.replace(case, rules={"designed": found.rule}, strategies=linear)
    rows = Evaluator(alone, Accuracy()).rows()
    return DesignData(
        case,
        goal,
        found.rule,
        rows,
        rivals,
        found.tuned,
        found.floors,
        found.steps,
        found.converged,
        found.origin,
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
