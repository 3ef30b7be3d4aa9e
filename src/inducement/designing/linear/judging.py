"""Scoring a linear rule by a brief, with no more of an audit than its demands need."""

from inducement.designing.brief import Brief
from inducement.designing.linear.demands import has_demands
from inducement.designing.linear.goal import UNBOUNDED, Goal, RuleScore, exact_rule
from inducement.designing.scoring import Score, score
from inducement.model.protocol import Rule
from inducement.solvers.interface import Accuracy


def audited(brief: Brief, rule: Rule) -> Score:
    """Only a plausible range needs each round's curves."""
    return score(brief, rule, None, Accuracy().keeping(curves=bool(brief.case.game.plausible)))


def judged(brief: Brief, goal: Goal, rule: Rule) -> RuleScore:
    """What `score` would find."""
    if not (has_demands(brief) or len(brief.variants) > 1 or brief.variants[0].overrides):
        linear = exact_rule(goal.game, rule)
        assert linear is not None
        return goal.score(linear)
    found = audited(brief, rule)
    if not found.is_bounded:
        return UNBOUNDED
    return RuleScore(found.principal_cost, found.agent_cost, found.acceptable, found.quit_share)
