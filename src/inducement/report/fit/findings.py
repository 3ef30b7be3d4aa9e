"""A fit in plain words."""

import numpy as np

from inducement.fitting.data import FITTED_STRATEGY, FitData
from inducement.fitting.estimates import Obstacle, Unidentified
from inducement.fitting.unknowns import DISCOUNT
from inducement.fitting.verdict import FEWEST_AGENTS, FEWEST_ROUNDS, Gaming
from inducement.report.content import Report, Table
from inducement.report.fit.advice import choice_finding, guess_tables, sources_finding
from inducement.report.fit.misfits import misfits
from inducement.report.fit.opening import fit_opening
from inducement.report.fit.pilots import pilot_findings, pilot_notes
from inducement.report.numbers import format_number
from inducement.report.records import (
    absence_note,
    clock_notes,
    departure_note,
    left_out_note,
    pay_finding,
    pay_table,
)
from inducement.report.wording import apart, counted, listed, percent

_GRID_ERROR = 0.5
"""In standard errors."""
_FEW_AGENTS = 30
_MOST_LISTED_ROUNDS = 12


_REASONS = {
    Obstacle.NO_EFFECT: "it has no effect on the signals, given the contracts that were offered",
    Obstacle.FEW_AGENTS: (
        f"it takes at least {FEWEST_AGENTS} agents to tell a shared pattern from chance"
    ),
    Obstacle.FEW_GROUPS: (
        f"it takes at least {FEWEST_AGENTS} groups to tell a shared pattern from chance"
    ),
    Obstacle.FEW_ROUNDS: (
        f"with under {FEWEST_ROUNDS} rounds, drift or other effort costs could imitate it"
    ),
    Obstacle.UNBOUNDED_GAIN: "an agent who looked ahead could gain without limit under this rule",
    Obstacle.EFFECTS_UNCONVERGED: "the search for the round effects did not converge",
    Obstacle.SAME_AS_MYOPIC: (
        "in the rounds on record, looking ahead would not change the agents' signals"
    ),
    Obstacle.SAME_FOR_ALL: (
        "gaming this rule would shift every agent's signals alike in each round, just as a common "
        "trend would, so the round effects absorb it"
    ),
}


def reason_for(why: Unidentified) -> str:
    """Why the log does not identify an unknown, as a clause."""
    if why.obstacle is not Obstacle.CONFOUNDED:
        return _REASONS[why.obstacle]
    others = [*why.others, "the round effects"] if why.with_effects else why.others
    return f"the log cannot tell it from {listed(others)}"


def fit_report(fit: FitData) -> Report:
    """The estimates, then the warnings and any verdict on gaming."""

    def text(number: float | None, digits: int) -> str | None:
        return None if number is None else format_number(number, digits)

    found = fit.found.values()
    estimates: dict[str, list[object]] = {
        "Name": list(fit.found),
        "Estimate": [text(each.value, 5) or each.status for each in found],
        "Std. error": [text(each.stderr, 3) for each in found],
        "95% interval": [each.interval and " to ".join(apart(*each.interval)) for each in found],
    }
    tables = [Table("", estimates, f"Log-likelihood: {fit.log_likelihood:,.2f} ({fit.method})")]
    if fit.effects is not None and len(fit.effects) <= _MOST_LISTED_ROUNDS:
        shifts = zip(fit.stated.game.names.signals, fit.effects.T, strict=True)
        effects = {f"Shift in {signal}": each for signal, each in shifts}
        tables.append(Table("Round effects", {"Round": fit.errors.round_labels, **effects}))
    findings = [f"Warning: {each.message}" for each in misfits(fit)] or [
        "The residuals show no clear misfit."
    ]
    findings += [
        f"{name} is not identified: {reason_for(fit.unidentified[name])}."
        for name in fit.found
        if name in fit.unidentified and name != DISCOUNT
    ]
    if fit.gaming is not None:
        findings.append(_verdict(fit, fit.gaming))
    elif DISCOUNT in fit.found:
        findings.append(
            f"The discount is not identified: {reason_for(fit.unidentified[DISCOUNT])}. This log "
            "can neither show gaming nor rule it out. The other estimates take the agents as "
            "myopic."
        )
    if (pay := fit.pay_check) is not None:
        findings.append(pay_finding(fit.request.records, pay))
        names = fit.stated.game.names
        tables += [pay_table(names, fit.request.records, pay)] if len(pay.rows) else []
    findings += [sources_finding(fit), *choice_finding(fit), *pilot_findings(fit)]
    tables += guess_tables(fit)
    title = f"Fit of {fit.stated.name}"
    summary = fit.errors.records.log.summary
    return Report(title, findings, tables, fit_notes(fit), summary, fit_opening(fit))


