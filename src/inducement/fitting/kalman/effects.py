"""Round effects: shifts that all agents share, found by generalised least squares."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from inducement.fitting.kalman.panel import Panel
from inducement.fitting.kalman.whitening import SignalModel, Whitener

_TOLERANCE = 1e-8
_FEW_EFFECTS, _MOST_ENTRIES = 64, 2**23


def free_effects(panel: Panel, loading: np.ndarray, anchored: Sequence[int]) -> np.ndarray:
    """Every round and signal with records, but for the zeros that give the types' means a meaning.

    Each `anchored` type, if the signals tell it from the others, takes the first round of one.
    """
    free = panel.by_round(panel.seen) > 0
    rest = loading[:, anchored] * np.reshape(free.any(axis=0), (-1, 1))
    rest = rest / np.where(rest.any(axis=1), abs(rest).sum(axis=1), 1.0)[:, None]
    for column, size in zip(range(len(anchored)), abs(rest).max(axis=0), strict=True):
        signal = abs(rest[:, column]).argmax()
        if abs(rest[signal, column]) > _TOLERANCE * size:
            free[free[:, signal].argmax(), signal] = False
            rest = rest - np.outer(rest[:, column] / rest[signal, column], rest[signal])
    return free


class EffectSolver:
    """Regresses whitened columns on the round effects, under one model.

    Conjugate gradients need only passes over the rows, so no matrix of rounds by rounds is needed.
    One is formed if it is small, which takes fewer passes.
    """

    def __init__(
        self, whitener: Whitener, model: SignalModel, free: np.ndarray, log_sds: np.ndarray
    ):
        self.whitener, self.model, self.free = whitener, model, free
        self._gains = cache(lambda each: each.gains(model))
        panel = whitener.panel
        precisions = panel.by_round(panel.weights[:, None] * panel.seen * np.exp(-2 * log_sds))
        self.units = np.sqrt(precisions[free])
        self.converged = True
        """Whether every regression so far reached its tolerance."""

    def _effects(self, scaled: np.ndarray) -> np.ndarray:
        effects = np.zeros(self.free.shape)
        effects[self.free] = scaled / self.units
        return effects

    def _pull(self, whitener: Whitener, column: np.ndarray) -> np.ndarray:
        pulls = whitener.shift_transposed(self.model, self._gains(whitener), column)
        return pulls[self.free] / self.units

    @cached_property
    def _normal(self) -> Any:
        """The matrix of the normal equations, or a function that multiplies by it."""
        from scipy.sparse.linalg import LinearOperator

        few, count = self.whitener.by_pattern, len(self.units)

        def shift(scaled: np.ndarray) -> np.ndarray:
            return few.shift(self.model, self._effects(scaled))

        if count <= min(_FEW_EFFECTS, _MOST_ENTRIES // few.panel.signals.size):
            columns = np.stack([shift(each).ravel() for each in np.eye(count)])
            return columns @ columns.T
        return LinearOperator((count, count), lambda x: self._pull(few, shift(x)), dtype=float)

    def regress(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The effects that change the errors most nearly by `column`, and the change they make."""
        from scipy.sparse.linalg import cg

        least = _TOLERANCE * float(np.linalg.norm(column))
        scaled, failure = cg(self._normal, self._pull(self.whitener, column), rtol=0, atol=least)
        self.converged &= failure == 0
        effects = self._effects(scaled)
        return effects, self.whitener.shift(self.model, effects)
