"""The contract that goes with each estimate of the type."""

from typing import NamedTuple

import numpy as np

from inducement.model.players import Offers
from inducement.model.quadratic.form import QuadraticForm
from inducement.model.quadratic.one_round import best_offset, linear_cost_advice, myopic_play
from inducement.model.quadratic.slopes import best_slope
from inducement.model.quadratic.stage import Stage, stage_for
from inducement.numerics.arrays import Array, above, is_traced, required
from inducement.numerics.programs import staged
from inducement.numerics.small import without_rounding


class ContractFamily(NamedTuple):
    """The contracts `u = offset·(1, z) + slope·y`, one for each estimate z."""

    stage: Stage
    offset: Array
    measurement: Array
    """Under myopic play, y = measurement·(1, θ, a) + noise."""
    known_costs: Array
    """Forms in (1, θ) for each cost, when the estimate is right and the agent myopic."""
    slope_is_tied: Array

    @property
    def slope(self) -> Array:
        return self.stage.slope

    @property
    def loading(self) -> Array:
        """∂y/∂θ under myopic play."""
        return self.measurement[:, 1 : self.offset.shape[1]]

    @property
    def offers(self) -> Offers:
        return Offers(self.offset, self.slope)


def contract_family(game: QuadraticForm) -> ContractFamily:
    """Choose the slope and the offsets, as the game's `slope_kind` directs.

    Unless a contract is stated, `offset[actions, 1 + types]` minimises the principal's expected
    cost against a myopic agent whose type is the estimate.
    """
    if not game.has_contract:
        return _no_contract(game)
    if game.stated_slope is None:
        slope, tied = best_slope(game)
    else:
        slope, tied = game.stated_slope, np.False_
    family, holds = _family_for(game, slope)
    problem = "" if is_traced(holds) or holds else _why_no_contract(game, family.stage)
    offset, costs = required(holds, (family.offset, family.known_costs), problem)
    return family._replace(offset=offset, known_costs=costs, slope_is_tied=tied)


@staged
def _family_for(game: QuadraticForm, slope: Array) -> tuple[ContractFamily, Array]:
    """The family under this slope, and whether it exists."""
    stage, types = stage_for(game, slope), game.positions.types.stop
    if game.stated_offset is None:
        best = best_offset(game, stage)
        offset, exists = best.value[types:], best.exists
    else:
        offset, exists = game.stated_offset, np.True_
    known = stage.myopic @ above(np.eye(types), offset)
    measurement = myopic_play(stage)[game.positions.signals]
    costs, sizes = known.T @ stage.costs @ known, abs(known).T @ abs(stage.costs) @ abs(known)
    family = ContractFamily(stage, offset, measurement, without_rounding(costs, sizes), np.False_)
    return family, stage.convex & exists


def _no_contract(game: QuadraticForm) -> ContractFamily:
    """Both actions and all costs are zero, so what is measured from these is the figure itself."""
    names, known = game.names, game.positions.types.stop
    actions = len(names.principal_actions)
    stage = stage_for(game, np.zeros((actions, len(names.signals))))
    stage = stage._replace(response=np.zeros(stage.response.shape))
    measurement = myopic_play(stage)[game.positions.signals]
    costs = np.zeros((len(names.costs), known, known))
    return ContractFamily(stage, np.zeros((actions, known)), measurement, costs, np.False_)


def no_minimum(actions: tuple[str, ...], curvatures: Array, when: str = "") -> str:
    """The message for an agent's cost with no minimum, given its curvature in each action."""
    flat = [name for name, each in zip(actions, curvatures, strict=True) if each <= 0]
    remedy = (
        f"Add a term such as {flat[0]}^2 that makes extreme actions costly"
        if flat
        else "Raise the squared terms, or shrink the products of the agent's actions"
    )
    return (
        f"agent.cost: under this contract, it has no single minimum in "
        f"{', '.join(flat or actions)}{when}. {remedy}, or change the contract's slope."
    )


def _why_no_contract(game: QuadraticForm, stage: Stage) -> str:
    names = game.names
    if not stage.convex:
        return no_minimum(names.agent_actions, stage.curvature.diagonal())
    return linear_cost_advice(game) or (
        f"principal.cost: it has no minimum in {', '.join(names.principal_actions)} once the agent "
        "responds. Make it convex in those, or state a contract under [principal.contract]."
    )
