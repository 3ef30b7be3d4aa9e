"""What the model expects of recorded rounds, for an agent of whom nothing else is known."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np

from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.records import measurement_under
from inducement.numerics.arrays import Array
from inducement.numerics.programs import compiled
from inducement.replay.records import Records
from inducement.replay.rounds import implied_offsets
from inducement.replay.whole_log import Replay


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

    def take(self, index: np.ndarray | slice) -> "RecordedRounds":
        return RecordedRounds(*(column[index] for column in self))


def rows_of(records: Records, played: Replay, accepted: np.ndarray) -> RecordedRounds:
    log = records.log
    actions = np.broadcast_to(np.nan, played.offsets.shape) if log.actions is None else log.actions
    costs = np.broadcast_to(np.nan, len(log)) if records.costs is None else records.costs
    contracts = (played.offsets, played.slopes)
    return RecordedRounds(
        log.agents, records.rounds, records.signals, actions, costs, *contracts, accepted
    )


@dataclass(frozen=True, eq=False)
class ExpectedSignals:
    """Means and spreads of the signals, a signal at a time, since a log may be very long.

    Under a row's slope, `y = c + H·θ + N·a + noise`, and θ has the prior's mean and variance for
    the row's round. Every method gives a value for each row, unless it says otherwise.

    Each spread adds up the types' sds, so it is an upper bound whatever their correlations.
    """

    game: QuadraticGame
    rows: RecordedRounds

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
        """For each of the principal's actions, whether it moves the signal."""
        return np.asarray(self._parts(signal)[2].any(axis=0))

    def trend(self, signal: int) -> np.ndarray:
        """How far the types' trend has moved the signal by each row."""
        return self._parts(signal)[1] @ self.game.trend * self.rows.rounds

    def mean(self, signal: int) -> np.ndarray:
        constant, loading, response = self._parts(signal)
        start = constant[:, 0] + loading @ self.game.prior.mean
        return start + self.trend(signal) + (response * self.offsets).sum(axis=1)

    def noise_sd(self, signal: int) -> float:
        return float(self.game.noise_covariance[signal, signal]) ** 0.5

    def sd(self, signal: int) -> np.ndarray:
        spread = (abs(self._parts(signal)[1]) * self._type_sds).sum(axis=1)
        return np.hypot(spread, self.noise_sd(signal))

    def change_sd(self, signal: int, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        """The sd of the change in one agent's signal, between two rows."""
        rounds, loading = self.rows.rounds, self._parts(signal)[1]
        before, after = (
            loading[each] if len(loading) > 1 else loading for each in (earlier, later)
        )
        kept, drifted = self._after(rounds[later] - rounds[earlier])
        from_type = abs(after * kept - before) * self._type_sds[earlier]
        spread = np.hypot(from_type, after * drifted).sum(axis=1)
        return np.hypot(spread, 2**0.5 * self.noise_sd(signal))

    def _after(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """After each span of rounds: the share of each type that is kept, and its drift's sd."""
        kept, lost = self.game.persistence ** spans[:, None], 1 - self.game.persistence**2
        steps = np.where(lost == 0, spans[:, None], (1 - kept**2) / np.where(lost == 0, 1, lost))
        return kept, np.sqrt(steps * self.game.drift_covariance.diagonal())

    @cached_property
    def _type_sds(self) -> np.ndarray:
        """In each row."""
        kept, drifted = self._after(self.rows.rounds)
        return np.hypot(kept * np.sqrt(self.game.prior.covariance.diagonal()), drifted)


@compiled()
def _measurements_under(game: QuadraticGame, slopes: Array) -> Array:
    return jax.vmap(lambda slope: measurement_under(game, slope))(slopes)
