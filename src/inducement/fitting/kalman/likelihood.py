"""The exact likelihood of a panel, as a function of the unknowns and the round effects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inducement.files.scenario import Scenario
from inducement.fitting.kalman.behaviour import Conduct, Faced
from inducement.fitting.kalman.openings import ARM_LEVELS, STARTS
from inducement.fitting.kalman.signal_model import signal_model
from inducement.fitting.kalman.whitening import SignalModel, Whitened, Whitener
from inducement.fitting.unknowns import DISCOUNT, Unknown
from inducement.model.game import Game
from inducement.spec.errors import InducementError, NoSolutionError

NO_NOISE = (
    "the model would predict some signals exactly, so the likelihood has no maximum. If a signal "
    "never varies within an agent, check its column. If it has no noise, give it a small "
    "`noise_sd` and keep that with --fix."
)
_NOISELESS = 1e-11
"""Predictions this much closer than the signals' size leave only rounding error."""


class Point(NamedTuple):
    """The unknowns, in the search's terms, and a shift for each round and signal."""

    values: np.ndarray
    effects: np.ndarray

    def moved(self, step: "Point", length: float = 1.0) -> "Point":
        return Point(self.values + length * step.values, self.effects + length * step.effects)

    def with_value(self, index: int, value: float) -> "Point":
        values = self.values.copy()
        values[index] = value
        return self._replace(values=values)


class LikelihoodAt(NamedTuple):
    """The likelihood at one point, with the errors behind it."""

    point: Point
    model: SignalModel
    whitened: Whitened
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class Likelihood:
    """`−Σ (log s + v²/(2·s²) + log(2π)/2)`, over each signal's prediction error v and its sd s."""

    scenario: Scenario
    unknowns: Sequence[Unknown]
    whitener: Whitener
    free_effects: np.ndarray
    """Which rounds and signals have an effect of their own."""
    signal_sizes: np.ndarray
    plans: Sequence[Faced]
    """What each arm's agents faced."""

    @property
    def link_count(self) -> int:
        """How many of the first unknowns are the correlations of `openings`."""
        return sum(each.name in (STARTS, ARM_LEVELS) for each in self.unknowns)

    @property
    def has_arm_levels(self) -> bool:
        return any(each.name == ARM_LEVELS for each in self.unknowns)

    def links(self, point: Point) -> np.ndarray:
        """Those correlations, `[types, columns]`."""
        return point.values[: self.link_count].reshape(-1, len(self.scenario.checked.spec.types)).T

    @property
    def bounds(self) -> np.ndarray:
        return np.array([(each.lower, each.upper) for each in self.unknowns]).reshape(-1, 2).T

    @property
    def start(self) -> Point:
        values = np.array([each.start for each in self.unknowns])
        return Point(values, np.zeros(self.free_effects.shape))

    def settings(self, point: Point) -> dict[str, float]:
        """The scenario's unknowns in the user's terms."""
        pairs = list(zip(self.unknowns, point.values, strict=True))[self.link_count :]
        return {each.name: each.value(searched) for each, searched in pairs}

    def game(self, point: Point) -> Game:
        settings = self.settings(point)
        settings.pop(DISCOUNT, None)
        return self.scenario.set(settings).game

    def model(self, point: Point) -> SignalModel:
        discount, panel = self.settings(point).get(DISCOUNT, 0.0), self.whitener.panel
        conduct = Conduct(self.game(point), self.plans, panel)
        model = signal_model(conduct, self.whitener, discount, self.links(point))
        model.response[:, :, 0] += point.effects[panel.periods[1]]
        return model

    def require_noise(self, here: LikelihoodAt) -> None:
        """Refuse a search that is heading for a perfect fit, where the likelihood is infinite."""
        errors, log_sds = here.whitened
        least = log_sds.min(axis=0, where=self.whitener.panel.seen, initial=np.inf)
        if not errors.any() or (np.exp(least) <= _NOISELESS * self.signal_sizes).any():
            raise NoSolutionError(NO_NOISE)

    def allows(self, point: Point) -> bool:
        """Whether the game has a solution."""
        return self._model_if_any(point) is not None

    def _model_if_any(self, point: Point) -> SignalModel | None:
        try:
            with np.errstate(all="ignore"):
                return self.model(point)
        except InducementError:
            return None

    def at(self, point: Point) -> LikelihoodAt | None:
        """None where the game has no solution, or could not have produced the log."""
        lower, upper = self.bounds
        if not ((lower <= point.values) & (point.values <= upper)).all():
            return None
        panel, model = self.whitener.panel, self._model_if_any(point)
        if model is None:
            return None
        with np.errstate(all="ignore"):
            errors, log_sds = whitened = self.whitener.whiten(model)
            spread = (panel.weights[:, None] * log_sds).sum()
            value = -spread - ((errors**2).sum() + panel.observations * math.log(2 * math.pi)) / 2
        return LikelihoodAt(point, model, whitened, float(value)) if np.isfinite(value) else None
