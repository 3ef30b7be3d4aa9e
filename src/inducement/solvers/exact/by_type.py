"""A linear pairing's figures by first type, each of which is a quadratic form."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from inducement.model.basics import GameBasics
from inducement.model.quadratic.linear import AffineAgent, LinearRule
from inducement.model.tally import discounts_for
from inducement.model.type_process import TypeProcess
from inducement.numerics.arrays import Array, above, padded
from inducement.numerics.small import covariance_root
from inducement.solvers.by_type import ByType, Measure
from inducement.solvers.exact.backward import TypeValue, value_by_type
from inducement.solvers.exact.dynamics import Dynamics, dynamics_of
from inducement.solvers.exact.type_moments import first_moments


@dataclasses.dataclass(frozen=True, eq=False)
class FormsByType(ByType):
    types: TypeProcess
    values: Mapping[Measure, TypeValue]

    @property
    def is_quadratic(self) -> bool:
        return not self.types.shapes

    @np.errstate(over="ignore", invalid="ignore")
    def at(self, measure: Measure, draws: Array) -> Array:
        ones = np.ones((1, draws.shape[1]))
        if self.is_quadratic:
            form, points = self.form(measure), above(ones, draws)
        else:
            gaps = self.types.first_values(draws) - first_moments(self.types).mean[:, None]
            form, points = self.values[measure].form, above(ones, gaps)
        return (points * (form @ points)).sum(axis=0)

    def form(self, measure: Measure) -> Array:
        if not self.is_quadratic:
            return None
        root = covariance_root(self.types.population.covariance)
        lift = padded(root, before=1) + padded(np.ones((1, 1)), after=len(root))
        return lift.T @ self.values[measure].form @ lift


def forms_by_type(
    game: GameBasics,
    rule: LinearRule | Dynamics,
    agent: AffineAgent | None,
    discounts: Sequence[Array],
    measures: Iterable[Measure],
) -> FormsByType:
    """One pass for each measure. A burden's place is in `discounts`. No agent is a myopic one."""
    dynamics = dynamics_of(rule)
    agent, weights = dynamics.in_shared_shape(agent), discounts_for(game, [])

    def value(measure: Measure) -> TypeValue:
        if measure.kind == "burden":
            return value_by_type(dynamics, agent, discounts[measure.place], None)
        chosen = np.eye(len(weights))[measure.place]
        return value_by_type(dynamics, agent, weights[measure.place], chosen)

    return FormsByType(game.types, {measure: value(measure) for measure in measures})


def burden_by_draw(
    game: GameBasics, rule: LinearRule | Dynamics, agent: AffineAgent | None, discount: Array = 1.0
) -> Array:
    """The agent's burden, as a form in 1 and a normal type's standard draws."""
    burden = Measure("burden")
    return forms_by_type(game, rule, agent, [discount], [burden]).form(burden)
