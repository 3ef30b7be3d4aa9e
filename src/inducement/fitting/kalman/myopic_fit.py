"""The first half of a fit: from a log to the best fit with myopic agents."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inducement.files.scenario import Scenario
from inducement.fitting.kalman.behaviour import Conduct
from inducement.fitting.kalman.contracts import offered_in
from inducement.fitting.kalman.contrasts import has_contrasts
from inducement.fitting.kalman.effects import free_effects
from inducement.fitting.kalman.likelihood import NO_NOISE, Likelihood
from inducement.fitting.kalman.openings import CLEAR_IMBALANCE
from inducement.fitting.kalman.panel import Panel, pooled, reduced
from inducement.fitting.kalman.search import Maximum, maximise
from inducement.fitting.kalman.tested_rows import tested_panel
from inducement.fitting.kalman.usable_rows import dependence_in, usable_panel
from inducement.fitting.kalman.whitening import Whitener
from inducement.fitting.request import FitRequest
from inducement.fitting.sources import ContractSources
from inducement.fitting.unknowns import DISCOUNT, Unknown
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
    frees_effort: bool
    """Whether some unknown changes how costly an action is."""
    is_clustered: bool
    """Whether standard errors are also clustered by agent."""
    likelihood: Likelihood


def kalman_log(request: FitRequest) -> KalmanLog:
    """Find each row's contract, and make the smallest panel that has the log's likelihood."""
    stated, game, records, unknowns = (
        request.stated,
        request.game,
        request.records,
        request.unknowns,
    )
    with located(stated.name):
        nudged = [moved for _, moved in nudged_by(stated, unknowns)]
        offered = offered_in(request)
    depends = dependence_in([game, *(each.game for each in nudged)], records, offered)
    panel, rows, sources = usable_panel(game, records, offered, depends)
    plans, tested = offered.plans, None
    if request.tests_gaming:
        assert offered.departs is not None
        tested = tested_panel(panel, offered.departs[rows])
    del offered
    with located(stated.name):
        conduct = Conduct(game, plans, panel)
    types_move = _types_move([stated, *nudged], unknowns)

    has_effects = request.round_effects or request.tests_gaming
    is_timeless = not (types_move or has_effects or game.names.conditions or game.names.stocks)
    is_alike = len(panel.contexts.arms) == 1 and panel.noise_scales is None
    is_alike &= not panel.openings.columns
    small = pooled(panel) if is_timeless and is_alike and panel.seen.all() else reduced(panel)
    needed = 16.0 * small.signals.size * (len(unknowns) + 8)
    require_memory(needed, "this fit", "Estimate fewer numbers, or fit a sample of the agents.")
    free = np.zeros((len(panel.periods[0]), panel.signal_count), bool)
    if has_effects:
        anchored = _types_with_free_means(stated, nudged, unknowns)
        free = free_effects(small, conduct.myopic[0, : panel.signal_count], anchored)
    sizes = np.fmax.reduce(abs(panel.signals), initial=0.0)
    links = panel.openings.unknowns(conduct.types, by_arm=not panel.openings.is_balanced)
    unknowns = [*links, *_started(unknowns, panel)]
    likelihood = Likelihood(stated, unknowns, Whitener(small), free, sizes, plans)
    is_normal = not (any(game.types.shapes) or game.prices_leaving)
    is_clustered = has_contrasts(conduct) or panel.noise_scales is not None or not is_normal
    return KalmanLog(
        panel, rows, tested, sources, types_move, depends.frees_effort, is_clustered, likelihood
    )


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
    count = len(likelihood.unknowns) + int(likelihood.free_effects.sum())
    if panel.observations <= count:
        what = "numbers, with the round effects" if likelihood.free_effects.any() else "numbers"
        raise InputError(
            f"{panel.observations:,} signals are too few to estimate {count:,} {what}. Add more "
            "agents, or estimate less with --fix."
        )
    best = maximise(likelihood, likelihood.start, _discount_places(likelihood))
    if best is None:
        raise NoSolutionError(NO_NOISE)
    return best


def _discount_places(likelihood: Likelihood) -> list[int]:
    return [i for i, each in enumerate(likelihood.unknowns) if each.name == DISCOUNT]


def with_needed_arm_levels(
    likelihood: Likelihood, best: Maximum, *, holds_discount: bool = True
) -> tuple[Likelihood, Maximum]:
    """The same fit; or, if the log clearly prefers it, one with a mean type for each arm."""
    from scipy.special import chdtrc

    openings, count = likelihood.whitener.panel.openings, likelihood.link_count
    if likelihood.has_arm_levels or not openings.arms:
        return likelihood, best
    links = openings.unknowns(len(likelihood.scenario.game.names.types), by_arm=True)
    wider = replace(likelihood, unknowns=[*links, *likelihood.unknowns[count:]])
    values = np.insert(best.point.values, count, np.zeros(len(links) - count))
    held = _discount_places(wider) if holds_discount else []
    if other := maximise(wider, best.point._replace(values=values), held):
        ratio = 2 * (other.log_likelihood - best.log_likelihood)
        if ratio > 0 and chdtrc(len(links) - count, ratio) < CLEAR_IMBALANCE:
            return wider, other
    return likelihood, best
