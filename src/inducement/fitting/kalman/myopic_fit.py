"""The first half of a fit: from a log to the best fit with myopic agents."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from inducement.files.scenario import Scenario
from inducement.fitting.kalman.behaviour import myopic_signals
from inducement.fitting.kalman.contracts import (
    replayed_contracts,
    stated_contracts,
    usable_panel,
)
from inducement.fitting.kalman.effects import free_effects
from inducement.fitting.kalman.likelihood import NO_NOISE, Likelihood
from inducement.fitting.kalman.panel import Panel, pooled, reduced
from inducement.fitting.kalman.search import Maximum, maximise
from inducement.fitting.kalman.tested_rows import tested_panel
from inducement.fitting.kalman.whitening import Whitener
from inducement.fitting.request import FitRequest
from inducement.fitting.sources import ContractSources
from inducement.fitting.unknowns import DISCOUNT, Unknown
from inducement.model.quadratic.linear import LinearRule
from inducement.numerics.machine import require_memory
from inducement.spec.errors import InducementError, InputError, NoSolutionError, located


class KalmanLog(NamedTuple):
    """A log as the filter reads it, with its likelihood."""

    panel: Panel
    rows: np.ndarray
    """Where the panel's rows are in the log."""
    tested: Panel | None
    """What the test for gaming reads, if it was asked for."""
    sources: ContractSources
    types_move: bool
    likelihood: Likelihood


def kalman_log(request: FitRequest) -> KalmanLog:
    """Find each row's contract, and make the smallest panel that has the log's likelihood."""
    stated, records, unknowns, arms, round_effects = request
    game, tests_gaming = request.game.quadratic, request.tests_gaming
    with located(stated.name):
        nudged = [moved for _, moved in nudged_by(stated, unknowns)]
        if arms:
            ((name, rule),) = request.rules.items()
            offered = replayed_contracts(request.game, records, name, rule, tests_gaming)
        else:
            offered = stated_contracts(game, records)
        first_signals = myopic_signals(game, offered.slopes[0])
    matters = _offsets_that_matter([stated, *nudged], offered.slopes)
    panel, rows, lost = usable_panel(records, offered, matters)
    sources, principal = offered.sources._replace(left_out=lost), offered.principal
    tested = None if offered.departs is None else tested_panel(panel, offered.departs[rows])
    del offered
    types_move = _types_move([stated, *nudged], unknowns)

    timeless = not (types_move or round_effects or tests_gaming) and len(panel.slopes) == 1
    small = pooled(panel) if timeless and panel.seen.all() else reduced(panel)
    needed = 16.0 * small.signals.size * (len(unknowns) + 8)
    require_memory(needed, "this fit", "Estimate fewer numbers, or fit a sample of the agents.")
    free = np.zeros((len(panel.periods[0]), panel.signal_count), bool)
    if round_effects or tests_gaming:
        anchored = _types_with_free_means(stated, nudged, unknowns)
        free = free_effects(small, first_signals[:, game.positions.types], anchored)
    facing = principal if tests_gaming and isinstance(principal, LinearRule) else None
    sizes = np.fmax.reduce(abs(panel.signals), initial=0.0)
    likelihood = Likelihood(stated, _started(unknowns, panel), Whitener(small), free, sizes, facing)
    return KalmanLog(panel, rows, tested, sources, types_move, likelihood)


def nudged_by(scenario: Scenario, unknowns: Sequence[Unknown]) -> Iterator[tuple[str, Scenario]]:
    """The scenario with each estimated parameter moved a little, where that is allowed."""
    for each in unknowns:
        if each.is_setting or each.name == DISCOUNT:
            continue
        for sign in (1, -1):
            try:
                moved = scenario.set({each.name: each.start + sign * 1e-3 * (each.start or 1)})
            except InducementError:
                continue
            yield each.name, moved


def _types_move(scenarios: Sequence[Scenario], unknowns: Sequence[Unknown]) -> bool:
    """Whether a type could change from round to round, at any value of the unknowns."""
    moving = (".trend", ".drift_sd", ".persistence")
    return any(each.name.endswith(moving) for each in unknowns) or any(
        (each.trend, each.drift_sd, each.persistence) != (0, 0, 1)
        for candidate in scenarios
        for each in candidate.checked.spec.types.values()
    )


def _offsets_that_matter(scenarios: Sequence[Scenario], slopes: np.ndarray) -> np.ndarray:
    """For each of the principal's actions, whether the agents' signals respond to its offset."""
    matters, at = np.zeros(slopes.shape[1], bool), scenarios[0].game.positions.principal_actions
    for each in scenarios:
        for slope in (slopes[0], slopes.mean(axis=0)):
            with suppress(InducementError):
                matters |= myopic_signals(each.game.quadratic, slope)[:, at].any(axis=0)
    return matters


def _types_with_free_means(
    scenario: Scenario, nudged: Sequence[Scenario], unknowns: Sequence[Unknown]
) -> list[int]:
    names, types = {each.name for each in unknowns}, scenario.checked.spec.types
    moved = [each.checked.spec.types for each in nudged]
    return [
        i
        for i, name in enumerate(scenario.game.names.types)
        if f"types.{name}.mean" in names or any(x[name].mean != types[name].mean for x in moved)
    ]


def _started(unknowns: Sequence[Unknown], panel: Panel) -> list[Unknown]:
    """A noise of zero would make the log impossible, so its search starts from the log's spread."""
    return [
        each._replace(start=float(np.nanvar(panel.signals)) or 1.0)
        if each.name.endswith(".noise_sd") and each.start == 0
        else each
        for each in unknowns
    ]


def myopic_maximum(request: FitRequest, read: KalmanLog) -> Maximum:
    """The best fit with agents who play each round for itself: any discount stays at zero."""
    with located(request.records.log.source):
        return _myopic_maximum(read.likelihood, read.panel)


def _myopic_maximum(likelihood: Likelihood, panel: Panel) -> Maximum:
    held = [i for i, each in enumerate(likelihood.unknowns) if each.name == DISCOUNT]
    count = len(likelihood.unknowns) + int(likelihood.free_effects.sum())
    if panel.observations <= count:
        what = "numbers, with the round effects" if likelihood.free_effects.any() else "numbers"
        raise InputError(
            f"{panel.observations:,} signals are too few to estimate {count:,} {what}. Add more "
            "agents, or estimate less with --fix."
        )
    best = maximise(likelihood, likelihood.start, held)
    if best is None:
        raise NoSolutionError(NO_NOISE)
    return best
