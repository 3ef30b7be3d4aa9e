"""From a request to its likelihood, and a first point that is on the scale of the log."""

import math
from typing import NamedTuple

import numpy as np

from inducement.fitting.general.cohort_model import CohortModel, PlayKind
from inducement.fitting.general.cohorts import Cohort, cohorts_of
from inducement.fitting.general.coordinates import Coordinates
from inducement.fitting.general.likelihood import GridLikelihood, game_at
from inducement.fitting.general.population import prior_windows
from inducement.fitting.request import FitRequest
from inducement.model.action_ranges import bounds_of, resting_action
from inducement.model.game import Game
from inducement.model.names import Variables
from inducement.model.type_process import Listed, Lognormal
from inducement.numerics.arrays import Array
from inducement.replay.arms import Arm
from inducement.replay.records import Records
from inducement.solvers.grid.peaks import chooses_once
from inducement.solvers.grid.setting import has_quadratic_values
from inducement.spec.errors import InducementError, InputError

NODES = 1, 48, 20, 10
"""On each type's axis, by the number of types that vary."""
_FORESIGHT = 60
"""The rounds past a log's end that its agents are taken to plan for, at most."""
_FIRST_CORRELATION, _FIRST_EXCEPTIONS = 1.0, 0.02


class GridLog(NamedTuple):
    """A log, ready to be fitted."""

    likelihood: GridLikelihood
    start: Array
    varied: list[int]
    """The coordinates of the scenario's own fit, without the discount."""
    estimates: Array
    """`[rows, types]`, as published."""


def grid_log(
    request: FitRequest, arms: list[Arm], given: dict[str, float] | None = None
) -> GridLog:
    """It starts from the `given` values of the unknowns, or else from rough moments of the log."""
    game, records = request.game, request.records
    looks_ahead = request.tests_gaming or chooses_once(game)
    last, seen = int(records.rounds.max()), int((~np.isnan(records.signals)).sum())
    if seen <= len(request.unknowns):
        raise InputError(
            f"{seen:,} signals are too few to estimate {len(request.unknowns):,} numbers. Add more "
            "agents, or estimate less with --fix."
        )
    if game.is_endless or last >= game.clock.rounds:
        if request.tests_gaming and not game.is_endless:
            raise InputError(
                f"horizon: the game ends after round {game.clock.rounds:,}, and the log reaches "
                f"round {last + 1:,}. Set `horizon` to the number of rounds that the agents expect "
                "in all."
            )
        game = game.with_horizon(last + 1 + _FORESIGHT * game.is_endless - game.clock.history)
    estimates = np.zeros((len(records.log), len(game.names.types)))
    cohorts = _with_standard_openings(game, cohorts_of(game, arms, looks_ahead, estimates))
    first, logged = (int(f([f(x.rows.t) for x in cohorts])) for f in (np.min, np.max))
    rounds = range(first, min(game.clock.rounds, logged + 1 + _FORESIGHT * looks_ahead))
    own = Coordinates(request, len(arms), logged + 1)

    start, has_opening = (
        own.start.copy(),
        ~np.isnan(np.vstack([x.openings for x in cohorts])).all(0),
    )
    for i, unknown in enumerate(own.unknowns):
        if given and unknown.name in given:
            start[i] = unknown.searched(given[unknown.name])
    start = start if given else _rough_start(own, start)
    nudged = _nudged_game(own, start)
    varies, moves = _what_varies(own, nudged)
    counts = tuple(NODES[varies.sum()] if each else 1 for each in varies)
    openings = np.array(own.groups["openings"], int)[has_opening & varies].tolist()
    exceptions = own.groups["exceptions"][: 2 if game.leaves_any_round else int(chooses_once(game))]
    start[openings], start[exceptions] = _FIRST_CORRELATION, _FIRST_EXCEPTIONS
    effects = own.groups["signal_shifts"][min(varies.sum(), len(game.names.signals)) :]
    varied = [*own.groups["asked"], *openings, *exceptions, *effects * request.round_effects]

    is_normal = not any(isinstance(x, Lognormal) for x in game.types.shapes)
    is_quadratic = is_normal and has_quadratic_values(game) and has_quadratic_values(nudged)
    kind = PlayKind(looks_ahead, is_quadratic, request.tests_gaming)
    first_game, least = game_at(own, start, counts, rounds), min(x.noise_scale for x in cohorts)
    _require_noise(first_game)
    models = [
        CohortModel(
            x, prior_windows(first_game, x, own.shape(start, x.arm), counts), rounds, kind, least
        )
        for x in cohorts
    ]
    return GridLog(GridLikelihood(own, models, moves), start, varied, estimates)


def _require_noise(game: Game) -> None:
    for name, variance in zip(game.names.signals, game.noise_covariance.diagonal(), strict=True):
        if not variance > 0:
            raise InputError(
                f"signals.{name}.noise_sd: a fit on a grid needs some noise in every signal. Give "
                "it a small value, or let it be estimated."
            )


