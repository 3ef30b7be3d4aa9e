"""What one round alone is worth to an agent who may leave: in closed form, or by quadrature."""

import jax.numpy as jnp

from inducement.model.best_action import ActionSearch, action_search
from inducement.model.game import Game
from inducement.model.players import Principal, View
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.stage import Stage, stage_for
from inducement.model.round import RoundBurden
from inducement.numerics.arrays import Array, beside, pytree, with_one
from inducement.numerics.small import quadratic


@pytree
class QuadraticBurden(RoundBurden):
    game: QuadraticGame
    stage: Stage | None
    """Given if the rule's slope never changes."""

    def of(self, view: View, action: Array) -> Array:
        stage = self.stage or stage_for(self.game, view.contract.slope)
        burden = quadratic(stage.burden, beside(with_one(view.type), view.contract.offset, action))
        return burden if stage.risk is None else jnp.where(stage.risk.is_finite, burden, jnp.inf)


@pytree
class _IntegratedBurden(RoundBurden):
    search: ActionSearch

    def of(self, view: View, action: Array) -> Array:
        return self.search.expected_cost(view, action)


def round_burden(game: Game, principal: Principal) -> RoundBurden | None:
    """None unless the agent may leave in any round."""
    if not game.leaves_any_round:
        return None
    if game.has_quadratic_form:
        return QuadraticBurden(game.quadratic, None if game.bounds else principal.constant_stage())
    return _IntegratedBurden(action_search(game))
