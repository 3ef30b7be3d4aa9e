"""The first half of a fit: from a log to the best fit with myopic agents."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from inducement.cases.case import Source, case_of
from inducement.files.scenario import Scenario
from inducement.fitting.behaviour import myopic_signals
from inducement.fitting.contracts import (
    ContractSources,
    replayed_contracts,
    stated_contracts,
    usable_panel,
)
from inducement.fitting.effects import free_effects
from inducement.fitting.likelihood import NO_NOISE, Likelihood
from inducement.fitting.panel import Panel, pooled, reduced
from inducement.fitting.search import Maximum, maximise
from inducement.fitting.tested_rows import tested_panel
from inducement.fitting.unknowns import DISCOUNT, Unknown, unknowns_of
from inducement.fitting.whitening import Whitener
from inducement.model.protocol import Rule
from inducement.model.quadratic.linear import LinearRule
from inducement.numerics.machine import require_memory
from inducement.replay.records import LogSource, Records, read_records, replayable
from inducement.replay.replayer import case_with_one_rule
from inducement.spec.errors import InducementError, InputError, NoSolutionError, located


class MyopicFit(NamedTuple):
    """A log, and the scenario's best fit to it with agents who play each round for itself."""

    stated: Scenario
    rule: str | None
    records: Records
    panel: Panel
    rows: np.ndarray
    """Where the panel's rows are in the log."""
    tested: Panel | None
    """What the test for gaming reads, if it was asked for."""
    sources: ContractSources
    types_move: bool
    likelihood: Likelihood
    best: Maximum


def myopic_fit(
    scenario: Source,
    log: LogSource,
    estimate: Sequence[str],
    fix: Sequence[str],
    rule: str | Rule | None,
    round_effects: bool,
    **log_options: Any,
) -> MyopicFit:
    """It takes the arguments of `fit`. A discount among the unknowns stays at zero."""
    case = case_of(scenario)
    if case.scenario is None:
        raise InputError("a fit needs a scenario, whose numbers have names. Use `from_formulas`.")
    stated = case.scenario
    with located(case.name):
        game = replayable(case.game, "`fit`")
        unknowns = unknowns_of(stated, estimate, fix)
        nudged = _nudged(stated, unknowns)
    tests_gaming = any(each.name == DISCOUNT for each in unknowns)
    if tests_gaming and case.game.leaves_any_round:
        raise InputError(
            "the test for gaming cannot allow for agents who plan with the option of leaving. If "
            'few do, set agent.quits = "at-start"; otherwise do not estimate the discount.'
        )
    name, chosen = None, None
    if rule is not None or tests_gaming:
        ((name, chosen),) = case_with_one_rule(stated, rule).rules.items()
    records = read_records(game, log, with_cost=bool(chosen and chosen.needs_cost), **log_options)
    with located(case.name):
        if name is None or chosen is None:
            offered = stated_contracts(game, records)
        else:
            offered = replayed_contracts(case.game, records, name, chosen, tests_gaming)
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
    with located(records.log.source):
        best = _myopic_maximum(likelihood, panel)
    return MyopicFit(
        stated, name, records, panel, rows, tested, sources, types_move, likelihood, best
    )


def _nudged(scenario: Scenario, unknowns: Sequence[Unknown]) -> list[Scenario]:
    """The scenario with each estimated parameter moved a little, where that is allowed."""
    nudged = []
    for each in unknowns:
        if each.is_setting or each.name == DISCOUNT:
            continue
        for sign in (1, -1):
            try:
                moved = scenario.set({each.name: each.start + sign * 1e-3 * (each.start or 1)})
            except InducementError:
                continue
            # An exponent of 2, or a kink's weight of 0, leaves the game quadratic only there.
            replayable(moved.game, f"at every value of '{each.name}', `fit`")
            nudged.append(moved)
    return nudged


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
