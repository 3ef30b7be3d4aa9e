"""The model behind the test for gaming: the scenario, with room for its likely mistakes."""

import math

import numpy as np

from inducement.fitting.kalman.baseline import Baseline
from inducement.fitting.kalman.batch_filter import ModelBatch
from inducement.fitting.kalman.limits import ANY_SIZE, ArmGaps, BoundedStart, MistakeLimits
from inducement.numerics.arrays import Array
from inducement.solvers.exact.type_moments import as_gaps

_MOST_NOISE_LEVELS = 32
"""A log with more rounds than this shares each level of noise among neighbouring rounds."""
_MOST_GROWTH = 10.0
"""How many times over the gaps between types may grow in the course of the log."""
_FREE, _POSITIVE, _NONE = (-np.inf, np.inf), (0, np.inf), (0, 0)
_ARM_GAP = (-2, 2)
"""In sds of the signals, which the arms' differences are part of. So it is no real limit."""

_Ranges = dict[str, tuple[Array, Array, Array]]
"""The start and the bounds of each kind of unknown."""


class TolerantModel:
    """Maps unknowns, each scaled to be of order one, to the filter's matrices.

    The state is the types, then what sets an agent apart for good (`Baseline.lasting`), then any
    stocks. If `frees_effort`, the scenario's effort costs are unknowns, and so not even a guess.
    """

    def __init__(self, base: Baseline, frees_effort: bool) -> None:
        self.base, self.panel, self.frees_effort = base, base.panel, frees_effort
        self.arm_gaps = ArmGaps.LEVELS_AND_TRENDS
        """Those that are among the ordinary mistakes."""
        conduct, panel, (rounds, period) = base.conduct, base.panel, base.panel.periods
        process, self._signals = as_gaps(conduct.game.types), panel.signal_count
        self._offset_sds = base.column_sds[conduct.offsets - conduct.hidden]
        self._noise_sds = np.sqrt(conduct.game.noise_covariance.diagonal()).clip(1e-6 * base.sds)
        self._noise_level = period * min(len(rounds), _MOST_NOISE_LEVELS) // len(rounds)
        self._other_arms = np.equal.outer(np.unique(panel.arms)[1:], panel.arms)
        stocks = np.arange(conduct.types, conduct.hidden)
        self._direct_columns = np.r_[stocks, conduct.gaussians]
        self._direct_sds = np.r_[
            base.stock_sds, base.column_sds[conduct.gaussians - conduct.hidden]
        ]

        # First contracts that differ among agents may say something about their types and levels.
        opening = panel.offsets[period[panel.situations] == 0]
        differ = (opening.std(axis=0) > 1e-3 * self._offset_sds).any()
        self._informed_states = (conduct.types + self._signals) * bool(differ)
        self._span, self._persistence = max(rounds[-1] - rounds[0], 1), process.persistence
        self._variances = process.population.covariance.diagonal() / base.type_sds**2
        self._drift = process.drift_covariance.diagonal() / base.type_sds**2
        lost = self._variances * (1 - self._persistence**2)
        self._kept_as_stated = np.divide(self._drift, lost, np.ones(len(lost)), where=lost > 0)
        self._shapes = {name: each[0].shape for name, each in self._ranges(ANY_SIZE).items()}

    def _ranges(self, limits: MistakeLimits) -> _Ranges:
        base, types = self.base, len(self._variances)
        signals, offsets = base.response.shape[1:]
        type_pairs, signal_pairs = (np.zeros(n * (n - 1) // 2) for n in (types, signals))
        persistence: tuple[Array, Array] = (-1, _MOST_GROWTH ** (1 / self._span))
        drift: tuple[Array, Array] = _POSITIVE
        if limits.kept_variance:
            persistence = (-1, 1)
        if not limits.types_move:
            persistence = (self._persistence, self._persistence)
            drift = (0, np.where(self._drift > 0, np.inf, 0))
        response: tuple[Array, Array] = _FREE
        if limits.response < np.inf:
            stated = base.response.mean(axis=0) / base.sds[:, None] * self._offset_sds
            ends = np.multiply.outer([1 / limits.response - 1, limits.response - 1], stated)
            response = ends.min(axis=0), ends.max(axis=0)
        spread, mixing = limits.cost_spread, min(limits.response - 1, 0.9)
        cheapest = np.inf if base.has_contrasts else 1
        return {
            "type variances": (self._variances.clip(0.01, 10), *_POSITIVE),
            "type covariances": (type_pairs, *_FREE),
            "persistence": (self._persistence, *persistence),
            "drift": (self._drift, *drift),
            "first means": (np.zeros((self._informed_states, offsets)), *_FREE),
            "levels": (np.zeros(signals), *_POSITIVE),
            "level covariances": (signal_pairs, *_FREE),
            "trends": (np.zeros(signals), *_POSITIVE),
            "noise": (np.ones((self._noise_level[-1] + 1, signals)), 1e-6, np.inf),
            "noise correlations": (signal_pairs, -1, 1),
            "response": (np.zeros((signals, offsets)), *response),
            # With one signal, an error in the loading is only an error in the types' spread.
            "mixing": (np.zeros((signals, signals * (signals > 1))), -mixing, mixing),
            "effort costs": (np.zeros(len(base.cost_effects)), -1, cheapest),
            # Unlimited differences in effort costs could imitate any gaming.
            "cost variances": (np.zeros(offsets + signals), 0, spread**2),
            "cost covariances": (np.zeros((offsets, types)), -spread / 2, spread / 2),
            "learnt": (np.zeros(offsets), -2 * spread**2, 2 * spread**2),
        } | self._further_ranges(limits)

    def _further_ranges(self, limits: MistakeLimits) -> _Ranges:
        """For a log with starts, arms, conditions or stocks. Otherwise all are empty."""
        base, types, signals = self.base, len(self._variances), self._signals
        (starts, levels, _), arms = self.panel.openings, len(self._other_arms)
        is_any = limits.response == np.inf
        gaps = ArmGaps.LEVELS_AND_TRENDS if is_any else self.arm_gaps
        most = np.inf if self.frees_effort else limits.response
        return {
            # Where gaming shows in the means, its size is in proportion to the ease of effort.
            "strength": (np.ones(int(base.has_contrasts)), 1 / most, most),
            "type means": (np.zeros(types * (base.slots > 0)), *_FREE),
            "by start": (np.zeros((types + 2 * signals, starts)), *_FREE),
            "arm levels": (np.zeros((types + signals, levels)), *(_ARM_GAP if gaps else _NONE)),
            "arm trends": (np.zeros((signals, levels)), *(_ARM_GAP if gaps > 1 else _NONE)),
            "arm spreads": (np.ones((types, arms)), 0.01, np.inf),
            "arm noise": (np.ones((signals, arms)), 0.01, np.inf),
            "yes/no effects": (np.zeros(len(base.condition_effects)), *_FREE),
            "direct effects": (np.zeros((signals, len(self._direct_columns))), *_FREE),
        }

    def places(self, *kinds: str) -> np.ndarray:
        """Where some kinds of unknown lie in the vector of all."""
        sizes = [math.prod(shape) for shape in self._shapes.values()]
        return np.flatnonzero(np.repeat([name in kinds for name in self._shapes], sizes))

    def unknowns(self, limits: MistakeLimits, **starts: Array) -> BoundedStart:
        """All unknowns in one vector. `starts` replaces the start of some kinds."""
        parts = [
            np.broadcast_arrays(start, np.asarray(starts.get(name, start)), lower, upper)[1:]
            for name, (start, lower, upper) in self._ranges(limits).items()
        ]
        return BoundedStart(*(np.concatenate(each, axis=None) for each in zip(*parts, strict=True)))

    def reverting_starts(self, limits: MistakeLimits) -> list[np.ndarray]:
        """Types that revert, slowly or fast, to levels of their own. Each may be a maximum."""
        return [
            self.unknowns(limits, persistence=each, drift=0.02, levels=0.1).start
            for each in (0.9, 0.4)
        ]

    def models(self, unknowns: np.ndarray, discount: float, limits: MistakeLimits) -> ModelBatch:
        """One model for each row of `unknowns`. Raises `UnboundedGainError` as gaming may."""
        base, conduct, signals = self.base, self.base.conduct, self._signals
        count, types = len(unknowns), conduct.types
        ends = np.cumsum([math.prod(shape) for shape in self._shapes.values()])
        parts = zip(self._shapes.items(), np.split(unknowns, ends[:-1], axis=1), strict=True)
        given = {name: part.reshape(count, *shape) for (name, shape), part in parts}
        table = self._table(given, discount)
        lasting = np.zeros((*table.shape[:3], base.lasting.shape[2]))
        lasting[:, :, :signals] = base.lasting
        table = np.concatenate([table[..., :types], lasting, table[..., types:]], axis=3)
        states = conduct.hidden + lasting.shape[3]

        sds = np.sqrt(given["noise"])[:, self._noise_level] * self._noise_sds
        sds *= self._by_arm(given["arm noise"])
        correlations = np.eye(signals) + _off_diagonal(given["noise correlations"], signals)
        lost = given["type variances"] * (1 - given["persistence"] ** 2)
        drift = given["drift"] + lost * np.minimum(limits.kept_variance, self._kept_as_stated)
        return ModelBatch(
            table[:, :, :signals, states + signals + 1 :],
            table[:, :, :signals, :states],
            sds[..., None] * correlations[:, None] * sds[:, :, None],
            self._first_covariance(given, states),
            self._first_mean(given, states),
            np.c_[given["persistence"], np.ones((count, states - types))],
            np.c_[drift, np.zeros((count, states - types))],
            table[:, :, signals:] if conduct.stocks else None,
        )

    def _by_arm(self, factors: np.ndarray) -> np.ndarray:
        """From `[models, entries, arms but the first]` to `[models, classes, entries]`."""
        return 1 + ((factors - 1) @ self._other_arms).mT

    def _table(self, given: dict[str, np.ndarray], discount: float) -> np.ndarray:
        """By model, `Baseline`'s table with the mistakes in it, and the types in their sds."""
        base, conduct = self.base, self.base.conduct
        table = base.myopic + np.tensordot(given["effort costs"], base.cost_effects, 1)
        table += np.tensordot(given["yes/no effects"], base.condition_effects, 1)
        if discount > 0:
            table += np.multiply.outer(given["strength"].prod(axis=1), base.pushed(discount))
        if base.slots:
            shifts = (given["type means"] * base.type_sds)[:, None, :, None]
            table[..., -base.slots :] += table[..., : conduct.types] @ shifts
        signals, sds = table[:, :, : self._signals], base.sds[:, None]
        signals[..., conduct.offsets] += given["response"][:, None] * (sds / self._offset_sds)
        direct = given["direct effects"][:, None] * (sds / self._direct_sds)
        signals[..., self._direct_columns] += direct
        loading = signals[..., : conduct.types]
        loading += np.tensordot(given["learnt"], base.learnt, 1)
        table[..., : conduct.types] *= (
            base.type_sds * self._by_arm(given["arm spreads"])[:, :, None]
        )
        if self._signals > 1:
            loading += (given["mixing"] * sds / base.sds)[:, None] @ loading
        return table

    def _first_covariance(self, given: dict[str, np.ndarray], states: int) -> np.ndarray:
        types, (signals, offsets) = len(self._variances), self.base.response.shape[1:]
        kinds = ("type variances", "levels", "trends", "cost variances")
        variances = np.concatenate([given[each] for each in kinds], axis=1)
        first = np.zeros((len(variances), states, states))
        first[:, range(variances.shape[1]), range(variances.shape[1])] = variances
        first[:, :types, :types] += _off_diagonal(given["type covariances"], types)
        levels = slice(types, types + signals)
        first[:, levels, levels] += _off_diagonal(given["level covariances"], signals)
        strengths = slice(types + 2 * signals, types + 2 * signals + offsets)
        first[:, strengths, :types] = given["cost covariances"]
        first[:, :types, strengths] = given["cost covariances"].mT
        return first

    def _first_mean(self, given: dict[str, np.ndarray], states: int) -> np.ndarray:
        by_arm = np.concatenate([given["arm levels"], given["arm trends"]], axis=1)
        opened = np.concatenate([given["by start"], by_arm], axis=2)
        mean = np.zeros((len(opened), states, self.panel.values.shape[1] - self._signals - 1))
        slots, offsets = mean.shape[2] - self.base.slots, len(self._offset_sds)
        mean[:, : self._informed_states, :offsets] = given["first means"] / self._offset_sds
        mean[:, : opened.shape[1], slots - opened.shape[2] : slots] = opened
        return mean


def _off_diagonal(entries: np.ndarray, size: int) -> np.ndarray:
    """Symmetric matrices with these entries above the diagonal, and zeros on it."""
    upper = np.zeros((len(entries), size, size))
    if size > 1:
        upper[:, *np.triu_indices(size, 1)] = entries
    return upper + upper.mT