def _chance(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {format_number(p_value, 2)}"


def _rules_of(fit: FitData) -> str:
    return listed([f"'{name}'" for name in fit.request.rules])


def _verdict(fit: FitData, gaming: Gaming) -> str:
    low, high = apart(*gaming.interval)
    ratio = format_number(gaming.likelihood_ratio, 3)
    test = f"likelihood ratio {ratio}, {_chance(gaming.p_value)}"
    rules = _rules_of(fit)
    if gaming.detected:
        discount = f"is {format_number(gaming.discount)}, with a 95% interval of {low} to {high}"
        if DISCOUNT in fit.unidentified:
            discount = f"is not identified: {reason_for(fit.unidentified[DISCOUNT])}"
        return (
            f"The agents appear to game {rules}: myopic play is rejected ({test}), even allowing "
            f"for uneven noise, other effort costs and drifting types. Their discount {discount}."
        )
    if not gaming.converged:
        return (
            f"The test for gaming {rules} reached no finding: its search for a myopic "
            "explanation of the log did not converge."
        )
    reach = (
        "Once the scenario's likely mistakes are allowed for, the log does not rule out even the "
        "most patient agents."
        if gaming.interval[1] == 1
        else f"The log rules out a discount above {high}."
    )
    return f"There is no evidence that the agents game {rules} by looking ahead ({test}). {reach}"


def remarks(fit: FitData) -> list[str]:
    """How the log and its contracts were read."""
    records, sources, rule = fit.errors.records, fit.sources, fit.rule
    notes = [*fit.stated.notes, *records.log.warnings]
    if other := sources.other_slope:
        shown, expected = (listed(map(format_number, x.ravel() + 0.0)) for x in other[1:])
        source = "the scenario" if rule is None else f"'{rule}'"
        notes.append(
            f"In round {other.round}, the actions follow the signals with a slope of {shown}, and "
            f"{source} has {expected}. A fit reads each round under the slope that the log shows."
        )
    elif rule and sources.departing:
        notes.append(departure_note(rule, records, sources.departing))
    if sources.departing and DISCOUNT in fit.found:
        notes.append(
            f"The test for gaming assumes that the agents faced {_rules_of(fit)} with this "
            "scenario's prior and noise. Make those the ones that the rule really used."
        )
    if rule and sources.from_rule_alone:
        notes.append(absence_note(rule, fit.stated.game.names))
    notes += _opening_notes(fit)
    if sources.left_out:
        notes.append(left_out_note(records, sources.left_out))
    if lost := sources.after_gap:
        notes.append(
            f"{counted(lost.total, 'row')} had to be left out, because an earlier gap or blank "
            f"hides the agent's stocks. The first is {records.log.where(lost.first)}."
        )
    return notes + clock_notes(records) if fit.types_move or rule else notes


def _opening_notes(fit: FitData) -> list[str]:
    """Play near a threshold turns on where that was, and nothing in such a log can check it."""
    log, game = fit.request.records.log, fit.stated.game
    is_bare = log.starts is None and log.estimates is None and log.actions is None
    if fit.method != "grid" or game.contract_is_affine or not (is_bare and game.names.types):
        return []
    means = zip(game.names.types, game.prior.mean, strict=True)
    openings, first = listed(f"{x} = {format_number(y)}" for x, y in means), game.names.types[0]
    return [
        f"The log shows no contracts, so they are replayed from {_rules_of(fit)}, with the "
        f"scenario's {openings} as every agent's first estimate. If that is not how they were "
        f"set, the fit is off: give each agent's first with --column start.{first}=HEADER, or "
        f"every round's with --column estimate.{first}=HEADER."
    ]


def fit_notes(fit: FitData) -> list[str]:
    """The remarks, then what limits the estimates."""
    notes, used = remarks(fit), fit.errors
    if not fit.converged:
        notes.append(
            "The search stopped before it converged, so these numbers are not a maximum. A "
            "parameter may be running off along a ridge, because the log says too little about "
            "it: estimate less, or change its start with --set."
        )
    if bounded := [n for n, x in fit.found.items() if x.status == "at bound" and n != DISCOUNT]:
        notes.append(
            f"The estimate lies at the end of its range for {listed(bounded)}, so standard errors "
            "are only a rough guide."
        )
    if open_ := [x for x in fit.found if x in fit.unidentified and (x != DISCOUNT or fit.gaming)]:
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
    if fit.method == "moments" and any(fit.stated.game.types.shapes):
        notes.append(
            "Some types are not normal, and this fit matches only the signals' means and "
            "covariances. Its log-likelihood is that of normal types with the same ones."
        )
    if fit.grid_error is not None and fit.grid_error > _GRID_ERROR:
        notes.append(
            f"The grids' own error may move an estimate by {fit.grid_error:.2g} standard errors. "
            "The standard errors and intervals are widened to allow for that."
        )
    if len(fit.request.rules) > 1:
        notes.append(
            "The arms do not seem to have been assigned at random, so each has its own mean type. "
            "A type's mean and sd are those of all arms together."
            if fit.arms_differ
            else "The estimates take the arms to share their types, as if assigned at random."
        )
    if fit.share_out is not None:
        notes.append(
            f"At these numbers {percent(fit.share_out)} of agents stayed out at the start. The "
            "types' means and sds are corrected for that, and describe all agents."
        )
    elif fit.grid_error is not None and fit.stated.game.prices_leaving:
        notes.append(
            "Who joins and who leaves is part of the evidence, so the types' means and sds "
            "describe all agents. Some may join, stay or go for reasons outside the scenario."
        )
    elif fit.stated.game.outside_cost is not None:
        notes.append(
            "The estimates describe the agents who took part, with no correction for those who "
            "stayed out or left."
        )
    if fit.gaming is not None:
        rounds, game = len(used.rounds), fit.stated.game
        length = "no end" if game.is_endless else f"{counted(game.clock.rounds, 'round')} in all"
        notes.append(
            f"The agents are taken to expect {length}. If that is not their real horizon, set "
            "`horizon`."
        )
        if not fit.gaming.detected and FITTED_STRATEGY in fit.stated.strategies:
            notes.append(
                f"The scenario's strategy '{FITTED_STRATEGY}' was there before, and is left as it "
                "is. This log does not support it."
            )
        if fit.gaming.needs_steady_types:
            notes.append(
                "The finding of gaming takes it that the agents' types do not slowly converge with "
                "little or no drift. This log cannot tell that from gaming."
            )
        if fit.gaming.needs_random_arms:
            notes.append(
                "The finding of gaming takes it that the arms were assigned at random. This log "
                "cannot tell gaming from arms that differ for reasons of their own: rounds from "
                "before the pilot, or at the end of the horizon, would."
            )
        if fit.gaming.rows < len(used):
            notes.append(
                f"The test for gaming read {fit.gaming.rows:,} of {len(used):,} rows, from "
                f"{counted(fit.gaming.agents, 'agent')}. It samples a very large log, and stops "
                "reading an agent whose contract departs from the rule after a gap."
            )
        if (
            fit.gaming.detected
            and used.seen.sum() < used.firsts.sum() * rounds * used.seen.shape[1]
        ):
            notes.append(
                "The log has gaps, and the agents are taken to plan as if it had none, so the "
                "discount is approximate."
            )
    return notes + pilot_notes(fit)
