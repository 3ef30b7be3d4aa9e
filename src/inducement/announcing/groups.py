"""What `next` does for agents who are compared with their peers."""

import numpy as np

from inducement.announcing.holding import PEER, STOCK, UNREAD, Hold, held_agents
from inducement.model.functions import Formulas
from inducement.model.names import Variables
from inducement.model.protocol import principal_formulas
from inducement.model.vetting import is_users_own
from inducement.replay.arms import Arm
from inducement.replay.groups import others_mean
from inducement.replay.records import Records
from inducement.spec.formulas import reads_peers


def coming_peers(records: Records, estimates: np.ndarray, stocks: np.ndarray) -> Variables:
    """By agent, the mean estimates and stocks of the peers who have a row in the last round."""
    log = records.log
    assert log.groups is not None
    is_active = log.rounds[records.edges[1:] - 1] >= log.round_count - 1 - records.ends_in_coming
    means = []
    for own in (estimates, stocks):
        others = others_mean(log.groups, np.where(is_active[:, None], own, np.nan))
        means.append(np.where(np.isnan(others), own, others))
    return Variables(means[0], stocks=means[1])


def holds_on_peers(arm: Arm, holds: list[Hold]) -> list[Hold]:
    """A hold on each other member of a group that has a wild record, if contracts rest on it."""
    game, log = arm.game, arm.records.log
    if game.peers is None or log.groups is None:
        return []
    trees = principal_formulas(game, arm.rule)
    trees += game.next_stocks.trees if isinstance(game.next_stocks, Formulas) else ()
    if not (is_users_own(arm.rule) or any(map(reads_peers, trees))):
        return []
    wild = [hold for hold in holds if hold.kind not in (UNREAD, STOCK)]
    group_of = dict(zip(log.agent_ids, log.groups, strict=True))
    first = {group_of[hold.agent]: hold for hold in reversed(wild)}
    return [
        Hold(agent, cause.round, cause.row, PEER, cause.agent, np.nan, np.nan)
        for agent in log.agent_ids[~held_agents(log, wild)]
        if (cause := first.get(group_of[agent]))
    ]
