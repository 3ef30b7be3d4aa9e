"""Equations 2 to 12, each beside the general solver."""

import math

import numpy as np

from inducement.model.curves import Curves
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.players import Observation
from inducement.model.protocol import Strategy
from inducement.model.quadratic.learning import filter_pass
from inducement.model.quadratic.one_round import with_constant
from inducement.paper.claims import CORRECTED, SLIP, Claim, Comparison
from inducement.paper.evidence import ROUNDING, Evidence, Finding, about_learning
from inducement.paper.solver import at_type, played
from inducement.report.formulas import CONSTANT
from inducement.report.numbers import format_number
from inducement.rules.explore import ExploreThenCommit
from inducement.strategies.simple import Mimic

U, V, Y, ESTIMATE = 1, 2, 3, 4
"""Columns of the curves of a scalar game."""
_LONGEST_TRACED = 4_000


def _traced(evidence: Evidence, explore: int, strategy: Strategy | None = None) -> Curves:
    """The probe type's play, from the last round of exploration to two rounds after it."""
    game = evidence.game.with_horizon(explore + 2).given_type({"theta": evidence.probe})
    trace = played(game, ExploreThenCommit(explore=explore), strategy, curves=True).trace
    assert trace
    return Curves(*(array[-3:] for array in trace.curves))


def team_optimum(evidence: Evidence) -> Claim:
    paper, solution = evidence.paper, evidence.solution
    assert solution.team_optimum and solution.basar
    (u, v), ours = paper.team(1), solution.team_optimum.actions
    comparisons = [
        Comparison("v/θ", v, ours["v"]["theta"]),
        Comparison("u/θ", u, ours["u"]["theta"]),
    ]
    if evidence.probe:  # Every slope works for the type 0.
        slope = solution.basar.slope["u"]["y"]
        comparisons.insert(0, Comparison("slope Q", paper.slope, slope, slack=ROUNDING))
    return Claim("Equation 2", "The team optimum and Başar's slope", comparisons)


def contract(evidence: Evidence) -> Claim:
    paper, ours = evidence.paper, evidence.rounds.blind
    offset = paper.contract(0, paper.mean)
    comparisons = [
        Comparison("offset", offset, ours.offset["u"], slack=ROUNDING * evidence.size),
        Comparison("slope", paper.slope, ours.slope["u"]["y"], slack=ROUNDING),
    ]
    return Claim("Equation 3", "The mean-feedback contract", comparisons)


def response(evidence: Evidence) -> Claim:
    paper, ours = evidence.paper, evidence.rounds.publishing(1.0).actions["v"]
    comparisons = [
        Comparison("∂v/∂θ", paper.response(1, 0), ours["theta"]),
        Comparison("∂v/∂z", paper.response(0, 1), ours[CONSTANT], slack=ROUNDING),
    ]
    return Claim("Equation 4", "The agent's myopic response", comparisons)


def baseline(evidence: Evidence) -> Claim:
    ours = evidence.rounds.informed.principal_cost
    comparison = Comparison(
        "known-type cost", evidence.paper.baseline, ours, "=", evidence.cost_slack
    )
    return Claim("Equation 5", "Her cost when she knows the type", [comparison])


@about_learning("Equation 6", "The contract is for z0 through round H, then for z_H")
def explore_then_commit(evidence: Evidence) -> Finding:
    paper, explore = evidence.paper, min(evidence.explore, _LONGEST_TRACED)
    means = _traced(evidence, explore).mean
    offsets = means[:, U] - evidence.game.quadratic.family.slope[0, 0] * means[:, Y]
    learnt = paper.posterior_mean(explore, paper.response(evidence.probe, paper.mean))
    slack = ROUNDING * evidence.size * (1 + abs(paper.slope))
    comparisons = [
        Comparison(f"offset, t = {explore + k}", paper.contract(0, z), offsets[k], slack=slack)
        for k, z in ((1, learnt), (2, learnt), (0, paper.mean))
    ]
    return comparisons, ""


@about_learning("Equation 7", "The posterior after exploring")
def posterior(evidence: Evidence) -> Finding:
    paper, explore = evidence.paper, min(evidence.explore, _LONGEST_TRACED)
    game = evidence.game.with_horizon(explore)
    root = filter_pass(game.quadratic.filter.measurement, game.clock, output="root")[
        explore - 1, 0, 0
    ]
    mean = paper.posterior_mean(explore, paper.response(evidence.probe, paper.mean))
    ours = _traced(evidence, explore).mean[1, ESTIMATE]
    comparisons = [
        Comparison("variance σ_H²", paper.posterior_variance(explore), root**2),
        Comparison("mean of z_H", mean, ours, slack=ROUNDING * evidence.size),
    ]
    return comparisons, ""


