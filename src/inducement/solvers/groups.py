"""What can be done for a group: exact passes or simulation, with plans that are always exact."""

import dataclasses

from inducement.model.functions import Formulas
from inducement.model.game import Game
from inducement.model.names import AGENT
from inducement.model.players import Agent
from inducement.solvers.exact.pairings import dynamics_for, planned_play
from inducement.solvers.exact.solver import ExactSolver
from inducement.solvers.interface import Match
from inducement.spec.errors import InputError, NoSolutionError
from inducement.spec.syntax import parse


def is_exact_for_group(game: Game, match: Match, method: str) -> bool:
    """Whether a match is evaluated exactly, and not simulated. Raises an error if it is neither."""
    if method in ("grid", "search"):
        game.require_alone(f"the method {method}", "Use auto, exact or simulate.")
    obstacle = ExactSolver().obstacle(game, match)
    if obstacle and method == "exact":
        raise NoSolutionError(
            f"{match.label} has no exact answer, because {obstacle}. Leave the method at auto."
        )
    if obstacle and match.needs_best_response:
        _game_for_planning(game, match)
    return not obstacle and method != "simulate"


def group_response(game: Game, match: Match) -> Agent:
    """The play of a group that plans ahead. Raises `UnboundedGainError` if there is none."""
    dynamics = dynamics_for(_game_for_planning(game, match), match.principal)
    return planned_play(dynamics, match.discount, match.colludes)


def _game_for_planning(game: Game, match: Match) -> Game:
    """Plans depend only on the agents' cost, so the other costs may take any form."""
    if ExactSolver().obstacle(game, match) and isinstance(costs := game.costs, Formulas):
        trees = tuple(tree if i == AGENT else parse("0") for i, tree in enumerate(costs.trees))
        game = dataclasses.replace(game, costs=dataclasses.replace(costs, trees=trees))
    if obstacle := ExactSolver().obstacle(game, match):
        raise InputError(
            f"{match.label} cannot be solved. With [peers], a plan needs a quadratic game and a "
            f"linear rule, such as `smoothing` or `window`, but {obstacle}. Myopic agents can "
            "still be simulated."
        )
    return game
