"""What a fit is asked: a scenario, a log, the rules behind it, and the numbers to estimate."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from inducement.cases.case import Source, case_of
from inducement.files.scenario import Scenario
from inducement.fitting.unknowns import DISCOUNT, Unknown, effort_costs, unknowns_of
from inducement.model.game import Game
from inducement.model.protocol import Rule
from inducement.replay.arms import Arm, arms_of, case_for_log, has_rule_column
from inducement.replay.records import LogSource, Records, read_records
from inducement.spec.errors import InputError, located


class FitRequest(NamedTuple):
    """The same for every engine."""

    stated: Scenario
    """The scenario as it was given. The rules keep its numbers throughout."""
    records: Records
    unknowns: list[Unknown]
    """The discount is last, if it is among them."""
    arms: list[Arm]
    """The log's parts, each under one rule. Empty if no rule is named, and none is needed."""
    round_effects: bool

    @property
    def game(self) -> Game:
        return self.stated.game

    @property
    def rules(self) -> dict[str, Rule]:
        return {arm.name: arm.rule for arm in self.arms}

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
        if not case_of(stated, rule).as_played().game.has_contract:
            raise InputError(
                "`fit` reads a log of announced contracts, and a rule that `responds` announces "
                "none. Name another rule."
            )
        unknowns = unknowns_of(stated, estimate, fix)
    # Logged pay shows a linear contract's offset, but not where a kinked one's thresholds lay.
    needs_rule = not case.game.contract_is_affine or any(x.name == DISCOUNT for x in unknowns)
    needs_rule |= case.game.peers is not None
    if rule is None and not needs_rule and not has_rule_column(case.game, log_options):
        records = read_records(case.game, log, **log_options)
        return FitRequest(stated, records, unknowns, [], round_effects)
    case = case_for_log(stated, rule, log_options)
    with_cost = any(each.needs_cost for each in case.rules.values())
    records = read_records(case.game, log, with_cost=with_cost, **log_options)
    return FitRequest(stated, records, unknowns, arms_of(case, records), round_effects)
