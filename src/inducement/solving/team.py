"""The team optimum, and Başar's contract, which leads one known type to it."""

import dataclasses
from typing import NamedTuple

import numpy as np

from inducement.model.quadratic.game import QuadraticGame
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.one_round import inducing_slope, team_optimum, unlinked_stage
from inducement.model.quadratic.stage import stage_for
from inducement.numerics.arrays import Array, beside, with_one
from inducement.numerics.least_norm import minimise_last
from inducement.numerics.small import clean_matmul
from inducement.numerics.steps import Moments
from inducement.report.wording import listed
from inducement.solving.plays import NotFoundError, Offer, Play, offer
from inducement.spec.errors import NoSolutionError

_FLAT = 1e-11


class Team(NamedTuple):
    play: Play
    choice: str
    """Which optimum this is: the "only" one, the agent's "favourite", or the "smallest"."""


class Basar(NamedTuple):
    offer: Offer
    unique: bool
    every_type: bool
    """Whether some one slope leads every type to the team optimum."""


def team_play(game: QuadraticGame) -> Team:
    """Her best pair of actions for each type. Among ties, the agent's best, if he has one."""
    team, stage, types = team_optimum(game), unlinked_stage(game), game.positions.types.stop
    if not team.exists:
        raise NoSolutionError(
            "if she chose both players' actions, she could lower her cost without limit. A cost "
            "that is linear in money does this; a squared term in each action would bound it."
        )
    choices = team.value[: game.positions.signals.start]
    if team.unique:
        return Team(Play(game, stage, choices), "only")
    tied = beside(choices, _flat_directions(stage.costs[PRINCIPAL], types))
    his = minimise_last(clean_matmul(tied.T, stage.costs[AGENT], tied), types)
    if not his.exists:
        return Team(Play(game, stage, choices), "smallest")
    return Team(Play(game, stage, clean_matmul(tied, his.value)), "favourite")


def _flat_directions(form: Array, given: int) -> Array:
    """Columns along which the form has no curvature, leaving the first `given` entries alone."""
    curvature = form[given:, given:]
    scale = np.sqrt(np.where(curvature.diagonal() > 0, curvature.diagonal(), 1.0))
    values, vectors = np.linalg.eigh(curvature / np.outer(scale, scale))
    flat = vectors[:, abs(values) <= _FLAT * max(values[-1], 1.0)]
    return np.pad(np.where(abs(flat) > _FLAT, flat, 0.0) / scale[:, None], ((given, 0), (0, 0)))


def basar_contract(team: Team, known_type: Array) -> Basar:
    """The contract through the team optimum, with the least slope that makes it his choice too."""
    point = Moments(known_type, np.zeros((len(known_type),) * 2))
    game = team.play.game
    game = dataclasses.replace(game, types=dataclasses.replace(game.types, population=point))
    at, target = game.positions, clean_matmul(team.play.means, with_one(known_type))
    slope = inducing_slope(game, target[:, None])
    others = "" if team.choice == "only" else " Another team optimum may have one."
    if not slope.exists:
        raise (NotFoundError if others else NoSolutionError)(_why_no_slope(game, target) + others)
    stage = stage_for(game, slope.value)
    if not stage.convex:
        raise (NotFoundError if others or not slope.unique else NoSolutionError)(
            "the smallest slope that makes his cost level at the team optimum does not make that "
            f"its one minimum. Make his cost more convex in his actions.{others}"
        )
    through = beside(np.eye(len(slope.value)), -slope.value)
    offset = clean_matmul(through, beside(target[at.principal_actions], target[at.signals]))
    shared = inducing_slope(game, team.play.means)
    every_type = bool(shared.exists and stage_for(game, shared.value).convex)
    return Basar(offer(game, stage, offset), bool(slope.unique), every_type)


def _why_no_slope(game: QuadraticGame, target: Array) -> str:
    names = game.names
    if clean_matmul(game.costs[AGENT], target)[game.positions.principal_actions].any():
        return (
            f"at the team optimum he would change {listed(names.agent_actions)} in a way that no "
            "signal shows, so no contract can reward or punish it. Add a signal that does."
        )
    return (
        f"at the team optimum he wants to change {listed(names.agent_actions)}, but is indifferent "
        f"to small changes in {listed(names.principal_actions)}, so no slope gives her a hold on "
        "him."
    )