def stage_cost(evidence: Evidence) -> Claim:
    paper, rounds, theta = evidence.paper, evidence.rounds, evidence.probe
    cost = at_type(rounds.blind.forms[PRINCIPAL], theta)
    weight = rounds.excess(rounds.publishing(0.0), PRINCIPAL)[1, 1]
    comparisons = [
        Comparison("weight φ", paper.phi, weight, slack=ROUNDING),
        Comparison(
            "cost f(z0)", paper.stage_cost(theta, paper.mean), cost, "=", evidence.cost_slack
        ),
    ]
    return Claim("Equation 8", "Her cost under the contract for any estimate", comparisons)


@about_learning("Equation 9", "Her total cost under etc", SLIP)
def etc_cost(evidence: Evidence) -> Finding:
    paper, explore = evidence.paper, evidence.explore
    ours = paper.horizon * evidence.myopic.rows[0].principal_cost
    corrected = paper.corrected_etc_cost(explore)
    slack = paper.horizon * evidence.cost_slack
    comparison = Comparison("total cost", paper.etc_cost(explore), ours, "=", slack, corrected)
    comment = (
        "The first two terms are costs per round, and lack a factor T. With it the formula gives "
        f"{format_number(corrected, 6)}. Equation 10 has the factor, so nothing later is affected."
    )
    if comparison.agrees:
        comment = "The first two terms lack a factor T, which makes no difference at this setting."
    return [comparison], comment


def least_whole_regret(evidence: Evidence) -> float:
    """Equation 10's minimum over whole H. Its bracket is convex, so H*'s neighbours suffice."""
    paper = evidence.paper
    nearest = (math.floor(paper.best_exploration), math.ceil(paper.best_exploration))
    return min(paper.etc_regret(explore) for explore in np.clip(nearest, 1, paper.horizon))


@about_learning("Equation 10", "The regret of etc at its best exploration length")
def least_regret(evidence: Evidence) -> Finding:
    paper, ours = evidence.paper, evidence.myopic.rows[0].values["regret"]
    slack = paper.horizon * evidence.cost_slack
    comparisons = [
        Comparison("regret", least_whole_regret(evidence), ours, slack=slack),
        Comparison("regret, H not whole", paper.least_regret, ours, "≥", slack),
    ]
    if ours <= slack:
        return comparisons, "No exploration length has any regret here."
    comment = (
        f"The best whole H is {evidence.explore:,}. The closed form, which lets H be a fraction, "
        f"gives H* = {format_number(paper.best_exploration)} and a regret of "
        f"{format_number(paper.least_regret, 6)}."
    )
    return comparisons, comment


def steered_estimate(evidence: Evidence) -> Claim:
    evidence = evidence.section_five
    paper, game, pose = evidence.paper, evidence.game, 3.0
    explore = min(math.ceil(paper.horizon**0.5 / paper.loading), _LONGEST_TRACED)
    means = _traced(evidence, explore, Mimic(pose_as={"theta": pose})).mean
    action, announced = means[0, V], game.contract_for(game.prior.mean)
    limit = game.reading(Observation(0, announced, np.array([action]), np.ones(1, bool), 0.0))
    comparisons = [
        Comparison("steered z_H", paper.posterior_mean(explore, action), means[1, ESTIMATE]),
        Comparison("its limit", paper.steered_estimate(action), limit[0]),
    ]
    return Claim("Equation 11", "Where a constant action steers the estimate", comparisons)


def mimic_gain(evidence: Evidence) -> Claim:
    evidence = evidence.section_five
    paper, rounds = evidence.paper, evidence.rounds
    gain = -rounds.excess(rounds.blind, AGENT)
    comparisons = [
        Comparison(
            f"gain at θ = {theta}",
            paper.mimic_gain(theta),
            at_type(gain, theta),
            slack=evidence.cost_slack,
            corrected=paper.corrected_mimic_gain(theta),
        )
        for theta in (1, 2, 0)
    ]
    mean = float((gain * with_constant(evidence.game.prior).second).sum())
    formula = "−κ(θ−z0)((5β²+2β+2)θ − κ·z0) / ((3β+2)²(β²+1)), with κ = β²+2β−2"
    if all(each.agrees for each in comparisons):
        comment = f"Mimicking gains nothing at this β. At others the gain is {formula}."
    else:
        comment = (
            "The gain must be 0 at θ = z0, where mimicking is myopic play. The formula in our copy "
            f"of the paper differs from the one that we derive, {formula}. Its mean over the "
            f"prior, here {format_number(mean)}, is positive exactly when β < √3−1, so the "
            "paper's conclusion stands on average."
        )
    statement = "What the agent gains by posing as the mean type"
    return Claim("Equation 12", statement, comparisons, comment, CORRECTED)
