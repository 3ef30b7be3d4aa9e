"""How much of the agent's play is owed to the game's ending."""

import dataclasses
from typing import NamedTuple

import numpy as np

from inducement.analysis.audit.rows import Row, Trace, details
from inducement.analysis.case import Case
from inducement.analysis.passes import shareable
from inducement.engine.backward import best_response
from inducement.engine.forward import moment_pass
from inducement.engine.tally import discounts_for
from inducement.model.benchmarks import known_type_costs
from inducement.model.linear import LinearRule
from inducement.model.protocol import Rule
from inducement.model.stage import PRINCIPAL
from inducement.spec.errors import InputError, UnboundedGainError
from inducement.strategies.forward_looking import ForwardLooking

LONGEST_HORIZON = 500
"""Past this the ending is a small part of the game, and the check would treble an audit's time."""
EXTRA_ROUNDS = 100


class Continuing(NamedTuple):
    """The same scored rounds, played by an agent who expects `EXTRA_ROUNDS` more."""

    principal_cost: float | None
    """None if his gain would then be unbounded."""
    trace: Trace | None


def continuing(
    case: Case, rules: dict[str, Rule], rows: list[Row], curves: bool
) -> dict[tuple[str, str], Continuing]:
    """For each best response to a linear rule, by rule and strategy."""
    game, results = case.game, {}
    if game.horizon > LONGEST_HORIZON:
        return {}
    longer = game.with_horizon(game.horizon + EXTRA_ROUNDS)
    # The longer game's plans, followed only for the real game's rounds.
    clock = dataclasses.replace(game.clock, capacity=longer.clock.capacity)
    known, discounts = known_type_costs(game)[PRINCIPAL], discounts_for(game, [])
    for row in rows:
        strategy = case.strategies[row.strategy]
        if not (isinstance(strategy, ForwardLooking) and row.is_bounded and row.method == "exact"):
            continue
        try:
            rule = rules[row.rule].build(longer)
            assert isinstance(rule, LinearRule)
            agent = shareable(best_response(rule, strategy.discount), rule)
        except InputError:  # The rule is defined for this horizon only.
            continue
        except UnboundedGainError:
            results[row.rule, row.strategy] = Continuing(None, None)
            continue
        rule = dataclasses.replace(rule, game=dataclasses.replace(game, clock=clock))
        excess, record = moment_pass(rule, agent, game.family.known_costs, discounts, curves=curves)
        cost = float(known + excess.sums[PRINCIPAL] / excess.mass[PRINCIPAL])
        trace = details(game, record).get("trace")
        results[row.rule, row.strategy] = Continuing(cost if np.isfinite(cost) else None, trace)
    return results
