"""What a myopic agent does: the baseline of every gain, which may itself exploit the contract."""

import dataclasses
from typing import NamedTuple

import numpy as np

from inducement.analysis.audit.auditor import Auditor
from inducement.analysis.case import Case
from inducement.engine.simulation import Sampling
from inducement.numerics.small import without_rounding
from inducement.strategies.simple import Myopic


class MyopicPlay(NamedTuple):
    """Means over the scored rounds, by name."""

    rule: str
    actions: dict[str, float]
    outcomes: dict[str, float]
    is_sampled: bool


def myopic_play(case: Case, rule: str, sampling: Sampling) -> MyopicPlay | None:
    """Audit one rule again, with each action as one more outcome. None if that play diverges."""
    game, names = case.game, case.game.names
    entries = np.eye(game.costs.shape[1])
    halves = entries[game.layout.agent_actions, :, None] * entries[0] / 2
    labels = tuple(f"action {name}" for name in names.agent_actions)  # No user's name has a space.
    watched = dataclasses.replace(
        game,
        names=names._replace(outcomes=names.outcomes + labels),
        costs=np.concatenate([game.costs, halves + halves.mT]),
        outside_cost=None,
        plausible=None,
    )
    alone = dataclasses.replace(
        case, game=watched, rules={rule: case.rules[rule]}, strategies={"myopic": Myopic()}
    )
    auditor = Auditor(alone, "auto", dataclasses.replace(sampling, curves=False, paths=0))
    (row,) = auditor.rows()
    if not row.is_bounded:
        return None
    # Each mean is its known-type value plus an excess, which may cancel it.
    measured = np.array([row.values[name] for name in watched.names.outcomes])
    means = without_rounding(measured, 100 * abs(auditor.known[2:])).tolist()
    count = len(names.outcomes)
    return MyopicPlay(
        rule,
        dict(zip(names.agent_actions, means[count:], strict=True)),
        dict(zip(names.outcomes, means[:count], strict=True)),
        row.method != "exact",
    )
