"""Learning from the realised cost as well as the signal.

Let d be the type less its mean path. Given the contract and the signal, a myopic agent makes the
principal's cost `dᵀHd + gᵀd + k`, where only g and k change from round to round. That is linear in
(d, s), with s = dᵀHd, so a Kalman filter on (d, s) can use it. The filter knows the prior moments
of s but does not tie it to d. So it never has to pick between the two types that explain one cost.
"""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from inducement.model.game import Game
from inducement.model.names import PRINCIPAL
from inducement.model.players import Observation
from inducement.model.protocol import Rule
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.learning import Measurement, measurement_of
from inducement.model.quadratic.one_round import myopic_play
from inducement.model.quadratic.reading import surprise
from inducement.numerics.arrays import (
    Array,
    above,
    beside,
    is_traced,
    namespace,
    padded,
    pytree,
    with_one,
)
from inducement.numerics.small import (
    apply,
    clean_matmul,
    matmul,
    quadratic,
    safe_sqrt,
    sandwich,
    triangular_root,
)
from inducement.numerics.steps import Moments, quadratic_variance
from inducement.rules.estimating import EstimatingRule, publisher_for
from inducement.rules.filtered import filtered_game
from inducement.spec.kinds import CostFeedbackSettings

_NOISE_SHARE = 0.01


class _CostBelief(NamedTuple):
    """About (d, s), with covariance root·rootᵀ."""

    mean: Array
    root: Array

    def given(self, loading: Array, value: Array, noise_sd: Array, seen: Array) -> "_CostBelief":
        """After measuring `loading·(d, s) + noise` as `value`, by Potter's square-root update."""
        loading = jnp.where(seen, loading, 0.0)
        error = jnp.where(seen, value, 0.0) - (loading * self.mean).sum()
        exposure = apply(self.root.T, loading)
        variance = (exposure**2).sum() + noise_sd**2
        pull = apply(self.root, exposure)
        shrink = exposure / (variance + noise_sd * jnp.sqrt(variance))
        return _CostBelief(
            self.mean + pull * (error / variance), self.root - pull[:, None] * shrink
        )


def _square_moments(form: Array, root: Array) -> tuple[Array, Array]:
    """The mean and variance of `eᵀ·form·e`, for a Gaussian e of mean zero."""
    whitened = sandwich(root.T, form)
    return (whitened * np.eye(len(whitened))).sum(), 2 * (whitened**2).sum()


@pytree
class _CostFeedbackRule(EstimatingRule):
    """Each round measures the signals, then the cost, then predicts the next type."""

    game: QuadraticGame
    mean_signal: Array
    """Under myopic play, as a matrix on (1, θ, a)."""
    measurement: Measurement
    cost_form: Array
    """The principal's cost as a form in (1, θ, a, y)."""
    cost_noise_sd: Array
    moves: tuple[()] | None
    """Present or None, so that a constant type compiles no prediction step."""

    @property
    def _curvature(self) -> Array:
        """H."""
        types = self.game.positions.types
        return self.cost_form[types, types]

    def start(self, key: Array) -> _CostBelief:
        root = self.measurement.root
        mean, variance = _square_moments(self._curvature, root)
        last = np.eye(len(root) + 1)[-1]
        return _CostBelief(mean * last, padded(root, after=1) + safe_sqrt(variance) * np.diag(last))

    def published(self, state: _CostBelief, t: Array) -> Array:
        return state.mean[:-1]

    def update(self, state: _CostBelief, observation: Observation, key: Array) -> _CostBelief:
        seen = observation.observed
        signal = jnp.where(seen, observation.signal, 0.0)
        mean, offset = self.game.mean_type(observation.t), observation.contract.offset
        news = surprise(self.mean_signal, np.ones(1), mean, offset, signal)
        state, usual = (
            self._given_signals(state, news, seen),
            beside(with_one(mean), offset, signal),
        )
        state = state.given(
            beside(2 * apply(self.cost_form[self.game.positions.types], usual), np.ones(1)),
            observation.cost - quadratic(self.cost_form, usual),
            self.cost_noise_sd,
            seen.all() & ~jnp.isnan(observation.cost),  # Explaining a cost takes every signal.
        )
        return state if self.moves is None else self._predicted(state)

    def _given_signals(self, state: _CostBelief, news: Array, seen: Array) -> _CostBelief:
        """Take the signals one at a time, each less what the earlier ones say of its noise."""
        noise_root = triangular_root(
            beside(seen[:, None] * self.measurement.noise_root, jnp.diag(1.0 - seen))
        )
        loadings = jnp.pad(self.measurement.loading, ((0, 0), (0, 1)))
        for i in range(len(seen)):
            state = state.given(loadings[i], news[i], noise_root[i, i], seen[i])
            shared = noise_root[:, i] / noise_root[i, i]
            loadings = loadings - shared[:, None] * loadings[i]
            news = news - shared * news[i]
        return state

    def _predicted(self, state: _CostBelief) -> _CostBelief:
        """With d' = Pd + η, s' = ρs + dᵀRd + 2ηᵀHPd + ηᵀHη, where R = PHP − ρH.

        Each term's part that is linear about the mean is kept, and the rest counts as noise.
        """
        persistence, drift = self.measurement.persistence, self.measurement.drift_root
        mean, root, curvature = state.mean[:-1], state.root[:-1], self._curvature
        kept = (persistence**2).mean()
        rest = (persistence[:, None] * persistence - kept) * curvature
        rest_mean, rest_variance = _square_moments(rest, root)
        drift_mean, drift_variance = _square_moments(curvature, drift)
        cross = 2 * matmul(drift.T, curvature) * persistence
        sd = safe_sqrt(rest_variance + drift_variance + (matmul(cross, root) ** 2).sum())
        square = kept * state.mean[-1] + quadratic(rest, mean) + rest_mean + drift_mean
        carried = kept * state.root[-1] + 2 * apply(root.T, apply(rest, mean))
        wide = above(
            beside(persistence[:, None] * root, drift, np.zeros((len(mean), 1))),
            beside(carried, apply(cross, mean), sd[None])[None],
        )
        return _CostBelief(beside(persistence * mean, square[None]), triangular_root(wide))


