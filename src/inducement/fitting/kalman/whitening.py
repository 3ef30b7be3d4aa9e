"""The Kalman filter over all of a panel's rows, which turns signals into independent errors.

Rows pass through in chunks of one size, so one compiled program serves every log of a game.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.fitting.kalman.panel import Panel, one_per_pattern, ranked
from inducement.numerics.arrays import Array, Tree, above, beside
from inducement.numerics.programs import Clock, compiled, entry_at, on_device, over_rounds
from inducement.numerics.small import TINY, divide_by_lower, matmul
from inducement.numerics.steps import kalman_step, seen_only

_CHUNK = 2**15
_WIDE_CHUNK = 2**10


class SignalModel(NamedTuple):
    """`y = response·x + loading·h + noise`, where x is a row's values after its signals.

    The hidden state h is the type less its mean path, then any stocks less their first values.
    """

    response: Array
    """By situation, as is the loading."""
    loading: Array
    noise_root: Array
    persistence: Array
    """By span of rounds, as is the drift's root."""
    drift_root: Array
    first_root: Array
    """The root of h's covariance in an agent's first row, for each of `Whitener.entries`."""
    first_mean: Array | None = None
    """Its mean there, as a matrix on x. None for zero."""
    stocks: Array | None = None
    """By situation, the next stocks as a matrix on (h, y, x). No agent's rows then have a gap."""


class Whitened(NamedTuple):
    """By row and signal: each prediction's error in sds, and its log sd. A blank has zeros."""

    errors: np.ndarray
    log_sds: np.ndarray


class _FilterRows(NamedTuple):
    values: Array
    situation: Array
    entry: Array
    """A first row's place among `Whitener.entries`, and −1 for the other rows."""
    wait: Array
    """The span until the agent's next row."""
    noise_scale: Array | None


def _is_tiny(model: SignalModel, *_: object) -> bool:
    (signals, types), width = model.loading.shape[1:], model.response.shape[2]
    return signals + 2 * types <= TINY and signals <= TINY // 2 and width <= 4 * TINY


def _scalar_step(
    variance: Array, loading: Array, noise_sd: Array, persistence: Array, drift_sd: Array
) -> tuple[Array, Array, Array]:
    """The next variance, the gain and the error's 1/sd, for one type and one signal.

    No difference is taken, so no root is needed, and each row waits on one division only.
    """
    precision = 1 / (loading**2 * variance + noise_sd**2)
    following = (persistence * noise_sd) ** 2 * variance * precision + drift_sd**2
    return following, persistence * loading * variance * precision, jnp.sqrt(precision)


def _transition(model: SignalModel, row: _FilterRows) -> Array:
    """From a row's hidden state to the next one's mean: a matrix, or the vector of a diagonal."""
    persistence = entry_at(model.persistence, row.wait)
    if model.stocks is None:
        return persistence
    stocks = entry_at(model.stocks, row.situation)[:, : len(persistence)]
    return above(np.eye(len(persistence) - len(stocks), len(persistence)) * persistence, stocks)


def _times(transition: Array, state: Array) -> Array:
    return transition * state if transition.ndim == 1 else matmul(transition, state)


@compiled(tiny=_is_tiny)
def _forward(
    model: SignalModel, belief: Tree, rows: _FilterRows, clock: Clock, signal_weight: Array
) -> Tree:
    """With the filter's mean m, `v = signal_weight·y − response·x − loading·m`.

    The next mean is `transition·m + gain·v`. For each row it gives `W·v` `[signals]`, the inverse
    root W of v's covariance `[signals, signals]`, and the gain `[types, signals]`.
    """
    signals = len(model.noise_root)

    def step(belief: Tree, _: Array, row: _FilterRows) -> Tree:
        is_first, seen = row.entry >= 0, ~jnp.isnan(row.values[:signals])
        first, opening = entry_at((model.first_root, model.first_mean), row.entry * is_first)
        start = 0.0 if opening is None else signal_weight * matmul(opening, row.values[signals:])
        mean = jnp.where(is_first, start, belief[0])
        response, loading = entry_at((model.response, model.loading), row.situation)
        spread = jnp.where(is_first, first**2 if loading.size == 1 else first, belief[1])
        transition, drift_root = _transition(model, row), entry_at(model.drift_root, row.wait)
        noise_root = model.noise_root * (1.0 if row.noise_scale is None else row.noise_scale)
        expected = matmul(response, row.values[signals:]) + matmul(loading, mean)
        error = jnp.where(seen, signal_weight * row.values[:signals] - expected, 0.0)
        if loading.size == 1:
            spread, gain, whiten = _scalar_step(spread, loading, noise_root, transition, drift_root)
        else:
            measured = seen_only(loading, noise_root, seen)
            spread, gain, error_root = kalman_step(spread, *measured, transition, drift_root)
            whiten = divide_by_lower(np.eye(signals), error_root)
        following = _times(transition, mean) + matmul(gain, error)
        if model.stocks is not None:
            by_value = entry_at(model.stocks, row.situation)[:, len(mean) :]
            added = matmul(by_value, jnp.where(jnp.isnan(row.values), 0.0, row.values))
            following += signal_weight * beside(np.zeros(len(mean) - len(added)), added)
        return (following, spread), (matmul(whiten, error), whiten, gain)

    return over_rounds(step, belief, rows, clock)


