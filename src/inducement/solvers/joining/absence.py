"""The principal's cost without the agent, as a game that any solver can evaluate."""

import dataclasses

import numpy as np

from inducement.model.functions import Formulas
from inducement.model.game import Game
from inducement.model.names import Names
from inducement.spec.syntax import Expression, parse

_IDLE = Expression("name", "no action", (), "no action")
"""No user's name has a space."""


def absent_game(game: Game) -> Game:
    """The same types and conditions, where the principal's cost is the outside one.

    The agent's one action does nothing, and is best left at zero.
    """
    outside = game.principal_outside_cost
    assert outside is not None
    own = game.names
    names = Names(own.types, ("no pay",), (_IDLE.word,), ("no signal",), own.conditions)

    def function(*trees: Expression) -> Formulas:
        return Formulas((outside.keys[0],) * len(trees), trees, names, outside.parameters)

    return dataclasses.replace(
        game.with_all_staying(),
        names=names,
        noise_covariance=np.ones((1, 1)),
        slope_kind="stated",
        risk_aversion=None,
        bounds=(),
        signal=function(parse("0")),
        contract=function(parse("0")),
        contract_is_affine=True,
        given_slope=None,
        costs=function(outside.trees[0], parse("a^2")._replace(parts=(_IDLE, parse("2")))),
        first_stocks=np.zeros(0),
        next_stocks=None,
        plausible=None,
    )
