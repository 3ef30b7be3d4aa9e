"""How much of the agent's play is owed to the game's ending."""

import dataclasses
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from inducement.analysis.audit.rows import Row, Trace, details
from inducement.analysis.case import Case
from inducement.analysis.passes import shareable
from inducement.engine.backward import best_response
from inducement.engine.forward import moment_pass
from inducement.engine.tally import discounts_for
from inducement.model.benchmarks import known_type_costs
from inducement.model.game import Game
from inducement.model.linear import LinearRule
from inducement.model.protocol import Rule
from inducement.model.stage import PRINCIPAL
from inducement.spec.errors import InducementError, UnboundedGainError
from inducement.strategies.forward_looking import ForwardLooking

LONGEST_HORIZON = 500
"""The check trebles an audit's time, so longer games are reported as unchecked."""
EXTRA_ROUNDS = 100


class Continuing(NamedTuple):
    """The same scored rounds, played by an agent who expects `EXTRA_ROUNDS` more."""

    principal_cost: float | None
    """None if his gain would then be unbounded."""
    trace: Trace | None


class Unchecked(StrEnum):
    """Why a forward-looking agent's row was not checked."""

    LONG_GAME = "long game"
    NOT_EXACT = "not exact"
    NO_LONGER_RULE = "no longer rule"


class Ending(NamedTuple):
    """Each bounded row of a forward-looking agent is in one of these, by rule and strategy."""

    checked: dict[tuple[str, str], Continuing]
    unchecked: dict[tuple[str, str], Unchecked]


def check_ending(case: Case, rules: dict[str, Rule], rows: list[Row], curves: bool) -> Ending:
    """Find each exact best response again, for an agent who expects the game to go on."""
    ending = Ending({}, {})
    longer = case.game.with_horizon(case.game.horizon + EXTRA_ROUNDS)
    for row in rows:
        strategy, key = case.strategies[row.strategy], (row.rule, row.strategy)
        if not (isinstance(strategy, ForwardLooking) and row.is_bounded):
            continue
        if case.game.horizon > LONGEST_HORIZON:
            ending.unchecked[key] = Unchecked.LONG_GAME
        elif row.method != "exact":
            ending.unchecked[key] = Unchecked.NOT_EXACT
        elif (rule := _built_for(longer, rules[row.rule])) is None:
            ending.unchecked[key] = Unchecked.NO_LONGER_RULE
        else:
            ending.checked[key] = _continuing(case.game, rule, strategy.discount, curves)
    return ending


def _built_for(longer: Game, rule: Rule) -> LinearRule | None:
    """None for a saved rule that stops sooner, or an equilibrium that is not found."""
    try:
        built = rule.build(longer)
    except InducementError:
        return None
    return built if isinstance(built, LinearRule) else None


def _continuing(game: Game, longer_rule: LinearRule, discount: float, curves: bool) -> Continuing:
    try:
        agent = shareable(best_response(longer_rule, discount), longer_rule)
    except UnboundedGainError:
        return Continuing(None, None)
    # The longer game's plans, followed only for the real game's rounds.
    clock = dataclasses.replace(game.clock, capacity=longer_rule.game.clock.capacity)
    rule = dataclasses.replace(longer_rule, game=dataclasses.replace(game, clock=clock))
    forms, discounts = game.family.known_costs, discounts_for(game, [])
    excess, record = moment_pass(rule, agent, forms, discounts, curves=curves)
    known = known_type_costs(game)[PRINCIPAL]
    cost = float(known + excess.sums[PRINCIPAL] / excess.mass[PRINCIPAL])
    return Continuing(cost if np.isfinite(cost) else None, details(game, record).get("trace"))
