"""What comparing agents with their peers saves the principal, and what collusion takes back."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from inducement.cases.case import Case
from inducement.cases.evaluator import Evaluator
from inducement.cases.rows import Row
from inducement.model.game import Game
from inducement.model.protocol import Strategy, principal_formulas
from inducement.solvers.costs import cost_margin
from inducement.solvers.interface import Accuracy
from inducement.spec.formulas import reads_peers
from inducement.strategies.forward_looking import Colluding


class PeerEffect(NamedTuple):
    """An exact row of agents who do not collude, beside two others under the same rule."""

    row: Row
    own_figures: Row
    """If the contract and the rule used each agent's own figures in place of the peers' mean."""
    colluding: Row
    """If the group colluded, and looked as far ahead."""

    @property
    def saving(self) -> float | None:
        """Per agent and round. None if a cost is missing."""
        return _rise(self.row, self.own_figures)

    @property
    def taken_back(self) -> float | None:
        """What collusion adds to the principal's cost."""
        return _rise(self.row, self.colluding)


def _rise(before: Row, after: Row) -> float | None:
    if not after.is_ranked:
        return None
    rise = after.principal_cost - before.principal_cost
    errors = sum(each.stderr("principal_cost") for each in (before, after))
    size = max(abs(each.principal_cost) for each in (before, after))
    return rise if abs(rise) > cost_margin(100 * size, 100 * size, errors) else 0.0


def peer_effects(case: Case, rows: Sequence[Row]) -> list[PeerEffect]:
    """For each exact row of myopic or forward-looking agents who are compared with their peers."""
    if (peers := case.game.peers) is None:
        return []
    apart = {
        name: each
        for name, each in case.strategies.items()
        if each.is_myopic or (each.plans_ahead and not each.colludes)
    }
    chosen = [
        row
        for row in rows
        if row.method == "exact" and row.is_ranked and row.strategy in apart
        if any(map(reads_peers, principal_formulas(case.game, case.rules[row.rule])))
    ]
    if not chosen:
        return []

    def rows_in(game: Game, strategies: Mapping[str, Strategy]) -> dict[tuple[str, str], Row]:
        game = dataclasses.replace(game.with_all_staying(), plausible=None)
        rules = {row.rule: case.rules[row.rule] for row in chosen}
        other = dataclasses.replace(case, game=game, rules=rules, strategies=dict(strategies))
        return {(row.rule, row.strategy): row for row in Evaluator(other, Accuracy()).rows()}

    unused = dataclasses.replace(peers, reliance=np.zeros(()))
    own = rows_in(dataclasses.replace(case.game, peers=unused), apart)
    cartels = {x: Colluding(discount=y.plans_ahead * y.patience()) for x, y in apart.items()}
    colluding = rows_in(case.game, cartels)
    return [PeerEffect(x, own[x.rule, x.strategy], colluding[x.rule, x.strategy]) for x in chosen]
