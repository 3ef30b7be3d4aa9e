"""Finding the records that no contract should rest on.

A record is wild only if the model and the rest of the log both find it so. The model alone would
object to every heavy tail, and a small log alone to almost anything.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inducement.announcing.expected_signals import ScreeningModel
from inducement.replay.records import COST

LEVEL, CHANGE, RANGE = "level", "change", "range"

_WILD = 8
"""In sds, of the model and of the log alike."""
_UNUSUAL = 3.5
"""In the model's sds, for a value near or past zero in a column that keeps far from it."""
_WILD_COST = 200
"""In the log's sds. A cost is a square, with a long tail, and the model is not asked."""
_FEW = 5
_MOST_COMPARED = 100_000
_SD_PER_MEDIAN, _SD_PER_95TH = 1.4826, 1 / 1.96


class Suspects(NamedTuple):
    """An entry for each suspect row, in order."""

    rows: np.ndarray
    kinds: np.ndarray
    names: np.ndarray
    """Of the column or plausible range."""
    values: np.ndarray
    references: np.ndarray
    """The log's usual value, the agent's neighbouring record, or the end of the range."""

    def take(self, index: np.ndarray) -> "Suspects":
        return Suspects(*(column[index] for column in self))


def _suspects(
    rows: np.ndarray, kind: str, name: str, values: np.ndarray, references: np.ndarray | float
) -> Suspects:
    kinds, names = (np.full(len(rows), text, object) for text in (kind, name))
    return Suspects(rows, kinds, names, values, references + np.zeros(len(rows)))


def screen(model: ScreeningModel, *, uses_actions: bool) -> Suspects:
    """The rows that are wild or implausible, and not accepted, each with its first reason."""
    found = [_suspects(np.zeros(0, int), LEVEL, "", np.zeros(0), 0.0)]
    found += _implausible_records(model)
    for signal in range(model.rows.signals.shape[1]):
        found += _wild_records(model, signal)
    if uses_actions:
        found += _wild_costs(model)
    joined = Suspects(*map(np.concatenate, zip(*found, strict=True)))
    rows, firsts = np.unique(joined.rows, return_index=True)
    return joined.take(firsts[~model.rows.accepted[rows]])


def unexplained_by(estimates: np.ndarray, model: ScreeningModel, found: Suspects) -> Suspects:
    """The suspects, less the levels that the agent's own estimate, `[rows, types]`, foretold.

    An agent who is known to be ten times the usual size is no slip.
    """
    kept = np.ones(len(found.rows), bool)
    for signal, name in enumerate(model.game.names.signals):
        own, usual = (
            x[found.rows] for x in (model.mean_given(signal, estimates), model.mean(signal))
        )
        is_nearer = abs(found.values - own) < abs(found.values - usual) / 3
        kept &= ~(is_nearer & (found.kinds == LEVEL) & (found.names == name))
    return found.take(kept)


def surprises_model(model: ScreeningModel) -> bool:
    """If false, the signals give `screen` no suspect, whatever other agents the log may have."""
    signals = range(model.rows.signals.shape[1])
    return any(_model_objections(model, signal).exist for signal in signals) or any(
        len(suspects.rows) for suspects in _implausible_records(model)
    )


class _ModelObjections(NamedTuple):
    """The model's view of one signal."""

    seen: np.ndarray
    """The rows that have the signal."""
    unusual: np.ndarray
    """Marks the rows whose level is unusual, or whose change from a neighbour is."""
    far: np.ndarray
    """Marks the rows whose level is wild."""
    earlier: np.ndarray
    later: np.ndarray
    """The rows of each two successive records of an agent."""
    jumps: np.ndarray
    """Marks the pairs whose change is wild."""

    @property
    def exist(self) -> bool:
        return bool(self.unusual.any())


def _model_objections(model: ScreeningModel, signal: int) -> _ModelObjections:
    surprises = model.rows.signals[:, signal] - model.mean(signal)
    seen = np.flatnonzero(~np.isnan(surprises))
    same_agent = np.diff(model.rows.agents[seen]) == 0
    earlier, later = seen[:-1][same_agent], seen[1:][same_agent]
    sizes, sd = abs(surprises), model.sd(signal)
    change_sd = model.change_sd(signal, earlier, later)
    changes, unusual = abs(surprises[later] - surprises[earlier]), sizes > _UNUSUAL * sd
    far, jumps = sizes > _WILD * sd, changes > _WILD * change_sd
    # A change to or from a wild level casts no doubt on the other record.
    is_unusual_change = (changes > _UNUSUAL * change_sd) & ~far[earlier] & ~far[later]
    unusual[earlier[is_unusual_change]] = unusual[later[is_unusual_change]] = True
    return _ModelObjections(seen, unusual, far, earlier, later, jumps)


