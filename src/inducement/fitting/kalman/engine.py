"""The exact engine, behind the interface that every engine has."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from inducement.fitting.engine import Engine, EngineFit
from inducement.fitting.estimates import NOT_IDENTIFIED
from inducement.fitting.kalman.gaming import gaming_test, why_untestable
from inducement.fitting.kalman.intervals import estimates_at
from inducement.fitting.kalman.likelihood import Point
from inducement.fitting.kalman.myopic_fit import KalmanLog, kalman_log, myopic_maximum, nudged_by
from inducement.fitting.kalman.scoring import derivatives_at
from inducement.fitting.kalman.whitening import Whitener
from inducement.fitting.request import FitRequest
from inducement.fitting.residuals import Residuals
from inducement.fitting.unknowns import DISCOUNT
from inducement.fitting.verdict import discount_estimate


class KalmanEngine(Engine):
    """For games that are quadratic at every value of the unknowns."""

    def obstacle(self, request: FitRequest) -> str | None:
        if len(request.arms) > 1:
            return "the log has several rules"
        if request.tests_gaming and request.game.leaves_any_round:
            return "the agents may plan with the option of leaving"
        if why := request.game.with_choice_at_start().why_not_quadratic:
            return why
        # An exponent of 2, or a kink's weight of 0, leaves the game quadratic only there.
        for name, moved in nudged_by(request.stated, request.unknowns):
            if why := moved.game.with_choice_at_start().why_not_quadratic:
                return f"at other values of '{name}', {why}"
        return None

    def fit(self, request: FitRequest) -> EngineFit:
        read = kalman_log(request)
        likelihood, tested, best = read.likelihood, read.tested, myopic_maximum(request, read)
        gaming, obstacle = None, None
        if tested is not None and not (obstacle := why_untestable(likelihood, best, tested)):
            gaming, best = gaming_test(likelihood, best, tested)
        found, unidentified = estimates_at(likelihood, best)
        if gaming is not None:
            found[DISCOUNT] = discount_estimate(gaming)
            unidentified.pop(DISCOUNT, None)
        elif obstacle is not None:
            found[DISCOUNT], unidentified[DISCOUNT] = NOT_IDENTIFIED, obstacle
        return EngineFit(
            found,
            unidentified,
            best.log_likelihood,
            best.converged,
            gaming,
            likelihood.settings(best.point),
            best.point.effects if likelihood.free_effects.any() else None,
            _residuals(request, read, best.point),
            read.sources,
            read.types_move,
        )

    def standard_errors(self, request: FitRequest, at: Mapping[str, float]) -> dict[str, float]:
        likelihood, unknowns = kalman_log(request).likelihood, request.unknowns
        values = np.array([each.searched(at[each.name]) for each in unknowns])
        stderrs = dict.fromkeys((each.name for each in unknowns), math.inf)
        if (here := likelihood.at(likelihood.start._replace(values=values))) is None:
            return stderrs
        derivatives = derivatives_at(likelihood, here, range(len(unknowns)))
        chosen = derivatives.independent()
        others = set(np.flatnonzero(derivatives.alone).tolist()) - set(chosen)
        confounded = {i for other in others for i in derivatives.confounded_with(other)}
        variances = derivatives.solve(chosen, np.eye(len(chosen))).diagonal()
        for i, variance in zip(chosen, variances, strict=True):
            if i not in confounded:
                stderrs[unknowns[i].name] = unknowns[i].stderr(values[i], math.sqrt(variance))
        return stderrs


def _residuals(request: FitRequest, read: KalmanLog, point: Point) -> Residuals:
    """From every real row, where the search read a smaller panel with the same likelihood."""
    likelihood, panel = read.likelihood, read.panel
    if likelihood.whitener.panel is not panel:
        likelihood = replace(likelihood, whitener=Whitener(panel))
    here = likelihood.at(point)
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
        partial(likelihood.whitener.shift, here.model),
        partial(_normal_draws, predicted, sds),
    )


def _normal_draws(
    means: np.ndarray, sds: np.ndarray, rng: np.random.Generator, places: np.ndarray
) -> np.ndarray:
    return rng.normal(means[places], sds[places])
