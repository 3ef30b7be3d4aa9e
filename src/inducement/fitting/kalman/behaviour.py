"""How a game's agents would signal in each of a panel's situations."""

import dataclasses

import numpy as np

from inducement.fitting.kalman.panel import Panel
from inducement.fitting.kalman.whitening import SignalModel
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import LinearRule, Step
from inducement.model.quadratic.one_round import myopic_play
from inducement.model.quadratic.stage import stage_for
from inducement.numerics.arrays import Array, Tree, pytree
from inducement.numerics.small import covariance_root
from inducement.solvers.exact.backward import best_response
from inducement.spec.errors import InfiniteRiskError, NoSolutionError


@pytree
class _AsStated(LinearRule):
    """A rule that keeps its own prior and contracts, played against another game's agents."""

    stated: LinearRule

    def step(self, t: Array, entry: Tree, mode: Array) -> Step:
        return self.stated.step(t, entry, mode)


def myopic_signals(game: QuadraticGame, slope: np.ndarray) -> np.ndarray:
    """The mean signal under a slope, `[signals, (1, θ, a)]`, where a is the offset."""
    stage = stage_for(game, slope)
    if not stage.has_finite_risk:
        raise InfiniteRiskError
    if not stage.convex:
        raise NoSolutionError(
            "agent.cost: under the log's slope, it has no single minimum in the agent's actions. "
            "Make it convex in them, or correct the slope."
        )
    return myopic_play(stage)[game.positions.signals]


def pushed_signals(game: QuadraticGame, rule: LinearRule, discount: float) -> np.ndarray:
    """What looking ahead adds to the mean signal, `[rounds, signals, (1, d, r)]`.

    Here d is the type less its mean path, and r the rule's memory.
    """
    if game.is_endless:  # The rule was built for far more rounds than the log has.
        game = dataclasses.replace(game, clock=rule.game.clock)
    facing = _AsStated(game, rule.first_memory, rule.schedule, rule)
    pushes = best_response(facing, discount).pushes
    assert pushes is not None
    return game.signal_by_action @ pushes[: game.clock.rounds, 0]


def signal_model(
    game: QuadraticGame, panel: Panel, spans: np.ndarray, rule: LinearRule | None, discount: float
) -> SignalModel:
    """The agents are myopic at a discount of zero, and otherwise best-respond to the rule.

    Over a span of n rounds a type keeps `ρⁿ` of its deviation, and gains drift of covariance
    `Q·(1 − (ρρᵀ)ⁿ)/(1 − ρρᵀ)`, entry by entry. `spans` lists the n that the panel needs.
    """
    at, signals = game.positions, panel.signal_count
    myopic = np.stack([myopic_signals(game, slope) for slope in panel.slopes])[panel.slope_index]
    loading, means = myopic[:, :, at.types], game.mean_type(panel.rounds[:, None])
    response = np.zeros((len(myopic), signals, panel.values.shape[1] - signals))
    memory = 1 + panel.slopes.shape[1]
    response[:, :, 0] = myopic[:, :, 0] + (loading @ means[..., None])[:, :, 0]
    response[:, :, 1:memory] = myopic[:, :, at.principal_actions]
    if rule is not None and discount > 0:
        pushed = pushed_signals(game, rule, discount)[panel.rounds]
        response[:, :, 0] += pushed[:, :, 0]
        response[:, :, memory:] = pushed[:, :, at.types.stop :]
        loading = loading + pushed[:, :, at.types]
    loading = loading * np.reshape(panel.type_scales, (-1, 1, 1))
    kept = game.persistence ** spans[:, None]
    ratio, decay = np.outer(game.persistence, game.persistence), kept[:, :, None] * kept[:, None]
    rounds = np.where(
        ratio == 1, spans[:, None, None], (1 - decay) / np.where(ratio == 1, 1, 1 - ratio)
    )
    drift = rounds * game.drift_covariance
    first = decay * game.population.covariance + drift
    noise_root = covariance_root(game.noise_covariance)
    return SignalModel(response, loading, noise_root, kept, _roots(drift), _roots(first))


def _roots(covariances: np.ndarray) -> np.ndarray:
    """A square root of each of `[spans, types, types]`, whatever its rank and units."""
    sds = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    units = np.where(sds > 0, sds, 1.0)
    values, vectors = np.linalg.eigh(covariances / units[:, :, None] / units[:, None])
    return sds[:, :, None] * vectors * np.sqrt(np.maximum(values, 0))[:, None]
