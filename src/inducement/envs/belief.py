"""In a quadratic game, the exact belief about the type, and the best estimate to publish."""

from typing import NamedTuple

import numpy as np

from inducement.model.names import PRINCIPAL
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.learning import measurement_of
from inducement.model.quadratic.linear import Pose
from inducement.numerics.arrays import Array, above, beside, padded, with_one
from inducement.numerics.least_norm import minimise_last
from inducement.numerics.small import clean_matmul, sandwich
from inducement.numerics.steps import Moments, kalman_step
from inducement.spec.errors import NoSolutionError


class _FilterRound(NamedTuple):
    """What is known of a round in advance. With the estimate z, x = play·(1, θ, z) + noise."""

    play: Array
    root: Array
    """Of the covariance of the belief at the start of the round."""
    gain: Array


class ExactBelief:
    """The Kalman filter that allows for a myopic or posing agent. A belief is the type's mean."""

    def __init__(self, game: QuadraticGame, pose: Pose | None) -> None:
        stage, types, at = game.family.stage, len(game.names.types), game.positions
        one, own, estimate = np.split(np.eye(1 + 2 * types), [1, 1 + types])
        offset = game.family.offset @ above(one, estimate)
        measurement = measurement_of(game, game.family.loading)
        self.game, self.rounds, root = game, [], measurement.root
        for t in range(game.clock.rounds):
            weight, shift = pose.shown_type(t, game.clock.history) if pose else (1, np.zeros(types))
            action = stage.response @ above(one, weight * own + shift[:, None] * one, offset)
            play = stage.lift @ above(one, own, offset, action)
            following, gain, _ = kalman_step(root, play[at.signals, at.types], *measurement[2:])
            self.rounds.append(_FilterRound(play, root, gain))
            root = following

    def after(self, t: int, belief: Array, estimate: Array, signal: Array) -> Array:
        """The belief in the next round."""
        game, now = self.game, self.rounds[t]
        surprise = signal - now.play[game.positions.signals] @ beside(with_one(belief), estimate)
        moved = game.persistence * (belief - game.mean_type(t)) + now.gain @ surprise
        return game.mean_type(t + 1) + moved

    def best_estimate(self, t: int, belief: Array) -> Array:
        """The estimate with the least expected cost. No estimate changes what is learnt."""
        return self._best(self.rounds[t])[-len(belief) :] @ with_one(belief)

    def least_cost(self) -> float:
        """The principal's expected total cost, on always publishing `best_estimate`."""
        game, total, types = self.game, 0.0, len(self.game.names.types)
        cost, spread = game.costs[PRINCIPAL], game.prior.covariance
        noise = sandwich(game.family.stage.noise_lift, game.noise_covariance)
        for t, now in enumerate(self.rounds):
            if t >= game.clock.history:
                doubt = now.root @ now.root.T
                belief = Moments(with_one(game.mean_type(t)), padded(spread - doubt, before=1))
                unknown = noise + sandwich(now.play[:, 1 : 1 + types], doubt)
                total += (cost * belief.mapped(now.play @ self._best(now), unknown).second).sum()
            spread = game.persistence[:, None] * spread * game.persistence + game.drift_covariance
        return float(total)

    def _best(self, now: _FilterRound) -> Array:
        """The map from (1, belief) to (1, belief, z)."""
        form = clean_matmul(now.play.T, self.game.costs[PRINCIPAL], now.play)
        best = minimise_last(form, self.game.positions.types.stop)
        if not best.exists:
            raise NoSolutionError(
                "the principal's cost has no minimum in the estimate, so there is no optimum. This "
                "happens under a stated contract whose cost is linear: use a game with a convex "
                "cost."
            )
        return best.value
