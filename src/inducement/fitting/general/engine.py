"""The grid engine: from a rough start on coarse grids, through the test, to the maximum."""

import math
from collections.abc import Mapping

import numpy as np

from inducement.fitting.engine import Engine, EngineFit
from inducement.fitting.estimates import NOT_IDENTIFIED, Fitted, Obstacle, Unidentified, fitted_at
from inducement.fitting.general.curvature import covariance_of
from inducement.fitting.general.gaming import (
    GridVerdict,
    discount_stderr,
    grid_verdict,
    why_no_discount,
    with_allowances,
)
from inducement.fitting.general.likelihood import GridLikelihood
from inducement.fitting.general.one_step import residuals_at
from inducement.fitting.general.reading import NODES, GridLog, grid_log
from inducement.fitting.general.refining import accurate_peak
from inducement.fitting.general.search import ScoreInformation, Summit, climb
from inducement.fitting.general.starts import (
    ROUGH,
    find_types_afresh,
    first_point,
    with_free_discount,
)
from inducement.fitting.request import FitRequest
from inducement.fitting.sources import ContractSources
from inducement.fitting.unknowns import DISCOUNT
from inducement.fitting.verdict import FEWEST_AGENTS, FEWEST_ROUNDS, Gaming
from inducement.model.type_process import Listed
from inducement.numerics.arrays import Array
from inducement.solvers.grid.size import memory_of, why_too_large
from inducement.spec.errors import InputError, located

_FIRST_ROWS, _TESTED_ROWS, _FEWEST_SAMPLED = 6_000, 60_000, 300
"""The first searches and the test read a sample of the agents with about this many rows."""
_AGENTS_PER_EFFECT = 2


class GridEngine(Engine):
    """For any game whose state fits a grid."""

    def obstacle(self, request: FitRequest) -> str | None:
        game = request.game
        if not request.arms:
            return "it needs the rule that set the contracts, which --rule names"
        listed = sum(isinstance(x, Listed) for x in game.types.shapes)
        if len(game.names.types) - listed >= len(NODES):
            return f"it integrates over at most {len(NODES) - 1} types that are not listed"
        for arm in request.arms:
            memory = len(game.names.types)
            if request.tests_gaming:
                memory = memory_of(game, arm.replayer().principal).numbers
            if why := why_too_large(game, memory):
                return why
        return None

    def fit(self, request: FitRequest) -> EngineFit:
        with located(request.stated.name):
            return _fit(request, grid_log(request, request.arms))

    def standard_errors(self, request: FitRequest, at: Mapping[str, float]) -> dict[str, float]:
        likelihood, point, varied, _ = grid_log(request, request.arms, dict(at))
        own, stderrs = likelihood.coordinates, {x.name: math.inf for x in request.unknowns}
        likelihood.fineness = 0.5
        if (here := likelihood.settle(point, with_scores=request.tests_gaming)) is None:
            return stderrs
        discount = [own.discount] * request.tests_gaming
        allowed = with_allowances(likelihood, point, varied)[0] if discount else []
        every = list(dict.fromkeys([*varied, *allowed, *discount]))
        scores = likelihood.scores(here, every)

        def information(chosen: list[int]) -> ScoreInformation:
            return ScoreInformation.of(scores[..., [every.index(i) for i in chosen]], False)

        plain = information(varied + discount * bool(point[own.discount]))
        reasons, variances = (
            _unidentified(likelihood, plain, varied + discount),
            covariance_of(plain).diagonal(),
        )
        for i in own.groups["asked"]:
            if (unknown := own.unknowns[i]).name not in reasons:
                stderrs[unknown.name] = unknown.stderr(point[i], math.sqrt(variances[i]))
        if discount:
            stderrs[DISCOUNT] = discount_stderr(information(allowed + discount))
        return stderrs