@compiled(tiny=_is_tiny)
def _backward(
    model: SignalModel, later: Array, rows: _FilterRows, clock: Clock, given: Tree
) -> Tree:
    """The transpose of `_forward`, which is linear in the signals once its gains are fixed.

    For each row it gives the derivative of `Σ weight·W·v` in that row's signals, `[signals]`.
    """

    def step(later: Array, _: Array, entry: Tree) -> Tree:
        row, (weight, whiten, gain) = entry
        pull = matmul(whiten.T, weight) + matmul(gain.T, later)
        loading = entry_at(model.loading, row.situation)
        earlier = _times(_transition(model, row).T, later) - matmul(loading.T, pull)
        return jnp.where(row.entry >= 0, 0.0, earlier), pull

    return over_rounds(step, later, (rows, given), clock, reverse=True)


def _padded(array: np.ndarray, length: int) -> np.ndarray:
    whole = np.zeros((length, *array.shape[1:]), array.dtype)
    whole[: len(array)] = array
    return whole


def _part(array: np.ndarray, place: slice, length: int) -> np.ndarray:
    return _padded(array[place], length)


class Whitener:
    """A panel, ready to be filtered under many models."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        rounds = panel.rounds[panel.situations]
        waits = np.where(np.r_[panel.firsts[1:], True], 1, np.diff(rounds, append=0))
        self.spans, wait_index = ranked(waits)
        places = np.full(len(panel), -1, np.int32)
        self.entries, places[panel.firsts] = ranked(panel.situations[panel.firsts])
        """The situations in which agents first appear."""
        situations = panel.situations.astype(np.int32)
        rows = _FilterRows(panel.values, situations, places, wait_index, panel.noise_scales)
        self._size = _CHUNK if panel.values.shape[1] <= 2 * TINY else _WIDE_CHUNK
        self._chunks = []
        for start in range(0, len(panel), self._size):
            place = slice(start, min(start + self._size, len(panel)))
            chunk = on_device(jax.tree.map(partial(_part, place=place, length=self._size), rows))
            self._chunks.append((place, chunk, Clock(place.stop - start, 0, self._size)))

    @cached_property
    def by_pattern(self) -> "Whitener":
        """The same for one agent of each pattern, which is all that a shift's own square needs."""
        return Whitener(one_per_pattern(self.panel))

    def _tables(self, model: SignalModel) -> SignalModel:
        """Tables of a few standard lengths, so that other logs can share the program."""
        length = 64
        while length < max(len(model.response), len(model.persistence)):
            length *= 8
        tables = jax.tree.map(partial(_padded, length=length), model)
        tables = tables._replace(noise_root=model.noise_root)
        return on_device(tables) if len(self._chunks) > 1 else tables

    def _passes(self, model: SignalModel, signal_weight: float) -> Iterator[tuple[slice, Tree]]:
        tables, root = self._tables(model), model.first_root[0]
        belief = (np.zeros(len(root)), root)
        for place, rows, clock in self._chunks:
            belief, outputs = _forward(tables, belief, rows, clock, signal_weight)
            yield place, [each[: clock.rounds] for each in outputs]

    def whiten(self, model: SignalModel) -> Whitened:
        errors, precisions = np.empty((2, *self.panel.signals.shape))
        for place, (error, whiten, _) in self._passes(model, 1.0):
            errors[place], precisions[place] = error, whiten.diagonal(axis1=1, axis2=2)
        return Whitened(errors, np.negative(np.log(precisions, out=precisions), out=precisions))

    def shift(self, model: SignalModel, effects: np.ndarray) -> np.ndarray:
        """The change in the errors if every prediction in each round rose by `effects`."""
        response = np.zeros_like(model.response)
        response[:, :, 0] = effects[self.panel.periods[1]]
        passes = self._passes(model._replace(response=response), 0.0)
        return np.concatenate([outputs[0] for _, outputs in passes])

    def gains(self, model: SignalModel) -> list[Tree]:
        """What `shift_transposed` needs from a forward pass."""
        return [
            on_device([_padded(each, self._size) for each in outputs[1:]])
            for _, outputs in self._passes(model, 0.0)
        ]

    def shift_transposed(
        self, model: SignalModel, gains: list[Tree], weights: np.ndarray
    ) -> np.ndarray:
        """The gradient of `(weights * shift(model, effects)).sum()` in the effects."""
        tables, later = self._tables(model), np.zeros(model.loading.shape[2])
        pulls = np.empty_like(weights)
        for (place, rows, clock), kept in zip(self._chunks[::-1], gains[::-1], strict=True):
            given = (_padded(weights[place], self._size), *kept)
            later, pull = _backward(tables, later, rows, clock, given)
            pulls[place] = pull[: clock.rounds]
        return -self.panel.by_round(pulls * self.panel.ones[:, None])