def _cost_form(game: QuadraticGame) -> Array:
    """The principal's cost under myopic play, as a form in (1, θ, a, y)."""
    stage, at = game.family.stage, game.positions
    without_signal = myopic_play(stage) - stage.noise_lift @ myopic_play(stage)[at.signals]
    lift = beside(without_signal, stage.noise_lift)
    return clean_matmul(lift.T, game.costs[PRINCIPAL], lift)


def _cost_sd(game: QuadraticGame) -> Array:
    """The standard deviation of the principal's realised cost under the prior mean's contract."""
    stage, mean = game.family.stage, game.prior.mean
    offset, spread = game.family.offers.at(mean).offset, game.types.spread(game.clock.rounds)
    facing = Moments(beside(with_one(mean), offset), padded(spread, 1, len(offset)))
    play = facing.mapped(myopic_play(stage), sandwich(stage.noise_lift, game.noise_covariance))
    return safe_sqrt(quadratic_variance(game.costs[PRINCIPAL], play))


class CostFeedback(CostFeedbackSettings, Rule, kind="cost-feedback"):
    """As `Bayes`, but the principal's realised cost is a measurement too.

    Args:
        cost_noise_sd: The noise assumed in that cost, which keeps one gamed round from fixing the
            belief for ever. By default it is a hundredth of the cost's standard deviation under the
            prior.

    Example:
        >>> rule = inducement.rules.CostFeedback()
        >>> inducement.check_rule(rule, "prototype")
    """

    needs_cost: ClassVar[bool] = True

    def resolved(self, game: Game) -> Self:
        if self.cost_noise_sd is not None:
            return self
        sd = _NOISE_SHARE * _cost_sd(filtered_game(game))
        sd = namespace(sd).where(sd > 0, sd, 1.0)  # A cost that never varies teaches nothing.
        return self.model_copy(update={"cost_noise_sd": sd if is_traced(sd) else float(sd)})

    def memory_size(self, game: Game) -> int:
        return (len(game.names.types) + 2) ** 2

    def build(self, game: Game) -> EstimatingRule:
        matrices = filtered_game(game)
        measurement = measurement_of(matrices, matrices.family.loading)
        motion = beside(matrices.persistence - 1, measurement.drift_root.ravel())
        return _CostFeedbackRule(
            publisher_for(game),
            matrices,
            matrices.family.measurement,
            measurement,
            _cost_form(matrices),
            self.resolved(game).cost_noise_sd,
            () if is_traced(motion) or motion.any() else None,
        )
