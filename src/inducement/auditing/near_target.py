"""How agents act near the target of a contract that jumps or bends, from simulated runs.

The target is the contract's main threshold: a jump if it has one, and the nearest to play. A gap
is a signal less its target, in the signal's units. Only rounds in which it changes pay count.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inducement.cases.evaluator import Evaluator
from inducement.cases.rows import Row
from inducement.model.bounds import within
from inducement.model.functions import Formulas, evaluate
from inducement.model.game import Game
from inducement.model.names import Positions, Variables
from inducement.model.tally import discounts_for
from inducement.model.thresholds import PayFormula, Threshold, thresholds_in
from inducement.numerics.arrays import Array
from inducement.simulate.recording import recorded_width
from inducement.simulate.simulation import Sampling, simulate
from inducement.spec.syntax import Expression

_RECORDS = 16_000
_BINS = 40
_FEWEST_IN_A_BIN = 8
_CURVE_POINTS = 801
_GIVEN_UP = 0.15
"""An agent has given up once the action is below this share of its largest size."""

Values = Mapping[str, Array]
"""For each name, its value in each record."""


class PayCurve(NamedTuple):
    """Pay as the signal varies, in one typical round."""

    levels: Array
    pay: Array
    held: dict[str, float]
    """The contract's other inputs. A type stands for its estimate."""
    target: float
    other_thresholds: tuple[float, ...]


class PlayNearTarget(NamedTuple):
    """One row's play. Arrays have an entry for each bin, and are NaN where it has few records."""

    rule: str
    strategy: str
    actions: Array
    """`[actions, 3, bins]`: the quartiles, by the gap that is expected with no action."""
    density: Array
    """Of the realised gap."""
    idle_density: Array
    """Of the gap that the same noise would have left with no action."""
    gives_up_at: float | None
    """The expected gap beyond which the main action is all but dropped, on the unpaid side."""
    share_given_up: float


@dataclass(frozen=True, eq=False)
class NearTarget:
    """`action` is the principal's, and `signal` is the one that moves it most."""

    action: str
    signal: str
    curve: PayCurve
    edges: Array
    """Of the bins."""
    plays: list[PlayNearTarget]
    main_action: int
    """Which of the agent's actions moves the signal most."""
    runs: int


