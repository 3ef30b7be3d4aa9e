"""What the model expects of recorded rounds, for an agent of whom nothing else is known."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.learning import least_squares_reading, measurement_of
from inducement.model.quadratic.one_round import myopic_play
from inducement.model.quadratic.records import measurement_under
from inducement.model.quadratic.stage import stage_for
from inducement.numerics.arrays import Array
from inducement.numerics.programs import compiled
from inducement.replay.records import Records
from inducement.replay.rounds import implied_offsets
from inducement.replay.whole_log import Replay

_NOISE_ALLOWED = 4
"""In sds, for a plausible range on something that the signals show only through noise."""


class RecordedRounds(NamedTuple):
    """Records with the contracts behind them, sorted by agent and round. A blank is NaN."""

    agents: np.ndarray
    rounds: np.ndarray
    """The game's, from zero."""
    signals: np.ndarray
    actions: np.ndarray
    costs: np.ndarray
    offsets: np.ndarray
    """The rule's own. They stand in where an action is blank."""
    slopes: np.ndarray
    accepted: np.ndarray
    """Whether the user vouches for the record."""
    conditions: np.ndarray
    stocks: np.ndarray
    noise_scales: np.ndarray

    def take(self, index: np.ndarray | slice) -> "RecordedRounds":
        return RecordedRounds(*(column[index] for column in self))


def rows_of(records: Records, played: Replay, accepted: np.ndarray) -> RecordedRounds:
    log = records.log
    actions = np.broadcast_to(np.nan, played.offsets.shape) if log.actions is None else log.actions
    costs = np.broadcast_to(np.nan, len(log)) if records.costs is None else records.costs
    contracts = (played.offsets, played.slopes)
    public = (np.zeros((len(log), 0)) if x is None else x for x in (log.conditions, played.stocks))
    seen = (log.agents, records.rounds, records.signals, actions, costs)
    return RecordedRounds._make((*seen, *contracts, accepted, *public, log.noise_scales))


