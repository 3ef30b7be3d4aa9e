"""A worked example of what a recommendation pays."""

import functools
from typing import NamedTuple

import numpy as np

from inducement.designing.candidates import Candidate
from inducement.designing.linear.explanation import by_round
from inducement.model.conditions import Chance
from inducement.model.game import Game
from inducement.model.names import Positions, Variables
from inducement.model.players import View
from inducement.model.round import world_of
from inducement.numerics.arrays import Array
from inducement.rules.menu import Menu
from inducement.rules.tabulated import Tabulated
from inducement.solvers.traces import Trace
from inducement.spec.formulas import peers_of


class WorkedExample(NamedTuple):
    """The principal's first action in one round, for a few values of the signal that it follows."""

    round: int
    action: str
    signal: str
    levels: list[float]
    held: dict[str, float]
    """The other variables that the contract reads. A type stands for its estimate."""
    before: list[float] | None
    """Under today's contract, at the same estimate."""
    after: dict[str, list[float]]
    """By offer, or under the candidate's name."""


class _Typical(NamedTuple):
    """The means of one round."""

    round: int
    means: Variables
    steps: Array
    """For each signal, how far a good or a bad round moves it."""


def worked_example(today: Candidate, chosen: Candidate) -> WorkedExample | None:
    """At round numbers near the means of a middle round, among those in which pay varies."""
    rows = [x for x in chosen.in_full.rows if x.strategy in chosen.score.brief.names]
    game, rule = chosen.case.game, chosen.player
    offers = rule.offers_in(game) if isinstance(rule, Menu) else {}
    if rows[-1].trace is None or any(isinstance(x.rule, Tabulated) for x in offers.values()):
        return None
    if (typical := _typical_round(game, rows[-1].trace)) is None:
        return None
    if isinstance(rule, Tabulated):
        return _linear_example(game, chosen.name, rule, typical)
    games = {name: each.game for name, each in offers.items()} or {chosen.name: game}
    return _contract_example(today.case.game, games, typical)


def _typical_round(game: Game, trace: Trace) -> _Typical | None:
    curves = trace.curves
    swings = np.nan_to_num(curves.variance[:, game.positions.principal_actions.start - 1])
    live = np.flatnonzero(swings >= 0.05 * swings.max())
    row = int(live[abs(live - len(swings) / 2).argmin()])
    if not np.isfinite(curves.mean[row]).all():
        return None
    kinds = np.cumsum([len(each) for each in game.names[: len(Positions._fields)]])
    means, variances = (
        Variables._make([*np.split(x[row], kinds), None, None])
        for x in (curves.mean, curves.variance)
    )
    noise = np.sqrt(game.noise_covariance.diagonal())
    steps = np.where(noise > 0, 1.5 * noise, np.sqrt(variances.signals))
    return _Typical(int(trace.rounds[row]), means, steps)


def _linear_example(game: Game, name: str, rule: Tabulated, typical: _Typical) -> WorkedExample:
    means, steps, names = typical.means, typical.steps, game.names
    slope = by_round(rule.table, "slope")[game.clock.history + typical.round - 1, 0, 0]
    main = int(abs(slope * steps).argmax())
    levels = _round(means.signals[main] + steps[main] * np.array([-1, 0, 1]))
    pay = means.principal_actions[0] + slope[main] * (levels - means.signals[main])
    shown = names.principal_actions[0], names.signals[main]
    return WorkedExample(typical.round, *shown, levels.tolist(), {}, None, {name: pay.tolist()})


def _contract_example(today: Game, games: dict[str, Game], typical: _Typical) -> WorkedExample:
    """A yes/no condition is taken to hold, as pay often waits on one."""
    means, names = typical.means, today.names
    is_chance = np.array([isinstance(each, Chance) for each in today.conditions.each], bool)
    estimate, stocks = _round(means.estimates), _round(means.stocks)
    conditions = _round(np.where(is_chance, 1.0, means.conditions))
    peers = Variables(estimate, None, None, _round(means.signals), None, stocks)
    pay = functools.partial(_pay, conditions=conditions, peers=peers)
    moves = np.diag(typical.steps)[:, None] * np.array([[-1], [0], [1]])
    tried = _round(means.signals + moves)  # By the signal that moves, its level, then each signal.
    main = int(np.argmax([np.ptp(pay(today, each)) for each in tried]))
    values = np.concatenate([estimate, conditions, stocks, tried[main, 1]]).tolist()
    held = [
        *zip(names.types + names.conditions + names.stocks + names.signals, values, strict=True)
    ]
    held += [(peers_of(name), value) for name, value in held]
    reads = today.contract.reads(0) if today.contract else {*names.types, *names.signals}
    return WorkedExample(
        typical.round,
        names.principal_actions[0],
        names.signals[main],
        tried[main, :, main].tolist(),
        {name: x for name, x in held if name in reads and name != names.signals[main]},
        pay(today, tried[main]),
        {name: pay(each, tried[main]) for name, each in games.items()},
    )


def _pay(game: Game, signals: Array, conditions: Array, peers: Variables) -> list:
    """The agent has the same estimate and stocks as any peers."""
    if game.peers and game.contract:
        known = (peers._replace(signals=x, conditions=conditions, peers=peers) for x in signals)
        return [float(game.contract(each)[0]) for each in known]
    view = View(0, peers.types, game.contract_for(peers.types), (), conditions, peers.stocks)
    return [float(world_of(game.alone).pay(view, each)[0]) for each in signals]


def _round(values: Array) -> Array:
    """To three significant digits."""
    return np.reshape([float(f"{each:.3g}") for each in np.ravel(values)], np.shape(values))