def _wild_records(model: ScreeningModel, signal: int) -> Iterator[Suspects]:
    """Where the model is surprised by a signal: is that signal, or an action behind it, odd too?"""
    rows, names = model.rows, model.game.names
    objections = _model_objections(model, signal)
    if not objections.exist:
        return
    columns = [(names.signals[signal], rows.signals[:, signal], model.trend(signal))]
    for action in np.flatnonzero(model.answers(signal)):
        columns.append((names.principal_actions[action], rows.actions[:, action], np.zeros(1)))
    for name, recorded, trend in columns:
        values = recorded - trend
        if np.isnan(values[objections.seen]).all():
            continue
        centre, spread = _usual(values[objections.seen], ~objections.far[objections.seen])
        odd = objections.far & (abs(values - centre) > _WILD * spread)
        odd |= objections.unusual & _near_or_past_zero(recorded)
        at = np.flatnonzero(odd)
        yield _suspects(at, LEVEL, name, recorded[at], centre + recorded[at] - values[at])
        blamed, other = _wild_changes(values, centre, spread, objections, odd, rows.accepted)
        yield _suspects(blamed, CHANGE, name, recorded[blamed], recorded[other])


def _wild_changes(
    values: np.ndarray,
    centre: float,
    spread: float,
    objections: _ModelObjections,
    odd: np.ndarray,
    accepted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the model's jumps that the log finds wild too: the row to blame, and the other.

    A jump to or from an `odd` level is already explained, unless that is the agent's true level.
    """
    earlier, later, jumps = objections.earlier, objections.later, objections.jumps
    changes = values[later] - values[earlier]
    usual, change_spread = _usual(changes, ~jumps)
    if abs(centre) > 2 * spread:  # Where size means something, a large agent moves by more.
        smaller = np.minimum(abs(values[earlier]), abs(values[later]))
        change_spread = change_spread * np.maximum(smaller / abs(centre), 1)
    wild = jumps & (abs(changes - usual) > _WILD * change_spread)
    borne_out = np.zeros(len(values), bool)
    borne_out[earlier[~wild]] = borne_out[later[~wild]] = True
    explains = odd & ~(accepted & borne_out)
    wild &= ~explains[earlier] & ~explains[later]
    first, second = earlier[wild], later[wild]
    is_farther = abs(values[first] - centre) > abs(values[second] - centre)
    blames_first = ~borne_out[first] & (borne_out[second] | is_farther)
    return np.where(blames_first, first, second), np.where(blames_first, second, first)


def _usual(values: np.ndarray, ordinary: np.ndarray) -> tuple[float, float]:
    """The log's own centre and sd, which slips do not move and which a heavy tail widens.

    It starts from the values that the model finds `ordinary`, unless the model is wrong about most.
    """
    known = ~np.isnan(values)
    values, ordinary = _thinned(values[known]), _thinned(ordinary[known])
    trusted = values[ordinary] if len(values) < _FEW or ordinary.mean() >= 1 / 3 else values
    if not len(trusted):
        return 0.0, 0.0
    centre = float(np.median(trusted))
    if not (apart := abs(trusted - centre)).any():
        return centre, 0.0
    spread = _SD_PER_MEDIAN * np.median(apart[apart > 0])  # Ties say nothing of the spread.
    distances = abs(values - centre)
    tail = np.quantile(distances[distances <= _WILD * spread], 0.95)
    return centre, float(max(spread, _SD_PER_95TH * tail))


def _thinned(values: np.ndarray) -> np.ndarray:
    """A fixed sample of a long column. Every nth row could be the same round of each agent."""
    if len(values) <= _MOST_COMPARED:
        return values
    return values[np.random.default_rng(0).integers(len(values), size=_MOST_COMPARED)]


def _near_or_past_zero(values: np.ndarray) -> np.ndarray:
    """Codes such as 0 and -999, and lost digits, where a wide gap parts them from all the rest."""
    known = _thinned(values[~np.isnan(values)])
    middle = np.median(known)
    sizes, known, small = values * np.sign(middle), known * np.sign(middle), abs(middle) / 8
    rest = known[known >= small]
    spread = _SD_PER_MEDIAN * np.median(abs(rest - np.median(rest)))
    least = np.quantile(rest, 0.002, method="lower")  # A few other slips may lie in the gap.
    return (sizes < small) & (least > max(abs(middle) / 3, spread))


def _wild_costs(model: ScreeningModel) -> Iterator[Suspects]:
    """For a rule that learns from the cost or from the principal's actions: both of those."""
    rows, actions = model.rows, model.game.names.principal_actions
    for name, values in zip((COST, *actions), (rows.costs, *rows.actions.T), strict=True):
        known = ~np.isnan(values)
        centre, spread = _usual(values, known)
        if known.sum() >= _FEW and spread:
            at = np.flatnonzero(abs(values - centre) > _WILD_COST * spread)
            yield _suspects(at, LEVEL, name, values[at], centre)


def _implausible_records(model: ScreeningModel) -> Iterator[Suspects]:
    for name, values, allowed, lower, upper in model.plausible_values():
        slack = allowed + 1e-12 * abs(values)
        outside = np.flatnonzero((values < lower - slack) | (values > upper + slack))
        yield _suspects(outside, RANGE, name, values[outside], values[outside].clip(lower, upper))
