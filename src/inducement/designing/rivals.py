"""The scenario's own rules, measured as the design is."""

import dataclasses
from typing import NamedTuple

from inducement.cases.case import Case
from inducement.cases.evaluator import Evaluator
from inducement.designing.linear.goal import UNBOUNDED, Goal, RuleScore, exact_rule
from inducement.designing.progress import DesignProgress, Listener
from inducement.model.protocol import Rule
from inducement.solvers.interface import Accuracy
from inducement.spec.errors import located


class Rival(NamedTuple):
    """One of the scenario's rules."""

    name: str
    rule: Rule
    score: RuleScore
    method: str = "exact"
    """The least certain among its rows."""
    stderr: float = 0.0
    """Of a sampled principal's cost, or a bound on it where several strategies are combined."""
    error: float = 0.0
    """The same for a cost from a grid."""

    @property
    def is_exact(self) -> bool:
        return self.method == "exact"


def rival(case: Case, goal: Goal, name: str, listen: Listener) -> Rival:
    """Score one of the case's rules, with the most accurate solver that can take it."""
    rule = case.rules[name]
    with located(f"principal.rules.{name}"):
        linear = exact_rule(goal.game, rule)
    if linear is not None:
        return Rival(name, rule, goal.score(linear))
    listen(DesignProgress("evaluating", name))
    # A search may copy the play of any strategy that needs no search of its own.
    scripted = {key: each for key, each in case.strategies.items() if not each.plans_ahead}
    alone = dataclasses.replace(case, rules={name: rule}, strategies=scripted | goal.strategies)
    rows = [row for row in Evaluator(alone, Accuracy()).rows() if row.strategy in goal.strategies]
    method = max(rows, key=lambda row: (row.method == "searched", row.is_sampled)).method
    if not all(row.is_bounded for row in rows):
        return Rival(name, rule, UNBOUNDED, method)
    cost = goal.combined({row.strategy: row.principal_cost for row in rows})
    stderr = goal.combined({row.strategy: row.stderrs.get("principal_cost", 0.0) for row in rows})
    error = goal.combined({row.strategy: row.errors.get("principal_cost", 0.0) for row in rows})
    highest = max(row.values["agent_cost"] for row in rows)
    score = RuleScore(cost, highest, goal.is_attractive(highest))
    return Rival(name, rule, score, method, stderr, error)
