"""The engine for groups, behind the interface that every engine has."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from inducement.fitting.engine import Engine, EngineFit
from inducement.fitting.estimates import NOT_IDENTIFIED, fitted_at
from inducement.fitting.groups.gaming import gaming_test
from inducement.fitting.groups.likelihood import GroupLikelihood, GroupPoint, with_value
from inducement.fitting.groups.panel import group_panel
from inducement.fitting.groups.search import GroupMaximum, maximised, obstacles_at, stderrs_at
from inducement.fitting.request import FitRequest
from inducement.fitting.residuals import Residuals
from inducement.fitting.sources import ContractSources
from inducement.fitting.unknowns import DISCOUNT
from inducement.fitting.verdict import Gaming, discount_estimate
from inducement.model.quadratic.conditional import why_not_conditionally_quadratic
from inducement.replay.groups import count_key
from inducement.replay.records import marked_rows
from inducement.solvers.choice import solver_for
from inducement.solvers.interface import Match
from inducement.spec.errors import InputError, NoSolutionError, located


class GroupEngine(Engine):
    """For quadratic games with peers. Groups are independent, and may be of any sizes."""

    def obstacle(self, request: FitRequest) -> str | None:
        game = request.game
        if game.types.shapes:
            return "with [peers], every type must be normal"
        if unseen := game.roles.private_stocks():
            return (
                f"with [peers], the principal must see every stock, and '{min(unseen)}' is unseen"
            )
        if np.ptp(request.records.starts):
            return "with [peers], all agents must share one clock"
        if why := why_not_conditionally_quadratic(game, whole=False):
            return f"with [peers], the game must be quadratic, but {why}"
        return None

    def fit(self, request: FitRequest) -> EngineFit:
        likelihood, count = _likelihood(request), len(request.unknowns)
        start = _start(likelihood, np.array([each.start for each in request.unknowns]))
        best = maximised(likelihood, start, range(count - request.tests_gaming))
        verdict = gaming_test(likelihood, best) if request.tests_gaming else None
        gaming = verdict if isinstance(verdict, Gaming) else None
        if gaming and gaming.detected:
            best = _fit_within(likelihood, best, gaming)
            gaming = dataclasses.replace(gaming, discount=float(best.point.values[-1]))
        reasons, stderrs = obstacles_at(likelihood, best.slopes), stderrs_at(best.slopes)
        found = {
            x.name: NOT_IDENTIFIED
            if i in reasons
            else fitted_at(x, best.point.values[i], stderrs[i])
            for i, x in enumerate(request.unknowns)
        }
        unidentified = {request.unknowns[i].name: why for i, why in reasons.items()}
        if gaming and not (gaming.detected and DISCOUNT in unidentified):
            found[DISCOUNT] = discount_estimate(gaming)
            unidentified.pop(DISCOUNT, None)
        elif verdict and not isinstance(verdict, Gaming):
            unidentified[DISCOUNT] = verdict
        errors, design = _residuals(request, best.point), likelihood.designs[0]
        effects = (design @ best.point.effects).reshape(len(likelihood.panels[0].rounds), -1)
        left_out = request.records.has_signal.copy()
        left_out[errors.rows] = False
        return EngineFit(
            found,
            unidentified,
            best.point.log_likelihood,
            best.converged,
            gaming,
            likelihood.settings(best.point.values),
            effects[np.isin(likelihood.panels[0].rounds, errors.rounds)] if design.size else None,
            errors,
            ContractSources(left_out=marked_rows(left_out)),
            types_move=True,
        )

    def standard_errors(self, request: FitRequest, at: Mapping[str, float]) -> dict[str, float]:
        likelihood, unknowns = _likelihood(request), request.unknowns
        here = _start(likelihood, np.array([each.searched(at[each.name]) for each in unknowns]))
        slopes = likelihood.slopes(here, range(len(unknowns)))
        reasons, stderrs = obstacles_at(likelihood, slopes), stderrs_at(slopes)
        return {
            each.name: math.inf if i in reasons else each.stderr(here.values[i], stderrs[i])
            for i, each in enumerate(unknowns)
        }


def _likelihood(request: FitRequest) -> GroupLikelihood:
    """With round effects, the first round on record has none."""
    records, signals = request.records, len(request.game.names.signals)
    if (size := count_key(request.stated)) in {each.name for each in request.unknowns}:
        raise InputError(
            f"'{size}' is the size of a group, which the log gives. Do not estimate it."
        )
    rounds = np.unique(records.rounds[records.has_signal])
    panels = [group_panel(arm, rounds, for_plans=request.tests_gaming) for arm in request.arms]
    if not (panels := [each for each in panels if len(each.rows)]):
        raise InputError(f"{records.log.source}: no row has both a signal and a known contract.")
    for panel in panels if request.tests_gaming else ():  # It raises unless the rule is linear.
        label = f"gaming '{panel.arm.name}'"
        solver_for(panel.arm.game, Match(panel.replayer.principal, discount=1.0, label=label))
    cells = np.eye(len(rounds) * signals)
    design = cells[:, signals:] if request.round_effects or request.tests_gaming else cells[:, :0]
    return GroupLikelihood(request.stated, panels, request.unknowns, [design] * len(panels))


def _start(likelihood: GroupLikelihood, values: np.ndarray) -> GroupPoint:
    with located(likelihood.stated.name):
        likelihood.moments(values)  # It raises if the game has no solution.
        if (start := likelihood.at(values)) is None:
            raise NoSolutionError(
                "an agent's own signals have no noise, so the log has no likelihood. Give each "
                "signal a noise_sd above 0."
            )
    return start


def _fit_within(likelihood: GroupLikelihood, myopic: GroupMaximum, gaming: Gaming) -> GroupMaximum:
    """The scenario's own maximum, among the discounts that the test allows."""
    (*others, discount), (low, high) = likelihood.unknowns, gaming.interval
    allowed = discount._replace(lower=low or gaming.discount / 10, upper=high)
    bounded = dataclasses.replace(likelihood, unknowns=[*others, allowed])
    start = _start(bounded, with_value(myopic.point.values, -1, gaming.discount))
    return maximised(bounded, start, range(len(start.values)))


def _residuals(request: FitRequest, point: GroupPoint) -> Residuals:
    rows, errors, sds = [], [], []
    for covariance, gaps in zip(point.covariances, point.gaps, strict=True):
        panel, (own, spread) = covariance.panel, covariance.whitened(gaps)
        rows.append(panel.arm.rows[panel.rows])
        errors.append(panel.by_row(own))
        sds.append(panel.by_row(spread))
    order = np.concatenate(rows).argsort()
    fitted, scores, spreads = (np.concatenate(each)[order] for each in (rows, errors, sds))
    means = request.records.signals[fitted] - scores * spreads
    return Residuals(
        request.records,
        fitted,
        scores,
        means,
        draw=lambda rng, at: rng.normal(means[at], spreads[at]),
    )
