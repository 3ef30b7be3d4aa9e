"""The affine contract that is best when she knows only the prior.

For a given slope the best offset solves a linear system. Her cost is then a rational function of
the slope, which may have several valleys, so the slope is searched for.
"""

import dataclasses

import numpy as np

from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.one_round import best_fixed_offset, team_optimum
from inducement.model.quadratic.slopes import slope_cost, slope_units
from inducement.model.quadratic.stage import stage_for
from inducement.numerics.arrays import Array
from inducement.numerics.minimise import Objective, least_norm_minimum
from inducement.report.wording import listed
from inducement.solving.plays import NotFoundError, Offer, offer
from inducement.spec.errors import NoSolutionError

_SURVEYED = 256
_DECADES = 3
"""Slopes are surveyed up to this many powers of ten on each side of their natural size."""


def best_fixed_contract(game: QuadraticGame, rival: Array | None = None) -> tuple[Offer, bool]:
    """The contract, and whether it is the only best one. It does at least as well as `rival`.

    Raises `NoSolutionError` if there is none.
    """
    noisy, units = dataclasses.replace(game, slope_kind="tuned"), slope_units(game)
    may_be_unbounded = not team_optimum(game).exists

    def cost(slope: Array) -> tuple[Array, Array, Array]:
        result = slope_cost(noisy, slope, informed=False)
        trusted = (abs(slope) <= 10**_DECADES * units).all()
        # If he has a response and she still has no best offset, she can do as well as she likes.
        if may_be_unbounded and result[0] == np.inf and trusted and stage_for(game, slope).convex:
            raise NoSolutionError(
                f"she could lower her cost without limit by shifting "
                f"{listed(game.names.principal_actions)}, since nothing in it stops her. Add a "
                "squared term, or compare stated contracts under [principal.contract]."
            )
        return result

    objective = Objective(cost, units)
    surveyed = [*_survey(units.size), *([] if rival is None else [(rival / units).ravel()])]
    guess = min(surveyed, key=lambda point: np.nan_to_num(objective(point)[0], nan=np.inf))
    found = least_norm_minimum(objective, guess.reshape(units.shape) * units)
    if found is None:
        raise NotFoundError(
            "the agent's cost has no single minimum under any slope that was tried. Add squared "
            "terms that make extreme actions costly to him."
        )
    if not found.exists:
        raise NotFoundError(
            "the search did not settle. Her cost keeps falling as the slope grows or as the "
            "agent's cost loses its minimum, or is too flat to tell. Noisy signals and a squared "
            "term in her actions would stop that."
        )
    stage = stage_for(game, found.value)
    offset = best_fixed_offset(game, stage).value[game.positions.principal_actions]
    return offer(game, stage, offset), bool(found.unique)


def _survey(size: int) -> Array:
    """Points in fixed, scattered directions, at distances spread evenly on a log scale."""
    directions = np.random.default_rng(0).normal(size=(_SURVEYED // 2, size))
    directions /= abs(directions).max(axis=1, keepdims=True)
    points = directions * np.logspace(-_DECADES, _DECADES, len(directions))[:, None]
    return np.concatenate([np.zeros((1, size)), points, -points])
