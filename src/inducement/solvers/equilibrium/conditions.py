"""What must hold in one round of a linear equilibrium.

The principal's belief has mean `mean_type(t) + r`, and its error is e. The agent plays
`v = v̂ + k·e`, where v̂, the action that the principal expects, is affine in r. The filter follows
from the *reaction* k alone. Given the filter and the agent's next value V, a form in (1, r, e), all
else in a round solves linear equations. So the reactions are the only unknowns of the fixed point.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.learning import Measurement
from inducement.numerics.arrays import Array, above, beside, pytree
from inducement.numerics.programs import Clock
from inducement.numerics.risk import quadratic_equivalent
from inducement.numerics.small import (
    TINY,
    covariance_root,
    diagonal,
    divide_by_lower,
    matmul,
    safe_sqrt,
    sandwich,
    solve_definite,
    solve_square,
)
from inducement.numerics.steps import kalman_step
from inducement.numerics.two_point.problem import Balance, TwoPointProblem
from inducement.solvers.equilibrium.conduct import PrincipalConduct

_LARGEST_TINY_FORM = 15
"""A product of forms this large has the most terms that one kernel can take."""


class RoundPlay(NamedTuple):
    """One round of an equilibrium. Offsets and actions are matrices on (1, r)."""

    offset: Array
    slope: Array
    expected_action: Array
    gain: Array
    shown: Array
    """`[signals, types]`: how the signals' standard draws follow those behind the error."""


class _Update(NamedTuple):
    next_root: Array
    gain: Array
    whiten: Array
    """Turns the surprise in the signals into standard normal draws."""
    shown: Array


