"""What a myopic agent does: the baseline of every gain, which may itself exploit the contract."""

import dataclasses
from typing import NamedTuple

import numpy as np

from inducement.cases.case import Case
from inducement.cases.evaluator import Evaluator
from inducement.numerics.small import without_rounding
from inducement.solvers.interface import Accuracy
from inducement.strategies.simple import Myopic


class MyopicMeans(NamedTuple):
    """Means over the scored rounds, by name."""

    rule: str
    actions: dict[str, float]
    outcomes: dict[str, float]
    is_sampled: bool


def myopic_play(case: Case, rule: str, accuracy: Accuracy) -> MyopicMeans | None:
    """Audit one rule again, with each action as one more outcome. None if they diverge."""
    names = case.game.names
    game = dataclasses.replace(case.game.with_all_staying(), plausible=None)
    game = game.with_actions_as_outcomes()
    alone = dataclasses.replace(
        case, game=game, rules={rule: case.rules[rule]}, strategies={"myopic": Myopic()}
    )
    accuracy = dataclasses.replace(accuracy.keeping(curves=False), method="auto")
    (row,) = Evaluator(alone, accuracy).rows()
    if not row.is_bounded or {*row.unsettled} & {*game.names.outcomes}:
        return None
    means = np.array([row.values[name] for name in game.names.outcomes])
    if not game.why_not_quadratic:  # Each is a known-type value plus an excess, which may cancel.
        means = without_rounding(means, 100 * abs(game.quadratic.known_type_costs[-len(means) :]))
    count = len(names.outcomes)
    return MyopicMeans(
        rule,
        dict(zip(names.agent_actions, means[count:].tolist(), strict=True)),
        dict(zip(names.outcomes, means[:count].tolist(), strict=True)),
        row.is_sampled,
    )