class RangedValues(NamedTuple):
    """What each row implies for a name in `[plausible]`. NaN if it implies nothing."""

    name: str
    values: np.ndarray
    allowed: float
    """How far noise may have moved the values."""
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class ScreeningModel(ABC):
    """Means and spreads of the signals, a signal at a time, since a log may be very long.

    The type has the prior's distribution for the row's round. Every method gives a value for each
    row, unless it says otherwise. Each spread adds up the types' sds, so it is an upper bound
    whatever their correlations.
    """

    game: GameBasics
    rows: RecordedRounds

    @abstractmethod
    def mean(self, signal: int) -> np.ndarray: ...

    @abstractmethod
    def mean_given(self, signal: int, types: np.ndarray) -> np.ndarray:
        """The mean, if the type is known to be `types[row]`."""

    @abstractmethod
    def loading(self, signal: int) -> np.ndarray:
        """`[rows, types]`, on the Gaussian behind each type. One row may serve for all."""

    @abstractmethod
    def trend(self, signal: int) -> np.ndarray:
        """How far the types' trend, and anything public, has moved the signal by each row."""

    @abstractmethod
    def answers(self, signal: int) -> np.ndarray:
        """For each of the principal's actions, whether it moves the signal."""

    @abstractmethod
    def plausible_values(self) -> list[RangedValues]: ...

    def knows_scale(self, signal: int) -> bool:
        """Whether a whole log far from the mean must be in other units."""
        return True

    def noise_sd(self, signal: int) -> float:
        return float(self.game.noise_covariance[signal, signal]) ** 0.5

    def own_sd(self, signal: int) -> np.ndarray:
        """Of all that is new in each round."""
        return self.noise_sd(signal) * self.rows.noise_scales

    def sd(self, signal: int) -> np.ndarray:
        spread = (abs(self.loading(signal)) * self._type_sds).sum(axis=1)
        return np.hypot(spread, self.own_sd(signal))

    def change_sd(self, signal: int, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        """The sd of the change in one agent's signal, between two rows."""
        rounds, loading = self.rows.rounds, self.loading(signal)
        before, after = (
            loading[each] if len(loading) > 1 else loading for each in (earlier, later)
        )
        kept, drifted = self._after(rounds[later] - rounds[earlier])
        from_type = abs(after * kept - before) * self._type_sds[earlier]
        spread = np.hypot(from_type, after * drifted).sum(axis=1)
        own = self.own_sd(signal)
        return np.hypot(spread, np.hypot(own[earlier], own[later]))

    def _after(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """After each span of rounds: the share of each type that is kept, and its drift's sd."""
        kept, lost = (
            self.game.types.persistence ** spans[:, None],
            1 - self.game.types.persistence**2,
        )
        steps = np.where(lost == 0, spans[:, None], (1 - kept**2) / np.where(lost == 0, 1, lost))
        return kept, np.sqrt(steps * self.game.types.drift_covariance.diagonal())

    @cached_property
    def _type_sds(self) -> np.ndarray:
        """Of the Gaussian behind each type, in each row."""
        kept, drifted = self._after(self.rows.rounds)
        return np.hypot(
            kept * np.sqrt(self.game.types.gaussian_prior.covariance.diagonal()), drifted
        )


@dataclass(frozen=True, eq=False)
class ExpectedSignals(ScreeningModel):
    """In a quadratic game, under a row's slope and offset a: `y = c + H·θ + N·a + noise`."""

    game: QuadraticGame

    @cached_property
    def offsets(self) -> np.ndarray:
        """Those that applied."""
        logged = implied_offsets(self.rows.slopes, self.rows.signals, self.rows.actions)
        return np.where(np.isnan(logged), self.rows.offsets, logged)

    @cached_property
    def _measurements(self) -> np.ndarray:
        """(c, H, N) as `[rows, signals, 1 + types + actions]`. One row may serve for all."""
        slopes = self.rows.slopes
        if (slopes == slopes[0]).all():
            return measurement_under(self.game, slopes[0])[None]
        flat = slopes.reshape(len(slopes), -1)
        keys = flat @ np.random.default_rng(0).uniform(1, 2, flat.shape[1])  # Quick to sort.
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        slopes = slopes[firsts]
        size = 16 if len(slopes) <= 64 else 4096  # Two sizes, and so two programs.
        batches = [
            _measurements_under(self.game, slopes.take(range(start, start + size), 0, mode="clip"))
            for start in range(0, len(slopes), size)
        ]
        return np.concatenate(batches)[which]

    def _parts(self, signal: int) -> list[np.ndarray]:
        """The signal's constant, its loading on the types, and its response to the offsets."""
        return np.split(self._measurements[:, signal], [1, self.game.positions.types.stop], axis=1)

    def answers(self, signal: int) -> np.ndarray:
        return np.asarray(self._parts(signal)[2].any(axis=0))

    def trend(self, signal: int) -> np.ndarray:
        return self._parts(signal)[1] @ self.game.trend * self.rows.rounds

    def mean(self, signal: int) -> np.ndarray:
        constant, loading, response = self._parts(signal)
        start = constant[:, 0] + loading @ self.game.prior.mean
        return start + self.trend(signal) + (response * self.offsets).sum(axis=1)

    def mean_given(self, signal: int, types: np.ndarray) -> np.ndarray:
        gaps = types - self.game.prior.mean - self.game.trend * self.rows.rounds[:, None]
        return self.mean(signal) + (self.loading(signal) * gaps).sum(axis=1)

    def loading(self, signal: int) -> np.ndarray:
        return self._parts(signal)[1]

    def plausible_values(self) -> list[RangedValues]:
        if (ranges := self.game.plausible) is None:
            return []
        each = zip(ranges.names, ranges.rows, ranges.lower, ranges.upper, strict=True)
        return [RangedValues(name, *self._implied(form), *ends) for name, form, *ends in each]

    def _implied(self, form: np.ndarray) -> tuple[np.ndarray, float]:
        """`form·x` in each row, by the round's reading if x is unseen; and what noise may add."""
        game, rows, at = self.game, self.rows, self.game.positions
        if not form[np.r_[at.types, at.agent_actions]].any():
            values = form[0] + _weighted(rows.signals, form[at.signals])
            return values + _weighted(rows.actions, form[at.principal_actions]), 0.0
        play, types = myopic_play(stage_for(game, rows.slopes[-1])), at.types
        measurement, mean = play[at.signals], form @ play
        by_signal = mean[types] @ least_squares_reading(measurement_of(game, measurement[:, types]))
        if not by_signal.any():
            return np.full(len(rows.rounds), np.nan), 0.0
        rest = mean - by_signal @ measurement
        values = rest[0] + rest[types] @ game.prior.mean + rest[types] @ game.trend * rows.rounds
        values += _weighted(self.offsets, rest[types.stop :]) + _weighted(rows.signals, by_signal)
        return values, _NOISE_ALLOWED * float(by_signal @ game.noise_covariance @ by_signal) ** 0.5


def _weighted(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A sum that is blank only if a column that counts is."""
    return columns[:, weights != 0] @ weights[weights != 0]


@compiled()
def _measurements_under(game: QuadraticGame, slopes: Array) -> Array:
    return jax.vmap(lambda slope: measurement_under(game, slope))(slopes)
