"""Contrasts: agents who, in one round, are under different rules or conditions.

A round's effect is shared, so it cannot absorb a difference between them. That shows gaming even
where it shifts all agents of an arm alike.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inducement.fitting.kalman.behaviour import Conduct
from inducement.fitting.kalman.panel import Panel, ranked
from inducement.fitting.kalman.stages import current_places
from inducement.model.conditions import Chance

_MOST_SLOTS = 16
_ALIKE = 1e-8
"""Coefficients whose effects differ by less than this, in sds of the output, are the same."""


def has_contrasts(conduct: Conduct) -> bool:
    """Whether some round's agents differ in their arm, or in a condition now or to come."""
    panel = conduct.panel
    if len(panel.contexts.arms) == 1 and not len(conduct.queues):
        return False
    queues = np.nan_to_num(panel.contexts.queues[panel.context_index], nan=-1)
    if len(np.unique(np.c_[panel.rounds, panel.arms, queues], axis=0)) > len(panel.periods[0]):
        return True
    gaussians, period = panel.values[:, conduct.queues - conduct.hidden], panel.periods[1]
    examples = np.zeros((len(panel.periods[0]), gaussians.shape[1]))
    examples[period[panel.situations]] = gaussians
    return bool((examples[period[panel.situations]] != gaussians).any())


def condition_marks(conduct: Conduct) -> np.ndarray:
    """`[marks, situations]`: each yes/no condition's value in the round itself, arm by arm."""
    panel = conduct.panel
    now = panel.contexts.queues[panel.context_index][:, current_places(conduct.game, Chance)]
    members = np.equal.outer(np.unique(panel.arms), panel.arms)
    return (members[:, None] * now.T).reshape(-1, len(now))


class Merged(NamedTuple):
    """A centred panel whose situations are classes: those that differ only by a constant.

    Agents in one class share their covariances, which is what makes the test quick. Each of a
    class's situations has a column of ones to itself, its slot, which carries the constant.
    """

    panel: Panel
    examples: np.ndarray
    """One of the first situations for each class."""
    class_of: np.ndarray
    slot_of: np.ndarray
    """By first situation, as are the means."""
    means: np.ndarray
    """What was taken from each column."""
    slots: int

    def table(self, table: np.ndarray) -> np.ndarray:
        """A table of `Conduct`'s, with any leading axes, by class and on the panel's columns."""
        hidden, signals = table.shape[-1] - self.means.shape[1], self.panel.signal_count
        constants = np.zeros((*table.shape[:-3], len(self.examples), self.slots, table.shape[-2]))
        if self.slots:
            own = table[..., hidden + signals]
            own = own + np.einsum("...qoc,qc->...qo", table[..., hidden:], self.means)
            # What a round's agents share is no part of the test, and would only cost precision.
            rounds = self.panel.rounds[self.class_of]
            own[..., :signals] -= own[..., np.searchsorted(rounds, rounds), :signals]
            constants[..., self.class_of, self.slot_of, :] = own
        merged = np.concatenate([table[..., self.examples, :, :], constants.mT], axis=-1)
        merged[..., hidden + signals] = 0
        return merged


def merged(panel: Panel, effects: np.ndarray, means: np.ndarray, has_slots: bool) -> Merged:
    """`effects[situations, ...]` is all that must agree within a class. `means` is by round."""
    keys = np.c_[panel.rounds, panel.arms, (effects.reshape(len(effects), -1) / _ALIKE).round() + 0]
    alike = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    order, place = np.argsort(alike, kind="stable"), np.zeros(len(alike), int)
    place[order] = np.arange(len(alike)) - np.searchsorted(alike[order], alike[order])
    part, slot_of = np.divmod(place * has_slots, _MOST_SLOTS)
    class_of = ranked(alike * (part.max() + 1) + part)[1]
    examples, slots = np.unique(class_of, return_index=True)[1], (slot_of.max() + 1) * has_slots
    values = panel.values
    if slots:
        values = np.c_[values, np.eye(slots)[slot_of[panel.situations]]]
    by_class = replace(
        panel,
        values=values,
        situations=class_of[panel.situations],
        rounds=panel.rounds[examples],
        context_index=panel.context_index[examples],
    )
    return Merged(by_class, examples, class_of, slot_of, means[panel.periods[1]], int(slots))
