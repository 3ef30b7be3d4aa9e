"""The best fixed contract among those that agents accept, given their outside cost.

`pay.py` settles the level of pay. The rest of the contract is searched for here.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from inducement.model.quadratic.game import QuadraticGame
from inducement.numerics.arrays import Array
from inducement.numerics.minimise import Objective, least_norm_minimum, rough_minimum
from inducement.solvers.one_round.absence import Absence, Cause
from inducement.solvers.one_round.fixed import survey
from inducement.solvers.one_round.pay import UnboundedPayError, pay_on_average, pay_to_keep
from inducement.solvers.one_round.plays import OneRoundPlay
from inducement.solvers.one_round.terms import Terms
from inducement.spec.keep import Keep

_SEARCH_LINES = 2**9
_ROUGH_SURVEY = 32
_SHIFTS = (-2, 0, 2, 6)
_FAR = 1e5
_SAME, _SAME_SEARCHED = 1e-10, 1e-8
_NEAR_ZERO, _LEAST_ENTRY = 1e-4, 1e-6


class Participation(NamedTuple):
    """What a contract must do about agents who could stay out."""

    keep: Keep
    absent: Array | None = None
    """The principal's outside cost as a form in (1, θ), if those who stay out are priced."""

    @property
    def priced_by_type(self) -> Array | None:
        """`absent`, unless agents sign before they know their type, and so all stay or none."""
        return None if self.keep == "average" else self.absent

    def is_met(self, play: OneRoundPlay) -> bool:
        if self.keep == "average":
            return play.is_accepted_on_average
        return play.staying_share() >= self.keep - _SAME


class _Trial(NamedTuple):
    """A contract with its best pay. One that falls short of the demand has an infinite cost."""

    play: OneRoundPlay | None = None
    cost: float = np.inf
    shortfall: float = np.inf


_Trials = Callable[[Array], _Trial]
"""From a vector of `Terms`, measured in its units."""


def best_accepted_contract(
    game: QuadraticGame,
    demand: Participation,
    rivals: list[OneRoundPlay],
    held: Array | None = None,
) -> tuple[OneRoundPlay | Absence, bool]:
    """Minimise the principal's mean cost over the a and slope of `u = a + slope·y`, on demand.

    Returns play under the best contract found, and False if another is known to tie with it. The
    search starts from the `rivals` among others. A `held` slope is kept.
    """
    terms = Terms(game, held)
    starts = [terms.vector(x.stage.slope, x.offsets[:, 0]) / terms.units for x in rivals]
    try:
        with np.errstate(all="ignore"):
            best, is_unique = _on_average(terms, starts)
            if demand.keep == "average" or not _types_differ(terms):
                return best, is_unique
            if isinstance(best, OneRoundPlay):
                starts.append(terms.vector(best.stage.slope, best.offsets[:, 0]) / terms.units)
            return _by_type(dataclasses.replace(terms, absent=demand.absent), demand, starts), True
    except UnboundedPayError:
        return Absence(Cause.UNBOUNDED_PAY), True


def _types_differ(terms: Terms) -> bool:
    """Whether the agent's burden depends on an uncertain type, under some contract."""
    random = np.random.default_rng(0)
    for point in survey(terms.units.size, _ROUGH_SURVEY):
        parts = terms.unpacked(point * terms.units)
        if parts and terms.burden_sd(terms.play(parts[0], parts[2], random.normal())) > 0:
            return True
    return False


def _on_average(terms: Terms, starts: list[Array]) -> tuple[OneRoundPlay | Absence, bool]:
    """The mean burden is at most the outside cost. The cost is smooth, so this is precise."""

    def trial(point: Array) -> _Trial:
        if (parts := terms.unpacked(point * terms.units)) is None:
            return _Trial()
        pay, cost, *_ = parts[1].least_cost(parts[2])
        return _Trial(terms.play(parts[0], parts[2], pay.level), cost, pay.shortfall)

    start, first = _feasible_start(trial, [*starts, *survey(terms.units.size)])
    if first.play is None or first.shortfall:
        return _refusal(terms, first, "average"), True
    if not start.size:
        return first.play, True
    found = least_norm_minimum(Objective(terms.cost_on_average, terms.units), start * terms.units)
    if found is None or not found.exists or not (play := trial(found.value / terms.units).play):
        return Absence(Cause.SEARCH_UNSETTLED, is_proved=False), True
    return play, bool(found.unique)


