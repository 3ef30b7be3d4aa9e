"""How much of the agent's play is owed to the game's ending."""

import dataclasses
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from inducement.cases.case import Case
from inducement.cases.rows import Row
from inducement.model.game import Game
from inducement.model.players import Principal
from inducement.model.protocol import Rule
from inducement.simulate.simulation import Sampling
from inducement.solvers.choice import evaluate
from inducement.solvers.interface import Accuracy, Job, Match
from inducement.solvers.traces import Trace
from inducement.spec.errors import InducementError

LONGEST_HORIZON = 500
"""The check trebles an audit's time, so longer games are reported as unchecked."""
EXTRA_ROUNDS = 100


class Continuing(NamedTuple):
    """The same scored rounds, played by an agent who expects `EXTRA_ROUNDS` more."""

    principal_cost: float | None
    """None if the agent's gain would then be unbounded."""
    trace: Trace | None


class Unchecked(StrEnum):
    """Why a forward-looking agent's row was not checked."""

    LONG_GAME = "long game"
    NOT_EXACT = "not exact"
    CHOICE = "agents choose"
    NO_LONGER_RULE = "no longer rule"


class Ending(NamedTuple):
    """Each bounded row of a forward-looking agent is in one of these, by rule and strategy."""

    checked: dict[tuple[str, str], Continuing]
    unchecked: dict[tuple[str, str], Unchecked]


def check_ending(
    case: Case, rules: Mapping[str, Rule], rows: Sequence[Row], curves: bool
) -> Ending:
    """Find each exact best response again, for an agent who expects the game to go on."""
    if case.game.is_endless:
        return Ending({}, {})
    unchecked, matches = {}, {}
    longer = case.game.with_horizon(case.game.horizon + EXTRA_ROUNDS)
    principals: dict[str, Principal | None] = {}
    for row in rows:
        strategy, key = case.strategies[row.strategy], (row.rule, row.strategy)
        if not (strategy.plans_ahead and row.is_bounded):
            continue
        if case.game.horizon > LONGEST_HORIZON:
            unchecked[key] = Unchecked.LONG_GAME
        elif row.offers:
            unchecked[key] = Unchecked.CHOICE
        elif row.method != "exact":
            unchecked[key] = Unchecked.NOT_EXACT
        else:
            if row.rule not in principals:
                principals[row.rule] = _built_for(longer, rules[row.rule])
            if principal := principals[row.rule]:
                match = Match(principal, discount=float(strategy.patience()), planned_for=longer)
                matches[key] = match._replace(colludes=strategy.colludes)
            else:
                unchecked[key] = Unchecked.NO_LONGER_RULE
    game = dataclasses.replace(case.game.with_all_staying(), plausible=None)
    plays = evaluate(Job(game, Accuracy(sampling=Sampling(curves=curves))), [*matches.values()])
    checked = {
        key: Continuing(play.costs[0].principal_cost if play.costs else None, play.trace)
        for key, play in zip(matches, plays, strict=True)
    }
    return Ending(checked, unchecked)


def _built_for(longer: Game, rule: Rule) -> Principal | None:
    """None for a saved rule that stops sooner, or an equilibrium that is not found."""
    try:
        return rule.build(longer)
    except InducementError:
        return None