@pytree
class EquilibriumProblem(TwoPointProblem):
    """The state is the lower triangle of the filter's root, the control is k, and the value V."""

    game: QuadraticGame
    measurement: Measurement
    """Its loading is the type's own effect on the signals, with no reaction."""
    conduct: PrincipalConduct
    discount: Array

    @property
    def clock(self) -> Clock:
        return self.game.clock

    @property
    def first_state(self) -> Array:
        return self._state_of(self.measurement.root)

    @property
    def last_value(self) -> Array:
        return np.zeros((1 + 2 * self._types) ** 2)

    @property
    def is_tiny(self) -> bool:
        names = self.game.names
        widest = max(len(names.principal_actions), len(names.agent_actions) * self._types)
        is_small = sum(self._sizes) <= _LARGEST_TINY_FORM and widest <= TINY // 2
        return is_small and self.game.is_tiny and self.measurement.is_tiny

    @property
    def _types(self) -> int:
        return len(self.game.names.types)

    @property
    def _sizes(self) -> tuple[int, ...]:
        """Of the parts of z = (1, r, offset, v̂, e, v − v̂, noise, drift). Only risk needs shocks."""
        names, types = self.game.names, self._types
        actions, is_averse = len(names.agent_actions), self.game.risk_aversion is not None
        shocks = len(names.signals) * is_averse, types * is_averse
        return 1, types, len(names.principal_actions), actions, types, actions, *shocks

    @property
    def _triangle(self) -> Array:
        """`[state, types, types]`: the entry of the root that each entry of the state holds."""
        types = self._types
        return np.eye(types**2)[np.tri(types, dtype=bool).ravel()].reshape(-1, types, types)

    def _root(self, state: Array) -> Array:
        return (state[:, None, None] * self._triangle).sum(axis=0)

    def _update(self, root: Array, reaction: Array) -> _Update:
        loading = self.measurement.loading + matmul(self.game.signal_by_action, reaction)
        next_root, gain, surprise_root = kalman_step(root, loading, *self.measurement[2:])
        whiten = divide_by_lower(np.eye(len(loading)), surprise_root)
        return _Update(next_root, gain, whiten, matmul(whiten, loading, root))

    def _state_of(self, root: Array) -> Array:
        return (self._triangle * root).sum(axis=(1, 2))

    def _ruler(self, root: Array, update: _Update) -> Array:
        """From a change in k to the change in what the signals show, as a share of that."""
        least = 0.1 / self.clock.rounds  # A game's rounds together then show a tenth as much.
        by_action = matmul(update.whiten, self.game.signal_by_action)
        ruler = by_action[:, None, :, None] * root.T[None, :, None, :]
        return ruler.reshape(update.shown.size, -1) / safe_sqrt((update.shown**2).sum() + least)

    def moved(self, state: Array, control: Array) -> tuple[Array, Array]:
        root = self._root(state)
        update = self._update(root, control.reshape(-1, self._types))
        return self._state_of(update.next_root), self._ruler(root, update)

    def balance(
        self, t: Array, state: Array, control: Array, value_after: Callable[[Array], Array]
    ) -> Balance:
        """The agent's first-order condition for k, with the rest of the round solved.

        The agent minimises `J(z) = E[cost + discount·V(1, r', e')]` over the departure b = v − v̂,
        where E is the certainty equivalent if the agent dislikes risk. With surprise
        `s = ∂y/∂θ·e + ∂y/∂v·b + noise`, the next state is `r' = persistence·r + gain·s` and
        `e' = persistence·e − gain·s + drift`. So `J_b = 0` gives v̂ at e = b = 0, and the
        residual is `J_bb·k + J_be`.
        """
        game, types = self.game, self._types
        root, reaction = self._root(state), control.reshape(-1, types)
        update = self._update(root, reaction)
        slope = self._slope(root, reaction, update)
        future = value_after(self._state_of(update.next_root)).reshape(1 + 2 * types, -1)
        future = jnp.where(t >= game.clock.history, self.discount, 0.0) * future
        x, form, own_curvature, is_finite = self._objective(t, slope, update.gain, future)
        known, offered, expected, erring = np.cumsum(self._sizes)[1:5].tolist()
        rows = form[erring:]
        curvature = rows[:, erring:]
        response = -solve_square(rows[:, offered:expected], rows[:, :offered])
        on_belief = above(np.eye(offered), response)  # From (1, r, offset) to z's first parts.
        offset, is_best = self._offset(matmul(x[:, :expected], on_belief))
        on_belief = matmul(on_belief, above(np.eye(known), offset))
        play = above(
            beside(on_belief, np.zeros((expected, types))),
            beside(np.zeros((types + len(reaction), known)), above(np.eye(types), reaction)),
        )
        value = sandwich(play.T, form)
        # The constant would only grow, and nothing depends on it.
        value = (value + value.T) / 2 * (1 - np.outer(*[np.eye(len(value))[0]] * 2))
        holds = is_best & is_finite
        for each in (curvature, own_curvature):
            holds &= solve_definite(each, each[:, :0], diagonal(own_curvature))[1]
        # The residual's own slope in k, with each row signed so that a damped step goes downhill.
        damper = jnp.where(diagonal(curvature) < 0, -1.0, 1.0)[:, None] * curvature
        damper = damper[:, None, :, None] * np.eye(types)[None, :, None, :]
        return Balance(
            value.ravel(),
            (matmul(curvature, reaction) + rows[:, expected:erring]).ravel(),
            damper.reshape(control.size, -1),
            self._ruler(root, update),
            holds,
            RoundPlay(offset, slope, on_belief[offered:], update.gain, update.shown),
        )

    def _slope(self, root: Array, reaction: Array, update: _Update) -> Array:
        """With no contract, it is how the best reply follows the signals."""
        if self.conduct.reply is None:
            return self.conduct.slope
        at, reply = self.game.positions, self.conduct.reply
        by_error = reply[:, at.types] + matmul(reply[:, at.agent_actions], reaction)
        return matmul(by_error, root, update.shown.T, update.whiten) + reply[:, at.signals]

    def _objective(self, t: Array, slope: Array, gain: Array, future: Array) -> tuple:
        """The map from z to x, J, the round's own part of J_bb, and whether J is finite."""
        game, sizes = self.game, self._sizes
        one, belief, offset, expected, error, departure, noise, drift = np.split(
            np.eye(sum(sizes)), np.cumsum(sizes)[:-1]
        )
        if game.risk_aversion is None:
            noise, drift = np.zeros((2, 1, 1))
        else:
            noise = matmul(covariance_root(game.noise_covariance), noise)
            drift = matmul(self.measurement.drift_root, drift)
        own_type, action = game.mean_type(t)[:, None] * one + belief + error, expected + departure
        signal = matmul(game.signal, above(one, own_type, action)) + noise
        x = above(one, own_type, offset + matmul(slope, signal), action, signal)
        learned = matmul(gain, matmul(game.signal[:, 1:], above(error, departure)) + noise)
        kept = game.persistence[:, None]
        following = above(one, kept * belief + learned, kept * error - learned + drift)
        own = sandwich(x.T, game.costs[AGENT])
        form, is_finite = own + sandwich(following.T, future), np.True_
        if game.risk_aversion is not None:
            form, is_finite = quadratic_equivalent(form, sum(sizes[-2:]), game.risk_aversion)
            own = quadratic_equivalent(own, sum(sizes[-2:]), game.risk_aversion)[0]
        acting = slice(len(form) - len(departure), len(form))
        return x, form, own[acting, acting], is_finite

    def _offset(self, mean: Array) -> tuple[Array, Array]:
        """The offset as a matrix on (1, r), and whether it is a minimum where it must be one.

        `mean` maps (1, r, offset) to the x that the principal expects.
        """
        conduct, at = self.conduct, self.game.positions
        known = at.types.stop
        if conduct.offset is not None:
            return matmul(conduct.offset, mean[:known, :known]), np.True_
        if conduct.reply is not None:
            gap = mean[at.principal_actions] - matmul(conduct.reply, mean)
            return -solve_square(gap[:, known:], gap[:, :known]), np.True_
        rows = matmul(mean[:, known:].T, self.game.costs[PRINCIPAL], mean)
        curvature = rows[:, known:]
        return solve_definite(curvature + conduct.ties, -rows[:, :known], diagonal(curvature))
