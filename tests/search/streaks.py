"""A user's rule that hides a prize behind a quota, and its true gain by brute force."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from scipy.stats import norm

import inducement

LATE_BONUS = Path(__file__).parents[1] / "audit" / "late_bonus.toml"
"""Sales are a small type plus effort plus noise. Effort e costs e²/2, and the contract pays 0."""


class Streak(inducement.Rule):
    """Pays a prize in the round after `length` hits in a row. Some hits are voided at random."""

    length: int = 1
    prize: float = 2.0
    quota: float = 1.0
    voided: float = 0.0

    def build(self, game):
        def announce(state, t, key):
            pay = jnp.where(state["hits"] == self.length, self.prize, 0.0)
            return inducement.Contract(pay[None], jnp.zeros((1, 1)), game.prior.mean)

        def update(state, seen, key):
            is_hit = (seen.signal[0] >= self.quota) & (jax.random.uniform(key) >= self.voided)
            return {"hits": jnp.where(is_hit, state["hits"] % self.length + 1, 0)}

        return inducement.RuleFunctions(lambda key: {"hits": jnp.int32(0)}, announce, update)

    def true_gain(self, horizon, type_sd=0.05, noise_sd=0.1, efforts=None):
        """Per round, for a patient agent: the best pay less costs, less the pay for no effort."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(41)
        hits = np.arange(self.length + 1)

        def worth(efforts):
            chance = norm.cdf((type_sd * nodes[:, None, None] + efforts - self.quota) / noise_sd)
            chance, value = (1 - self.voided) * chance, np.zeros((len(nodes), len(hits), 1))
            for _ in range(horizon):
                later = chance * value[:, hits % self.length + 1] + (1 - chance) * value[:, :1]
                value = (later - efforts**2 / 2).max(axis=2, keepdims=True)
                value[:, self.length] += self.prize
            return weights @ value[:, 0, 0] / weights.sum() / horizon

        allowed = np.linspace(0, 3, 3001) if efforts is None else np.array(efforts)
        return worth(allowed) - worth(np.zeros(1))
