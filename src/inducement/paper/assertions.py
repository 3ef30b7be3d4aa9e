"""The paper's theorem, conjectures and remarks, each put as a comparison of numbers."""

import dataclasses

from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.quadratic.one_round import with_constant
from inducement.model.quadratic.slopes import slope_cost
from inducement.paper.claims import QUALIFIED, Claim, Comparison
from inducement.paper.equations import least_whole_regret
from inducement.paper.evidence import ROUNDING, Evidence, Finding, about_learning
from inducement.paper.growth import FIT_ERROR
from inducement.paper.setting import game_for
from inducement.paper.solver import Rounds
from inducement.report.formulas import equations
from inducement.report.numbers import format_number

_NO_RENT = "At this β the information rent is 0, to within rounding"


def lower_bound(evidence: Evidence) -> Claim:
    paper, fixed = evidence.paper, evidence.solution.best_fixed
    tuned = Rounds(dataclasses.replace(evidence.game, slope_kind="tuned")).informed.principal_cost
    slack, bound = evidence.cost_slack, paper.baseline
    # With the slope free, the bound that survives is the known-type cost under the tuned slope.
    comparisons = [
        Comparison("tuned slope's cost", bound, tuned, "≥", slack, corrected=tuned),
        _no_better_slope_nearby(evidence),
    ]
    if fixed:
        cost = fixed.principal_cost
        comparisons.insert(0, Comparison("best fixed cost", bound, cost, "≥", slack, tuned))
    if evidence.learns:
        learner = evidence.myopic.rows[1].principal_cost
        comparisons.append(Comparison("cost of bayes", bound, learner, "≥", slack))
    comment = "No other slope does better here, since this one passes no noise into u."
    if not all(each.agrees for each in comparisons):
        comment = (
            "True while the slope stays (1−β)/β, as it does throughout the paper. That slope "
            f"passes noise into u, and others can cost less than {format_number(bound, 5)}. With "
            f"the slope tuned to the noise, a known type costs {format_number(tuned, 5)}, which a "
            "learner can approach if the agent is myopic."
        )
        if fixed and fixed.principal_cost < bound:
            comment += (
                f" Even the fixed contract {equations(fixed.contract)[0]}, which learns nothing, "
                f"costs only {format_number(fixed.principal_cost, 5)}."
            )
    statement = "No learning rule costs less than equation 5"
    return Claim("Remark under 5", statement, comparisons, comment, QUALIFIED)


def _no_better_slope_nearby(evidence: Evidence) -> Comparison:
    """A floor must be level in the slope. This shows a saving too small to see in the cost.

    The ideal slope already minimises all but the noise's part, so the type is set to 0.
    """
    paper = evidence.paper
    noise_only = game_for(dataclasses.replace(paper, mean=0, sd=0))
    noise_only = dataclasses.replace(noise_only, slope_kind="tuned")
    gradient = slope_cost(noise_only.quadratic, evidence.game.quadratic.family.slope)[1][0, 0]
    slack = ROUNDING * paper.noise_sd**2
    return Comparison("∂cost/∂slope", 0.0, gradient, "=", slack, paper.marginal_noise_cost)


@about_learning("Theorem 1", "The regret of etc grows no faster than √T")
def theorem(evidence: Evidence) -> Finding:
    growth = evidence.growth
    comparison = Comparison("exponent of T", 0.5, growth.exponent(growth.etc), "≤", FIT_ERROR)
    return [comparison], "" if growth.etc.any() else f"{_NO_RENT}."


@about_learning("Conjecture 1", "Every rule's regret grows at least as fast as √T")
def root_t_is_best(evidence: Evidence) -> Finding:
    growth = evidence.growth
    comparison = Comparison("exponent, bayes", 0.5, growth.exponent(growth.bayes), "≥", FIT_ERROR)
    comment = (
        "The paper offers this as a belief. The signal is equally informative whatever she "
        "announces, so she need never stop learning, and updating after every round has regret of "
        "order ln T."
    )
    if not growth.bayes.any():
        comment = f"{_NO_RENT}. Elsewhere, updating after every round has regret of order ln T."
    return [comparison], comment


@about_learning("Conjecture 2", "Updating after every round does as well as etc")
def updating_does_as_well(evidence: Evidence) -> Finding:
    growth, slack = evidence.growth, evidence.paper.horizon * evidence.cost_slack
    etc, bayes = least_whole_regret(evidence), evidence.myopic.rows[1].values["regret"]
    comparisons = [
        Comparison("regret of bayes", etc, bayes, "≤", slack),
        Comparison("exponent, bayes", 0.5, growth.exponent(growth.bayes), "≤", FIT_ERROR),
    ]
    comment = ""
    if format_number(bayes) != format_number(etc) and etc - bayes > slack:
        comment = (
            f"Against a myopic agent it does better: a regret of {format_number(bayes)}, where "
            f"etc has {format_number(etc)}."
        )
    return comparisons, comment


@about_learning("Section 5", "For β < √3−1, a forward-looking agent makes etc's regret linear")
def gaming(evidence: Evidence) -> Finding:
    paper, rounds = evidence.paper, evidence.rounds
    types = with_constant(evidence.game.prior).second
    regret, loss = (
        float((rounds.excess(rounds.steered, player) * types).sum())
        for player in (PRINCIPAL, AGENT)
    )
    # The paper's agent holds the estimate at z0, which costs her φ·σ0² in every round.
    claimed, slack = paper.phi * paper.sd**2, ROUNDING * paper.sd**2
    comparisons = [
        Comparison("regret/T, T → ∞", claimed, regret, "≥", slack),
        Comparison("the same, mimicking", claimed, rounds.rent, slack=slack),
    ]
    if regret <= slack:
        comment = "At β = √3−1 one contract suits every type, so there is nothing to gain."
    else:
        comment = (
            "It holds more widely than the paper claims: at every β but √3−1. A patient agent does "
            "better than to mimic. In the limit he steers the estimate wherever he likes, gains "
            f"{format_number(-loss)} a round on average, and costs her {format_number(regret)}."
        )
    return comparisons, comment