def _with_standard_openings(game: Game, cohorts: list[Cohort]) -> list[Cohort]:
    """Each as a standard score among the agents who have one, or NaN if all have the same."""
    is_log = np.array([isinstance(x, Lognormal) for x in game.types.shapes] or False)
    with np.errstate(invalid="ignore", divide="ignore"):
        levels = [np.where(is_log, np.log(x.openings), x.openings) for x in cohorts]
    gaps = [x - y.rows.t[:, :1] * game.trend for x, y in zip(levels, cohorts, strict=True)]
    every = np.ma.masked_invalid(np.vstack(gaps))
    mean, sd = every.mean(axis=0).filled(np.nan), every.std(axis=0).filled(np.nan)
    sd = np.where(sd > 1e-9 * abs(mean), sd, np.nan)
    scores = [np.where(np.isfinite(x), (x - mean) / sd, np.nan) for x in gaps]
    return [cohort._replace(openings=x) for cohort, x in zip(cohorts, scores, strict=True)]


def _nudged_game(own: Coordinates, start: Array) -> Game:
    """With every unknown moved a little, which shows what is so only at the start."""
    point = start.copy()
    for i in own.groups["asked"]:
        for sign in (1, -1):
            moved = point.copy()
            moved[i] += sign * 1e-3 * (abs(start[i]) or 1)
            try:
                own.game(moved)
            except InducementError:
                continue
            point = moved
            break
    return own.game(point)


def _what_varies(own: Coordinates, nudged: Game) -> tuple[Array, Array]:
    """For each type, whether it needs nodes, and whether it may move among them."""
    types = nudged.types
    drifts = types.drift_covariance.diagonal() > 0
    is_listed = np.array([isinstance(x, Listed) for x in types.shapes] or False)
    varies = (drifts | (types.population.covariance.diagonal() > 0)) & np.logical_not(is_listed)
    return varies, varies & (drifts | (types.persistence != 1))


def _variances(records: Records) -> tuple[Array, Array]:
    """For each signal, less its round's mean: a guess at the noise's variance, and the whole."""
    log, rounds = records.log, np.unique(records.rounds, return_inverse=True)[1]
    noise, whole = np.ones((2, records.signals.shape[1]))
    for i, signal in enumerate(records.signals.T):
        if (seen := ~np.isnan(signal)).sum() < 2:
            continue
        agents, scales, t, values = (
            log.agents[seen],
            log.noise_scales[seen],
            rounds[seen],
            signal[seen],
        )
        counts = np.bincount(t)[t]
        values = values - np.where(counts > 5, np.bincount(t, values)[t] / counts, values.mean())
        changes = (  # Agents who shift results between rounds alternate, which two rounds undo.
            ((values[lag:] - values[:-lag]) / np.hypot(scales[lag:], scales[:-lag]))[
                agents[lag:] == agents[:-lag]
            ]
            for lag in (1, 2)
        )
        whole[i] = values.var() or 1.0
        noise[i] = 0.7 * min((np.mean(x**2) for x in changes if x.any()), default=whole[i] / 3)
    return noise, whole


def _rough_start(own: Coordinates, start: Array) -> Array:
    """Noise from the changes within agents, and the types' means and sds from their averages.

    The agents are taken to act halfway between rest and the middle of any bounds.
    """
    records, names = own.request.records, own.request.game.names
    places = {own.unknowns[i].name: i for i in own.groups["asked"]}
    signals, log, start = np.ma.masked_invalid(records.signals), records.log, start.copy()
    noise, whole = _variances(records)
    for name, variance in zip(names.signals, noise, strict=True):
        if (i := places.get(f"signals.{name}.noise_sd")) is not None:
            start[i] = variance

    def typical(point: Array, shift: Array = 0.0) -> Array:
        game = own.game(point)
        rest = resting_action(game)
        ends = [
            [r if x is None else x for x in b.ends]
            for r, b in zip(rest, bounds_of(game), strict=True)
        ]
        agent_type = game.mean_type(records.rounds.mean()) + shift
        conditions = None if log.conditions is None else np.nanmean(log.conditions, axis=0)
        action = (rest + np.mean(ends, axis=1)) / 2
        return game.signal(Variables(agent_type, None, action, None, conditions, game.first_stocks))

    sds, target = np.sqrt(np.maximum(whole, noise)), signals.mean(axis=0).filled(np.nan)
    means = {
        j: places[key] for j, x in enumerate(names.types) if (key := f"types.{x}.mean") in places
    }
    for _ in range(8 * bool(means)):
        units = 1e-4 * (abs(start[list(means.values())]) + 1e-3)
        moves = units[:, None] * np.eye(len(names.types))[list(means)]
        slopes = np.nan_to_num([(typical(start, x) - typical(start)) / sds for x in moves]).T
        gaps = np.nan_to_num((target - typical(start)) / sds)
        for i, change in zip(means.values(), units * np.linalg.lstsq(slopes, gaps)[0], strict=True):
            start[i] = max(start[i] + change, (start[i] + 4 * own.lower[i]) / 5)
    for j, name in enumerate(names.types):
        unit = 1e-4 * (abs(own.game(start).prior.mean[j]) + 1e-3)
        slopes = abs(typical(start, unit * np.eye(len(names.types))[j]) - typical(start)) / unit
        best = np.nan_to_num(slopes / sds).argmax()
        if not 0 < slopes[best] < math.inf:
            continue
        if (i := places.get(f"types.{name}.sd")) is not None:
            start[i] = max(whole[best] - noise[best], noise[best] / 4) / slopes[best] ** 2
        if (i := places.get(f"types.{name}.drift_sd")) is not None:
            is_log = isinstance((own.request.game.types.shapes or [None] * (j + 1))[j], Lognormal)
            slope = slopes[best] * (own.game(start).prior.mean[j] if is_log else 1.0)
            start[i] = min(start[i], noise[best] / slope**2)
    return start
