"""A search's one program: a group's figures, and the gradient of its part of the Lagrangian."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from inducement.designing.linear.adjusted import AdjustedRule, Adjustments
from inducement.designing.linear.plays import Burdens, PlayFigures, StrategyInGame, figures_of
from inducement.model.quadratic.linear import LinearRule
from inducement.numerics.arrays import Array
from inducement.numerics.programs import compiled
from inducement.numerics.small import matmul
from inducement.rules.tabulated import written_out
from inducement.solvers.exact.dynamics import is_tiny

LEAST_UNSTEADINESS = 1e-6
"""Added before its logarithm is taken."""


class ByBound(NamedTuple):
    """An entry for each bound on a group: on its terms of the cost, and as in `PlayFigures`."""

    terms: Array
    once: Array
    each_round: Array


class Weights(NamedTuple):
    """The group's part of the Lagrangian is, with x each bound's figure,

    cost·Σ terms + steadiness·Σ log(unsteadiness) + Σ max(0, start + penalty·x)² / (2·penalty).
    """

    mixtures: Array
    """From the plays' costs to the scaled terms."""
    cost: Array
    steadiness: Array
    starts: ByBound
    penalties: ByBound


def adjusted(unadjusted: AdjustedRule, adjustments: Adjustments) -> AdjustedRule:
    return dataclasses.replace(unadjusted, schedule=(unadjusted.base.schedule, adjustments))


def _is_tiny(unadjusted: AdjustedRule, plays: StrategyInGame, *_: object, **__: object) -> bool:
    """Finding who joins takes a sort."""
    return is_tiny(unadjusted) and (plays.demands is None or plays.demands.absent is None)


@compiled(options=("plans",), fixed_clock=True, tiny=_is_tiny)
def group_gradient(
    unadjusted: AdjustedRule,
    plays: StrategyInGame,
    adjustments: Adjustments,
    weights: Weights,
    *,
    plans: bool,
) -> tuple[PlayFigures, Burdens | None, Adjustments]:
    """The figures of the stacked plays, and the gradient. The caller sums the value itself."""

    def all_figures(adjustments: Adjustments) -> tuple[PlayFigures, Burdens | None]:
        rule: LinearRule = adjusted(unadjusted, adjustments)
        if plays.demands is not None or plays.variant is not None:
            rule = written_out(rule)  # Once, for the many passes that read it.
        one = functools.partial(figures_of, rule, plans=plans)
        if len(plays.known) > 1:
            return jax.lax.map(one, plays)
        return jax.tree.map(lambda x: x[None], one(jax.tree.map(lambda x: x[0], plays)))

    figures, pull_back, burdens = jax.vjp(all_figures, adjustments, has_aux=True)
    bounded = ByBound(matmul(weights.mixtures, figures.cost), figures.once, figures.each_round)
    forces = jax.tree.map(
        lambda start, penalty, x: jnp.maximum(start + penalty * x, 0),
        weights.starts,
        weights.penalties,
        bounded,
    )
    by_figure = PlayFigures(
        matmul(weights.mixtures.T, weights.cost + forces.terms),
        weights.steadiness / (figures.unsteadiness + LEAST_UNSTEADINESS),
        forces.once,
        forces.each_round,
    )
    return figures, burdens, pull_back(by_figure)[0]
