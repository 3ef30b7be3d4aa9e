"""A fit in plain words."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from inducement.fitting.gaming import Gaming
from inducement.fitting.unknowns import DISCOUNT
from inducement.report.content import Report, Table
from inducement.report.numbers import format_number
from inducement.report.wording import apart, counted, listed

if TYPE_CHECKING:
    from inducement.fitting.result import Fit

_FEW_AGENTS = 30
_MOST_LISTED_ROUNDS = 12


def fit_report(fit: Fit) -> Report:
    def text(number: float | None, digits: int) -> str | None:
        return None if number is None else format_number(number, digits)

    found = fit.estimates.values()
    estimates: dict[str, list[object]] = {
        "Name": list(fit.estimates),
        "Estimate": [text(each.value, 5) or each.status for each in found],
        "Std. error": [text(each.stderr, 3) for each in found],
        "95% interval": [each.interval and " to ".join(apart(*each.interval)) for each in found],
    }
    tables = [Table("", estimates, f"Log-likelihood: {fit.log_likelihood:,.2f}")]
    if fit.effects is not None and len(fit.effects) <= _MOST_LISTED_ROUNDS:
        shifts = zip(fit.stated.game.names.signals, fit.effects.T, strict=True)
        effects = {f"Shift in {signal}": each for signal, each in shifts}
        tables.append(Table("Round effects", {"Round": fit.round_labels, **effects}))
    findings = [f"Warning: {each.message}" for each in fit.misfits] or [
        "The residuals show no clear misfit."
    ]
    findings += [
        f"{name} is not identified: {each.reason}."
        for name, each in fit.estimates.items()
        if each.reason and name != DISCOUNT
    ]
    if fit.gaming is not None:
        findings.append(_verdict(fit, fit.gaming))
    elif DISCOUNT in fit.estimates:
        findings.append(
            f"The discount is not identified: {fit.estimates[DISCOUNT].reason}. This log can "
            "neither show gaming nor rule it out. The other estimates take the agents as myopic."
        )
    title = f"Fit of {fit.stated.name}"
    return Report(title, findings, tables, fit_notes(fit), fit.errors.records.log.summary)


def _chance(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {format_number(p_value, 2)}"


def _verdict(fit: Fit, gaming: Gaming) -> str:
    low, high = apart(*gaming.interval)
    ratio = format_number(gaming.likelihood_ratio, 3)
    test = f"likelihood ratio {ratio}, {_chance(gaming.p_value)}"
    if gaming.detected:
        return (
            f"The agents appear to game '{fit.rule}': myopic play is rejected ({test}), even "
            "allowing for uneven noise, other effort costs and drifting types. Their discount is "
            f"{format_number(gaming.discount)}, with a 95% interval of {low} to {high}."
        )
    if not gaming.converged:
        return (
            f"The test for gaming '{fit.rule}' reached no finding: its search for an honest "
            "explanation of the log did not converge."
        )
    reach = (
        "Once the scenario's likely mistakes are allowed for, the log does not rule out even the "
        "most patient agents."
        if gaming.interval[1] == 1
        else f"The log rules out a discount above {high}."
    )
    return f"There is no evidence that the agents game '{fit.rule}' ({test}). {reach}"


def fit_notes(fit: Fit) -> list[str]:
    notes, panel = list(fit.remarks), fit.errors.panel
    if not fit.converged:
        notes.append(
            "The search stopped before it converged, so these numbers are not a maximum. A "
            "parameter may be running off along a ridge, because the log says too little about "
            "it: estimate less, or change its start with --set."
        )
    if bounded := [n for n, x in fit.estimates.items() if x.status == "at bound" and n != DISCOUNT]:
        notes.append(
            f"The estimate lies at the end of its range for {listed(bounded)}, so standard errors "
            "are only a rough guide."
        )
    if open_ := [name for name, each in fit.estimates.items() if each.reason and name != DISCOUNT]:
        notes.append(
            f"For {listed(open_)}, the fitted scenario holds just one of many values that fit "
            "equally well."
        )
    if fit.effects is not None:
        notes.append(
            "Each round has a free effect on all agents' signals, so a type's mean is that of the "
            "first round on record. The fitted scenario leaves the effects out."
        )
        if np.median(fit.errors.by_round[0]) < _FEW_AGENTS:
            notes.append(
                f"Most rounds have under {counted(_FEW_AGENTS, 'agent')}, so their effects take up "
                "some of the noise. The sds and standard errors are too small."
            )
    if fit.gaming is not None:
        rounds, game = len(panel.periods[0]), fit.stated.game
        notes.append(
            f"The agents are taken to expect {counted(game.clock.rounds, 'round')} in all. If "
            "that is not their real horizon, set `horizon`."
        )
        if fit.gaming.needs_steady_types:
            notes.append(
                "The finding of gaming takes it that the agents' types do not slowly converge with "
                "little or no drift. This log cannot tell that from gaming."
            )
        if fit.gaming.rows < len(panel):
            notes.append(
                f"The test for gaming read {fit.gaming.rows:,} of {len(panel):,} rows, from "
                f"{counted(fit.gaming.agents, 'agent')}. It samples a very large log, and stops "
                "reading an agent whose contract departs from the rule after a gap."
            )
        if (
            fit.gaming.detected
            and panel.observations < panel.firsts.sum() * rounds * panel.signal_count
        ):
            notes.append(
                "The log has gaps, and the agents are taken to plan as if it had none, so the "
                "discount is approximate."
            )
    return notes
