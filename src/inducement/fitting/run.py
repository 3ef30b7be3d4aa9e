"""The fit's entry point."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from inducement.announcing.records import LogSource, Records, read_records, replayable
from inducement.announcing.replay import chosen_rule
from inducement.cases.case import Source, case_of
from inducement.files.scenario import Scenario
from inducement.fitting.behaviour import myopic_signals
from inducement.fitting.contracts import replayed_contracts, stated_contracts, usable_panel
from inducement.fitting.effects import free_effects
from inducement.fitting.estimates import estimates_at, unidentified
from inducement.fitting.gaming import discount_estimate, gaming_test, why_untestable
from inducement.fitting.likelihood import NO_NOISE, Likelihood
from inducement.fitting.misfit import Residuals, misfits
from inducement.fitting.panel import Panel, pooled, reduced
from inducement.fitting.result import Fit
from inducement.fitting.search import Maximum, maximise
from inducement.fitting.tested_rows import tested_panel
from inducement.fitting.unknowns import DISCOUNT, Unknown, unknowns_of
from inducement.fitting.whitening import Whitener
from inducement.model.protocol import Rule
from inducement.model.quadratic.linear import LinearRule
from inducement.numerics.machine import one_blas_thread, require_memory
from inducement.spec.errors import InducementError, InputError, NoSolutionError, located


@one_blas_thread()
def fit(
    scenario: Source,
    log: LogSource,
    *,
    estimate: str | Sequence[str] = (),
    fix: str | Sequence[str] = (),
    rule: str | Rule | None = None,
    round_effects: bool = False,
    **log_options: Any,
) -> Fit:
    """Estimate each type's mean and sd, and each signal's noise, by maximum likelihood.

    Args:
        scenario: A scenario, a file, or the name of a built-in example.
        log: A file or DataFrame with a row for each agent and round.
        estimate: More to estimate: parameters, and dotted paths such as `types.theta.drift_sd`.
            `discount` tests whether the agents game the rule.
        fix: Means, sds or noise to keep as the scenario has them.
        rule: The rule that set the contracts, or its name. It keeps the scenario's numbers.
        round_effects: Let each round shift all agents' signals. The test for gaming always does.
        log_options: `clock`, `first_round`, and the options of `read_log`.
    """
    stated, name, records, panel, rows, tested, notes, likelihood, best = myopic_fit(
        scenario, log, _as_list(estimate), _as_list(fix), rule, round_effects, **log_options
    )
    gaming, reason = None, None
    if tested is not None and not (reason := why_untestable(likelihood, best, tested)):
        gaming, best = gaming_test(likelihood, best, tested)
    estimates = estimates_at(likelihood, best)
    if gaming is not None:
        estimates[DISCOUNT] = discount_estimate(gaming)
    elif reason is not None:
        estimates[DISCOUNT] = unidentified(reason)

    is_whole = likelihood.whitener.panel is panel
    whole = likelihood if is_whole else replace(likelihood, whitener=Whitener(panel))
    here = whole.at(best.point)
    assert here is not None
    residuals = Residuals(records, panel, rows, here.whitened)
    return Fit(
        stated,
        name,
        estimates,
        best.log_likelihood,
        best.converged,
        gaming,
        likelihood.settings(best.point),
        best.point.effects if likelihood.free_effects.any() else None,
        residuals,
        misfits(residuals, whole, here, estimates),
        notes,
    )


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
    notes: list[str]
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
    """The first half of `fit`, with its arguments. A discount among the unknowns stays at zero."""
    case = case_of(scenario)
    if case.scenario is None:
        raise InputError("a fit needs a scenario, whose numbers have names. Use `from_formulas`.")
    stated = case.scenario
    with located(case.name):
        game = replayable(case.game, "`fit`")
        unknowns = unknowns_of(stated, estimate, fix)
    tests_gaming = any(each.name == DISCOUNT for each in unknowns)
    name, chosen = chosen_rule(stated, rule) if rule is not None or tests_gaming else (None, None)
    records = read_records(game, log, with_cost=bool(chosen and chosen.needs_cost), **log_options)
    with located(case.name):
        if name is None or chosen is None:
            offered = stated_contracts(game, records)
        else:
            offered = replayed_contracts(case.game, records, name, chosen, tests_gaming)
        first_signals = myopic_signals(game, offered.slopes[0])
    matters = _offsets_that_matter(stated, unknowns, offered.slopes)
    panel, rows, lost = usable_panel(records, offered, matters)
    notes, principal = (
        [*case.notes, *records.log.warnings, *offered.notes, *lost],
        offered.principal,
    )
    tested = None if offered.departs is None else tested_panel(panel, offered.departs[rows])
    del offered
    types_move = _types_move(stated, unknowns)
    if types_move or name is not None:
        notes += records.clock_notes

    timeless = not (types_move or round_effects or tests_gaming) and len(panel.slopes) == 1
    small = pooled(panel) if timeless and panel.seen.all() else reduced(panel)
    needed = 16.0 * small.signals.size * (len(unknowns) + 8)
    require_memory(needed, "this fit", "Estimate fewer numbers, or fit a sample of the agents.")
    free = np.zeros((len(panel.periods[0]), panel.signal_count), bool)
    if round_effects or tests_gaming:
        anchored = _types_with_free_means(stated, unknowns)
        free = free_effects(small, first_signals[:, game.positions.types], anchored)
    facing = principal if tests_gaming and isinstance(principal, LinearRule) else None
    sizes = np.fmax.reduce(abs(panel.signals), initial=0.0)
    likelihood = Likelihood(stated, _started(unknowns, panel), Whitener(small), free, sizes, facing)
    with located(records.log.source):
        best = _myopic_maximum(likelihood, panel)
    return MyopicFit(stated, name, records, panel, rows, tested, notes, likelihood, best)


def _as_list(names: str | Sequence[str]) -> list[str]:
    return [
        name for each in ([names] if isinstance(names, str) else names) for name in each.split(",")
    ]


def _nudged(scenario: Scenario, unknowns: Sequence[Unknown]) -> list[Scenario]:
    """The scenario with each estimated parameter moved a little, where that is allowed."""
    nudged = []
    for each in unknowns:
        if not each.is_setting and each.name != DISCOUNT:
            for sign in (1, -1):
                with suppress(InducementError):
                    nudged.append(
                        scenario.set({each.name: each.start + sign * 1e-3 * (each.start or 1)})
                    )
    return nudged


def _types_move(scenario: Scenario, unknowns: Sequence[Unknown]) -> bool:
    """Whether a type could change from round to round, at any value of the unknowns."""
    moving = (".trend", ".drift_sd", ".persistence")
    return any(each.name.endswith(moving) for each in unknowns) or any(
        (each.trend, each.drift_sd, each.persistence) != (0, 0, 1)
        for candidate in (scenario, *_nudged(scenario, unknowns))
        for each in candidate.checked.spec.types.values()
    )


def _offsets_that_matter(
    scenario: Scenario, unknowns: Sequence[Unknown], slopes: np.ndarray
) -> np.ndarray:
    """For each of the principal's actions, whether the agents' signals respond to its offset."""
    matters, at = np.zeros(slopes.shape[1], bool), scenario.game.positions.principal_actions
    for each in (scenario, *_nudged(scenario, unknowns)):
        for slope in (slopes[0], slopes.mean(axis=0)):
            with suppress(InducementError):
                matters |= myopic_signals(each.game.quadratic, slope)[:, at].any(axis=0)
    return matters


def _types_with_free_means(scenario: Scenario, unknowns: Sequence[Unknown]) -> list[int]:
    names, types = {each.name for each in unknowns}, scenario.checked.spec.types
    nudged = [each.checked.spec.types for each in _nudged(scenario, unknowns)]
    return [
        i
        for i, name in enumerate(scenario.game.names.types)
        if f"types.{name}.mean" in names or any(x[name].mean != types[name].mean for x in nudged)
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