def _fit(request: FitRequest, read: GridLog) -> EngineFit:
    likelihood, own = read.likelihood, read.likelihood.coordinates
    if request.round_effects and likelihood.agents < _AGENTS_PER_EFFECT * len(read.varied):
        raise InputError(
            f"with round effects this fit has {len(read.varied):,} numbers, which takes at least "
            f"{_AGENTS_PER_EFFECT * len(read.varied):,} agents. Leave the effects out."
        )
    per_agent = len(request.records.log) / likelihood.agents
    likelihood.use(max(_FIRST_ROWS / per_agent, _FEWEST_SAMPLED, 10 * len(read.varied)))
    start, verdict, tested = first_point(likelihood, read.start), None, (0, 0, 0.0)
    obstacle = _why_untestable(request) if request.tests_gaming else None
    if request.tests_gaming and not obstacle:
        gaming = with_free_discount(likelihood, start, read.varied)
        obstacle = why_no_discount(likelihood, gaming)
        if gaming and not obstacle:
            verdict, near, tested = _tested(likelihood, gaming, _TESTED_ROWS / per_agent)
    if verdict is None:
        near = climb(likelihood, start, read.varied, ROUGH)
    likelihood.use(math.inf)
    find_types_afresh(likelihood, near.point)
    likelihood.fineness = 1.0
    peak, stderrs, errors = accurate = accurate_peak(likelihood, near)

    point, reasons = peak.here.point, _unidentified(likelihood, peak.information, peak.varied)
    variances = stderrs**2 + errors**2 + _from_openings(likelihood, point)[peak.varied]
    widened = dict(zip(peak.varied, np.sqrt(variances).tolist(), strict=True))
    found = {
        own.unknowns[i].name: NOT_IDENTIFIED
        if own.unknowns[i].name in reasons
        else fitted_at(own.bounded(i), point[i], widened[i])
        for i in peak.varied
        if i in own.places("asked", DISCOUNT)
    }
    maximum = {name: x for name, x in own.settings(point).items() if name in found}
    gaming_found = None
    if request.tests_gaming:
        maximum[DISCOUNT] = float(point[own.discount])
        if obstacle:
            found[DISCOUNT], reasons[DISCOUNT] = NOT_IDENTIFIED, obstacle
    if verdict is not None:
        highest = verdict.highest
        fitted = found.setdefault(DISCOUNT, Fitted(0.0, highest / 1.96, (0.0, highest), "at bound"))
        interval = fitted.interval or (0.0, 1.0)
        gaming_found = Gaming(
            verdict.detected,
            maximum[DISCOUNT],
            interval,
            *verdict[1:4],
            *tested[:2],
            False,
            tested[2],
            verdict.profile,
        )
    logged = np.unique(request.records.rounds[request.records.has_signal])
    return EngineFit(
        found,
        reasons,
        peak.here.total,
        peak.converged,
        gaming_found,
        maximum,
        own.adjustments(point).signal_shifts[logged] if request.round_effects else None,
        residuals_at(likelihood, point, read.estimates),
        ContractSources(),
        bool(likelihood.moves.any() or likelihood.game(point).trend.any()),
        grid_error=accurate.error_share,
    )


def _why_untestable(request: FitRequest) -> Unidentified | None:
    records = request.records
    if len(np.unique(records.log.agents[records.has_signal])) < FEWEST_AGENTS:
        return Unidentified(Obstacle.FEW_AGENTS)
    if len(np.unique(records.rounds[records.has_signal])) < FEWEST_ROUNDS:
        return Unidentified(Obstacle.FEW_ROUNDS)
    return None


def _tested(
    likelihood: GridLikelihood, gaming: Summit, most_agents: float
) -> tuple[GridVerdict, Summit, tuple[int, int, float]]:
    """The verdict, the fit that goes with it, and the agents, rows and myopic log-likelihood."""
    likelihood.use(max(most_agents, likelihood.agents))
    find_types_afresh(likelihood, gaming.point)
    gaming = climb(likelihood, gaming.point, gaming.varied, ROUGH)
    verdict, fit, myopic = grid_verdict(likelihood, gaming)
    rows = sum(int((model.cohort.places >= 0).sum()) for model in likelihood.models)
    return verdict, fit, (likelihood.agents, rows, myopic.here.total)


def _from_openings(likelihood: GridLikelihood, point: Array) -> Array:
    """The variance that a type's mean and variance take from which opening estimates were drawn.

    The likelihood takes those as given. With correlation ρ, it is `ρ²σ²/n` and `2ρ⁴σ⁴/n`.
    """
    own, variances = likelihood.coordinates, np.zeros(len(point))
    game, names = own.game(point), [each.name for each in own.unknowns]
    explained = own.shape(point, 0).correlations ** 2 * game.prior.covariance.diagonal()
    for name, part in zip(game.names.types, explained, strict=True):
        for setting, variance in (("mean", part), ("sd", 2 * part**2)):
            if (key := f"types.{name}.{setting}") in names:
                variances[names.index(key)] = variance / likelihood.agents
    return variances


def _unidentified(
    likelihood: GridLikelihood, information: ScoreInformation, varied: list[int]
) -> dict[str, Unidentified]:
    """The reason for each of the user's unknowns that has no effect, or that others can imitate."""
    own, reasons = likelihood.coordinates, dict[str, Unidentified]()
    named = own.places("asked", DISCOUNT)
    for i in sorted(set(range(len(information.alone))) - set(information.independent())):
        group = [
            varied[j]
            for j in (i, *(information.confounded_with(i) if information.alone[i] else ()))
        ]
        names = [own.unknowns[j].name for j in group if j in named]
        with_effects = bool(set(group) & set(own.groups["signal_shifts"]))
        for name in names:
            others = tuple(x for x in names if x != name)
            is_imitated = bool(others) or with_effects
            obstacle = Obstacle.CONFOUNDED if is_imitated else Obstacle.NO_EFFECT
            reasons.setdefault(name, Unidentified(obstacle, others, with_effects))
    return reasons
