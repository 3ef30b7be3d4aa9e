"""Equations 2 to 12, each beside the general solver."""

import math

import numpy as np

from inducement.model.curves import Curves
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.players import Observation
from inducement.model.protocol import Strategy
from inducement.model.quadratic.learning import filter_pass
from inducement.paper.claims import Comparison
from inducement.paper.evidence import ROUNDING, Evidence
from inducement.paper.solver import at_type, evaluated
from inducement.rules.explore import ExploreThenCommit
from inducement.solvers.interface import Accuracy
from inducement.solvers.one_round.team import Basar, Team, basar_contract, team_play
from inducement.strategies.simple import Mimic, Myopic

U, V, Y, ESTIMATE = 1, 2, 3, 4
"""Columns of the curves of a scalar game."""
_LONGEST_TRACED = 4_000


def _traced(evidence: Evidence, explore: int, strategy: Strategy | None = None) -> Curves:
    """The example type's play, from the last round of exploration to two rounds after it."""
    game = evidence.game.with_horizon(explore + 2).given_type({"theta": evidence.example_type})
    rules, agents = {"etc": ExploreThenCommit(explore=explore)}, {"agent": strategy or Myopic()}
    trace = evaluated(game, rules, agents, Accuracy().keeping(curves=True))[0].trace
    assert trace
    return trace.curves.at(slice(-3, None))


def team_optimum(evidence: Evidence) -> list[Comparison]:
    """Equation 2."""
    paper, team = evidence.paper, team_play(evidence.game.quadratic)
    assert isinstance(team, Team)
    (u, v), (our_u, our_v) = paper.team(1), team.play.means[2:4, 1].tolist()
    comparisons = [Comparison("v/θ", v, our_v), Comparison("u/θ", u, our_u)]
    if evidence.example_type:  # Every slope works for the type 0.
        basar = basar_contract(team, np.array([float(evidence.example_type)]))
        assert isinstance(basar, Basar)
        slope = float(basar.play.stage.slope[0, 0])
        comparisons.insert(0, Comparison("slope Q", paper.slope, slope, slack=ROUNDING))
    return comparisons


def contract(evidence: Evidence) -> list[Comparison]:
    """Equation 3."""
    paper, ours = evidence.paper, evidence.one_round.mean_feedback
    offset, slope = float(ours.offsets[0, 0]), float(ours.stage.slope[0, 0])
    return [
        Comparison("offset", paper.contract(0, paper.mean), offset, slack=ROUNDING * evidence.size),
        Comparison("slope", paper.slope, slope, slack=ROUNDING),
    ]


def response(evidence: Evidence) -> list[Comparison]:
    """Equation 4."""
    paper = evidence.paper
    by_estimate, by_type = evidence.one_round.publishing(1.0).means[3].tolist()
    return [
        Comparison("∂v/∂θ", paper.response(1, 0), by_type),
        Comparison("∂v/∂z", paper.response(0, 1), by_estimate, slack=ROUNDING),
    ]


def baseline(evidence: Evidence) -> list[Comparison]:
    """Equation 5."""
    ours = evidence.one_round.known_type.principal_cost
    return [Comparison("known-type cost", evidence.paper.baseline, ours, "=", evidence.cost_slack)]


def explore_then_commit(evidence: Evidence) -> list[Comparison]:
    """Equation 6."""
    paper, explore = evidence.paper, min(evidence.explore, _LONGEST_TRACED)
    means = _traced(evidence, explore).mean
    offsets = means[:, U] - evidence.game.offers.slope[0, 0] * means[:, Y]
    learnt = paper.posterior_mean(explore, paper.response(evidence.example_type, paper.mean))
    slack = ROUNDING * evidence.size * (1 + abs(paper.slope))
    return [
        Comparison(f"offset, t = {explore + k}", paper.contract(0, z), offsets[k], slack=slack)
        for k, z in ((1, learnt), (2, learnt), (0, paper.mean))
    ]


