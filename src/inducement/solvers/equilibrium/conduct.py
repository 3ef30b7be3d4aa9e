"""The three ways in which a principal who cannot commit may act."""

from typing import NamedTuple

import numpy as np

from inducement.model.names import PRINCIPAL
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.one_round import myopic_play
from inducement.numerics.arrays import Array, detached, namespace, required
from inducement.numerics.least_norm import minimise_last, solve_least_norm
from inducement.numerics.small import clean_matmul


class PrincipalConduct(NamedTuple):
    """The fields that are given say which way."""

    slope: Array | None = None
    offset: Array | None = None
    """With `slope`, a set contract: its offset is offset·(1, estimate)."""
    ties: Array | None = None
    """With `slope`, the best offset. This projects on the offsets that change no cost."""
    reply: Array | None = None
    """No contract: the action is reply·E[x | signals], with x = (1, θ, u, v, y)."""


def usual_contracts(game: QuadraticGame) -> PrincipalConduct:
    """The game's contract for the estimate, whatever the agent is expected to do."""
    return PrincipalConduct(game.family.slope, offset=game.family.offset)


def best_offsets(game: QuadraticGame) -> PrincipalConduct:
    """The game's slope, with the offset of least expected cost. Among ties, that of least norm."""
    moved = myopic_play(game.family.stage)[:, game.positions.principal_actions]
    curvature = detached(clean_matmul(moved.T, game.costs[PRINCIPAL], moved))
    tied = np.eye(len(curvature)) - solve_least_norm(curvature, curvature).value
    xp, size = namespace(tied), curvature.trace()
    ties = xp.where(abs(tied) > 1e-9, tied, 0.0) * xp.where(size > 0, size, 1.0)
    return PrincipalConduct(game.family.slope, ties=ties)


def best_replies(game: QuadraticGame) -> PrincipalConduct:
    """The action of least expected cost, once the signals are seen."""
    form, actions = game.costs[PRINCIPAL], game.positions.principal_actions
    unit = np.eye(len(form))
    others = np.delete(unit, actions, axis=0)
    order = np.vstack([others, unit[actions]])
    best = minimise_last(order @ form @ order.T, len(others))
    message = (
        "with `responds`, the principal needs a best reply to the signals, but principal.cost has "
        f"no minimum in {', '.join(game.names.principal_actions)}. Make it convex in those, or "
        "remove `responds`."
    )
    return PrincipalConduct(
        reply=required(best.exists, best.value[len(others) :] @ others, message)
    )
