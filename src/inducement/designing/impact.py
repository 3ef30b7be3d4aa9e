"""What a recommendation means to the people paid: who gains and loses, and a worked example."""

from typing import NamedTuple

import numpy as np

from inducement.designing.candidates import Candidate
from inducement.designing.scoring import Played, type_draws
from inducement.model.conditions import Chance
from inducement.model.game import Game
from inducement.model.names import Positions
from inducement.model.players import View
from inducement.model.round import world_of
from inducement.model.type_process import Listed
from inducement.numerics.arrays import Array
from inducement.rules.menu import Menu
from inducement.rules.tabulated import Tabulated

_STEPS = np.linspace(-2.56, 2.56, 41)
SHOWN = [10, 20, 30]
"""The steps that are the 10th, 50th and 90th percentiles."""


class BurdensAlong(NamedTuple):
    """Along one type, with the others at their typical values for it."""

    name: str
    values: Array
    before: Array
    after: Array
    is_listed: bool


class Impact(NamedTuple):
    """On the agents who play one strategy. One who would do better outside counts at that cost."""

    strategy: str
    mean_change: float
    """In the burden."""
    gainers: float
    losers: float
    along: list[BurdensAlong]


def impacts(today: Candidate, chosen: Candidate) -> list[Impact]:
    """For each strategy that the design is for."""
    if not (today.stated.is_bounded and chosen.stated.is_bounded):
        return []
    return list(map(_impact, today.stated.plays[0], chosen.stated.plays[0]))


def _impact(before: Played, after: Played) -> Impact:
    game = before.game

    def burdens(draws: Array) -> list[Array]:
        outside = np.inf if game.outside_cost is None else game.outside_cost
        return [np.minimum(each.burdens(draws), outside) for each in (before, after)]

    def along(i: int) -> BurdensAlong:
        draws = game.types.draws_along(i, _STEPS)
        is_listed = bool(game.types.shapes) and isinstance(game.types.shapes[i], Listed)
        values = game.types.first_values(draws)[i]
        return BurdensAlong(game.names.types[i], values, *burdens(draws), is_listed)  # type: ignore[call-arg]

    old, new = burdens(type_draws(game))
    change, noticeable = new - old, 1e-6 * abs(old).max()
    varying = np.flatnonzero(game.types.population.covariance.diagonal() > 0).tolist()
    shares = (float((sign * change > noticeable).mean()) for sign in (-1, 1))
    return Impact(before.row.strategy, float(change.mean()), *shares, list(map(along, varying)))  # type: ignore[call-arg]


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


def worked_example(today: Candidate, chosen: Candidate) -> WorkedExample | None:
    """At round numbers near the means of a middle round, among those in which pay varies."""
    rows = [x for x in chosen.in_full.rows if x.strategy in chosen.score.brief.names and x.trace]
    game, rule = chosen.case.game, chosen.player
    offers = rule.offers_in(game) if isinstance(rule, Menu) else {}
    if not rows or any(isinstance(each.rule, Tabulated) for each in offers.values()):
        return None
    assert rows[-1].trace is not None
    (rounds, curves, _), at = rows[-1].trace, game.positions
    pay = at.principal_actions.start - 1
    swings = np.nan_to_num(curves.variance[:, pay])
    live = np.flatnonzero(swings >= 0.05 * swings.max())
    row = int(live[abs(live - len(rounds) / 2).argmin()])
    if not np.isfinite(means := curves.mean[row]).all():
        return None
    kinds = np.cumsum([len(each) for each in game.names[: len(Positions._fields)]])
    _, paid, _, signals, conditions, stocks, estimate = np.split(means, kinds)
    noise = np.sqrt(game.noise_covariance.diagonal())
    spreads = np.where(noise > 0, 1.5 * noise, np.sqrt(np.split(curves.variance[row], kinds)[3]))
    if isinstance(rule, Tabulated):
        slopes = rule.table.matrices["slope"]
        slope = slopes[min(game.clock.history + rounds[row] - 1, len(slopes) - 1), 0, 0]
        main = int(abs(slope * spreads).argmax())
        levels = _round(signals[main] + spreads[main] * np.array([-1, 0, 1]))
        after = {chosen.name: (paid[0] + slope[main] * (levels - signals[main])).tolist()}
        names = game.names.principal_actions[0], game.names.signals[main]
        return WorkedExample(int(rounds[row]), *names, levels.tolist(), {}, None, after)
    is_chance = np.array([isinstance(each, Chance) for each in game.conditions.each], bool)
    known = _round(estimate), _round(np.where(is_chance, 1.0, conditions)), _round(stocks)
    moves = np.array([-1, 0, 1])[:, None, None] * np.diag(spreads)
    tried = _round(signals + moves).transpose(1, 0, 2)
    main = int(np.argmax([np.ptp(_pay(game, *known, each)) for each in tried]))
    games = {name: each.game for name, each in offers.items()} or {chosen.name: game}
    names = game.names
    values = np.concatenate([*known, tried[main, 1]]).tolist()
    held = dict(
        zip(names.types + names.conditions + names.stocks + names.signals, values, strict=True)
    )
    reads = game.contract.reads(0) if game.contract else {*names.types, *names.signals}
    return WorkedExample(
        int(rounds[row]),
        names.principal_actions[0],
        names.signals[main],
        tried[main, :, main].tolist(),
        {name: x for name, x in held.items() if name in reads and name != names.signals[main]},
        _pay(today.case.game, *known, tried[main]),
        {name: _pay(each, *known, tried[main]) for name, each in games.items()},
    )


def _pay(game: Game, estimate: Array, conditions: Array, stocks: Array, signals: Array) -> list:
    view = View(0, estimate, game.contract_for(estimate), (), conditions, stocks)
    return [float(world_of(game).pay(view, each)[0]) for each in signals]


def _round(values: Array) -> Array:
    """To three significant digits."""
    return np.reshape([float(f"{each:.3g}") for each in np.ravel(values)], np.shape(values))
