"""The scenario's own matrices and the log's units, from which the test's mistakes are measured."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from inducement.fitting.kalman.behaviour import Conduct
from inducement.fitting.kalman.contrasts import condition_marks, has_contrasts, merged
from inducement.fitting.kalman.panel import Panel


class Baseline:
    """A myopic fit's conduct, on a panel less each round's means. Tables are by class.

    `probe` is a discount at which the agents have a best response.
    """

    def __init__(self, conduct: Conduct, probe: float) -> None:
        self.conduct, panel, types = conduct, conduct.panel, conduct.types
        signals, (centred, means) = panel.signal_count, _centred(panel)
        self.has_contrasts = has_contrasts(conduct)
        self.sds = _positive(np.sqrt(np.nanmean(centred.signals**2, axis=0)))
        self.column_sds = _positive(np.sqrt(np.nanmean(centred.values**2, axis=0)))
        loading = conduct.myopic[:, :signals, :types]
        self.type_sds = 1 / _positive((abs(loading) / self.sds[:, None]).max(axis=(0, 1)))
        self.stock_sds = self._stock_sds()

        # Under one slope, the free loading and response cover any change in effort costs.
        is_plain = not (conduct.game.names.conditions or conduct.stocks or self.has_contrasts)
        cost_effects = conduct.cost_effects()
        if is_plain and not np.ptp(panel.contexts.slopes, axis=0).any():
            cost_effects = cost_effects[:0]
        pushed = cache(conduct.pushed)
        effects = np.stack([conduct.myopic, pushed(probe), *cost_effects], axis=1)
        effects *= np.r_[self.type_sds, self.stock_sds, self.column_sds]
        effects /= np.r_[self.sds, self.stock_sds][:, None]
        effects[..., conduct.one] = 0
        self.only_shifts = bool(abs(np.delete(effects[:, 1], conduct.queues, axis=2)).max() < 1e-8)
        """Whether gaming moves the signals by the same amount for all agents in a situation."""
        classes = merged(centred, effects, means, self.has_contrasts or conduct.stocks > 0)
        self.panel, self.slots = classes.panel, classes.slots
        self.myopic, self.cost_effects = classes.table(conduct.myopic), classes.table(cost_effects)
        self.pushed: Callable[[float], np.ndarray] = cache(lambda x: classes.table(pushed(x)))

        marks = condition_marks(conduct) if self.has_contrasts else np.zeros((0, len(loading)))
        shifts = np.zeros((len(marks), signals, *conduct.myopic.shape))
        for i, sd in enumerate(self.sds):
            shifts[:, i, :, i, conduct.one] = sd * marks
        self.condition_effects = classes.table(shifts.reshape(-1, *conduct.myopic.shape))
        """For each of `condition_marks` and each signal, a rise of one sd."""

        self.response = self.myopic[:, :signals, conduct.offsets]
        direct = conduct.stage.direct[classes.examples, :signals, 1 : 1 + types]
        self.lasting = self._lasting(direct, means[self.panel.periods[1]])
        """`[classes, signals, states]`: the loading on what sets an agent apart for good."""
        self.learnt = _learnt_loading(self.panel, self.myopic[:, :signals, :types], self.response)

    def _stock_sds(self) -> np.ndarray:
        """A typical size for each stock, from the sizes of what feeds it."""
        conduct, sizes = self.conduct, np.zeros(self.conduct.stocks)
        feeds = abs(conduct.myopic[:, conduct.panel.signal_count :]).max(axis=0)
        feeds[:, conduct.one] = 0
        for _ in sizes:
            sizes = feeds @ np.r_[self.type_sds, sizes, self.column_sds]
        return _positive(sizes)

    def _lasting(self, direct: np.ndarray, means: np.ndarray) -> np.ndarray:
        """A level and a trend in each signal, a response to each offset, and a size of effort."""
        rounds, (signals, offsets) = self.panel.rounds, self.response.shape[1:]
        levels = np.broadcast_to(np.diag(self.sds), (len(rounds), signals, signals))
        elapsed = (rounds - rounds[0]) / max(rounds[-1] - rounds[0], 1)
        effortless = (direct @ self.conduct.game.mean_type(rounds[:, None])[..., None])[..., 0]
        parts = [
            levels,
            levels * elapsed[:, None, None],
            self.response * means[:, None, signals + 1 :][..., :offsets],
            np.eye(signals) * (means[:, :signals] - effortless)[:, None],
        ]
        return np.concatenate(parts, axis=2)


def _positive(sizes: np.ndarray) -> np.ndarray:
    return np.where(sizes > 0, sizes, 1.0)


def _centred(panel: Panel) -> tuple[Panel, np.ndarray]:
    """The panel less each round's mean of every column but its ones; and those means."""
    known = ~np.isnan(panel.values)
    means = panel.by_round(np.where(known, panel.values, 0)) / panel.by_round(known).clip(1)
    means[:, panel.signal_count] = means[:, panel.values.shape[1] - panel.openings.columns :] = 0
    values = panel.values - means[panel.periods[1][panel.situations]]
    # A column that all agents share must become zero, and not rounding error to be fitted.
    values[abs(values) < 1e-12 * abs(means).max(axis=0)] = 0
    return replace(panel, values=values), means


def _learnt_loading(panel: Panel, loading: np.ndarray, response: np.ndarray) -> np.ndarray:
    """By offset and class, how the type reaches the signals through what the rule has learnt.

    Agents whose effort is cheap both stand out more and respond more. To the model, they seem to
    respond more strongly to the part of the offset that reflects their type than to the rest.
    """
    responses = np.einsum("isj,ij->is", response[panel.situations], panel.offsets)
    own = np.nan_to_num(panel.signals - responses)
    totals = np.add.reduceat(np.c_[own, panel.seen], np.flatnonzero(panel.firsts))
    sums, counts = np.split(totals, 2, axis=1)
    levels = sums / counts.clip(1)
    units = _positive(levels.std(axis=0))
    levels /= units
    weights = (levels @ np.linalg.pinv(levels.T @ levels / len(levels)) / units)[panel.agents]
    rows = panel.by_situation(panel.ones[:, None])
    learnt = [panel.by_situation(weights * offset[:, None]) / rows for offset in panel.offsets.T]
    return np.einsum("tsj,jtr,trn->jtsn", response, np.stack(learnt), loading)
