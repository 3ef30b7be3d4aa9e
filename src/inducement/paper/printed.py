"""The paper's formulas as printed, and our corrections.

They use plain arithmetic only, so the same code is evaluated on numbers and proved on symbols.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

Value: TypeAlias = Any
"""A number, an array or a symbol."""


@dataclass(frozen=True)
class Paper:
    """The paper's parameters: β, z0, σ0, σw and T. The defaults are those of its section 5."""

    beta: Value
    mean: Value = 1
    sd: Value = 1
    noise_sd: Value = 1
    horizon: Value = 1

    @property
    def kappa(self) -> Value:
        """κ, which is zero at β = √3 − 1."""
        return self.beta**2 + 2 * self.beta - 2

    def team(self, theta: Value) -> tuple[Value, Value]:
        """Equation 2: u and v."""
        return self.beta * theta / (3 * self.beta + 2), 2 * theta / (3 * self.beta + 2)

    @property
    def slope(self) -> Value:
        """Equation 2: Q."""
        return (1 - self.beta) / self.beta

    def contract(self, signal: Value, estimate: Value) -> Value:
        """Equation 3."""
        u, v = self.team(estimate)
        return u + self.slope * (signal - v)

    @property
    def loading(self) -> Value:
        """A, the weight of θ in the agent's response."""
        return self.beta / (self.beta**2 + 1)

    def response(self, theta: Value, estimate: Value) -> Value:
        """Equation 4."""
        beta = self.beta
        return self.loading * theta - self.kappa / ((beta**2 + 1) * (3 * beta + 2)) * estimate

    @property
    def noise_cost(self) -> Value:
        return 3 * (self.beta - 1) ** 2 / self.beta**2 * self.noise_sd**2

    @property
    def marginal_noise_cost(self) -> Value:
        """Our addition: how fast the known-type cost rises with the slope, at equation 2's."""
        return 6 * self.slope * self.noise_sd**2

    @property
    def baseline(self) -> Value:
        """Equation 5."""
        return self.noise_cost + 2 * self.beta / (3 * self.beta + 2) * (self.mean**2 + self.sd**2)

    def posterior_variance(self, explore: Value) -> Value:
        """Equation 7: σ_H²."""
        return 1 / (1 / self.sd**2 + explore * self.loading**2 / self.noise_sd**2)

    def posterior_mean(self, explore: Value, mean_signal: Value) -> Value:
        """Equation 7: z_H. At z0 = σ0 = σw = 1 it is also the first form of equation 11."""
        total = explore * (mean_signal - self.response(0, self.mean))
        evidence = self.mean / self.sd**2 + self.loading / self.noise_sd**2 * total
        return self.posterior_variance(explore) * evidence

    @property
    def phi(self) -> Value:
        beta = self.beta
        return (beta + 1) * self.kappa**2 / ((3 * beta + 2) * (beta**2 + 1) ** 2)

    def stage_cost(self, theta: Value, estimate: Value) -> Value:
        """Equation 8."""
        known = self.noise_cost + 2 * self.beta / (3 * self.beta + 2) * theta**2
        return known + self.phi * (estimate - theta) ** 2

    def etc_regret(self, explore: Value) -> Value:
        """The last term of equation 9, which equation 10 minimises."""
        later = (self.horizon - explore) * self.posterior_variance(explore)
        return self.phi * (explore * self.sd**2 + later)

    def etc_cost(self, explore: Value) -> Value:
        """Equation 9, as printed."""
        return self.baseline + self.etc_regret(explore)

    def corrected_etc_cost(self, explore: Value) -> Value:
        """Equation 9, with the factor T on its first two terms."""
        return self.horizon * self.baseline + self.etc_regret(explore)

    @property
    def best_exploration(self) -> Value:
        """H*, which need not be whole. The paper's difference of roots is rationalised."""
        learnt = (self.loading * self.sd) ** 2 * self.horizon
        return self.noise_sd * self.horizon / ((self.noise_sd**2 + learnt) ** 0.5 + self.noise_sd)

    @property
    def least_regret(self) -> Value:
        """Equation 10's last line, which is 2·φ·σ0²·H*."""
        return 2 * self.phi * self.sd**2 * self.best_exploration

    def steered_estimate(self, action: Value) -> Value:
        """Equation 11's last form."""
        beta = self.beta
        return (beta**2 + 1) / beta * (action + self.kappa / ((beta**2 + 1) * (3 * beta + 2)))

    def mimic_gain(self, theta: Value) -> Value:
        """Equation 12, as printed."""
        beta, weight = self.beta, self.beta**2 + 1
        bracket = weight * (theta - beta * (beta + 1) / weight) ** 2 + (beta**2 - 1) ** 2 / weight
        return -self.kappa / (3 * beta + 2) ** 2 * bracket

    def corrected_mimic_gain(self, theta: Value) -> Value:
        """Equation 12, corrected, for any z0."""
        beta, kappa = self.beta, self.kappa
        factor = (5 * beta**2 + 2 * beta + 2) * theta - kappa * self.mean
        return -kappa * (theta - self.mean) * factor / ((3 * beta + 2) ** 2 * (beta**2 + 1))