def _by_type(terms: Terms, demand: Participation, starts: list[Array]) -> OneRoundPlay | Absence:
    """Each type decides alone. Without a price on staying out, the cost is that if all stay."""
    keep, size = float(demand.keep), terms.units.size
    starts = [*starts, *survey(size, _ROUGH_SURVEY)]
    if demand.absent is not None:
        # The cost often has a valley for keeping all and another for keeping few, so each shift
        # of pay gets a descent of its own.
        rough = _priced(terms, _SEARCH_LINES)
        groups = [[np.r_[start, shift] for start in starts] for shift in _SHIFTS]
        ends = [_descent(rough, _feasible_start(rough, group)) for group in groups]
        best = _searched(terms, rough, _priced(terms, None), ends, keep)
        if isinstance(best, Absence) or demand.is_met(best):
            return best
    rough, precise = (_keeping(terms, keep, lines) for lines in (_SEARCH_LINES, None))
    return _searched(terms, rough, precise, starts, keep)


def _keeping(terms: Terms, keep: float, lines: int | None) -> _Trials:
    def trial(point: Array) -> _Trial:
        if (parts := terms.unpacked(point * terms.units)) is None:
            return _Trial()
        stage, forms, others = parts
        cost, excess = forms.parabolas(others)

        def share(pay: float) -> float:
            return terms.play(stage, others, pay).staying_share(lines=lines)

        usual = pay_on_average(cost, excess).level
        step = excess.step_for(terms.burden_sd(terms.play(stage, others, usual)), usual)
        pay = pay_to_keep(keep, share, cost, excess, step)
        play = terms.play(stage, others, pay.level)
        return _Trial(play, np.inf if pay.shortfall else play.mean_cost(lines), pay.shortfall)

    return trial


def _priced(terms: Terms, lines: int | None) -> _Trials:
    """A further entry shifts pay from the mean burden's, by standard deviations of the burden."""

    def trial(point: Array) -> _Trial:
        # However small, a slope sorts those who stay from the rest; but it must outweigh rounding.
        free = np.sign(point[:-1]) * np.maximum(abs(point[:-1]), _LEAST_ENTRY)
        if (parts := terms.unpacked(free * terms.units)) is None:
            return _Trial()
        stage, forms, others = parts
        cost, excess = forms.parabolas(others)
        usual = pay_on_average(cost, excess).level
        step = excess.step_for(terms.burden_sd(terms.play(stage, others, usual)), usual)
        play = terms.play(stage, others, usual - point[-1] * np.copysign(step, excess.rise(usual)))
        return _Trial(play, play.mean_cost(lines), 0.0)

    return trial


def _searched(
    terms: Terms, rough: _Trials, precise: _Trials, starts: list[Array], keep: Keep
) -> OneRoundPlay | Absence:
    point, first = _feasible_start(rough, starts)
    if first.play is None or first.shortfall:
        return _refusal(terms, first, keep)
    point = _zeroed(rough, _descent(rough, (point, first)))
    best, free = precise(point), point[: terms.units.size]
    nearby = [free + side * 1e-6 * (1 + abs(free)) for side in (1, -1)]
    if abs(free).max(initial=0) > _FAR or not all(terms.unpacked(x * terms.units) for x in nearby):
        return Absence(Cause.SEARCH_UNSETTLED, is_proved=False)
    return best.play if best.play and not best.shortfall else _refusal(terms, best, keep)


def _descent(trial: _Trials, start: tuple[Array, _Trial]) -> Array:
    point, first = start
    return rough_minimum(lambda point: trial(point).cost, point) if first.cost < np.inf else point


def _zeroed(trial: _Trials, point: Array) -> Array:
    """The point, with entries near zero put there wherever that costs next to nothing.

    The cost has a kink where the burden stops depending on the type, often at a slope of zero.
    """
    for i in np.flatnonzero(abs(point) < _NEAR_ZERO):
        zeroed, cost = np.where(np.arange(len(point)) == i, 0.0, point), trial(point).cost
        point = zeroed if trial(zeroed).cost <= cost + _SAME_SEARCHED * abs(cost) else point
    return point


def _feasible_start(trial: _Trials, starts: list[Array]) -> tuple[Array, _Trial]:
    """The cheapest start that meets the demand, or else the point found that comes nearest."""
    tried = [(start, trial(start)) for start in starts]
    point, best = min(
        tried, key=lambda each: tuple(np.nan_to_num([each[1].shortfall, each[1].cost], nan=np.inf))
    )
    if 0 < best.shortfall < np.inf:
        point = rough_minimum(lambda point: trial(point).shortfall, point)
        best = trial(point)
    return point, best


def _refusal(terms: Terms, nearest: _Trial, keep: Keep) -> Absence:
    """Why no contract will do."""
    if nearest.play is None:
        game = terms.game
        neutral = dataclasses.replace(terms, game=dataclasses.replace(game, risk_aversion=None))
        is_risk = neutral.unpacked(0 * terms.units) is not None
        return Absence(Cause.INFINITE_RISK if is_risk else Cause.NO_RESPONSE, is_proved=False)
    if keep == "average":
        return Absence(Cause.BURDEN_TOO_HIGH, is_proved=False, amount=nearest.play.burden)
    return Absence(Cause.TOO_FEW_STAY, is_proved=False, amount=nearest.play.staying_share())