def posterior(evidence: Evidence) -> list[Comparison]:
    """Equation 7."""
    paper, explore = evidence.paper, min(evidence.explore, _LONGEST_TRACED)
    game = evidence.game.with_horizon(explore).quadratic
    root = filter_pass(game.filter.measurement, game.clock, output="root")[explore - 1, 0, 0]
    mean = paper.posterior_mean(explore, paper.response(evidence.example_type, paper.mean))
    ours = _traced(evidence, explore).mean[1, ESTIMATE]
    return [
        Comparison("variance σ_H²", paper.posterior_variance(explore), root**2),
        Comparison("mean of z_H", mean, ours, slack=ROUNDING * evidence.size),
    ]


def stage_cost(evidence: Evidence) -> list[Comparison]:
    """Equation 8."""
    paper, one_round, theta = evidence.paper, evidence.one_round, evidence.example_type
    cost = at_type(one_round.mean_feedback.forms[PRINCIPAL], theta)
    weight = one_round.excess(one_round.publishing(0.0), PRINCIPAL)[1, 1]
    claimed = paper.stage_cost(theta, paper.mean)
    return [
        Comparison("weight φ", paper.phi, weight, slack=ROUNDING),
        Comparison("cost f(z0)", claimed, cost, "=", evidence.cost_slack),
    ]


def etc_cost(evidence: Evidence) -> list[Comparison]:
    """Equation 9."""
    paper, explore = evidence.paper, evidence.explore
    ours = paper.horizon * evidence.myopic["etc"].principal_cost
    corrected, slack = paper.corrected_etc_cost(explore), paper.horizon * evidence.cost_slack
    return [Comparison("total cost", paper.etc_cost(explore), ours, "=", slack, corrected)]


def least_whole_regret(evidence: Evidence) -> float:
    """Equation 10's minimum over whole H. Its bracket is convex, so H*'s neighbours suffice."""
    paper = evidence.paper
    nearest = (math.floor(paper.best_exploration), math.ceil(paper.best_exploration))
    return min(paper.etc_regret(explore) for explore in np.clip(nearest, 1, paper.horizon))


def least_regret(evidence: Evidence) -> list[Comparison]:
    """Equation 10."""
    paper, ours = evidence.paper, evidence.myopic["etc"].values["regret"]
    slack = paper.horizon * evidence.cost_slack
    return [
        Comparison("regret", least_whole_regret(evidence), ours, slack=slack),
        Comparison("regret, H not whole", paper.least_regret, ours, "≥", slack),
    ]


def steered_estimate(evidence: Evidence) -> list[Comparison]:
    """Equation 11."""
    evidence = evidence.section_five
    paper, game, pose = evidence.paper, evidence.game, 3.0
    explore = min(math.ceil(paper.horizon**0.5 / paper.loading), _LONGEST_TRACED)
    means = _traced(evidence, explore, Mimic(pose_as={"theta": pose})).mean
    action, announced = means[0, V], game.contract_for(game.prior.mean)
    limit = game.reading(Observation(0, announced, np.array([action]), np.ones(1, bool), 0.0))
    return [
        Comparison("steered z_H", paper.posterior_mean(explore, action), means[1, ESTIMATE]),
        Comparison("its limit", paper.steered_estimate(action), limit[0]),
    ]


def mimic_gain(evidence: Evidence) -> list[Comparison]:
    """Equation 12."""
    evidence = evidence.section_five
    paper, one_round = evidence.paper, evidence.one_round
    gain = -one_round.excess(one_round.mean_feedback, AGENT)
    return [
        Comparison(
            f"gain at θ = {theta}",
            paper.mimic_gain(theta),
            at_type(gain, theta),
            slack=evidence.cost_slack,
            corrected=paper.corrected_mimic_gain(theta),
        )
        for theta in (1, 2, 0)
    ]
