"""The team optimum, and Başar's contract, which leads one known type to it."""

import dataclasses
from typing import Literal, NamedTuple

import numpy as np

from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.one_round import inducing_slope, team_optimum, unlinked_stage
from inducement.model.quadratic.slopes import variable_units
from inducement.model.quadratic.stage import Stage, stage_for
from inducement.numerics.arrays import Array, above, beside, with_one
from inducement.numerics.least_norm import minimise_last
from inducement.numerics.minimise import Objective, least_norm_minimum
from inducement.numerics.small import clean_matmul
from inducement.solvers.one_round.absence import Absence, Cause
from inducement.solvers.one_round.pay import UnboundedPayError
from inducement.solvers.one_round.plays import OneRoundPlay, one_type, under_contract
from inducement.solvers.one_round.terms import MeanForms, pay_place

_FLAT = 1e-11


class Team(NamedTuple):
    play: OneRoundPlay
    choice: Literal["only", "favourite", "smallest"]
    """Which optimum this is: the only one, the agent's favourite, or the smallest."""


class Basar(NamedTuple):
    play: OneRoundPlay
    unique: bool
    every_type: bool
    """Whether some one slope leads every type to the team optimum."""


def team_play(game: QuadraticGame) -> Team | Absence:
    """The (u, v) that minimises the principal's cost for each type. The agent's breaks any tie."""
    team, stage, types = team_optimum(game), unlinked_stage(game), game.positions.types.stop
    if not team.exists:
        return Absence(Cause.UNBOUNDED_TEAM_COST)
    choices = team.value[: game.positions.signals.start]
    if team.unique:
        return Team(OneRoundPlay(game, stage, choices), "only")
    tied = beside(choices, _flat_directions(stage.costs[PRINCIPAL], types))
    favourite = minimise_last(clean_matmul(tied.T, stage.costs[AGENT], tied), types)
    if not favourite.exists:
        return Team(OneRoundPlay(game, stage, choices), "smallest")
    return Team(OneRoundPlay(game, stage, clean_matmul(tied, favourite.value)), "favourite")


def accepted_team_play(game: QuadraticGame) -> Team | Absence:
    """The first best for one certain type, whose burden may not exceed the outside cost."""
    stage, scale, at = unlinked_stage(game), variable_units(game), game.positions
    pay = pay_place(game)
    forms = MeanForms.of(game, stage.costs[PRINCIPAL], stage.burden, pay)
    units = np.delete(scale[at.types.stop : at.signals.start], pay)
    objective = Objective(lambda others: forms.least_cost(others)[1:], units)
    try:
        found = least_norm_minimum(objective, 0 * units)
    except UnboundedPayError:
        found = None
    if found is None or not found.exists or not stage.has_finite_risk:
        return Absence(Cause.UNBOUNDED_TEAM_COST)
    actions = forms.point(found.value, forms.least_cost(found.value)[0].level)[1:]
    types = np.eye(at.types.stop)
    play = OneRoundPlay(game, stage, above(types, np.outer(actions, types[0])))
    return Team(play, "only" if found.unique else "smallest")


def _flat_directions(form: Array, given: int) -> Array:
    """Columns along which the form has no curvature, leaving the first `given` entries alone."""
    curvature = form[given:, given:]
    scale = np.sqrt(np.where(curvature.diagonal() > 0, curvature.diagonal(), 1.0))
    values, vectors = np.linalg.eigh(curvature / np.outer(scale, scale))
    flat = vectors[:, abs(values) <= _FLAT * max(values[-1], 1.0)]
    return np.pad(np.where(abs(flat) > _FLAT, flat, 0.0) / scale[:, None], ((given, 0), (0, 0)))


def basar_contract(team: Team, theta: Array) -> Basar | Absence:
    """The contract `u = u* + slope·(y − y*)` through the team optimum (u*, v*, y*) of one type.

    The slope is the smallest under which v* minimises the agent's cost.
    """
    types = dataclasses.replace(team.play.game.types, population=one_type(theta))
    game = dataclasses.replace(team.play.game, types=types)
    at, target = game.positions, clean_matmul(team.play.means, with_one(theta))
    slope, is_only_optimum = inducing_slope(game, target[:, None]), team.choice == "only"
    if not slope.exists:
        cares = clean_matmul(game.costs[AGENT], target)[at.principal_actions].any()
        cause = Cause.UNSEEN_DEVIATION if cares else Cause.INDIFFERENT_AGENT
        return Absence(cause, is_only_optimum)
    stage = stage_for(game, slope.value)
    if not stage.has_finite_risk:
        return Absence(Cause.INFINITE_RISK, is_proved=False)
    if not stage.convex:
        return Absence(Cause.NOT_A_MINIMUM, is_only_optimum and bool(slope.unique))
    through = beside(np.eye(len(slope.value)), -slope.value)
    offset = clean_matmul(through, beside(target[at.principal_actions], target[at.signals]))
    play = under_contract(game, stage, offset)
    if _risk_pulls(stage, clean_matmul(play.choices, with_one(theta))):
        return Absence(Cause.RISK_MOVES_RESPONSE, is_proved=False)
    shared = inducing_slope(game, team.play.means)
    common = stage_for(game, shared.value)
    every_type = shared.exists and common.convex and not _risk_pulls(common, None)
    return Basar(play, bool(slope.unique), bool(every_type))


def _risk_pulls(stage: Stage, choice: Array | None) -> bool:
    """Whether the risk premium changes with the agent's action at this c, or with None, at any."""
    risk = stage.risk_premium[-len(stage.response) :]
    return bool((risk if choice is None else clean_matmul(risk, choice)).any())
