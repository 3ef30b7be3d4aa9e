"""The paper's theorem, conjectures and remarks, each put as comparisons of numbers."""

import dataclasses

from inducement.model.quadratic.slopes import slope_cost
from inducement.paper.claims import Comparison
from inducement.paper.equations import least_whole_regret
from inducement.paper.evidence import ROUNDING, Evidence
from inducement.paper.growth import FIT_ERROR
from inducement.paper.setting import game_for


def lower_bound(evidence: Evidence) -> list[Comparison]:
    """The remark under equation 5: no learning rule costs less than it."""
    slack, bound, tuned = evidence.cost_slack, evidence.paper.baseline, evidence.tuned_cost
    # With the slope free, the bound that survives is the known-type cost under the tuned slope.
    comparisons = [
        Comparison("tuned slope's cost", bound, tuned, "≥", slack, corrected=tuned),
        _no_better_slope_nearby(evidence),
    ]
    if evidence.best_fixed:
        cost = evidence.best_fixed.principal_cost
        comparisons.insert(0, Comparison("best fixed cost", bound, cost, "≥", slack, tuned))
    if evidence.learns:
        learner = evidence.myopic["bayes"].principal_cost
        comparisons.append(Comparison("cost of bayes", bound, learner, "≥", slack))
    return comparisons


def _no_better_slope_nearby(evidence: Evidence) -> Comparison:
    """A floor must be level in the slope. This shows a saving too small to see in the cost.

    The ideal slope already minimises all but the noise's part, so the type is set to 0.
    """
    paper = evidence.paper
    noise_only = game_for(dataclasses.replace(paper, mean=0, sd=0)).quadratic
    noise_only = dataclasses.replace(noise_only, slope_kind="tuned")
    gradient = slope_cost(noise_only, evidence.game.offers.slope)[1][0, 0]
    slack = ROUNDING * paper.noise_sd**2
    return Comparison("∂cost/∂slope", 0.0, gradient, "=", slack, paper.marginal_noise_cost)


def theorem(evidence: Evidence) -> list[Comparison]:
    """Theorem 1: the regret of `etc` grows no faster than √T."""
    growth = evidence.growth
    return [Comparison("exponent of T", 0.5, growth.exponent(growth.etc), "≤", FIT_ERROR)]


def root_t_is_best(evidence: Evidence) -> list[Comparison]:
    """Conjecture 1: every rule's regret grows at least as fast as √T."""
    growth = evidence.growth
    return [Comparison("exponent, bayes", 0.5, growth.exponent(growth.bayes), "≥", FIT_ERROR)]


def updating_does_as_well(evidence: Evidence) -> list[Comparison]:
    """Conjecture 2: `bayes` does as well as `etc`."""
    growth, slack = evidence.growth, evidence.paper.horizon * evidence.cost_slack
    etc, bayes = least_whole_regret(evidence), evidence.myopic["bayes"].values["regret"]
    return [
        Comparison("regret of bayes", etc, bayes, "≤", slack),
        Comparison("exponent, bayes", 0.5, growth.exponent(growth.bayes), "≤", FIT_ERROR),
    ]


def gaming(evidence: Evidence) -> list[Comparison]:
    """Section 5: a forward-looking agent makes the regret of `etc` linear."""
    paper, one_round = evidence.paper, evidence.one_round
    regret, _ = evidence.mean_excess(one_round.agents_choice)
    # The paper's agent holds the estimate at z0, which costs the principal φ·σ0² in every round.
    claimed, slack = paper.phi * paper.sd**2, ROUNDING * paper.sd**2
    return [
        Comparison("regret/T, T → ∞", claimed, regret, "≥", slack),
        Comparison("the same, mimicking", claimed, one_round.rent, slack=slack),
    ]