def near_target(evaluator: Evaluator, rows: Sequence[Row]) -> NearTarget | None:
    """None unless the contract has a threshold that changes pay in some rounds of this play."""
    game, contract = evaluator.game, evaluator.game.contract
    if not isinstance(contract, Formulas) or not rows:
        return None
    kinked = [
        (action, tree, signal)
        for action, tree in zip(game.names.principal_actions, contract.trees, strict=True)
        for signal in game.names.signals
        if thresholds_in(tree, signal)
    ]
    if not kinked:
        return None
    runs = int(np.clip(_RECORDS // min(row.rounds_shown(game) for row in rows), 64, 4096))
    played = zip(rows, _records(evaluator, rows, runs), strict=True)
    worked = {row: each for row, each in played if each.signals.size}
    if not worked:
        return None
    rows, records = list(worked), list(worked.values())
    seen = [contract.values(each._replace(types=each.estimates)) for each in records]
    action, formula, signal = max(kinked, key=lambda x: _sensitivity(x[1], x[2], seen[0]))
    reach = 20 * (float(np.ptp(np.concatenate([each[signal] for each in seen]))) or 1.0)
    pay = PayFormula(formula, signal, reach)
    if (target := _main_threshold(pay, seen[0])) is None:
        return None
    place, targets = game.names.signals.index(signal), [pay.live(target, x) for x in seen]
    gaps = [_gaps(game, place, *each) for each in zip(records, targets, strict=True)]
    pooled = np.concatenate([np.ravel(each) for each in gaps])
    low, high = np.nanquantile(pooled, [0.005, 0.995])
    width = (max(high, 0) - min(low, 0)) / _BINS or 1.0
    edges = width * np.arange(np.floor(min(low, 0) / width), np.ceil(max(high, 0) / width) + 2)
    curve = _curve(pay, target, seen[0], targets[0])
    main = _main_action(game, place, records[-1])
    unpaid_side = -1 if curve.pay[-1] >= curve.pay[0] else 1
    plays = [
        _play(game, row, each.agent_actions, own, edges, main, unpaid_side)
        for row, each, own in zip(rows, records, gaps, strict=True)
    ]
    return NearTarget(action, signal, curve, edges, plays, main, runs)


def _records(evaluator: Evaluator, rows: Sequence[Row], runs: int) -> Iterator[Variables]:
    """For each row, the scored rounds of some runs. Each vector has a last axis of records."""
    games, pairings = zip(*map(evaluator.playable, rows), strict=True)
    game, seed = min(games, key=lambda each: each.horizon), evaluator.job.sampling.seed
    among = [row.population.works if row.population else None for row in rows]
    sampling = Sampling(runs, seed, paths=runs)
    kinds = (*game.names[: len(Positions._fields)], game.names.types)
    for sample in simulate(game, pairings, discounts_for(game, []), sampling, among).samples:
        paths = np.zeros((0, 0, recorded_width(game))) if sample.paths is None else sample.paths
        flat = paths[:, game.clock.history :].reshape(-1, paths.shape[2])
        flat = flat[~np.isnan(flat[:, game.positions.signals.start - 1])].T  # The worked rounds.
        yield Variables(*np.split(flat, np.cumsum([len(kind) for kind in kinds]))[:-1])


@np.errstate(all="ignore")
def _sensitivity(formula: Expression, signal: str, values: Values) -> float:
    """How much pay moves, on average, across one sd of the signal either way."""
    ends = (values[signal] + sign * values[signal].std() for sign in (-1, 1))
    low, high = (evaluate(formula, {**values, signal: end}) for end in ends)
    return float(np.nan_to_num(abs(high - low)).mean())


def _main_threshold(pay: PayFormula, values: Values) -> Threshold | None:
    ranks = {}
    for each in thresholds_in(pay.formula, pay.signal):
        if np.isfinite(gaps := abs(values[pay.signal] - pay.live(each, values))).any():
            ranks[each] = not each.is_jump, np.nanmedian(gaps)
    return min(ranks, key=lambda each: ranks[each], default=None)


def _curve(pay: PayFormula, target: Threshold, values: Values, levels: Array) -> PayCurve:
    """In the record whose target is nearest to the signal's median."""
    low, median, high = np.quantile(values[pay.signal], [0.005, 0.5, 0.995])
    typical = np.nanargmin(abs(levels - median))
    inputs = {name: x[typical] if np.ndim(x) else x for name, x in values.items()}
    found = [pay.live(each, inputs) for each in thresholds_in(pay.formula, pay.signal)]
    level, width = float(levels[typical]), high - low or 1.0
    others = sorted(float(x) for x in found if 1e-4 * width < abs(x - level) < 3 * width)
    ends = [low, high, *(x + side * width / 8 for x in (level, *others) for side in (-1, 1))]
    along = np.linspace(min(ends), max(ends), _CURVE_POINTS)
    varying = [name for name in sorted(pay.formula.names()) if np.ndim(values[name])]
    held = {name: float(inputs[name]) for name in varying if name != pay.signal}
    return PayCurve(along, pay.at(inputs, along), held, level, tuple(others))


def _mean_signal(game: Game, place: int, records: Variables, actions: Array) -> Array:
    assert isinstance(game.signal, Formulas)
    values = game.signal.values(records._replace(agent_actions=actions))
    return evaluate(game.signal.trees[place], values)


def _idle(game: Game) -> Array:
    """No action, or the nearest to none that is allowed, as a column."""
    return within(game.bounds, np.zeros(len(game.names.agent_actions)))[:, None]


class _Gaps(NamedTuple):
    realised: Array
    expected_if_idle: Array
    realised_if_idle: Array


@np.errstate(all="ignore")
def _gaps(game: Game, place: int, records: Variables, targets: Array) -> _Gaps:
    idle, mean = (
        _mean_signal(game, place, records, x) for x in (_idle(game), records.agent_actions)
    )
    realised = records.signals[place] - targets
    return _Gaps(realised, idle - targets, realised - mean + idle)


@np.errstate(all="ignore")
def _main_action(game: Game, place: int, records: Variables) -> int:
    actions = records.agent_actions
    usual, marks = _mean_signal(game, place, records, actions), np.eye(len(actions), dtype=bool)
    dropped = (np.where(mark[:, None], _idle(game), actions) for mark in marks)
    effects = [np.mean(abs(_mean_signal(game, place, records, x) - usual)) for x in dropped]
    return int(np.argmax(np.nan_to_num(effects)))


def _play(
    game: Game, row: Row, actions: Array, gaps: _Gaps, edges: Array, main: int, unpaid_side: int
) -> PlayNearTarget:
    bins, is_live = np.digitize(gaps.expected_if_idle, edges) - 1, np.isfinite(gaps.realised)
    quartiles = np.full((len(actions), 3, len(edges) - 1), np.nan)
    for i in range(len(edges) - 1):
        if (inside := is_live & (bins == i)).sum() >= _FEWEST_IN_A_BIN:
            quartiles[:, :, i] = np.quantile(actions[:, inside], [0.25, 0.5, 0.75], axis=1).T
    limit = _giving_up(abs(quartiles[main, 1] - _idle(game)[main]), edges, unpaid_side)
    beyond = False if limit is None else unpaid_side * (gaps.expected_if_idle - limit) > 0
    count = max(is_live.sum(), 1)
    densities = (
        np.histogram(each[is_live], edges)[0] / count / np.diff(edges)
        for each in (gaps.realised, gaps.realised_if_idle)
    )
    realised, idle = densities
    share = float(np.sum(beyond) / count)
    return PlayNearTarget(row.rule, row.strategy, quartiles, realised, idle, limit, share)


def _giving_up(sizes: Array, edges: Array, side: int) -> float | None:
    """The first edge, from the largest action outwards on this side, past which all are small."""
    if not np.nan_to_num(sizes).any():
        return None
    is_small, is_large = sizes < _GIVEN_UP * np.nanmax(sizes), sizes >= _GIVEN_UP * np.nanmax(sizes)
    outermost = np.flatnonzero(is_large)[0 if side < 0 else -1]
    outside = is_small[:outermost] if side < 0 else is_small[outermost + 1 :]
    limit = float(edges[outermost + (side > 0)])
    return limit if outside.any() and side * limit > 0 else None
