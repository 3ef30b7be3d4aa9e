"""The steps of a linear design: tune the simple rules, search, and bound the result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from inducement.designing.brief import Brief
from inducement.designing.linear.explanation import with_own_estimates
from inducement.designing.linear.floors import Floors
from inducement.designing.linear.floors import floors as floors_of
from inducement.designing.linear.goal import Goal, RuleScore, exact_agent, exact_rule
from inducement.designing.linear.search import RuleSearch, SearchedRule
from inducement.designing.linear.tuning import Tuned
from inducement.designing.linear.tuning import tune as tune_rules
from inducement.designing.progress import DesignProgress, Listener
from inducement.model.game import Game
from inducement.model.protocol import Rule
from inducement.model.quadratic.linear import LinearRule
from inducement.numerics.machine import one_blas_thread
from inducement.numerics.small import TINY
from inducement.rules.filtered import filter_rule
from inducement.rules.published import after_every, after_rounds
from inducement.rules.tabulated import Tabulated, tabulate
from inducement.solvers.exact.dynamics import state_size
from inducement.spec.errors import NoSolutionError, located


@dataclass(frozen=True, eq=False)
class LinearDesign:
    """The best linear rule that was found, the tuned simple rules, and the floors."""

    goal: Goal
    rule: Tabulated
    tuned: list[Tuned]
    floors: Floors
    steps: int
    converged: bool
    origin: str | None
    """The name of the simple rule that this is, if no search improved on it."""
    keeps_slope: bool


class _Other(NamedTuple):
    name: str
    rule: Rule
    score: RuleScore


def _unsteerable(game: Game) -> LinearRule:
    """No agent can steer a rule that never publishes, so every strategy can be built against it."""
    return filter_rule(game, after_rounds(game, []))


def why_no_linear_rule(brief: Brief) -> str | None:
    """A clause that says why no linear rule can be designed for this brief, if none can."""
    game = brief.case.game
    if not game.names.types:
        return "the game has no types to learn"
    if game.why_not_quadratic:
        return f"the game is not quadratic ({game.why_not_quadratic})"
    if game.is_endless:
        return "the game has no last round"
    if game.leaves_any_round:
        return "the agent may leave in any round"
    for name, strategy in brief.strategies.items():
        if exact_agent(game, name, strategy, _unsteerable(game)) is None:
            return f"the strategy '{name}' is not linear"
    return None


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
    """`starts` are the scenario's rules. Raises `NoSolutionError` if no rule meets the brief."""
    game = brief.case.game
    goal = Goal(game, brief.strategies, brief.shares)
    exact = []
    for name, start in starts.items():
        with located(f"principal.rules.{name}"):
            if (linear := exact_rule(game, start)) is not None:
                exact.append(_Other(name, start, goal.score(linear)))
    tuned = []
    if tune:
        listen(DesignProgress("tuning"))
        tuned = tune_rules(goal, {each.name: each.rule for each in exact}, starts)
    found, origin = _best_rule(goal, [*exact, *tuned], _unsteerable(game), max_steps, listen)

    table = tabulate(found.rule)
    if origin is None:
        shares = goal.shares or dict.fromkeys(goal.strategies, 1.0)
        table = with_own_estimates(table, goal, max(shares, key=lambda name: (shares[name], name)))
    bounds = floors_of(goal, goal.score(found.rule).principal_cost) if floors else Floors()
    rule = Tabulated.of(table)
    return LinearDesign(
        goal, rule, tuned, bounds, found.steps, found.converged, origin, goal.keeps_slope
    )


def _best_rule(
    goal: Goal, others: list[_Other | Tuned], fixed: LinearRule, max_steps: int, listen: Listener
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
