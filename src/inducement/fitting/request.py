"""What a fit is asked: a scenario, a log, the rules behind it, and the numbers to estimate."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from inducement.cases.case import Source, case_of
from inducement.files.scenario import Scenario
from inducement.fitting.unknowns import DISCOUNT, Unknown, effort_costs, unknowns_of
from inducement.model.game import Game
from inducement.model.protocol import Rule
from inducement.replay.records import LogSource, Records, read_records
from inducement.replay.replayer import case_with_one_rule
from inducement.spec.errors import InputError, located


class FitRequest(NamedTuple):
    """The same for every engine."""

    stated: Scenario
    """The scenario as it was given. The rules keep its numbers throughout."""
    records: Records
    unknowns: list[Unknown]
    """The discount is last, if it is among them."""
    rules: dict[str, Rule]
    """Those that set the contracts, one for each of the log's arms. Empty if none is known."""
    round_effects: bool

    @property
    def game(self) -> Game:
        return self.stated.game

    @property
    def tests_gaming(self) -> bool:
        return any(each.name == DISCOUNT for each in self.unknowns)

    @property
    def effort_costs(self) -> list[str]:
        """The parameters of the agent's own costs, whether or not they are estimated."""
        return effort_costs(self.stated)


def fit_request(
    scenario: Source,
    log: LogSource,
    estimate: Sequence[str] = (),
    fix: Sequence[str] = (),
    rule: str | Rule | None = None,
    round_effects: bool = False,
    **log_options: Any,
) -> FitRequest:
    """Check the arguments of `fit`, and read the log."""
    case = case_of(scenario)
    if case.scenario is None:
        raise InputError("a fit needs a scenario, whose numbers have names. Use `from_formulas`.")
    stated = case.scenario
    with located(case.name):
        case.game.require_types("`fit`", "get the one contract for every round from `solve`")
        unknowns = unknowns_of(stated, estimate, fix)
    rules = {}
    if rule is not None or any(each.name == DISCOUNT for each in unknowns):
        rules = case_with_one_rule(stated, rule).rules
    with_cost = any(each.needs_cost for each in rules.values())
    records = read_records(case.game, log, with_cost=with_cost, **log_options)
    return FitRequest(stated, records, unknowns, rules, round_effects)
