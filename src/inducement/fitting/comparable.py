"""Which of a scenario's rules are quick enough to audit many times over, as a fit's advice does."""

from inducement.files.scenario import Scenario
from inducement.model.protocol import Rule
from inducement.model.vetting import built_rule
from inducement.rules.menu import Menu
from inducement.solvers.choice import method_for
from inducement.solvers.interface import Job, Match
from inducement.spec.errors import InducementError

_MOST_ROUNDS = {"exact": 20_000, "grid": 60}


def comparable_rules(scenario: Scenario, method: str) -> dict[str, str]:
    """By name, the solver of each rule that is exact, or that needs a grid if the fit did too."""
    methods = {name: _method(scenario, rule) for name, rule in scenario.rules.items()}
    rounds = scenario.game.clock.rounds
    return {
        name: own
        for name, own in methods.items()
        if own in ("exact", method) and rounds <= _MOST_ROUNDS[own]
    }


def _method(scenario: Scenario, rule: Rule) -> str:
    game = scenario.game
    try:
        if game.clock.rounds > max(_MOST_ROUNDS.values()):
            return "too long"
        if isinstance(rule := rule.resolved(game), Menu):
            return "menu"
        return method_for(Job(game), Match(built_rule(rule, game), discount=0.5))
    except InducementError:
        return "refused"
