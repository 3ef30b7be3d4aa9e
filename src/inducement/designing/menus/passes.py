"""One offer's play in each round, as a function of the first type, with its derivatives.

The first type is written as standard normal draws z. Given z, the state is Gaussian with the mean
`L·(1, z)` and a covariance Σ that does not depend on z. So every expected cost is a form in (1, z).
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.model.quadratic.linear import LinearAgent, Pose
from inducement.numerics.arrays import Array, Tree, above, beside, padded
from inducement.numerics.programs import compiled, over_rounds
from inducement.numerics.small import diagonal, matmul, sandwich
from inducement.rules.tabulated import TabulatedRule
from inducement.solvers.exact.backward import riccati_pass, values_to_go
from inducement.solvers.exact.dynamics import first_state, is_tiny, play_of, round_of


class OfferInputs(NamedTuple):
    """One variant of the game and one strategy, as numbers, so that all share one program."""

    rule: TabulatedRule
    """In that game. Its schedule has the matrices that all offers share."""
    root: Array
    """The first type is its mean plus `root·z`."""
    foresight: Array
    """The discount with which the agent plans. Zero is myopic."""
    patience: Array
    """The discount in the agent's burden."""
    pose: Pose | None


class ByDraw(NamedTuple):
    """Some Gaussian variables in each round, given z."""

    mean: Array
    """`[rounds, variables, 1 + types]`, on (1, z)."""
    variance: Array


class OfferFigures(NamedTuple):
    costs: Array
    """`[rounds, costs, 1 + types, 1 + types]`. All are NaN if the agent has no best response."""
    burden: Array | None
    """One such form for the whole game. Without it, the burden is a sum of those costs."""
    later: Array | None
    """`[rounds, 2, 1 + types, 1 + types]`: the mean and the variance, given z, of the burden from
    that round on. It varies with the agent's luck so far."""
    responses: Array | None
    """`[rounds, actions, types]`: the mean offset's derivative in z. Given with `later`."""
    ranged: ByDraw | None
    """The variables that have a plausible range."""


class OfferPlay(NamedTuple):
    figures: OfferFigures
    variables: ByDraw
    """x = (1, θ, u, v, y), then the rule's memory."""


def _play(setting: OfferInputs, schedule: Tree, plans: bool, holds: bool) -> OfferPlay:
    schedule = setting.rule.schedule | schedule
    rule = dataclasses.replace(setting.rule, schedule=schedule)
    game, first = rule.game, first_state(rule)
    pushes, exists = riccati_pass(rule, setting.foresight)[:2] if plans else (None, True)
    agent = LinearAgent(game, rule.constant_stage(), setting.pose, pushes)
    size, known = len(first.mean), 1 + len(setting.root)
    corner = np.outer(*[np.eye(known)[0]] * 2)

    burden, to_go = None, None
    if game.risk_aversion is not None or holds:
        value, to_go = values_to_go(rule, agent, setting.patience, None, keep=holds)
        lift = padded(setting.root, before=1) + corner
        burden = sandwich(lift.T, value.form)

    def step(state: tuple[Array, Array], t: Array, entry: Tree) -> Tree:
        now = round_of(rule, t, entry[0], 0)
        core, stage = play_of(agent, now, t, entry[1], 0), now.stage
        mean, covariance = matmul(core, state[0]), sandwich(core, state[1])
        forms = [sandwich(mean.T, x) + (x * covariance).sum() * corner for x in stage.costs]
        x_mean = matmul(stage.lift, mean)
        x_covariance = sandwich(stage.lift, covariance)
        x_covariance += sandwich(stage.noise_lift, game.noise_covariance)
        ranged = None
        if game.plausible is not None:
            rows = game.plausible.rows
            ranged = ByDraw(matmul(rows, x_mean), diagonal(sandwich(rows, x_covariance)))
        variables = ByDraw(
            above(x_mean, state[0][known:]),
            beside(diagonal(x_covariance), diagonal(state[1])[known:]),
        )
        later, responses = None, None
        if (form := entry[2]) is not None:
            spread, pull = matmul(form, state[1]), matmul(form, state[0])
            level = sandwich(state[0].T, form) + diagonal(spread).sum() * corner
            variance = 4 * sandwich(pull.T, state[1]) + 2 * (spread * spread.T).sum() * corner
            later, responses = (
                jnp.stack([level, variance]),
                mean[game.positions.principal_actions, 1:],
            )
        move = now.transition(core)
        following = matmul(move, state[0]), sandwich(move, state[1]) + now.noise
        costs = jnp.where(stage.convex & exists, jnp.stack(forms), jnp.nan)
        return following, (costs, later, responses, ranged, variables)

    by_draw = jnp.pad(setting.root, ((1, size - known), (0, 0)))
    start = beside(first.mean[:, None], by_draw), np.zeros((size, size))
    *figures, variables = over_rounds(step, start, (schedule, pushes, to_go), game.clock)[1]
    return OfferPlay(OfferFigures(figures[0], burden, *figures[1:]), variables)


def _is_tiny(setting: OfferInputs, *_: object, **__: bool) -> bool:
    return is_tiny(setting.rule)


@compiled(options=("plans", "holds"), fixed_clock=True, tiny=_is_tiny)
def offer_play(setting: OfferInputs, schedule: Tree, *, plans: bool, holds: bool) -> OfferPlay:
    """Play the offer with these matrices. The options say if any agent looks ahead, and if the
    burden in later rounds is wanted."""
    return _play(setting, schedule, plans, holds)


@compiled(options=("plans", "holds"), fixed_clock=True, tiny=_is_tiny)
def offer_gradient(
    setting: OfferInputs, schedule: Tree, weights: OfferFigures, *, plans: bool, holds: bool
) -> Tree:
    """The gradient in the schedule of the sum of all figures, each times its weight."""
    return jax.vjp(lambda each: _play(setting, each, plans, holds).figures, schedule)[1](weights)[0]
