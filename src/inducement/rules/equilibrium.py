"""The principal who cannot commit, but expects to be gamed."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from inducement.model.game import Game
from inducement.model.protocol import Rule
from inducement.model.quadratic.learning import Measurement, measurement_of
from inducement.model.quadratic.linear import Step
from inducement.numerics.arrays import Array, Tree, above, beside, pytree, required, with_one
from inducement.numerics.programs import compiled, over_rounds
from inducement.numerics.small import diagonal, matmul, safe_sqrt
from inducement.numerics.steps import kalman_step
from inducement.rules.filtered import filtered_game
from inducement.rules.published import BelievingRule, PublishingRule, empty_memory
from inducement.solvers.exact.backward import riccati_pass
from inducement.solvers.exact.dynamics import is_tiny
from inducement.spec.kinds import EquilibriumSettings

_MOST_STEPS = 3000
_TOLERANCE = 1e-10
_LEAST_DAMPING = 1e-4


class Belief(NamedTuple):
    """What the filter expects of a round, and the gain that follows from it."""

    push: Array
    """The agent's action less the myopic one is push·(1, θ − mean_type(t), r)."""
    gain: Array


@pytree
class _ExpectingRule(BelievingRule):
    """Publishes, after every round, the mean of a filter that expects the agent to push."""

    def refiltered(self, entry: Belief, gain: Array, root: Array) -> Belief:
        return entry._replace(gain=gain)

    def measurement_in(self, entry: Belief) -> Measurement:
        shown = matmul(self.game.signal_by_action, entry.push[:, self.game.positions.types])
        return self.measurement._replace(loading=self.family.loading + shown)

    def step(self, t: Array, entry: Belief, mode: Array) -> Step:
        mean = self.blocks(0)
        pushed = matmul(self.game.signal_by_action, entry.push, above(self.one, mean, mean))
        surprise = self.surprise(t, mean, mean) - pushed
        following = self.game.persistence[:, None] * mean + matmul(entry.gain, surprise)
        return self.publishing(t, mean, following)


class Equilibrium(EquilibriumSettings, Rule, kind="equilibrium"):
    """Filters the signals as those of an agent who looks ahead with this `discount`.

    The principal cannot commit. The contract is the usual one for the estimate, and the strategy
    that the filter expects is the agent's best response to that same filter.

    Args:
        discount: From 0 to 1.

    Example:
        >>> rule = inducement.rules.Equilibrium(discount=0.9)
        >>> result = inducement.audit("prototype", rules=rule, strategies="myopic")
        >>> round(result.rows[0].principal_cost, 3)
        1.268
    """

    def build(self, game: Game) -> PublishingRule:
        quadratic = filtered_game(game)
        blank = _ExpectingRule(quadratic, empty_memory(game, 1), None, quadratic.family)
        measurement = measurement_of(quadratic, quadratic.family.loading)
        beliefs, settled = _fixed_point(blank, measurement, self.discount)
        message = (
            "no equilibrium was found: the filter and the agent's best response to it did not "
            "settle, or the gain from steering it is unbounded. Try a lower discount or a shorter "
            "horizon."
        )
        beliefs = required(settled, beliefs, message)
        return _ExpectingRule(quadratic, blank.first_memory, beliefs, quadratic.family)


class _Iterate(NamedTuple):
    pushes: Array
    correction: Array
    """The best response to the filter that expects `pushes`, less `pushes`."""
    gap: Array
    """The correction's size, as a share of what counts as settled."""
    damping: Array
    steps: Array


@compiled(tiny=lambda blank, measurement, _: is_tiny(blank) and measurement.is_tiny)
def _fixed_point(
    blank: _ExpectingRule, measurement: Measurement, discount: Array
) -> tuple[Belief, Array]:
    """Solve `pushes = best response to the filter that expects pushes`; say whether it settled.

    The pushes are `[rounds, actions, state]`. Starting from myopic play, each step adds
    `damping·(best response − pushes)`, and the damping is halved whenever a step overshoots.
    """
    game, family = blank.game, blank.family
    spread = safe_sqrt(diagonal(game.prior.covariance + game.drift_covariance))
    reach = beside(np.ones(1), spread, spread)
    typical = with_one(abs(game.prior.mean) + spread)
    myopic = matmul(
        abs(family.stage.response), beside(typical, matmul(abs(family.offset), typical))
    )

    def believing(pushes: Array) -> Belief:
        def step(root: Array, t: Array, push: Array) -> Tree:
            shown = matmul(game.signal_by_action, push[:, game.positions.types])
            root, gain, _ = kalman_step(root, measurement.loading + shown, *measurement[2:])
            return root, Belief(push, gain)

        return over_rounds(step, measurement.root, pushes, game.clock)[1]

    def compare(totals: Tree, t: Array, entry: Tree) -> Tree:
        wanted, correction, earlier = (each * reach for each in entry)
        terms = (wanted**2, correction**2, correction * earlier)
        return [total + term.sum(axis=1) for total, term in zip(totals, terms, strict=True)], None

    def advance(last: _Iterate) -> _Iterate:
        pushes = last.pushes + last.damping * last.correction
        rule = _ExpectingRule(game, blank.first_memory, believing(pushes), family)
        wanted, convex, _ = riccati_pass(rule, discount)
        correction = wanted[:, 0] - pushes
        entries = (wanted[:, 0], correction, last.correction)
        size, error, agreement = over_rounds(compare, [0 * myopic] * 3, entries, game.clock)[0]
        # Rounding error in the myopic action sets a floor, for games with nothing to gain.
        allowed = _TOLERANCE**2 * (size + 1e-6 * game.clock.rounds * myopic**2) + 1e-300
        gap = (error / allowed).sum()
        overshot = (agreement / allowed).sum() < 0
        damping = jnp.where(overshot, last.damping / 2, jnp.minimum(1.2 * last.damping, 1))
        # A filter that can be exploited without limit may lie on the way, but cannot be the end.
        gap = jnp.where(convex | (gap > 1), gap, jnp.nan)
        return _Iterate(pushes, correction, gap, damping, last.steps + 1)

    def unsettled(last: _Iterate) -> Array:
        return (last.gap > 1) & (last.steps < _MOST_STEPS) & (last.damping > _LEAST_DAMPING)

    rows = game.clock.rounds if isinstance(game.clock.rounds, int) else game.clock.capacity
    zero = jnp.zeros((rows, len(myopic), len(reach)))
    start = _Iterate(zero, zero, np.float64(np.inf), np.float64(0.25), np.int64(0))
    end = lax.while_loop(unsettled, advance, start)
    return believing(end.pushes), end.gap <= 1
