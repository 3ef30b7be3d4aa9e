"""A log's groups as arrays `[groups, members, cells]`. A cell is one signal in one round."""

from dataclasses import dataclass
from functools import cached_property

import jax
import numpy as np

from inducement.model.players import Contract, View
from inducement.numerics.arrays import Tree
from inducement.numerics.machine import require_memory
from inducement.replay.arms import Arm
from inducement.replay.groups import peers_by_row
from inducement.replay.replayer import Replayer
from inducement.replay.whole_log import is_random, replay
from inducement.spec.errors import InputError


@dataclass(frozen=True, eq=False)
class GroupPanel:
    """The groups of one size under one rule."""

    arm: Arm
    replayer: Replayer
    rows: np.ndarray
    """The arm's rows that are fitted. Each has a signal, and a known contract."""
    views: View
    """By fitted row, what the agent saw. Each type is its estimate."""
    rounds: np.ndarray
    """The game's rounds in which the whole log has a signal."""

    @cached_property
    def size(self) -> int:
        return int(np.bincount(np.asarray(self.arm.records.log.groups)).max())

    @cached_property
    def places(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each fitted row's group, member and place among the rounds."""
        records = self.arm.records
        order = np.argsort(np.asarray(records.log.groups), kind="stable").argsort()
        group, member = np.divmod(order[records.log.agents[self.rows]], self.size)
        return group, member, np.searchsorted(self.rounds, records.rounds[self.rows])

    def laid_out(self, by_row: np.ndarray, blank: float = 0.0) -> np.ndarray:
        """From `[fitted rows, signals]` to `[groups, members, cells]`."""
        shape = (len(self.arm.agents) // self.size, self.size)
        table = np.full((*shape, len(self.rounds), by_row.shape[1]), blank)
        table[self.places] = by_row
        return table.reshape(*shape, -1)

    def by_row(self, table: np.ndarray) -> np.ndarray:
        """The inverse of `laid_out`."""
        return table.reshape(*table.shape[:2], len(self.rounds), -1)[self.places]

    @cached_property
    def signals(self) -> np.ndarray:
        """NaN where there is none."""
        return self.laid_out(self.arm.records.signals[self.rows], np.nan)

    @cached_property
    def patterns(self) -> tuple[np.ndarray, np.ndarray]:
        """Each distinct `[cells]` of scales on the noise, 0 for a blank; and each agent's."""
        records = self.arm.records
        seen = ~np.isnan(records.signals[self.rows])
        scales = self.laid_out(seen * records.log.noise_scales[self.rows, None])
        distinct, which = np.unique(scales.reshape(-1, scales.shape[2]), True, True, axis=0)[::2]
        held = (6 * len(distinct) + 8 * len(scales)) * scales.shape[2] ** 2
        require_memory(8.0 * held, "fitting these groups", "Fit fewer rounds or groups.")
        return distinct, which.reshape(scales.shape[:2])

    @cached_property
    def sharers(self) -> list[np.ndarray]:
        """For each pattern, the agents who have it, counted along groups and members."""
        which = self.patterns[1].ravel()
        return np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])


def group_panel(arm: Arm, rounds: np.ndarray, *, for_plans: bool) -> GroupPanel:
    """A row is left out if the contract, or what a plan needs of later rounds, is not known."""
    records, log, replayer = arm.records, arm.records.log, arm.replayer()
    played = replay(replayer, records, in_full=True)
    if is_random(replayer, records, played):
        raise InputError(
            f"'{arm.name}' draws its contracts at random, so a group's cannot be replayed. Name a "
            "rule that does not, and give the estimates with --column estimate.TYPE=HEADER."
        )

    def among_peers(own: np.ndarray) -> np.ndarray:
        if not np.issubdtype(own.dtype, np.floating):
            return own
        others = peers_by_row(log, own.reshape(len(own), -1)).reshape(own.shape)
        return np.where(np.isnan(others), own, others)

    contract = Contract(played.offsets, played.slopes, played.estimates)
    conditions = np.zeros((len(log), 0)) if log.conditions is None else log.conditions
    state = played.rule_states if for_plans else ()
    upcoming = records.upcoming(arm.game.conditions) if for_plans else None
    own = View(
        records.rounds, played.estimates, contract, state, conditions, played.stocks, upcoming
    )
    others = jax.tree.map(among_peers, own)._replace(conditions=conditions, upcoming=upcoming)
    rows = np.flatnonzero(records.has_signal & _is_known(own))
    views = jax.tree.map(lambda leaf: leaf[rows], own._replace(peers=others))
    return GroupPanel(arm, replayer, rows, views, rounds)


def _is_known(by_row: Tree) -> np.ndarray:
    leaves = jax.tree.leaves(by_row)
    return np.all([np.isfinite(x).all(axis=tuple(range(1, x.ndim))) for x in leaves], axis=0)
