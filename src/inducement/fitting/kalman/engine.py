"""The exact engine, behind the interface that every engine has."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from inducement.fitting.engine import Engine, EngineFit
from inducement.fitting.estimates import NOT_IDENTIFIED
from inducement.fitting.kalman.gaming import (
    gaming_test,
    tolerant_fit,
    trusts_own_likelihood,
    why_untestable,
)
from inducement.fitting.kalman.intervals import estimates_at, obstacles_in
from inducement.fitting.kalman.joining import all_agents
from inducement.fitting.kalman.likelihood import Likelihood, Point
from inducement.fitting.kalman.limits import STEADY_TYPES
from inducement.fitting.kalman.myopic_fit import (
    KalmanLog,
    kalman_log,
    myopic_maximum,
    nudged_by,
    with_needed_arm_levels,
)
from inducement.fitting.kalman.scoring import derivatives_at
from inducement.fitting.kalman.stages import agents_side
from inducement.fitting.kalman.whitening import Whitener
from inducement.fitting.request import FitRequest
from inducement.fitting.residuals import Residuals
from inducement.fitting.unknowns import DISCOUNT, RISK_AVERSION
from inducement.fitting.verdict import discount_estimate
from inducement.model.game import Game
from inducement.model.quadratic.conditional import why_not_conditionally_quadratic
from inducement.model.quadratic.linear import LinearRule
from inducement.replay.replayer import replayer_for
from inducement.solvers.exact.modes import mode_count
from inducement.solvers.exact.solver import MOST_MODES
from inducement.solvers.exact.type_moments import why_not_affine_types
from inducement.spec.errors import located


@dataclass(frozen=True)
class KalmanEngine(Engine):
    """For games that are quadratic, once conditions are fixed, at every value of the unknowns."""

    is_exact: bool = True
    """If not, it also takes types that are not normal, by their means and covariances; and agents
    who may leave, whose leaving it does not read."""

    def obstacle(self, request: FitRequest) -> str | None:
        game = request.game
        if game.peers is not None:
            return game.why_not_quadratic
        if game.leaves_any_round and (self.is_exact or request.tests_gaming):
            return "the agents may leave in any round"
        if self.is_exact and any(game.types.shapes):
            return "the types are not all normal"
        if why := _why_not_linear(game):
            return why
        # An exponent of 2, or a kink's weight of 0, leaves the game quadratic only there.
        for name, moved in nudged_by(request.stated, request.unknowns):
            if why := _why_not_linear(moved.game):
                return f"at other values of '{name}', {why}"
        moving = (".drift_sd", ".persistence")
        if any(game.types.shapes) and any(x.name.endswith(moving) for x in request.unknowns):
            return "a type that is not normal may move at random"
        if not request.tests_gaming:
            return None
        is_averse = game.risk_aversion is not None
        is_averse |= any(each.name == RISK_AVERSION for each in request.unknowns)
        if is_averse and mode_count(game.conditions) > 1:
            return "the agent dislikes risk, and yes/no conditions add some"
        # As the last resort, it leaves this refusal to `contracts`, which has a remedy to give.
        return _why_not_linear_rules(request) if self.is_exact else None

    def fit(self, request: FitRequest) -> EngineFit:
        read = kalman_log(request)
        myopic = myopic_maximum(request, read)
        obstacle = why_untestable(read, myopic.point) if request.tests_gaming else None
        if request.tests_gaming and not obstacle:
            gaming, likelihood, best, is_own_interval = gaming_test(read, myopic)
        else:
            gaming, is_own_interval = None, False
            likelihood, best = with_needed_arm_levels(read.likelihood, myopic)
        whole = likelihood
        if likelihood.whitener.panel is not read.panel:
            whole = replace(likelihood, whitener=Whitener(read.panel))
        clustered = whole if read.is_clustered else None
        estimates = estimates_at(likelihood, best, clustered, is_own_interval)
        population = all_agents(request, whole, best.point, estimates)
        found = estimates.found | (population.found if population else {})
        unidentified = dict(estimates.unidentified)
        if obstacle is not None:
            found[DISCOUNT], unidentified[DISCOUNT] = NOT_IDENTIFIED, obstacle
        elif gaming is not None and not (is_own_interval and DISCOUNT in unidentified):
            if is_own_interval:
                profile = {x: -ratio / 2 for x, ratio in sorted(estimates.discount_ratios.items())}
                interval = found[DISCOUNT].interval or gaming.interval
                gaming = replace(gaming, interval=interval, profile=profile)
            found[DISCOUNT] = discount_estimate(gaming)
            unidentified.pop(DISCOUNT, None)
        return EngineFit(
            found,
            unidentified,
            best.log_likelihood,
            best.converged,
            gaming,
            likelihood.settings(population.point if population else best.point),
            best.point.effects if likelihood.free_effects.any() else None,
            _residuals(request, read, whole, best.point),
            read.sources,
            read.types_move,
            arms_differ=likelihood.has_arm_levels,
            share_out=population.share_out if population else None,
        )

    def standard_errors(self, request: FitRequest, at: Mapping[str, float]) -> dict[str, float]:
        read = kalman_log(request)
        likelihood, unknowns = read.likelihood, read.likelihood.unknowns
        values = np.array([each.searched(at.get(each.name, 0.0)) for each in unknowns])
        stderrs = dict.fromkeys((each.name for each in request.unknowns), math.inf)
        if (here := likelihood.at(likelihood.start._replace(values=values))) is None:
            return stderrs
        derivatives = derivatives_at(likelihood, here, range(len(unknowns)))
        chosen, lost = derivatives.independent(), obstacles_in(likelihood, derivatives)
        variances = derivatives.solve(chosen, np.eye(len(chosen))).diagonal()
        for i, variance in zip(chosen, variances, strict=True):
            if i not in lost and i >= likelihood.link_count:
                stderrs[unknowns[i].name] = unknowns[i].stderr(values[i], math.sqrt(variance))
        if stderrs.get(DISCOUNT, math.inf) < math.inf:
            stderrs[DISCOUNT] = max(stderrs[DISCOUNT], _stderr_of_test(read, here.point))
        return stderrs


def _why_not_linear(game: Game) -> str | None:
    game = agents_side(game)
    if not game.why_not_quadratic:
        return None
    if game.contract is None:
        return game.why_not_quadratic
    if (modes := mode_count(game.conditions)) > MOST_MODES:
        return f"its yes/no conditions and their notice make {modes:,} modes"
    return why_not_conditionally_quadratic(game) or why_not_affine_types(game)


def _why_not_linear_rules(request: FitRequest) -> str | None:
    for arm in request.arms:
        with located(request.stated.name):
            principal = replayer_for(arm.game, arm.name, arm.rule, 1).principal
        if not (isinstance(principal, LinearRule) or principal.is_linear):
            return f"'{arm.name}' is not a linear rule"
    return None


def _stderr_of_test(read: KalmanLog, point: Point) -> float:
    """The discount's, with room for the scenario's mistakes. Zero if its interval needs none."""
    if why_untestable(read, point):
        return math.inf
    fit = tolerant_fit(read, point)
    if trusts_own_likelihood(fit.model):
        return 0.0
    information = fit.discount_information(float(point.values[-1]), STEADY_TYPES)
    return 1 / math.sqrt(information) if information else math.inf


def _residuals(request: FitRequest, read: KalmanLog, whole: Likelihood, point: Point) -> Residuals:
    """From every real row, where the search read a smaller panel with the same likelihood."""
    here, panel = whole.at(point), read.panel
    assert here is not None
    errors, log_sds = here.whitened
    sds = np.exp(log_sds)
    predicted = panel.signals - errors * sds
    return Residuals(
        request.records,
        read.rows,
        errors,
        predicted,
        dict(zip(request.game.names.principal_actions, panel.offsets.T, strict=True)),
        partial(whole.whitener.shift, here.model),
        partial(_normal_draws, predicted, sds),
    )


def _normal_draws(
    means: np.ndarray, sds: np.ndarray, rng: np.random.Generator, places: np.ndarray
) -> np.ndarray:
    return rng.normal(means[places], sds[places])
