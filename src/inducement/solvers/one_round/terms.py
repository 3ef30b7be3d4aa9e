"""A fixed contract's free numbers as one vector, and the best pay that goes with each vector."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.one_round import with_constant
from inducement.model.quadratic.slope_gradient import slope_gradient
from inducement.model.quadratic.slopes import slope_units, variable_units
from inducement.model.quadratic.stage import Stage, stage_for
from inducement.numerics.arrays import Array
from inducement.numerics.small import clean_matmul
from inducement.solvers.one_round.pay import Parabola, Pay, pay_on_average
from inducement.solvers.one_round.plays import OneRoundPlay, under_contract


def pay_place(game: QuadraticGame) -> int:
    """Which of the principal's actions serves as pay.

    It is the one that moves the agent's cost most, among any that enter that cost as money does.
    """
    scale, actions = variable_units(game), game.positions.principal_actions
    rows = abs(game.costs[AGENT] * np.outer(scale, scale))[actions]
    is_money = (rows[:, 0] > 0) & ~rows[:, 1:].any(axis=1)
    return int((rows.sum(axis=1) * (is_money if is_money.any() else 1)).argmax())


class MeanForms(NamedTuple):
    """The principal's cost, and the agent's burden less the outside cost, as forms in (1, w).

    Both are means over the types, who all get the same w. Pay is at `place` in (1, w).
    """

    cost: Array
    excess: Array
    place: int

    @classmethod
    def of(cls, game: QuadraticGame, cost: Array, burden: Array, pay: int) -> "MeanForms":
        """From forms in (1, θ, w), where w starts with the contract's offset."""
        types, (mean, covariance) = game.positions.types, game.prior
        lift = np.delete(np.eye(len(cost)), types, axis=1)
        lift[types, 0] = mean
        means = [clean_matmul(lift.T, form, lift) for form in (cost, burden)]
        for each, form in zip(means, (cost, burden), strict=True):
            each[0, 0] += (form[types, types] * covariance).sum()
        means[1][0, 0] -= game.outside_cost
        return cls(means[0], means[1], 1 + pay)

    def point(self, others: Array, pay: float) -> Array:
        """(1, w), from pay and the other entries of w."""
        return np.insert(np.r_[1.0, others], self.place, pay)

    def parabolas(self, others: Array) -> tuple[Parabola, Parabola]:
        """The cost and the excess, as functions of pay."""
        origin = self.point(others, 0.0)
        cost, excess = (Parabola.along(form, origin, self.place) for form in self[:2])
        return cost, excess

    def least_cost(self, others: Array) -> tuple[Pay, float, Array, float]:
        """The best pay on average, its cost, that cost's gradient in `others`, and its size."""
        pay = pay_on_average(*self.parabolas(others))
        point = self.point(others, pay.level)
        gradient = 2 * (self.cost + pay.price * self.excess) @ point
        cost = np.inf if pay.shortfall else point @ self.cost @ point
        size = abs(point) @ (abs(self.cost) + abs(pay.price * self.excess)) @ abs(point)
        return pay, cost, np.delete(gradient, [0, self.place]), size


@dataclass(frozen=True, eq=False)
class Terms:
    """The vector holds the slope's entries, unless that is `held`, then every offset but pay."""

    game: QuadraticGame
    held: Array | None
    absent: Array | None = None
    """The principal's outside cost as a form in (1, θ), if those who stay out are priced."""

    @cached_property
    def pay(self) -> int:
        return pay_place(self.game)

    @cached_property
    def units(self) -> Array:
        """A natural size for each entry of the vector."""
        offsets = variable_units(self.game)[self.game.positions.principal_actions]
        return self.vector(slope_units(self.game), offsets)

    def vector(self, slope: Array, offset: Array) -> Array:
        return np.r_[slope.ravel() if self.held is None else [], np.delete(offset, self.pay)]

    def unpacked(self, vector: Array) -> tuple[Stage, MeanForms, Array] | None:
        """The stage, its forms and the other offsets; None if the agent has no finite response."""
        actions = len(self.game.names.principal_actions)
        entries, others = np.split(vector, [len(vector) - (actions - 1)])
        stage = stage_for(self.game, entries.reshape(actions, -1) if len(entries) else self.held)
        if not (stage.convex and stage.has_finite_risk and np.isfinite(stage.burden).all()):
            return None
        cost, burden = (
            clean_matmul(stage.myopic.T, form, stage.myopic)
            for form in (stage.costs[PRINCIPAL], stage.burden)
        )
        return stage, MeanForms.of(self.game, cost, burden, self.pay), others

    def play(self, stage: Stage, others: Array, pay: float) -> OneRoundPlay:
        play = under_contract(self.game, stage, np.insert(others, self.pay, pay))
        return dataclasses.replace(play, absent=self.absent)

    def cost_on_average(self, vector: Array) -> tuple[float, Array, float]:
        """The principal's least cost if the mean burden is acceptable, as an `Objective` has it."""
        if (parts := self.unpacked(vector)) is None:
            return np.inf, 0 * vector, 1.0
        stage, forms, others = parts
        pay, cost, gradient, size = forms.least_cost(others)
        if self.held is None:
            offset = self.play(stage, others, pay.level).choices[: -len(stage.response)]
            noisy = dataclasses.replace(self.game, slope_kind="tuned")
            by_slope = slope_gradient(noisy, stage, offset, informed=False, price=pay.price)
            gradient = np.r_[by_slope.ravel(), gradient]
        return cost, gradient, size

    def burden_sd(self, play: OneRoundPlay) -> float:
        """The standard deviation of the agent's burden over the types."""
        mean, covariance = with_constant(self.game.prior)
        pull, spread = clean_matmul(play.burden_form, mean), play.burden_form @ covariance
        return max(4 * pull @ covariance @ pull + 2 * (spread * spread.T).sum(), 0.0) ** 0.5
